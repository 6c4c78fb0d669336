"""Measures of error that are computed row by row, from plain arrays."""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array

ROUNDING = 1e-12  # relative: a row this close to a limit counts as on it


class PercentErrors(NamedTuple):
    """How far predictions are from prices, in proportion to those prices."""

    median_percent_error: float
    within_10_percent: float  # a share of the rows, from 0 to 1
    median_ratio: float  # of prediction to price


def percent_errors(predicted: Array, price: Array) -> PercentErrors:
    """Summarise the relative errors. Every price must be above 0."""
    relative_error = abs(predicted - price) / price
    return PercentErrors(
        median_percent_error=float(100 * np.median(relative_error)),
        within_10_percent=float(within_10_percent(relative_error).mean()),
        median_ratio=float(np.median(predicted / price)),
    )


def within_10_percent(relative_error: Array) -> Array:
    """Which errors are 10% or less. Exactly 10% counts, however it was rounded."""
    return relative_error <= 0.1 + ROUNDING


def covered(y: Array, lower: Array, upper: Array) -> Array:
    """Which true values lie inside their ranges."""
    slack = ROUNDING * abs(y)  # an exact fit has ranges as narrow as rounding
    return (lower - slack <= y) & (y <= upper + slack)
