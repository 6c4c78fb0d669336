"""All that one pass over the rows leaves: enough to solve for any penalty, degree and fold."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.batch import Rows
from ridgepole.models.least_squares import wide
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.predictor import Equation
from ridgepole.models.least_squares.solve import Factorisation, solve
from ridgepole.models.least_squares.statistics import (
    SufficientStatistics,
    Summariser,
    merge_folds,
    total,
)
from ridgepole.settings import LeastSquares


class Hyperparameters(NamedTuple):
    """The settings that the user gives, or that cross-validation chooses."""

    degree: int
    alpha: float  # the penalty on the terms' weights
    shrink: float  # the penalty on the effects of wide categories' levels


class Solution(NamedTuple):
    """The fitted values of a problem's unknowns."""

    weights: Array  # of the terms
    effects: Array | None  # of the levels of wide categories, if there are any


class Holdout(NamedTuple):
    """The summaries of some rows to fit, and of other rows to check that fit on."""

    training: Any
    validation: Any


@dataclass(frozen=True)
class LeastSquaresProblem:
    """The rows' summaries, in which y is less `offset`, and less the fit of any `pilot` weights."""

    basis: Basis
    intercept: bool
    offset: float
    pilot: Array | None
    whole: Any  # the summary of every row
    folds: int
    holdouts: dict[int, Holdout]  # for each fold that has rows, and leaves some
    count: int  # of the rows
    weight: float  # of all of them
    scale: Array  # a term's weight times this is its weight on scaled numbers, which is penalised

    @staticmethod
    def of(
        model: LeastSquares,
        rows: Rows,
        basis: Basis,
        folds: int = 1,
        by_qr: bool = False,
        threads: int = 1,
        pilot: Array | None = None,
    ) -> "LeastSquaresProblem":
        """Make the pass over the rows."""
        offset = rows.layout.target_center if model.intercept else 0.0
        summarise = Summariser(basis, offset, folds, by_qr, threads if rows.whole else 1, pilot)
        with np.errstate(over="ignore", invalid="ignore"):
            by_fold = merge_folds(rows.map(summarise))
        whole = total(by_fold)
        if not np.isfinite(whole.matrix).all():
            raise RidgepoleError(
                "Some values are too large to square. Give those columns in larger units."
            )
        if rows.validation is None:
            holdouts = _each_fold_held_out(by_fold)
        else:
            holdouts = {0: Holdout(whole, replace(summarise, threads=1)(rows.validation)[0])}

        weight = float(whole.sums_of_squares()[0])  # the constant term's
        spread = _spread_of_numbers(rows, basis, whole, weight)
        scale = basis.over_terms(spread / basis.unit)
        return LeastSquaresProblem(
            basis, model.intercept, offset, pilot, whole, folds, holdouts, rows.count, weight, scale
        )

    def solve(self, chosen: Hyperparameters) -> tuple[Solution, Factorisation]:
        """Fit every row, at these settings."""
        size = self.basis.size(chosen.degree)
        summary = self.whole
        level_fits = None
        if chosen.degree and self.basis.wide:
            summary, level_fits = wide.eliminate(summary, chosen.shrink, self.basis.wide_sizes)
        scale = self.scale[:size]
        weights, factors = solve(summary.up_to(size), self.intercept, chosen.alpha, scale)
        return Solution(weights, wide.effects(level_fits, weights)), factors

    def equation(self, basis: Basis, solution: Solution) -> Equation:
        """Make a predictor of a solution, by putting back what was taken from y."""
        weights = solution.weights + (0 if self.pilot is None else self.pilot)
        weights[0] += self.offset
        effects = np.zeros(0) if solution.effects is None else solution.effects
        return Equation(basis, weights, effects, self._average_effects(basis, weights))

    def _average_effects(self, basis: Basis, weights: Array) -> Array:
        """Average each category's effect over the rows. A wide category's is taken as 0."""
        averages = np.zeros(len(basis.levels))
        if basis.degree and basis.narrow:
            shares = self.whole.sums_of_squares()[: len(weights)] / self.weight  # of 0/1 terms
            for category, first_level, first_term in basis.narrow:
                terms = slice(first_term, first_term + basis.levels[category] - first_level)
                averages[category] = shares[terms] @ weights[terms]
        return averages


def _each_fold_held_out(by_fold: list[Any]) -> dict[int, Holdout]:
    holdouts = {}
    for fold, own in enumerate(by_fold):
        others = None if own is None else total(by_fold[:fold] + by_fold[fold + 1 :])
        if others is not None:
            holdouts[fold] = Holdout(others, own)
    return holdouts


def _spread_of_numbers(
    rows: Rows, basis: Basis, whole: SufficientStatistics, weight: float
) -> Array:
    """Return what scaling divides each number by: 1 for a constant, and for the mark of a gap."""
    spread = np.ones(len(basis.center))
    if rows.options.scale == "minmax":
        spread = rows.layout.high - rows.layout.low
    elif rows.options.scale == "standard" and basis.degree:
        numbers = slice(1, 1 + len(spread))
        _, centred = whole.centred()
        squares = centred.sums_of_squares()[numbers]
        varies = squares > whole.rounding() * whole.sums_of_squares()[numbers]
        spread = np.sqrt(squares * varies / weight) * basis.unit
    spread = np.where(spread > 0, spread, 1.0)
    spread[len(spread) - basis.flags :] = 1
    return spread
