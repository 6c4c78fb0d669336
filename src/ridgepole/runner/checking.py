"""The verbs that judge rows and models by fits that left them out: screen and validate."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from ridgepole.analysis.accuracy.validation import Validation
from ridgepole.errors import Option, Remedy, UsageError
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.models.base import Job
from ridgepole.runner.arguments import as_list, settings_and_reading
from ridgepole.runner.training import deadline_of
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
from ridgepole.tables.values.columns import joined
from ridgepole.training.reading import Request
from ridgepole.training.screen import Screened, run_screen
from ridgepole.training.validate import run_validation
from ridgepole.workers import Progress, connect, silent

# Screening's own quick fit has no use for these.
MODEL_SETTINGS = ("increasing", "decreasing", "trend", "scale", "time_limit")


@fork_safe
def screen(
    table: Any, target: Any = None, *, output: PathLike | None = None, **keywords: Any
) -> pl.DataFrame:
    """Every row, with an out-of-fold `prediction`, its `ratio` to the target, and a `flag` or null.

    The predictions are those of the quick fit that judges the rows, or with `model=` that model's,
    cross-validated. `output` also writes them to a file. The other keywords are `loss`, `progress`,
    a Runner's settings and the reading options.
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
    """The rows of `screen`, with the notes and the count of each reason for a flag."""
    settings, reading = settings_and_reading(keywords)
    if not settings.screen:
        raise UsageError(
            Option("screen", False), " believes every row, so screen would have nothing to do."
        )
    if model is None:
        if unused := _changed(settings, MODEL_SETTINGS):
            raise needs_a_model(Option(unused[0]))
    elif loss is not None:
        raise UsageError("With a model, give the loss to that model.")
    else:
        require_used([model], settings)
    judge = model if isinstance(model, Assisted) else Auto(loss=loss)
    request = Request(table, target, reading)
    with _job(settings, progress) as job:
        return run_screen(judge, model, replace(settings, test_size=0), request, job)


def needs_a_model(option: Option) -> UsageError:
    """The error for an option that `screen` was given, and that only a model would use."""
    return UsageError(
        "screen uses ", option, " only for the predictions of a ", Option("model"), "."
    )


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
    """Cross-validation or, with `time=`, a backtest of the last `folds` periods.

    `every` is a period's length: "month", "quarter" or "year". `model` is one model, or several, as
    a list or by name, to compare the first with. The other keywords are a Runner's settings and the
    reading options.
    """
    settings, reading = settings_and_reading(keywords)
    models = _models_by_name(Auto() if model is None else model)
    require_used(list(models.values()), settings)
    require_whole("folds", folds, 1 if settings.time else 2)
    require_level(level)
    if every is not None:
        require_choice("every", every, PERIODS)
        if not settings.time:
            raise UsageError(
                Option("every"),
                " gives the periods of a backtest",
                Remedy(", so it needs ", Option("time", shown="COL")),
                ".",
            )
    request = Request(table, target, reading)
    none_held_out = replace(settings, test_size=0)
    with _job(settings, progress) as job:
        return run_validation(models, none_held_out, request, folds, every, level, job)


def _models_by_name(given: Any) -> dict[str, Model]:
    """The models under the names that a mapping gives, or else as "ridge", "ridge 2" and so on."""
    models = as_list(given.values() if isinstance(given, Mapping) else given)
    are_models = bool(models) and all(isinstance(model, Model) for model in models)
    require("model", given, are_models, "a model such as ridgepole.Ridge(), or several")
    if isinstance(given, Mapping):
        return {str(name): model for name, model in given.items()}
    named = {}
    seen = Counter[str]()
    for model in models:
        seen[model.name] += 1
        count = seen[model.name]
        named[model.name if count == 1 else f"{model.name} {count}"] = model
    return named


def _changed(settings: Settings, names: Iterable[str]) -> list[str]:
    """Those of the named settings that are not at their defaults."""
    defaults = Settings()
    return [name for name in names if getattr(settings, name) != getattr(defaults, name)]


@contextmanager
def _job(settings: Settings, progress: Progress | None) -> Iterator[Job]:
    """The workers and the deadline for fitting folds. Settings about a kept model are refused."""
    unused = []
    if not settings.refit:
        unused.append(Option("refit", False))
    if settings.checkpoint is not None:
        unused.append(Option("checkpoint"))
    if settings.test_size not in (0, Settings.test_size):
        unused.append(Option("test_size"))
    if unused:
        raise UsageError("The folds are the tests and no model is kept: drop ", unused[0], ".")
    deadline = deadline_of(settings)
    with connect(settings.threads, settings.scheduler, progress or silent) as workers:
        yield Job(workers, settings.seed, deadline)
