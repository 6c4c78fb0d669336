"""One leaf's dual weights, and its rows' predictions when each is left out with its group.

A prediction is the leaf's mean, plus a sum of dual weight × similarity over the leaf's centres.
Leaving rows out needs no second solve: with P the inverse of the rows' covariance, the residuals
of the rows g, in a fit without them, are (P_gg)⁻¹ (P y)_g.
"""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.kernel.cholesky import inverse_root
from ridgepole.models.kernel.parameters import KernelParameters

JITTER = 1e-14  # of the trace: above the rounding of the normal equations, and far below any noise


class Leaf(NamedTuple):
    """The rows of one local problem."""

    points: Array
    y: Array  # (rows, transforms of the target)
    weight: Array
    group: Array | None
    wanted: Array  # whether each row needs a left-out prediction; the same throughout a group
    centres: Array | None  # None: every row is its own


class LeafSolution(NamedTuple):
    """One leaf's fit. Each array's last axis is the transform of the target."""

    mean: Array
    duals: Array  # for each centre
    left_out: Array  # for each wanted row, its prediction by a fit without its group


def solve_leaf(kernel: KernelParameters, leaf: Leaf) -> LeafSolution:
    """Fit every transform of the target, with one factorisation."""
    mean = np.average(leaf.y, axis=0, weights=leaf.weight)
    solve = _on_rows if leaf.centres is None else _on_centres
    duals, residuals = solve(kernel, leaf, leaf.y - mean)
    if leaf.group is not None and not np.ptp(leaf.group):  # nothing is left to predict from
        residuals[:] = np.nan
    return LeafSolution(mean, duals, leaf.y[leaf.wanted] - residuals)


def _on_rows(kernel: KernelParameters, leaf: Leaf, y: Array) -> tuple[Array, Array]:
    """Solve (K + noise) duals = y exactly. Here P = rootᵀ root, and P y is the duals themselves."""
    wanted = np.flatnonzero(leaf.wanted)
    root = kernel.inverse_root(leaf.points, leaf.weight)
    duals = (root.T @ (root @ y.astype(root.dtype))).astype(float)
    return duals, _left_out_residuals(leaf, root.T[wanted], duals[wanted], complement=False)


def _on_centres(kernel: KernelParameters, leaf: Leaf, y: Array) -> tuple[Array, Array]:
    """Solve (KₘₙKₙₘ + noise Kₘₘ) duals = Kₘₙ y, for m centres and n rows: a subset of regressors.

    Here P is a multiple of I − Kₙₘ rootᵀ root Kₘₙ, and P y that multiple of the residuals.
    """
    assert leaf.centres is not None
    wanted = np.flatnonzero(leaf.wanted)
    scale = np.sqrt(leaf.weight)[:, None]
    design = kernel.matrix(leaf.points, leaf.centres)
    design *= scale
    normal = np.tril(design.T @ design) + kernel.noise * kernel.matrix(leaf.centres)
    root = inverse_root(normal.copy, JITTER * normal.trace()) if len(normal) else normal
    duals = root.T @ (root @ (design.T @ (scale * y)))

    residuals = (scale * y - design @ duals)[wanted]
    design = design[wanted]
    left_out = _left_out_residuals(leaf, design @ root.T, residuals, complement=True)
    return duals, left_out / scale[wanted]


def _left_out_residuals(leaf: Leaf, factor: Array, py: Array, complement: bool) -> Array:
    """Return (P_gg)⁻¹ (P y)_g for each group g of the wanted rows.

    P is factor factorᵀ or, if `complement`, the identity less that.
    """
    squares = np.einsum("ik,ik->i", factor, factor)
    diagonal = 1 - squares if complement else squares
    with np.errstate(divide="ignore", invalid="ignore"):
        residuals = py / diagonal[:, None]  # right for a row that is a group by itself
    if leaf.group is None:
        return residuals

    group = leaf.group[leaf.wanted]
    order = np.argsort(group, kind="stable")
    _, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
    for size in np.unique(sizes[sizes > 1]):  # all the groups of one size are solved together
        members = order[starts[sizes == size, None] + np.arange(size)]  # (groups, size)
        rows = factor[members].astype(float)
        blocks = rows @ rows.swapaxes(1, 2)
        if complement:
            blocks = np.eye(size) - blocks
        residuals[members] = np.linalg.solve(blocks, py[members])
    return residuals
