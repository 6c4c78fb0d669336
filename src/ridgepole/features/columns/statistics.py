"""What must be known of every training row, and not only of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np

from ridgepole.arrays import Array, extremes
from ridgepole.features.columns.levels import Spellings
from ridgepole.features.columns.schema import Raw, Text


@dataclass(frozen=True)
class ColumnStatistics:
    """A summary of some rows. Adding two gives the summary of both."""

    rows: int
    low: Array  # of each number and date; NaN for a column with no values
    high: Array
    gaps: Array
    spellings: tuple[Spellings, ...]  # of each category
    copies: tuple[Spellings, ...]  # the same, counting only the rows that repeat an earlier one

    @staticmethod
    def of(
        raw: Raw, categories: Sequence[int] = (), copies: Array | None = None
    ) -> "ColumnStatistics":
        """`categories` are the places of the texts to count, and `copies` marks repeated rows."""
        low, high = extremes(raw.numbers)
        gaps = np.zeros(len(low), int)
        with_gaps = np.flatnonzero(np.isnan(low))  # only these need the slower look
        if len(with_gaps):
            columns = raw.numbers.T[with_gaps]
            low[with_gaps] = np.fmin.reduce(columns, axis=1)
            high[with_gaps] = np.fmax.reduce(columns, axis=1)
            gaps[with_gaps] = np.isnan(columns).sum(axis=1)
        low[low == np.inf] = np.nan
        high[high == -np.inf] = np.nan
        texts = [raw.texts[at] for at in categories]
        repeated = slice(0) if copies is None else copies
        return ColumnStatistics(
            len(raw),
            low,
            high,
            gaps,
            spellings=tuple(_spellings(text, slice(None)) for text in texts),
            copies=tuple(_spellings(text, repeated) for text in texts),
        )

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        return ColumnStatistics(
            self.rows + other.rows,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.gaps + other.gaps,
            spellings=tuple(map(add, self.spellings, other.spellings)),
            copies=tuple(map(add, self.copies, other.copies)),
        )


def _spellings(text: Text, rows: Any) -> Spellings:
    found = Spellings()
    for cell, count in zip(text.values, text.counts(rows), strict=True):
        if count:
            found[cell] += count
    return found
