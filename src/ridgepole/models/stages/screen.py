"""The screening stage: which rows cannot be believed. `train` and `screen` both ask it.

A price is doubted when it is far from what the pilot fit expects. Any other target is doubted only
if that one row would decide the whole fit.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.features.encoding.training_range import SURPRISE, isolated
from ridgepole.features.target import IDENTITY
from ridgepole.models.base import Doubts, Fit, Job
from ridgepole.models.stages.driver import Stage
from ridgepole.models.stages.pilot import Pilot, PilotedRows, PilotFit

FEWEST_ROWS = 20  # to judge any of them by the others
# No price is believed that is off by both of these.
DEVIATIONS = 4.0  # standard deviations of rows like it
FACTOR = 2.0
ASIDE = (
    0.02  # the weight of such a sale. It still calibrates ranges, since new sales will be as odd
)
MOST_DECIDING = 5  # rows; any more are a tail of their own
DECIDING_SURPRISE = 8.0  # a real tail leaves such a gap once in e⁸, or 3,000, times
# A price is a slip of the pen if it is within both of these of a power of ten times its value.
SLIP_DEVIATIONS = 3.0
SLIP_LOGARITHM = 0.5


@dataclass(frozen=True)
class ScreenStage(Stage[PilotedRows]):
    pilot: Pilot  # of the rows that are kept
    weight: Array | None  # of each of those
    doubts: Doubts | None

    @classmethod
    def learn(cls, rows: PilotedRows, job: Job) -> Self | None:
        if not rows.options.screen or rows.count < FEWEST_ROWS:
            return None
        pilot, batch = rows.pilot, rows.batch
        if rows.options.relative:
            doubted = _incredible_prices(pilot.fit)
            weight = batch.relative_weight() * _precision(pilot.fit) * np.where(doubted, ASIDE, 1)
            return cls(pilot, weight, _doubts(batch, np.flatnonzero(doubted), pilot.fit.residuals))
        doubted = _deciding_targets(pilot)
        if not len(doubted):
            return None
        kept = batch[np.delete(np.arange(len(batch)), doubted)]
        doubts = _doubts(batch, doubted, batch.y - pilot.expected())
        return cls(replace(pilot, batch=kept), kept.weight, doubts)

    def training_rows(self, rows: PilotedRows) -> PilotedRows:
        return replace(rows, batch=replace(self.pilot.batch, weight=self.weight), pilot=self.pilot)

    def validation_rows(self, batch: Batch) -> Batch:
        """None is set aside. They only need weights if the training rows have them."""
        return batch if self.weight is None else replace(batch, weight=batch.relative_weight())

    def finish(self, fit: Fit, job: Job) -> Fit:
        return replace(fit, doubts=self.doubts)


def _incredible_prices(pilot: PilotFit) -> Array:
    """Whether each price is too far from what is expected of it to be believed."""
    return abs(pilot.residuals) > np.maximum(DEVIATIONS * pilot.deviations, np.log(FACTOR))


def slipped_prices(pilot: PilotFit) -> Array:
    """Whether each price would be an ordinary one with some zeros more or fewer."""
    zeros = np.round(pilot.residuals / np.log(10))
    left = abs(pilot.residuals - zeros * np.log(10))
    return (zeros != 0) & (left < np.minimum(SLIP_DEVIATIONS * pilot.deviations, SLIP_LOGARITHM))


def _precision(pilot: PilotFit) -> Array:
    """A weight for each row, which is less for a kind of row whose prices vary more."""
    return np.sqrt(np.median(pilot.deviations) / pilot.deviations)


def _deciding_targets(pilot: Pilot) -> Array:
    """The rows that would decide a fit, in the target's units or on the scale that is learned."""
    y = pilot.batch.y
    scales = {IDENTITY, pilot.layout.target}
    spreads = (scale.back(y) - np.median(scale.back(y)) for scale in scales)
    if not any(len(deciding(spread, SURPRISE)) for spread in spreads):
        return np.zeros(0, int)  # as in most tables, which need no pilot fit to tell
    expected = pilot.expected()
    found = [deciding(scale.back(y) - scale.back(expected)) for scale in scales]
    return np.unique(np.concatenate(found))


def deciding(errors: Array, surprise: float = DECIDING_SURPRISE) -> Array:
    """The rows whose errors each outweigh all the others', and are no part of their tail."""
    order = np.argsort(-abs(errors), kind="stable")
    sizes = abs(errors[order])
    count = isolated(sizes, MOST_DECIDING - 1, surprise)
    if 0 < count <= MOST_DECIDING and sizes[count - 1] > np.hypot.reduce(sizes[count:]):
        return order[:count]
    return order[:0]


def _doubts(batch: Batch, rows: Array, errors: Array) -> Doubts:
    worst_first = rows[np.argsort(-abs(errors[rows]), kind="stable")]
    return Doubts(batch.position[worst_first], errors[worst_first] > 0)
