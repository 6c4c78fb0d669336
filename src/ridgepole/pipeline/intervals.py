"""Prediction intervals, by conformal prediction on errors from rows that the fit did not see.

A log-linear model of those errors' size says where the model is less sure. An interval is the prediction plus
quantiles of error over size, times the new row's size.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.levels import Levels
from ridgepole.features.matrix import Batch

MOST_ROWS = 10_000  # fix a 90% interval's coverage to a third of a point
FEWEST_FOR_SIZES = 40  # with fewer rows, every interval has one width
MOST_COLUMNS, MOST_LEVELS, LEVELS_EACH, LEVEL_ROWS = 40, 100, 20, 20  # variance features, which cost every prediction
PREDICTION_KNOTS = (0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)  # quantiles; errors change fastest at the ends
COLUMN_KNOTS = (0.01, 0.33, 0.67, 0.99)
LEAST_SIZE, MOST_SURPRISE = 0.02, 10.0  # an error counts as this much of the typical one, and at most this of its own
SCORING_STEPS, DAMPING = 12, 0.8  # enough to converge, without the overshoot of full steps
PREDICTION_PENALTY, COLUMN_PENALTY = 3.0, 30.0  # in rows
FEWEST_IN_A_TAIL = 10  # to give the lower and the upper side quantiles of their own


@dataclass(frozen=True)
class VarianceFeatures:
    """What about a row may go with a large error, each from 0 to 1."""

    knots: Annotated[Array, "float64 knots"]  # of the prediction
    columns: Annotated[Array, "int64 columns"]
    column_knots: Annotated[Array, "float64 4 columns"]
    common: Annotated[Array, "int64 2 levels"]  # a category, and one of its common levels

    def __call__(self, batch: Batch, predicted: Array, levels: tuple[Levels, ...], own: int = 0) -> Array:
        """`own` is 1 for training rows, whose levels were each seen once less when they were held out."""
        numbers = batch.numbers[:, self.columns]
        seen = [np.append(level.counts - own, 0)[batch.codes[:, j]] for j, level in enumerate(levels)]
        return np.column_stack(
            [
                np.ones(len(batch)),
                *_ramps(predicted, self.knots),
                *_ramps(numbers, self.column_knots),
                batch.codes[:, self.common[0]] == self.common[1],
                *(1 / np.sqrt(1 + count) for count in seen),
            ]
        )

    def penalties(self, count: int) -> Array:
        return np.concatenate(
            [
                [1e-6],
                np.full(len(self.knots) - 1, PREDICTION_PENALTY),
                np.full(count - len(self.knots), COLUMN_PENALTY),
            ]
        )


def _ramps(values: Array, knots: Array) -> list[Array]:
    """For each pair of neighbouring knots: 0 below them, 1 above them, and a line between."""
    return [(np.clip(values, a, b) - a) / np.where(b > a, b - a, 1) for a, b in pairwise(knots)]


@dataclass(frozen=True)
class Intervals:
    features: VarianceFeatures
    weights: Annotated[Array, "float64 features"]
    scores: Annotated[Array, "float64 rows"]  # each held-out error over its size, sorted
    positive: bool  # every training target was above 0

    def shortfall(self, level: float) -> str | None:
        """Why there is no range at this level, if there is none."""
        if _rank(len(self.scores), level) <= len(self.scores):
            return None
        needed = math.ceil(round(level / (1 - level), 9))
        return f"A {100 * level:g}% range needs {needed:,} rows that the fit did not see, not {len(self.scores):,}."

    def around(
        self, batch: Batch, predicted: Array, beyond: Array, levels: tuple[Levels, ...], level: float
    ) -> tuple[Array, Array]:
        scores, count = self.scores, len(self.scores)
        if self.shortfall(level):
            return np.full(len(batch), np.nan), np.full(len(batch), np.nan)
        if count * (1 - level) / 2 >= FEWEST_IN_A_TAIL:
            rank = _rank(count, (1 + level) / 2)
            below, above = min(scores[count - rank], 0), max(scores[rank - 1], 0)
        else:
            above = np.sort(abs(scores))[_rank(count, level) - 1]
            below = -above
        size = np.exp(np.einsum("rs,s->r", self.features(batch, predicted, levels), self.weights))
        # No error was ever measured outside the training range, so the range widens with the distance.
        size *= 1 + np.minimum(beyond.max(axis=1, initial=0), 1e12)
        if self.positive and self.features.knots[-1] > 0:
            size *= np.maximum(predicted / self.features.knots[-1], 1)
        lower, upper = predicted + below * size, predicted + above * size
        return (np.maximum(lower, 0), np.maximum(upper, 0)) if self.positive else (lower, upper)


def _rank(count: int, level: float) -> int:
    return math.ceil(round((count + 1) * level, 9))


def calibrate(validation: Batch, predicted: Array, levels: tuple[Levels, ...], positive: bool, own: int) -> Intervals:
    known = np.flatnonzero(np.isfinite(predicted))
    known = known[evenly(len(known), MOST_ROWS)]
    validation, predicted = validation[known], predicted[known]
    errors = validation.y - predicted
    typical = float(abs(errors).mean()) if len(errors) else 0.0
    none = np.zeros(0, np.int64)
    if len(errors) < FEWEST_FOR_SIZES or typical == 0:
        features = VarianceFeatures(
            np.array([predicted.max(initial=0)]), none, np.zeros((4, 0)), np.zeros((2, 0), np.int64)
        )
        return Intervals(features, np.zeros(1 + len(levels)), np.sort(errors), positive)
    sizes = abs(errors) / typical + LEAST_SIZE
    features = _choose_features(validation, predicted, sizes, levels)
    design = features(validation, predicted, levels, own)
    # Fisher scoring for the scale of a Laplace distribution, whose information matrix never changes.
    penalty, weights = features.penalties(design.shape[1]), np.zeros(design.shape[1])
    inverse = np.linalg.inv(design.T @ design + np.diag(penalty))
    for _ in range(SCORING_STEPS):
        surprise = np.minimum(sizes * np.exp(-(design @ weights)), MOST_SURPRISE) - 1
        weights += DAMPING * inverse @ (surprise @ design - penalty * weights)
    # Each row is scored by the size that it would have been given had it been left out of that fit too.
    leverage = np.minimum((design @ inverse * design).sum(axis=1), 0.5)
    left_out = design @ weights - leverage / (1 - leverage) * surprise
    return Intervals(features, weights, np.sort(errors * np.exp(-left_out)), positive)


def _choose_features(validation: Batch, predicted: Array, sizes: Array, levels: tuple[Levels, ...]) -> VarianceFeatures:
    some = evenly(len(sizes), 2000)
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
        for code, count in enumerate(level.counts[:LEVELS_EACH].tolist())
        if count >= LEVEL_ROWS
    ]
    return VarianceFeatures(
        knots, columns, ordered[at], np.array(sorted(common)[:MOST_LEVELS], np.int64).reshape(-1, 3).T[1:].copy()
    )
