"""Robust statistics: a scale and a set of weights that a few outliers cannot spoil."""

import numpy as np

from ridgepole.arrays import HUBER, NORMAL_MAD, Array

LEAST_WEIGHT = 1e-10  # solvers divide by a row's weight, so it never reaches zero


def robust_deviation(residuals: Array) -> float:
    """Estimate the standard deviation of residuals from their median size."""
    return NORMAL_MAD * float(np.median(abs(residuals)))


def huber_weights(residuals: Array, deviations: Array | float | None = None) -> Array:
    """Return the weights under which least squares minimises Huber's loss.

    A residual within Huber's delta has a weight of 1, and a larger one has delta over its size.
    Delta is a fixed multiple of `deviations`, the residuals' standard deviation, which may differ
    by row or by column. By default it is estimated from the residuals themselves.
    """
    if deviations is None:
        deviations = robust_deviation(residuals)
        if not deviations:  # most rows are fitted exactly, so there is no scale to judge others by
            return np.ones_like(residuals)
    delta = HUBER * deviations
    sizes = abs(residuals)
    np.clip(sizes, delta, delta / LEAST_WEIGHT, out=sizes)
    return np.divide(delta, sizes, out=sizes)
