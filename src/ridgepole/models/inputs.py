"""The inputs that `deep` and `kernel` share: each number bounded, and as a rank from 0 to 1."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.matrix import Batch, Layout
from ridgepole.models.compiled import compiled
from ridgepole.models.directions import Directions
from ridgepole.models.target_encoding import NO_ENCODING, TargetEncoder, TargetEncoding

FEWEST_LEVELS = 3  # to encode; two levels have no order to learn
KNOTS = 128  # of a rank, which is a line between them
QUANTILE_ROWS = 50_000  # hundreds for each knot
BOUND = 3.0  # interquartile ranges, which a bounded value never quite reaches


@dataclass(frozen=True)
class InputTransform:
    encoding: TargetEncoding
    directions: Directions | None
    columns: Annotated[Array, "int64 columns"]  # those that vary, among the numbers, encoded levels and directions
    center: Annotated[Array, "float64 columns"]
    spread: Annotated[Array, "float64 columns"]
    knots: Annotated[Array, f"float64 columns {KNOTS}"]  # distinct quantiles
    counts: Annotated[Array, "int64 columns"]  # how many knots each column has

    def __call__(self, batch: Batch) -> Array:
        """(2, rows, columns) float32: bounded values, and ranks."""
        return self.of(np.hstack([batch.numbers, self.encoding(batch)]) if len(self.encoding.starts) else batch.numbers)

    def of(self, numbers: Array) -> Array:
        numbers = np.hstack([numbers, self.directions(numbers)]) if self.directions else numbers
        out = np.empty((2, len(numbers), len(self.columns)), np.float32)
        numbers = np.require(numbers, np.float64, ["C", "W"])  # one array type, so one compilation
        _shape(numbers, self.columns, self.center, self.spread, self.knots, self.counts, out)
        return out

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        offered = numbers + len(self.encoding.starts) + (len(self.directions.loadings) if self.directions else 0)
        sound = (self.columns < offered) & (self.counts >= 2) & (self.counts <= KNOTS)
        return bool(sound.all())


@dataclass(frozen=True)
class TrainingInputs:
    """An InputTransform, and what the training rows give it."""

    transform: InputTransform
    encoder: TargetEncoder | None  # None if there is nothing to encode
    numbers: Array  # the table's, and then the levels' out-of-fold values

    @staticmethod
    def learn(batch: Batch, layout: Layout) -> "TrainingInputs":
        directions = Directions.learn(batch.numbers)
        if layout.most_levels < FEWEST_LEVELS:
            return TrainingInputs(_learn(batch.numbers, NO_ENCODING, directions), None, batch.numbers)
        encoder = TargetEncoder.of(
            batch, _learn(batch.numbers, NO_ENCODING).of(batch.numbers)[0], layout, FEWEST_LEVELS
        )
        encoding, out_of_fold = encoder.learn()
        numbers = np.hstack([batch.numbers, out_of_fold])
        return TrainingInputs(_learn(numbers, encoding, directions), encoder, numbers)

    def without(self, held_out: Array) -> Array:
        """`numbers`, with no trace of these rows' targets."""
        if self.encoder is None or not held_out.any():
            return self.numbers
        encoded = self.encoder.learn(held_out)[1]
        return np.hstack([self.numbers[:, : -encoded.shape[1]], encoded])

    def bounded_without(self, held_out: Array) -> tuple[Array, Array]:
        """Only the transform's columns that `without` changes: their places, and their bounded values."""
        assert self.encoder is not None
        whole, encoded = self.transform, self.encoder.learn(held_out)[1]
        places = whole.columns - (self.numbers.shape[1] - encoded.shape[1])
        own = np.flatnonzero((places >= 0) & (places < encoded.shape[1]))
        parts = (part[own] for part in (places, whole.center, whole.spread, whole.knots, whole.counts))
        return own, InputTransform(NO_ENCODING, None, *parts).of(encoded)[0]


def _learn(numbers: Array, encoding: TargetEncoding, directions: Directions | None = None) -> InputTransform:
    numbers = np.hstack([numbers, directions(numbers)]) if directions else numbers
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
    return InputTransform(encoding, directions, columns, median.copy(), spread, knots, counts)


@compiled(entry=True)
def _shape(
    numbers: Array, columns: Array, center: Array, spread: Array, knots: Array, counts: Array, out: Array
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
