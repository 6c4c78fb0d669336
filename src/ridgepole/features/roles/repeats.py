"""How a column's values repeat, which is what tells an identifier or an area from a measurement."""

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.tables import MISSING_WORDS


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


def pairs_sharing(column: pl.Series) -> tuple[Array, Array]:
    """Two arrays of rows, paired so that each row meets the next one that has its value."""
    rows = column.is_not_null().arg_true().to_numpy()
    codes = column.drop_nulls().rank("dense").to_numpy()
    order = np.argsort(codes, kind="stable")
    repeats = codes[order[1:]] == codes[order[:-1]]
    return rows[order[:-1][repeats]], rows[order[1:][repeats]]


def agree(column: pl.Series, pairs: tuple[Array, Array]) -> Array:
    """For each pair of rows: 1 if the column is the same in both, 0 if not, and NaN for a gap."""
    first, second = pairs
    return (column.gather(first) == column.gather(second)).cast(pl.Float64).to_numpy()


def chance_of_agreeing(column: pl.Series) -> float:
    """The chance that two different rows have the same value."""
    counts = column.drop_nulls().unique_counts().to_numpy().astype(float)
    rows = counts.sum()
    return float(counts @ (counts - 1) / (rows * (rows - 1))) if rows > 1 else 1.0
