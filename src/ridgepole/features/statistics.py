"""What must be known of every training row, and not only of a sample: a summary of each batch, and a merge."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array, extremes
from ridgepole.features.columns import Raw


@dataclass(frozen=True)
class ColumnStatistics:
    rows: int
    low: Array  # NaN for a column with no values
    high: Array
    gaps: Array
    spellings: tuple[Counter[str | None], ...]

    @staticmethod
    def of(raw: Raw) -> "ColumnStatistics":
        numbers, gaps = raw.numbers, np.zeros(raw.numbers.shape[1], int)
        low, high = extremes(numbers)
        if len(holed := np.flatnonzero(np.isnan(low))):
            some = numbers.T[holed]
            low[holed], high[holed] = np.fmin.reduce(some, axis=1), np.fmax.reduce(some, axis=1)
            gaps[holed] = np.isnan(some).sum(axis=1)
        spellings = tuple(Counter[str | None]() for _ in raw.texts)
        for counter, text in zip(spellings, raw.texts, strict=True):
            for value, count in zip(text.values, np.bincount(text.index).tolist(), strict=False):
                if count:
                    counter[value] += count
        low[low == np.inf], high[high == -np.inf] = np.nan, np.nan
        return ColumnStatistics(len(raw), low, high, gaps, spellings)

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        spellings = tuple(mine + theirs for mine, theirs in zip(self.spellings, other.spellings, strict=True))
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return ColumnStatistics(self.rows + other.rows, low, high, self.gaps + other.gaps, spellings)
