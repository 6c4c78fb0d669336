"""Scored rows as the dots of a figure, with the lines of medians that run through them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import LOWEST_RATIO, worst_rows
from ridgepole.analysis.experiments.curves import MOST_POINTS
from ridgepole.arrays import Array, evenly
from ridgepole.settings import LEVEL
from ridgepole.valuation.ratios.estimates import band_edges, value_proxy
from ridgepole.valuation.ratios.strata import value_bands

# A running median has a point for each group of rows.
GROUP_ROWS = 20
FEWEST_GROUPS = 3
MOST_GROUPS = 10


@dataclass(frozen=True)
class Scatter:
    """At most a figure's worth of the rows, and medians along all of them."""

    target: str
    y: Array
    predicted: Array
    outside: Array  # which rows are outside their ranges
    level: float  # of those ranges
    total: int  # the rows that these stand for
    relative: bool  # these are prices, for logarithmic axes
    # (2, groups): the median prediction, and the median of actual − predicted, or ÷ for prices.
    residual_trend: Array
    median_ratio: float
    ratio_trend: Array  # (2, bands of value): the median value and the median ratio

    @staticmethod
    def of(
        rows: Scored, target: str, total: int, relative: bool, level: float = LEVEL
    ) -> "Scatter":
        y = rows.y
        predicted = rows.predicted
        if relative:  # a logarithmic axis has no place for 0
            predicted = np.where(predicted > 0, predicted, LOWEST_RATIO * y)
        outside = (y < rows.lower) | (y > rows.upper)
        median_ratio, ratio_trend = _ratio_trend(predicted[y > 0], y[y > 0])
        # The largest residuals are always drawn, so that a sample cannot flatter the model.
        sample = np.arange(len(y))[evenly(len(y), MOST_POINTS)]
        drawn = np.union1d(sample, worst_rows(rows, relative))
        return Scatter(
            target=target,
            y=y[drawn],
            predicted=predicted[drawn],
            outside=outside[drawn],
            level=level,
            total=total,
            relative=relative,
            residual_trend=_running_median(predicted, y / predicted if relative else y - predicted),
            median_ratio=median_ratio,
            ratio_trend=ratio_trend,
        )


def _running_median(x: Array, y: Array) -> Array:
    count = min(len(y) // GROUP_ROWS, MOST_GROUPS)
    groups = np.array_split(np.argsort(x, kind="stable"), count) if count >= FEWEST_GROUPS else []
    return _medians(x, y, groups)


def _ratio_trend(value: Array, price: Array) -> tuple[float, Array]:
    """The median ratio of all the sales, and the medians of each band of value."""
    ratio = value / price
    median_ratio = float(np.median(ratio)) if len(ratio) else 1.0
    proxy = value_proxy(value, price, median_ratio)
    bands = value_bands(proxy, band_edges(proxy))
    return median_ratio, _medians(proxy, ratio, bands.values())


def _medians(x: Array, y: Array, groups: Iterable[Array]) -> Array:
    """(2, groups): each group's median x and median y."""
    return np.array([[np.median(x[rows]), np.median(y[rows])] for rows in groups]).reshape(-1, 2).T
