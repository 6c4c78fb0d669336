"""Guesses from names alone, for the code that does not read `Roles` yet."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.coordinates import Coordinates
from ridgepole.features.roles.names import Label, is_sale_date, label_of, named_as, spaced
from ridgepole.features.roles.place import _NAMES


def labels_among(names: Collection[str], identifiers: Collection[str] = ()) -> dict[str, Label]:
    found = {name: label_of(name) or ("id" if name in identifiers else None) for name in names}
    with_block = "block" in map(spaced, names)  # without one, a lot is its size
    return {
        name: label
        for name, label in found.items()
        if label and (with_block or spaced(name) != "lot")
    }


def year_and_month(names: Collection[str]) -> tuple[str, ...]:
    year, month = (
        [
            name
            for name in names
            if is_sale_date(name) and re.search(rf"\b({unit})\b", spaced(name))
        ][:1]
        for unit in ("yr|year", "mo|month")
    )
    return (*year, *month) if year else ()


def coordinate_columns(names: Iterable[str]) -> tuple[str, str] | None:
    names = sorted(names, key=len)
    north, east = (next((n for n in names if named_as(n, kind)), None) for kind in _NAMES[0][1:])
    return (north, east) if north and east and north != east else None


def degrees(frame: pl.DataFrame, columns: tuple[str, str]) -> Array:
    return Coordinates(columns, "degrees").positions(frame)
