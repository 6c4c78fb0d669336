"""Data with one feature, as points and the curves that were fitted to them."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ridgepole.analysis.experiments.synthetic import Function, curve_of, values_of
from ridgepole.analysis.interpretation.probing import as_dates
from ridgepole.arrays import Array, evenly
from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.pipeline.fitted import Pipeline

MOST_POINTS = 1500  # more would only be drawn over each other
STEPS = 400  # along a curve


@dataclass(frozen=True)
class Scene:
    """Named sets of (x, y) points, with the true curve and fitted curves along `grid`."""

    x_name: str
    y_name: str
    points: dict[str, tuple[Array, Array]]
    grid: Array
    truth: Array | None = None
    fits: dict[str, Array] = field(default_factory=dict)
    dated: bool = False

    def with_fit(self, name: str, pipeline: Pipeline) -> "Scene":
        """This scene, with a model's curve added."""
        # A model may have left its one column out, and then reads no numbers at all.
        numbers = self.grid[:, None] if pipeline.schema.kinds else np.zeros((len(self.grid), 0))
        return replace(self, fits=self.fits | {name: pipeline.predict(Raw(numbers))})

    def axis(self, x: Array) -> Array:
        """Values of x as they are to be plotted."""
        return as_dates(x) if self.dated else x


def has_one_feature(schema: Schema) -> bool:
    """Whether a model's predictions can be drawn as one curve."""
    return len(schema.kinds) == 1 and not schema.texts


def scene_of(
    schema: Schema, frames: dict[str, pl.DataFrame], truth: str | Function | None = None
) -> Scene:
    """The points of each named frame, and the true curve if it is known."""
    if not has_one_feature(schema):
        raise RidgepoleError(
            "A fitted curve needs one numeric feature and no other, and this model has "
            f"{len(schema.kinds)} columns. Plot its effects instead",
            Remedy(", or ", Option("drop"), " the other columns"),
            ".",
        )
    points = {}
    ends = []
    for name, frame in frames.items():
        x = schema.gather(frame).numbers[:, 0]
        y = frame[schema.target].to_numpy()[~np.isnan(x)]
        x = x[~np.isnan(x)]
        shown = evenly(len(x), MOST_POINTS)
        points[name] = (x[shown], y[shown])
        if len(x):
            ends += [x.min(), x.max()]
    grid = np.linspace(min(ends, default=0), max(ends, default=1), STEPS)
    return Scene(
        x_name=next(iter(schema.kinds)),
        y_name=schema.target,
        points=points,
        grid=grid,
        truth=None if truth is None else values_of(curve_of(truth).function, grid),
        dated=bool(schema.dates),
    )
