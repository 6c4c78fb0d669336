"""Confidence intervals for a median and for a share, at the standard's level of confidence."""

import math
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.standard import CONFIDENCE, FEWEST_SALES

TAIL = (1 - CONFIDENCE) / 2
Z = NormalDist().inv_cdf(1 - TAIL)
# Beyond this many sales, the standard uses the normal distribution for the exact and Student's.
SMALL_SAMPLE = 30


class Estimate(NamedTuple):
    """A figure with its confidence interval. Whatever the sales do not define is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def plus_or_minus(value: float, margin: float) -> Estimate:
    return Estimate(value, value - margin, value + margin)


@cache
def students_t(degrees_of_freedom: int) -> float:
    """The critical value for a two-sided interval."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 1 - TAIL))


def median(ordered: Array) -> Estimate:
    """The median of sorted values. Its interval is between two of them, as in Appendix D.2."""
    n = len(ordered)
    if n <= SMALL_SAMPLE:
        return interpolated_median(ordered)
    ranks_from_middle = math.ceil(Z * math.sqrt(n) / 2 - (0.0 if n % 2 else 0.5))
    outside = (n - 1) // 2 - ranks_from_middle
    return Estimate(_middle(ordered), ordered[outside], ordered[-1 - outside])


def interpolated_median(ordered: Array) -> Estimate:
    """The median of sorted values, with the binomial interval of Appendix D.4 for small samples."""
    if len(ordered) < FEWEST_SALES:
        return Estimate(_middle(ordered))
    rank, fraction = _binomial_rank(len(ordered))
    low = (1 - fraction) * ordered[rank] + fraction * ordered[rank + 1]
    high = (1 - fraction) * ordered[-1 - rank] + fraction * ordered[-2 - rank]
    return Estimate(_middle(ordered), low, high)


def _middle(ordered: Array) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


@cache
def _binomial_rank(n: int) -> tuple[int, float]:
    """The place among `n` sorted values that is above the true median in TAIL of all samples.

    It is given as a rank from 0, and a fraction of the way to the next rank.
    """
    from scipy.special import bdtr

    ranks = np.arange(max(n // 2 - 2 * math.isqrt(n), 0), n // 2 + 1)
    rank, fraction = divmod(float(np.interp(TAIL, bdtr(ranks, n, 0.5), ranks)), 1)
    return int(rank), fraction


def proportion(marked: Array) -> Estimate:
    """The share of the rows that are marked, with Wilson's interval."""
    n = len(marked)
    share = float(marked.mean())
    centre = n * share + Z**2 / 2
    margin = Z * math.sqrt(n * share * (1 - share) + Z**2 / 4)
    low = (centre - margin) / (n + Z**2)
    high = (centre + margin) / (n + Z**2)
    # Rounding could otherwise put an end outside 0 to 1, or on the wrong side of the share.
    return Estimate(share, min(max(low, 0), share), max(min(high, 1), share))
