"""Cross-validation of the penalty and the degree, from the folds' summaries alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.least_squares import wide
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.solve import errors, factor
from ridgepole.models.least_squares.statistics import SufficientStatistics
from ridgepole.workers import Workers

THREADED_TERMS = 64  # a smaller eigendecomposition is over before a thread has started
DECADES_BELOW, DECADES_ABOVE = 10, 3  # of penalties, past the terms' sizes: products can be nearly dependent
MOST_DECADES = 50  # a longer path takes coarser steps
SHRINK_SPLITS = 2  # are enough to choose among shrinks that are four times apart
OVERFITTED = 2  # times the least error: two degrees in a row past this end the search
MOST_SLACK = 0.25  # of the least error; a wild fold must not make every degree look as good as the best


@dataclass(frozen=True)
class Choice:
    degree: int
    alpha: float
    shrink: float  # of wide categories


@dataclass(frozen=True)
class Solution:
    weights: Array
    effects: Array | None  # of the levels of wide categories


def _downhill(values: list[float], error: Callable[[float], float]) -> float:
    """The first of these that the next one does not beat, which is the best if the error has one dip."""
    error = cache(error)
    return next((value for value, after in pairwise(values) if error(value) <= error(after)), values[-1])


@dataclass(frozen=True)
class Search:
    basis: Basis
    intercept: bool
    scale: Array | None  # what the penalty sees; None when there is no penalty
    splits: list[tuple[Any, Any]]  # summaries of the rows to train on and of the rows to check on
    threads: int

    def score(self, degree: int, alphas: Array, shrink: float) -> tuple[Array, Choice, list[Solution]]:
        """Each split's squared error at the best of `alphas`, that choice, and each split's fit."""
        size = self.basis.size(degree)

        def on_split(split: tuple[Any, Any]) -> tuple[Array, tuple[Array, Array | None]]:
            (train, check), solved = split, None
            if degree and self.basis.wide:
                train, solved = wide.eliminate(train, shrink, self.basis.wide_sizes, wide.ROUGH)
                check, solved = wide.after_effects(check, solved), solved[:, np.r_[:size, -1]]
            weights = factor(train.up_to(size), self.intercept, self.scale).weights(alphas)
            return errors(weights, check.up_to(size)), (weights, solved)

        scores, fits = zip(
            *Workers(self.threads if size > THREADED_TERMS else 1).map(on_split, self.splits), strict=True
        )
        best = int(np.argmin(np.sum(scores, axis=0)))
        fold_fits = [Solution(w[:, best], None if s is None else s @ np.append(-w[:, best], 1)) for w, s in fits]
        return np.array(scores)[:, best], Choice(degree, float(alphas[best]), shrink), fold_fits

    def best(
        self, whole: SufficientStatistics, degrees: range, alpha: float | None, shrinks: list[float]
    ) -> tuple[Choice, list[Solution]]:
        def at(degree: int, shrink: float, search: Search = self) -> tuple[Array, Choice, list[Solution]]:
            alphas = self._alphas(whole.up_to(self.basis.size(degree))) if alpha is None else np.array([alpha])
            return search.score(degree, alphas, shrink)

        some = replace(self, splits=self.splits[:SHRINK_SPLITS])
        shrink = _downhill(shrinks, lambda shrink: at(1, shrink, some)[0].sum())
        scored = []
        for degree in degrees:
            scored.append(at(degree, shrink))
            totals = [score.sum() for score, _, _ in scored]
            if degree > 2 and min(totals[-2:]) > OVERFITTED * min(totals):
                break
        least = min((score for score, _, _ in scored), key=np.sum)
        rounding = 1e-12 * whole.sums_of_squares()[-1]

        def as_good(score: Array) -> bool:
            """Within one standard error of the best, fold against fold."""
            gap = score - least
            return bool(gap.sum() <= min(np.sqrt(len(gap)) * gap.std(), MOST_SLACK * least.sum()) + rounding)

        return next((choice, fold_fits) for score, choice, fold_fits in scored if as_good(score))

    def _alphas(self, whole: SufficientStatistics) -> Array:
        """Four to a decade, from too small to matter to large enough to leave only the mean."""
        assert self.scale is not None
        squares = (whole.centred()[1] if self.intercept else whole).sums_of_squares()[1:-1]
        sizes = (squares / self.scale[1 : 1 + len(squares)] ** 2)[squares > 0]
        if not len(sizes):
            return np.ones(1)
        low, high = np.floor(np.log10(sizes.min())) - DECADES_BELOW, np.ceil(np.log10(sizes.sum())) + DECADES_ABOVE
        return 10 ** np.arange(low, high, 0.25 * np.ceil((high - low) / MOST_DECADES))
