"""Filling the gaps in numbers and dates, and holding them within limits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.columns.statistics import ColumnStatistics

MEDIAN_ROWS = 2001  # give a full column's median to within about 1% of its ranks
# Values are held within this many training ranges of the training range. That changes no real
# value, and keeps its powers finite.
RANGES_ALLOWED = 1e12
WHISKER = 1.5  # interquartile ranges, as in Tukey's box plot


@dataclass(frozen=True)
class Imputer:
    """Puts the training median in each gap, and holds each value between a floor and a ceiling."""

    median: Annotated[Array, "float64 columns"]
    floor: Annotated[Array, "float64 columns"]
    ceiling: Annotated[Array, "float64 columns"]
    low: Annotated[Array, "float64 columns"]  # in training; NaN for a column that had no values
    high: Annotated[Array, "float64 columns"]

    @staticmethod
    def learn(statistics: ColumnStatistics, sample: Array, clipped: int = 0) -> "Imputer":
        """The first `clipped` columns are held within their fences. A constant stays constant."""
        empty = np.isnan(statistics.low)
        low = np.where(empty, 0, statistics.low)
        high = np.where(empty, 0, statistics.high)
        with np.errstate(over="ignore"):
            median = _medians(sample[evenly(len(sample), MEDIAN_ROWS)])
            floor = low - RANGES_ALLOWED * (high - low)
            ceiling = high + RANGES_ALLOWED * (high - low)
        for j in np.flatnonzero(statistics.gaps).tolist():
            known = sample[~np.isnan(sample[:, j]), j]
            median[j] = np.median(known) if len(known) else low[j]
        for j in range(clipped):
            below, above = fences(sample[:, j])
            floor[j] = max(floor[j], below)
            ceiling[j] = min(ceiling[j], above)
        return Imputer(median, floor, ceiling, statistics.low, statistics.high)

    def __call__(self, numbers: Array, in_range: bool = False) -> Array:
        """The numbers, filled and held. They are not copied unless something changes.

        Those that are known to be `in_range`, with no gaps, are not even looked at.
        """
        if not self._clips and (in_range or self._within_limits(numbers)):
            return numbers
        filled = np.minimum(np.maximum(numbers, self.floor), self.ceiling)
        np.copyto(filled, self.median, where=np.isnan(numbers))
        return filled

    def _within_limits(self, numbers: Array) -> bool:
        """A quick test against the tightest limits of any column. A gap fails it."""
        floor, ceiling = self._tightest
        return bool(
            numbers.min(initial=np.inf) >= floor and numbers.max(initial=-np.inf) <= ceiling
        )

    @cached_property
    def _tightest(self) -> tuple[float, float]:
        return self.floor.max(initial=-np.inf), self.ceiling.min(initial=np.inf)

    @cached_property
    def _clips(self) -> bool:
        """Whether the limits change even some training values."""
        return not ((self.floor <= self.low) & (self.ceiling >= self.high)).all()


def _medians(numbers: Array) -> Array:
    """Each column's median, by one sort, which is quicker than `np.median` on few rows."""
    ordered = np.array(numbers, float, order="F")
    ordered.sort(axis=0)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def fences(values: Array) -> tuple[float, float]:
    """Tukey's fences, Q1 − 1.5 IQR and Q3 + 1.5 IQR.

    A column of only two values has none, and nor has one whose IQR is 0.
    """
    values = values[~np.isnan(values)]
    if not len(values) or ((values == values.min()) | (values == values.max())).all():
        return -np.inf, np.inf
    first, third = np.quantile(values, [0.25, 0.75])
    if first == third:
        return -np.inf, np.inf
    whisker = WHISKER * (third - first)
    return first - whisker, third + whisker
