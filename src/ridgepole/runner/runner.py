"""The Runner: train, evaluate, report, save and load."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from ridgepole.analysis.coefficients import Coefficients, coefficients_of
from ridgepole.analysis.evidence import Evidence
from ridgepole.analysis.market_index import market_index
from ridgepole.analysis.metrics import Metric, score
from ridgepole.analysis.misses import identified, token_of
from ridgepole.analysis.ratios import StudyOptions
from ridgepole.analysis.summary import Summary
from ridgepole.errors import RidgepoleError, UsageError, suggestion
from ridgepole.features.split import ROW
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.interrupts import Stop
from ridgepole.models.base import Job
from ridgepole.models.details import MLPDetails
from ridgepole.pipeline import storage
from ridgepole.pipeline.applying import skipped_rows
from ridgepole.pipeline.records import Evaluation
from ridgepole.report.formats import check_title
from ridgepole.report.html import Report
from ridgepole.report.page import render
from ridgepole.report.text import summary_text
from ridgepole.runner.arguments import keywords, metrics_by_name, paths_among
from ridgepole.runner.explaining import Explaining
from ridgepole.settings import LEVEL, Assisted, Auto, Deep, Kernel, Model, Settings, require, require_level
from ridgepole.standard import PROPERTY_CLASS
from ridgepole.tables import ReadOptions, match_key
from ridgepole.training.reading import Request
from ridgepole.training.train import Trained, train
from ridgepole.workers import Progress, connect, core_count, silent

MANY_SEEN = 0.3  # a share of training rows that makes an error noticeably too good


class Runner(Explaining):
    """Splits and prepares a table, trains a model on it, tests it, and predicts.

    `model` is `Auto()` unless given. `settings` are the fields of `ridgepole.settings.Settings`. `metrics`
    are your own functions of (true values, predictions), as a list or by name. `progress` is called with a
    stage's name, the share done and a remark; without it nothing is printed.

    Each method that takes a table also takes `encoding`, `sep`, `decimal`, `date_format`, `header` and
    `sheet`.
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
        if self.settings.trend is not None and not isinstance(self.model, Assisted):
            raise UsageError(f"{self.model.name} has no market index, so it does not use --trend.")
        self.metrics = metrics_by_name(metrics)
        self.progress = progress or silent
        self._pipeline = None
        self._trained: Trained | None = None
        self._inputs = []
        self._files = []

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

        `target` is a column's name or an array. `test` and `validation` are tables, or (X, y) pairs, that are
        never trained on. `test_output` receives the held-out rows with their predictions. `by` names a column
        to keep for `evaluate(ratio_study=True)`. After Ctrl-C the runner holds the best model so far, and
        after an error in writing `test_output`, the whole model.
        """
        settings, started = self.settings, time.time()
        if test_output is not None and test is None and not settings.test_size:
            raise UsageError("With --test-size 0 no rows are held out, so --test-output has nothing to write.")
        inputs = paths_among(table, test, validation)
        for path in (test_output, settings.checkpoint):
            if path is not None:
                check_output(path, inputs)
        request = Request(table, target, keywords(ReadOptions, reading), test, validation, test_output, by)
        deadline = started + (settings.time_limit or math.inf)
        self._trained = self._run(request, deadline)
        self._pipeline, self._inputs = self._trained.kept, inputs
        if self._pipeline.training.outcome and self._pipeline.training.outcome.interrupted:
            raise KeyboardInterrupt
        if self._trained.failure:
            raise self._trained.failure
        return self

    @fork_safe
    def _run(self, request: Request, deadline: float) -> Trained:
        settings = self.settings
        with connect(settings.threads, settings.scheduler, self.progress) as workers, Stop() as stop:
            job = Job(workers, settings.seed, deadline, stop)
            return train(self.model, settings, request, self.metrics, job)

    def evaluate(
        self,
        table: Any = None,
        target: Any = None,
        *,
        level: float = LEVEL,
        ratio_study: bool = False,
        by: str | None = None,
        trim: bool = False,
        property_class: str | None = None,
        **reading: Any,
    ) -> Evaluation:
        """Errors on a table or, without one, on the held-out rows.

        `by`, `trim` and `property_class` each imply the ratio study, and are as for `ridgepole.ratios`. `where`,
        among the keywords, picks the table's rows.
        """
        study: dict[str, Any] = {"ratio_study": ratio_study, "by": by, "trim": trim, "property_class": property_class}
        found = self.evidence(table, target, level=level, **study, **reading)
        if found.errors is None or found.origin == "training":
            raise RidgepoleError("Training held no rows out. Pass evaluate a table, or train with a test_size above 0.")
        return found.errors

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
        if path is not None:
            check_output(path, [table, *self._inputs, *self._files])
        page = render(self.evidence(table, target, **how), title)
        if path is not None:
            page.save(path)
        return page

    @fork_safe
    def index(self) -> pl.DataFrame:
        """The market index: `date`, the middle of each period; `index`; and `forecast`, true past the last sale.

        The first period is 100. For a target that can be negative it is 0, and the index is an amount.
        """
        return market_index(self.pipeline, self.settings.threads or core_count()).table()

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
        **reading: Any,
    ) -> Evidence:
        """What `evaluate`, `report` and the figures are made from. Held-out rows go with the tested model."""
        require_level(level)
        options = StudyOptions(by, trim, PROPERTY_CLASS if property_class is None else property_class)
        ratio_study = bool(ratio_study or by or trim or property_class)
        if table is not None:
            found, by = self._on_table(table, target, level, by, reading)
        elif level != LEVEL:
            raise UsageError(f"The held-out rows were scored at level {LEVEL}. Pass a table to use another.")
        else:
            keywords(ReadOptions, reading)
            found = self._on_own_rows()
            by = self._kept_column(found, by) if by else self._trained.by if self._trained and ratio_study else None
        found = replace(found, threads=self.settings.threads or core_count())
        return found.with_ratio_study(replace(options, by=by)) if ratio_study else found

    def _on_table(
        self, table: Any, target: Any, level: float, by: str | None, reading: Mapping[str, Any]
    ) -> tuple[Evidence, str | None]:
        pipeline, reading = self.pipeline, dict(reading)
        where = Settings(where=reading.pop("where", None)).where
        with self._matched(table, reading, scored=True, target=target, by=by, where=where, mapped=True) as rows:
            usable = rows.labelled(pipeline.schema.target, pipeline.token)
            errors, scored = score(pipeline, usable, level, self.metrics)
            scored = identified(scored, rows.table, token_of(pipeline), pipeline.training)
        notes, source = [*rows.table.notes, *usable.usable.notes(usable.skipped)], rows.table.source
        if errors.seen_share > MANY_SEEN:
            notes.append("The model was trained on this table, or on many of its rows, so these errors are too good.")
        notes += filter(None, [pipeline.shortfall(level)])
        errors, name = replace(errors, notes=tuple(notes)), source.short_name
        skipped = tuple(skipped_rows(usable))
        return Evidence(pipeline, self.summary, "table", errors, scored, table=name, skipped=skipped), rows.by

    def _on_own_rows(self) -> Evidence:
        summary, trained = self.summary, self._trained
        origin, side = ("test", "test") if summary.evaluation("test") else ("training", "train")
        if trained is None:
            return Evidence(self.pipeline, summary, origin, summary.evaluation(side), None)
        rows = trained.test_rows or trained.train_rows
        found = Evidence(trained.tested, summary, origin, summary.evaluation(side), rows, trained.train_rows)
        return replace(found, kept=trained.kept, skipped=trained.untested)

    def _kept_column(self, found: Evidence, by: str) -> str:
        names = {match_key(name): name for name in found.rows.frame.columns if name != ROW}
        if by not in names.values() and match_key(by) not in names:
            raise RidgepoleError(
                f'The held-out rows have no column "{by}".{suggestion(by, names.values())} '
                f'For a column that the model does not read, pass by="{by}" to train.'
            )
        return by if by in names.values() else names[match_key(by)]

    def save(self, path: PathLike) -> None:
        """Write the whole pipeline to one file, as data only."""
        check_output(path, self._inputs)
        storage.save(self.pipeline, path)
        self._files += paths_among(path)

    @classmethod
    def load(cls, path: PathLike, **keywords: Any) -> Self:
        """A saved model. `keywords` are what a file lacks: metrics, progress, threads, scheduler."""
        pipeline = storage.load(path)
        runner = cls(pipeline.training.model, **pipeline.training.settings.saved() | keywords)
        runner._pipeline, runner._files = pipeline, paths_among(path)
        return runner

    @property
    def trained(self) -> bool:
        return self._pipeline is not None

    @property
    def test_rows(self) -> pl.DataFrame:
        """The held-out rows, typed; a sample of them if they hold more than a few million cells."""
        if self._trained is None or self._trained.test_rows is None:
            raise RidgepoleError("This Runner has no held-out rows: it was loaded from a file, or its test_size is 0.")
        frame = self._trained.test_rows.frame
        return frame[[name for name in frame.columns if name != ROW]]

    @property
    def summary(self) -> Summary:
        """What training found. `print(runner)` shows it, and `summary.to_dict()` is what --json prints."""
        pipeline = self.pipeline
        return Summary(
            pipeline.encoder, pipeline.training, coefficients_of(pipeline), self._trained.notes if self._trained else ()
        )

    @property
    def coefficients(self) -> dict[str, float]:
        """A least-squares model's weights by name, in the table's own units."""
        found = self._coefficients()
        return dict(zip(found.names[1:], found.values[1:].tolist(), strict=True))

    @property
    def intercept(self) -> float:
        return float(self._coefficients().values[0])

    @fork_safe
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
        details = self.pipeline.training.details
        if not isinstance(details, MLPDetails):
            raise RidgepoleError(f"Only an mlp has a loss history, and this is {self.model.name}.")
        losses = details.history
        columns = {"epoch": np.arange(1, len(losses) + 1), "training": losses[:, 0], "validation": losses[:, 1]}
        return pl.DataFrame(columns, nan_to_null=True)

    def __getstate__(self) -> dict[str, Any]:
        """A progress callback belongs to its own process."""
        return vars(self) | {"progress": silent}

    def __str__(self) -> str:
        return repr(self) if self._pipeline is None else summary_text(self.summary)

    def __repr__(self) -> str:
        return f"Runner({self.model!r}, {'untrained' if self._pipeline is None else 'trained'})"
