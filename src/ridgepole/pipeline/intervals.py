"""Prediction intervals and quantiles, by conformal prediction on errors from rows that the fit did not see.

A log-linear model of those errors' size says where the model is less sure. An interval is the prediction plus
quantiles of error over size, times the new row's size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np

from ridgepole.arrays import Array, evenly, scramble
from ridgepole.features.batch import Batch
from ridgepole.features.columns.levels import Levels
from ridgepole.features.split import fold_edges, folds_of
from ridgepole.pipeline.variance import VarianceFeatures, choose_features, rows_known

MOST_ROWS = 10_000  # fix a 90% interval's coverage to a third of a point
FEWEST_FOR_SIZES = 40  # with fewer rows, every interval has one width
LEAST_SIZE, MOST_SURPRISE = 0.02, 10.0  # an error counts as this much of the typical one, and at most this of its own
SCORING_STEPS, DAMPING = 12, 0.8  # enough to converge, without the overshoot of full steps
MOST_LOG_WIDTH = 15.0  # keeps a bound finite
FEWEST_IN_A_TAIL = 10  # to give the lower and the upper side quantiles of their own
STRATUM_ROWS, MOST_STRATA = 75, 10  # each stratum then has a few rows in either tail
TAIL, DIFFERENT = 0.05, 2.5  # the share at which strata are compared; and standard deviations by which they must differ


class Placed(NamedTuple):
    """New rows, as far as their errors go."""

    predicted: Array
    scaled: Array  # the same, on the scale of the errors
    size: Array
    doubt: Array | None


@dataclass(frozen=True)
class Strata:
    """The scores of each stretch of predictions. A small count's errors have another shape than a large one's."""

    middles: Annotated[Array, "float64 strata"]
    scores: Annotated[Array, "float64 strata rows"]  # sorted

    def __post_init__(self) -> None:
        if not self.scores.size or len(self.middles) < 2:
            raise ValueError("the strata have no rows")

    @staticmethod
    def of(scores: Array, predicted: Array, independent: float) -> "Strata | None":
        """None unless they differ in how often they pass the pooled quantiles."""
        count = min(int(independent) // STRATUM_ROWS, MOST_STRATA)
        if count < 2:
            return None
        rows = np.argsort(predicted, kind="stable")[len(scores) % count :].reshape(count, -1)
        low, high = np.quantile(scores, [TAIL, 1 - TAIL])
        misses = np.array([(scores[rows] < low).mean(axis=1), (scores[rows] > high).mean(axis=1)])
        chi_square, freedom = independent * misses.var(axis=1).sum() / (TAIL * (1 - TAIL)), 2 * (count - 1)
        differ = chi_square > freedom + DIFFERENT * np.sqrt(2 * freedom)
        return Strata(np.median(predicted[rows], axis=1), np.sort(scores[rows], axis=1)) if differ else None


@dataclass(frozen=True)
class Intervals:
    features: VarianceFeatures
    weights: Annotated[Array, "float64 features"]
    scores: Annotated[Array, "float64 rows"]  # each held-out error over its size, sorted
    independent: float  # how many independent rows those are worth: fewer, if a group's rows err together
    never_negative: bool  # of the training targets
    logged: bool = False  # errors and the knots of predictions are those of logarithms
    holds_prediction: bool = True  # even one below zero; format 1 cut such a range off at zero
    strata: Strata | None = None

    def __post_init__(self) -> None:
        if not 0 < self.independent <= len(self.scores):
            raise ValueError("the intervals have no rows")

    def shortfall(self, level: float, what: str = "") -> str | None:
        """Why there is no range at this level, or no `what`, if there is none."""
        needed = math.ceil(round(level / (1 - level), 9))
        if needed <= len(self.scores):
            return None
        what = what or f"A {100 * level:g}% range"
        return f"{what} needs {needed:,} rows that the fit did not see, not {len(self.scores):,}."

    def place(self, batch: Batch, beyond: Array, doubt: Array | None, levels: tuple[Levels, ...]) -> Placed:
        """`batch.y` holds the predictions. `doubt` is the standard deviation that a forecast adds to their errors."""
        predicted = np.log(np.maximum(batch.y, 1e-300)) if self.logged else batch.y
        size = np.exp(np.einsum("rs,s->r", self.features(batch, predicted, rows_known(levels, batch)), self.weights))
        # No error was ever measured outside the training range, so the range widens with the distance.
        farthest = np.minimum(beyond.max(axis=1, initial=0), 1e12)
        size *= 1 + (np.log1p(farthest) if self.logged else farthest)  # a ratio already grows with its prediction
        if self.never_negative and not self.logged and self.features.knots[-1] > 0:
            size *= np.maximum(predicted / self.features.knots[-1], 1)
        return Placed(batch.y, predicted, size, doubt)

    def bounds(self, rows: Placed, level: float) -> Array:
        """(2, rows): two quantiles, moved out if need be to hold the prediction."""
        if self.shortfall(level):
            return np.full((2, len(rows.size)), np.nan)
        shares = ((1 - level) / 2, (1 + level) / 2)
        if self.independent * shares[0] >= FEWEST_IN_A_TAIL or self.strata:
            below, above = np.minimum(self._score(rows, shares[0]), 0), np.maximum(self._score(rows, shares[1]), 0)
        else:
            above = self._sizes[self._rank(level, len(self.scores)) - 1]
            below = -above
        return np.array([self._value(rows, below, shares[0]), self._value(rows, above, shares[1])])

    def quantiles(self, rows: Placed, shares: Sequence[float]) -> Array:
        """(shares, rows). Each step from a share to a value only rises, so they never cross."""
        none = np.full(len(rows.size), np.nan)
        return np.array(
            [none if self.shortfall(max(p, 1 - p)) else self._value(rows, self._score(rows, p), p) for p in shares]
        )

    @cached_property
    def _sizes(self) -> Array:
        return np.sort(abs(self.scores))

    def _score(self, rows: Placed, share: float) -> Array:
        """The score that a new row's stays under at this rate."""
        pooled = self._among(self.scores, share)
        if not self.strata:
            return pooled
        own = self._among(self.strata.scores.T, share)
        if self.strata.scores.shape[1] * min(share, 1 - share) < 1:  # too far out for any one stratum to show
            own = np.maximum(own, pooled) if share > 0.5 else np.minimum(own, pooled)
        place = np.interp(rows.scaled, self.strata.middles, np.arange(len(own)))
        left = np.minimum(np.fmax(place, 0).astype(int), len(own) - 2)
        return (left + 1 - place) * own[left] + (place - left) * own[left + 1]

    def _among(self, scores: Array, share: float) -> Array:
        rank = self._rank(max(share, 1 - share), len(scores))
        return np.median(scores, axis=0) if share == 0.5 else scores[rank - 1 if share > 0.5 else -rank]

    def _rank(self, level: float, count: int) -> int:
        """Of the score that a new one stays within at this rate: a little past that share, for the new one itself."""
        return min(math.ceil(round(level * (count + len(self.scores) / self.independent), 9)), count)

    def _value(self, rows: Placed, score: Array, share: float) -> Array:
        error = score * rows.size
        if rows.doubt is not None:  # independent errors add in their squares, which here keep their signs
            added = NormalDist().inv_cdf(share) * rows.doubt
            squares = error * abs(error) + added * abs(added)
            error = np.where(added == 0, error, np.sign(squares) * np.sqrt(abs(squares)))
        if self.logged:
            return rows.predicted * np.exp(np.minimum(error, MOST_LOG_WIDTH))
        if not self.never_negative:
            return rows.predicted + error
        holds = self.holds_prediction and share < 0.5
        return np.maximum(rows.predicted + error, np.minimum(rows.predicted, 0) if holds else 0)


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
    features = choose_features(validation, predicted, sizes, levels)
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
    independent = _independent(scores, validation)
    strata = Strata.of(scores, predicted, independent)
    return Intervals(features, weights, np.sort(scores), independent, never_negative, strata=strata)


def _independent(errors: Array, rows: Batch) -> float:
    """The effective sample size for a quantile of the errors' size: the rows, over their groups' design effect."""
    if rows.group is None:
        return float(len(errors))
    _, group, counts = np.unique(rows.group, return_inverse=True, return_counts=True)
    ranks = abs(errors).argsort().argsort() - (len(errors) - 1) / 2
    effect = (np.bincount(group, ranks) ** 2).sum() / (ranks @ ranks or 1)
    return float(len(errors) / np.clip(effect, 1, counts @ counts / len(errors)))
