"""Scoring a model on rows whose targets are known.

Each batch of rows gives a few sums, which merge, so the errors are exact for a table of any size.
A sample of the rows is kept beside them, for figures and for whatever needs a median.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.measures import covered, percent_errors
from ridgepole.arrays import Array, exact_center
from ridgepole.features.columns.roles import Roles
from ridgepole.features.columns.schema import Raw
from ridgepole.features.labelled import Labelled, own_copy
from ridgepole.features.splitting.sides import ROW, sampled
from ridgepole.pipeline.fingerprint import row_hashes
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation
from ridgepole.settings import LEVEL

MANY_SEEN = 0.3  # a share of training rows that makes an error noticeably too good

Metric = Callable[[Array, Array], float]
"""A user's own metric: a function of the true values and the predictions."""

Sides = Callable[[pl.DataFrame], Sequence[Array]]
"""A function from a frame to a mask of its rows for each side of a split."""


@dataclass(frozen=True)
class Scored:
    """Rows with their predictions: all of them, or a sample of a few million cells."""

    # Typed, under the model's column names. Its column `split.ROW` is each row's position.
    frame: pl.DataFrame
    y: Array
    predicted: Array
    lower: Array  # NaN where there is no range
    upper: Array
    # These two are filled in for a report.
    roles: Roles = field(default_factory=Roles)  # of the table that the rows are from
    # The identifiers of the rows with the largest residuals, by position and then by column.
    identifiers: dict[int, dict[str, str]] = field(default_factory=dict)

    def __getitem__(self, kept: Array) -> "Scored":
        """The rows that a mask marks."""
        if kept.all():
            return self
        return replace(
            self,
            frame=self.frame.filter(kept),
            y=self.y[kept],
            predicted=self.predicted[kept],
            lower=self.lower[kept],
            upper=self.upper[kept],
        )


def score(
    pipeline: Pipeline, rows: Labelled, level: float, metrics: Mapping[str, Metric]
) -> tuple[Evaluation, Scored]:
    """The errors on all of `rows`, and a sample of them with ranges at `level`."""
    return _score(pipeline, rows, metrics, None, [_SideToScore(rows.share, level)])[0]


def score_split(
    pipeline: Pipeline, rows: Labelled, metrics: Mapping[str, Metric], sides: Sides, tested: bool
) -> list[tuple[Evaluation, Scored]]:
    """Score the training rows and, if some rows are `tested`, those too, in one pass."""
    training_share = 1.0 if rows.share == 1 else rows.share / 3
    requests = [_SideToScore(training_share, level=None)]
    if tested:
        test_rows = max(rows.count - pipeline.training.rows, 1)
        requests.append(_SideToScore(rows.share * rows.count / test_rows, LEVEL))
    return _score(pipeline, rows, metrics, sides, requests)


def fingerprint_agreement(pipeline: Pipeline, raw: Raw, y: Array) -> Array:
    """Two sums which, added over a table's batches, tell how many of its rows were trained on."""
    fingerprint = pipeline.training.fingerprint
    if not fingerprint:
        return np.zeros(2)
    hashes = row_hashes(pipeline.encoder.encode(raw), pipeline.target.forward(y))
    return fingerprint.agreement(hashes)


class _SideToScore(NamedTuple):
    """What is wanted of one side of a split."""

    share: float  # of its rows, to keep as a sample
    level: float | None  # of their ranges; None for no ranges


@dataclass(frozen=True)
class _Sums:
    """All that the errors need to know of some rows. Adding two of these merges their rows."""

    rows: int
    mean: float  # of y
    variation: float  # Σ (y − mean)²
    errors: Array  # Σ error², Σ |error|, Σ error⁴
    baseline_errors: Array  # Σ error², Σ |error|, of always guessing the training mean
    agreement: Array  # with the training rows' fingerprint

    @staticmethod
    def of(y: Array, predicted: Array, training_mean: float, agreement: Array) -> "_Sums":
        errors = abs(predicted - y)
        baseline = abs(y - training_mean)
        with np.errstate(over="ignore"):
            squares = errors**2
            error_sums = np.array([squares.sum(), errors.sum(), (squares**2).sum()])
            baseline_sums = np.array([(baseline**2).sum(), baseline.sum()])
        mean = float(exact_center(y)) if len(y) else 0.0
        variation = float(((y - mean) ** 2).sum())
        return _Sums(len(y), mean, variation, error_sums, baseline_sums, agreement)

    def __add__(self, other: "_Sums") -> "_Sums":
        rows = self.rows + other.rows
        gap = other.mean - self.mean
        other_share = other.rows / max(rows, 1)
        return _Sums(
            rows=rows,
            mean=self.mean + gap * other_share,
            variation=self.variation + other.variation + gap * gap * self.rows * other_share,
            errors=self.errors + other.errors,
            baseline_errors=self.baseline_errors + other.baseline_errors,
            agreement=self.agreement + other.agreement,
        )

    def r_squared(self, mse: float) -> float | None:
        """R² of predictions with this error. It is undefined for a constant target."""
        return 1 - mse * self.rows / self.variation if self.variation else None


