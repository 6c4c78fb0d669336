"""The kernel: how alike two rows are, and the derivative of that by each column's weight.

    k = a₀ (1 + r) exp(−r) + Σₜ aₜ exp(−dₜ)

r is a Euclidean distance, which gives smooth surfaces. Each dₜ is a sum of absolute differences, which gives
the axis-aligned steps that trees are good at. Points arrive multiplied by their weights, one term's columns
after another's. A difference is capped, so two levels of a category differ by its weight whatever their codes.
"""

from typing import Any, NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled

F = np.float32


class Terms(NamedTuple):
    bounds: Array  # term t has the columns bounds[t]…bounds[t + 1], an even number of them
    caps: Array  # float32, for each column
    amplitudes: Array  # float32, for each term


@compiled("contract")
def _decay(x: Any) -> Any:
    """exp(−x) for x ≥ 0, to float32's precision, in a form that vectorises."""
    x = x if x < F(40) else F(40)
    halvings = np.int32(x * F(1.442695041) + F(0.5))
    t = (F(halvings) * F(0.693359375) - x) - F(halvings) * F(2.12194440e-4)  # ln 2, in two parts
    series = F(1 / 6) + t * (F(1 / 24) + t * (F(1 / 120) + t * (F(1 / 720) + t * F(1 / 5040))))
    power_of_two = np.int32((np.int32(127) - halvings) << np.int32(23)).view(np.float32)
    return (F(1) + t * (F(1) + t * (F(0.5) + t * series))) * power_of_two


@compiled()
def _gap(a: float, b: float, cap: float) -> float:
    gap = abs(a - b)
    return gap if gap < cap else cap


@compiled("contract")
def _term(terms: Terms, t: int, point: Array, others: Array, count: int, value: Array, slope: Array) -> None:
    """Term t between `point` and the first `count` columns of `others`, and its fall per unit of distance."""
    for k in range(count):
        value[k] = 0
    for j in range(terms.bounds[t], terms.bounds[t + 1], 2):
        i = np.uint64(j)
        n = i + np.uint64(1)
        x, y, x_cap, y_cap = point[i], point[n], terms.caps[i], terms.caps[n]
        if t == 0:
            for k in range(count):
                u, v = _gap(x, others[i, k], x_cap), _gap(y, others[n, k], y_cap)
                value[k] += u * u + v * v
        else:
            for k in range(count):
                value[k] += _gap(x, others[i, k], x_cap) + _gap(y, others[n, k], y_cap)
    amplitude = terms.amplitudes[t]
    if t == 0:
        for k in range(count):
            r = np.sqrt(value[k])
            slope[k] = amplitude * _decay(r)
            value[k] = slope[k] + r * slope[k]
    else:
        for k in range(count):
            slope[k] = value[k] = amplitude * _decay(value[k])


@compiled(entry=True)
def gram(terms: Terms, points: Array, columns: Array, out: Array, lower: bool) -> None:
    """Add the kernel between `points` and those that are `columns`' columns to `out`, or to its `lower` triangle."""
    value, slope = np.empty(out.shape[1], F), np.empty(out.shape[1], F)
    for i in range(len(points)):
        count = i + 1 if lower else out.shape[1]
        for t in range(len(terms.amplitudes)):
            _term(terms, t, points[i], columns, count, value, slope)
            for k in range(count):
                out[i, k] += value[k]


@compiled("reassoc", "contract", "nsz", entry=True)
def gram_backward(
    terms: Terms, points: Array, columns: Array, upstream: Array, by_weight: Array, by_amplitude: Array
) -> None:
    """Add Σ upstream · dk, below the diagonal, by each log weight and each log amplitude."""
    value, slope = np.empty(len(points), F), np.empty(len(points), F)
    for i in range(len(points)):
        for t in range(len(terms.amplitudes)):
            _term(terms, t, points[i], columns, i, value, slope)
            total = F(0)
            for k in range(i):
                total += upstream[i, k] * value[k]
                slope[k] *= upstream[i, k]
            by_amplitude[t] += total
            for column in range(terms.bounds[t], terms.bounds[t + 1]):
                j = np.uint64(column)
                x, cap, total = points[i, j], terms.caps[j], F(0)
                if t == 0:
                    for k in range(i):
                        gap = _gap(x, columns[j, k], cap)
                        total += slope[k] * gap * gap
                else:
                    for k in range(i):
                        total += slope[k] * _gap(x, columns[j, k], cap)
                by_weight[j] -= total


@compiled("reassoc", "contract", "nsz", entry=True)
def weighted_sums(
    terms: Terms, points: Array, leaf: Array, order: Array, columns: Array, duals: Array, out: Array
) -> None:
    """out[i] = Σₖ duals[leaf[i], k] · k(points[i], point k of that leaf). `order` keeps a leaf in the cache."""
    count = duals.shape[1]
    value, slope = np.empty(count, F), np.empty(count, F)
    for i in order:
        total, dual = 0.0, duals[leaf[i]]
        for t in range(len(terms.amplitudes)):
            _term(terms, t, points[i], columns[leaf[i]], count, value, slope)
            for k in range(count):
                total += dual[k] * value[k]
        out[i] = total
