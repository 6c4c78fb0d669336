"""One-feature data as points and curves, and each column as a box."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ridgepole.analysis.experiments.synthetic import Function, curve_of, values_of
from ridgepole.analysis.interpretation.probing import as_dates
from ridgepole.arrays import Array, evenly
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoding.imputer import fences
from ridgepole.pipeline.fitted import Pipeline

MOST_POINTS = 1500  # more would only be drawn over each other
STEPS = 400


@dataclass(frozen=True)
class Scene:
    """Points, and curves along `grid`."""

    x_name: str
    y_name: str
    points: dict[str, tuple[Array, Array]]
    grid: Array
    truth: Array | None = None
    fits: dict[str, Array] = field(default_factory=dict)
    dated: bool = False

    def with_fit(self, name: str, pipeline: Pipeline) -> "Scene":
        raw = Raw(self.grid[:, None] if pipeline.schema.kinds else np.zeros((len(self.grid), 0)))
        return replace(self, fits=self.fits | {name: pipeline.predict(raw)})

    def axis(self, x: Array) -> Array:
        return as_dates(x) if self.dated else x


def has_one_feature(schema: Schema) -> bool:
    return len(schema.kinds) == 1 and not schema.texts


def scene_of(schema: Schema, frames: dict[str, pl.DataFrame], truth: str | Function | None = None) -> Scene:
    if not has_one_feature(schema):
        raise RidgepoleError(
            f"A fitted curve needs one numeric feature and no other, and this model has {len(schema.kinds)} "
            "columns. Plot its effects instead, or --drop the other columns."
        )
    points, ends = {}, []
    for name, frame in frames.items():
        x, y = schema.gather(frame).numbers[:, 0], frame[schema.target].to_numpy()
        x, y = x[~np.isnan(x)], y[~np.isnan(x)]
        points[name] = x[evenly(len(x), MOST_POINTS)], y[evenly(len(x), MOST_POINTS)]
        ends += [x.min(), x.max()] if len(x) else []
    grid = np.linspace(min(ends, default=0), max(ends, default=1), STEPS)
    true = None if truth is None else values_of(curve_of(truth).function, grid)
    return Scene(next(iter(schema.kinds)), schema.target, points, grid, true, dated=bool(schema.dates))


@dataclass(frozen=True)
class Box:
    quartiles: tuple[float, float, float]
    whiskers: tuple[float, float]  # the farthest values within 1.5 IQR of the box
    beyond: Array  # the distinct values past them, thinned if they are many

    @staticmethod
    def of(values: Array) -> "Box":
        first, median, third = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
        inside = (first - 1.5 * (third - first) <= values) & (values <= third + 1.5 * (third - first))
        beyond = np.unique(values[~inside])
        beyond = beyond[np.linspace(0, len(beyond) - 1, min(len(beyond), 100)).round().astype(int)]
        ends = float(min(values[inside].min(), first)), float(max(values[inside].max(), third))
        return Box((first, median, third), ends, beyond)


@dataclass(frozen=True)
class Clipping:
    column: str
    before: Box
    after: Box
    share: float  # of the values, that clipping moves


def clippings(frame: pl.DataFrame, columns: Iterable[str], target: str | None = None) -> list[Clipping]:
    """What `--clip-outliers` would do to each column that has any value. It spares the target."""
    found = []
    for name in columns:
        if len(values := frame[name].drop_nulls().to_numpy()):
            held = values if name == target else np.clip(values, *fences(values))
            found.append(Clipping(name, Box.of(values), Box.of(held), float((held != values).mean())))
    return found