class _SideRows(NamedTuple):
    """One side's rows in one batch."""

    sums: _Sums
    sample: pl.DataFrame
    predicted: Array  # for the sample


@dataclass(frozen=True)
class _Scorer:
    """Scores one batch. It is a class so that it can be sent to another process."""

    pipeline: Pipeline
    sides: Sides | None
    requests: Sequence[_SideToScore]
    threads: int

    def __call__(self, frame: pl.DataFrame) -> list[_SideRows]:
        pipeline = self.pipeline
        raw = pipeline.schema.gather(frame)
        y = frame[pipeline.schema.target].to_numpy()
        predicted = pipeline.predict(raw, self.threads)
        if self.sides is None:
            masks: Sequence[Array] = [np.ones(len(y), bool)]
            agreement = fingerprint_agreement(pipeline, raw, y)
        else:  # the split itself says which rows were trained on
            masks = self.sides(frame)
            agreement = np.zeros(2)

        batches = []
        for mask, request in zip(masks, self.requests, strict=True):
            rows = np.flatnonzero(mask)
            sums = _Sums.of(y[rows], predicted[rows], pipeline.training.target_mean, agreement)
            kept = rows[sampled(frame[ROW].to_numpy()[rows], request.share)]
            sample = frame if len(kept) == len(y) else own_copy(frame[kept])
            batches.append(_SideRows(sums, sample, predicted[kept]))
        return batches


def _score(
    pipeline: Pipeline,
    rows: Labelled,
    metrics: Mapping[str, Metric],
    sides: Sides | None,
    requests: Sequence[_SideToScore],
) -> list[tuple[Evaluation, Scored]]:
    threads = rows.workers.threads
    scorer = _Scorer(pipeline, sides, requests, threads if rows.whole else 1)
    batches_by_side = zip(*rows.map(scorer, "Testing"), strict=True)
    results = []
    for batches, request in zip(batches_by_side, requests, strict=True):
        scored = _sample(pipeline, batches, request.level, threads)
        sums = reduce(add, (batch.sums for batch in batches))
        evaluation = _evaluation(pipeline, sums, scored, request.level or LEVEL, metrics)
        results.append((evaluation, scored))
    return results


def _sample(
    pipeline: Pipeline, batches: Sequence[_SideRows], level: float | None, threads: int
) -> Scored:
    """The batches' samples as one, with ranges if a level is given."""
    frame = pl.concat(batch.sample for batch in batches)
    predicted = np.concatenate([batch.predicted for batch in batches])
    if level:
        lower, upper = pipeline.around(pipeline.schema.gather(frame), predicted, level, threads)
    else:
        lower, upper = np.full((2, frame.height), np.nan)
    return Scored(frame, frame[pipeline.schema.target].to_numpy(), predicted, lower, upper)


def _evaluation(
    pipeline: Pipeline, sums: _Sums, scored: Scored, level: float, metrics: Mapping[str, Metric]
) -> Evaluation:
    mse, mae, fourth_moment = (sums.errors / sums.rows).tolist()
    baseline_mse, baseline_mae = (sums.baseline_errors / sums.rows).tolist()
    has_ranges = not np.isnan(scored.lower).all()
    inside = covered(scored.y, scored.lower, scored.upper)
    fingerprint = pipeline.training.fingerprint
    evaluation = Evaluation(
        rows=sums.rows,
        mse=mse,
        rmse=math.sqrt(mse),
        mae=mae,
        r2=sums.r_squared(mse),
        rmse_error=_rmse_standard_error(mse, fourth_moment, sums.rows),
        coverage=float(inside.mean()) if has_ranges else None,
        level=level,
        baseline={
            "mse": baseline_mse,
            "rmse": math.sqrt(baseline_mse),
            "mae": baseline_mae,
            "r2": sums.r_squared(baseline_mse),
        },
        metrics={name: float(own(scored.y, scored.predicted)) for name, own in metrics.items()},
        seen_share=fingerprint.seen_share(sums.agreement, sums.rows) if fingerprint else 0.0,
    )
    if pipeline.training.loss != "relative" or not len(scored.y):
        return evaluation
    return replace(evaluation, **percent_errors(scored.predicted, scored.y)._asdict())


def _rmse_standard_error(mse: float, fourth_moment: float, rows: int) -> float | None:
    """The standard error of the mean squared error, carried through the square root."""
    if rows <= 1 or not mse:
        return None
    variance_of_mse = max(fourth_moment - mse * mse, 0) / (rows - 1)
    return math.sqrt(variance_of_mse / (4 * mse))
