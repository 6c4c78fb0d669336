"""What must be known of every training row, and not only of a sample: a summary of each batch, and a merge."""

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
    rows: int
    low: Array  # NaN for a column with no values
    high: Array
    gaps: Array
    spellings: tuple[Spellings, ...]
    copies: tuple[Spellings, ...]  # those of the rows that repeat an earlier one

    @staticmethod
    def of(raw: Raw, categories: Sequence[int] = (), copies: Array | None = None) -> "ColumnStatistics":
        """Only the texts at the places of `categories` are counted."""
        numbers, gaps = raw.numbers, np.zeros(raw.numbers.shape[1], int)
        low, high = extremes(numbers)
        if len(holed := np.flatnonzero(np.isnan(low))):
            some = numbers.T[holed]
            low[holed], high[holed] = np.fmin.reduce(some, axis=1), np.fmax.reduce(some, axis=1)
            gaps[holed] = np.isnan(some).sum(axis=1)
        low[low == np.inf], high[high == -np.inf] = np.nan, np.nan
        counts = (
            tuple(_counted(raw.texts[at], rows) for at in categories)
            for rows in (slice(None), slice(0) if copies is None else copies)
        )
        return ColumnStatistics(len(raw), low, high, gaps, *counts)

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        counts = tuple(map(add, self.spellings, other.spellings)), tuple(map(add, self.copies, other.copies))
        return ColumnStatistics(self.rows + other.rows, low, high, self.gaps + other.gaps, *counts)


def _counted(text: Text, rows: Any) -> Spellings:
    counter = Spellings()
    for value, count in zip(text.values, text.counts(rows), strict=True):
        if count:
            counter[value] += count
    return counter
