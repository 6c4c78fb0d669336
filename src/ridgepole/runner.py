"""The public verbs: train, evaluate, predict, save and load."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from datetime import date
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from ridgepole.analysis.coefficients import Coefficients, coefficients_of
from ridgepole.analysis.inspection import Inspection, inspect_table
from ridgepole.analysis.metrics import Evaluation, Metric, Scored, score
from ridgepole.analysis.summary import Summary
from ridgepole.analysis.trial import Request, Trial, run_trial
from ridgepole.errors import RidgepoleError, UsageError, suggestion
from ridgepole.features.columns import Raw
from ridgepole.features.labelled import chain
from ridgepole.features.matrix import Array
from ridgepole.features.quick import quick_rows
from ridgepole.features.split import ROW
from ridgepole.files import PathLike, check_output
from ridgepole.models.base import Job
from ridgepole.pipeline import storage
from ridgepole.pipeline.applying import Annotator, Matched, matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.report.text import summary_text
from ridgepole.settings import LEVEL, MODELS, Auto, Deep, Kernel, Model, Settings, require, require_level
from ridgepole.tables import ReadOptions, parse_date, write_table
from ridgepole.workers import Progress, connect, core_count, silent

Date = str | date | None


def keywords(kind: Any, given: Mapping[str, Any]) -> Any:
    """A dataclass from keywords, with a suggestion for one that it does not have."""
    names = [item.name for item in fields(kind)]
    for name in given:
        if name not in names:
            raise UsageError(f'There is no keyword "{name}" here.{suggestion(name, names)}')
    return kind(**given)


class Runner:
    """Splits and prepares a table, trains a model on it, tests it, and predicts.

    `model` is `Auto()` unless given. `settings` are the fields of `ridgepole.settings.Settings`. `metrics` are
    your own functions of (true values, predictions), as a list or by name. `progress` is called with a stage's
    name, the share done and a remark; without it nothing is printed.

    Each method that takes a table also takes `encoding`, `sep`, `decimal`, `date_format`, `header` and `sheet`.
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
        require("model", model, isinstance(self.model, Model), "a model such as ridgepole.Ridge()")
        self.settings: Settings = keywords(Settings, settings)
        if isinstance(self.model, Deep | Kernel) and self.settings.scale != Settings.scale:
            raise UsageError(f"{self.model.name} scales its own inputs, so it does not use --scale.")
        self.metrics = _by_name(metrics)
        self.progress = progress or silent
        self._pipeline: Pipeline | None = None
        self._trial: Trial | None = None
        self._inputs: list[Any] = []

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

        `target` is a column's name or an array. `test` and `validation` are tables, or (X, y) pairs, that are never
        trained on. `test_output` receives the held-out rows with their predictions. `by` names a column to keep
        for `evaluate(ratio_study=True)`. After Ctrl-C the runner holds the best model so far.
        """
        settings, started = self.settings, time.time()
        if test_output is not None and test is None and not settings.test_size:
            raise UsageError(
                "With --test-size 0 no rows are held out, so --test-output has nothing to write."
            )
        inputs = [
            source
            for source in (table, test, validation)
            if isinstance(source, str) or hasattr(source, "__fspath__")
        ]
        for path in (test_output, settings.checkpoint):
            if path is not None:
                check_output(path, inputs)
        request = Request(table, target, keywords(ReadOptions, reading), test, validation, test_output, by)
        with connect(settings.threads, settings.scheduler, self.progress) as workers:
            job = Job(workers, int(settings.seed), started + (settings.time_limit or math.inf))
            self._trial = run_trial(self.model, settings, request, self.metrics, job)
        self._pipeline, self._inputs = self._trial.kept, inputs
        if job.stop.asked:
            raise KeyboardInterrupt
        return self

    def evaluate(
        self, table: Any = None, target: Any = None, *, level: float = LEVEL, **reading: Any
    ) -> Evaluation:
        """Errors on a table or, without one, on the rows that training held out."""
        require_level(level)
        if table is not None:
            return self._score(table, target, level, None, reading)[0]
        if level != LEVEL:
            raise UsageError(f"The held-out rows were scored at level {LEVEL}. Pass a table to use another.")
        found = self.summary.evaluation("test")
        if found is None:
            raise RidgepoleError(
                "Training held no rows out. Pass evaluate a table, or train with a test_size above 0."
            )
        return found

    def _score(
        self, table: Any, target: Any, level: float, by: str | None, reading: Mapping[str, Any]
    ) -> tuple[Evaluation, Scored, str | None]:
        pipeline = self.pipeline
        with self._matched(table, reading, scored=True, target=target, by=by) as rows:
            errors, scored = score(pipeline, rows.labelled(pipeline.schema.target), level, self.metrics)
        notes = list(rows.table.notes)
        if skipped := rows.table.rows - errors.rows:
            notes.append(f"Skipped {skipped:,} of {rows.table.rows:,} rows, which have no target.")
        if errors.seen_share > 0.3:
            notes.append(
                "The model was trained on this table, or on many of its rows, so these errors are too good."
            )
        notes += filter(None, [pipeline.shortfall(level)])
        return replace(errors, notes=tuple(notes)), scored, rows.by

    def predict(self, rows: Any, *, as_of: Date = None, **reading: Any) -> Array:
        """One float64 prediction for each row. `as_of` values every row at that date."""
        return self._over_rows(self.pipeline.predict, rows, as_of, reading)

    def predict_interval(
        self, rows: Any, level: float = LEVEL, *, as_of: Date = None, **reading: Any
    ) -> tuple[Array, Array]:
        """Lower and upper bounds that hold about `level` of true values. NaN if `why_no_range` gives a reason."""
        require_level(level)
        if reason := self.why_no_range(level):
            import warnings

            warnings.warn(reason, stacklevel=2)
        lower, upper = self._over_rows(partial(self.pipeline.bounds, level=level), rows, as_of, reading)
        return lower, upper

    def why_no_range(self, level: float = LEVEL) -> str | None:
        return self.pipeline.shortfall(level)

    def predict_table(
        self, rows: Any, level: float = LEVEL, *, as_of: Date = None, **reading: Any
    ) -> pl.DataFrame:
        """The rows as given, with `prediction`, `lower`, `upper` and `warning`."""
        require_level(level)
        with self._matched(rows, reading, as_of=as_of) as found:
            return pl.concat(self._annotated(found, level), how="vertical_relaxed")

    def write_predictions(
        self, rows: Any, path: PathLike | None, level: float = LEVEL, *, as_of: Date = None, **reading: Any
    ) -> list[str]:
        """Stream `predict_table` to a CSV, xlsx or Parquet file; None is standard output. Returns notes on reading."""
        require_level(level)
        if path is not None:
            check_output(path, [rows, *self._inputs])
        with self._matched(rows, reading, as_of=as_of) as found:
            write_table(self._annotated(found, level), path, found.table.source)
        return found.table.notes

    def _annotated(self, rows: Matched, level: float) -> Iterator[pl.DataFrame]:
        return rows.workers.map(Annotator(self.pipeline, level, rows.threads), rows.chunks, "Predicting")

    def _over_rows(
        self, run: Callable[..., Array], rows: Any, as_of: Date, reading: Mapping[str, Any]
    ) -> Array:
        schema = self.pipeline.schema
        raw: Raw | None = None if as_of or reading or self.settings.scheduler else quick_rows(schema, rows)
        if raw is not None:
            return run(raw, threads=1 if len(raw) < 256 else self.settings.threads or core_count())
        with self._matched(rows, reading, as_of=as_of) as found:
            return np.concatenate(
                list(found.map(chain(schema.gather, partial(run, threads=found.threads)))), axis=-1
            )

    @contextmanager
    def _matched(
        self, table: Any, reading: Mapping[str, Any], as_of: Date = None, **how: Any
    ) -> Iterator[Matched]:
        options, schema = keywords(ReadOptions, reading), self.pipeline.schema
        moment = None if as_of is None else parse_date(as_of, options.date_format)
        with (
            connect(self.settings.threads, self.settings.scheduler, self.progress) as workers,
            matched(schema, table, options, workers, as_of=moment, **how) as found,
        ):
            yield found

    def save(self, path: PathLike) -> None:
        """Write the whole pipeline to one file, as data only."""
        check_output(path, self._inputs)
        storage.save(self.pipeline, path)

    @classmethod
    def load(cls, path: PathLike, **keywords: Any) -> Self:
        """A saved model. `keywords` are those that a file does not hold: metrics, progress, threads, scheduler."""
        pipeline = storage.load(path)
        with storage.blamed_on(path):
            model, saved = (
                MODELS[pipeline.about["model"]](**pipeline.about["options"]),
                pipeline.about["settings"],
            )
            Settings(**saved)
            summary_text(Summary(pipeline.encoder, pipeline.about))
        runner = cls(model, **saved | keywords)
        runner._pipeline = pipeline
        return runner

    @property
    def trained(self) -> bool:
        return self._pipeline is not None

    @property
    def test_rows(self) -> pl.DataFrame:
        """The held-out rows, typed; a sample of them if they hold more than a few million cells."""
        if self._trial is None or self._trial.test_rows is None:
            raise RidgepoleError(
                "This Runner has no held-out rows: it was loaded from a file, or its test_size is 0."
            )
        return self._trial.test_rows.frame.drop(ROW)

    @property
    def pipeline(self) -> Pipeline:
        if self._pipeline is None:
            raise RidgepoleError("This Runner has no model yet. Call train first, or use Runner.load.")
        return self._pipeline

    @property
    def summary(self) -> Summary:
        """What training found. `print(runner)` shows it, and `summary.to_dict()` is what --json prints."""
        pipeline = self.pipeline
        return Summary(
            pipeline.encoder,
            pipeline.about,
            coefficients_of(pipeline),
            self._trial.notes if self._trial else (),
        )

    @property
    def coefficients(self) -> dict[str, float]:
        """A least-squares model's weights by name, in the table's own units."""
        found = self._coefficients()
        return dict(zip(found.names[1:], found.values[1:].tolist(), strict=True))

    @property
    def intercept(self) -> float:
        return float(self._coefficients().values[0])

    def coefficient_table(self, level: float = 0.95) -> pl.DataFrame:
        """Each term's weight and, if unpenalised, its standard errors, t, p and confidence interval."""
        require_level(level)
        return self._coefficients().table(level)

    def _coefficients(self) -> Coefficients:
        found = coefficients_of(self.pipeline)
        if found is None:
            raise RidgepoleError(
                f"Only linear, ridge and polynomial models have coefficients, and this is {self.model.name}."
            )
        return found

    @property
    def history(self) -> pl.DataFrame:
        """An mlp's training and validation loss in each epoch, in the target's units."""
        losses = self.pipeline.about["details"].get("history")
        if losses is None:
            raise RidgepoleError(f"Only an mlp has a loss history, and this is {self.model.name}.")
        columns = {
            "epoch": np.arange(1, len(losses) + 1),
            "training": losses[:, 0],
            "validation": losses[:, 1],
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def __str__(self) -> str:
        return repr(self) if self._pipeline is None else summary_text(self.summary)

    def __repr__(self) -> str:
        return f"Runner({self.model!r}, {'untrained' if self._pipeline is None else 'trained'})"


def _by_name(metrics: Any) -> dict[str, Metric]:
    if not isinstance(metrics, Mapping):
        listed = list(metrics) if isinstance(metrics, Iterable) else [metrics]
        names = [getattr(metric, "__name__", "metric") for metric in listed]
        metrics = {
            name if names.count(name) == 1 else f"{name} {i + 1}": listed[i] for i, name in enumerate(names)
        }
    for metric in metrics.values():
        require("each metric", metric, callable(metric), "a function of (true values, predictions)")
    return dict(metrics)


def inspect(table: Any, *, progress: Progress | None = None, **keywords_: Any) -> Inspection:
    """What was read, and how training would take each column. Takes reading options, `categorical` and `numeric`."""
    settings = {
        name: keywords_.pop(name)
        for name in ("categorical", "numeric", "drop", "threads", "scheduler")
        if name in keywords_
    }
    chosen = Settings(**settings)
    with connect(chosen.threads, chosen.scheduler, progress or silent) as workers:
        return inspect_table(table, keywords(ReadOptions, keywords_), chosen, workers)
