"""Centres: averages of three to five similar rows, which a model holds in place of the rows.

This is microaggregation, by the kernel's own similarity. No row is in two centres, or the
difference between those could give it back. A row's label is the number of its cluster, or -1 if
it is in none.
"""

from functools import partial

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled
from ridgepole.models.kernel.parameters import KernelParameters
from ridgepole.settings import FEWEST_ROWS_HELD
from ridgepole.workers import Workers


def clusters(
    kernel: KernelParameters,
    points: Array,
    group: Array | None,
    homes: list[Array],
    workers: Workers,
) -> Array:
    """Label the rows, by clustering each of the `homes` by itself.

    A row gets no cluster if it is in no home, or in one with too few rows.
    """
    tasks = [(points[rows], None if group is None else group[rows]) for rows in homes]
    found = workers.map(partial(_cluster_home, kernel), tasks)
    labels = np.full(len(points), -1)
    count = 0
    for rows, own in zip(homes, found, strict=True):
        labels[rows] = np.where(own < 0, -1, count + own)
        count += 1 + own.max(initial=-1)
    return labels


def _cluster_home(kernel: KernelParameters, home: tuple[Array, Array | None]) -> Array:
    """Label one home's rows, given as their points and their groups."""
    points, distinct_row = _without_duplicates(*home)
    labels = np.full(len(points), -1)
    size = FEWEST_ROWS_HELD
    if len(points) >= size:
        similarity = kernel.matrix(points, dtype=np.float32)
        _mirror(similarity)
        to_last_neighbour = np.partition(similarity, -size, axis=1)[:, -size]
        _cluster(similarity, to_last_neighbour.argsort(kind="stable"), size, labels)
    return labels[distinct_row]


def _without_duplicates(points: Array, group: Array | None) -> tuple[Array, Array]:
    """Return the distinct points, and each row's place among them.

    Duplicates within a group count once, or a table pasted three times would be its own centres.
    """
    if group is None:
        return points, np.arange(len(points))
    tagged = np.ascontiguousarray(np.column_stack([points, group]) + 0.0)  # turns −0 into 0
    as_bytes = tagged.view(f"V{tagged.strides[0]}")[:, 0]
    _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
    return points[first], place


@compiled(entry=True)
def _mirror(lower: Array) -> None:
    """Copy a matrix's lower triangle to its upper one."""
    for i in range(len(lower)):
        for k in range(i):
            lower[k, i] = lower[i, k]


@compiled(entry=True)
def _cluster(similarity: Array, order: Array, size: int, labels: Array) -> None:
    """Let each row in `order` start a cluster with its most similar free neighbours.

    The most isolated rows should come first, while their few neighbours are still free.
    """
    count = 0
    for i in order:
        if labels[i] >= 0:
            continue
        if (count + 1) * size > len(labels):  # too few are left, so each joins its nearest cluster
            labels[i] = labels[_most_similar(similarity[i], labels, np.bool_(False))]
            continue
        labels[i] = count
        for _ in range(size - 1):
            labels[_most_similar(similarity[i], labels, np.bool_(True))] = count
        count += 1


@compiled()
def _most_similar(similarity: Array, labels: Array, free: np.bool_) -> int:
    """Find the most similar row among those that are `free`, or else among those that are not."""
    best = 0
    most = np.float32(-1)
    for k in range(len(labels)):
        value = similarity[k] if (labels[k] < 0) == free else np.float32(-1)
        if value > most:
            best = k
            most = value
    return best


def mostly_in(rows: Array, labels: Array) -> Array:
    """List the clusters that have at least half of their rows among these."""
    present, rows_inside = np.unique(labels[rows], return_counts=True)
    sizes = np.bincount(labels + 1)[present + 1]
    return present[(present >= 0) & (2 * rows_inside >= sizes)]


def centres(labels: Array, numbers: Array, codes: Array) -> tuple[Array, Array]:
    """Return each cluster's mean numbers, and the middle one of each category's codes."""
    unclustered = (labels < 0).sum()
    order = np.argsort(labels, kind="stable")[unclustered:]
    sizes = np.bincount(labels[order])
    starts = sizes.cumsum() - sizes

    shares = numbers[order] / sizes.repeat(sizes)[:, None]
    means = np.add.reduceat(shares, starts) if len(sizes) else shares

    middles = np.empty((len(sizes), codes.shape[1]), codes.dtype)
    for j, column in enumerate(codes[order].T):
        sorted_within_clusters = column[np.lexsort((column, labels[order]))]
        middles[:, j] = sorted_within_clusters[starts + (sizes - 1) // 2]
    return means, middles
