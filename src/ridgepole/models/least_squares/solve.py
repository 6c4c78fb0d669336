"""From a summary to weights, for one penalty or for a whole path of them."""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.statistics import SufficientStatistics

ROUNDING = 1e-9  # of a coefficient's size: what an exact dependence among other terms can leave in it


@dataclass(frozen=True)
class Path:
    """One factorisation, from which the solution for any penalty costs a matrix product."""

    mean: Array  # of each term and of y; zero without an intercept
    terms: Array  # those that vary
    scale: Array
    values: Array  # the eigenvalues that stand above rounding error
    vectors: Array
    projected: Array  # y's share along each eigenvector
    intercept: bool

    def weights(self, alphas: Array) -> Array:
        """(terms, alphas). Dependent terms share their effect: this is the solution of least scaled norm."""
        out = np.zeros((len(self.mean) - 1, len(alphas)))
        out[self.terms] = (
            self.vectors @ (self.projected[:, None] / (self.values[:, None] + alphas)) / self.scale[:, None]
        )
        out[0] = self.mean[-1] - self.mean[:-1] @ out
        return out

    def condition(self) -> float:
        """XᵀX's condition number; infinite if some direction was lost in rounding."""
        if len(self.values) < len(self.terms):
            return np.inf
        return float(self.values.max() / self.values.min()) if len(self.values) else 1.0

    def whitener(self, total_weight: float) -> Array:
        """H, of shape (terms, rank), such that HHᵀ is the pseudo-inverse of the terms' Gram matrix."""
        out = np.zeros((len(self.mean) - 1, len(self.values) + self.intercept))
        out[self.terms, : len(self.values)] = self.vectors / np.sqrt(self.values) / self.scale[:, None]
        out[0] = -self.mean[:-1] @ out
        if self.intercept:
            out[0, -1] = 1 / np.sqrt(total_weight)
        return out

    def determined(self, basis: Basis) -> Array:
        """For each coefficient in the table's own units, whether the data pin it down.

        One does not if it changes along a direction in which the fitted values stay as they are.
        """
        known = np.zeros(len(self.mean) - 1, bool)
        known[self.terms], known[0] = True, self.intercept
        if len(self.values) == len(self.terms):
            return known
        free, sizes = np.zeros((len(known), len(self.terms))), np.zeros(len(known))
        free[self.terms] = (np.eye(len(self.terms)) - self.vectors @ self.vectors.T) / self.scale[:, None]
        sizes[self.terms] = 1 / self.scale
        free[0], sizes[0] = -self.mean[:-1] @ free, abs(self.mean[:-1]) @ sizes
        return known & (abs(basis.in_own_units(free)).max(axis=1) <= ROUNDING * basis.sizes_in_own_units(sizes))


def factor(statistics: SufficientStatistics, intercept: bool, scale: Array | None = None) -> Path:
    """Factor the terms divided by `scale`, which is what a penalty sees; by default, by their own sizes."""
    before = statistics.sums_of_squares()
    mean, centred = statistics.centred() if intercept else (np.zeros(len(before)), statistics)
    squares = centred.sums_of_squares()
    terms = 1 + np.flatnonzero(squares[1:-1] > statistics.noise() * before[1:-1])
    scale = np.sqrt(squares[terms]) if scale is None else scale[terms]
    values, vectors, projected = centred.spectrum(terms, scale)
    sound = values > statistics.noise() * values.max(initial=0)
    return Path(mean, terms, scale, values[sound], vectors[:, sound], projected[sound], intercept)


def solve(statistics: SufficientStatistics, intercept: bool, alpha: float, scale: Array) -> tuple[Array, Path]:
    """The weights that minimise ‖y − Xw‖² + alpha · ‖scale · w‖², in which the constant goes unpenalised."""
    if alpha and len(statistics.matrix) < statistics.matrix.shape[1]:  # fewer rows than terms
        path = factor(statistics, intercept, scale)
        return path.weights(np.array([alpha]))[:, 0], path
    if alpha:
        # Folding the penalty in first lets each term be scaled by its own size, however unequal `scale` is.
        statistics = statistics.with_ridge(np.append(0, alpha * scale[1:] ** 2))
    path = factor(statistics, intercept)
    return path.weights(np.zeros(1))[:, 0], path


def errors(weights: Array, check: SufficientStatistics) -> Array:
    """The sum of squared errors, on the rows that `check` summarises, of each column of weights."""
    return check.squares(np.vstack([-weights, np.ones(weights.shape[1])]))
