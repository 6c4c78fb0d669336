"""Measuring the market from the pilot fit, and taking it out of the target."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import Option, Remedy, RidgepoleError, UsageError
from ridgepole.features.batch import Batch
from ridgepole.features.target import LOGARITHM
from ridgepole.models.base import Fit, Job
from ridgepole.models.stages.driver import Stage
from ridgepole.models.stages.market.forecast import forecast
from ridgepole.models.stages.market.index import Indexed, Market
from ridgepole.models.stages.market.smoothing import PeriodMeans, smooth
from ridgepole.models.stages.pilot import PilotedRows
from ridgepole.models.stages.time_axis import TimeAxis


@dataclass(frozen=True)
class MarketStage(Stage[PilotedRows]):
    """Later stages still see the date, so that districts can move apart from the index."""

    market: Market

    @classmethod
    def learn(cls, rows: PilotedRows, job: Job) -> Self | None:
        axis = TimeAxis.of(rows.batch, rows.layout)
        trend = rows.options.trend
        if axis is None:
            if trend is not None:
                raise RidgepoleError(
                    Option("trend"),
                    " needs dates of sale that differ.",
                    Remedy(" Name their column with ", Option("time"), "."),
                )
            return None
        market = _measured(rows, axis)
        return cls(market if trend is None else _with_trend(market, trend))

    def training_rows(self, rows: PilotedRows) -> PilotedRows:
        return replace(rows, batch=self.validation_rows(rows.batch))

    def validation_rows(self, batch: Batch) -> Batch:
        return replace(batch, y=self.market.move(batch.y, batch, -1))

    def undo(self, predicted: Array, batch: Batch, training: bool) -> Array:
        return self.market.move(predicted, batch)

    def finish(self, fit: Fit, job: Job) -> Fit:
        return replace(fit, predictor=Indexed(fit.predictor, self.market))


def _measured(rows: PilotedRows, axis: TimeAxis) -> Market:
    years = axis(rows.batch)
    readings = PeriodMeans.of(years, rows.pilot.fit.market, rows.batch.relative_weight())
    smoothed = smooth(readings, years.max(), in_years=bool(rows.layout.clock_units))

    target = rows.layout.target
    relative = LOGARITHM in (target, target.additive(rows.batch.y))
    return Market(
        axis,
        smoothed.knots,
        smoothed.paths[-1].copy(),
        *forecast(smoothed),
        relative=relative,
        multiplies=relative and target.power == 1,
    )


def _with_trend(market: Market, trend: float) -> Market:
    """The market, going on at the user's own rate: a share or an amount, in a year."""
    if market.relative and trend <= -1:
        raise UsageError(
            Option("trend"),
            f" is a share, such as -0.03 for a fall of 3% a year, so it cannot be {trend:g}.",
        )
    slope = (np.log1p(trend) if market.relative else trend) / market.clock.units[0]
    return replace(market, forecast="as given", slope=float(slope), fading=np.inf)
