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
from ridgepole.models.vectors import WIDTH, floor, fma, load, power_of_half, sqrt, store, zeros

F = np.float32
TERMS = 3
RUN = 64  # points that meet one block of the others in turn, while it stays in the fastest cache


class Terms(NamedTuple):
    bounds: Array  # term t has the columns bounds[t]…bounds[t + 1], an even number of them
    uncapped: Array  # and of those, the ones up to uncapped[t] need no cap
    caps: Array  # float32, for each column
    amplitudes: Array  # float32, for each term


@compiled("contract", inline=True)
def _decay(x: Any) -> Any:
    """exp(−x) for a vector of x ≥ 0, to float32's precision."""
    x = min(x, F(40))
    halvings = floor(x * F(1.442695041) + F(0.5))
    t = (halvings * F(0.693359375) - x) - halvings * F(2.12194440e-4)  # ln 2, in two parts
    series = F(1 / 6) + t * (F(1 / 24) + t * (F(1 / 120) + t * (F(1 / 720) + t * F(1 / 5040))))
    return (F(1) + t * (F(1) + t * (F(0.5) + t * series))) * power_of_half(halvings)


@compiled("contract")
def _terms(terms: Terms, point: Array, others: Array, values: Array) -> None:
    """Between `point` and one block of `others`: each term, in a row of `values`; and last, the first term's slope."""
    for t in range(TERMS):
        distance = zeros()
        if t and terms.bounds[t] == terms.bounds[t + 1]:  # every column was pruned
            store(values, t, distance + terms.amplitudes[t])
            continue
        for j in range(terms.bounds[t], terms.bounds[t + 1], 2):
            i, n = np.uint64(j), np.uint64(j + 1)  # unsigned, to spare the test for a negative index
            u, v = load(others, j) - point[i], load(others, j + 1) - point[n]
            if j >= terms.uncapped[t]:
                u, v = min(abs(u), terms.caps[i]), min(abs(v), terms.caps[n])
            distance = distance + (fma(u, u, v * v) if t == 0 else abs(u) + abs(v))
        if t == 0:
            r = sqrt(distance)
            slope = terms.amplitudes[t] * _decay(r)
            store(values, t, slope + r * slope)
            store(values, TERMS, slope)
        else:
            store(values, t, terms.amplitudes[t] * _decay(distance))


@compiled(entry=True)
def gram(terms: Terms, points: Array, blocks: Array, out: Array, lower: bool) -> None:
    """Add the kernel between `points` and the points in `blocks` to `out`, or to its `lower` triangle."""
    values = np.empty((TERMS + 1, WIDTH), F)
    for first in range(0, len(points), RUN):
        for block in range(len(blocks)):
            for i in range(first, min(first + RUN, len(points))):
                row = out[i, block * WIDTH : min((block + 1) * WIDTH, i + 1 if lower else out.shape[1])]
                if len(row):
                    _terms(terms, points[i], blocks[block], values)
                for t in range(TERMS):
                    for k in range(len(row)):
                        row[k] += values[t, k]


@compiled("reassoc", "contract", "nsz", entry=True)
def gram_backward(
    terms: Terms, points: Array, blocks: Array, upstream: Array, by_weight: Array, by_amplitude: Array
) -> None:
    """Add Σ upstream · dk, below the diagonal, by each log weight and each log amplitude. `blocks` hold `points`."""
    values, pull = np.empty((TERMS + 1, WIDTH), F), np.empty((1, WIDTH), F)
    sums = np.zeros((len(by_weight) + TERMS, WIDTH), F)  # lane by lane
    for block in range(len(blocks)):
        others = blocks[block]
        for i in range(block * WIDTH + 1, len(points)):
            _terms(terms, points[i], others, values)
            row = upstream[i, block * WIDTH : min((block + 1) * WIDTH, i)]
            for k in range(WIDTH):
                pull[0, k] = row[k] if k < len(row) else 0
            for t in range(TERMS):
                store(sums, len(by_weight) + t, load(sums, len(by_weight) + t) + load(pull, 0) * load(values, t))
                slope = load(pull, 0) * load(values, TERMS if t == 0 else t)
                for j in range(terms.bounds[t], terms.bounds[t + 1]):
                    gap = min(abs(load(others, j) - points[i, j]), terms.caps[j])
                    store(sums, j, load(sums, j) + slope * (gap * gap if t == 0 else gap))
    for k in range(WIDTH):
        for j in range(len(by_weight)):
            by_weight[j] -= sums[j, k]
        for t in range(TERMS):
            by_amplitude[t] += sums[len(by_weight) + t, k]


@compiled("reassoc", "contract", "nsz", entry=True)
def weighted_sums(
    terms: Terms, points: Array, leaf: Array, order: Array, blocks: Array, duals: Array, out: Array
) -> None:
    """out[i] += Σₖ duals[leaf[i], k] · k(points[i], point k of that leaf). `order` keeps a leaf's rows together."""
    values = np.empty((TERMS + 1, WIDTH), F)
    for first in range(0, len(order), RUN):
        for block in range(blocks.shape[1]):
            for i in order[first : first + RUN]:
                _terms(terms, points[i], blocks[leaf[i], block], values)
                total, dual = 0.0, duals[leaf[i], block, 0]
                for k in range(WIDTH):
                    total += dual[k] * (np.float64(values[0, k]) + values[1, k] + values[2, k])
                out[i] += total
