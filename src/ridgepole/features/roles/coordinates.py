"""Latitude and longitude: which columns hold them, where each row is, and how far apart rows are."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.roles.names import spaced
from ridgepole.settings import require
from ridgepole.tables import match_key

EARTH_RADIUS, MILE = 6371.0088, 1.609344  # km; the first is the mean radius
_UNITS = {
    "km|kilomet(er|re)s?|公里|千米": 1.0,
    "m|met(er|re)s?|米": 0.001,
    "mi|miles?": MILE,
    "yds?|yards?": MILE / 1760,
    "ft|feet|foot": MILE / 5280,
}
_DISTANCE = re.compile(r"(?:([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)|(\d*[.,]?\d+)(?:/([1-9]\d*))?) *(\w+)\.?")
_LATITUDE = re.compile(r"(.* )?(lat|lat+itud[eo]?|breitengrad)( .*)?|.*(纬度|緯度)")
_LONGITUDE = re.compile(r"(.* )?(lon|long|lng|longt?itud[eo]?|längengrad)( .*)?|.*(经度|経度)")


def coordinate_columns(names: Iterable[str]) -> tuple[str, str] | None:
    """The latitude's and the longitude's, by name. Of several the shortest wins, as "long" does over "long lease"."""
    names = sorted(names, key=len)
    north, east = (next((n for n in names if kind.fullmatch(spaced(n))), None) for kind in (_LATITUDE, _LONGITUDE))
    return (north, east) if north and east and north != east else None


def degrees(frame: pl.DataFrame, columns: tuple[str, str]) -> Array:
    """(rows, 2) latitude and longitude. NaN for a gap, a value off the globe, or the 0, 0 that stands for unknown."""
    found = np.column_stack([frame[name].cast(pl.Float64, strict=False).to_numpy() for name in columns])
    found[~((abs(found) <= (90, 360)).all(axis=1) & found.any(axis=1))] = np.nan
    return found


def in_space(places: Array) -> Array:
    """(rows, 2) degrees → (rows, 3) km from the Earth's centre, where neither a pole nor the date line is special."""
    north, east = np.radians(places).T
    return EARTH_RADIUS * np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def offsets(origin: Array, places: Array) -> Array:
    """(rows, 2) km east and north of `origin`, on the map that keeps each place's true distance and bearing from it."""
    (north0, east0), (north, east) = np.radians(origin), np.radians(places).T
    east = east - east0
    x = np.cos(north) * np.sin(east)
    y = np.cos(north0) * np.sin(north) - np.sin(north0) * np.cos(north) * np.cos(east)
    z = np.sin(north0) * np.sin(north) + np.cos(north0) * np.cos(north) * np.cos(east)
    return np.column_stack([x, y]) * (EARTH_RADIUS / np.sinc(np.arctan2(np.hypot(x, y), z) / np.pi))[:, None]


def kilometres(distance: object) -> float:
    """A distance as people write it: "1mi", "1.5 km", "1,5 km", "1/2 mile", "1,000 ft"."""
    found, km = _DISTANCE.fullmatch(match_key(distance)) if isinstance(distance, str) else None, 0.0
    if found:
        grouped, plain, divisor, unit = found.groups()
        amount = float(grouped.replace(",", "") if grouped else plain.replace(",", ".")) / float(divisor or 1)
        km = amount * next((size for names, size in _UNITS.items() if re.fullmatch(names, unit)), 0)
    require("--within", distance, 0 < km < np.inf, "a distance with its unit, such as 1mi, 1.5km or 800m")
    return km
