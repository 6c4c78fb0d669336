"""One leaf's dual weights, and its rows' predictions when each is left out with its group."""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.kernel.cholesky import inverse_root
from ridgepole.models.kernel.weights import KernelParameters

JITTER = 1e-14  # of the trace: above the rounding of the normal equations, and far below any noise


class Leaf(NamedTuple):
    points: Array
    y: Array  # (rows, transforms of the target)
    weight: Array
    group: Array | None
    wanted: Array  # whether each row's left-out prediction is; the same throughout a group
    centres: Array | None  # None: every row is its own


def solve_leaf(kernel: KernelParameters, leaf: Leaf) -> tuple[Array, Array, Array]:
    """For each column of y: its mean, a dual weight for each centre, and the wanted rows' left-out predictions.

    With P the inverse of the rows' covariance, leaving out the rows g makes their residuals (P_gg)⁻¹ (P y)_g.
    """
    mean = np.average(leaf.y, axis=0, weights=leaf.weight)
    y, wanted = leaf.y - mean, np.flatnonzero(leaf.wanted)
    group = None if leaf.group is None else leaf.group[wanted]
    if leaf.centres is None:  # P = (K + noise)⁻¹ = rootᵀ root
        root = kernel.inverse_root(leaf.points, leaf.weight)
        dual = (root.T @ (root @ y.astype(root.dtype))).astype(float)
        residual = _left_out(root.T[wanted], dual[wanted], group, complement=False)
    else:  # subset of regressors: (KₘₙKₙₘ + noise Kₘₘ) dual = Kₘₙ y, so P is a multiple of I − Kₙₘ rootᵀ root Kₘₙ
        scale = np.sqrt(leaf.weight)[:, None]
        design = kernel.matrix(leaf.points, leaf.centres)
        design *= scale
        normal = np.tril(design.T @ design) + kernel.noise * kernel.matrix(leaf.centres)
        root = inverse_root(normal.copy, JITTER * normal.trace()) if len(normal) else normal
        dual = root.T @ (root @ (design.T @ (scale * y)))
        design, fitted = design[wanted], (scale * y - design @ dual)[wanted]
        residual = _left_out(design @ root.T, fitted, group, complement=True) / scale[wanted]
    if leaf.group is not None and not np.ptp(leaf.group):  # nothing is left to predict from
        residual[:] = np.nan
    return mean, dual, leaf.y[wanted] - residual


def _left_out(factor: Array, py: Array, group: Array | None, complement: bool) -> Array:
    """(P_gg)⁻¹ (P y)_g for each group, where P is factor factorᵀ or, if `complement`, the identity less that."""
    squares = np.einsum("ik,ik->i", factor, factor)
    with np.errstate(divide="ignore", invalid="ignore"):
        residual = py / (1 - squares if complement else squares)[:, None]
    if group is not None:
        order = np.argsort(group, kind="stable")
        _, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
        for size in np.unique(sizes[sizes > 1]):
            members = order[starts[sizes == size, None] + np.arange(size)]  # (groups, size)
            rows = factor[members].astype(float)
            blocks = rows @ rows.swapaxes(1, 2)
            residual[members] = np.linalg.solve(np.eye(size) - blocks if complement else blocks, py[members])
    return residual
