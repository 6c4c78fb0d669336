"""The rows that were missed by most, and the rows as dots for a figure."""

from dataclasses import dataclass, replace

import numpy as np

from ridgepole.analysis.curves import MOST_POINTS
from ridgepole.analysis.metrics import Scored
from ridgepole.analysis.ratio_estimates import band_edges, value_proxy
from ridgepole.analysis.ratios import real_sales
from ridgepole.analysis.strata import value_bands
from ridgepole.arrays import Array, evenly
from ridgepole.features.split import ROW
from ridgepole.pipeline.applying import as_written, identifier_columns
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Training
from ridgepole.settings import LEVEL
from ridgepole.tables import Table

MOST_WORST = 10
LOWEST_RATIO = 0.01  # stands for a value of 0 or less, which has no logarithm
FEWEST_FOR_A_TREND, TREND_ROWS = 60, 20


def misses(rows: Scored, relative: bool) -> Array:
    """Above 0 where the value is too high. For prices, half and double are equally far off."""
    if not relative:
        return rows.predicted - rows.y
    return np.log(np.where(rows.predicted > 0, rows.predicted / rows.y, LOWEST_RATIO))


def worst(rows: Scored, relative: bool, level: float = 1.0) -> Array:
    """For prices, the farthest from the ratio that is the aim: an office may assess at a fraction of market value."""
    return np.argsort(-abs(misses(rows, relative) - np.log(level)), kind="stable")[:MOST_WORST]


def token_of(pipeline: Pipeline) -> float | None:
    """The amount up to which a price is no real one; None if the model leaves that to be judged from the prices."""
    return pipeline.token if pipeline.training.settings.screen else 0.0


def identified(
    rows: Scored, table: Table, token: float | None, training: Training | None = None, level: float = 1.0
) -> Scored:
    """With the identifiers of those that a report may list, which can be read only while the table is open."""
    if not (names := identifier_columns(table.source, training)):
        return rows
    sales = real_sales(rows, token)[0]
    positions = {*rows.frame[ROW].gather(worst(rows, False)), *sales.frame[ROW].gather(worst(sales, True, level))}
    return replace(rows, identifiers=as_written(table, names, positions))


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
