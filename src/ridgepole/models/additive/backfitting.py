"""A quick additive ridge model of numbers and sparse terms, fitted without each fold at once.

A term is one level of a category, one word, or one cell of a pair. Backfitting (Gauss-Seidel)
updates the numbers' slopes from the residuals, and then each term's effect in turn. A few such
sweeps give good predictions, though not exact coefficients: those are for `least_squares/`.

The fit without each fold, and the fit of every row, are each one lane of a short vector. So
together they cost little more than one.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ridgepole.arrays import NORMAL_MAD, Array
from ridgepole.features.batch import FOLDS
from ridgepole.models.compiled import compiled
from ridgepole.models.robust import huber_weights
from ridgepole.settings import FEWEST_ROWS_HELD

LANES = 16  # lane k leaves out fold k
ALL = FOLDS  # the first lane that leaves out no rows
SWEEPS = 16
SETTLING = 3  # the last sweeps, in which the penalties stay as they are
SCALE_ROWS = 2000  # are enough to estimate the residuals' scale

# Penalties are in rows: a term of n rows keeps n / (n + penalty) of its mean residual.
PENALTY = 3.0  # the least on the numbers' slopes, and the first on each block's effects
PENALTY_LIMITS = (0.5, 1000.0)
# MacKay's rule counts each of several overlapping terms in full, and so overstates the penalties.
RELAXED = 0.4  # the share of them that is kept in the end
LEAST_LEFT = 0.5  # the share of the rows' degrees of freedom that the terms never use up


class AdditiveFit(NamedTuple):
    """The result of backfitting, with a column for each lane."""

    effects: Array  # (terms, LANES)
    residuals: Array  # (rows, LANES), for the rows that a lane left out too


@dataclass(frozen=True)
class Design:
    """The numbers and terms of some rows, arranged so that any target can be fitted to them."""

    dense: Array  # (rows, columns) float32: a constant, then the centred numbers
    starts: Array  # term t's rows are rows[starts[t] : starts[t + 1]]
    rows: Array
    blocks: Array  # each block's first term, then the number of terms; a block shares a penalty
    fold: Array  # of each row
    cells: Array  # for each of `rows`: term × LANES + the lane that leaves the row out

    @staticmethod
    def of(scaled: Array, rows: Array, terms: Array, blocks: Array, fold: Array) -> "Design":
        """Arrange `scaled` numbers, and entries that say that row rows[i] has term terms[i]."""
        dense = np.ones((len(scaled), 1 + scaled.shape[1]), np.float32)
        dense[:, 1:] = scaled - scaled.mean(axis=0)
        term_count = blocks[-1]
        starts = np.append(0, np.bincount(terms, minlength=term_count).cumsum())
        # NumPy sorts small integers by radix, which is much quicker.
        order = np.argsort(terms.astype(np.min_scalar_type(term_count)), kind="stable")
        cells = terms * LANES + fold[rows]
        return Design(dense, starts, rows[order], blocks, fold, cells[order])

    def out_of_fold(self, by_lane: Array) -> Array:
        """Pick from (rows, LANES) each row's value in the lane that left it out."""
        return by_lane[np.arange(len(self.fold)), self.fold].astype(float)

    def fit(
        self,
        y: Array,
        weight: Array,
        robust: bool = False,
        relaxed: float = RELAXED,
        sweeps: int = SWEEPS,
    ) -> AdditiveFit:
        """Fit a roughly standardised `y`, and learn each block's penalty along the way.

        If `robust`, the loss is Huber's, and each lane is reweighted from its own residuals.
        """
        lanes = _Backfitter(self, y, weight)
        learning_sweeps = sweeps - SETTLING
        for sweep in range(1, sweeps + 1):
            if robust:
                lanes.downweight_outliers()
            lanes.update_slopes()
            lanes.update_effects()
            if sweep <= learning_sweeps:
                lanes.update_penalties()
            if sweep == learning_sweeps:
                lanes.penalties *= relaxed
        return AdditiveFit(lanes.effects, lanes.residuals)


