"""Every figure, as a Matplotlib Figure that pyplot does not know of.

Those of a Runner show its held-out rows and the model that was tested on them. Given a table,
and `evaluate`'s keywords, they show that table and the model that was kept.
"""

from typing import Any

from matplotlib.figure import Figure

from ridgepole.analysis.clipping import clippings
from ridgepole.analysis.experiments.curves import scene_of
from ridgepole.analysis.experiments.sweeping import Sweep
from ridgepole.analysis.experiments.synthetic import Function
from ridgepole.analysis.inspection import Inspection
from ridgepole.errors import RidgepoleError, suggestion
from ridgepole.features.columns.schema import Schema
from ridgepole.report.plots import figures as _drawn
from ridgepole.report.plots.canvas import save
from ridgepole.runner import Runner, inspect
from ridgepole.settings import require
from ridgepole.tables import read_table

__all__ = [
    "boxes", "effects", "fit", "fits", "importance", "index", "loss", "map", "overview", "points",
    "predicted", "ratios", "residuals", "save", "sweep",
]  # fmt: skip
Truth = str | Function | None


def boxes(table: Any, target: str | None = None, **how: Any) -> Figure:
    """Each numeric column before and after clipping, which spares `target`.

    Takes what `inspect` takes, or what it returns.
    """
    found = table if isinstance(table, Inspection) else inspect(table, **how)
    names = [column.name for column in found.columns if column.kind == "number"]
    if target is not None and target not in names:
        raise RidgepoleError(
            f'{found.name} has no numeric column "{target}".{suggestion(target, names)}'
        )
    return _drawn.box_figure(
        clippings(found.sample, names[: _drawn.MOST_BOXES], target), len(names)
    )


def points(train: Any, test: Any = None, *, truth: Truth = None) -> Figure:
    """Tables of two columns, x and then y, with the true curve: a function, "line" or "sine"."""
    tables = {"training": train, "test": test}
    frames = {name: read_table(table) for name, table in tables.items() if table is not None}
    names = frames["training"].columns
    for name, frame in frames.items():
        is_numeric = all(kind.is_numeric() for kind in frame.dtypes)
        if len(names) != 2 or frame.columns != names or not is_numeric:
            raise RidgepoleError(
                f"Points need the same two numeric columns in each table, and the {name} table has "
                f"{', '.join(frame.columns[:8])}."
            )
    return _drawn.scene_figure(scene_of(Schema(names[1], (names[0],)), frames, truth))


def _of(kind: str, runner: Runner, table: Any, how: dict[str, Any], truth: Truth = None) -> Figure:
    require("runner", runner, isinstance(runner, Runner), "a trained ridgepole.Runner")
    return _drawn.model_figure(kind, runner.evidence(table, **how), truth)


def overview(runner: Runner, table: Any = None, *, truth: Truth = None, **how: Any) -> Figure:
    """`predicted` and `residuals`, with `fit` and `loss` where they apply."""
    return _of("overview", runner, table, how, truth)


def fit(runner: Runner, table: Any = None, *, truth: Truth = None, **how: Any) -> Figure:
    """For one feature: the points, the fitted curve, and `truth`: a function, "line" or "sine"."""
    return _of("fit", runner, table, how, truth)


def loss(runner: Runner) -> Figure:
    """An mlp's training and validation loss by epoch."""
    return _of("loss", runner, None, {})


def predicted(runner: Runner, table: Any = None, **how: Any) -> Figure:
    """Predicted against actual."""
    return _of("predicted", runner, table, how)


def residuals(runner: Runner, table: Any = None, **how: Any) -> Figure:
    """Actual less predicted, against predicted."""
    return _of("residuals", runner, table, how)


def importance(runner: Runner, table: Any = None, **how: Any) -> Figure:
    """How far shuffling each column moves the predictions."""
    return _of("importance", runner, table, how)


def effects(runner: Runner, table: Any = None, **how: Any) -> Figure:
    """The mean prediction along each of the columns that matter most."""
    return _of("effects", runner, table, how)


def ratios(runner: Runner, table: Any = None, **how: Any) -> Figure:
    """Prediction over price, against value."""
    return _of("ratios", runner, table, how)


def index(runner: Runner) -> Figure:
    """The market index of the model that was kept, with its forecast."""
    return _of("index", runner, None, {})


def map(runner: Runner, table: Any = None, **how: Any) -> Figure:
    """Where predictions run high or low, for rows that have coordinates."""
    return _of("map", runner, table, how)


def sweep(found: Sweep) -> Figure:
    """The errors at each value of a `ridgepole.sweep`."""
    require("found", found, isinstance(found, Sweep), "what ridgepole.sweep returns")
    return _drawn.sweep_figure(found)


def fits(found: Sweep) -> Figure:
    """For one feature: a panel with the fitted curve at each value of a `ridgepole.sweep`."""
    require("found", found, isinstance(found, Sweep), "what ridgepole.sweep returns")
    return _drawn.fits_figure(found)
