"""A model and the rows that it is judged on: all that a report or a figure is made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.paired import compare
from ridgepole.analysis.experiments.curves import Clipping, Scene, clippings, has_one_feature, scene_of
from ridgepole.analysis.experiments.synthetic import Function
from ridgepole.analysis.interpretation.effects import CURVE_ROWS, Effect, effect, importances
from ridgepole.analysis.interpretation.probing import taken
from ridgepole.analysis.summary import Summary
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.schema import Raw
from ridgepole.features.roles.names import is_price
from ridgepole.features.roles.prices import can_be_prices
from ridgepole.features.split import ROW
from ridgepole.models.details import MLPDetails
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation, SetAside
from ridgepole.valuation.evidence.listing import token_of
from ridgepole.valuation.evidence.points import Points
from ridgepole.valuation.market.index import MarketIndex, market_index, sale_period
from ridgepole.valuation.ratios.study import RatioStudy, StudyOptions, ratio_study, real_sales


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
    kept: Pipeline | None = None  # the model that was then refitted, whose market index is the one to show
    skipped: tuple[SetAside, ...] = ()  # of the rows' table, unless that is the training table

    @property
    def rows(self) -> Scored:
        if self.scored is None:
            raise RidgepoleError("A saved model holds no test rows. Pass a table that has the target.")
        return self.scored

    def with_ratio_study(self, options: StudyOptions) -> "Evidence":
        study = self._study(options)
        assert self.errors is not None
        return replace(self, errors=replace(self.errors, ratio_study=study))

    def beside(self, name: str, values: Array, notes: list[str], existing: bool) -> "Evidence":
        """With a comparison to other `values` for the same rows. `existing` ones of 0 for a price stand for none."""
        rows, errors = self.rows, self.errors
        assert errors is not None
        known = np.isfinite(values) & np.isfinite(rows.predicted)
        if self.relative:
            known &= np.isin(rows.frame[ROW], self.shown.frame[ROW]) & ((values > 0) | (not existing))
        if not known.any():
            raise RidgepoleError(f'--against: "{name}" has no value for any row that has a target.')
        if known.sum() < errors.rows:
            why = "the others lack a value or a real target" if len(known) == errors.rows else "a random sample"
            notes = [*notes, f"The comparison is of {known.sum():,} of the {errors.rows:,} rows: {why}."]
        groups = rows.frame[[*self.pipeline.schema.kinds, self.pipeline.schema.target]].hash_rows().to_numpy()  # copies
        paired = (rows.y[known], rows.predicted[known], values[known])
        found = compare(("the model", name), *paired, prices=self.relative, groups=groups[known])
        return replace(self, errors=replace(errors, comparison=found, notes=(*errors.notes, *notes)))

    def _study(self, options: StudyOptions) -> RatioStudy:
        rows, schema = self.rows, self.pipeline.schema
        assert self.errors is not None
        return ratio_study(rows, self.errors.rows, options, token_of(self.pipeline), (schema.target,), schema.texts)

    @cached_property
    def study(self) -> RatioStudy | None:
        """The one that was asked for. Prices have one anyway."""
        asked = self.errors and self.errors.ratio_study
        return asked or (self._study(StudyOptions()) if self.scored and self.relative else None)

    @cached_property
    def relative(self) -> bool:
        """Whether the target is a price, whose misses are ratios, whichever loss the model was fitted by."""
        named = self.scored is not None and is_price(self.pipeline.schema.target) and can_be_prices(self.rows.y)
        return self.pipeline.training.loss == "relative" or named

    @cached_property
    def shown(self) -> Scored:
        """The rows for figures and lists. A token price has no ratio."""
        return real_sales(self.rows, token_of(self.pipeline))[0] if self.relative else self.rows

    @cached_property
    def raw(self) -> Raw:
        return self.pipeline.schema.gather(self.rows.frame)

    @property
    def period(self) -> tuple[float, float] | None:
        return None if self.scored is None else sale_period(self.pipeline.schema, self.raw.numbers)

    @cached_property
    def index(self) -> MarketIndex:
        return market_index(self.kept or self.pipeline, self.threads)

    @cached_property
    def points(self) -> Points:
        rows = self.shown
        assert self.errors is not None
        total = self.errors.rows - len(self.rows.y) + len(rows.y)
        return Points.of(rows, self.pipeline.schema.target, total, self.relative, self.errors.level)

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
