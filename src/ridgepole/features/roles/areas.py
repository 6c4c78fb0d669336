"""Finding the columns that say where a row is in words or codes: its address, and its areas."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from ridgepole.arrays import Array, evenly, scramble
from ridgepole.features.columns.coordinates import Coordinates
from ridgepole.features.columns.schema import level_key
from ridgepole.features.roles.names import CODE, OTHER_ID, PERSON, label_of, named_as, spaced
from ridgepole.features.roles.repeats import (
    agree,
    can_be_codes,
    chance_of_agreeing,
    pairs_sharing,
    with_gaps,
)
from ridgepole.tables import MISSING_WORDS

ROWS = 5000  # that are looked at
FEWEST_ADDRESSES = 10  # a category with fewer levels, such as a street's surface, is no part of one
FEWEST_PAIRS = 30  # of rows that share a value, to judge a column by its values
CONTAINED = 0.9  # of the way from chance to certainty that rows of one area share a larger one
NEAR = 0.4  # rows of one area are at most this far apart, as a share of any two rows' distance

_ABBREVIATIONS = {
    **{"street": "st", "avenue": "ave", "av": "ave", "road": "rd", "drive": "dr", "place": "pl"},
    **{"lane": "ln", "boulevard": "blvd", "court": "ct"},
    **{"north": "n", "south": "s", "east": "e", "west": "w"},
}


def label_key(cell: str | None) -> str:
    """The form in which labels match: "12 Oak Street, #4" is "12 OAK ST 4". Empty for a gap."""
    key = level_key(cell)
    if key in MISSING_WORDS:
        return ""
    if key.isalnum():
        return key
    return " ".join(_ABBREVIATIONS.get(word, word) for word in re.findall(r"[^\W_]+", key))


def find_address(frame: pl.DataFrame) -> tuple[str, ...]:
    """The parts of an address, which only their names can tell."""
    has_block = "block" in map(spaced, frame.columns)
    found = []
    for column in frame:
        if label_of(column.name) != "address" or not column.count():
            continue
        is_size = spaced(column.name) == "lot" and not has_block
        few = min(FEWEST_ADDRESSES, column.count() / 2)
        is_category = column.dtype == pl.String and column.n_unique() < few
        if not is_size and not is_category:
            found.append(column.name)
    return tuple(found)


def find_areas(
    frame: pl.DataFrame, names: Sequence[str], coordinates: Coordinates | None
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The areas among these columns, the finest first; and the next one that contains each.

    A column is an area if it is named as one, if its rows lie together on the map, or if it
    contains such an area or lies within one.
    """
    rows = np.arange(frame.height)[evenly(frame.height, ROWS)]
    # Shuffled, since in a table that is sorted by place, any column's next row is a neighbour.
    frame = frame[rows[np.argsort(scramble(rows, 0))]]
    columns = {name: with_gaps(frame[name]) for name in names if _may_be_area(frame[name])}
    areas = [name for name in columns if label_of(name) == "area"]
    if not areas and not coordinates:
        return (), {}
    nesting = _Nesting(columns)
    if coordinates:
        points = coordinates.in_space(coordinates.positions(frame))
        unnamed = [name for name in columns if name not in areas]
        areas += [name for name in unnamed if _lie_together(nesting.pairs[name], points)]
    areas += [
        name
        for name in columns
        if name not in areas and any(nesting.are_nested(name, area) for area in areas)
    ]
    areas.sort(key=lambda name: -columns[name].drop_nulls().n_unique())
    within = {}
    for rank, inner in enumerate(areas, 1):
        if outer := next((name for name in areas[rank:] if nesting.contains(name, inner)), None):
            within[inner] = outer
    return tuple(areas), within


def _may_be_area(column: pl.Series) -> bool:
    """Text may be, and whole numbers that are named as an area or a code."""
    if named_as(column.name, PERSON):  # an agent works in one area, and is none
        return False
    is_named = label_of(column.name) == "area" or named_as(column.name, CODE, OTHER_ID)
    return (column.dtype == pl.String or is_named) and can_be_codes(column) and column.count() > 0


class _Nesting:
    """Which of some columns contain which, as a town contains its streets."""

    def __init__(self, columns: dict[str, pl.Series]) -> None:
        self.columns = columns
        self.pairs = {name: pairs_sharing(column) for name, column in columns.items()}
        self.chances = {name: chance_of_agreeing(column) for name, column in columns.items()}

    def contains(self, outer: str, inner: str) -> bool:
        """Whether rows that share the `inner` column's value nearly always share the other's."""
        agreement = agree(self.columns[outer], self.pairs[inner])
        agreement = agreement[~np.isnan(agreement)]
        chance = self.chances[outer]
        # Enough pairs are needed that would have differed by chance.
        if len(agreement) * (1 - chance) < FEWEST_PAIRS:
            return False
        return bool(agreement.mean() - chance >= CONTAINED * (1 - chance))

    def are_nested(self, name: str, area: str) -> bool:
        """Whether a column contains an area, or divides it into parts that are not mere rows."""
        has_large_parts = len(self.pairs[name][0]) > self.columns[name].count() / 2
        has_several_values = self.chances[name] < 0.75
        if has_several_values and self.contains(name, area):
            return self.chances[area] * self.columns[area].count() >= 10
        return has_large_parts and self.contains(area, name)


def _lie_together(pairs: tuple[Array, Array], points: Array) -> bool:
    """Whether the rows that share a value are much nearer to each other than rows in general."""
    first, second = pairs
    own = np.linalg.norm(points[first] - points[second], axis=1)
    own = own[~np.isnan(own)]
    known = points[~np.isnan(points[:, 0])]
    if len(own) < max(FEWEST_PAIRS, len(known) / 2):
        return False
    usual = np.linalg.norm(np.diff(known, axis=0), axis=1)
    return bool(np.median(own) < NEAR * np.median(usual))
