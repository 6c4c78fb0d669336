"""Least squares straight from finite arrays.

It fits what `train` would, with no table reader, no copy of the numbers and no ranges.
"""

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
from ridgepole.features.splitting.sides import fold_edges, folds_of, sampled
from ridgepole.features.target import IDENTITY
from ridgepole.models.base import Job
from ridgepole.models.dispatch import fit_model
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Training
from ridgepole.settings import LeastSquares, Settings
from ridgepole.workers import Workers, core_count, one_blas_thread

SLICE_CELLS = 1_000_000  # stay in the cache from their least values to their greatest
# BLAS runs fewer cells than this on one thread anyway, and limiting it takes longer than the fit.
THREADED_CELLS = 20_000


def fit_arrays(
    model: LeastSquares, settings: Settings, numbers: Array, y: Array, weight: Array | None
) -> Pipeline | None:
    """The fitted pipeline, or None if the arrays need `train` to prepare or refuse them."""
    count, width = numbers.shape
    cross_validates = model.alpha is None or model.degree is None
    has_zero_weights = weight is not None and not weight.all()
    if count < 2 or has_zero_weights or (cross_validates and _has_copies(numbers, y)):
        return None

    sample = _sample_rows(count, width)
    fold = None
    if cross_validates:
        key = scramble(np.arange(count), settings.seed)
        fold = folds_of(key, fold_edges(key[sample]))
    if model.degree == 1 and count > MEDIAN_ROWS:  # a line needs the sample only for its medians
        sample = _thinned(sample, count)

    raw = Raw(numbers)
    some = raw[sample]
    workers = Workers(settings.threads or core_count())
    statistics = ColumnStatistics.of(some)
    if len(some) < count and _needs_exact_ranges(model, settings, statistics):
        parts = [raw[rows] for rows in slices(count, -(-SLICE_CELLS // width))]
        statistics = reduce(add, workers.map(ColumnStatistics.of, parts))
    # A gap that is not in the sample will show in the fit.
    if statistics.gaps.any() or not np.isfinite([statistics.low, statistics.high]).all():
        return None

    encoder = Encoder.learn(TrainingColumns(_schema(width), statistics, some), warns=False)
    encoded: Any = encoder.encode(raw, training=True)
    batch = replace(encoded, y=y, weight=weight, fold=fold)
    threaded = cross_validates or numbers.size > THREADED_CELLS
    blas_limit = one_blas_thread() if threaded else nullcontext()
    try:
        with np.errstate(over="ignore", invalid="ignore"), blas_limit:
            layout = encoder.layout(batch[sample], IDENTITY)
            rows = InMemoryRows(batch, layout, FitOptions(settings.scale))
            fit = fit_model(model, rows, Job(workers, lean=True))
    except RidgepoleError:
        return None
    training = Training(model, settings, count, layout.target_center, {}, fit.details)
    return Pipeline(encoder, IDENTITY, fit.predictor, None, training)


def _sample_rows(count: int, width: int) -> Any:
    """An index of the rows that `train` would have in its sample."""
    share = sample_share(count, width)
    return np.flatnonzero(sampled(np.arange(count), share)) if share < 1 else slice(None)


def _thinned(sample: Any, count: int) -> Any:
    """Those of the sample's rows that medians are taken from."""
    if isinstance(sample, slice):
        return evenly(count, MEDIAN_ROWS)
    return sample[evenly(len(sample), MEDIAN_ROWS)]


def _needs_exact_ranges(model: LeastSquares, settings: Settings, sample: ColumnStatistics) -> bool:
    """A line needs no column's exact range, unless that is its scale or may be empty."""
    maybe_constant = bool((sample.low == sample.high).any())
    return model.degree != 1 or settings.scale == "minmax" or maybe_constant


@cache
def _schema(columns: int) -> Schema:
    names = tuple(f"x{j + 1}" for j in range(columns))
    return Schema("y", names, table=names, by_position=True)


def _has_copies(numbers: Array, y: Array) -> bool:
    """Whether any row may be a copy of another. Such rows would have to share a fold."""
    if not _repeats(y):
        return False
    mixture = scramble(np.arange(numbers.shape[1]), 0)
    return _repeats(y + np.einsum("rc,c->r", numbers, mixture))


def _repeats(values: Array) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] == ordered[:-1]).any())
