"""Splitting rows into overlapping leaves, each solved by itself, so that time is linear in rows.

The leaves hang from a balanced tree, in which node n's children are 2n + 1 and 2n + 2. Each inner
node has a plane, stored as a direction and then a threshold, which sends a point left or right.
"""

import math

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.models.compiled import compiled

ONE_LEAF = 2400  # rows that are solved without splitting
LEAF = 1800  # rows in a leaf; its time for each row grows with the square of this
OVERLAP = 1.4  # leaves that hold the average row, so that one at a border has neighbours beyond it


def leaves_for(rows: int) -> tuple[int, int]:
    """Return the number of leaves for this many rows, and the rows in each."""
    if rows <= ONE_LEAF:
        return 1, rows
    return math.ceil(OVERLAP * rows / LEAF), LEAF


def split(points: Array, usable: Array, leaves: int, size: int) -> tuple[Array, Array]:
    """Return the tree's planes, and each leaf's rows as (leaves, size).

    Each plane cuts across the direction in which the `usable` columns vary most.
    """
    sizes = _node_sizes(len(points), leaves, size)
    nodes = [np.arange(len(points))]
    planes = np.zeros((leaves - 1, points.shape[1] + 1))
    for node, plane in enumerate(planes):
        rows = nodes[node]
        direction = _principal_direction(points, rows, usable)
        along = points[rows] @ direction
        order = np.argsort(along, kind="stable")
        left, right = sizes[2 * node + 1 : 2 * node + 3]
        middle = (left + len(rows) - right) // 2  # of the rows that both children get
        plane[:-1] = direction
        plane[-1] = along[order[middle - 1 : middle + 1]].mean()
        nodes += [rows[order[:left]], rows[order[-right:]]]
    return planes, np.array(nodes[leaves - 1 :])


def _node_sizes(rows: int, leaves: int, size: int) -> Array:
    """Give each node a number of rows, which falls evenly from all at the root to a leaf's size."""
    leaves_below = np.ones(2 * leaves - 1, int)
    for node in reversed(range(leaves - 1)):
        leaves_below[node] = leaves_below[2 * node + 1] + leaves_below[2 * node + 2]
    growth = math.log(rows / size) / math.log(leaves) if leaves > 1 else 0
    return np.round(size * leaves_below**growth).astype(int)


def _principal_direction(
    points: Array, rows: Array, usable: Array, sample: int = 2000, steps: int = 10
) -> Array:
    """Find the rows' first principal direction by power iteration. Any that is near it will do."""
    some = points[rows[evenly(len(rows), sample)]] * usable
    centred = (some - some.mean(axis=0)).astype(float)
    direction = centred.std(axis=0)
    for _ in range(steps):
        direction = (centred @ direction) @ centred
        direction /= np.linalg.norm(direction) or 1.0
    return direction


@compiled("reassoc", "contract", "nsz", entry=True)
def route(points: Array, planes: Array, out: Array) -> None:
    """Set out[i] to the leaf that the planes lead point i to."""
    for i in range(len(points)):
        node = 0
        while node < len(planes):
            along = 0.0
            for j in range(points.shape[1]):
                along += points[i, j] * planes[node, j]
            node = 2 * node + (2 if along > planes[node, -1] else 1)
        out[i] = node - len(planes)