class _Backfitter:
    """All the fits of one target while they converge. The last axis of each array is the lane."""

    def __init__(self, design: Design, y: Array, weight: Array) -> None:
        self.design = design
        row_count, width = design.dense.shape
        left_in = design.fold[:, None] != np.arange(LANES)
        self.given_weights = (weight[:, None] * left_in).astype(np.float32)
        self.total_weight = self.given_weights.sum(axis=0)
        self.weights = self.given_weights
        self.residuals = y.astype(np.float32)[:, None].repeat(LANES, axis=1)

        self.slopes = np.zeros((width, LANES))
        self.slope_penalty = np.full(width, max(PENALTY, width**2 / row_count))
        self.slope_penalty[0] = 1e-6  # the constant is as good as free
        # No lane's Gram matrix exceeds that of all the rows, so one inverse gives each a safe step.
        gram = (design.dense * self.given_weights[:, -1:]).T @ design.dense
        self.inverse_gram = np.linalg.inv(gram + np.diag(self.slope_penalty))

        self.effects = np.zeros((design.blocks[-1], LANES), np.float32)
        self.degrees_of_freedom = np.zeros_like(self.effects)
        self.penalties = np.full((len(design.blocks) - 1, LANES), PENALTY, np.float32)
        # A term of too few rows has no effect in a model, so it has none in a lane either.
        left_out = np.bincount(design.cells, (weight > 0)[design.rows], self.effects.size)
        left_out = left_out.reshape(self.effects.shape)
        term_rows = left_out.sum(axis=1, keepdims=True) - left_out
        self.has_effect = (term_rows >= FEWEST_ROWS_HELD).astype(np.float32)

    def downweight_outliers(self) -> None:
        """Apply Huber's weights, on the scale of each lane's median residual."""
        sample = slice(None, None, max(len(self.residuals) // SCALE_ROWS, 1))
        used = self.given_weights[sample] > 0
        sizes = np.sort(np.where(used, abs(self.residuals[sample]), np.inf), axis=0)
        medians = sizes[used.sum(axis=0) // 2, np.arange(LANES)]
        # A lane's median is 0 if it fits exactly, and infinite if it has no rows.
        deviations = np.clip(NORMAL_MAD * medians, 1e-4, 1e20)
        self.weights = huber_weights(self.residuals, deviations)
        self.weights *= self.given_weights

    def update_slopes(self) -> None:
        """Take one Newton step in the numbers' slopes."""
        dense = self.design.dense
        pull = dense.T @ (self.weights * self.residuals)
        step = self.inverse_gram @ (pull - self.slope_penalty[:, None] * self.slopes)
        self.slopes += step
        self.residuals -= dense @ step.astype(np.float32)

    def update_effects(self) -> None:
        _sweep(
            self.design.starts,
            self.design.rows,
            self.design.blocks,
            self.penalties,
            self.weights,
            self.has_effect,
            self.residuals,
            self.effects,
            self.degrees_of_freedom,
        )

    def update_penalties(self) -> None:
        """Apply MacKay's rule: a block's penalty is the noise's variance over its effects'."""
        squared_effects = self._sum_by_block(self.effects**2)
        used = self._sum_by_block(self.degrees_of_freedom)
        left = np.maximum(self.total_weight - used.sum(axis=0), LEAST_LEFT * self.total_weight)
        squared_errors = np.einsum("rl,rl,rl->l", self.weights, self.residuals, self.residuals)
        noise = squared_errors / (left + 1e-9)
        penalties = noise * used / np.maximum(squared_effects, 1e-20)
        self.penalties[:] = np.clip(penalties, *PENALTY_LIMITS)

    def _sum_by_block(self, by_term: Array) -> Array:
        sums = [by_term[start:stop].sum(axis=0) for start, stop in pairwise(self.design.blocks)]
        return np.array(sums).reshape(-1, LANES)


@intrinsic
def _add_product(typing: Any, out: Any, i: Any, a: Any, j: Any, b: Any, k: Any) -> Any:
    """out[i] += a[j] * b[k], for rows of LANES float32 values.

    Numba would not make one vector instruction of so short a loop.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        to_vector = ir.VectorType(ir.FloatType(), LANES).as_pointer()
        addresses = []
        for at in (0, 2, 4):  # each matrix is followed by its row
            matrix = context.make_array(signature.args[at])(context, builder, values[at])
            addresses.append(builder.gep(builder.bitcast(matrix.data, to_vector), [values[at + 1]]))
        total, left, right = (builder.load(address, align=4) for address in addresses)
        builder.store(builder.fadd(total, builder.fmul(left, right)), addresses[0], align=4)

    return types.void(out, types.int64, a, types.int64, b, types.int64), generate


@compiled(entry=True)
def _sweep(
    starts: Array,
    rows: Array,
    blocks: Array,
    penalties: Array,
    weights: Array,
    has_effect: Array,
    residuals: Array,
    effects: Array,
    degrees_of_freedom: Array,
) -> None:
    """Set each effect in turn to the shrunk mean of what the others leave, and update residuals."""
    sums = np.zeros((2, LANES), np.float32)  # of a term's weighted residuals, and of its weights
    ones = np.ones((1, LANES), np.float32)
    for block in range(len(blocks) - 1):
        for term in range(blocks[block], blocks[block + 1]):
            for at in range(starts[term], starts[term + 1]):
                _add_product(sums, 0, weights, rows[at], residuals, rows[at])  # type: ignore[call-arg]
                _add_product(sums, 1, weights, rows[at], ones, 0)
            for lane in range(LANES):
                share = has_effect[term, lane] / (sums[1, lane] + penalties[block, lane])
                effect = share * (sums[0, lane] + sums[1, lane] * effects[term, lane])
                sums[0, lane] = effects[term, lane] - effect  # now the change in the residuals
                effects[term, lane] = effect
                degrees_of_freedom[term, lane] = share * sums[1, lane]
            for at in range(starts[term], starts[term + 1]):
                _add_product(residuals, rows[at], sums, 0, ones, 0)  # type: ignore[call-arg]
            for lane in range(LANES):
                sums[0, lane] = 0
                sums[1, lane] = 0
