"""From a summary to weights, for one penalty or for a whole path of them.

With X the centred and scaled terms and XᵀX = V Λ Vᵀ, the weights are V (Λ + alpha)⁻¹ VᵀXᵀy. So one
eigendecomposition serves every penalty.
"""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.statistics import SufficientStatistics

WELL_CONDITIONED = 1e4  # under this condition number, one correction makes a solve exact to float64
ROUNDING = 1e-9  # of a coefficient's size: what a dependence among other terms can leave in it


@dataclass(frozen=True)
class Factorisation:
    """An eigendecomposition, from which the solution for any penalty costs one matrix product."""

    mean: Array  # of each term and of y; zero without an intercept
    terms: Array  # those that vary, which are the only ones factored
    scale: Array  # that each of those was divided by
    values: Array  # the eigenvalues that stand above rounding error
    vectors: Array
    projected: Array  # VᵀXᵀy
    intercept: bool

    @property
    def size(self) -> int:
        """The number of terms, whether or not they vary."""
        return len(self.mean) - 1

    def weights(self, alphas: Array) -> Array:
        """Return (terms, alphas). Dependent terms share their effect, by least scaled norm."""
        along_vectors = self.projected[:, None] / (self.values[:, None] + alphas)
        weights = np.zeros((self.size, len(alphas)))
        weights[self.terms] = self.vectors @ along_vectors / self.scale[:, None]
        weights[0] = self.mean[-1] - self.mean[:-1] @ weights
        return weights

    def condition(self) -> float:
        """Return XᵀX's condition number, which is infinite if a direction was lost in rounding."""
        if len(self.values) < len(self.terms):
            return np.inf
        return float(self.values.max() / self.values.min()) if len(self.values) else 1.0

    def whitener(self, total_weight: float) -> Array:
        """Return a (terms, rank) H, for which HHᵀ is the Gram matrix's pseudo-inverse."""
        rank = len(self.values)
        whitener = np.zeros((self.size, rank + self.intercept))
        whitener[self.terms, :rank] = self.vectors / np.sqrt(self.values) / self.scale[:, None]
        whitener[0] = -self.mean[:-1] @ whitener
        if self.intercept:
            whitener[0, -1] = 1 / np.sqrt(total_weight)
        return whitener

    def determined(self, basis: Basis) -> Array:
        """Say, for each coefficient in the table's own units, whether the data determine it.

        They do not if it changes along a direction in which the fitted values stay as they are.
        """
        varies = np.zeros(self.size, bool)
        varies[self.terms] = True
        varies[0] = self.intercept
        if len(self.values) == len(self.terms):
            return varies

        null_space = np.eye(len(self.terms)) - self.vectors @ self.vectors.T  # as a projection
        free = np.zeros((self.size, len(self.terms)))
        free[self.terms] = null_space / self.scale[:, None]
        free[0] = -self.mean[:-1] @ free
        movement = abs(basis.in_own_units(free)).max(axis=1)

        sizes = np.zeros(self.size)
        sizes[self.terms] = 1 / self.scale
        sizes[0] = abs(self.mean[:-1]) @ sizes
        return varies & (movement <= ROUNDING * basis.sizes_in_own_units(sizes))


def factor(
    statistics: SufficientStatistics, intercept: bool, scale: Array | None = None
) -> Factorisation:
    """Factor the terms divided by `scale`, as a penalty sees them; by default, by their sizes."""
    uncentred = statistics.sums_of_squares()
    mean, centred = statistics.centred() if intercept else (np.zeros(len(uncentred)), statistics)
    squares = centred.sums_of_squares()
    rounding = statistics.rounding()
    terms = 1 + np.flatnonzero(squares[1:-1] > rounding * uncentred[1:-1])
    scale = np.sqrt(squares[terms]) if scale is None else scale[terms]
    values, vectors, projected = centred.spectrum(terms, scale)
    kept = values > rounding * values.max(initial=0)
    return Factorisation(
        mean, terms, scale, values[kept], vectors[:, kept], projected[kept], intercept
    )


def solve(
    statistics: SufficientStatistics, intercept: bool, alpha: float, scale: Array
) -> tuple[Array, Factorisation]:
    """Find the weights that minimise ‖y − Xw‖² + alpha ‖scale · w‖². The constant's is free."""
    height, width = statistics.matrix.shape
    if alpha and height < width:  # there are fewer rows than terms
        factors = factor(statistics, intercept, scale)
        return factors.weights(np.array([alpha]))[:, 0], factors
    if alpha:
        # With the penalty folded in, each term can be scaled by its own size, whatever `scale` is.
        statistics = statistics.with_ridge(np.append(0, alpha * scale[1:] ** 2))
    factors = factor(statistics, intercept)
    return factors.weights(np.zeros(1))[:, 0], factors


def squared_errors(weights: Array, statistics: SufficientStatistics) -> Array:
    """Return the sum of squared errors of each column of weights, on the summarised rows."""
    return statistics.squares(np.vstack([-weights, np.ones(weights.shape[1])]))
