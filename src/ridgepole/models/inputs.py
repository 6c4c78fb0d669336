"""The inputs that `deep` and `kernel` share: each number bounded, and as a rank from 0 to 1."""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.matrix import Batch, Layout
from ridgepole.models.base import shaped
from ridgepole.models.compiled import compiled
from ridgepole.models.levels import LevelValues, level_values

KNOTS = 128


@dataclass(frozen=True)
class Shaper:
    levels: LevelValues
    columns: Array  # those that vary, among the numbers followed by the level values
    center: Array
    spread: Array
    knots: Array  # (columns, KNOTS): distinct quantiles
    counts: Array  # how many knots each column has

    def __call__(self, batch: Batch) -> Array:
        """(2, rows, columns) float32: bounded values, and ranks."""
        return self.of(_beside(batch.numbers, self.levels(batch.codes)) if len(self.levels.starts) else batch.numbers)

    def of(self, numbers: Array) -> Array:
        out = np.empty((2, len(numbers), len(self.columns)), np.float32)
        numbers = np.require(numbers, np.float64, ["C", "W"])  # one array type, so one compilation
        _shape(numbers, self.columns, self.center, self.spread, self.knots, self.counts, out)
        return out

    def fits(self, layout: Layout) -> bool:
        q, offered = len(self.columns), len(layout.center) + len(self.levels.starts)
        return (
            self.levels.fits(layout)
            and all(shaped(part, "float64", q) for part in (self.center, self.spread))
            and all(shaped(part, "int64", q) for part in (self.columns, self.counts))
            and shaped(self.knots, "float64", q, KNOTS)
            and bool(
                ((self.columns >= 0) & (self.columns < offered) & (self.counts >= 2) & (self.counts <= KNOTS)).all()
            )
        )


def learn_shaper(batch: Batch, layout: Layout) -> tuple[Shaper, Array]:
    """A Shaper, and what it makes of the training rows."""
    none = LevelValues(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    shaper = _learn(batch.numbers, none)
    inputs = shaper.of(batch.numbers)
    levels, crossed = (
        level_values(batch, inputs[0].astype(float), layout, fewest=3) if layout.levels else (none, inputs)
    )
    if not len(levels.starts):
        return shaper, inputs
    numbers = _beside(batch.numbers, crossed)
    shaper = _learn(numbers, levels)
    return shaper, shaper.of(numbers)


def _beside(left: Array, right: Array) -> Array:
    return np.concatenate([left, right], axis=1)


def _learn(numbers: Array, levels: LevelValues) -> Shaper:
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    columns = np.flatnonzero(high > low)
    ordered = np.sort(numbers[evenly(len(numbers), 50_000)].T[columns], axis=1)
    ordered[:, 0], ordered[:, -1] = low[columns], high[columns]
    last = ordered.shape[1] - 1
    first, median, third = ordered[:, [round(last * share) for share in (0.25, 0.5, 0.75)]].T
    # The quartiles of a column that is mostly one value say nothing about its size.
    spread = np.where(third > first, third - first, (high - low)[columns] / 2)
    knots, counts = np.zeros((len(columns), KNOTS)), np.zeros(len(columns), np.int64)
    picks = np.linspace(0, last, KNOTS).round().astype(int)
    for j, values in enumerate(ordered):
        distinct = np.unique(values[picks])
        knots[j, : len(distinct)], counts[j] = distinct, len(distinct)
    return Shaper(levels, columns, median.copy(), spread, knots, counts)


@compiled(entry=True)
def _shape(
    numbers: Array,
    columns: Array,
    center: Array,
    spread: Array,
    knots: Array,
    counts: Array,
    out: Array,
) -> None:
    for r in range(len(numbers)):
        for j in range(len(columns)):
            x = numbers[r, columns[j]]
            u = min(max((x - center[j]) / spread[j], -1e9), 1e9)
            out[0, r, j] = u / np.sqrt(1 + u * u / 9)
            knot, left = np.uint64(0), np.uint64(counts[j] - 1)
            while left > 1:  # a binary search with no branch to mispredict
                half = left >> np.uint64(1)
                knot += half * np.uint64(knots[j, knot + half] <= x)
                left -= half
            beyond = (x - knots[j, knot]) / (knots[j, knot + np.uint64(1)] - knots[j, knot])
            out[1, r, j] = (knot + (min(beyond, 1.0) if beyond > 0 else 0.0)) / (counts[j] - 1)
