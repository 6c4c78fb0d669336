"""Sales in groups: by a column's values, by bands of a measurement, or by period."""

import re

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.levels import BLANK
from ridgepole.features.columns.schema import Text, level_key
from ridgepole.features.roles.names import CODE, label_of, named_as

MOST_VALUES = 30  # a measurement with more is grouped into fifths
MOST_YEARS = 3  # that are given by quarter
# An office's own ways of dividing properties, besides the areas and codes that any table has.
_STRATUM = re.compile(
    r"(.* )?(nghbd|ngh|precinct|block|zone|class|stratum|(sub)?market|(tax|assessment) area"
    r"|group|cluster|type)( (no|num|number|cd))?"
)
# No measurement is this large while it varies by so small a factor, but postcodes are.
CODE_SIZE = 10_000
CODE_SPREAD = 1.25

Strata = dict[str, Array]
"""The indices of each named group's rows. The groups are in the order of their values."""


def strata_of(column: pl.Series, coded: bool = False) -> Strata:
    """Group rows by a column. Numbers that are known to be `coded` are never put in bands."""
    if column.dtype.is_temporal():
        return _by_text(_periods(column))
    if column.dtype.is_numeric():
        return _by_number(column, coded)
    return _by_text(column.cast(pl.String))


def fifths(values: Array) -> Array:
    """The top of each fifth of the values but the last."""
    return np.unique(np.nanquantile(values, [0.2, 0.4, 0.6, 0.8], method="lower"))


def value_bands(proxy: Array, edges: Array) -> Strata:
    """Bands of value, named by their edges in as few digits as tell those apart."""
    if not len(edges):
        return {}
    for digits in range(3, 18):
        rounded = (float(f"{edge:.{digits}g}") for edge in edges)
        tops = [f"{edge:,.15g}" for edge in rounded]
        if len(set(tops)) == len(tops):
            break
    return _banded(proxy, edges, tops)


def _periods(dates: pl.Series) -> pl.Series:
    """The name of each date's quarter, or of its year if the dates span many."""
    years = dates.dt.year().cast(pl.String)
    if years.n_unique() > MOST_YEARS:
        return years
    return years + " Q" + dates.dt.quarter().cast(pl.String)


def _by_number(column: pl.Series, coded: bool) -> Strata:
    values = column.cast(pl.Float64).to_numpy()
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= MOST_VALUES or coded or _are_codes(column.name, distinct):
        names = [f"{value:.15g}" for value in distinct]
        return _members(np.searchsorted(distinct, values), [*names, BLANK])
    edges = fifths(values)
    return _banded(values, edges, [f"{edge:.15g}" for edge in edges])


def _by_text(column: pl.Series) -> Strata:
    """Spellings match here as they do in a model, and the first in order names their group."""
    text = Text.of(column)
    names: dict[str, str] = {}
    for spelling in sorted(filter(None, text.values)):
        names.setdefault(level_key(spelling), spelling)
    groups = {key: at for at, key in enumerate(names)}
    by_spelling = np.array([groups.get(level_key(cell), len(groups)) for cell in text.values])
    return _members(by_spelling[text.index], [*names.values(), BLANK])


def _are_codes(name: str, distinct: Array) -> bool:
    """Whether a column's numbers are names for things, such as districts, and measure nothing."""
    if (distinct % 1).any():
        return False
    if label_of(name) not in (None, "address") or named_as(name, CODE, _STRATUM):
        return True
    low, high = np.quantile(distinct, [0.1, 0.9])
    return bool(CODE_SIZE <= low <= high < CODE_SPREAD * low)


def _banded(values: Array, edges: Array, tops: list[str]) -> Strata:
    """A band up to each edge, which `tops` name; then one over the last, and one for the gaps."""
    band = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    return _members(band, [*(f"up to {top}" for top in tops), f"over {tops[-1]}", BLANK])


def _members(group_of_row: Array, names: list[str]) -> Strata:
    sizes = np.bincount(group_of_row)
    members = np.split(np.argsort(group_of_row, kind="stable"), np.cumsum(sizes)[:-1])
    return {name: rows for name, rows in zip(names, members, strict=False) if len(rows)}
