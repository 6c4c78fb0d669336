"""Each row's residual, and the rows whose residuals are largest."""

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.arrays import Array

MOST_WORST = 10
LOWEST_RATIO = 0.01  # stands for a value of 0 or less, which has no logarithm


def residuals(rows: Scored, relative: bool) -> Array:
    """The prediction less the truth, so above 0 where the prediction is too high.

    A `relative` residual is that of the logarithms, so half and double are equally far off.
    """
    if not relative:
        return rows.predicted - rows.y
    return np.log(np.where(rows.predicted > 0, rows.predicted / rows.y, LOWEST_RATIO))


def worst_rows(rows: Scored, relative: bool, aim: float = 1.0) -> Array:
    """The indices of the rows with the largest residuals, the largest first.

    `aim` is the ratio of value to price that counts as right, since an office may assess at a
    fraction of market value.
    """
    distance = abs(residuals(rows, relative) - np.log(aim))
    return np.argsort(-distance, kind="stable")[:MOST_WORST]
