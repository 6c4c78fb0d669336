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
    Pairs,
    agree,
    can_be_codes,
    chance_of_agreeing,
    comparable,
    pairs_sharing,
    value_counts,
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
    if not coordinates and "area" not in map(label_of, names):
        return (), {}
    rows = np.arange(frame.height)[evenly(frame.height, ROWS)]
    # Shuffled, since in a table that is sorted by place, any column's next row is a neighbour.
    rows = rows[np.argsort(scramble(rows, 0))]
    groupings = {
        name: _Grouping(frame[name].gather(rows)) for name in names if _may_be_area(frame[name])
    }
    areas = [name for name in groupings if label_of(name) == "area"]
    if coordinates and groupings:
        points = coordinates.in_space(coordinates.positions(frame[list(coordinates.columns)][rows]))
        unnamed = [name for name in groupings if name not in areas]
        areas += [name for name in unnamed if _lie_together(groupings[name].pairs, points)]
    areas += [
        name
        for name, grouping in groupings.items()
        if name not in areas and any(grouping.nests_with(groupings[area]) for area in areas)
    ]
    areas.sort(key=lambda name: -groupings[name].groups)
    within = {}
    for rank, inner in enumerate(areas, 1):
        containing = [name for name in areas[rank:] if groupings[name].contains(groupings[inner])]
        if containing:
            within[inner] = containing[0]
    return tuple(areas), within


def _may_be_area(column: pl.Series) -> bool:
    """Text may be, and whole numbers that are named as an area or a code."""
    name = column.name
    if (
        column.dtype != pl.String
        and label_of(name) != "area"
        and not named_as(name, CODE, OTHER_ID)
    ):
        return False
    is_person = named_as(name, PERSON)  # an agent works in one area, and is none
    return not is_person and can_be_codes(column) and column.count() > 0


class _Grouping:
    """The groups that one column's values put some rows in."""

    def __init__(self, column: pl.Series) -> None:
        self.values = comparable(column)
        self.pairs = pairs_sharing(self.values)
        sizes = value_counts(self.values)
        self.groups = len(sizes)
        self.rows = int(sizes.sum())
        self.chance = chance_of_agreeing(sizes)

    def contains(self, inner: "_Grouping") -> bool:
        """Whether rows of one `inner` group are nearly always in one of these, as in a town."""
        agreement = agree(self.values, inner.pairs)
        agreement = agreement[~np.isnan(agreement)]
        # Enough pairs are needed that would have differed by chance.
        if len(agreement) * (1 - self.chance) < FEWEST_PAIRS:
            return False
        return bool(agreement.mean() - self.chance >= CONTAINED * (1 - self.chance))

    def nests_with(self, area: "_Grouping") -> bool:
        """Whether these groups join whole areas, or divide them into parts larger than a row."""
        is_nearly_constant = self.chance >= 0.75
        if not is_nearly_constant and self.contains(area):
            typical_size = area.chance * area.rows
            return typical_size >= 10  # a smaller area is a building, whose rows share everything
        return self.groups < self.rows / 2 and area.contains(self)


def _lie_together(pairs: Pairs, points: Array) -> bool:
    """Whether the rows that share a value are much nearer to each other than rows in general."""
    first, second = pairs
    own = np.linalg.norm(points[first] - points[second], axis=1)
    own = own[~np.isnan(own)]
    known = points[~np.isnan(points[:, 0])]
    if len(own) < max(FEWEST_PAIRS, len(known) / 2):
        return False
    usual = np.linalg.norm(np.diff(known, axis=0), axis=1)
    return bool(np.median(own) < NEAR * np.median(usual))
