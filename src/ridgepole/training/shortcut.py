"""Least squares straight from finite arrays: what `train` would fit, with no table reader, no copy and no ranges."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache, reduce
from operator import add
from typing import Any

import numpy as np

from ridgepole.arrays import Array, evenly, scramble, slices
from ridgepole.errors import RidgepoleError
from ridgepole.features.batch import FitOptions, InMemoryRows
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.columns.statistics import ColumnStatistics
from ridgepole.features.encoders.base import TrainingColumns
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.encoding.imputer import MEDIAN_ROWS
from ridgepole.features.labelled import sample_share
from ridgepole.features.split import fold_edges, folds_of, sampled
from ridgepole.features.target import IDENTITY
from ridgepole.models.base import Job
from ridgepole.models.dispatch import fit_model
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Training
from ridgepole.settings import LeastSquares, Settings
from ridgepole.workers import Workers, core_count, one_blas_thread

SLICE_CELLS = 1_000_000  # stay in the cache from their least values to their greatest
THREADED_CELLS = 20_000  # BLAS runs less than this on one thread anyway, and limiting it takes longer than the fit


def fit_arrays(
    model: LeastSquares, settings: Settings, numbers: Array, y: Array, weight: Array | None
) -> Pipeline | None:
    """None if the arrays need more preparing than this, or hold something that `train` has a message for."""
    (count, width), choosing = numbers.shape, model.alpha is None or model.degree is None
    if count < 2 or (weight is not None and not weight.all()) or (choosing and _has_copies(numbers, y)):
        return None
    raw, workers = Raw(numbers), Workers(settings.threads or core_count())
    share = sample_share(count, width)
    sample: Any = np.flatnonzero(sampled(np.arange(count), share)) if share < 1 else slice(None)
    fold = None
    if choosing:
        key = scramble(np.arange(count), settings.seed)
        fold = folds_of(key, fold_edges(key[sample]))
    if model.degree == 1 and count > MEDIAN_ROWS:  # a line does not depend on its centre, so only the medians matter
        sample = sample[evenly(len(sample), MEDIAN_ROWS)] if share < 1 else evenly(count, MEDIAN_ROWS)
    some = raw[sample]
    statistics = ColumnStatistics.of(some)
    # A line needs no column's exact range, unless that may be empty or is its scale. A gap will show in the fit.
    if len(some) < count and (
        model.degree != 1 or settings.scale == "minmax" or (statistics.low == statistics.high).any()
    ):
        parts = [raw[rows] for rows in slices(count, -(-SLICE_CELLS // width))]
        statistics = reduce(add, workers.map(ColumnStatistics.of, parts))
    if statistics.gaps.any() or not np.isfinite([statistics.low, statistics.high]).all():
        return None
    encoder = Encoder.learn(TrainingColumns(_schema(width), statistics, some), warns=False)
    batch = replace(encoder.encode(raw, training=True), y=y, weight=weight, fold=fold)  # type: ignore[arg-type]
    try:
        with (
            np.errstate(over="ignore", invalid="ignore"),
            one_blas_thread() if choosing or numbers.size > THREADED_CELLS else nullcontext(),
        ):
            layout = encoder.layout(batch[sample], IDENTITY)
            fit = fit_model(model, InMemoryRows(batch, layout, FitOptions(settings.scale)), Job(workers, lean=True))
    except RidgepoleError:
        return None
    return Pipeline(
        encoder, IDENTITY, fit.predictor, None, Training(model, settings, count, layout.target_center, {}, fit.details)
    )


@cache
def _schema(columns: int) -> Schema:
    names = tuple(f"x{j + 1}" for j in range(columns))
    return Schema("y", names, table=names, by_position=True)


def _has_copies(numbers: Array, y: Array) -> bool:
    def repeats(values: Array) -> bool:
        ordered = np.sort(values)
        return bool((ordered[1:] == ordered[:-1]).any())

    return repeats(y) and repeats(y + np.einsum("rc,c->r", numbers, scramble(np.arange(numbers.shape[1]), 0)))
