"""Prediction intervals and quantiles, from the scores that `calibrate.py` measured.

A bound is the prediction plus a quantile of the scores, times the error size of the new row.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.features.columns.levels import Levels
from ridgepole.pipeline.ranges.variance import VarianceFeatures, rows_known

MOST_LOG_WIDTH = 15.0  # keeps a bound finite
FEWEST_IN_A_TAIL = 10  # to give the lower and the upper side quantiles of their own
STRATUM_ROWS = 75  # at least, so that each stratum has a few rows in either tail
MOST_STRATA = 10
TAIL = 0.05  # the share at which strata are compared
DIFFERENT = 2.5  # standard deviations, by which they must differ


class Placed(NamedTuple):
    """New rows, as far as their errors go."""

    predicted: Array
    scaled: Array  # the same, on the scale of the errors
    size: Array  # of the error that is expected
    doubt: Array | None  # the standard deviation that a forecast adds


@dataclass(frozen=True)
class Strata:
    """The scores of each stretch of predictions, from the lowest to the highest.

    A small count's errors have another shape than a large one's, which no one size can express.
    """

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
        chi_square = independent * misses.var(axis=1).sum() / (TAIL * (1 - TAIL))
        degrees_of_freedom = 2 * (count - 1)
        if not chi_square > degrees_of_freedom + DIFFERENT * np.sqrt(2 * degrees_of_freedom):
            return None
        return Strata(np.median(predicted[rows], axis=1), np.sort(scores[rows], axis=1))


@dataclass(frozen=True)
class Intervals:
    features: VarianceFeatures
    weights: Annotated[Array, "float64 features"]
    scores: Annotated[Array, "float64 rows"]  # each held-out error over its size, sorted
    independent: float  # how many rows those are worth: fewer, if a group's rows err together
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

    def place(
        self, batch: Batch, beyond: Array, doubt: Array | None, levels: tuple[Levels, ...]
    ) -> Placed:
        """`batch.y` holds the predictions, and `beyond` how far each value is outside its range."""
        predicted = np.log(np.maximum(batch.y, 1e-300)) if self.logged else batch.y
        design = self.features(batch, predicted, rows_known(levels, batch))
        size = np.exp(np.einsum("rs,s->r", design, self.weights))
        # No error was measured outside the training range, so a range widens with the distance.
        # It does so more slowly for a ratio, which already grows with its prediction.
        farthest = np.minimum(beyond.max(axis=1, initial=0), 1e12)
        size *= 1 + (np.log1p(farthest) if self.logged else farthest)
        if self.never_negative and not self.logged and self.features.knots[-1] > 0:
            size *= np.maximum(predicted / self.features.knots[-1], 1)
        return Placed(batch.y, predicted, size, doubt)

    def bounds(self, rows: Placed, level: float) -> Array:
        """(2, rows): two quantiles, moved out if need be to hold the prediction."""
        if self.shortfall(level):
            return np.full((2, len(rows.size)), np.nan)
        lower = (1 - level) / 2
        upper = (1 + level) / 2
        if self.independent * lower >= FEWEST_IN_A_TAIL or self.strata:
            below = np.minimum(self._score(rows, lower), 0)
            above = np.maximum(self._score(rows, upper), 0)
        else:
            above = self._sizes[self._rank(level, len(self.scores)) - 1]
            below = -above
        return np.array([self._value(rows, below, lower), self._value(rows, above, upper)])

    def quantiles(self, rows: Placed, shares: Sequence[float]) -> Array:
        """(shares, rows). Each step from a share to a value only rises, so they never cross."""
        return np.array([self._quantile(rows, share) for share in shares])

    def _quantile(self, rows: Placed, share: float) -> Array:
        if self.shortfall(max(share, 1 - share)):
            return np.full(len(rows.size), np.nan)
        return self._value(rows, self._score(rows, share), share)

    @cached_property
    def _sizes(self) -> Array:
        return np.sort(abs(self.scores))

    def _score(self, rows: Placed, share: float) -> Array:
        """The score that a new row's stays under at this rate."""
        pooled = self._among(self.scores, share)
        if not self.strata:
            return pooled
        own = self._among(self.strata.scores.T, share)
        rows_beyond = self.strata.scores.shape[1] * min(share, 1 - share)
        if rows_beyond < 1:  # too far out for any one stratum to show
            own = np.maximum(own, pooled) if share > 0.5 else np.minimum(own, pooled)
        place = np.interp(rows.scaled, self.strata.middles, np.arange(len(own)))
        left = np.minimum(np.fmax(place, 0).astype(int), len(own) - 2)
        return (left + 1 - place) * own[left] + (place - left) * own[left + 1]

    def _among(self, scores: Array, share: float) -> Array:
        """That quantile of some sorted scores."""
        if share == 0.5:
            return np.median(scores, axis=0)
        rank = self._rank(max(share, 1 - share), len(scores))
        return scores[rank - 1 if share > 0.5 else -rank]

    def _rank(self, level: float, count: int) -> int:
        """The rank of the score that a new one stays within at this rate.

        It is a little past that share of the `count`, which leaves room for the new score itself.
        """
        one_more = len(self.scores) / self.independent
        return min(math.ceil(round(level * (count + one_more), 9)), count)

    def _value(self, rows: Placed, score: Array, share: float) -> Array:
        """From a score to a value in the target's units."""
        error = score * rows.size
        if rows.doubt is not None:  # independent errors add in their squares, here with signs
            added = NormalDist().inv_cdf(share) * rows.doubt
            squares = error * abs(error) + added * abs(added)
            error = np.where(added == 0, error, np.sign(squares) * np.sqrt(abs(squares)))
        if self.logged:
            return rows.predicted * np.exp(np.minimum(error, MOST_LOG_WIDTH))
        if not self.never_negative:
            return rows.predicted + error
        holds = self.holds_prediction and share < 0.5
        return np.maximum(rows.predicted + error, np.minimum(rows.predicted, 0) if holds else 0)
