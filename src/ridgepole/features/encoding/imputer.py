"""Filling the gaps in numbers and dates, and holding them within limits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.columns.statistics import ColumnStatistics

MEDIAN_ROWS = 2001  # give a full column's median to within about 1% of its ranks
REACH = 1e12  # training ranges: wide enough to change no real value, and narrow enough to keep powers finite
WHISKER = 1.5  # interquartile ranges, as in Tukey's box plot


@dataclass(frozen=True)
class Imputer:
    median: Annotated[Array, "float64 columns"]
    floor: Annotated[Array, "float64 columns"]  # the limits that a value is held to
    ceiling: Annotated[Array, "float64 columns"]
    low: Annotated[Array, "float64 columns"]  # the range in training; NaN for a column that had no values
    high: Annotated[Array, "float64 columns"]

    @staticmethod
    def learn(statistics: ColumnStatistics, sample: Array, clipped: int = 0) -> "Imputer":
        """The first `clipped` columns are held within their fences. A constant column stays constant."""
        empty = np.isnan(statistics.low)
        low, high = np.where(empty, 0, statistics.low), np.where(empty, 0, statistics.high)
        ordered = np.array(sample[evenly(len(sample), MEDIAN_ROWS)], float, order="F")
        ordered.sort(axis=0)
        with np.errstate(over="ignore"):
            median = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
            floor, ceiling = low - REACH * (high - low), high + REACH * (high - low)
        for j in np.flatnonzero(statistics.gaps).tolist():
            known = sample[~np.isnan(sample[:, j]), j]
            median[j] = np.median(known) if len(known) else low[j]
        for j in range(clipped):
            below, above = fences(sample[:, j])
            floor[j], ceiling[j] = max(floor[j], below), min(ceiling[j], above)
        return Imputer(median, floor, ceiling, statistics.low, statistics.high)

    def __call__(self, numbers: Array, in_range: bool = False) -> Array:
        """Numbers that need no change are not copied. Those known to be `in_range`, with no gaps, need no look."""
        if not self._clips and (in_range or self._within_limits(numbers)):
            return numbers
        filled = np.minimum(np.maximum(numbers, self.floor), self.ceiling)
        np.copyto(filled, self.median, where=np.isnan(numbers))
        return filled

    def _within_limits(self, numbers: Array) -> bool:
        floor, ceiling = self._tightest
        return bool(numbers.min(initial=np.inf) >= floor and numbers.max(initial=-np.inf) <= ceiling)  # NaN fails

    @cached_property
    def _tightest(self) -> tuple[float, float]:
        return self.floor.max(initial=-np.inf), self.ceiling.min(initial=np.inf)

    @cached_property
    def _clips(self) -> bool:
        return not ((self.floor <= self.low) & (self.ceiling >= self.high)).all()


def fences(values: Array) -> tuple[float, float]:
    """Q1 − 1.5 IQR and Q3 + 1.5 IQR; none for a column of two values, or one whose IQR is 0."""
    values = values[~np.isnan(values)]
    if not len(values) or ((values == values.min()) | (values == values.max())).all():
        return -np.inf, np.inf
    first, third = np.quantile(values, [0.25, 0.75])
    return (
        (first - WHISKER * (third - first), third + WHISKER * (third - first)) if third > first else (-np.inf, np.inf)
    )
