"""Numbers as a curved model sees them: held to their training range, and logged if skewed."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly, extremes
from ridgepole.features.batch import Batch, FitOptions, Layout
from ridgepole.features.encoding.training_range import TrainingRange

ROWS = 2000  # that quantiles, skews and correlations are learned from
ANCHOR = 0.03  # of the rows lie beyond an anchor
BASE = 0.3  # and of the rows beyond a base
LONG_TAIL = 5  # an end is at most this many times as far from its base as the anchor is
MOST_COLUMNS = 500  # among which partners are looked for
PARTNERS = 0.9  # a rank correlation at which one column can contradict a far value of the other
LOGGED_SKEWNESS = 0.5  # beyond which a size enters as its logarithm
SHIFT = 0.1  # of a column's typical size, added before the logarithm in case of zeros


@dataclass(frozen=True)
class ColumnRanges:
    """Each column's training range, and two points inside it that give the slope beyond each end.

    The first three arrays have a row for the low side and one for the high side.
    """

    ends: Annotated[Array, "float64 2 columns"]  # that a model's inputs are held to
    anchors: Annotated[Array, "float64 2 columns"]  # near the end
    bases: Annotated[Array, "float64 2 columns"]  # further in; the end itself, if nothing goes on
    partners: Annotated[Array, "int64 columns"]  # a column that goes closely with it, or itself

    @staticmethod
    def learn(numbers: Array, layout: Layout, screen: bool) -> "ColumnRanges":
        """If `screen`, outlying values do not stretch a range."""
        ends = np.array(extremes(numbers))
        extrapolated = np.ones(ends.shape, bool)
        extrapolated[:, [*layout.clock, *layout.cycles]] = False  # the market carries time on
        extrapolated[:, len(layout.center) - layout.flags :] = False
        if screen:
            usual = TrainingRange.learn(numbers, *ends)
            extrapolated &= np.isnan(usual.codes)  # a far value that stands for "unknown" stays
            ends = np.where(extrapolated, usual.ends, ends)
        some = numbers[evenly(len(numbers), ROWS)]
        anchors, bases = _anchors_and_bases(some, ends)
        return ColumnRanges(
            ends,
            np.where(extrapolated, anchors, ends),
            np.where(extrapolated, bases, ends),
            _partners(some),
        )

    def held(self, batch: Batch) -> Batch:
        """The batch with its numbers winsorised; the batch itself, if none is outside."""
        low, high = self.ends[0], self.ends[1]
        if not ((batch.numbers < low) | (batch.numbers > high)).any():
            return batch
        return replace(batch, numbers=np.clip(batch.numbers, low, high))


def _anchors_and_bases(numbers: Array, ends: Array) -> tuple[Array, Array]:
    anchors = np.clip(np.quantile(numbers, [ANCHOR, 1 - ANCHOR], axis=0), *ends)
    bases = np.clip(np.quantile(numbers, [BASE, 1 - BASE], axis=0), *ends)
    tied = anchors == bases  # most rows have one value
    anchors = np.where(tied, ends, anchors)
    bases = np.where(tied, ends.mean(axis=0), bases)
    # A tail that runs far beyond its anchor is evidence, and the line must not pass over it.
    nearest = bases + (ends - bases) / LONG_TAIL
    return np.where(abs(nearest - bases) > abs(anchors - bases), nearest, anchors), bases


def _partners(numbers: Array) -> Array:
    """For each column, the one whose ranks go most with its own, if they go closely."""
    rows, columns = numbers.shape
    themselves = np.arange(columns)
    if not 1 < columns <= MOST_COLUMNS or rows <= 2 / ANCHOR:
        return themselves
    ranks = np.array([np.unique(values, return_inverse=True)[1] for values in numbers.T], float)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1)
    correlations = abs(ranks @ ranks.T) - np.eye(columns)
    return np.where(correlations.max(axis=1) > PARTNERS, correlations.argmax(axis=1), themselves)


@dataclass(frozen=True)
class Logarithms:
    """The skewed sizes that enter as logarithms, since a price moves by shares with a size."""

    columns: Annotated[Array, "int64 columns"]
    shifts: Annotated[Array, "float64 columns"]  # added first

    @staticmethod
    def learn(numbers: Array, layout: Layout, relative: bool) -> "Logarithms":
        shifts = {}
        for column in range(numbers.shape[1] - layout.flags if relative else 0):
            if column in layout.clock or numbers[:, column].min() < 0:
                continue
            values = numbers[evenly(len(numbers), ROWS), column]
            if _is_skewed(values):
                shifts[column] = SHIFT * np.median(values[values > 0])
        return Logarithms(np.array(list(shifts), np.int64), np.array(list(shifts.values()), float))

    def __call__(self, batch: Batch) -> Batch:
        if not len(self.columns):
            return batch
        numbers = batch.numbers.copy()
        sizes = np.ascontiguousarray(numbers[:, self.columns])
        numbers[:, self.columns] = np.log(sizes + self.shifts)
        return replace(batch, numbers=numbers)


def _is_skewed(values: Array) -> bool:
    if values.min() == values.max():
        return False
    centred = (values - values.mean()) / np.ptp(values)
    return bool((centred**3).mean() > LOGGED_SKEWNESS * centred.var() ** 1.5)


@dataclass(frozen=True)
class Winsoriser:
    """Both steps together."""

    ranges: ColumnRanges
    logarithms: Logarithms

    @staticmethod
    def learn(batch: Batch, layout: Layout, options: FitOptions) -> "Winsoriser":
        ranges = ColumnRanges.learn(batch.numbers, layout, options.screen)
        held = ranges.held(batch).numbers
        return Winsoriser(ranges, Logarithms.learn(held, layout, options.relative))

    def __call__(self, batch: Batch) -> Batch:
        return self.logarithms(self.ranges.held(batch))
