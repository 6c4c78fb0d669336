"""Finding a table's coordinates: their columns, which of them is north, and their unit.

The weaker the hint in the columns' names, the more their values must look like those of one place.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import pairwise

import numpy as np
import polars as pl

from ridgepole.arrays import Array, evenly
from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.features.columns.coordinates import (
    LARGEST_DEGREES,
    Coordinates,
    pairs_as_written,
    written_pairs,
)
from ridgepole.features.roles.names import QUANTITY, is_price, label_of, named_as, spaced
from ridgepole.tables.words import quoted

ROWS = 2000  # that are looked at
FEWEST_PLACES = 20  # distinct ones, to tell coordinates by their values
INHABITED = (-56, 82)  # degrees of latitude
# On a national grid, in metres or feet. A zone's number may lead an easting.
LARGEST_ON_A_GRID = (2.1e7, 6.1e7)
FAR_FROM_ORIGIN = 1e4  # as nearly every place on such a grid is
# North and east, in metres, of the United States and Canada in the UTM grid.
UTM_IN_AMERICA = ((3.1e6, 1.6e5), (6.5e6, 8.4e5))


class Hint(IntEnum):
    """How much the names, or the form of the cells, say that these are coordinates."""

    NONE = 0
    WEAK = 1  # x and y
    GRID = 2  # x_coord and y_coord, which may also be on a drawing or in a picture
    STRONG = 3  # latitude and longitude, easting and northing, a WKT point


_NORTH = (
    r"(.* )?(lat|lat+itud[eo]?|latitud[ei]ne|breitengrad|широта|northings?|hochwert)( .*)?"
    r"|.*(纬度|緯度|위도|[纵縱]坐[标標])"
)
_EAST = (
    r"(.* )?(lon|long|lng|longt?itud[eo]?|longitudine|längengrad|долгота|eastings?|rechtswert)"
    r"( .*)?|.*(经度|[経經]度|경도|[横橫]坐[标標])"
)
_AXIS = (
    r"(.* )?{0} ?(coord\w*|koord\w*|坐标|座標|좌표)( .*)?"
    r"|(.* )?(coord\w*|point|utm|centroid) ?{0}( .*)?"
)
_NAMES = [
    (Hint.STRONG, re.compile(_NORTH), re.compile(_EAST)),
    (Hint.GRID, re.compile(_AXIS.format("y")), re.compile(_AXIS.format("x"))),
    (Hint.WEAK, re.compile(r"(.* )?(y|north)( .*)?"), re.compile(r"(.* )?(x|east)( .*)?")),
]
_CELL = re.compile(
    r".*(coord|koord|geom|location|position|point|gps|\blat ?l(o?ng|on)|坐标|座標).*"
)
_FEET = re.compile(r".*\b(ft|feet|foot|state ?plane)\b.*")
_METRES = re.compile(r".*(\b(m|met(er|re)s?|utm|osgb|bng|rd|lambert)\b|wert\b).*")
_MEASURED_IN_FEET = re.compile(r".*(\b(sf|ft|ft2|feet|foot(age)?|acres?|acreage)\b|sq ?ft|sqf).*")


def find_coordinates(frame: pl.DataFrame, unit: str | None = None) -> Coordinates | None:
    """The coordinates of a table whose user named none. Degrees are preferred to a grid."""
    frame = frame[evenly(frame.height, ROWS)]
    found: dict[tuple[str, ...], tuple[Hint, bool]] = {}  # with how good each is
    for columns, hint in _candidates(frame):
        pairs = _known_pairs(frame, columns)
        if _are_coordinates(pairs, hint):
            found.setdefault(columns, (hint, _are_degrees(pairs)))
    if not found:
        return None
    return coordinates_of(frame, max(found, key=found.__getitem__), unit)


def coordinates_of(frame: pl.DataFrame, columns: Sequence[str], unit: str | None) -> Coordinates:
    """The coordinates that these columns hold, in whatever order they come."""
    pairs = _known_pairs(frame[evenly(frame.height, 10 * ROWS)], columns)
    named = " and ".join(map(quoted, columns))
    if not len(pairs):
        raise RidgepoleError(
            Option("coordinates"),
            f": no row has a position in {named}. Name two columns of numbers, or one whose cells "
            'are like "41.88, -87.63" or "POINT (-87.63 41.88)".',
        )
    if unit == "degrees" and not _are_degrees(pairs):
        raise RidgepoleError(
            f"The values of {named} are too large to be degrees.",
            Remedy(" Pass ", Option("coordinate_unit", choices=("m", "ft")), "."),
        )
    on_globe = unit == "degrees" or (unit is None and _are_degrees(pairs))
    east_first = _is_east_first(frame, columns, pairs, on_globe)
    assumed = False
    if on_globe:
        unit = "degrees"
    elif unit is None:
        centre = np.median(pairs, axis=0)
        unit, assumed = _grid_unit(columns, frame.columns, centre[::-1] if east_first else centre)
    if len(columns) == 1:
        return Coordinates(tuple(columns), unit, east_first, assumed)
    return Coordinates(tuple(columns[::-1] if east_first else columns), unit, False, assumed)


def _named_pairs(names: Sequence[str]) -> Iterator[tuple[tuple[str, str], Hint]]:
    """North and east, for each way of naming them. "long" is preferred to "long lease"."""
    by_length = sorted(names, key=len)
    for hint, north_names, east_names in _NAMES:
        north = next((name for name in by_length if north_names.fullmatch(spaced(name))), None)
        if north is None:
            continue
        east = next((name for name in by_length if east_names.fullmatch(spaced(name))), None)
        if east and north != east:
            yield (north, east), hint


def _candidates(frame: pl.DataFrame) -> Iterator[tuple[tuple[str, ...], Hint]]:
    """The columns that might be coordinates: by name, by their cells, or as adjacent numbers."""
    yield from _named_pairs([column.name for column in frame if column.dtype != pl.Datetime])
    for column in frame:
        if column.dtype != pl.String:
            continue
        cells = column.drop_nulls().head(FEWEST_PLACES)
        if np.isfinite(pairs_as_written(cells)[:, 0]).sum() > len(cells) / 2:
            hint = Hint.WEAK if named_as(column.name, _CELL) else Hint.NONE
            yield (column.name,), Hint.STRONG if _are_points(cells) else hint
    glance = frame[evenly(frame.height, FEWEST_PLACES)]
    tight = {column.name for column in glance if _is_tight(column)}
    for pair in pairwise(frame.columns):
        if tight.issuperset(pair):
            yield pair, Hint.NONE


def _is_tight(column: pl.Series) -> bool:
    """A quick look at whether a few values are varied, and yet close together for their size."""
    if column.dtype != pl.Float64:
        return False
    values = sorted({abs(value) for value in column.to_list() if value})
    if len(values) < len(column) / 2:
        return False
    low = values[len(values) // 4]
    high = values[-1 - len(values) // 4]
    is_precise_or_large = low % 1 > 0 or high % 1 > 0 or low >= FAR_FROM_ORIGIN
    if not is_precise_or_large or high - low > max(low, 1) / 4:
        return False
    return not (label_of(column.name) or is_price(column.name) or named_as(column.name, QUANTITY))


def _are_points(cells: pl.Series) -> bool:
    return bool(cells.cast(pl.String).str.contains("(?i)point").any())


def _known_pairs(frame: pl.DataFrame, columns: Sequence[str]) -> Array:
    """(rows, 2): the pairs as they are written, without gaps and without 0, 0."""
    pairs = written_pairs(frame, columns)
    return pairs[np.isfinite(pairs).all(axis=1) & pairs.any(axis=1)]


def _are_degrees(pairs: Array) -> bool:
    """Whether nearly all fit on the globe. A stand-in such as -999 counts only once."""
    sizes = np.quantile(abs(np.unique(pairs, axis=0)), 0.9, axis=0, method="lower")
    return bool((np.sort(sizes) <= LARGEST_DEGREES).all())


def _are_coordinates(pairs: Array, hint: Hint) -> bool:
    if not len(pairs):
        return False
    centre = np.median(abs(pairs), axis=0)
    if (np.sort(centre) > LARGEST_ON_A_GRID).any():
        return False
    if hint == Hint.STRONG or (hint == Hint.GRID and centre.max() >= FAR_FROM_ORIGIN):
        return True
    low, high = np.quantile(pairs, [0.05, 0.95], axis=0)
    extent = high - low
    if len(np.unique(pairs[:, 0])) < FEWEST_PLACES or not extent.all():
        return False
    # A region has two dimensions, where two measures of one thing rise together.
    correlation = abs(np.corrcoef(np.clip(pairs, low, high).T)[0, 1])
    if correlation > (0.95 if hint else 0.8):
        return False
    if _are_degrees(pairs):
        return _look_like_degrees(pairs, centre, extent, hint)
    return _look_like_a_grid(pairs, centre, extent, hint)


def _look_like_degrees(pairs: Array, centre: Array, extent: Array, hint: Hint) -> bool:
    """Whether they are precise to 100 m, and cover a country, or without any hint, one city."""
    precise = (np.round(pairs, 2) != pairs).mean() > 0.5
    if hint:
        return bool(precise and extent.max() < 0.5 * np.hypot(*centre))
    one_city = extent.max() < min(1.0, centre.max() / 20)
    return bool(precise and one_city and _elongation(extent) < 4)


def _look_like_a_grid(pairs: Array, centre: Array, extent: Array, hint: Hint) -> bool:
    """Whether they are far from the grid's origin, and without any hint, cover one county."""
    are_amounts = (pairs % 100 == 0).mean(axis=0).max() > 0.5
    if hint:
        return bool(
            centre.max() >= FAR_FROM_ORIGIN and _elongation(extent) < 10 and not are_amounts
        )
    one_county = centre.min() >= 1e5 and extent.min() >= 1000 and (extent < centre / 5).all()
    # Serial numbers use up most of the values in their range.
    distinct = np.array([len(np.unique(values)) for values in pairs.T])
    are_serial = not (pairs % 1).any() and (distinct > extent / 2).any()
    return bool(one_county and _elongation(extent) < 4 and not are_amounts and not are_serial)


