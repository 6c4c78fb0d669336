"""A fitted least-squares model."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, slices
from ridgepole.features.batch import Batch
from ridgepole.models.base import Predictor, in_slices
from ridgepole.models.least_squares.basis import MOST_DEGREE, Basis
from ridgepole.models.least_squares.statistics import BLOCK_CELLS, rows_in_a_turn

FEWEST_ROWS = 64  # in a block, however many terms there are, to spread the cost of building them


@dataclass(frozen=True)
class Equation(Predictor):
    """A weighted sum of a basis's terms, plus an effect for the level of each wide category.

    The weights are those of the centred terms, which keep digits that plain powers would cancel.
    """

    basis: Basis
    weights: Annotated[Array, "float64 terms"]
    effects: Annotated[Array, "float64 levels"]  # of each level of each wide category
    unseen: Annotated[Array, "float64 categories"]  # the effect of a level that training never saw

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(self._predict, batch, threads, rows_in_a_turn(len(self.weights)))

    def _predict(self, batch: Batch) -> Array:
        basis = self.basis
        out = np.empty(len(batch))
        for rows in slices(len(batch), max(BLOCK_CELLS // len(self.weights), FEWEST_ROWS)):
            terms = basis.expand(batch.numbers[rows], batch.codes[rows])
            # Not a BLAS product, whose rounding would depend on the batch's size.
            np.einsum("rt,t->r", terms, self.weights, out=out[rows])
        if basis.degree and basis.levels:
            start = 0
            for category in basis.wide:
                codes = batch.codes[:, category]
                out += np.where(codes >= 0, self.effects[start + codes], 0)
                start += basis.levels[category]
            is_unseen = np.ascontiguousarray(batch.codes < 0, float)
            out += np.einsum("rc,c->r", is_unseen, self.unseen)
        return out

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        basis = self.basis
        return (
            basis.degree <= MOST_DEGREE
            and len(basis.center) == numbers
            and basis.levels == levels
            and len(self.unseen) == len(levels)
            and basis.flags <= numbers
            and len(self.weights) == basis.size()
            and len(self.effects) == (sum(basis.wide_sizes) if basis.degree else 0)
        )
