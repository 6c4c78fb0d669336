"""The Runner: everything that can be done with one model."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import polars as pl

from ridgepole.analysis.accuracy.metrics import Metric
from ridgepole.analysis.summary import Summary
from ridgepole.arrays import Array
from ridgepole.errors import PYTHON, RidgepoleError
from ridgepole.files import PathLike, check_place
from ridgepole.forked import fork_safe
from ridgepole.pipeline import storage
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation
from ridgepole.report.formats import check_title
from ridgepole.report.pages.html import Report
from ridgepole.report.pages.model import render
from ridgepole.report.text.summary import summary_text
from ridgepole.runner import describing, evaluating, explaining, predicting, training
from ridgepole.runner.arguments import Date, Reading, keywords, metrics_by_name, paths_among
from ridgepole.runner.context import Context
from ridgepole.runner.predicting import Predict, plain_rows, threads_for
from ridgepole.settings import LEVEL, Auto, Model, Settings, require_level, require_used
from ridgepole.tables import ReadOptions
from ridgepole.training.reading import Request
from ridgepole.training.train import Trained
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.evidence.evidence import Evidence
from ridgepole.valuation.explanation import Explanation
from ridgepole.valuation.market.index import market_index
from ridgepole.workers import Progress, silent


class Runner:
    """Splits and prepares a table, trains a model on it, tests it, and predicts.

    `model` is `Auto()` unless given. `settings` are the fields of `ridgepole.settings.Settings`.
    `metrics` are your own functions of (true values, predictions), as a list or by name. `progress`
    is called with a stage's name, the share done and a remark; without it nothing is printed.

    Each method that takes a table also takes `encoding`, `sep`, `decimal`, `date_format`, `header`
    and `sheet`.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        metrics: Iterable[Metric] | Mapping[str, Metric] = (),
        progress: Progress | None = None,
        **settings: Any,
    ) -> None:
        self.model = Auto() if model is None else model
        self.settings: Settings = keywords(Settings, settings)
        require_used([self.model], self.settings)
        self.metrics = metrics_by_name(metrics)
        self.progress = progress or silent
        self._pipeline: Pipeline | None = None
        self._trained: Trained | None = None
        self._inputs: list[str] = []  # the tables it was trained on, which no output may replace
        self._files: list[str] = []  # where it was saved or loaded from, which only `save` may

    # Training, saving and loading

    def train(
        self,
        table: Any,
        target: Any = None,
        *,
        test: Any = None,
        validation: Any = None,
        test_output: PathLike | None = None,
        by: str | None = None,
        **reading: Any,
    ) -> Self:
        """Split, fit, test, and refit on every row.

        `target` is a column's name or an array. `test` and `validation` are tables, or (X, y)
        pairs, that are never trained on. `test_output` receives the held-out rows with their
        predictions. `by` names a column to keep for `evaluate(ratio_study=True)`. After Ctrl-C the
        runner holds the best model so far, and after an error in writing `test_output`, the whole
        model.
        """
        options = keywords(ReadOptions, reading)
        return self._train(Request(table, target, options, test, validation, test_output, by))

    def _train(self, request: Request) -> Self:
        training.check_outputs(request, self.settings)
        self._trained = self._run_training(request, training.deadline_of(self.settings))
        self._pipeline = self._trained.kept
        self._inputs = training.input_files(request)
        training.raise_if_cut_short(self._trained)
        return self

    @fork_safe
    def _run_training(self, request: Request, deadline: float) -> Trained:
        return training.run_training(
            self.model, self.settings, request, self.metrics, self.progress, deadline
        )

    def save(self, path: PathLike) -> None:
        """Write the whole pipeline to one file, as data only."""
        check_place(path, self._inputs)
        storage.save(self.pipeline, path)
        self._files += paths_among(path)

    @classmethod
    def load(cls, path: PathLike, **keywords: Any) -> Self:
        """A saved model. `keywords` are what files lack: metrics, progress, threads, scheduler."""
        pipeline = storage.load(path)
        runner = cls(pipeline.training.model, **pipeline.training.settings.saved() | keywords)
        runner._pipeline = pipeline
        runner._files = paths_among(path)
        return runner

    @property
    def trained(self) -> bool:
        """Whether there is a model, from `train` or from `load`."""
        return self._pipeline is not None

    @property
    def pipeline(self) -> Pipeline:
        """The model's parts: its encoder, predictor and intervals, and the record of training."""
        if self._pipeline is None:
            raise RidgepoleError(
                "This Runner has no model yet. Call train first, or use Runner.load."
            )
        return self._pipeline

    @property
    def _context(self) -> Context:
        protected = [*self._inputs, *self._files]
        return Context(
            self.pipeline, self.settings, self.progress, self.metrics, self._trained, protected
        )

    # Predicting

    def predict(self, rows: Any, *, as_of: Date = None, **reading: Any) -> Array:
        """One float64 prediction for each row. `as_of` values every row at that date."""
        return self._over_rows(self.pipeline.predict, rows, as_of, reading)

    def predict_interval(
        self, rows: Any, level: float = LEVEL, *, as_of: Date = None, **reading: Any
    ) -> tuple[Array, Array]:
        """Lower and upper bounds that hold about `level` of true values.

        They are NaN where `why_no_range` gives a reason.
        """
        bounds = predicting.interval_bounds(self.pipeline, level)
        lower, upper = self._over_rows(bounds, rows, as_of, reading)
        return lower, upper

    def predict_quantiles(
        self, rows: Any, quantiles: Iterable[float], *, as_of: Date = None, **reading: Any
    ) -> Array:
        """The values that about these shares of true values are under, as (rows, quantiles).

        They never cross.
        """
        bounds = predicting.quantile_bounds(self.pipeline, quantiles)
        return self._over_rows(bounds, rows, as_of, reading).T

    def why_no_range(self, level: float = LEVEL) -> str | None:
        """Why the model has no ranges at this level, or None if it has them."""
        shortfall = self.pipeline.shortfall(level)
        return shortfall and PYTHON.word(shortfall)

    @fork_safe
    def predict_table(
        self,
        rows: Any,
        level: float = LEVEL,
        *,
        quantiles: Iterable[float] = (),
        as_of: Date = None,
        **reading: Any,
    ) -> pl.DataFrame:
        """The rows as given, with `prediction`, `lower`, `upper`, any `quantiles` and `warning`.

        A quantile's column is named for its share, as in `q0.1`.
        """
        return predicting.predict_table(self._context, rows, level, quantiles, as_of, reading)

    @fork_safe
    def write_predictions(
        self,
        rows: Any,
        path: PathLike | None,
        level: float = LEVEL,
        *,
        quantiles: Iterable[float] = (),
        as_of: Date = None,
        **reading: Any,
    ) -> list[str]:
        """Stream `predict_table` to a CSV, xlsx or Parquet file, or to stdout for None.

        Returns any notes, such as of drift.
        """
        return predicting.write_predictions(
            self._context, rows, path, level, quantiles, as_of, reading
        )

    def _over_rows(self, predict: Predict, rows: Any, as_of: Date, reading: Reading) -> Array:
        """Plain rows need no Polars, so even a forked process predicts them itself."""
        raw = plain_rows(self.pipeline, self.settings, rows, as_of, reading)
        if raw is None:
            return self._over_table(predict, rows, as_of, reading)
        return predict(raw, threads=threads_for(self.settings, len(raw)))

    @fork_safe
    def _over_table(self, predict: Predict, rows: Any, as_of: Date, reading: Reading) -> Array:
        return predicting.over_table(self._context, predict, rows, as_of, reading)

    # Explaining

    @fork_safe
    def comparables(self, table: Any, **reading: Any) -> Sales:
        """A table of sales, read and screened once, for `explain` to take in place of the table.

        It belongs to this model, and any number of threads may use it at once.
        """
        return explaining.prepared_sales(self._context, table, reading)

    @fork_safe
    def explain(
        self,
        rows: Any,
        comparables: Any = None,
        *,
        only: Iterable[int] = (),
        level: float = LEVEL,
        as_of: Date = None,
        within: str | None = None,
        report: PathLike | None = None,
        title: str | None = None,
        **reading: Any,
    ) -> Explanation:
        """Each column's contribution to each row's prediction, in the target's units.

        `comparables` is a table of sales, or what `Runner.comparables` made of one. Each prediction
        is checked against five of them, none further off than `within`, such as "1.5km". `only`
        picks rows by their place, counting from 1. `report` receives an appeal sheet for each row,
        headed by `title`.
        """
        return explaining.explain_rows(
            self._context,
            rows,
            comparables,
            only=only,
            level=level,
            as_of=as_of,
            within=within,
            report=report,
            title=title,
            reading=reading,
        )

    # Evaluating

    def evaluate(self, table: Any = None, target: Any = None, **how: Any) -> Evaluation:
        """Errors on a table or, without one, on the held-out rows.

        `against` pairs them with those of another Runner, a model's file or a column of existing
        values. `ratio_study` adds one; so do `by`, `trim` and `property_class`, which are as for
        `ridgepole.ratios`. `level` is that of the ranges, and `where` picks the table's rows.
        """
        return evaluating.honest_errors(self.evidence(table, target, **how))

    @fork_safe
    def report(
        self,
        path: PathLike | None = None,
        table: Any = None,
        target: Any = None,
        *,
        title: str | None = None,
        **how: Any,
    ) -> Report:
        """One HTML page on the held-out rows, or on a table. Takes `evaluate`'s keywords.

        The result shows inline in a notebook, and is also written to `path` if that is given.
        """
        check_title(title)
        self._context.check_output(path, table)
        page = render(self.evidence(table, target, **how), title)
        if path is not None:
            page.save(path)
        return page

    @fork_safe
    def evidence(
        self,
        table: Any = None,
        target: Any = None,
        *,
        level: float = LEVEL,
        ratio_study: bool = False,
        by: str | None = None,
        trim: bool = False,
        property_class: str | None = None,
        against: Any = None,
        **reading: Any,
    ) -> Evidence:
        """The rows and errors that `evaluate`, `report` and the figures are made from.

        Held-out rows go with the model that was tested on them, and not with its refit.
        """
        return evaluating.gather_evidence(
            self._context,
            table,
            target,
            level=level,
            ratio_study=ratio_study,
            by=by,
            trim=trim,
            property_class=property_class,
            against=against.pipeline if isinstance(against, Runner) else against,
            reading=reading,
        )

    # Describing

    @property
    def summary(self) -> Summary:
        """What training found. `print(runner)` shows it, and `summary.to_dict()` has it as data."""
        return describing.summary(self._context)

    @fork_safe
    def index(self) -> pl.DataFrame:
        """The market index, with the columns `date`, `index` and `forecast`.

        `date` is the middle of each period, and `forecast` is true past the last sale. The first
        period is 100. For a target that can be negative it is 0, and the index is an amount.
        """
        return market_index(self.pipeline, self._context.threads).table()

    @property
    def test_rows(self) -> pl.DataFrame:
        """The held-out rows, typed; a sample of them if they hold more than a few million cells."""
        return describing.held_out_rows(self._trained)

    @property
    def coefficients(self) -> dict[str, float]:
        """A least-squares model's weights by name, in the table's own units."""
        return describing.weights_by_name(self.pipeline)

    @property
    def intercept(self) -> float:
        """A least-squares model's constant term."""
        return float(describing.coefficients(self.pipeline).values[0])

    @fork_safe
    def coefficient_table(self, level: float = 0.95) -> pl.DataFrame:
        """Each term's weight and, if unpenalised, its standard errors, t, p and interval."""
        require_level(level)
        return describing.coefficients(self.pipeline).table(level)

    @property
    def history(self) -> pl.DataFrame:
        """An mlp's training and validation loss in each epoch, in the target's units."""
        return describing.loss_history(self.pipeline)

    def __getstate__(self) -> dict[str, Any]:
        """A progress callback belongs to its own process, so it is not pickled."""
        return vars(self) | {"progress": silent}

    def __str__(self) -> str:
        return summary_text(self.summary) if self.trained else repr(self)

    def __repr__(self) -> str:
        return f"Runner({self.model!r}, {'trained' if self.trained else 'untrained'})"
