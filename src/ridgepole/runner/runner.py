"""The Runner: train, save and load."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Metric
from ridgepole.analysis.interpretation.coefficients import Coefficients, coefficients_of
from ridgepole.errors import RidgepoleError, UsageError
from ridgepole.features.split import ROW
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.interrupts import Stop
from ridgepole.models.base import Job
from ridgepole.models.details import MLPDetails
from ridgepole.pipeline import storage
from ridgepole.report.text.summary import summary_text
from ridgepole.runner.arguments import keywords, metrics_by_name, paths_among
from ridgepole.runner.evaluating import Evaluating
from ridgepole.settings import Auto, Model, Settings, require_level, require_used
from ridgepole.tables import ReadOptions
from ridgepole.training.reading import Request
from ridgepole.training.train import Trained, train
from ridgepole.workers import Progress, connect, silent


class Runner(Evaluating):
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
        self.settings: Settings = keywords(Settings, settings)
        require_used([self.model], self.settings)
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
        settings = self.settings
        if test_output is not None and test is None and not settings.test_size:
            raise UsageError("With --test-size 0 no rows are held out, so --test-output has nothing to write.")
        inputs = paths_among(table, test, validation)
        for path in (test_output, settings.checkpoint):
            if path is not None:
                check_output(path, inputs)
        request = Request(table, target, keywords(ReadOptions, reading), test, validation, test_output, by)
        return self._train(request, inputs)

    def _train(self, request: Request, inputs: list[str]) -> Self:
        deadline = time.time() + (self.settings.time_limit or math.inf)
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
