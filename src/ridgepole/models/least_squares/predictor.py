"""A fitted least-squares model."""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array, slices
from ridgepole.features.matrix import Batch, Layout
from ridgepole.models.base import in_slices, shaped
from ridgepole.models.least_squares.basis import MOST_DEGREE, Basis
from ridgepole.models.least_squares.statistics import BLOCK_CELLS, rows_in_a_turn


@dataclass(frozen=True)
class Equation:
    basis: Basis
    weights: Array  # of the basis's terms, which keep digits that plain powers of x would cancel
    effects: Array  # of each level of each wide category
    unseen: Array  # each category's average effect, which a level that training never saw receives

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(self._predict, batch, threads, rows_in_a_turn(len(self.weights)))

    def _predict(self, batch: Batch) -> Array:
        basis, out = self.basis, np.empty(len(batch))
        for rows in slices(len(batch), max(BLOCK_CELLS // len(self.weights), 64)):
            # Not a BLAS product, whose rounding would depend on the batch's size.
            np.einsum("rt,t->r", basis.expand(batch.numbers[rows], batch.codes[rows]), self.weights, out=out[rows])
        if basis.degree and basis.levels:
            start = 0
            for category in basis.wide:
                codes = batch.codes[:, category]
                out += np.where(codes >= 0, self.effects[start + codes], 0)
                start += basis.levels[category]
            out += np.einsum("rc,c->r", np.ascontiguousarray(batch.codes < 0, float), self.unseen)
        return out

    def fits(self, layout: Layout) -> bool:
        basis, p = self.basis, len(layout.center)
        return (
            0 <= basis.degree <= MOST_DEGREE
            and (basis.levels, basis.flags) == (layout.levels, layout.flags)
            and shaped(basis.center, "float64", p)
            and shaped(basis.unit, "float64", p)
            and shaped(self.weights, "float64", basis.size())
            and shaped(self.effects, "float64", sum(basis.levels[c] for c in basis.wide) if basis.degree else 0)
            and shaped(self.unseen, "float64", len(basis.levels))
        )
