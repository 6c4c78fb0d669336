"""The stage that carries a polynomial or an mlp on past the last date that it trained on.

A curve's last wiggle is no forecast. So the model sees time stand still at its last training row.
The average trend, from a ridge fit, is added for the time since, for at most as long again as
training spanned. Unlike the market stage, this leaves the training rows exactly as they were given.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self, cast

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, InMemoryRows, Rows
from ridgepole.features.target import LOGARITHM
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job, Predictor
from ridgepole.models.details import LeastSquaresDetails
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.models.stages.driver import Stage
from ridgepole.settings import Ridge


@dataclass(frozen=True)
class Slopes:
    """The target's average change along each column that counts time."""

    columns: Annotated[Array, "int64 trends"]
    last: Annotated[Array, "float64 trends"]  # each one's latest value in training
    span: Annotated[Array, "float64 trends"]  # and the length of its range
    slopes: Annotated[Array, "float64 trends"]
    relative: bool  # a positive target grows by a share, and any other by an amount

    def still(self, batch: Batch) -> Batch:
        """The rows with time stopped at the end of training."""
        numbers = batch.numbers.copy()
        numbers[:, self.columns] = np.minimum(numbers[:, self.columns], self.last)
        return replace(batch, numbers=numbers)

    def move(self, values: Array, batch: Batch, sign: int = 1) -> Array:
        """Values with the trend since then added, or taken out if `sign` is −1."""
        since = np.minimum(np.maximum(batch.numbers[:, self.columns] - self.last, 0), self.span)
        change = sign * (since * self.slopes).cumsum(axis=1)[:, -1]  # in one order in any batch
        return values * np.exp(change) if self.relative else values + change


@dataclass(frozen=True)
class Trending(Predictor):
    inner: Predictor
    trend: Slopes

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return self.trend.move(self.inner.predict(self.trend.still(batch), threads), batch)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return self.inner.fits(numbers, levels)


@dataclass(frozen=True)
class TrendStage(Stage[Rows]):
    trend: Slopes

    @classmethod
    def learn(cls, rows: Rows, job: Job) -> Self | None:
        if not rows.layout.trends:
            return None
        sample = rows.sample(VALIDATION_ROWS)
        additive = rows.layout.target.additive(sample.y)
        y = additive.forward(sample.y)
        for_a_line = InMemoryRows(
            replace(sample, y=y),
            replace(rows.layout, target_center=float(y[0])),
            replace(rows.options, scale="standard"),
        )
        line = fit_least_squares(Ridge(), for_a_line, replace(job, lean=True))

        columns = np.array(rows.layout.trends)
        slopes = cast(LeastSquaresDetails, line.details).coefficients[1 + columns]
        times = sample.numbers[:, columns]
        relative = additive == LOGARITHM
        return cls(Slopes(columns, times.max(axis=0), np.ptp(times, axis=0), slopes, relative))

    def validation_rows(self, batch: Batch) -> Batch:
        return replace(self.trend.still(batch), y=self.trend.move(batch.y, batch, -1))

    def undo(self, predicted: Array, batch: Batch, training: bool) -> Array:
        return self.trend.move(predicted, batch)

    def finish(self, fit: Fit, job: Job) -> Fit:
        return replace(fit, predictor=Trending(fit.predictor, self.trend))
