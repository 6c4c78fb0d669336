"""Sales in groups: by a column's values, by bands of a measurement, or by period."""

import re

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.levels import BLANK
from ridgepole.features.columns.schema import Text, level_key
from ridgepole.features.roles.names import CODE, OTHER_ID, OWN_ID, spaced

MOST_VALUES = 30  # a measurement with more is grouped into fifths
MOST_YEARS = 3  # that are given by quarter
_STRATUM = re.compile(
    r"(.* )?(neighbou?rhood|nbhd|nghbd|ngh|district|ward|precinct|block|zone|class|region|borough|town(ship)?|county"
    r"|municipality|subdivision|stratum|(sub)?market( area)?|(tax|assessment) area|group|cluster|type)"
    r"( (no|num|number|cd))?"
)
CODE_SIZE, CODE_SPREAD = 10_000, 1.25  # no measurement is that large and varies that little, but postcodes do

Strata = dict[str, Array]
"""Each group's rows, in the order of the values."""


def strata_of(column: pl.Series, coded: bool = False) -> Strata:
    """Numbers that are known to be `coded` are never put in bands."""
    if column.dtype.is_temporal():
        years = column.dt.year()
        quarters = years.cast(pl.String) + " Q" + column.dt.quarter().cast(pl.String)
        column = quarters if years.n_unique() <= MOST_YEARS else years.cast(pl.String)
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64).to_numpy()
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) > MOST_VALUES and not (coded or _are_codes(column.name, distinct)):
            edges = fifths(values)
            return _banded(values, edges, [f"{edge:.15g}" for edge in edges])
        return _members(np.searchsorted(distinct, values), [*(f"{value:.15g}" for value in distinct), BLANK])
    text, spelling = Text.of(column.cast(pl.String)), dict[str, str]()
    for value in sorted(filter(None, text.values)):  # levels match here as they do in the model
        spelling.setdefault(level_key(value), value)
    place = {key: at for at, key in enumerate(spelling)}
    index = np.array([place.get(level_key(value), len(place)) for value in text.values])[text.index]
    return _members(index, [*spelling.values(), BLANK])


def fifths(values: Array) -> Array:
    return np.unique(np.nanquantile(values, [0.2, 0.4, 0.6, 0.8], method="lower"))


def value_bands(proxy: Array, edges: Array) -> Strata:
    """Named by their edges, in as few digits as tell those apart."""
    for digits in range(3, 18):
        tops = [f"{float(f'{edge:.{digits}g}'):,.15g}" for edge in edges]
        if len(set(tops)) == len(tops):
            break
    return _banded(proxy, edges, tops) if len(edges) else {}


def _are_codes(name: str, distinct: Array) -> bool:
    named = any(kind.fullmatch(spaced(name)) for kind in (CODE, OWN_ID, OTHER_ID, _STRATUM))
    low, high = np.quantile(distinct, [0.1, 0.9])
    return not (distinct % 1).any() and (named or CODE_SIZE <= low <= high < CODE_SPREAD * low)


def _banded(values: Array, edges: Array, tops: list[str]) -> Strata:
    index = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    return _members(index, [*(f"up to {top}" for top in tops), f"over {tops[-1]}", BLANK])


def _members(index: Array, names: list[str]) -> Strata:
    members = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    return {name: rows for name, rows in zip(names, members, strict=False) if len(rows)}
