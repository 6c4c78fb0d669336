"""How a column's values repeat, which is what tells an identifier or an area from a measurement."""

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import numbers_of
from ridgepole.tables import MISSING_WORDS

Pairs = tuple[Array, Array]  # the first row of each pair, and the second


def with_gaps(column: pl.Series) -> pl.Series:
    """The column with a gap in place of each word that stands for one, such as "n/a"."""
    if column.dtype != pl.String:
        return column
    is_missing = column.str.to_lowercase().is_in(list(MISSING_WORDS))
    return column.set(is_missing.fill_null(False), None)


def can_be_codes(column: pl.Series) -> bool:
    """Whether a column holds text, or whole numbers that a float keeps exactly."""
    if column.dtype != pl.Float64:
        return column.dtype == pl.String
    values = column.drop_nulls().to_numpy()
    return bool(((values % 1 == 0) & (abs(values) < 2**53)).all())


def rows_per_value(values: pl.Series, share: float = 1.0) -> float:
    """The table's rows for each distinct value, estimated from a sample of this `share` of them.

    A sample meets only that share of each value's repeats.
    """
    return 1 + (len(values) / max(values.n_unique(), 1) - 1) / share


def comparable(column: pl.Series) -> Array:
    """Numbers that are equal wherever a column's cells are, with NaN for a gap."""
    if column.dtype != pl.String:
        return numbers_of(column)
    _, first, codes = np.unique(column.hash().to_numpy(), return_index=True, return_inverse=True)
    cells = column.gather(first).to_list()
    is_gap = np.array([cell is None or cell.lower() in MISSING_WORDS for cell in cells], bool)
    return np.where(is_gap[codes], np.nan, codes)


def pairs_sharing(values: Array) -> Pairs:
    """Pairs each row with the next one that has its value."""
    order = np.argsort(values, kind="stable")
    repeats = values[order[1:]] == values[order[:-1]]
    return order[:-1][repeats], order[1:][repeats]


def agree(values: Array, pairs: Pairs) -> Array:
    """For each pair of rows: 1 if their values are the same, 0 if not, and NaN for a gap."""
    first, second = pairs
    return 1 - abs(np.sign(values[first] - values[second]))


def value_counts(values: Array) -> Array:
    """How many rows have each distinct value."""
    return np.unique(values[~np.isnan(values)], return_counts=True)[1]


def chance_of_agreeing(counts: Array) -> float:
    """The chance that two different rows have the same value, from each value's count."""
    rows = float(counts.sum())
    return float(counts @ (counts - 1.0) / (rows * (rows - 1))) if rows > 1 else 1.0
