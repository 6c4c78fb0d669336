"""A model and the rows that it is judged on: all that a report or a figure is made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.paired import compare
from ridgepole.analysis.clipping import Clipping, clippings
from ridgepole.analysis.experiments.curves import Scene, has_one_feature, scene_of
from ridgepole.analysis.experiments.synthetic import Function
from ridgepole.analysis.interpretation.effects import CURVE_ROWS, Effect, effect, importances
from ridgepole.analysis.interpretation.probing import take_rows
from ridgepole.analysis.summary import Summary
from ridgepole.arrays import Array
from ridgepole.errors import Option, RidgepoleError
from ridgepole.features.columns.schema import Raw
from ridgepole.features.splitting.sides import ROW
from ridgepole.models.details import MLPDetails
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation, SetAside
from ridgepole.valuation.evidence.points import Scatter
from ridgepole.valuation.market.index import MarketIndex, market_index
from ridgepole.valuation.ratios.exclusions import real_sales, token_of
from ridgepole.valuation.ratios.study import RatioStudy, StudyOptions, ratio_study


@dataclass(frozen=True)
class Evidence:
    """Each result here is computed when it is first asked for, so a figure pays for no other."""

    pipeline: Pipeline  # the one that made the predictions in `scored`
    summary: Summary
    origin: str  # the rows are "test" or "training" rows, or another "table"
    errors: Evaluation | None
    scored: Scored | None  # a model file keeps errors, but no rows
    training: Scored | None = None
    table: str | None = None  # the name of the table that the rows are from
    threads: int = 1
    kept: Pipeline | None = None  # the model that was then refitted, whose index is the one shown
    skipped: tuple[SetAside, ...] = ()  # of the rows' table, unless that is the training table

    @property
    def rows(self) -> Scored:
        """The scored rows, for whatever cannot do without them."""
        if self.scored is None:
            raise RidgepoleError(
                "A saved model holds no test rows. Pass a table that has the target."
            )
        return self.scored

    def with_ratio_study(self, options: StudyOptions) -> "Evidence":
        study = self._study(options)
        assert self.errors is not None
        return replace(self, errors=replace(self.errors, ratio_study=study))

    def beside(self, name: str, values: Array, notes: list[str], existing: bool) -> "Evidence":
        """This evidence, with a comparison to other `values` for the same rows.

        Among a roll's `existing` values for a price, 0 stands for none.
        """
        rows = self.rows
        errors = self.errors
        assert errors is not None
        known = np.isfinite(values) & np.isfinite(rows.predicted)
        if self.relative:
            known &= np.isin(rows.frame[ROW], self.shown.frame[ROW])
            if existing:
                known &= values > 0
        if not known.any():
            raise RidgepoleError(
                Option("against"), f': "{name}" has no value for any row that has a target.'
            )
        if known.sum() < errors.rows:
            is_sample = len(known) != errors.rows
            why = "a random sample" if is_sample else "the others lack a value or a real target"
            scope = f"The comparison is of {known.sum():,} of the {errors.rows:,} rows: {why}."
            notes = [*notes, scope]

        schema = self.pipeline.schema
        duplicates = rows.frame[[*schema.kinds, schema.target]].hash_rows().to_numpy()
        comparison = compare(
            ("the model", name),
            rows.y[known],
            rows.predicted[known],
            values[known],
            prices=self.relative,
            groups=duplicates[known],  # which err together
        )
        errors = replace(errors, comparison=comparison, notes=(*errors.notes, *notes))
        return replace(self, errors=errors)

    def _study(self, options: StudyOptions) -> RatioStudy:
        rows = self.rows
        schema = self.pipeline.schema
        assert self.errors is not None
        return ratio_study(
            rows,
            self.errors.rows,
            options,
            token_of(self.pipeline),
            amounts=(schema.target,),
            codes=(*schema.texts, *rows.roles.areas, *rows.roles.identifiers),
        )

    @cached_property
    def study(self) -> RatioStudy | None:
        """The ratio study that was asked for. Prices have one anyway."""
        if self.errors and self.errors.ratio_study:
            return self.errors.ratio_study
        return self._study(StudyOptions()) if self.scored and self.relative else None

    @cached_property
    def relative(self) -> bool:
        """Whether the target is a price, whose errors are ratios, whatever the model's loss."""
        if self.pipeline.training.loss == "relative":
            return True
        if self.scored is None or not self.pipeline.schema.roles.price:
            return False
        sales, _ = real_sales(self.rows, token_of(self.pipeline))
        return len(sales.y) > 0

    @cached_property
    def shown(self) -> Scored:
        """The rows for figures and lists. A token price has no ratio."""
        return real_sales(self.rows, token_of(self.pipeline))[0] if self.relative else self.rows

    @cached_property
    def raw(self) -> Raw:
        return self.pipeline.schema.gather(self.rows.frame)

    @cached_property
    def index(self) -> MarketIndex:
        return market_index(self.kept or self.pipeline, self.threads)

    @cached_property
    def points(self) -> Scatter:
        rows = self.shown
        assert self.errors is not None
        tokens = len(self.rows.y) - len(rows.y)
        total = self.errors.rows - tokens
        return Scatter.of(
            rows, self.pipeline.schema.target, total, self.relative, self.errors.level
        )

    @cached_property
    def importances(self) -> dict[str, float]:
        return importances(self.pipeline, self.raw, self.threads)

    def effects(self, most: int) -> list[Effect]:
        """The effects of the `most` important columns.

        They run along the training rows, which span more time than a test does.
        """
        rows = self.training or self.rows
        raw = self.pipeline.schema.gather(rows.frame)
        # A few rows stand for them all: one from the middle of each band of predictions.
        middles = ((np.arange(CURVE_ROWS) + 0.5) / CURVE_ROWS * len(raw)).astype(int)
        some = take_rows(raw, np.argsort(rows.predicted, kind="stable")[middles])
        names = [name for name, move in self.importances.items() if move > 0][:most]
        return [effect(self.pipeline, raw, some, name, self.threads) for name in names]

    def clippings(self, most: int) -> list[Clipping]:
        """What clipping would do to the `most` important numeric columns."""
        names = [name for name in self.importances if name in self.pipeline.schema.numbers]
        return clippings((self.training or self.rows).frame, names[:most])

    @property
    def has_curve(self) -> bool:
        return self.scored is not None and has_one_feature(self.pipeline.schema)

    def scene(self, truth: str | Function | None = None) -> Scene:
        """For a model of one feature: the rows as points, with the fitted curve."""
        frames = {} if self.training is None else {"training": self.training.frame}
        frames[self.origin] = self.rows.frame
        return scene_of(self.pipeline.schema, frames, truth).with_fit("fitted", self.pipeline)

    @property
    def history(self) -> Array | None:
        """An mlp's (epochs, 2) training and validation losses."""
        details = self.pipeline.training.details
        if isinstance(details, MLPDetails) and len(details.history):
            return details.history
        return None

    @property
    def gain(self) -> float | None:
        """How much smaller the mean error is than that of always guessing the mean, as a share."""
        if self.errors is None or not self.errors.baseline["mae"]:
            return None
        return 1 - self.errors.mae / self.errors.baseline["mae"]

    @property
    def median_share(self) -> float | None:
        """The median error as a share of the true value, if every one of those is above 0."""
        if self.scored is None or not (self.rows.y > 0).all():
            return None
        return float(np.median(abs(self.rows.predicted - self.rows.y) / self.rows.y))
