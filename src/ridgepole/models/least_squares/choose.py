"""Cross-validation of the penalties and the degree, from the folds' summaries alone."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.least_squares import wide
from ridgepole.models.least_squares.problem import (
    Holdout,
    Hyperparameters,
    LeastSquaresProblem,
    Solution,
)
from ridgepole.models.least_squares.solve import factor, squared_errors
from ridgepole.settings import LeastSquares
from ridgepole.workers import Workers

THREADED_TERMS = 64  # a smaller eigendecomposition is over before a thread has started

# Penalties run this far past the terms' own sizes, since products can be nearly dependent.
DECADES_BELOW = 10
DECADES_ABOVE = 3
MOST_DECADES = 50  # a longer path takes coarser steps

SHRINKS = (0.25, 1.0, 4.0, 16.0, 64.0, 1e4)  # in rows, from trusting each level to ignoring all
SHRINK_FOLDS = 2  # are enough to choose among shrinks that are four times apart

OVERFITTED = 2  # times the least error: two degrees in a row past this end the search
MOST_SLACK = 0.25  # of the least error; one wild fold must not make every degree look as good


class _Candidate(NamedTuple):
    """Some settings, and how they did on each fold."""

    settings: Hyperparameters
    errors: Array  # each fold's sum of squares
    solutions: list[Solution]  # without each fold


class _PenaltyPath(NamedTuple):
    """The fits without one fold, at every penalty."""

    errors: Array  # (penalties,) on that fold
    weights: Array  # (terms, penalties)
    level_fits: Array | None  # as `wide.eliminate` gives them

    def solution(self, penalty: int) -> Solution:
        weights = self.weights[:, penalty]
        return Solution(weights, wide.effects(self.level_fits, weights))


def choose(
    model: LeastSquares, problem: LeastSquaresProblem, validating: bool, threads: int
) -> tuple[Hyperparameters, dict[int, Solution]]:
    """Settle what the model leaves open, and return the solution without each fold too."""
    shrinks = _shrinks(model, problem)
    if not (validating and problem.holdouts):
        # With nothing to validate on, as with a single group: a line, lightly penalised.
        degree = min(problem.basis.degree, 1) if model.degree is None else model.degree
        alpha = 1.0 if model.alpha is None else model.alpha
        return Hyperparameters(degree, alpha, shrinks[len(shrinks) // 2]), {}

    validator = _CrossValidator(problem, list(problem.holdouts.values()), model.alpha, threads)
    shrink = _best_shrink(validator, shrinks)
    candidates = []
    lowest = 0 if model.degree is None else model.degree
    for degree in range(lowest, problem.basis.degree + 1):
        candidates.append(validator.best_at(degree, shrink))
        errors = [candidate.errors.sum() for candidate in candidates]
        if degree > 2 and min(errors[-2:]) > OVERFITTED * min(errors):
            break
    best = _simplest_as_good(candidates, rounding=1e-12 * problem.whole.sums_of_squares()[-1])
    return best.settings, dict(zip(problem.holdouts, best.solutions, strict=True))


@dataclass(frozen=True)
class _CrossValidator:
    """Scores settings on some of a problem's folds."""

    problem: LeastSquaresProblem
    holdouts: list[Holdout]
    alpha: float | None  # if the user gave one
    threads: int

    def best_at(self, degree: int, shrink: float) -> _Candidate:
        """Find the penalty with the least error over all the folds."""
        size = self.problem.basis.size(degree)
        alphas = self._alphas(size)
        workers = Workers(self.threads if size > THREADED_TERMS else 1)
        paths = list(workers.map(partial(self._path, degree, shrink, alphas), self.holdouts))
        errors = np.array([path.errors for path in paths])
        best = int(np.argmin(errors.sum(axis=0)))
        settings = Hyperparameters(degree, float(alphas[best]), shrink)
        return _Candidate(settings, errors[:, best], [path.solution(best) for path in paths])

    def _path(self, degree: int, shrink: float, alphas: Array, holdout: Holdout) -> _PenaltyPath:
        problem = self.problem
        size = problem.basis.size(degree)
        training, validation = holdout
        level_fits = None
        if degree and problem.basis.wide:
            sizes = problem.basis.wide_sizes
            training, level_fits = wide.eliminate(training, shrink, sizes, wide.ROUGH)
            validation = wide.after_effects(validation, level_fits)
        scale = None if self.alpha == 0 else problem.scale
        weights = factor(training.up_to(size), problem.intercept, scale).weights(alphas)
        return _PenaltyPath(squared_errors(weights, validation.up_to(size)), weights, level_fits)

    def _alphas(self, size: int) -> Array:
        """List penalties, four to a decade, from too small to matter to leaving only the mean."""
        if self.alpha is not None:
            return np.array([self.alpha])
        summary = self.problem.whole.up_to(size)
        if self.problem.intercept:
            _, summary = summary.centred()
        squares = summary.sums_of_squares()[1:-1]
        sizes = (squares / self.problem.scale[1:size] ** 2)[squares > 0]
        if not len(sizes):
            return np.ones(1)
        low = np.floor(np.log10(sizes.min())) - DECADES_BELOW
        high = np.ceil(np.log10(sizes.sum())) + DECADES_ABOVE
        step = 0.25 * np.ceil((high - low) / MOST_DECADES)
        return 10 ** np.arange(low, high, step)


def _shrinks(model: LeastSquares, problem: LeastSquaresProblem) -> list[float]:
    """List the penalties to try on wide categories."""
    if not problem.basis.wide:
        return [0.0]
    if model.alpha:
        return [model.alpha]
    return [shrink * problem.weight / problem.count for shrink in SHRINKS]


def _best_shrink(validator: _CrossValidator, shrinks: list[float]) -> float:
    """Take the first that the next does not beat, which is the best if the error has one dip."""
    if len(shrinks) == 1:
        return shrinks[0]
    quick = replace(validator, holdouts=validator.holdouts[:SHRINK_FOLDS])
    errors = (quick.best_at(1, shrink).errors.sum() for shrink in shrinks)  # only as far as needed
    for shrink, (error, next_error) in zip(shrinks, pairwise(errors), strict=False):
        if error <= next_error:
            return shrink
    return shrinks[-1]


def _simplest_as_good(candidates: list[_Candidate], rounding: float) -> _Candidate:
    """Take the first that is within one standard error of the best, fold against fold."""
    best = min(candidates, key=lambda candidate: candidate.errors.sum())
    for candidate in candidates:
        gaps = candidate.errors - best.errors
        standard_error = np.sqrt(len(gaps)) * gaps.std()
        if gaps.sum() <= min(standard_error, MOST_SLACK * best.errors.sum()) + rounding:
            return candidate
    return best
