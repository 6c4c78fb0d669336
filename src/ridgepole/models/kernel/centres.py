"""Centres: averages of three to five similar rows, which a model holds in place of the rows themselves.

This is microaggregation, by the kernel's own similarity. No row is in two
centres, or the difference between those could give it back.
"""

from functools import partial

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled
from ridgepole.models.kernel.weights import KernelParameters
from ridgepole.settings import FEWEST_ROWS_HELD
from ridgepole.workers import Workers


def clusters(
    kernel: KernelParameters, points: Array, group: Array | None, homes: list[Array], workers: Workers
) -> Array:
    """Each row's cluster, within one of the `homes`; -1 for a row that is in none, or in one with too few rows."""
    labels, count = np.full(len(points), -1), 0
    tasks = [(points[rows], None if group is None else group[rows]) for rows in homes]
    for rows, own in zip(homes, workers.map(partial(_within, kernel), tasks), strict=True):
        labels[rows] = np.where(own < 0, -1, count + own)
        count += 1 + own.max(initial=-1)
    return labels


def _within(kernel: KernelParameters, neighbours: tuple[Array, Array | None]) -> Array:
    """Copies within a group count as one row, or a table pasted three times would be its own centres."""
    points, group = neighbours
    which = np.arange(len(points))
    if group is not None:
        tagged = np.ascontiguousarray(np.column_stack([points, group]) + 0.0)
        _, first, which = np.unique(tagged.view(f"V{tagged.strides[0]}")[:, 0], return_index=True, return_inverse=True)
        points = points[first]
    labels = np.full(len(points), -1)
    if len(points) >= FEWEST_ROWS_HELD:
        similarity = kernel.matrix(points, dtype=np.float32)
        _mirror(similarity)
        nearness = np.partition(similarity, -FEWEST_ROWS_HELD, axis=1)[:, -FEWEST_ROWS_HELD]
        _cluster(similarity, nearness.argsort(kind="stable"), FEWEST_ROWS_HELD, labels)
    return labels[which]


@compiled(entry=True)
def _mirror(lower: Array) -> None:
    for i in range(len(lower)):
        for k in range(i):
            lower[k, i] = lower[i, k]


@compiled(entry=True)
def _cluster(similarity: Array, order: Array, size: int, labels: Array) -> None:
    """The most isolated row goes first, while its few neighbours are free. The last join their nearest cluster."""
    clusters = 0
    for i in order:
        if labels[i] >= 0:
            continue
        if (clusters + 1) * size > len(labels):
            labels[i] = labels[_most_similar(similarity[i], labels, np.bool_(False))]
            continue
        labels[i] = clusters
        for _ in range(size - 1):
            labels[_most_similar(similarity[i], labels, np.bool_(True))] = clusters
        clusters += 1


@compiled()
def _most_similar(similarity: Array, labels: Array, free: np.bool_) -> int:
    best, most = 0, np.float32(-1)
    for k in range(len(labels)):
        value = similarity[k] if (labels[k] < 0) == free else np.float32(-1)
        if value > most:
            best, most = k, value
    return best


def mostly_in(rows: Array, labels: Array) -> Array:
    """The clusters that have at least half of their rows among these."""
    inside, counts = np.unique(labels[rows], return_counts=True)
    return inside[(inside >= 0) & (2 * counts >= np.bincount(labels + 1)[inside + 1])]


def centres(labels: Array, numbers: Array, codes: Array) -> tuple[Array, Array]:
    """Each cluster's mean numbers, and the middle one of each category's codes."""
    order = np.argsort(labels, kind="stable")[(labels < 0).sum() :]
    sizes = np.bincount(labels[order])
    starts = sizes.cumsum() - sizes
    shares = numbers[order] / sizes.repeat(sizes)[:, None]
    middles = np.empty((len(sizes), codes.shape[1]), codes.dtype)
    for j, column in enumerate(codes[order].T):
        middles[:, j] = column[np.lexsort((column, labels[order]))][starts + (sizes - 1) // 2]
    return np.add.reduceat(shares, starts) if len(sizes) else shares, middles
