"""Standard errors of an unpenalised fit, classical and robust to unequal variance (HC1)."""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Rows
from ridgepole.models.details import StandardErrors
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.statistics import blocks, total


@dataclass(frozen=True)
class _Sandwich:
    """A batch → (2, rank + 1, rank + 1): the Gram matrix of [whitened terms, residual], plain and by residual²."""

    basis: Basis
    mixer: Array

    def __call__(self, batch: Batch) -> Array:
        out = np.zeros((2, self.mixer.shape[1], self.mixer.shape[1]))
        for _, z in blocks(self.basis, 0.0, batch):
            mixed = z @ self.mixer
            out[0] += mixed.T @ mixed
            mixed *= mixed[:, -1:].copy()
            out[1] += mixed.T @ mixed
        return out


def standard_errors(rows: Rows, basis: Basis, weights: Array, whitener: Array, known: Array) -> StandardErrors:
    """In the table's own units. `known` marks the terms that the data pin down."""
    rank = whitener.shape[1]
    degrees_of_freedom = rows.count - rank
    if degrees_of_freedom <= 0:
        return StandardErrors(np.full(len(weights), np.nan), np.full(len(weights), np.nan), 0)
    mixer = np.zeros((len(weights) + 1, rank + 1))
    mixer[:-1, :-1], mixer[:-1, -1], mixer[-1, -1] = whitener, -weights, 1
    plain, robust = total(rows.map(_Sandwich(basis, mixer)))
    # The whitened Gram matrix is nearly the identity, so inverting it restores what the first pass rounded off.
    own = basis.in_own_units(whitener)
    bread = np.linalg.solve(plain[:-1, :-1], own.T).T
    classical = (bread * own).sum(axis=1) * plain[-1, -1] / degrees_of_freedom
    sandwich = (bread @ robust[:-1, :-1] * bread).sum(axis=1) * rows.count / degrees_of_freedom
    classical, sandwich = np.where(known, np.sqrt([classical, np.maximum(sandwich, 0)]), np.nan)
    return StandardErrors(classical, sandwich, degrees_of_freedom)
