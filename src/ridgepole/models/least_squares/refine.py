"""Iterative refinement, for problems whose conditioning costs digits.

Residuals and the gradient are taken in double-double arithmetic: a value is a pair, high + low, with about 32
digits (Dekker 1971). Corrections reuse the float64 factorisation, so each pass gains what the first solve did.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ridgepole.arrays import Array, slices
from ridgepole.features.batch import Batch, Rows
from ridgepole.models.base import SLICE_ROWS
from ridgepole.models.compiled import compiled
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.statistics import rows_in_a_turn
from ridgepole.workers import Workers

MOST_PASSES = 8  # each gains the digits that the first solve had, so more would mean divergence
ONE_PASS_CONDITION = 1e4  # under this, one correction is exact to float64
LANES = 32  # rows that move together, so that the loops over them vectorise


@intrinsic
def _fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return types.float64(a, b, c), lambda context, builder, signature, values: builder.fma(*values)


@compiled()
def _add(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    high = a + b
    part = high - a
    low = (a - (high - part)) + (b - part) + (a_low + b_low)
    return high + low, low - ((high + low) - high)


@compiled()
def _times(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    high = a * b
    return high, _fma(a, b, -high) + (a * b_low + a_low * b)  # type: ignore[call-arg]


@compiled(entry=True)
def _gradient(
    raw: Array, y: Array, weight: Array, center: Array, unit: Array, parent: Array, column: Array, w: Array
) -> Array:
    """(2, terms): Xᵀ weight (y − Xw). `raw` has each linear term before centring, and `w` is (2, terms)."""
    size, linear = w.shape[1], raw.shape[1]
    high, low = np.zeros((size, LANES)), np.zeros((size, LANES))
    sums, sums_low = np.zeros((size, LANES)), np.zeros((size, LANES))
    error, error_low = np.zeros(LANES), np.zeros(LANES)
    for start in range(0, len(y), LANES):
        rows = min(LANES, len(y) - start)
        for r in range(rows):
            error[r], error_low[r] = y[start + r], 0.0
        for t in range(size):
            if t < linear:
                shift, inverse = -center[t], 1 / unit[t]
                for r in range(rows):
                    a, b = _add(raw[start + r, t], 0.0, shift, 0.0)
                    high[t, r], low[t, r] = a * inverse, b * inverse
            else:
                i, j = parent[t], 1 + column[t]
                for r in range(rows):
                    high[t, r], low[t, r] = _times(high[i, r], low[i, r], high[j, r], low[j, r])
            minus, minus_low = -w[0, t], -w[1, t]
            for r in range(rows):
                a, b = _times(high[t, r], low[t, r], minus, minus_low)
                error[r], error_low[r] = _add(error[r], error_low[r], a, b)
        for r in range(rows):
            error[r], error_low[r] = _times(error[r], error_low[r], weight[start + r], 0.0)
        for t in range(size):
            for r in range(rows):
                a, b = _times(high[t, r], low[t, r], error[r], error_low[r])
                sums[t, r], sums_low[t, r] = _add(sums[t, r], sums_low[t, r], a, b)
    out = np.zeros((2, size))
    for t in range(size):
        for r in range(LANES):
            out[0, t], out[1, t] = _add(out[0, t], out[1, t], sums[t, r], sums_low[t, r])
    return out


@dataclass(frozen=True)
class _Gradient:
    basis: Basis
    weights: Array

    def __call__(self, batch: Batch) -> Array:
        basis, out = self.basis, np.zeros_like(self.weights)
        p = len(basis.center) if basis.degree else 0
        plain = Basis(min(basis.degree, 1), np.zeros(p), np.ones(p), basis.flags, basis.levels, (), basis.baseline)
        center, unit = np.zeros(plain.size()), np.ones(plain.size())
        center[1 : 1 + p], unit[1 : 1 + p] = basis.center[:p], basis.unit[:p]
        for some in slices(len(batch), SLICE_ROWS):
            rows = batch[some]
            weight = np.ones(len(rows)) if rows.weight is None else np.array(rows.weight)
            raw = plain.expand(rows.numbers, rows.codes)
            part = _gradient(raw, np.array(rows.y), weight, center, unit, *basis.products, self.weights)
            out = np.array(_add.py_func(*out, *part))
        return out


def _in_turns(gradient: Callable[[Batch], Array], size: int, threads: int, batch: Batch) -> Array:
    return _total(Workers(threads).map(lambda some: gradient(batch[some]), slices(len(batch), rows_in_a_turn(size))))


def _total(pairs: Iterable[Array]) -> Array:
    return reduce(lambda a, b: np.array(_add.py_func(*a, *b)), pairs)


def refine(rows: Rows, basis: Basis, weights: Array, whitener: Array, condition: float, threads: int) -> Array:
    """(2, terms): the least-squares weights as high and low parts."""
    pair = np.array([weights, np.zeros_like(weights)])
    previous = np.inf
    for _ in range(MOST_PASSES):
        gradient = _total(
            rows.map(partial(_in_turns, _Gradient(basis, pair), basis.size(), threads if rows.whole else 1))
        )
        whitened = gradient[0] @ whitener
        size = float(np.linalg.norm(whitened))  # how far the correction moves the fitted values
        if not size < previous:
            break
        pair = np.array(_add.py_func(*pair, whitener @ whitened, 0.0))
        if condition < ONE_PASS_CONDITION or size < 1e-10 * previous < np.inf or size == 0:
            break
        previous = size
    return pair
