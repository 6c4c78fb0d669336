"""The range of values that training saw, which no slip or stand-in may stretch."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly

ROWS = 50_000  # that are sorted; the least and greatest of the others are looked at too
TAIL, FEWEST_IN_TAIL = 30, 10  # values that show how fast a tail thins out
GAP = 2.5  # an isolated value is at least this many times as far from the middle as the next
SURPRISE = 4.0  # a real tail leaves such a gap once in e⁴ times
MOST_VALUES, MOST_SHARE = 20, 0.01  # that can be isolated at one end: distinct values, and of the rows
COMMON_ROWS = 5  # a far value on this many is a code, such as 0 or 9999 for "unknown"
MANY_VALUES = 20  # with fewer, a column's 0 is a count like its others
MARGIN, LEAST_MARGIN = 0.1, 0.01  # of the range, or of a positive column's least value: a new row is just outside
DATE_MARGIN = 0.5  # of the span; later dates are expected


def isolated(sizes: Array, most: int, surprise: float) -> int:
    """How many of these distances from the middle, largest first, stand apart from the tail of the others.

    In any usual tail, the k-th gap between logarithms is an exponential variable over k, whose mean is Hill's
    estimate from the values below it.
    """
    sizes = sizes[sizes > 0]
    if not (sizes[: -FEWEST_IN_TAIL - 1] > GAP * sizes[1:-FEWEST_IN_TAIL]).any():  # as in nearly every column
        return 0
    logs = np.log(sizes)
    ends = 1 + np.flatnonzero(logs[1:] < logs[:-1])[:MOST_VALUES]
    for distinct, end in reversed(list(enumerate(ends.tolist(), 1))):
        tail, gap = logs[end : end + TAIL + 1], logs[end - 1] - logs[end]
        few = distinct == 1 or end - ends[0] < most
        if (
            few
            and len(tail) > FEWEST_IN_TAIL
            and gap > max(np.log(GAP), surprise * (tail - tail[-1]).mean() / distinct)
        ):
            return end
    return 0


def _usual_ends(ordered: Array) -> tuple[float, float]:
    middle, most = ordered[len(ordered) // 2], max(3, int(MOST_SHARE * len(ordered)))
    high = ordered[-1 - isolated(ordered[::-1] - middle, most, SURPRISE)]
    if ordered[0] == 0 < middle and not ordered[:COMMON_ROWS].any() and len(np.unique(ordered)) > MANY_VALUES:
        ordered = ordered[ordered > 0]
    below = np.log(middle / ordered) if ordered[0] > 0 else middle - ordered  # a size slips by factors of ten
    return ordered[isolated(below, most, SURPRISE)], high


@dataclass(frozen=True)
class UsualRange:
    """Each array has a row for the low ends and one for the high ends. NaN for a column that had no values."""

    ends: Annotated[Array, "float64 2 columns"]
    limits: Annotated[Array, "float64 2 columns"]  # a value beyond these is clearly outside
    codes: Annotated[Array, "float64 2 columns"]  # a value beyond the ends that many rows had, or NaN

    @staticmethod
    def between(low: Array, high: Array, margin: float = MARGIN) -> "UsualRange":
        with np.errstate(over="ignore", invalid="ignore"):
            reach = margin * np.where(high > low, high - low, np.inf)
            return UsualRange(
                np.array([low, high]), np.array([low - reach, high + reach]), np.full((2, len(low)), np.nan)
            )

    @staticmethod
    def learn(sample: Array, low: Array, high: Array, dates: slice = slice(0)) -> "UsualRange":
        """`low` and `high` are of all the rows that `sample` is from."""
        ordered = np.array(sample[evenly(len(sample), ROWS)], float, order="F")
        ordered.sort(axis=0)
        ends, codes = np.array([low, high], float), np.full((2, len(low)), np.nan)
        is_number = np.ones(len(low), bool)
        is_number[dates] = False
        with np.errstate(over="ignore", invalid="ignore"):
            for j in np.flatnonzero(is_number & (high > low)).tolist():
                values = ordered[~np.isnan(ordered[:, j]), j]
                if len(values) > FEWEST_IN_TAIL:
                    values[0], values[-1] = low[j], high[j]
                    ends[:, j] = _usual_ends(values)
                    common = values[[COMMON_ROWS - 1, -COMMON_ROWS]]
                    codes[:, j] = np.where((common == values[[0, -1]]) & (common != ends[:, j]), common, np.nan)
            limits, width = UsualRange.between(*ends).limits, ends[1] - ends[0]
            near = np.maximum(ends[0] - np.clip(MARGIN * ends[0], LEAST_MARGIN * width, MARGIN * width), 0)
        limits[0] = np.where((ends[0] >= 0) & (width > 0), near, limits[0])
        limits[:, dates] = UsualRange.between(low[dates], high[dates], DATE_MARGIN).limits
        return UsualRange(ends, limits, codes)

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
            distance = np.fmax(np.maximum(low - numbers, numbers - high) / np.where(high > low, high - low, np.inf), 0)
        return np.where(self._is_code(numbers), 0, distance)

    def _is_code(self, numbers: Array) -> Array:
        return (numbers == self.codes[0]) | (numbers == self.codes[1])