def _elongation(extent: Array) -> float:
    """How many times longer a region is than it is wide."""
    return float(extent.max() / extent.min())


def _is_east_first(
    frame: pl.DataFrame, columns: Sequence[str], pairs: Array, on_globe: bool
) -> bool:
    """The values settle it if only one can be a latitude. Then come the names, and then custom."""
    if on_globe:
        south, north = INHABITED
        first, second = ((south <= centre <= north) for centre in np.median(pairs, axis=0))
        if first != second:
            return bool(second)
    if len(columns) == 2:
        for (_, east), _ in _named_pairs(columns):
            return east == columns[0]
        return not on_globe
    cells = frame[columns[0]].cast(pl.String).drop_nulls().head(FEWEST_PLACES)
    is_geojson = bool(cells.str.starts_with("[").any())
    named = re.search(r"\blat|\bl(on|ng)", spaced(columns[0]))
    if named:
        return named[0] != "lat"
    return _are_points(cells) or is_geojson or not on_globe


def _grid_unit(columns: Sequence[str], table: Sequence[str], centre: Array) -> tuple[str, bool]:
    """Metres or feet, and whether that is only assumed. `centre` is north and then east.

    Unless their names say, they are taken to be in the unit of the table's other measurements. But
    an American table may also use the UTM grid, which is in metres.
    """
    for unit, pattern in (("ft", _FEET), ("m", _METRES)):
        if any(named_as(name, pattern) for name in columns):
            return unit, False
    least, most = UTM_IN_AMERICA
    in_utm = ((least <= centre) & (centre <= most)).all()
    uses_feet = any(named_as(name, _MEASURED_IN_FEET) for name in table)
    return "ft" if uses_feet and not in_utm else "m", True
