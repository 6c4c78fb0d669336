"""A model and the rows that it is judged on: all that a report or a figure is made from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ridgepole.analysis.curves import MOST_POINTS, Clipping, Scene, clippings, has_one_feature, scene_of
from ridgepole.analysis.effects import CURVE_ROWS, Effect, effect, importances
from ridgepole.analysis.metrics import Scored
from ridgepole.analysis.probing import cells, taken
from ridgepole.analysis.ratios import ratio_study
from ridgepole.analysis.summary import Summary
from ridgepole.analysis.synthetic import Function
from ridgepole.arrays import Array, evenly
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns import Raw
from ridgepole.features.split import ROW
from ridgepole.models.details import MLPDetails
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation


@dataclass(frozen=True)
class Points:
    """At most a figure's worth of the rows, and the middle of each tenth of all of them."""

    target: str
    y: Array
    predicted: Array
    outside: Array  # of their ranges
    level: float
    total: int
    residual_trend: Array  # (2, tenths): the median prediction and residual
    ratio_trend: Array  # (2, tenths): the median value and ratio


@dataclass(frozen=True)
class Evidence:
    pipeline: Pipeline  # the one that made the predictions in `scored`
    summary: Summary
    origin: str  # the rows are "test" or "training" rows, or another "table"
    errors: Evaluation | None
    scored: Scored | None  # a model file keeps errors, but no rows
    training: Scored | None = None
    table: str | None = None  # the name of the table that the rows are from
    threads: int = 1

    @property
    def rows(self) -> Scored:
        if self.scored is None:
            raise RidgepoleError("A saved model holds no test rows. Pass a table that has the target.")
        return self.scored

    def with_ratio_study(self, by: str | None) -> "Evidence":
        rows = self.rows
        assert self.errors is not None
        return replace(self, errors=replace(self.errors, ratio_study=ratio_study(rows, self.errors.rows, by)))

    @cached_property
    def raw(self) -> Raw:
        return self.pipeline.schema.gather(self.rows.frame)

    @cached_property
    def points(self) -> Points:
        rows = self.rows
        assert self.errors is not None
        # The farthest misses are always drawn, so a sample cannot flatter the model.
        drawn = np.union1d(np.arange(len(rows.y))[evenly(len(rows.y), MOST_POINTS)], self._worst(10))
        outside, priced = (rows.y < rows.lower) | (rows.y > rows.upper), rows.y > 0
        return Points(
            self.pipeline.schema.target,
            rows.y[drawn],
            rows.predicted[drawn],
            outside[drawn],
            self.errors.level,
            self.errors.rows,
            _tenths(rows.predicted, rows.y - rows.predicted),
            _tenths((rows.y + rows.predicted)[priced] / 2, rows.predicted[priced] / rows.y[priced]),
        )

    @cached_property
    def importances(self) -> dict[str, float]:
        return importances(self.pipeline, self.raw, self.threads)

    def effects(self, most: int) -> list[Effect]:
        """Of the columns that matter most. Along the training rows, which span more time than a test."""
        rows = self.training or self.rows
        raw = self.pipeline.schema.gather(rows.frame)
        # A few rows stand for them all: one from the middle of each band of predictions.
        middles = ((np.arange(CURVE_ROWS) + 0.5) / CURVE_ROWS * len(raw)).astype(int)
        some = taken(raw, np.argsort(rows.predicted, kind="stable")[middles])
        names = [name for name, move in self.importances.items() if move > 0][:most]
        return [effect(self.pipeline, raw, some, name, self.threads) for name in names]

    def clippings(self, most: int) -> list[Clipping]:
        names = [name for name in self.importances if name in self.pipeline.schema.numbers]
        return clippings((self.training or self.rows).frame, names[:most])

    @property
    def has_curve(self) -> bool:
        return self.scored is not None and has_one_feature(self.pipeline.schema)

    def scene(self, truth: str | Function | None = None) -> Scene:
        frames = {} if self.training is None else {"training": self.training.frame}
        frames[self.origin] = self.rows.frame
        return scene_of(self.pipeline.schema, frames, truth).with_fit("fitted", self.pipeline)

    @property
    def history(self) -> Array | None:
        """An mlp's (epochs, 2) training and validation losses."""
        details = self.pipeline.training.details
        return details.history if isinstance(details, MLPDetails) and len(details.history) else None

    @property
    def gain(self) -> float | None:
        """How much smaller the mean miss is than that of always guessing the mean, as a share."""
        guess = self.errors and self.errors.baseline["mae"]
        return 1 - self.errors.mae / guess if self.errors and guess else None

    @property
    def median_share(self) -> float | None:
        """The median miss as a share of the true value, if every one of those is above 0."""
        if self.scored is None or not (self.rows.y > 0).all():
            return None
        return float(np.median(abs(self.rows.predicted - self.rows.y) / self.rows.y))

    def _worst(self, count: int) -> Array:
        return np.argsort(-abs(self.rows.predicted - self.rows.y), kind="stable")[:count]

    def worst_rows(self, count: int) -> list[dict[str, Any]]:
        rows = self.rows
        return [
            {
                "row": rows.frame[ROW][at] + 1,
                "actual": float(rows.y[at]),
                "predicted": float(rows.predicted[at]),
                "miss": float(rows.predicted[at] - rows.y[at]),
                "values": cells(self.pipeline.encoder, self.raw, at),
            }
            for at in self._worst(count).tolist()
        ]


def _tenths(x: Array, y: Array) -> Array:
    if len(x) < 60:
        return np.zeros((2, 0))
    parts = np.array_split(np.argsort(x, kind="stable"), min(len(x) // 20, 10))
    return np.array([[np.median(x[part]), np.median(y[part])] for part in parts]).T
