"""Categories with too many levels to be terms.

Their effects e minimise ‖Zv − Ee‖² + shrink · ‖e‖² for any weights, so e = Sv with S = (EᵀE + shrink)⁻¹ EᵀZ.
Putting that back leaves an ordinary problem in the terms alone. A level with n rows keeps n / (n + shrink) of
its mean residual.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.least_squares.statistics import Gram

SHRINKS = (0.25, 1.0, 4.0, 16.0, 64.0, 1e4)  # in rows, from trusting each level to ignoring them all
# Of conjugate gradients. A squared residual of EXACT leaves 13 digits, and of ROUGH enough to compare settings by.
MOST_STEPS, EXACT, ROUGH = 1000, 1e-26, 1e-9
OVERLAPPING = 1.5  # pairs of levels that occur, for each level of the larger of two categories


def eliminate(statistics: Gram, shrink: float, sizes: list[int], tolerance: float = EXACT) -> tuple[Gram, Array]:
    """The problem that is left, and S, by preconditioned conjugate gradients. `sizes` counts each category's levels."""
    precondition = _preconditioner(statistics.pairs, shrink, sizes)
    solved, residual = np.zeros_like(statistics.sums), statistics.sums.copy()
    direction = precondition(residual)
    size = first = np.einsum("lt,lt->t", residual, direction)
    for _ in range(MOST_STEPS):
        if (size <= tolerance * first).all():
            break
        image = statistics.pairs @ direction + shrink * direction
        step = size / np.maximum(np.einsum("lt,lt->t", direction, image), 1e-300)
        solved += step * direction
        residual -= step * image
        guess = precondition(residual)
        previous, size = size, np.einsum("lt,lt->t", residual, guess)
        direction = guess + size / np.maximum(previous, 1e-300) * direction
    return Gram(statistics.matrix - statistics.sums.T @ solved), solved


def _preconditioner(pairs: Any, shrink: float, sizes: list[int]) -> Callable[[Array], Array]:
    """Solves exactly within each family of overlapping categories, as though no two families met.

    Categories that overlap, such as a street and its postcode, stall conjugate gradients, and have a sparse
    factorisation. Those that cross at random fill a factorisation in, and take conjugate gradients a few steps.
    """
    diagonal, count, pairs = pairs.diagonal()[:, None] + shrink, len(sizes), pairs.tocoo()
    category = np.arange(count).repeat(sizes)
    met = np.bincount(category[pairs.row] * count + category[pairs.col], minlength=count**2).reshape(count, count)
    overlap = met <= OVERLAPPING * np.maximum.outer(met.diagonal(), met.diagonal())
    if overlap.sum() == count:
        return lambda residual: residual / diagonal

    from scipy.sparse import csc_array, eye_array
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import splu

    family = connected_components(overlap)[1][category]
    within = family[pairs.row] == family[pairs.col]
    matrix = csc_array((pairs.data[within], (pairs.row[within], pairs.col[within])), pairs.shape)
    matrix += shrink * eye_array(len(category), format="csc")
    solve: Callable[[Array], Array] = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve
    return lambda residual: np.ascontiguousarray(solve(residual))


def after_effects(check: Gram, solved: Array) -> Gram:
    """The summary of Z − ES on other rows."""
    cross = check.sums.T @ solved
    return Gram(check.matrix - cross - cross.T + solved.T @ (check.pairs @ solved))
