"""A quick additive ridge model of numbers and sparse terms, fitted without each fold and with all, in one go.

Each of those fits is one lane of a short vector, so together they cost little more than one. Backfitting (Gauss-Seidel)
updates the numbers' weights, then each term's effect in turn, from the residuals. A few sweeps give good predictions,
though not exact coefficients: those are for `least_squares/`.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ridgepole.arrays import HUBER, NORMAL_MAD, Array
from ridgepole.features.batch import FOLDS
from ridgepole.models.compiled import compiled
from ridgepole.settings import FEWEST_ROWS_HELD

LANES, ALL = 16, FOLDS  # lane k leaves out fold k, and the later ones leave out none
SWEEPS, SETTLING = 16, 3  # and the last of them, in which the penalties stay as they are
DENSE_PENALTY = 3.0  # in rows; more columns need more
FIRST_PENALTY, PENALTY_LIMITS = 4.0, (0.5, 1000.0)  # of a block's effects, in rows
# MacKay's rule counts each of several overlapping terms in full. So its penalties are relaxed at the end, and the
# terms are never taken to use up more than half of the rows.
RELAXED, LEAST_LEFT = 0.4, 0.5
SCALE_ROWS = 2000
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class Fitted(NamedTuple):
    effects: Array  # (terms, LANES)
    residuals: Array  # (rows, LANES)


@dataclass(frozen=True)
class Design:
    dense: Array  # (rows, columns) float32, with a constant first
    starts: Array  # term t's rows are rows[starts[t] : starts[t + 1]]
    rows: Array
    blocks: Array  # each block's first term, and then the number of terms; a block's terms share a penalty
    fold: Array
    cells: Array  # for each of `rows`: its term, and the lane that leaves it out

    @staticmethod
    def of(scaled: Array, rows: Array, terms: Array, blocks: Array, fold: Array) -> "Design":
        """`rows` has `terms`, entry by entry."""
        dense = np.ones((len(scaled), 1 + scaled.shape[1]), np.float32)
        dense[:, 1:] = scaled - scaled.mean(axis=0)
        starts = np.append(0, np.bincount(terms, minlength=blocks[-1]).cumsum())
        order = np.argsort(terms.astype(np.min_scalar_type(blocks[-1])), kind="stable")
        return Design(dense, starts, rows[order], blocks, fold, (terms * LANES + fold[rows])[order])

    def out_of_fold(self, by_lane: Array) -> Array:
        return by_lane[np.arange(len(self.fold)), self.fold].astype(float)

    def fit(
        self, y: Array, weight: Array, robust: bool = False, relaxed: float = RELAXED, sweeps: int = SWEEPS
    ) -> Fitted:
        """`y` is about standardised. If `robust`, the loss is Huber's, by reweighting each lane from its own rows."""
        dense, (count, width) = self.dense, self.dense.shape
        allowed = (weight[:, None] * (self.fold[:, None] != np.arange(LANES))).astype(np.float32)
        penalty = np.append(1e-6, np.full(width - 1, max(DENSE_PENALTY, width**2 / count)))
        # No lane's Gram matrix exceeds that of all the rows, so this one inverse gives every lane a safe step.
        gram = (dense * allowed[:, -1:]).T @ dense
        inverse = np.linalg.inv(gram + np.diag(penalty))
        residuals, weights = y.astype(np.float32)[:, None].repeat(LANES, axis=1), allowed
        slopes, effects = np.zeros((width, LANES)), np.zeros((self.blocks[-1], LANES), np.float32)
        penalties = np.full((len(self.blocks) - 1, LANES), FIRST_PENALTY, np.float32)
        # A term of too few rows has no effect in a model, so it has none in a lane either.
        counts = np.bincount(self.cells, (weight > 0)[self.rows], effects.size).reshape(effects.shape)
        enough = (counts.sum(axis=1, keepdims=True) - counts >= FEWEST_ROWS_HELD).astype(np.float32)
        total, shares = allowed.sum(axis=0), np.zeros_like(effects)
        for sweep in range(sweeps):
            if robust:
                weights = allowed * _huber_weights(residuals, allowed)
            step = inverse @ (dense.T @ (weights * residuals) - penalty[:, None] * slopes)
            slopes += step
            residuals -= dense @ step.astype(np.float32)
            _sweep(self.starts, self.rows, self.blocks, penalties, weights, enough, residuals, effects, shares)
            if sweep < sweeps - SETTLING:  # MacKay's rule: the noise's variance over the effects'
                squares, freedom = self._by_block(effects**2), self._by_block(shares)
                left = np.maximum(total - freedom.sum(axis=0), LEAST_LEFT * total) + 1e-9
                noise = np.einsum("rl,rl,rl->l", weights, residuals, residuals) / left
                penalties[:] = np.clip(noise * freedom / np.maximum(squares, 1e-20), *PENALTY_LIMITS)
            if sweep == sweeps - SETTLING - 1:
                penalties *= relaxed
        return Fitted(effects, residuals)

    def _by_block(self, values: Array) -> Array:
        return np.array([values[start:stop].sum(axis=0) for start, stop in pairwise(self.blocks)]).reshape(-1, LANES)


def _huber_weights(residuals: Array, allowed: Array) -> Array:
    step = max(len(residuals) // SCALE_ROWS, 1)
    used = allowed[::step] > 0
    sizes = np.sort(np.where(used, abs(residuals[::step]), np.inf), axis=0)
    bend = np.clip(HUBER * NORMAL_MAD * sizes[used.sum(axis=0) // 2, np.arange(LANES)], 1e-4, 1e30)
    return bend / np.maximum(abs(residuals), bend)


@intrinsic
def _add_product(typing: Any, out: Any, i: Any, a: Any, j: Any, b: Any, k: Any) -> Any:
    """out[i] += a[j] * b[k], for rows of LANES float32. Numba would not make one vector step of so short a loop."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows = []
        for at in (0, 2, 4):
            data = context.make_array(signature.args[at])(context, builder, values[at]).data
            rows.append(builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [values[at + 1]]))
        total, left, right = (builder.load(row, align=4) for row in rows)
        builder.store(builder.fadd(total, builder.fmul(left, right)), rows[0], align=4)

    return types.void(out, types.int64, a, types.int64, b, types.int64), generate


@compiled(entry=True)
def _sweep(
    starts: Array,
    rows: Array,
    blocks: Array,
    penalties: Array,
    weights: Array,
    enough: Array,
    residuals: Array,
    effects: Array,
    freedom: Array,
) -> None:
    """Updates each effect once, and gives its degrees of freedom."""
    sums, ones = np.zeros((2, LANES), np.float32), np.ones((1, LANES), np.float32)
    for block in range(len(blocks) - 1):
        for term in range(blocks[block], blocks[block + 1]):
            for at in range(starts[term], starts[term + 1]):
                _add_product(sums, 0, weights, rows[at], residuals, rows[at])  # type: ignore[call-arg]
                _add_product(sums, 1, weights, rows[at], ones, 0)
            for lane in range(LANES):
                share = enough[term, lane] / (sums[1, lane] + penalties[block, lane])
                effect = share * (sums[0, lane] + sums[1, lane] * effects[term, lane])
                sums[0, lane], effects[term, lane] = effects[term, lane] - effect, effect
                freedom[term, lane] = share * sums[1, lane]
            for at in range(starts[term], starts[term + 1]):
                _add_product(residuals, rows[at], sums, 0, ones, 0)  # type: ignore[call-arg]
            for lane in range(LANES):
                sums[0, lane] = sums[1, lane] = 0
