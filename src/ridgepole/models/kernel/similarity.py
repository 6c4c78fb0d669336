"""The kernel: how similar two rows are, and the derivative of that by each column's weight.

    k = a₀ (1 + r) exp(−r) + a₁ exp(−d₁) + a₂ exp(−d₂)

r is a Euclidean distance, which gives smooth surfaces. Each d is a sum of absolute differences,
which gives the axis-aligned steps that trees are good at.

A point is a row's features times their weights, with one term's columns after another's. Each
difference is capped, so that two levels of a category are its weight apart whatever their codes.
One point is compared with a block of WIDTH others at a time, as `vectors.in_blocks` lays them out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled
from ridgepole.models.vectors import WIDTH, floor, fma, load, power_of_half, sqrt, store, zeros

TERMS = 3
RUN = 64  # points that meet one block of the others in turn, while it stays in the fastest cache


class PackedKernel(NamedTuple):
    """A kernel's parameters, as compiled code reads them."""

    bounds: Array  # term t has the columns bounds[t]…bounds[t + 1], an even number of them
    uncapped: Array  # and of those, the ones up to uncapped[t] need no cap
    caps: Array  # float32: the largest difference that counts, in each column
    amplitudes: Array  # float32, for each term


@compiled("contract", inline=True)
def _decay(x: Any) -> Any:
    """Return exp(−x) for a vector of x ≥ 0, to float32's precision.

    That is 2⁻ⁿ exp(t), where n is x / ln 2 rounded. t = n ln 2 − x is then small enough for a
    short Taylor series.
    """
    x = min(x, float32(40))
    n = floor(x * float32(1.442695041) + float32(0.5))
    t = (n * float32(0.693359375) - x) - n * float32(2.12194440e-4)  # ln 2, in two parts
    fifth_power_on = float32(1 / 120) + t * (float32(1 / 720) + t * float32(1 / 5040))
    third_power_on = float32(1 / 6) + t * (float32(1 / 24) + t * fifth_power_on)
    exp_t = float32(1) + t * (float32(1) + t * (float32(0.5) + t * third_power_on))
    return exp_t * power_of_half(n)


@compiled("contract")
def _compare(kernel: PackedKernel, point: Array, others: Array, values: Array) -> None:
    """Put each term of the kernel, between `point` and a block of `others`, in a row of `values`.

    One more row receives a₀ exp(−r), which the first term's derivative needs.
    """
    for t in range(TERMS):
        distance = zeros()
        if t and kernel.bounds[t] == kernel.bounds[t + 1]:  # every column was pruned
            store(values, t, distance + kernel.amplitudes[t])
            continue
        for j in range(kernel.bounds[t], kernel.bounds[t + 1], 2):  # two columns at a time
            first = np.uint64(j)  # unsigned, to spare the test for a negative index
            second = np.uint64(j + 1)
            u = load(others, j) - point[first]
            v = load(others, j + 1) - point[second]
            if j >= kernel.uncapped[t]:
                u = min(abs(u), kernel.caps[first])
                v = min(abs(v), kernel.caps[second])
            distance = distance + (fma(u, u, v * v) if t == 0 else abs(u) + abs(v))
        if t == 0:
            r = sqrt(distance)
            slope = kernel.amplitudes[t] * _decay(r)
            store(values, t, slope + r * slope)
            store(values, TERMS, slope)
        else:
            store(values, t, kernel.amplitudes[t] * _decay(distance))


@compiled(entry=True)
def gram(kernel: PackedKernel, points: Array, blocks: Array, out: Array, lower: bool) -> None:
    """Add the kernel between `points` and those in `blocks` to `out`, or its `lower` triangle."""
    values = np.empty((TERMS + 1, WIDTH), float32)
    for first in range(0, len(points), RUN):
        for block in range(len(blocks)):
            for i in range(first, min(first + RUN, len(points))):
                end = i + 1 if lower else out.shape[1]
                row = out[i, block * WIDTH : min((block + 1) * WIDTH, end)]
                if len(row):
                    _compare(kernel, points[i], blocks[block], values)
                for t in range(TERMS):
                    for k in range(len(row)):
                        row[k] += values[t, k]


@compiled("reassoc", "contract", "nsz", entry=True)
def gram_backward(
    kernel: PackedKernel,
    points: Array,
    blocks: Array,
    upstream: Array,
    by_weight: Array,
    by_amplitude: Array,
) -> None:
    """Add Σ upstream · dk, below the diagonal, by each log weight and by each log amplitude.

    `blocks` hold the same `points`. The derivative by a log amplitude is the term itself. By the
    log weight of a column whose difference is `gap`, it is −a₀ exp(−r) gap² in the first term,
    and −a exp(−d) gap in the others.
    """
    values = np.empty((TERMS + 1, WIDTH), float32)
    pull = np.empty((1, WIDTH), float32)  # one block of a row of `upstream`
    sums = np.zeros((len(by_weight) + TERMS, WIDTH), float32)  # of both results, lane by lane
    for block in range(len(blocks)):
        others = blocks[block]
        for i in range(block * WIDTH + 1, len(points)):
            _compare(kernel, points[i], others, values)
            row = upstream[i, block * WIDTH : min((block + 1) * WIDTH, i)]
            for k in range(WIDTH):
                pull[0, k] = row[k] if k < len(row) else 0
            for t in range(TERMS):
                amplitude = len(by_weight) + t
                store(sums, amplitude, load(sums, amplitude) + load(pull, 0) * load(values, t))
                slope = load(pull, 0) * load(values, TERMS if t == 0 else t)
                for j in range(kernel.bounds[t], kernel.bounds[t + 1]):
                    gap = min(abs(load(others, j) - points[i, j]), kernel.caps[j])
                    store(sums, j, load(sums, j) + slope * (gap * gap if t == 0 else gap))
    for k in range(WIDTH):
        for j in range(len(by_weight)):
            by_weight[j] -= sums[j, k]
        for t in range(TERMS):
            by_amplitude[t] += sums[len(by_weight) + t, k]


@compiled("reassoc", "contract", "nsz", entry=True)
def weighted_sums(
    kernel: PackedKernel,
    points: Array,
    leaf: Array,
    order: Array,
    blocks: Array,
    duals: Array,
    out: Array,
) -> None:
    """Predict: add to out[i] the sum of dual · k(points[i], centre) over the centres of leaf[i].

    `order` lists the points with each leaf's together, so that its centres stay in the cache.
    """
    values = np.empty((TERMS + 1, WIDTH), float32)
    for first in range(0, len(order), RUN):
        for block in range(blocks.shape[1]):
            for i in order[first : first + RUN]:
                _compare(kernel, points[i], blocks[leaf[i], block], values)
                dual = duals[leaf[i], block, 0]
                total = 0.0
                for k in range(WIDTH):
                    total += dual[k] * (np.float64(values[0, k]) + values[1, k] + values[2, k])
                out[i] += total
