"""Errors on some rows: a summary for each batch, and a merge."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from ridgepole.features.labelled import SAMPLE_CELLS, Labelled
from ridgepole.features.matrix import Array, exact_center
from ridgepole.features.split import ROW, sampled
from ridgepole.pipeline.fitted import Pipeline, marks_of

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


@dataclass(frozen=True)
class Evaluation:
    rows: int
    mse: float
    rmse: float
    mae: float
    r2: float | None  # None for a single row
    rmse_error: float | None  # the standard error of `rmse`, from the luck of which rows these are
    coverage: float | None  # the share of rows inside their ranges
    level: float
    baseline: dict[str, float | None]  # the same errors for always guessing the training mean
    metrics: dict[str, float] = field(default_factory=dict)  # the user's own
    ratio_study: Any = None
    seen_share: float = 0.0  # about how many of these rows the model was trained on, as a share
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        found = asdict(self)
        return {key: value for key, value in found.items() if key != "ratio_study" or value is not None}


@dataclass(frozen=True)
class _Sums:
    rows: int
    mean: float  # of y
    spread: float  # Σ (y − mean)²
    sums: Array  # Σ error², Σ |error|, Σ error⁴, Σ (y − guess)², Σ |y − guess|, rows inside their range
    marks: Array  # the pipeline's marks that these rows bear

    def __add__(self, other: "_Sums") -> "_Sums":
        rows, gap = self.rows + other.rows, other.mean - self.mean
        share = other.rows / max(rows, 1)
        spread = self.spread + other.spread + gap * gap * self.rows * share
        return _Sums(rows, self.mean + gap * share, spread, self.sums + other.sums, np.union1d(self.marks, other.marks))


@dataclass(frozen=True)
class Scorer:
    """A frame → the sums over its rows, and those of its rows that are in the sample."""

    pipeline: Pipeline
    level: float | None  # None skips the ranges
    share: float
    threads: int = 1
    choose: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    def __call__(self, frame: pl.DataFrame) -> tuple[_Sums, Scored]:
        pipeline = self.pipeline
        frame = self.choose(frame) if self.choose else frame
        raw, y = pipeline.schema.gather(frame), frame[pipeline.schema.target].to_numpy()
        marks, covered = np.zeros(0), np.nan
        if self.level is None:
            predicted = pipeline.predict(raw, self.threads)
            lower = upper = np.full(len(y), np.nan)
        else:
            batch, predicted, lower, upper = pipeline.with_range(raw, self.level, self.threads)
            slack = 1e-12 * abs(y)  # an exact fit has ranges as narrow as rounding
            covered = np.nan if pipeline.shortfall(self.level) else ((lower - slack <= y) & (y <= upper + slack)).sum()
            if not self.choose:
                learned = y if pipeline.log_gain is None else np.log(np.maximum(y, 1e-300))
                marks = np.intersect1d(marks_of(batch, learned), pipeline.marks)
        with np.errstate(over="ignore"):
            squares, off = (predicted - y) ** 2, y - pipeline.about["target_mean"]
            sums = np.array(
                [
                    squares.sum(),
                    abs(predicted - y).sum(),
                    (squares**2).sum(),
                    (off**2).sum(),
                    abs(off).sum(),
                    covered,
                ]
            )
        mean = float(exact_center(y)) if len(y) else 0.0
        keep = sampled(frame[ROW].to_numpy(), self.share)
        kept = Scored(frame.filter(keep), y[keep], predicted[keep], lower[keep], upper[keep])
        return _Sums(len(y), mean, float(((y - mean) ** 2).sum()), sums, marks), kept


def score(
    pipeline: Pipeline,
    rows: Labelled,
    level: float,
    metrics: Mapping[str, Metric],
    choose: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
    ranges: bool = True,
    expected: int | None = None,
) -> tuple[Evaluation, Scored]:
    """Score the rows that `choose` keeps, of which there are about `expected`."""
    share = SAMPLE_CELLS / (len(rows.table.kinds) + 1) / (expected or rows.count)
    share = 1.0 if rows.share == 1 else share if ranges else share / 4
    threads = rows.workers.threads if rows.whole else 1
    sums, parts = zip(
        *rows.map(Scorer(pipeline, level if ranges else None, share, threads, choose), "Testing"), strict=True
    )
    total = reduce(add, sums)
    arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("y", "predicted", "lower", "upper"))
    scored = Scored(pl.concat([part.frame for part in parts]), *arrays)
    count = total.rows
    mse, mae, fourth, guess_mse, guess_mae, coverage = (total.sums / count).tolist()

    def r2(mse: float) -> float | None:
        if total.spread == 0:
            return None if count == 1 else float(mse <= 1e-24 * total.mean**2)
        return 1 - mse * count / total.spread

    # The standard error of the mean squared error, carried through the square root.
    error = math.sqrt(max(fourth - mse * mse, 0) / (count - 1) / (4 * mse)) if count > 1 and mse else None
    seen = len(total.marks) / max(len(np.unique(pipeline.marks)), 1) * pipeline.about["rows"] / count
    return Evaluation(
        count,
        mse,
        math.sqrt(mse),
        mae,
        r2(mse),
        error,
        None if math.isnan(coverage) else coverage,
        level,
        {"mse": guess_mse, "rmse": math.sqrt(guess_mse), "mae": guess_mae, "r2": r2(guess_mse)},
        {name: float(metric(scored.y, scored.predicted)) for name, metric in metrics.items()},
        seen_share=min(seen, 1.0),
    ), scored
