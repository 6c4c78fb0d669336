"""The inputs that `deep` and `kernel` share. Each column enters twice: bounded, and as a rank.

The columns are the table's numbers, then what stands for its words and levels (topics, target
encodings and joint encodings), and then the whitened directions of the numbers.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch
from ridgepole.models.compiled import compiled
from ridgepole.models.inputs.directions import Directions
from ridgepole.models.inputs.joint_encoding import JointEncoding
from ridgepole.models.inputs.target_encoding import NO_ENCODING, TargetEncoding
from ridgepole.models.inputs.topics import Topics

KNOTS = 128  # of a rank, which is a line between them
QUANTILE_ROWS = 50_000  # hundreds for each knot
BOUND = 3.0  # interquartile ranges, which a bounded value never quite reaches
BLOCK_ROWS = 256  # that are transformed together, within the cache
WAVES = 4  # cosines along one number's rank, in an additive model
WAVE_ROWS = 10  # that each needs
MOST_WAVES = 200  # of all the numbers together


@dataclass(frozen=True)
class InputTransform:
    encoding: TargetEncoding
    directions: Directions | None
    columns: Annotated[Array, "int64 columns"]  # those that vary in training
    center: Annotated[Array, "float64 columns"]
    spread: Annotated[Array, "float64 columns"]
    knots: Annotated[Array, f"float64 columns {KNOTS}"]  # distinct quantiles
    counts: Annotated[Array, "int64 columns"]  # how many knots each column has
    joint: JointEncoding | None = None
    topics: tuple[Topics, ...] = ()

    @staticmethod
    def learn(
        numbers: Array, directions: Directions | None = None, encoded: int = 0
    ) -> "InputTransform":
        """The transform of these numbers. The last few may be `encoded` from the target."""
        given = numbers.shape[1]
        if directions:
            numbers = np.hstack([numbers, directions(numbers)])
        low, high = numbers.min(axis=0), numbers.max(axis=0)
        columns = np.flatnonzero(high > low)
        ordered = np.sort(numbers[evenly(len(numbers), QUANTILE_ROWS)].T[columns], axis=1)
        ordered[:, 0] = low[columns]
        ordered[:, -1] = high[columns]
        is_encoded = (columns >= given - encoded) & (columns < given)
        center, spread = _center_and_spread(ordered, is_encoded)
        return InputTransform(NO_ENCODING, directions, columns, center, spread, *_knots(ordered))

    def __call__(self, batch: Batch) -> Array:
        """(2, rows, columns) float32: bounded values, and ranks."""
        more = [text(batch) for text in self.topics]
        if len(self.encoding.starts):
            more.append(self.encoding(batch))
        if self.joint:
            more.append(self.joint(batch))
        return self.of(np.concatenate([batch.numbers, *more], axis=1) if more else batch.numbers)

    def of(self, numbers: Array) -> Array:
        """The same, for numbers that already have their topics and encodings beside them."""
        if self.directions:
            numbers = np.concatenate([numbers, self.directions(numbers)], axis=1)
        if not (numbers.flags.carray and numbers.dtype == np.float64):
            numbers = np.array(numbers, np.float64, order="C")  # one array type, one compilation
        out = np.empty((2, len(numbers), len(self.columns)), np.float32)
        _transform(numbers, self.columns, self.center, self.spread, self.knots, self.counts, out)
        return out

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        offered = numbers + len(self.encoding.starts)
        offered += sum(text.loadings.shape[1] for text in self.topics)
        offered += self.joint.width if self.joint else 0
        offered += len(self.directions.loadings) if self.directions else 0
        return bool(((self.columns < offered) & (self.counts >= 2) & (self.counts <= KNOTS)).all())


def _center_and_spread(ordered: Array, is_encoded: Array) -> tuple[Array, Array]:
    """The median and the interquartile range of each row of sorted values."""
    last = ordered.shape[1] - 1
    first, median, third = ordered[:, [round(last * share) for share in (0.25, 0.5, 0.75)]].T
    # The quartiles of a column that is mostly one value say nothing about its size.
    spread = np.where(third > first, third - first, (ordered[:, -1] - ordered[:, 0]) / 2)
    # Many rows share an encoded value, or nearly, and it shifts a little from fold to fold.
    spread[is_encoded] = np.maximum(spread[is_encoded], 2 * ordered[is_encoded].std(axis=1))
    return median.copy(), spread


def _knots(ordered: Array) -> tuple[Array, Array]:
    """The distinct quantiles of each row of sorted values, padded; and how many there are."""
    knots = np.zeros((len(ordered), KNOTS))
    counts = np.zeros(len(ordered), np.int64)
    picks = np.linspace(0, ordered.shape[1] - 1, KNOTS).round().astype(int)
    for column, values in enumerate(ordered):
        distinct = np.unique(values[picks])
        knots[column, : len(distinct)] = distinct
        counts[column] = len(distinct)
    return knots, counts


def scaled_numbers(numbers: Array) -> Array:
    """Terms on which a line can follow a curve: each number bounded, ranked, and in waves."""
    transform = InputTransform.learn(numbers)
    bounded, ranks = transform.of(numbers)
    smooth = ranks[:, transform.counts > 1 + WAVES]
    columns = max(smooth.shape[1], 1)
    count = min(WAVES, len(numbers) // (WAVE_ROWS * columns), MOST_WAVES // columns)
    waves = [np.cos(np.float32(np.pi * k) * smooth) * 2 / k for k in range(2, 2 + count)]
    return np.hstack([bounded, BOUND * ranks, *waves])


@compiled(entry=True)
def _transform(
    numbers: Array,
    columns: Array,
    center: Array,
    spread: Array,
    knots: Array,
    counts: Array,
    out: Array,
) -> None:
    # A column at a time, and each step for a whole block of rows: such loops vectorise.
    values = np.empty(BLOCK_ROWS)
    bounded = np.empty(BLOCK_ROWS)
    below = np.empty(BLOCK_ROWS, np.uint64)  # the last knot that is not above each value
    for start in range(0, len(numbers), BLOCK_ROWS):
        rows = min(BLOCK_ROWS, len(numbers) - start)
        for j in range(len(columns)):
            column = numbers[start:, columns[j]]
            for r in range(rows):
                values[r] = column[r]
                below[r] = 0

            # A binary search with no branch.
            own_knots = knots[j]
            left = np.uint64(counts[j] - 1)
            while left > 1:
                half = left >> np.uint64(1)
                for r in range(rows):
                    below[r] += half * np.uint64(own_knots[below[r] + half] <= values[r])
                left -= half

            middle = center[j]
            size = spread[j]
            for r in range(rows):
                u = min(max((values[r] - middle) / size, -1e9), 1e9)
                bounded[r] = u / np.sqrt(1 + u * u / BOUND**2)

            last = counts[j] - 1
            for r in range(rows):
                lower = own_knots[below[r]]
                upper = own_knots[below[r] + np.uint64(1)]
                between = (values[r] - lower) / (upper - lower)
                values[r] = (below[r] + (min(between, 1.0) if between > 0 else 0.0)) / last

            column_out = out[:, start:, j]
            for r in range(rows):
                column_out[0, r] = bounded[r]
                column_out[1, r] = values[r]
