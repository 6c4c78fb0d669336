"""Carrying a curved model on beyond the training range, along the straight part of the relation.

A curve's own end is a poor guide: few rows are there, and it flattens. So a row that is outside is moved in to an
anchor, and from there in again; its prediction lies on the line through the model's values at those two points.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly, extremes
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.encoding.training_range import UsualRange
from ridgepole.models.base import SLICE_ROWS, Predictor, in_slices

ROWS, MOST_COLUMNS = 2000, 500  # that anchors and twins are learned from
ANCHOR, BASE = 0.03, 0.3  # of the rows, beyond each of the two points
LONG_TAIL = 5  # times as far from the base as the anchor is: the most that an end may be
TWINS = 0.9  # a rank correlation at which one column's value contradicts a far value of the other
SKEWED, SHIFT = 0.5, 0.1  # a skewness; and a share of the typical size
MOST_AT_ONCE = 4 * SLICE_ROWS  # rows; each slice pays once more for the few of them that are outside
FARTHEST = 1e6  # steps of the line


@dataclass(frozen=True)
class Reach:
    """Each array has a row for the low ends and one for the high ends."""

    ends: Annotated[Array, "float64 2 columns"]  # that a model's inputs are held to
    anchors: Annotated[Array, "float64 2 columns"]
    bases: Annotated[Array, "float64 2 columns"]  # the end itself, if nothing is carried on beyond it
    twins: Annotated[Array, "int64 columns"]  # each column's own place, if it has none

    @staticmethod
    def learn(numbers: Array, layout: Layout) -> "Reach":
        ends = np.array(extremes(numbers))
        carried = np.ones(ends.shape, bool)
        carried[:, [*layout.clock, *layout.cycles]] = carried[:, len(layout.center) - layout.flags :] = False
        if layout.screen:
            usual = UsualRange.learn(numbers, *ends)
            carried &= np.isnan(usual.codes)
            ends = np.where(carried, usual.ends, ends)
        some = numbers[evenly(len(numbers), ROWS)]
        anchors = np.clip(np.quantile(some, [ANCHOR, 1 - ANCHOR], axis=0), *ends)
        bases = np.clip(np.quantile(some, [BASE, 1 - BASE], axis=0), *ends)
        tied = anchors == bases  # most rows have one value
        anchors, bases = np.where(tied, ends, anchors), np.where(tied, ends.mean(axis=0), bases)
        # A tail that runs far beyond its anchor is evidence, and the line must not pass over it.
        nearest = bases + (ends - bases) / LONG_TAIL
        anchors = np.where(abs(nearest - bases) > abs(anchors - bases), nearest, anchors)
        twins = np.arange(numbers.shape[1])
        if 1 < len(twins) <= MOST_COLUMNS and len(some) > 2 / ANCHOR:
            ranks = np.array([np.unique(values, return_inverse=True)[1] for values in some.T], float)
            ranks -= ranks.mean(axis=1, keepdims=True)
            ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1)
            alike = abs(ranks @ ranks.T) - np.eye(len(twins))
            twins = np.where(alike.max(axis=1) > TWINS, alike.argmax(axis=1), twins)
        return Reach(ends, np.where(carried, anchors, ends), np.where(carried, bases, ends), twins)

    def held(self, batch: Batch) -> Batch:
        """The batch itself, if no value is outside."""
        if not ((batch.numbers < self.ends[0]) | (batch.numbers > self.ends[1])).any():
            return batch
        return replace(batch, numbers=np.clip(batch.numbers, self.ends[0], self.ends[1]))


@dataclass(frozen=True)
class Logarithms:
    """A price moves by shares with a size, so under the relative loss a skewed size enters as its logarithm."""

    columns: Annotated[Array, "int64 columns"]
    shifts: Annotated[Array, "float64 columns"]  # added first, for a column that has zeros

    @staticmethod
    def learn(numbers: Array, layout: Layout) -> "Logarithms":
        found = []
        for j in range(numbers.shape[1] - layout.flags if layout.relative else 0):
            values = numbers[evenly(len(numbers), ROWS), j]
            if j not in layout.clock and numbers[:, j].min() >= 0 and values.min() < values.max():
                centred = (values - values.mean()) / np.ptp(values)
                if (centred**3).mean() > SKEWED * centred.var() ** 1.5:
                    found.append((j, SHIFT * np.median(values[values > 0])))
        return Logarithms(np.array([j for j, _ in found], np.int64), np.array([shift for _, shift in found], float))

    def __call__(self, batch: Batch) -> Batch:
        if not len(self.columns):
            return batch
        numbers = batch.numbers.copy()
        numbers[:, self.columns] = np.log(np.ascontiguousarray(numbers[:, self.columns]) + self.shifts)
        return replace(batch, numbers=numbers)


@dataclass(frozen=True)
class Tamed:
    """A batch as the members see it."""

    reach: Reach
    logarithms: Logarithms

    @staticmethod
    def learn(batch: Batch, layout: Layout) -> "Tamed":
        reach = Reach.learn(batch.numbers, layout)
        return Tamed(reach, Logarithms.learn(reach.held(batch).numbers, layout))

    def __call__(self, batch: Batch) -> Batch:
        return self.logarithms(self.reach.held(batch))


@dataclass(frozen=True)
class Extrapolating(Predictor):
    inner: Predictor
    reach: Reach
    logarithms: Logarithms
    logged: bool  # the model's values are logarithms
    limits: tuple[float, float]  # of those values within the range; a logarithm that overshoots is far off

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        waves = -(-len(batch) // (threads * MOST_AT_ONCE))
        return in_slices(self._predict, batch, threads, max(-(-len(batch) // (threads * waves or 1)), SLICE_ROWS))

    def _predict(self, batch: Batch) -> Array:
        reach, held = self.reach, self.reach.held(batch)
        predicted = self._within(held)
        if held is batch:
            return predicted
        rows = np.flatnonzero((held.numbers != batch.numbers).any(axis=1))
        given, edge = batch.numbers[rows], held.numbers[rows]
        anchor, base = (np.where(given > edge, points[1], points[0]) for points in (reach.anchors, reach.bases))
        in_a_tail = (given <= reach.anchors[0]) | (given >= reach.anchors[1])
        far = (given != edge) & (base != edge) & in_a_tail[:, reach.twins]
        if not (some := far.any(axis=1)).any():
            return predicted
        rows, given, edge, anchor, base, far = (part[some] for part in (rows, given, edge, anchor, base, far))
        # The anchor moves in only as far as the row is out, so predictions do not jump at the end of the range.
        near = np.where(far, np.clip(2 * edge - given, np.minimum(edge, anchor), np.maximum(edge, anchor)), edge)
        out = np.where(far, given - near, 0)
        each = out / np.where(far, near - base, 1)
        steps = each.max(axis=1)
        lead = (each / steps[:, None]) ** 2  # a column that is only just outside has little say in the law
        inner = near - out / steps[:, None]
        first, second = self._within(replace(batch[np.tile(rows, 2)], numbers=np.vstack([near, inner]))).reshape(2, -1)
        change, steps = first - second, np.minimum(steps, FARTHEST)
        if not self.logged:
            predicted[rows] = first + steps * change
            return predicted
        # A power law, as of price by area, unless a line in the target's own units is gentler.
        with np.errstate(divide="ignore", invalid="ignore"):
            powers = np.where((out > 0) & (inner > 0), np.log(given / near) / np.log(near / inner), np.inf)
        power = abs(change) * (lead * np.fmin(powers, steps[:, None])).sum(axis=1) / lead.sum(axis=1)
        predicted[rows] = first + np.sign(change) * np.minimum(power, np.log1p(-steps * np.expm1(-abs(change))))
        return predicted

    def _within(self, batch: Batch) -> Array:
        predicted = self.inner.predict(self.logarithms(batch))
        return np.minimum(np.maximum(predicted, self.limits[0]), self.limits[1]) if self.logged else predicted

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        twins = self.reach.twins
        return len(twins) == numbers and bool((twins < numbers).all()) and self.inner.fits(numbers, levels)
