"""Iterative refinement, for problems whose conditioning costs digits.

Residuals and the gradient are taken in double-double arithmetic: a value is a pair, high + low,
with about 32 digits (Dekker 1971). Corrections reuse the float64 factorisation, so each pass gains
as many digits as the first solve had. An array of such values has a first axis of length 2.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ridgepole.arrays import Array, slices
from ridgepole.features.batch import Batch, Rows
from ridgepole.models.base import SLICE_ROWS
from ridgepole.models.compiled import compiled
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.solve import WELL_CONDITIONED
from ridgepole.models.least_squares.statistics import rows_in_a_turn
from ridgepole.workers import Workers

LANES = 32  # rows that move together, so that the loops over them vectorise


def refine(
    rows: Rows,
    basis: Basis,
    weights: Array,
    whitener: Array,
    condition: float,
    threads: int,
    most_passes: int = 8,
) -> Array:
    """Correct the least-squares weights until they settle, and return their high and low parts."""
    precise = np.array([weights, np.zeros_like(weights)])
    previous = np.inf
    for _ in range(most_passes):
        gradient = _total(rows.map(_Gradient(basis, precise, threads if rows.whole else 1)))
        whitened = gradient[0] @ whitener
        size = float(np.linalg.norm(whitened))  # how far the correction moves the fitted values
        if not size < previous:
            break
        precise = _sum(precise, (whitener @ whitened, 0.0))
        converged = size == 0 or size < 1e-10 * previous < np.inf
        if converged or condition < WELL_CONDITIONED:
            break
        previous = size
    return precise


@dataclass(frozen=True)
class _Gradient:
    """Summarises a batch as Xᵀ weight (y − Xw), in double-double arithmetic."""

    basis: Basis
    weights: Array  # (2, terms)
    threads: int

    def __call__(self, batch: Batch) -> Array:
        turns = slices(len(batch), rows_in_a_turn(self.basis.size()))
        return _total(Workers(self.threads).map(lambda turn: self._of_turn(batch[turn]), turns))

    def _of_turn(self, batch: Batch) -> Array:
        # Centring would round, so compiled code gets the linear terms as they are, and does it.
        basis = self.basis
        numbers = len(basis.center) if basis.degree else 0
        uncentred = Basis(
            degree=min(basis.degree, 1),
            center=np.zeros(numbers),
            unit=np.ones(numbers),
            flags=basis.flags,
            levels=basis.levels,
            wide=(),
            baseline=basis.baseline,
        )
        center = np.zeros(uncentred.size())
        center[1 : 1 + numbers] = basis.center[:numbers]
        unit = np.ones(uncentred.size())
        unit[1 : 1 + numbers] = basis.unit[:numbers]

        gradient = np.zeros_like(self.weights)
        for some in slices(len(batch), SLICE_ROWS):
            rows = batch[some]
            # Copies have one array type, whatever the batch's is, and so need one compilation.
            y = np.array(rows.y)
            weight = np.ones(len(rows)) if rows.weight is None else np.array(rows.weight)
            raw = uncentred.expand(rows.numbers, rows.codes)
            part = _gradient(raw, y, weight, center, unit, *basis.products, self.weights)
            gradient = _sum(gradient, part)
        return gradient


def _sum(a: Any, b: Any) -> Array:
    """Add two arrays of double-double values."""
    return np.array(_add.py_func(*a, *b))


def _total(parts: Iterable[Array]) -> Array:
    return reduce(_sum, parts)


@intrinsic
def _fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a × b + c, rounded only once."""
    return types.float64(a, b, c), lambda context, builder, signature, values: builder.fma(*values)


@compiled()
def _add(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """Add two double-double values. Knuth's two-sum recovers what a + b rounds off."""
    high = a + b
    from_b = high - a
    low = (a - (high - from_b)) + (b - from_b) + (a_low + b_low)
    return high + low, low - ((high + low) - high)


@compiled()
def _times(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """Multiply two double-double values. A fused multiply-add recovers what a × b rounds off."""
    high = a * b
    return high, _fma(a, b, -high) + (a * b_low + a_low * b)  # type: ignore[call-arg]


@compiled(entry=True)
def _gradient(
    raw: Array,
    y: Array,
    weight: Array,
    center: Array,
    unit: Array,
    parent: Array,
    column: Array,
    w: Array,
) -> Array:
    """Return Xᵀ weight (y − Xw), as (2, terms) like `w`.

    `raw` has each linear term before centring. `parent` and `column` are `Basis.products`.
    """
    size = w.shape[1]
    linear = raw.shape[1]
    terms = np.zeros((size, LANES))
    terms_low = np.zeros((size, LANES))
    sums = np.zeros((size, LANES))
    sums_low = np.zeros((size, LANES))
    error = np.zeros(LANES)
    error_low = np.zeros(LANES)
    for start in range(0, len(y), LANES):
        rows = min(LANES, len(y) - start)

        # Start from y. Build each term, and take its share of the fit away.
        for r in range(rows):
            error[r] = y[start + r]
            error_low[r] = 0.0
        for t in range(size):
            if t < linear:
                shift = -center[t]
                inverse = 1 / unit[t]  # exactly, since it is a power of two
                for r in range(rows):
                    high, low = _add(raw[start + r, t], 0.0, shift, 0.0)
                    terms[t, r] = high * inverse
                    terms_low[t, r] = low * inverse
            else:
                i = parent[t]
                j = 1 + column[t]
                for r in range(rows):
                    high, low = _times(terms[i, r], terms_low[i, r], terms[j, r], terms_low[j, r])
                    terms[t, r] = high
                    terms_low[t, r] = low
            minus_w = -w[0, t]
            minus_w_low = -w[1, t]
            for r in range(rows):
                high, low = _times(terms[t, r], terms_low[t, r], minus_w, minus_w_low)
                error[r], error_low[r] = _add(error[r], error_low[r], high, low)

        # Weight the residuals, and add their product with each term to its sum.
        for r in range(rows):
            error[r], error_low[r] = _times(error[r], error_low[r], weight[start + r], 0.0)
        for t in range(size):
            for r in range(rows):
                high, low = _times(terms[t, r], terms_low[t, r], error[r], error_low[r])
                sums[t, r], sums_low[t, r] = _add(sums[t, r], sums_low[t, r], high, low)

    out = np.zeros((2, size))
    for t in range(size):
        for r in range(LANES):
            out[0, t], out[1, t] = _add(out[0, t], out[1, t], sums[t, r], sums_low[t, r])
    return out
