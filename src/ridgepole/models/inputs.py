"""The inputs that `deep` and `kernel` share: each number bounded, and as a rank from 0 to 1."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.matrix import Batch, Layout
from ridgepole.models.compiled import compiled
from ridgepole.models.target_encoding import TargetEncoding, learn_target_encoding

KNOTS = 128  # of a rank, which is a line between them
QUANTILE_ROWS = 50_000  # hundreds for each knot
BOUND = 3.0  # interquartile ranges, which a bounded value never quite reaches


@dataclass(frozen=True)
class InputTransform:
    encoding: TargetEncoding
    columns: Annotated[Array, "int64 columns"]  # those that vary, among the numbers followed by the encoded levels
    center: Annotated[Array, "float64 columns"]
    spread: Annotated[Array, "float64 columns"]
    knots: Annotated[Array, f"float64 columns {KNOTS}"]  # distinct quantiles
    counts: Annotated[Array, "int64 columns"]  # how many knots each column has

    def __call__(self, batch: Batch) -> Array:
        """(2, rows, columns) float32: bounded values, and ranks."""
        return self.of(
            _beside(batch.numbers, self.encoding(batch.codes)) if len(self.encoding.starts) else batch.numbers
        )

    def of(self, numbers: Array) -> Array:
        out = np.empty((2, len(numbers), len(self.columns)), np.float32)
        numbers = np.require(numbers, np.float64, ["C", "W"])  # one array type, so one compilation
        _shape(numbers, self.columns, self.center, self.spread, self.knots, self.counts, out)
        return out

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        offered = numbers + len(self.encoding.starts)
        sound = (self.columns < offered) & (self.counts >= 2) & (self.counts <= KNOTS)
        return self.encoding.fits(numbers, levels) and bool(sound.all())


def learn_input_transform(batch: Batch, layout: Layout) -> tuple[InputTransform, Array]:
    """An InputTransform, and what it makes of the training rows."""
    none = TargetEncoding(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    transform = _learn(batch.numbers, none)
    inputs = transform.of(batch.numbers)
    levels, out_of_fold = (
        learn_target_encoding(batch, inputs[0].astype(float), layout, fewest=3) if layout.levels else (none, inputs)
    )
    if not len(levels.starts):
        return transform, inputs
    numbers = _beside(batch.numbers, out_of_fold)
    transform = _learn(numbers, levels)
    return transform, transform.of(numbers)


def _beside(left: Array, right: Array) -> Array:
    return np.concatenate([left, right], axis=1)


def _learn(numbers: Array, levels: TargetEncoding) -> InputTransform:
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    columns = np.flatnonzero(high > low)
    ordered = np.sort(numbers[evenly(len(numbers), QUANTILE_ROWS)].T[columns], axis=1)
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
    return InputTransform(levels, columns, median.copy(), spread, knots, counts)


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
            out[0, r, j] = u / np.sqrt(1 + u * u / BOUND**2)
            knot, left = np.uint64(0), np.uint64(counts[j] - 1)
            while left > 1:  # a binary search with no branch to mispredict
                half = left >> np.uint64(1)
                knot += half * np.uint64(knots[j, knot + half] <= x)
                left -= half
            beyond = (x - knots[j, knot]) / (knots[j, knot + np.uint64(1)] - knots[j, knot])
            out[1, r, j] = (knot + (min(beyond, 1.0) if beyond > 0 else 0.0)) / (counts[j] - 1)
