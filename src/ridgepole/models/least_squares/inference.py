"""Standard errors of an unpenalised fit: classical, and robust to unequal variance (HC1).

With e the residuals, the weights' covariance is σ² (XᵀX)⁻¹, or robustly the sandwich
(XᵀX)⁻¹ Xᵀ diag(e²) X (XᵀX)⁻¹. One more pass over the rows gives both.
"""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Rows
from ridgepole.models.details import StandardErrors
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.statistics import blocks, total


@dataclass(frozen=True)
class _WhitenedGrams:
    """Summarises a batch as two Gram matrices of [whitened terms, e]: plain, and weighted by e²."""

    basis: Basis
    mixer: Array  # turns [terms, y] into [whitened terms, e]

    def __call__(self, batch: Batch) -> Array:
        width = self.mixer.shape[1]
        grams = np.zeros((2, width, width))
        for z in blocks(self.basis, 0.0, batch):
            mixed = z @ self.mixer
            grams[0] += mixed.T @ mixed
            mixed *= mixed[:, -1:].copy()
            grams[1] += mixed.T @ mixed
        return grams


def standard_errors(
    rows: Rows, basis: Basis, weights: Array, whitener: Array, determined: Array
) -> StandardErrors:
    """Return them in the table's own units, for the coefficients that are `determined`."""
    rank = whitener.shape[1]
    degrees_of_freedom = rows.count - rank
    if degrees_of_freedom <= 0:
        return StandardErrors(np.full(len(weights), np.nan), np.full(len(weights), np.nan), 0)

    mixer = np.zeros((len(weights) + 1, rank + 1))
    mixer[:-1, :-1] = whitener
    mixer[:-1, -1] = -weights
    mixer[-1, -1] = 1
    plain, weighted = total(rows.map(_WhitenedGrams(basis, mixer)))
    squared_error = plain[-1, -1]
    meat = weighted[:-1, :-1]

    # The whitened Gram matrix is nearly the identity. Its inverse restores what rounding took.
    own_whitener = basis.in_own_units(whitener)
    bread = np.linalg.solve(plain[:-1, :-1], own_whitener.T).T
    classical = (bread * own_whitener).sum(axis=1) * squared_error / degrees_of_freedom
    robust = (bread @ meat * bread).sum(axis=1) * rows.count / degrees_of_freedom
    return StandardErrors(
        np.where(determined, np.sqrt(classical), np.nan),
        np.where(determined, np.sqrt(np.maximum(robust, 0)), np.nan),
        degrees_of_freedom,
    )
