"""Categories with too many levels to be terms.

Their effects e minimise ‖Zv − Ee‖² + shrink · ‖e‖² for any weights, so e = Sv with S = (EᵀE + shrink)⁻¹ EᵀZ.
Putting that back leaves an ordinary problem in the terms alone. A level with n rows keeps n / (n + shrink) of
its mean residual.
"""

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.least_squares.statistics import Gram

SHRINKS = (0.25, 1.0, 4.0, 16.0, 64.0, 1e4)  # in rows, from trusting each level to ignoring them all
MOST_STEPS, SOLVED = 1000, 1e-26  # of conjugate gradients; a squared residual this small leaves 13 digits


def eliminate(statistics: Gram, shrink: float) -> tuple[Gram, Array]:
    """The problem that is left, and S, by conjugate gradients: one step where there is one wide category."""
    diagonal = statistics.pairs.diagonal()[:, None] + shrink
    solved, residual = np.zeros_like(statistics.sums), statistics.sums.copy()
    direction = residual / diagonal
    size = first = (residual * direction).sum(axis=0)
    for _ in range(MOST_STEPS):
        if (size <= SOLVED * first).all():
            break
        image = statistics.pairs @ direction + shrink * direction
        step = size / np.maximum((direction * image).sum(axis=0), 1e-300)
        solved += step * direction
        residual -= step * image
        previous, size = size, (residual**2 / diagonal).sum(axis=0)
        direction = residual / diagonal + size / np.maximum(previous, 1e-300) * direction
    return Gram(statistics.matrix - statistics.sums.T @ solved), solved


def after_effects(check: Gram, solved: Array) -> Gram:
    """The summary of Z − ES on other rows."""
    cross = check.sums.T @ solved
    return Gram(check.matrix - cross - cross.T + solved.T @ (check.pairs @ solved))
