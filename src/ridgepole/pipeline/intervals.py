"""Prediction intervals, by conformal prediction on errors from rows that the fit did not see.

A log-linear model of those errors' size says where the model is less sure. An interval is the prediction plus
quantiles of error over size, times the new row's size.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly, scramble
from ridgepole.features.levels import Levels
from ridgepole.features.matrix import Batch
from ridgepole.features.split import fold_edges, folds_of

MOST_ROWS = 10_000  # fix a 90% interval's coverage to a third of a point
FEWEST_FOR_SIZES = 40  # with fewer rows, every interval has one width
MOST_COLUMNS, MOST_LEVELS, LEVELS_EACH, LEVEL_ROWS = 40, 100, 20, 20  # variance features, which cost every prediction
PREDICTION_KNOTS = (0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)  # quantiles; errors change fastest at the ends
COLUMN_KNOTS, KNOT_ROWS = (0.01, 0.33, 0.67, 0.99), 2000  # quantiles, and enough rows to place the outer ones
LEAST_SIZE, MOST_SURPRISE = 0.02, 10.0  # an error counts as this much of the typical one, and at most this of its own
SCORING_STEPS, DAMPING = 12, 0.8  # enough to converge, without the overshoot of full steps
PREDICTION_PENALTY, COLUMN_PENALTY = 3.0, 30.0  # in rows
MOST_LOG_WIDTH = 15.0  # keeps a bound finite
FEWEST_IN_A_TAIL = 10  # to give the lower and the upper side quantiles of their own


@dataclass(frozen=True)
class VarianceFeatures:
    """What about a row may go with a large error, each from 0 to 1."""

    knots: Annotated[Array, "float64 knots"]  # of the prediction
    columns: Annotated[Array, "int64 columns"]
    column_knots: Annotated[Array, "float64 4 columns"]
    common: Annotated[Array, "int64 2 levels"]  # a category, and one of its common levels

    def __call__(self, batch: Batch, predicted: Array, level_rows: Array) -> Array:
        """C-ordered whatever the number of rows, so that a row's sum is taken in one order in any batch."""
        parts = [
            np.ones(len(batch)),
            *_ramps(predicted, self.knots),
            *_ramps(batch.numbers[:, self.columns], self.column_knots),
            batch.codes[:, self.common[0]] == self.common[1],
            1 / np.sqrt(1 + level_rows),
        ]
        return np.ascontiguousarray(np.column_stack(parts))

    def penalties(self, count: int) -> Array:
        return np.concatenate(
            [[1e-6], np.full(len(self.knots) - 1, PREDICTION_PENALTY), np.full(count - len(self.knots), COLUMN_PENALTY)]
        )


def rows_known(levels: tuple[Levels, ...], batch: Batch, left_out: bool = False) -> Array:
    """(rows, categories): the training rows behind each row's level. One that was `left_out` took its fold with it."""
    known = np.empty(batch.places.shape)
    for j, (category, places) in enumerate(zip(levels, batch.places.T, strict=True)):
        known[:, j] = category.known(places, batch.fold if left_out else None)
    return known


def _ramps(values: Array, knots: Array) -> list[Array]:
    """For each pair of neighbouring knots: 0 below them, 1 above them, and a line between."""
    return [(np.clip(values, a, b) - a) / np.where(b > a, b - a, 1) for a, b in pairwise(knots)]


@dataclass(frozen=True)
class Intervals:
    features: VarianceFeatures
    weights: Annotated[Array, "float64 features"]
    scores: Annotated[Array, "float64 rows"]  # each held-out error over its size, sorted
    independent: float  # how many independent rows those are worth: fewer, if a group's rows err together
    never_negative: bool  # of the training targets
    logged: bool = False  # errors and the knots of predictions are those of logarithms
    holds_prediction: bool = True  # even one below zero; format 1 cut such a range off at zero

    def __post_init__(self) -> None:
        if not 0 < self.independent <= len(self.scores):
            raise ValueError("the intervals have no rows")

    def shortfall(self, level: float) -> str | None:
        """Why there is no range at this level, if there is none."""
        needed = math.ceil(round(level / (1 - level), 9))
        if needed <= len(self.scores):
            return None
        return f"A {100 * level:g}% range needs {needed:,} rows that the fit did not see, not {len(self.scores):,}."

    def around(
        self, batch: Batch, beyond: Array, doubt: Array | None, levels: tuple[Levels, ...], level: float
    ) -> tuple[Array, Array]:
        """`batch.y` holds the predictions. `doubt` is the standard deviation that a forecast adds to their errors."""
        predicted = np.log(np.maximum(batch.y, 1e-300)) if self.logged else batch.y
        scores, count = self.scores, len(self.scores)
        if self.shortfall(level):
            return np.full(len(batch), np.nan), np.full(len(batch), np.nan)
        if self.independent * (1 - level) / 2 >= FEWEST_IN_A_TAIL:
            rank = self._rank((1 + level) / 2)
            below, above = min(scores[count - rank], 0), max(scores[rank - 1], 0)
        else:
            above = np.sort(abs(scores))[self._rank(level) - 1]
            below = -above
        size = np.exp(np.einsum("rs,s->r", self.features(batch, predicted, rows_known(levels, batch)), self.weights))
        # No error was ever measured outside the training range, so the range widens with the distance.
        farthest = np.minimum(beyond.max(axis=1, initial=0), 1e12)
        size *= 1 + (np.log1p(farthest) if self.logged else farthest)  # a ratio already grows with its prediction
        if self.never_negative and not self.logged and self.features.knots[-1] > 0:
            size *= np.maximum(predicted / self.features.knots[-1], 1)
        down, up = -below * size, above * size
        if doubt is not None:
            down, up = (np.hypot(side, NormalDist().inv_cdf((1 + level) / 2) * doubt) for side in (down, up))
        if self.logged:
            return batch.y * np.exp(-down), batch.y * np.exp(np.minimum(up, MOST_LOG_WIDTH))
        floor = (np.minimum(predicted, 0) if self.holds_prediction else 0) if self.never_negative else -np.inf
        return np.maximum(predicted - down, floor), np.maximum(predicted + up, 0 if self.never_negative else -np.inf)

    def _rank(self, level: float) -> int:
        """Of the score that a new one stays within at this rate: a little past that share, for the new one itself."""
        count = len(self.scores)
        return min(math.ceil(round(level * (count + count / self.independent), 9)), count)


