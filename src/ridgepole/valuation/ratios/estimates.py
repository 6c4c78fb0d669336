"""Each figure of a ratio study with its confidence interval, in closed form.

A ratio is a value divided by a sale price. The appendices that are cited here and in
`intervals.py` are those of the standard that `ridgepole.standard` names.
"""

import math

import numpy as np

from ridgepole.analysis.accuracy.measures import within_10_percent
from ridgepole.arrays import Array
from ridgepole.standard import BANDS, FEWEST_SALES
from ridgepole.valuation.ratios.intervals import (
    SMALL_SAMPLE,
    Estimate,
    Z,
    interpolated_median,
    median,
    plus_or_minus,
    proportion,
    students_t,
)


def estimates(value: Array, price: Array) -> dict[str, Estimate]:
    """Every figure of a study, by name. Every price must be above 0."""
    ratio = value / price
    ordered = np.sort(ratio)
    level = median(ordered)
    figures = {"median_ratio": level, **dict.fromkeys(("cod", "prd", "prb", "vei"), Estimate())}
    with np.errstate(all="ignore"):
        if level.value > 0:
            proxy = value_proxy(value, price, level.value)
            figures["cod"] = _cod(ordered, level.value)
            figures["prb"] = _prb(ratio / level.value, proxy)
            figures["vei"] = _vei(ratio / level.value, proxy)
        if value.sum() > 0:
            figures["prd"] = _prd(ratio, value, price)

    relative_errors = np.sort(abs(value - price) / price)
    figures["median_percent_error"] = median(100 * relative_errors)
    figures["within_10_percent"] = proportion(within_10_percent(relative_errors))
    if len(price) < FEWEST_SALES:  # too few for any interval
        return {name: Estimate(figure.value) for name, figure in figures.items()}
    return figures


def value_proxy(value: Array, price: Array, median_ratio: float) -> Array:
    """A stand-in for market value: the mean of the price and the value, at the prices' level.

    Ranking by price alone makes fair values look regressive, and by value alone, progressive.
    """
    return (price + value / median_ratio) / 2 if median_ratio > 0 else price


def band_edges(proxy: Array) -> Array:
    """The top of each band of value but the last. More sales are given more bands."""
    count = max((bands for fewest, bands in BANDS.items() if len(proxy) >= fewest), default=1)
    if count == 1:
        return np.zeros(0)
    return np.unique(np.quantile(proxy, np.arange(1, count) / count))


def _cod(ordered: Array, median_ratio: float) -> Estimate:
    """The coefficient of dispersion: the mean deviation from the median, as a percentage of it.

    Its interval is Bonett and Seier's (2006), as in Appendix D.6. That combines an interval for
    the logarithm of the deviation with one for the logarithm of the median.
    """
    n = len(ordered)
    deviation = abs(ordered - median_ratio).mean()
    cod = 100 * deviation / median_ratio
    if n < FEWEST_SALES or deviation == 0:
        return Estimate(cod, cod, cod)

    def around_the_median(ranks: float) -> Array:
        outside = max(round((n + 1) / 2 - ranks), 1) - 1
        return ordered[[outside, -1 - outside]]

    # The standard errors of the two logarithms, and of their difference.
    skew = (ordered.mean() - median_ratio) / deviation
    of_median = np.diff(np.log(around_the_median(math.sqrt(n))))[0] / 4
    of_deviation = np.sqrt((ordered.var(ddof=1) / deviation**2 + skew**2 - 1) / n)
    of_difference = np.sqrt(of_median**2 + of_deviation**2 - 2 * skew * of_median / math.sqrt(n))

    critical = students_t(n - 1) if n < SMALL_SAMPLE else Z
    critical_for_each = critical * of_difference / (of_median + of_deviation)
    if not np.isfinite(critical_for_each):  # values of 0 or less have no logarithm
        return Estimate(cod)
    factors = np.exp(critical_for_each * of_deviation * np.array([-1, 1]))
    low_deviation, high_deviation = n / (n - 1) * deviation * factors
    low_median, high_median = around_the_median(critical_for_each * math.sqrt(n) / 2)
    return Estimate(cod, 100 * low_deviation / high_median, 100 * high_deviation / low_median)


def _prd(ratio: Array, value: Array, price: Array) -> Estimate:
    """The price-related differential: the mean ratio over the mean that is weighted by price.

    Its interval is the jackknife's, which allows for the few dear sales that decide the latter.
    """
    n = len(ratio)
    prd = ratio.mean() * price.sum() / value.sum()
    if n < FEWEST_SALES:
        return Estimate(prd)
    others_mean = (ratio.sum() - ratio) / (n - 1)
    leave_one_out = others_mean * (price.sum() - price) / (value.sum() - value)
    return plus_or_minus(prd, students_t(n - 1) * np.sqrt((n - 1) * leave_one_out.var()))


def _prb(relative_ratio: Array, proxy: Array) -> Estimate:
    """The price-related bias: the least-squares slope of ratio ÷ median ratio as value doubles.

    Its interval is the classical one or the robust one (HC3), whichever is wider. Real ratios
    scatter most among the cheapest and dearest sales, and then the classical one is too narrow.
    """
    x = np.log2(proxy[proxy > 0])
    y = relative_ratio[proxy > 0]
    n = len(x)
    if n < 2 or np.ptp(x) == 0:
        return Estimate()
    x = x - x.mean()
    y = y - y.mean()
    sum_of_squares = x @ x
    slope = x @ y / sum_of_squares
    if n < FEWEST_SALES:
        return Estimate(slope)
    residuals = y - slope * x
    classical = residuals @ residuals / (n - 2) / sum_of_squares
    one_less_leverage = 1 - 1 / n - x**2 / sum_of_squares
    robust = ((x * residuals / one_less_leverage) ** 2).sum() / sum_of_squares**2
    return plus_or_minus(slope, students_t(n - 2) * np.sqrt(np.fmax(classical, robust)))


def _vei(relative_ratio: Array, proxy: Array) -> Estimate:
    """The vertical equity indicator: the dearest band's median ratio less the cheapest band's.

    The two medians' own intervals add as independent errors do (Zou and Donner's MOVER).
    """
    edges = band_edges(proxy)
    if not len(edges) or edges[-1] == proxy.max():
        return Estimate()
    cheapest = interpolated_median(np.sort(100 * relative_ratio[proxy <= edges[0]]))
    dearest = interpolated_median(np.sort(100 * relative_ratio[proxy > edges[-1]]))
    gap = dearest.value - cheapest.value
    below = math.hypot(dearest.value - dearest.low, cheapest.high - cheapest.value)
    above = math.hypot(dearest.high - dearest.value, cheapest.value - cheapest.low)
    return Estimate(gap, gap - below, gap + above)
