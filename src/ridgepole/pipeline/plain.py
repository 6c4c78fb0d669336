"""Least squares straight from finite arrays: one pass over X, no copy of it, and no ranges."""

from contextlib import nullcontext
from functools import cache

import numpy as np

from ridgepole.arrays import Array, evenly, exact_center, scramble
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns import Schema
from ridgepole.features.encoder import Encoder
from ridgepole.features.matrix import Batch, InMemoryRows, Layout
from ridgepole.features.split import fold_edges
from ridgepole.models import fit_model
from ridgepole.models.base import Job
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.settings import LeastSquares, Settings
from ridgepole.workers import Workers, core_count, one_blas_thread


def fit_plain(
    model: LeastSquares, settings: Settings, numbers: Array, y: Array, weight: Array | None
) -> Pipeline | None:
    """The pipeline that training on every row would give; None if the arrays need preparing first."""
    choosing = model.alpha is None or model.degree is None
    if len(y) < 2 or (choosing and _has_copies(numbers, y)):
        return None
    fold = None
    if choosing:
        key = scramble(np.arange(len(y)), settings.seed)
        fold = fold_edges(key).searchsorted(key, "right").astype(np.int8)
    # A line's fit does not depend on where it is centred, so a sample will do. A penalised curve's does.
    some = evenly(len(y), 1024 if model.degree == 1 else len(y))
    with np.errstate(invalid="ignore", over="ignore"):
        sample = numbers[some].astype(np.float64, copy=False)
        center, ordered = exact_center(sample), np.sort(sample, axis=0)
        low, high = (numbers.min(axis=0), numbers.max(axis=0)) if settings.scale == "minmax" else ordered[[0, -1]]
        layout = Layout(settings.scale, center, low.astype(float), high.astype(float), float(exact_center(y[some])))
        rows = InMemoryRows(Batch(numbers, np.zeros((len(y), 0), np.int32), y, weight, fold), layout)  # type: ignore[arg-type]
        try:
            with one_blas_thread() if choosing or numbers.size > 20_000 else nullcontext():
                fit = fit_model(model, rows, Job(Workers(settings.threads or core_count()), lean=True))
        except RidgepoleError:  # a gap or an infinity shows in the sums
            return None
    fill, limit = (
        (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2,
        np.full(len(center), np.inf),
    )
    encoder = Encoder(_schema(len(center)), fill, -limit, limit, layout.low, layout.high, np.zeros(0, np.int64), (), ())
    return Pipeline(encoder, layout, fit.predictor, about={"options": model.options(), "details": fit.details})


@cache
def _schema(columns: int) -> Schema:
    names = tuple(f"x{j + 1}" for j in range(columns))
    return Schema("y", names, table=names, by_position=True)


def _has_copies(numbers: Array, y: Array) -> bool:
    def repeats(values: Array) -> bool:
        ordered = np.sort(values)
        return bool((ordered[1:] == ordered[:-1]).any())

    return repeats(y) and repeats(y + np.einsum("rc,c->r", numbers, scramble(np.arange(numbers.shape[1]), 0)))
