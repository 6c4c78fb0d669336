"""The verbs that keep no model: inspect and sweep."""

from collections.abc import Iterable
from typing import Any

from ridgepole.analysis.experiments.sweeping import Sweep
from ridgepole.analysis.experiments.synthetic import Function
from ridgepole.analysis.inspection import Inspection, inspect_table
from ridgepole.errors import UsageError
from ridgepole.forked import fork_safe
from ridgepole.runner.arguments import is_several, keywords, settings_and_reading
from ridgepole.settings import SWEEPS, Model, Settings, require, require_choice
from ridgepole.tables import ReadOptions
from ridgepole.training.reading import Request
from ridgepole.training.sweep import in_order, run_sweep
from ridgepole.workers import Progress, connect, silent

INSPECT_SETTINGS = (
    *("categorical", "numeric", "text", "drop"),
    *("id", "deed", "coordinates", "coordinate_unit"),
    *("threads", "scheduler"),
)


@fork_safe
def inspect(table: Any, *, progress: Progress | None = None, **given: Any) -> Inspection:
    """What was read, and how training would take each column.

    Takes the reading options, `categorical`, `numeric`, `text`, `drop`, `id`, `deed`,
    `coordinates` and `coordinate_unit`.
    """
    settings = Settings(**{name: given.pop(name) for name in INSPECT_SETTINGS if name in given})
    reading = keywords(ReadOptions, given)
    with connect(settings.threads, settings.scheduler, progress or silent) as workers:
        return inspect_table(table, reading, settings, workers)


@fork_safe
def sweep(
    table: Any,
    target: Any = None,
    *,
    over: str,
    values: Iterable[Any] | None = None,
    model: Model | None = None,
    test: Any = None,
    validation: Any = None,
    truth: str | Function | None = None,
    progress: Progress | None = None,
    **given: Any,
) -> Sweep:
    """Training and validation error along "degree", "alpha", "rows", "hidden" or "learning-rate".

    `over` implies the model and the values, unless they are given. `truth` is the function that
    made one-feature data, or "line" or "sine". The other keywords are a Runner's settings and the
    reading options.
    """
    over = over.replace("_", "-") if isinstance(over, str) else over
    require_choice("over", over, list(SWEEPS))
    model = SWEEPS[over] if model is None else model
    require("model", model, isinstance(model, Model), "a model such as ridgepole.Ridge()")
    if over != "rows" and over.replace("-", "_") not in model.options():
        raise UsageError(f"The {model.name} model has no {over} to sweep. Use {SWEEPS[over].name}.")
    if values is not None:
        require("values", values, is_several(values), "a list, such as [1, 2, 3]")
        values = in_order(model, over, values)
    settings, reading = settings_and_reading(given)
    if settings.checkpoint is not None or settings.time_limit is not None:
        raise UsageError(
            "A sweep trains each model in full and keeps none, "
            "so it takes no checkpoint or time_limit."
        )
    request = Request(table, target, reading, test, validation)
    with connect(settings.threads, settings.scheduler, progress or silent) as workers:
        return run_sweep(model, settings, request, over, values, truth, workers)
