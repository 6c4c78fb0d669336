"""Errors on some rows: a summary for each batch, and a merge."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from ridgepole.arrays import Array, exact_center
from ridgepole.features.labelled import Labelled, own_copy
from ridgepole.features.split import ROW, sampled
from ridgepole.pipeline.fingerprint import row_hashes
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation
from ridgepole.settings import LEVEL

MANY_SEEN = 0.3  # a share of training rows that makes an error noticeably too good
Metric = Callable[[Array, Array], float]
"""A user's own metric: a function of the true values and the predictions."""


@dataclass(frozen=True)
class Scored:
    """Rows with their predictions: all of them, or a sample of a few million cells."""

    frame: pl.DataFrame  # typed, under the model's column names; `split.ROW` is each row's position in its table
    y: Array
    predicted: Array
    lower: Array  # NaN where there is no range
    upper: Array
    identifiers: dict[int, dict[str, str]] = field(default_factory=dict)  # of the worst rows, by position and column

    def __getitem__(self, kept: Array) -> "Scored":
        """The rows that a mask marks."""
        if kept.all():
            return self
        y, predicted, lower, upper = (values[kept] for values in (self.y, self.predicted, self.lower, self.upper))
        return Scored(self.frame.filter(kept), y, predicted, lower, upper, self.identifiers)


@dataclass(frozen=True)
class _Sums:
    rows: int
    mean: float  # of y
    spread: float  # Σ (y − mean)²
    sums: Array  # Σ error², Σ |error|, Σ error⁴, Σ (y − guess)², Σ |y − guess|
    agreement: Array  # with the training rows' fingerprint

    def __add__(self, other: "_Sums") -> "_Sums":
        rows, gap = self.rows + other.rows, other.mean - self.mean
        share = other.rows / max(rows, 1)
        spread = self.spread + other.spread + gap * gap * self.rows * share
        return _Sums(rows, self.mean + gap * share, spread, self.sums + other.sums, self.agreement + other.agreement)


Sides = Callable[[pl.DataFrame], Sequence[Array]]
"""A frame → for each side of a split, which rows are on it."""


@dataclass(frozen=True)
class _Scorer:
    """A frame → for each side: the sums over its rows, and those of them in the sample with their predictions."""

    pipeline: Pipeline
    sides: Sides | None
    shares: Sequence[float]
    threads: int

    def __call__(self, frame: pl.DataFrame) -> list[tuple[_Sums, pl.DataFrame, Array]]:
        pipeline = self.pipeline
        raw, y = pipeline.schema.gather(frame), frame[pipeline.schema.target].to_numpy()
        predicted, agreement = pipeline.predict(raw, self.threads), np.zeros(2)
        if self.sides is None and (fingerprint := pipeline.training.fingerprint):
            agreement = fingerprint.agreement(row_hashes(pipeline.encoder.encode(raw), pipeline.target.forward(y)))
        found, masks = [], self.sides(frame) if self.sides else [np.ones(len(y), bool)]
        for mask, share in zip(masks, self.shares, strict=True):
            rows = np.flatnonzero(mask)
            kept = rows[sampled(frame[ROW].to_numpy()[rows], share)]
            sums = self._sums(y[rows], predicted[rows], agreement)
            found.append((sums, frame if len(kept) == len(y) else own_copy(frame[kept]), predicted[kept]))
        return found

    def _sums(self, y: Array, predicted: Array, agreement: Array) -> _Sums:
        errors, guesses = abs(predicted - y), abs(y - self.pipeline.training.target_mean)
        with np.errstate(over="ignore"):
            squares = errors**2
            sums = np.array([part.sum() for part in (squares, errors, squares**2, guesses**2, guesses)])
        mean = float(exact_center(y)) if len(y) else 0.0
        return _Sums(len(y), mean, float(((y - mean) ** 2).sum()), sums, agreement)


