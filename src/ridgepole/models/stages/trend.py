"""Carrying a polynomial or an mlp on past the last date that it trained on.

A curve's last wiggle is no forecast. So the model sees time stand still at its last training row, and the
average trend, from a ridge fit, is added for the time since: for at most as long again as training spanned.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, cast

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, InMemoryRows, Rows
from ridgepole.features.target import LOGARITHM
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job, Predictor
from ridgepole.models.details import LeastSquaresDetails
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.settings import Ridge


@dataclass(frozen=True)
class Slopes:
    columns: Annotated[Array, "int64 trends"]
    last: Annotated[Array, "float64 trends"]
    span: Annotated[Array, "float64 trends"]
    slopes: Annotated[Array, "float64 trends"]
    relative: bool  # a positive target grows by a share, and any other by an amount

    def still(self, batch: Batch) -> Batch:
        numbers = batch.numbers.copy()
        numbers[:, self.columns] = np.minimum(numbers[:, self.columns], self.last)
        return replace(batch, numbers=numbers)

    def move(self, values: Array, batch: Batch, sign: int = 1) -> Array:
        since = np.minimum(np.maximum(batch.numbers[:, self.columns] - self.last, 0), self.span)
        change = sign * (since * self.slopes).cumsum(axis=1)[:, -1]
        return values * np.exp(change) if self.relative else values + change


@dataclass(frozen=True)
class Trending(Predictor):
    inner: Predictor
    trend: Slopes

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return self.trend.move(self.inner.predict(self.trend.still(batch), threads), batch)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return self.inner.fits(numbers, levels)


def with_trend(fit: Callable[[Rows, Job], Fit], rows: Rows, job: Job) -> Fit:
    if not rows.layout.trends:
        return fit(rows, job)
    sample, columns = rows.sample(VALIDATION_ROWS), np.array(rows.layout.trends)
    additive = rows.layout.target.additive(sample.y)
    y = additive.forward(sample.y)
    layout = replace(rows.layout, scale="standard", target_center=float(y[0]))
    line = fit_least_squares(Ridge(), InMemoryRows(replace(sample, y=y), layout), replace(job, lean=True))
    times = sample.numbers[:, columns]
    slopes = cast(LeastSquaresDetails, line.details).coefficients[1 + columns]
    trend = Slopes(columns, times.max(axis=0), np.ptp(times, axis=0), slopes, additive == LOGARITHM)
    validation = rows.validation

    def wrapped(found: Fit) -> Fit:
        found = replace(found, predictor=Trending(found.predictor, trend))
        if validation is None or found.held_out is None:
            return found
        return replace(found, validation=validation, held_out=trend.move(found.held_out, validation))

    if validation is not None:
        detrended = replace(trend.still(validation), y=trend.move(validation.y, validation, -1))
        rows = replace(rows, validation=detrended)  # type: ignore[type-var]
    return wrapped(fit(rows, job.keeping(wrapped)))
