"""A first look at the rows by a quick robust fit: how far each is from what the other folds expect of it."""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array, scramble
from ridgepole.features.matrix import Batch, Layout
from ridgepole.features.split import fold_edges, folds_of
from ridgepole.features.usual import isolated
from ridgepole.models.backfitting import ALL, HUBER, NORMAL_MAD, Design
from ridgepole.models.inputs import scaled_numbers
from ridgepole.models.terms import Terms

FEWEST_ROWS = 20  # to judge any of them by the others
SWEEPS = 8  # a first look need not converge
DEVIATIONS, FACTOR = 5.0, 2.0  # no sale is believed that is off by both: standard deviations of its kind, and a ratio
FEW_WILD, WILD_SURPRISE = 4, 8.0  # more than 1 + 4 rows are a tail of their own; a real tail is this odd once in 3,000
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
        key = scramble(batch.position, 0) if batch.group is None else batch.group  # not blocks, so every period is seen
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

    def precision(self) -> Array:
        """A weight for each row, which is less for a kind of row that varies more."""
        return np.sqrt(np.median(self.deviations) / self.deviations)

    def huber_weights(self) -> Array:
        return huber_weights(self.residuals, self.deviations)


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