def score(pipeline: Pipeline, rows: Labelled, level: float, metrics: Mapping[str, Metric]) -> tuple[Evaluation, Scored]:
    return _score(pipeline, rows, metrics, None, [(rows.share, level)])[0]


def score_split(
    pipeline: Pipeline, rows: Labelled, metrics: Mapping[str, Metric], sides: Sides, tested: bool
) -> list[tuple[Evaluation, Scored]]:
    """The training rows and, if some are `tested`, those too, in one pass. Training rows get no ranges."""
    others = max(rows.count - pipeline.training.rows, 1)
    wanted = [(1.0 if rows.share == 1 else rows.share / 3, None), (rows.share * rows.count / others, LEVEL)]
    return _score(pipeline, rows, metrics, sides, wanted[: 1 + tested])


def _score(
    pipeline: Pipeline,
    rows: Labelled,
    metrics: Mapping[str, Metric],
    sides: Sides | None,
    wanted: Sequence[tuple[float, float | None]],
) -> list[tuple[Evaluation, Scored]]:
    """`wanted` gives each side's share to keep as a sample, and the level of its ranges."""
    scorer = _Scorer(pipeline, sides, [share for share, _ in wanted], rows.workers.threads if rows.whole else 1)
    found = []
    for side, (_, level) in zip(zip(*rows.map(scorer, "Testing"), strict=True), wanted, strict=True):
        sums, frames, predictions = zip(*side, strict=True)
        frame, predicted = pl.concat(frames), np.concatenate(predictions)
        bounds = np.full((2, frame.height), np.nan)
        if level:
            bounds = pipeline.around(pipeline.schema.gather(frame), predicted, level, rows.workers.threads)
        scored = Scored(frame, frame[pipeline.schema.target].to_numpy(), predicted, bounds[0], bounds[1])
        found.append((_evaluation(pipeline, reduce(add, sums), scored, level or LEVEL, metrics), scored))
    return found


def _evaluation(
    pipeline: Pipeline, total: _Sums, scored: Scored, level: float, metrics: Mapping[str, Metric]
) -> Evaluation:
    count = total.rows
    mse, mae, fourth, guess_mse, guess_mae = (total.sums / count).tolist()

    def r2(mse: float) -> float | None:
        return 1 - mse * count / total.spread if total.spread else None

    # The standard error of the mean squared error, carried through the square root.
    error = math.sqrt(max(fourth - mse * mse, 0) / (count - 1) / (4 * mse)) if count > 1 and mse else None
    inside = covered(scored.y, scored.lower, scored.upper)
    fingerprint = pipeline.training.fingerprint
    found = Evaluation(
        count,
        mse,
        math.sqrt(mse),
        mae,
        r2(mse),
        error,
        None if np.isnan(scored.lower).all() else float(inside.mean()),
        level,
        {"mse": guess_mse, "rmse": math.sqrt(guess_mse), "mae": guess_mae, "r2": r2(guess_mse)},
        {name: float(metric(scored.y, scored.predicted)) for name, metric in metrics.items()},
        seen_share=fingerprint.seen_share(total.agreement, count) if fingerprint else 0.0,
    )
    if pipeline.training.loss != "relative" or not len(scored.y):
        return found
    error, within, ratio = percent_errors(scored.predicted, scored.y)
    return replace(found, median_percent_error=error, within_10_percent=within, median_ratio=ratio)


def covered(y: Array, lower: Array, upper: Array) -> Array:
    slack = 1e-12 * abs(y)  # an exact fit has ranges as narrow as rounding
    return (lower - slack <= y) & (y <= upper + slack)


def percent_errors(predicted: Array, price: Array) -> tuple[float, float, float]:
    """The median percentage error, the share within 10%, and the median ratio. Every price must be above 0."""
    miss = abs(predicted - price) / price
    return float(100 * np.median(miss)), float(within_10_percent(miss).mean()), float(np.median(predicted / price))


def within_10_percent(miss: Array) -> Array:
    return miss <= 0.1 + 1e-12  # exactly 10% counts, however it was rounded