def calibrate(
    validation: Batch, predicted: Array, level_rows: Array, levels: tuple[Levels, ...], never_negative: bool
) -> Intervals:
    """From held-out predictions. `level_rows` is what the fits that made them knew of each row's levels."""
    some = evenly(len(validation), MOST_ROWS)
    validation, predicted, level_rows = validation[some], predicted[some], level_rows[some]
    errors = validation.y - predicted
    typical = float(abs(errors).mean())
    if len(errors) < FEWEST_FOR_SIZES or typical == 0:
        none = np.zeros(0, np.int64)
        features = VarianceFeatures(np.array([predicted.max(initial=0)]), none, np.zeros((4, 0)), none.reshape(2, 0))
        return Intervals(
            features, np.zeros(1 + len(levels)), np.sort(errors), _independent(errors, validation), never_negative
        )
    sizes = abs(errors) / typical + LEAST_SIZE
    features = _choose_features(validation, predicted, sizes, levels)
    design = features(validation, predicted, level_rows)
    # Fisher scoring for the scale of a Laplace distribution, whose information matrix never changes.
    penalty = features.penalties(design.shape[1]) * len(errors) / _independent(errors, validation)
    key = scramble(validation.position, 0) if validation.group is None else validation.group
    fold = folds_of(key, fold_edges(key))  # afresh, since these rows may all be from one of the training folds
    folds = [np.flatnonzero(fold == k) for k in range(fold.max() + 1)]
    by_fold = [design[rows].T @ design[rows] for rows in folds]
    information, weights = sum(by_fold) + np.diag(penalty), np.zeros(design.shape[1])
    inverse = np.linalg.inv(information)
    for _ in range(SCORING_STEPS):
        surprise = np.minimum(sizes * np.exp(-(design @ weights)), MOST_SURPRISE) - 1
        weights += DAMPING * inverse @ (surprise @ design - penalty * weights)
    # Each row is scored by the size that it would have been given had its fold been left out of that fit too.
    scores = errors * np.exp(-(design @ weights))
    for rows, own in zip(folds, by_fold, strict=True) if len(folds) > 1 else ():
        scores[rows] *= np.exp(design[rows] @ np.linalg.solve(information - own, surprise[rows] @ design[rows]))
    return Intervals(features, weights, np.sort(scores), _independent(scores, validation), never_negative)


def _independent(errors: Array, rows: Batch) -> float:
    """The effective sample size for a quantile of the errors' size: the rows, over their groups' design effect."""
    if rows.group is None:
        return float(len(errors))
    _, group, counts = np.unique(rows.group, return_inverse=True, return_counts=True)
    ranks = abs(errors).argsort().argsort() - (len(errors) - 1) / 2
    effect = (np.bincount(group, ranks) ** 2).sum() / (ranks @ ranks or 1)
    return float(len(errors) / np.clip(effect, 1, counts @ counts / len(errors)))


def _choose_features(validation: Batch, predicted: Array, sizes: Array, levels: tuple[Levels, ...]) -> VarianceFeatures:
    some = evenly(len(sizes), KNOT_ROWS)
    numbers = validation.numbers[some]
    columns = np.arange(numbers.shape[1])
    if len(columns) > MOST_COLUMNS:
        centred = numbers - numbers.mean(axis=0)
        strength = abs(np.log(sizes[some]) @ centred) / np.maximum(abs(centred).sum(axis=0), 1e-300)
        columns = np.sort(np.argsort(-strength)[:MOST_COLUMNS])
    ordered = np.sort(numbers[:, columns], axis=0)
    at = (np.array(COLUMN_KNOTS) * len(ordered)).astype(int)
    knots = np.sort(predicted)[(np.array(PREDICTION_KNOTS) * (len(sizes) - 1)).astype(int)]
    common = [
        (-count, j, code)
        for j, level in enumerate(levels)
        for code, count in enumerate(level.counts[: min(level.own, LEVELS_EACH)].tolist())
        if count >= LEVEL_ROWS
    ]
    return VarianceFeatures(
        knots, columns, ordered[at], np.array(sorted(common)[:MOST_LEVELS], np.int64).reshape(-1, 3).T[1:].copy()
    )
