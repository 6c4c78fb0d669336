"""The pilot fit: a quick, robust additive model that says what the other folds expect of each row.

Screening, the search for pairs and the market index all work from its residuals, so it is fitted
once, and only if one of them asks.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ridgepole.arrays import NORMAL_MAD, Array, scramble
from ridgepole.features.batch import Batch, FitOptions, InMemoryRows, Layout, Rows
from ridgepole.features.splitting.sides import fold_edges, folds_of
from ridgepole.models.additive.backfitting import ALL, Design
from ridgepole.models.additive.terms import Terms
from ridgepole.models.inputs.transform import scaled_numbers
from ridgepole.models.stages.time_axis import TimeAxis, periods_of
from ridgepole.models.stages.winsorise import Winsoriser

SWEEPS = 8  # of backfitting; a pilot need not converge
LEAST_SIZE = 0.3  # of the median residual, added to each before its logarithm is taken
FEWEST_FOR_VARIANCES = 2000  # rows; with fewer, each is taken to be as hard to predict as any other


@dataclass(frozen=True)
class PilotFit:
    """One value for each row, on a scale on which effects add: for a price, its logarithm."""

    residuals: Array  # out of fold
    deviations: Array  # the robust standard deviation of the residuals of rows like it
    market: Array  # its period's effect and its residual: what only the date can explain


@dataclass(frozen=True)
class Pilot:
    """Some rows, and their pilot fit once it is asked for."""

    batch: Batch
    layout: Layout
    options: FitOptions

    @cached_property
    def fit(self) -> PilotFit:
        y = self.layout.target.additive(self.batch.y).forward(self.batch.y)
        weight = self.batch.relative_weight()
        period = self._periods()
        design = self._design(period)

        center = np.median(y)
        spread = NORMAL_MAD * np.median(abs(y - center)) or abs(y - center).mean() or 1.0
        standardised = np.clip((y - center) / spread, -1e6, 1e6)
        fitted = design.fit(standardised, weight, robust=True, sweeps=SWEEPS)
        residuals = spread * design.out_of_fold(fitted.residuals)
        market = spread * (fitted.residuals[:, ALL] + fitted.effects[period, ALL]).astype(float)

        sizes = self._relative_sizes(design, residuals, weight)
        deviations = NORMAL_MAD * np.median(abs(residuals) / sizes) * sizes
        return PilotFit(residuals, np.maximum(deviations, 1e-300), market)

    def expected(self) -> Array:
        """Each row's `y`, as the other folds expect it."""
        additive = self.layout.target.additive(self.batch.y)
        return additive.back(additive.forward(self.batch.y) - self.fit.residuals)

    def expected_of(self, others: Batch) -> Array:
        """The same for further rows, which join the fit with no weight."""
        count = len(others)
        own = replace(self.batch, weight=self.batch.relative_weight())
        others = replace(others, y=np.resize(own.y, count), weight=np.zeros(count))
        return replace(self, batch=Batch.join([own, others])).expected()[-count:]

    def _periods(self) -> Array:
        axis = TimeAxis.of(self.batch, self.layout)
        if axis is None:
            return np.zeros(len(self.batch), np.int64)
        return periods_of(axis(self.batch))

    def _design(self, period: Array) -> Design:
        """Every number but the time, a term for each period, and then each level and word."""
        layout = self.layout
        batch = Winsoriser.learn(self.batch, layout, self.options)(self.batch)
        timeless = np.delete(batch.numbers, [*layout.clock, *layout.cycles], axis=1)
        terms = Terms.of(batch, layout)
        rows, entries = terms.entries(batch)
        periods = 1 + period.max()
        # Its folds are never stretches of time, so that each fit sees every period.
        key = batch.group
        if key is None or key.min() == key.max():  # a lone group has only its own rows to go by
            key = scramble(batch.position, 0)
        return Design.of(
            scaled_numbers(timeless),
            np.append(np.arange(len(batch)), rows),
            np.append(period, periods + entries),
            np.append(0, periods + terms.starts()),
            folds_of(key, fold_edges(key)),
        )

    def _relative_sizes(self, design: Design, residuals: Array, weight: Array) -> Array:
        """How widely the prices of rows like each vary: garages and offices more than houses."""
        typical = np.median(abs(residuals))
        if not (self.options.relative and typical and len(residuals) >= FEWEST_FOR_VARIANCES):
            return np.ones(len(residuals))
        log_sizes = np.log(abs(residuals) / typical + LEAST_SIZE)
        fitted = design.fit(log_sizes, weight, sweeps=SWEEPS)
        return np.exp(log_sizes - design.out_of_fold(fitted.residuals))


@dataclass(frozen=True)
class PilotedRows(InMemoryRows):
    """Rows in memory, with a pilot of their own targets and weights, as those were given."""

    pilot: Pilot = field(kw_only=True)

    @staticmethod
    def of(rows: Rows, limit: int) -> "PilotedRows":
        batch = rows.sample(limit)
        pilot = Pilot(batch, rows.layout, rows.options)
        return PilotedRows(batch, rows.layout, rows.options, rows.validation, pilot=pilot)
