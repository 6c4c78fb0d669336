"""Where each row is, from its coordinates, and how far apart rows are.

A position is a pair, north and then east: degrees of latitude and longitude on the globe, or
kilometres on a map's grid. Only the `Coordinates` that gave some positions can measure them.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Option
from ridgepole.features.columns.clock import Columns, numbers_of
from ridgepole.settings import COORDINATE_UNITS, require
from ridgepole.tables import match_key

EARTH_RADIUS = 6371.0088  # km, on average
MILE = 1.609344  # km
LARGEST_DEGREES = (90, 360)  # some tables count longitude eastwards all the way round
# The kilometres in each unit of length, under every way of writing it.
_LENGTHS = {
    "km|kilomet(er|re)s?|公里|千米": 1.0,
    "m|met(er|re)s?|米": 0.001,
    "mi|miles?": MILE,
    "yds?|yards?": MILE / 1760,
    "ft|feet|foot": MILE / 5280,
}
_DISTANCE = re.compile(
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)"
    r"|(?P<plain>\d*[.,]?\d+)(?:/(?P<divisor>[1-9]\d*))?) *(?P<unit>\w+)\.?"
)
# "POINT (-87.7 41.8)", "(41.8, -87.7)", "[-87.7,41.8]" or "41,8; -87,7". A point may have a height.
_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_WITH_COMMA = r"[-+]?\d+,\d+"
_PAIR = re.compile(
    r"(?:srid=\d+;)?(?P<point>point ?z?m? ?)?[(\[]? *"
    rf"(?:(?P<first>{_NUMBER})(?: *[,;] *| +)(?P<second>{_NUMBER})(?(point)(?: +{_NUMBER})*)"
    rf"|(?P<first_comma>{_WITH_COMMA})(?:; *|,? +)(?P<second_comma>{_WITH_COMMA}))"
    r" *[)\]]?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Coordinates:
    """The columns that say where each row is."""

    columns: tuple[str, ...]  # north and east; or one, whose cells hold both
    unit: str  # degrees, m or ft
    east_first: bool = False  # within such a cell
    unit_assumed: bool = False  # nothing in the table proved whether they are metres or feet

    def __post_init__(self) -> None:
        if len(self.columns) not in (1, 2) or self.unit not in COORDINATE_UNITS:
            raise ValueError("coordinates need one or two columns, and a unit")

    @property
    def unit_name(self) -> str:
        return {"m": "metres", "ft": "feet"}.get(self.unit, self.unit)

    @property
    def on_globe(self) -> bool:
        return self.unit == "degrees"

    def positions(self, rows: Columns) -> Array:
        """(rows, 2): each row's position, or NaN. The columns may be typed, or still text."""
        pairs = self.pairs(rows)
        pairs[self.is_stand_in(*pairs.T) | np.isnan(pairs).any(axis=1)] = np.nan
        return pairs if self.on_globe else pairs * kilometres_in(self.unit)

    def pairs(self, rows: Columns) -> Array:
        """(rows, 2): north and east in the table's own unit, with any stand-ins left in."""
        pairs = written_pairs(rows, self.columns)
        return pairs[:, ::-1] if self.east_first else pairs

    def pairs_in(self, cells: Iterable[str | None]) -> Array:
        """(cells, 2): the north and the east in each cell, in the table's own unit."""
        pairs = pairs_as_written(cells)
        return pairs[:, ::-1] if self.east_first else pairs

    def is_stand_in(self, north: Any, east: Any) -> Any:
        """Whether a pair only stands for "unknown": it is 0, 0, or lies off the globe.

        It takes two numbers, or two arrays of them.
        """
        zeros = (north == 0) & (east == 0)
        if not self.on_globe:
            return zeros
        return zeros | (abs(north) > LARGEST_DEGREES[0]) | (abs(east) > LARGEST_DEGREES[1])

    def in_space(self, positions: Array) -> Array:
        """(rows, 3): points in kilometres, between which a straight line gives the distance.

        On the globe that line is a chord, and neither a pole nor the date line is special.
        """
        if self.on_globe:
            return in_space(positions)
        return np.column_stack([positions, 0 * positions[:, 0]])

    def offsets(self, origin: Array, positions: Array) -> Array:
        """(rows, 2): the kilometres east and north from one position to each of the others."""
        return offsets(origin, positions) if self.on_globe else (positions - origin)[:, ::-1]


def written_pairs(rows: Columns, columns: Sequence[str]) -> Array:
    """(rows, 2): the numbers of two columns, or the two in each cell of one, in their order."""
    if len(columns) == 1:
        return pairs_as_written(rows[columns[0]].cast(pl.String))
    return np.column_stack([_coordinate_values(rows[name]) for name in columns])


def _coordinate_values(column: pl.Series | Array) -> Array:
    """One coordinate as numbers. It may have been read as text, with either decimal mark."""
    if isinstance(column, pl.Series) and column.dtype == pl.String:
        column = column.str.strip_chars().str.replace(",", ".", literal=True)
    return numbers_of(column)


def pairs_as_written(cells: Iterable[str | None]) -> Array:
    """(cells, 2): the numbers of each pair or WKT point, in their order; NaN for other cells."""
    return np.array([_pair(cell) for cell in cells], float).reshape(-1, 2)


def _pair(cell: str | None) -> tuple[float, float]:
    found = _PAIR.fullmatch((cell or "").strip())
    if not found:
        return np.nan, np.nan
    first = float(found["first"] or found["first_comma"].replace(",", "."))
    second = float(found["second"] or found["second_comma"].replace(",", "."))
    return (first, second) if abs(first) + abs(second) < np.inf else (np.nan, np.nan)


def in_space(degrees: Array) -> Array:
    """(rows, 3): kilometres from the Earth's centre, for latitudes and longitudes."""
    north, east = np.radians(degrees).T
    directions = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return EARTH_RADIUS * np.column_stack(directions)


def offsets(origin: Array, degrees: Array) -> Array:
    """(rows, 2): kilometres east and north of `origin`, by the azimuthal equidistant projection.

    That is the map which keeps each place's true distance and bearing from the origin.
    """
    origin_north, origin_east = np.radians(origin)
    north, east = np.radians(degrees).T
    towards_origin = np.cos(north) * np.cos(east - origin_east)
    x = np.cos(north) * np.sin(east - origin_east)
    y = np.cos(origin_north) * np.sin(north) - np.sin(origin_north) * towards_origin
    z = np.sin(origin_north) * np.sin(north) + np.cos(origin_north) * towards_origin
    angle = np.arctan2(np.hypot(x, y), z)
    return np.column_stack([x, y]) * (EARTH_RADIUS / np.sinc(angle / np.pi))[:, None]


def kilometres_in(unit: str) -> float:
    """The length of a unit such as "ft" or "miles"; 0 for any other word."""
    return next((km for names, km in _LENGTHS.items() if re.fullmatch(names, unit)), 0.0)


def kilometres(distance: object) -> float:
    """A distance as people write it: "1mi", "1.5 km", "1,5 km", "1/2 mile", "1,000 ft"."""
    found = _DISTANCE.fullmatch(match_key(distance)) if isinstance(distance, str) else None
    km = 0.0
    if found:
        grouped = found["grouped"]
        amount = grouped.replace(",", "") if grouped else found["plain"].replace(",", ".")
        km = float(amount) / float(found["divisor"] or 1) * kilometres_in(found["unit"])
    wanted = "a distance with its unit, such as 1mi, 1.5km or 800m"
    require(Option("within"), distance, 0 < km < np.inf, wanted)
    return km
