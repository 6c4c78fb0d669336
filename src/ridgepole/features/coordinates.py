"""Latitude and longitude: which columns hold them, and where each row is."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.names import spaced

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
