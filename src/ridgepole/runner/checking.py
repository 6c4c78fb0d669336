"""The verbs that judge rows and models by fits that left them out: screen and validate."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from ridgepole.analysis.accuracy.validation import Validation
from ridgepole.errors import UsageError
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.models.base import Job
from ridgepole.runner.arguments import settings_and_reading
from ridgepole.settings import (
    LEVEL,
    PERIODS,
    VALIDATION_FOLDS,
    Assisted,
    Auto,
    Model,
    Settings,
    require,
    require_choice,
    require_level,
    require_used,
    require_whole,
)
from ridgepole.tables import write_table
from ridgepole.tables.columns import joined
from ridgepole.training.reading import Request
from ridgepole.training.screen import Screened, run_screen
from ridgepole.training.validate import run_validation
from ridgepole.workers import Progress, connect, silent


@fork_safe
def screen(table: Any, target: Any = None, *, output: PathLike | None = None, **keywords: Any) -> pl.DataFrame:
    """Every row, in order, with an out-of-fold `prediction`, its `ratio` to the target, and a `flag` or null.

    The predictions are those of the quick fit that judges the rows, or with `model=` that model's, cross-validated.
    `output` also writes them to a file. The other keywords are `loss`, `progress`, a Runner's settings and the
    reading options.
    """
    if output is not None:
        check_output(output, [table])
    found = screened(table, target, **keywords)
    if output is not None:
        write_table(found.frames, output, found.source)
    return joined(found.frames)


def screened(
    table: Any,
    target: Any,
    *,
    model: Model | None = None,
    loss: str | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> Screened:
    settings, reading = settings_and_reading(keywords)
    if not settings.screen:
        raise UsageError("--no-screen believes every row, so screen would have nothing to do.")
    if model is None:
        fitting = ("increasing", "decreasing", "trend", "scale", "time_limit")
        _refuse(settings, fitting, "screen uses --{} only for the predictions of a --model.")
    elif loss is not None:
        raise UsageError("With a model, give the loss to that model.")
    else:
        require_used([model], settings)
    judge = model if isinstance(model, Assisted) else Auto(loss=loss)
    with _job(settings, progress) as job:
        return run_screen(judge, model, replace(settings, test_size=0), Request(table, target, reading), job)


@fork_safe
def validate(
    table: Any,
    target: Any = None,
    *,
    model: Model | Iterable[Model] | Mapping[str, Model] | None = None,
    folds: int = VALIDATION_FOLDS,
    every: str | None = None,
    level: float = LEVEL,
    progress: Progress | None = None,
    **keywords: Any,
) -> Validation:
    """Cross-validation; or with `time=`, a backtest of the last `folds` of `every` "month", "quarter" or "year".

    `model` is one model, or several, as a list or by name, to compare the first with. The other keywords are a
    Runner's settings and the reading options.
    """
    settings, reading = settings_and_reading(keywords)
    models = _by_name(Auto() if model is None else model)
    require_used(list(models.values()), settings)
    require_whole("folds", folds, 1 if settings.time else 2)
    require_level(level)
    if every is not None:
        require_choice("every", every, PERIODS)
        if not settings.time:
            raise UsageError("--every gives the periods of a backtest, so it needs --time COL.")
    with _job(settings, progress) as job:
        request = Request(table, target, reading)
        return run_validation(models, replace(settings, test_size=0), request, folds, every, level, job)


def _by_name(given: Any) -> dict[str, Model]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    models = list(given.values() if isinstance(given, Mapping) else given if many else [given])
    sound = bool(models) and all(isinstance(model, Model) for model in models)
    require("model", given, sound, "a model such as ridgepole.Ridge(), or several")
    seen, names = Counter[str](), []
    for model in models:
        seen[model.name] += 1
        names.append(model.name if seen[model.name] == 1 else f"{model.name} {seen[model.name]}")
    return dict(zip(map(str, given if isinstance(given, Mapping) else names), models, strict=True))


def _refuse(settings: Settings, names: Iterable[str], message: str) -> None:
    for name in names:
        if getattr(settings, name) != getattr(Settings(), name):
            raise UsageError(message.format("no-refit" if name == "refit" else name.replace("_", "-")))


@contextmanager
def _job(settings: Settings, progress: Progress | None) -> Iterator[Job]:
    unused = ("refit", "checkpoint", "test_size") if settings.test_size else ("refit", "checkpoint")
    _refuse(settings, unused, "The folds are the tests and no model is kept: drop --{}.")
    deadline = time.time() + (settings.time_limit or math.inf)
    with connect(settings.threads, settings.scheduler, progress or silent) as workers:
        yield Job(workers, settings.seed, deadline)
