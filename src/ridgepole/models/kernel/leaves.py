"""Splitting the rows into overlapping leaves, each solved by itself, so that time is linear in rows."""

import math

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.models.compiled import compiled

ONE_LEAF = 2400  # rows that are solved without splitting
LEAF = 1800  # a leaf's time for each row grows with the square of this
DIRECTION_ROWS, POWER_STEPS = 2000, 10  # any direction near the first principal one will do
OVERLAP = 1.4  # leaves that hold the average row, so that one near a border has neighbours beyond it


def leaves_for(rows: int) -> tuple[int, int]:
    """How many leaves, and the rows in each."""
    return (1, rows) if rows <= ONE_LEAF else (math.ceil(OVERLAP * rows / LEAF), LEAF)


def split(points: Array, usable: Array, leaves: int, size: int) -> tuple[Array, Array]:
    """A balanced tree's planes, each a direction and then a threshold, and (leaves, size) row numbers.

    Node n's children are 2n + 1 and 2n + 2. Each cut is across the first principal direction of the `usable` columns.
    """
    below = np.ones(2 * leaves - 1, int)  # leaves under each node
    for node in range(leaves - 2, -1, -1):
        below[node] = below[2 * node + 1] + below[2 * node + 2]
    growth = math.log(len(points) / size) / math.log(leaves) if leaves > 1 else 0
    keep = np.round(size * below**growth).astype(int)  # from all rows at the root to `size` in a leaf
    nodes, planes = [np.arange(len(points))], np.zeros((leaves - 1, points.shape[1] + 1))
    for node, plane in enumerate(planes):
        rows, left, right = nodes[node], keep[2 * node + 1], keep[2 * node + 2]
        some = points[rows[evenly(len(rows), DIRECTION_ROWS)]] * usable
        some = (some - some.mean(axis=0)).astype(float)
        direction = some.std(axis=0)
        for _ in range(POWER_STEPS):
            direction = (some @ direction) @ some
            direction /= np.linalg.norm(direction) or 1.0
        along = points[rows] @ direction
        order, middle = np.argsort(along, kind="stable"), (left + len(rows) - right) // 2
        plane[:-1], plane[-1] = direction, along[order[middle - 1 : middle + 1]].mean()
        nodes += [rows[order[:left]], rows[order[-right:]]]
    return planes, np.array(nodes[leaves - 1 :])


@compiled("reassoc", "contract", "nsz", entry=True)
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
