"""The range of values that training saw, which no slip or stand-in may stretch."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly

ROWS = 50_000  # that are sorted; the least and greatest of the others are looked at too

# Telling isolated values from a long tail.
TAIL = 30  # values show how fast the tail thins out
FEWEST_IN_TAIL = 10
GAP = 2.5  # an isolated value is at least this many times as far from the middle as the next
SURPRISE = 4.0  # a real tail leaves so wide a gap once in e⁴ times
MOST_VALUES = 20  # distinct ones that can be isolated at one end
MOST_SHARE = 0.01  # and of the rows

COMMON_ROWS = 5  # a far value on this many is a code, such as 0 or 9999 for "unknown"
MANY_VALUES = 20  # with fewer, a column's 0 is a count like its others

# How far beyond the range a new value may be without a warning, as a share of the range.
MARGIN = 0.1
LEAST_MARGIN = 0.01  # below a positive column, whose margin shrinks with its least value
DATE_MARGIN = 0.5  # since later dates are expected


@dataclass(frozen=True)
class TrainingRange:
    """The range of each column in training, without its outliers.

    Each array has a row for the low ends and one for the high ends. A column that had no values
    has NaN.
    """

    ends: Annotated[Array, "float64 2 columns"]
    limits: Annotated[Array, "float64 2 columns"]  # a value beyond these is clearly outside
    codes: Annotated[Array, "float64 2 columns"]  # an outlier that many rows had, or NaN

    @staticmethod
    def between(low: Array, high: Array) -> "TrainingRange":
        """The range of columns that are taken to have no outliers."""
        no_codes = np.full((2, len(low)), np.nan)
        return TrainingRange(np.array([low, high]), _widened(low, high, MARGIN), no_codes)

    @staticmethod
    def learn(sample: Array, low: Array, high: Array, dates: slice = slice(0)) -> "TrainingRange":
        """`low` and `high` are of all the rows that `sample` is from."""
        ordered = np.array(sample[evenly(len(sample), ROWS)], float, order="F")
        ordered.sort(axis=0)
        ends = np.array([low, high], float)
        codes = np.full((2, len(low)), np.nan)
        is_number = np.ones(len(low), bool)
        is_number[dates] = False
        with np.errstate(over="ignore", invalid="ignore"):
            for j in np.flatnonzero(is_number & (high > low)).tolist():
                values = ordered[~np.isnan(ordered[:, j]), j]
                if len(values) > FEWEST_IN_TAIL:
                    values[[0, -1]] = low[j], high[j]
                    ends[:, j] = _ends_without_outliers(values)
                    codes[:, j] = _codes(values, ends[:, j])
            limits = _limits(*ends)
        limits[:, dates] = _widened(low[dates], high[dates], DATE_MARGIN)
        return TrainingRange(ends, limits, codes)

    def outside(self, numbers: Array) -> Array:
        """(rows, columns): whether each value is clearly outside."""
        outside = (numbers < self.limits[0]) | (numbers > self.limits[1])
        return outside & ~self._is_code(numbers) if np.count_nonzero(outside) else outside

    def beyond(self, numbers: Array) -> Array:
        """(rows, columns): how far each value is outside, in ranges. 0 for a constant column."""
        low, high = self.ends[0], self.ends[1]
        if not np.count_nonzero((numbers < low) | (numbers > high)):
            return np.zeros(numbers.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            excess = np.maximum(low - numbers, numbers - high)
            distance = np.fmax(excess / _width(low, high), 0)
        return np.where(self._is_code(numbers), 0, distance)

    def _is_code(self, numbers: Array) -> Array:
        return (numbers == self.codes[0]) | (numbers == self.codes[1])


def _width(low: Array, high: Array) -> Array:
    """Of each range. A constant has no effect on a model, so no value is outside its range."""
    return np.where(high > low, high - low, np.inf)


def _widened(low: Array, high: Array, margin: float) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        extra = margin * _width(low, high)
        return np.array([low - extra, high + extra])


def _limits(low: Array, high: Array) -> Array:
    """The range with its margins. Below a column of sizes, a small step is a large share."""
    limits = _widened(low, high, MARGIN)
    width = high - low
    margin = np.clip(MARGIN * low, LEAST_MARGIN * width, MARGIN * width)
    limits[0] = np.where((low >= 0) & (width > 0), np.maximum(low - margin, 0), limits[0])
    return limits


def _ends_without_outliers(ordered: Array) -> tuple[float, float]:
    middle = ordered[len(ordered) // 2]
    most = max(3, int(MOST_SHARE * len(ordered)))
    high = ordered[-1 - isolated(ordered[::-1] - middle, most, SURPRISE)]
    has_many_zeros = middle > 0 and not ordered[:COMMON_ROWS].any()
    if has_many_zeros and len(np.unique(ordered)) > MANY_VALUES:  # they stand for "unknown"
        ordered = ordered[ordered > 0]
    # A size slips by factors of ten, so a low one is judged by its ratio to the middle.
    below = np.log(middle / ordered) if ordered[0] > 0 else middle - ordered
    return ordered[isolated(below, most, SURPRISE)], high


def _codes(ordered: Array, ends: Array) -> Array:
    """The least and the greatest value, each if it is an outlier that many rows have."""
    extremes = ordered[[0, -1]]
    is_common = ordered[[COMMON_ROWS - 1, -COMMON_ROWS]] == extremes
    return np.where(is_common & (extremes != ends), extremes, np.nan)


def isolated(distances: Array, most: int, surprise: float) -> int:
    """How many of these distances from the middle, largest first, stand apart from the others.

    In any usual tail, the k-th gap between logarithms is an exponential variable divided by k. Its
    mean is Hill's estimate, from the values below the gap. A gap isolates the values above it if it
    is `surprise` times that, and if those are one repeated value and under `most` others.
    """
    distances = distances[distances > 0]
    has_gap = (distances[: -FEWEST_IN_TAIL - 1] > GAP * distances[1:-FEWEST_IN_TAIL]).any()
    if not has_gap:  # as in nearly every column
        return 0
    logs = np.log(distances)
    run_ends = 1 + np.flatnonzero(logs[1:] < logs[:-1])[:MOST_VALUES]  # of equal values
    for k in range(len(run_ends), 0, -1):
        count = int(run_ends[k - 1])
        tail = logs[count : count + TAIL + 1]
        is_too_many = k > 1 and count - run_ends[0] >= most
        if is_too_many or len(tail) <= FEWEST_IN_TAIL:
            continue
        hill = (tail - tail[-1]).mean()
        if logs[count - 1] - logs[count] > max(np.log(GAP), surprise * hill / k):
            return count
    return 0
