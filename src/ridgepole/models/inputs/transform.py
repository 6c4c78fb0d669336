"""The inputs that `deep` and `kernel` share: each number bounded, and as a rank from 0 to 1."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch, Layout
from ridgepole.models.additive.terms import is_sparse
from ridgepole.models.base import Job
from ridgepole.models.compiled import compiled
from ridgepole.models.inputs.directions import Directions
from ridgepole.models.inputs.joint_encoding import JointEncoder, JointEncoding
from ridgepole.models.inputs.target_encoding import NO_ENCODING, TargetEncoder, TargetEncoding
from ridgepole.models.inputs.topics import Topics, learn_topics
from ridgepole.models.recipes import DirectionKind

FEWEST_LEVELS = 3  # to encode; two levels have no order to learn
KNOTS = 128  # of a rank, which is a line between them
QUANTILE_ROWS = 50_000  # hundreds for each knot
WAVES, WAVE_ROWS, MOST_WAVES = 4, 10, 200  # of one number; the rows that each needs; and of all the numbers
BOUND = 3.0  # interquartile ranges, which a bounded value never quite reaches
SHAPE_ROWS = 256  # that are shaped together, within the cache
REMEMBERED_CELLS = 500_000  # in an encoding that is kept for each fold; larger ones are learned again


@dataclass(frozen=True)
class InputTransform:
    encoding: TargetEncoding
    directions: Directions | None
    columns: Annotated[Array, "int64 columns"]  # those that vary, among the numbers, encoded levels and directions
    center: Annotated[Array, "float64 columns"]
    spread: Annotated[Array, "float64 columns"]
    knots: Annotated[Array, f"float64 columns {KNOTS}"]  # distinct quantiles
    counts: Annotated[Array, "int64 columns"]  # how many knots each column has
    joint: JointEncoding | None = None
    topics: tuple[Topics, ...] = ()

    def __call__(self, batch: Batch) -> Array:
        """(2, rows, columns) float32: bounded values, and ranks."""
        encoded = [text(batch) for text in self.topics]
        encoded += [self.encoding(batch)] if len(self.encoding.starts) else []
        encoded += [self.joint(batch)] if self.joint else []
        return self.of(np.concatenate([batch.numbers, *encoded], axis=1) if encoded else batch.numbers)

    def of(self, numbers: Array) -> Array:
        numbers = np.concatenate([numbers, self.directions(numbers)], axis=1) if self.directions else numbers
        out = np.empty((2, len(numbers), len(self.columns)), np.float32)
        if not (numbers.flags.carray and numbers.dtype == np.float64):  # one array type, so one compilation
            numbers = np.array(numbers, np.float64, order="C")
        _shape(numbers, self.columns, self.center, self.spread, self.knots, self.counts, out)
        return out

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        offered = numbers + len(self.encoding.starts) + (len(self.directions.loadings) if self.directions else 0)
        offered += (self.joint.width if self.joint else 0) + sum(text.loadings.shape[1] for text in self.topics)
        sound = (self.columns < offered) & (self.counts >= 2) & (self.counts <= KNOTS)
        return bool(sound.all())


@dataclass(frozen=True)
class TrainingInputs:
    """An InputTransform, and what the training rows give it."""

    transform: InputTransform
    encoders: tuple[TargetEncoder | JointEncoder, ...]
    numbers: Array  # the table's, the topics, and then the encoders' out-of-fold values
    encoded: int = 0  # how many of those there are
    remembered: dict[bytes, Array] = field(default_factory=dict)  # their values, by the rows that were held out

    def __getstate__(self) -> dict[str, Any]:
        """What is remembered stays behind: other threads add to it while this is sent to a cluster."""
        return vars(self) | {"remembered": {}}

    @staticmethod
    def of(batch: Batch, layout: Layout, job: Job, kind: DirectionKind) -> "TrainingInputs":
        """The job's, if it has them, with these directions."""
        inputs = job.inputs or TrainingInputs.learn(batch, layout, job)
        old = inputs.transform
        if kind == "principal" or old.directions is None:
            return inputs
        directions = old.directions.rotated(job.seed) if kind == "rotated" else None
        new = _learn(inputs.numbers, old.encoding, directions, inputs.encoded)
        return replace(inputs, transform=replace(new, joint=old.joint, topics=old.topics))

    @staticmethod
    def learn(batch: Batch, layout: Layout, job: Job) -> "TrainingInputs":
        directions = Directions.learn(batch.numbers)
        if layout.most_levels < FEWEST_LEVELS and not layout.vocabularies:
            return TrainingInputs(_learn(batch.numbers, NO_ENCODING, directions), (), batch.numbers)
        jointly = is_sparse(layout) or job.pairs
        scaled = scaled_numbers(batch.numbers) if jointly else _learn(batch.numbers, NO_ENCODING).of(batch.numbers)[0]
        apart, topics = TargetEncoder.of(batch, scaled, layout, FEWEST_LEVELS), learn_topics(batch, layout)
        encoders: list[Any] = [apart] if layout.most_levels >= FEWEST_LEVELS else []
        encoding, values = apart.learn() if encoders else (NO_ENCODING, batch.numbers[:, :0])
        joint = None
        if jointly:
            encoders.append(JointEncoder.of(apart.batch, layout, job.pairs))
            joint, more = encoders[-1].learn()
            values = np.hstack([values, more])
        numbers = np.hstack([batch.numbers, *(text(batch) for text in topics), values])
        transform = replace(_learn(numbers, encoding, directions, values.shape[1]), joint=joint, topics=topics)
        return TrainingInputs(transform, tuple(encoders), numbers, values.shape[1])

    def _encoded(self, held_out: Array) -> Array:
        if (values := self.remembered.get(key := np.packbits(held_out).tobytes())) is None:
            values = np.hstack([encoder.learn(held_out)[1] for encoder in self.encoders])
            if values.size <= REMEMBERED_CELLS:
                self.remembered[key] = values
        return values

    def without(self, held_out: Array) -> Array:
        """`numbers`, with no trace of these rows' targets."""
        if not self.encoders or not held_out.any():
            return self.numbers
        return np.hstack([self.numbers[:, : -self.encoded], self._encoded(held_out)])

    def bounded_without(self, held_out: Array) -> tuple[Array, Array]:
        """Only the transform's columns that `without` changes: their places, and their bounded values."""
        whole, encoded = self.transform, self._encoded(held_out)
        places = whole.columns - (self.numbers.shape[1] - self.encoded)
        own = np.flatnonzero((places >= 0) & (places < self.encoded))
        parts: Any = (part[own] for part in (places, whole.center, whole.spread, whole.knots, whole.counts))
        return own, InputTransform(NO_ENCODING, None, *parts).of(encoded)[0]


