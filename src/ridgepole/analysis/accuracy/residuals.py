"""The rows that were missed by most, and the rows as dots for a figure."""

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.arrays import Array

MOST_WORST = 10
LOWEST_RATIO = 0.01  # stands for a value of 0 or less, which has no logarithm


def misses(rows: Scored, relative: bool) -> Array:
    """Above 0 where the value is too high. For prices, half and double are equally far off."""
    if not relative:
        return rows.predicted - rows.y
    return np.log(np.where(rows.predicted > 0, rows.predicted / rows.y, LOWEST_RATIO))


def worst(rows: Scored, relative: bool, level: float = 1.0) -> Array:
    """For prices, the farthest from the ratio that is the aim: an office may assess at a fraction of market value."""
    return np.argsort(-abs(misses(rows, relative) - np.log(level)), kind="stable")[:MOST_WORST]
