"""Wide categories: those with too many levels to be terms.

Let Z be [terms, y], and E have a 0/1 column for each level. Whatever the terms' weights w are, the
levels' effects e minimise ‖Zv − Ee‖² + shrink ‖e‖², where v = [−w, 1]. So e = Sv, with

    S = (EᵀE + shrink)⁻¹ EᵀZ

which the code calls the level fits: each column of Z, fitted by the levels alone. Putting that
back leaves an ordinary problem in the terms. A level of n rows keeps n / (n + shrink) of its mean
residual.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.least_squares.statistics import Gram

# Conjugate gradients stop when the squared residual has fallen to one of these shares.
EXACT = 1e-26  # leaves 13 digits
ROUGH = 1e-9  # is enough to compare settings by

OVERLAPPING = 1.5  # pairs of levels that occur, for each level of the larger of two categories


def eliminate(
    statistics: Gram,
    shrink: float,
    sizes: list[int],
    tolerance: float = EXACT,
    most_steps: int = 1000,
) -> tuple[Gram, Array]:
    """Return the problem that is left, and the level fits. `sizes` counts each category's levels.

    This is preconditioned conjugate gradients, on every column of Z at once.
    """
    precondition = _preconditioner(statistics.pairs, shrink, sizes)
    level_fits = np.zeros_like(statistics.sums)
    residual = statistics.sums.copy()
    direction = precondition(residual)
    size = _column_dots(residual, direction)
    small_enough = tolerance * size
    for _ in range(most_steps):
        if (size <= small_enough).all():
            break
        image = statistics.pairs @ direction + shrink * direction
        step = size / np.maximum(_column_dots(direction, image), 1e-300)
        level_fits += step * direction
        residual -= step * image
        preconditioned = precondition(residual)
        previous_size = np.maximum(size, 1e-300)
        size = _column_dots(residual, preconditioned)
        direction = preconditioned + size / previous_size * direction
    return Gram(statistics.matrix - statistics.sums.T @ level_fits), level_fits


def effects(level_fits: Array | None, weights: Array) -> Array | None:
    """Return e = Sv for these weights of the first terms, if there are any wide categories."""
    if level_fits is None:
        return None
    terms_and_y = np.r_[: len(weights), -1]
    return level_fits[:, terms_and_y] @ np.append(-weights, 1)


def after_effects(statistics: Gram, level_fits: Array) -> Gram:
    """Return the summary of Z − ES, for other rows than S was fitted to."""
    cross = statistics.sums.T @ level_fits
    fitted = level_fits.T @ (statistics.pairs @ level_fits)
    return Gram(statistics.matrix - cross - cross.T + fitted)


def _column_dots(a: Array, b: Array) -> Array:
    return np.einsum("lt,lt->t", a, b)


def _preconditioner(pairs: Any, shrink: float, sizes: list[int]) -> Callable[[Array], Array]:
    """Return a solver that is exact within each family of overlapping categories.

    Categories that overlap, such as a street and its postcode, stall conjugate gradients, but have
    a sparse factorisation. Those that cross at random would fill a factorisation in, but take
    conjugate gradients only a few steps.
    """
    diagonal = pairs.diagonal()[:, None] + shrink
    pairs = pairs.tocoo()
    count = len(sizes)
    category = np.arange(count).repeat(sizes)  # of each level
    cell = category[pairs.row] * count + category[pairs.col]
    occurring = np.bincount(cell, minlength=count**2).reshape(count, count)  # pairs of levels
    levels = occurring.diagonal()
    overlap = occurring <= OVERLAPPING * np.maximum.outer(levels, levels)
    if overlap.sum() == count:  # each overlaps only itself
        return lambda residual: residual / diagonal

    from scipy.sparse import csc_array, eye_array
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import splu

    _, family_of_category = connected_components(overlap)
    family = family_of_category[category]
    within = family[pairs.row] == family[pairs.col]
    matrix = csc_array((pairs.data[within], (pairs.row[within], pairs.col[within])), pairs.shape)
    matrix += shrink * eye_array(len(category), format="csc")
    factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    return lambda residual: np.ascontiguousarray(factors.solve(residual))