def rank_transform(numbers: Array) -> InputTransform:
    """Of these numbers alone."""
    return _learn(numbers, NO_ENCODING)


def scaled_numbers(numbers: Array) -> Array:
    """Terms on which a line can follow a curve: each number that varies, bounded; its rank; and waves along that."""
    transform = rank_transform(numbers)
    bounded, ranks = transform.of(numbers)
    smooth = ranks[:, transform.counts > 1 + WAVES]
    waves = min(WAVES, len(numbers) // (WAVE_ROWS * smooth.shape[1] or 1), MOST_WAVES // (smooth.shape[1] or 1))
    return np.hstack(
        [bounded, 3 * ranks, *(np.cos(np.float32(np.pi * k) * smooth) * 2 / k for k in range(2, 2 + waves))]
    )


def _learn(
    numbers: Array, encoding: TargetEncoding, directions: Directions | None = None, encoded: int = 0
) -> InputTransform:
    """The last numbers are `encoded` from the target."""
    width = numbers.shape[1]
    numbers = np.hstack([numbers, directions(numbers)]) if directions else numbers
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    columns = np.flatnonzero(high > low)
    ordered = np.sort(numbers[evenly(len(numbers), QUANTILE_ROWS)].T[columns], axis=1)
    ordered[:, 0], ordered[:, -1] = low[columns], high[columns]
    last = ordered.shape[1] - 1
    first, median, third = ordered[:, [round(last * share) for share in (0.25, 0.5, 0.75)]].T
    # The quartiles of a column that is mostly one value say nothing about its size.
    spread = np.where(third > first, third - first, (high - low)[columns] / 2)
    # Many rows share an encoded value, or nearly, and it shifts a little from one fold's fit to the next.
    own = np.flatnonzero((columns >= width - encoded) & (columns < width))
    spread[own] = np.maximum(spread[own], 2 * ordered[own].std(axis=1))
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
    # A column at a time, and each step for a whole block of rows: these loops vectorise, and have no branch.
    values, bounded, knot = np.empty(SHAPE_ROWS), np.empty(SHAPE_ROWS), np.empty(SHAPE_ROWS, np.uint64)
    for start in range(0, len(numbers), SHAPE_ROWS):
        rows = min(SHAPE_ROWS, len(numbers) - start)
        for j in range(len(columns)):
            column, own, left = numbers[start:, columns[j]], knots[j], np.uint64(counts[j] - 1)
            for r in range(rows):
                values[r], knot[r] = column[r], 0
            while left > 1:  # a binary search
                half = left >> np.uint64(1)
                for r in range(rows):
                    knot[r] += half * np.uint64(own[knot[r] + half] <= values[r])
                left -= half
            middle, size, last, column_out = center[j], spread[j], counts[j] - 1, out[:, start:, j]
            for r in range(rows):
                u = min(max((values[r] - middle) / size, -1e9), 1e9)
                bounded[r] = u / np.sqrt(1 + u * u / BOUND**2)
            for r in range(rows):
                beyond = (values[r] - own[knot[r]]) / (own[knot[r] + np.uint64(1)] - own[knot[r]])
                values[r] = (knot[r] + (min(beyond, 1.0) if beyond > 0 else 0.0)) / last
            for r in range(rows):
                column_out[0, r], column_out[1, r] = bounded[r], values[r]
