"""The rows as dots for a figure."""

from dataclasses import dataclass

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import LOWEST_RATIO, worst
from ridgepole.analysis.experiments.curves import MOST_POINTS
from ridgepole.arrays import Array, evenly
from ridgepole.settings import LEVEL
from ridgepole.valuation.ratios.estimates import band_edges, value_proxy
from ridgepole.valuation.ratios.strata import value_bands

FEWEST_FOR_A_TREND, TREND_ROWS = 60, 20


@dataclass(frozen=True)
class Points:
    """At most a figure's worth of the rows, and medians along all of them."""

    target: str
    y: Array
    predicted: Array
    outside: Array  # of their ranges
    level: float
    total: int
    relative: bool  # these are prices, for logarithmic axes
    residual_trend: Array  # (2, groups): the median prediction, and residual or for prices actual ÷ predicted
    median_ratio: float
    ratio_trend: Array  # (2, bands of value): the median value and ratio

    @staticmethod
    def of(rows: Scored, target: str, total: int, relative: bool, level: float = LEVEL) -> "Points":
        # The farthest misses are always drawn, so a sample cannot flatter the model.
        drawn = np.union1d(np.arange(len(rows.y))[evenly(len(rows.y), MOST_POINTS)], worst(rows, relative))
        y, outside = rows.y, (rows.y < rows.lower) | (rows.y > rows.upper)
        predicted = np.where(rows.predicted > 0, rows.predicted, LOWEST_RATIO * y) if relative else rows.predicted
        parts = min(len(y) // TREND_ROWS, 10) if len(y) >= FEWEST_FOR_A_TREND else 0
        tenths = np.array_split(np.argsort(predicted, kind="stable"), parts) if parts else []
        residual_trend = _medians(predicted, y / predicted if relative else y - predicted, tenths)
        value, price = predicted[y > 0], y[y > 0]
        middle = float(np.median(value / price)) if len(price) else 1.0
        proxy = value_proxy(value, price, middle)
        ratio_trend = _medians(proxy, value / price, list(value_bands(proxy, band_edges(proxy)).values()))
        shown = y[drawn], predicted[drawn], outside[drawn]
        return Points(target, *shown, level, total, relative, residual_trend, middle, ratio_trend)


def _medians(x: Array, y: Array, groups: list[Array]) -> Array:
    return np.array([[np.median(x[rows]), np.median(y[rows])] for rows in groups]).reshape(-1, 2).T
