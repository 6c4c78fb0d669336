"""Local solves: split the rows into overlapping leaves, and solve each exactly. Time is linear in rows."""

from dataclasses import dataclass

import numpy as np

from ridgepole.features.matrix import Array, evenly
from ridgepole.models.compiled import compiled
from ridgepole.models.kernel.weights import Metric
from ridgepole.models.network.deep import E

KEEP = E(
    "KO", 0.55
)  # each side of a split keeps this share, so a row near the border has neighbours beyond it


def split(points: Array, usable: Array, most: int) -> tuple[Array, Array]:
    """A balanced tree's planes, each a direction and then a threshold, and (leaves, size) row numbers.

    Node n's children are 2n + 1 and 2n + 2. Each cut is across the first principal direction of the `usable` columns.
    """
    nodes, planes = [np.arange(len(points))], []
    while len(nodes[0]) > most:
        children = []
        for rows in nodes:
            some = points[rows[evenly(len(rows), 2000)]] * usable
            some = (some - some.mean(axis=0)).astype(float)
            direction = some.std(axis=0)
            for _ in range(10):
                direction = (some @ direction) @ some
                direction /= np.linalg.norm(direction) or 1.0
            along = points[rows] @ direction
            order, keep = np.argsort(along, kind="stable"), int(np.ceil(KEEP * len(rows)))
            planes.append(np.append(direction, along[order[len(rows) // 2 - 1 :][:2]].mean()))
            children += [rows[order[:keep]], rows[order[-keep:]]]
        nodes = children
    return np.array(planes).reshape(len(planes), points.shape[1] + 1), np.array(nodes)


@compiled()
def route(points: Array, planes: Array, out: Array) -> None:
    """Each point's leaf."""
    for i in range(len(points)):
        node = 0
        while node < len(planes):
            along = 0.0
            for j in range(points.shape[1]):
                along += points[i, j] * planes[node, j]
            node = 2 * node + (2 if along > planes[node, -1] else 1)
        out[i] = node - len(planes)


@dataclass(frozen=True)
class LeafSolver:
    metric: Metric

    def __call__(self, leaf: tuple[Array, Array, Array, Array | None]) -> tuple[float, Array, Array]:
        """The leaf's mean, its dual weights, and each row's prediction with its whole group left out."""
        points, y, weight, group = leaf
        mean = float(np.average(y, weights=weight))
        root = self.metric.inverse_root(points, weight, precise=False)
        dual = ((root @ (y - mean).astype(root.dtype)) @ root).astype(float)
        # Leaving out the rows g moves their residuals to ((K⁻¹)_gg)⁻¹ dual_g.
        residual = dual / np.einsum("ki,ki->i", root, root)
        if group is not None:
            order = np.argsort(group, kind="stable")
            _, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
            for size in np.unique(sizes[sizes > 1]):
                members = order[starts[sizes == size, None] + np.arange(size)]  # (groups, size)
                columns = root.T[members].astype(float)
                residual[members] = np.linalg.solve(columns @ columns.swapaxes(1, 2), dual[members, None])[
                    ..., 0
                ]
        return mean, dual, y - residual if len(y) > 1 else np.full(1, np.nan)
