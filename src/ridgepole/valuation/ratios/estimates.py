"""Each figure of a ratio study with its confidence interval, in closed form.

An estimate that the sales do not define is NaN, and so is an interval that they are too few for.
"""

import math
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ridgepole.analysis.accuracy.metrics import within_10_percent
from ridgepole.arrays import Array
from ridgepole.standard import BANDS, CONFIDENCE, FEWEST_SALES

TAIL = (1 - CONFIDENCE) / 2
Z = NormalDist().inv_cdf(1 - TAIL)
SMALL_SAMPLE = 30  # where the standard changes from exact and Student's distributions to the normal one


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def estimates(value: Array, price: Array) -> dict[str, Estimate]:
    """Every price must be above 0."""
    ratio = value / price
    ordered, miss = np.sort(ratio), np.sort(abs(value - price) / price)
    level = median(ordered)
    found = {"median_ratio": level, **dict.fromkeys(("cod", "prd", "prb", "vei"), Estimate())}
    with np.errstate(all="ignore"):
        if level.value > 0:
            proxy = value_proxy(value, price, level.value)
            found["cod"] = _cod(ordered, level.value)
            found["prb"] = _prb(ratio / level.value, proxy)
            found["vei"] = _vei(ratio / level.value, proxy)
        if value.sum() > 0:
            found["prd"] = _prd(ratio, value, price)
    found |= {"median_percent_error": median(100 * miss), "within_10_percent": _share(within_10_percent(miss))}
    return found if len(price) >= FEWEST_SALES else {name: Estimate(one.value) for name, one in found.items()}


def value_proxy(value: Array, price: Array, level: float) -> Array:
    """Ranking by price alone makes fair values look regressive, and by value alone, progressive."""
    return (price + value / level) / 2 if level > 0 else price


def band_edges(proxy: Array) -> Array:
    """The top of each band of value but the last."""
    count = max((bands for fewest, bands in BANDS.items() if len(proxy) >= fewest), default=1)
    return np.unique(np.quantile(proxy, np.arange(1, count) / count)) if count > 1 else np.zeros(0)


def median(ordered: Array) -> Estimate:
    """Between two order statistics: Appendix D.2 of the standard, and D.4 for a small sample."""
    n = len(ordered)
    if n <= SMALL_SAMPLE:
        return _interpolated_median(ordered)
    outside = (n - 1) // 2 - math.ceil(Z * math.sqrt(n) / 2 - (0.0 if n % 2 else 0.5))
    return Estimate(_middle(ordered), ordered[outside], ordered[-1 - outside])


def _middle(ordered: Array) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _interpolated_median(ordered: Array) -> Estimate:
    if len(ordered) < FEWEST_SALES:
        return Estimate(_middle(ordered))
    outside, part = _binomial_rank(len(ordered))
    low, high = ((1 - part) * side[outside] + part * side[outside + 1] for side in (ordered, ordered[::-1]))
    return Estimate(_middle(ordered), low, high)


@cache
def _binomial_rank(n: int) -> tuple[int, float]:
    """The rank from 0, and the part of the way to the next, that is above the true median in TAIL of samples."""
    from scipy.special import bdtr

    ranks = np.arange(max(n // 2 - 2 * math.isqrt(n), 0), n // 2 + 1)
    whole, part = divmod(float(np.interp(TAIL, bdtr(ranks, n, 0.5), ranks)), 1)
    return int(whole), part


@cache
def _student(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 1 - TAIL))


def _cod(ordered: Array, middle: float) -> Estimate:
    """Bonett and Seier (2006), as in Appendix D.6: intervals for the logarithms of its two parts, combined."""
    n, deviation = len(ordered), abs(ordered - middle).mean()
    cod = 100 * deviation / middle
    if n < FEWEST_SALES or deviation == 0:
        return Estimate(cod, cod, cod)

    def around_the_middle(ranks: float) -> Array:
        outside = max(round((n + 1) / 2 - ranks), 1) - 1
        return ordered[[outside, -1 - outside]]

    skew, critical = (ordered.mean() - middle) / deviation, _student(n - 1) if n < SMALL_SAMPLE else Z
    of_median = np.diff(np.log(around_the_middle(math.sqrt(n))))[0] / 4  # the standard errors of the logarithms
    of_deviation = np.sqrt((ordered.var(ddof=1) / deviation**2 + skew**2 - 1) / n)
    together = np.sqrt(of_median**2 + of_deviation**2 - 2 * skew * of_median / math.sqrt(n))
    if not np.isfinite(reach := critical * together / (of_median + of_deviation)):  # values of 0 or less
        return Estimate(cod)
    deviations = n / (n - 1) * deviation * np.exp(reach * of_deviation * np.array([-1, 1]))
    return Estimate(cod, *(100 * deviations / around_the_middle(reach * math.sqrt(n) / 2)[::-1]))


def _prd(ratio: Array, value: Array, price: Array) -> Estimate:
    """By the jackknife, which allows for the few dear sales that decide the weighted mean."""
    n, prd = len(ratio), ratio.mean() * price.sum() / value.sum()
    if n < FEWEST_SALES:
        return Estimate(prd)
    without = (ratio.sum() - ratio) / (n - 1) * (price.sum() - price) / (value.sum() - value)
    return _plus_or_minus(prd, _student(n - 1) * np.sqrt((n - 1) * without.var()))


def _prb(relative: Array, proxy: Array) -> Estimate:
    """A least-squares slope, with its usual interval or the robust one (HC3), whichever is wider.

    Real ratios scatter most among the cheapest and dearest sales, and then the usual interval is too narrow.
    """
    x, y = np.log2(proxy[proxy > 0]), relative[proxy > 0]
    if len(x) < 2 or np.ptp(x) == 0:
        return Estimate()
    x, y = x - x.mean(), y - y.mean()
    slope = x @ y / (x @ x)
    if len(x) < FEWEST_SALES:
        return Estimate(slope)
    n, spread, residuals = len(x), x @ x, y - slope * x
    usual = residuals @ residuals / (n - 2) / spread
    robust = ((x * residuals / (1 - 1 / n - x**2 / spread)) ** 2).sum() / spread**2
    return _plus_or_minus(slope, _student(n - 2) * np.sqrt(np.fmax(usual, robust)))


def _vei(relative: Array, proxy: Array) -> Estimate:
    """The two medians' own intervals add as independent errors do (Zou and Donner's MOVER)."""
    edges = band_edges(proxy)
    if not len(edges) or edges[-1] == proxy.max():
        return Estimate()
    first, last = (
        _interpolated_median(np.sort(100 * relative[rows])) for rows in (proxy <= edges[0], proxy > edges[-1])
    )
    gap = last.value - first.value
    below = math.hypot(last.value - last.low, first.high - first.value)
    above = math.hypot(last.high - last.value, first.value - first.low)
    return Estimate(gap, gap - below, gap + above)


def _share(marked: Array) -> Estimate:
    """Wilson's interval."""
    n, share = len(marked), float(marked.mean())
    centre, reach = n * share + Z**2 / 2, Z * math.sqrt(n * share * (1 - share) + Z**2 / 4)
    low, high = (centre - reach) / (n + Z**2), (centre + reach) / (n + Z**2)
    return Estimate(share, min(max(low, 0), share), max(min(high, 1), share))


def _plus_or_minus(value: float, reach: float) -> Estimate:
    return Estimate(value, value - reach, value + reach)
