"""A first look at the rows by a quick robust fit: how far each is from what the other folds expect of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgepole.arrays import HUBER, NORMAL_MAD, Array, scramble
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.encoding.training_range import SURPRISE, isolated
from ridgepole.features.split import fold_edges, folds_of
from ridgepole.features.target import IDENTITY
from ridgepole.models.additive.backfitting import ALL, Design
from ridgepole.models.additive.terms import Terms
from ridgepole.models.base import Doubts
from ridgepole.models.inputs.transform import scaled_numbers
from ridgepole.models.stages.extrapolate import Tamed
from ridgepole.models.stages.market import Clock, periods_of

FEWEST_ROWS = 20  # to judge any of them by the others
SWEEPS = 8  # a first look need not converge
DEVIATIONS, FACTOR = 4.0, 2.0  # no sale is believed that is off by both: standard deviations of its kind, and a ratio
FEW_WILD, WILD_SURPRISE = 4, 8.0  # more than 1 + 4 rows are a tail of their own; a real tail is this odd once in 3,000
ORDINARY, SLIP = 3.0, 0.5  # standard deviations, and a logarithm: a price this near to a power of ten may be a slip
ASIDE = 0.02  # the weight of a sale that is set aside; it still calibrates ranges, since new sales will be as odd
LEAST_SIZE = 0.3  # of the median error, added to each before its logarithm is taken
KINDS_ROWS = 2000  # with fewer, every row is taken to be as hard to predict as any other


@dataclass(frozen=True)
class FirstLook:
    residuals: Array  # out of fold
    deviations: Array  # the standard deviation, robustly, of the residuals of rows like each
    unexplained: Array  # by anything but the period, in a fit of every row

    @staticmethod
    def of(batch: Batch, y: Array, layout: Layout, period: Array | None = None) -> "FirstLook":
        """`y` is on a scale on which effects add."""
        timeless = np.delete(batch.numbers, [*layout.clock, *layout.cycles], axis=1)
        terms, own = Terms.of(layout), np.zeros(len(y), np.int64) if period is None else period
        (rows, entries), periods, weight = terms.entries(batch), 1 + own.max(), batch.relative_weight()
        key = batch.group  # not blocks, so every period is seen
        if key is None or key.min() == key.max():  # a lone group has only its own rows to be judged by
            key = scramble(batch.position, 0)
        design = Design.of(
            scaled_numbers(timeless),
            np.append(np.arange(len(y)), rows),
            np.append(own, periods + entries),
            np.append(0, periods + terms.starts()),
            folds_of(key, fold_edges(key)),
        )
        center = np.median(y)
        spread = NORMAL_MAD * np.median(abs(y - center)) or abs(y - center).mean() or 1.0
        fitted = design.fit(np.clip((y - center) / spread, -1e6, 1e6), weight, robust=True, sweeps=SWEEPS)
        residuals = spread * design.out_of_fold(fitted.residuals)
        unexplained = spread * (fitted.residuals[:, ALL] + fitted.effects[own, ALL]).astype(float)
        typical, size = np.median(abs(residuals)), np.ones(len(y))
        if layout.relative and typical and len(y) >= KINDS_ROWS:  # garages and offices vary more than houses
            logs = np.log(abs(residuals) / typical + LEAST_SIZE)
            size = np.exp(logs - design.out_of_fold(design.fit(logs, weight, sweeps=SWEEPS).residuals))
        return FirstLook(
            residuals, np.maximum(NORMAL_MAD * np.median(abs(residuals) / size) * size, 1e-300), unexplained
        )

    def incredible(self) -> Array:
        """Of logarithms of prices."""
        return abs(self.residuals) > np.maximum(DEVIATIONS * self.deviations, np.log(FACTOR))

    def slipped(self) -> Array:
        """Whether a price would be an ordinary one with some zeros more or fewer."""
        zeros = np.round(self.residuals / np.log(10))
        return (zeros != 0) & (abs(self.residuals - zeros * np.log(10)) < np.minimum(ORDINARY * self.deviations, SLIP))

    def precision(self) -> Array:
        """A weight for each row, which is less for a kind of row that varies more."""
        return np.sqrt(np.median(self.deviations) / self.deviations)

    def huber_weights(self) -> Array:
        return huber_weights(self.residuals, self.deviations)


@dataclass(frozen=True)
class Screening:
    """Which rows cannot be believed. `train` and `screen` both ask this."""

    batch: Batch  # without the rows that alone would decide a fit
    layout: Layout
    tamed: Tamed
    wild: Doubts | None = None  # those rows

    @staticmethod
    def of(batch: Batch, layout: Layout) -> "Screening":
        found = Screening(batch, layout, Tamed.learn(batch, layout))
        if layout.relative or not found.judges:
            return found
        scales = (IDENTITY,) if layout.target == IDENTITY else (IDENTITY, layout.target)
        if not any(len(deciding(y - np.median(y), SURPRISE)) for y in (scale.back(batch.y) for scale in scales)):
            return found  # as most tables do, which need no fit to tell
        expected = found.expected()
        wild = np.unique(np.concatenate([deciding(scale.back(batch.y) - scale.back(expected)) for scale in scales]))
        if not len(wild):
            return found
        others = batch[np.delete(np.arange(len(batch)), wild)]
        return replace(found, batch=others, wild=_doubts(batch, wild, batch.y - expected))

    @property
    def judges(self) -> bool:
        return self.layout.screen and len(self.batch) >= FEWEST_ROWS

    @cached_property
    def clock(self) -> Clock | None:
        return Clock.of(self.batch, self.layout)

    @cached_property
    def years(self) -> Array | None:
        return self.clock(self.batch) if self.clock else None

    @cached_property
    def look(self) -> FirstLook:
        y, period = self.batch.y, None if self.years is None else periods_of(self.years)
        return FirstLook.of(self.tamed(self.batch), self.layout.target.additive(y).forward(y), self.layout, period)

    def expected(self) -> Array:
        """Of each row's `y`, by the other folds."""
        additive = self.layout.target.additive(self.batch.y)
        return additive.back(additive.forward(self.batch.y) - self.look.residuals)

    def expected_of(self, others: Batch) -> Array:
        """The same for further rows, which join the fit with no weight."""
        own, count = replace(self.batch, weight=self.batch.relative_weight()), len(others)
        others = replace(others, y=np.resize(own.y, count), weight=np.zeros(count))
        return replace(self, batch=Batch.join([own, others])).expected()[-count:]

    @property
    def doubts(self) -> Doubts | None:
        if not (self.layout.relative and self.judges):
            return self.wild
        return _doubts(self.batch, np.flatnonzero(self.look.incredible()), self.look.residuals)

    def weighted(self) -> Batch:
        if not (self.layout.relative and self.judges):
            return self.batch
        weight = self.batch.relative_weight() * self.look.precision() * np.where(self.look.incredible(), ASIDE, 1)
        return replace(self.batch, weight=weight)


def _doubts(batch: Batch, rows: Array, errors: Array) -> Doubts:
    rows = rows[np.argsort(-abs(errors[rows]), kind="stable")]
    return Doubts(batch.position[rows], errors[rows] > 0)


def huber_weights(residuals: Array, deviations: Array | None = None) -> Array:
    """Those under which least squares minimises Huber's loss. The residuals' own spread is the default `deviations`."""
    bend = HUBER * (NORMAL_MAD * np.median(abs(residuals)) or np.inf if deviations is None else deviations)
    return np.maximum(1 / np.maximum(abs(residuals) / bend, 1), 1e-6)


def deciding(errors: Array, surprise: float = WILD_SURPRISE) -> Array:
    """The rows whose errors each outweigh all the others' together, and are no part of their tail."""
    order = np.argsort(-abs(errors), kind="stable")
    sizes = abs(errors[order])
    count = isolated(sizes, FEW_WILD, surprise)
    return order[: count if 0 < count <= FEW_WILD + 1 and sizes[count - 1] > np.hypot.reduce(sizes[count:]) else 0]
