"""The scales of a figure's axes: where their ticks go, and how those are written."""

from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axis import Axis

_ABBREVIATED_FROM = 1e4  # on an axis that stays below this, a number may be a year


class _PlainTicks(ticker.Formatter):
    """Ticks as people write them: 250k, 1.5M, 2010, and never an offset or a power of ten apart."""

    def __call__(self, value: float, position: int | None = None) -> str:
        size = max(map(abs, self.axis.get_view_interval()))  # type: ignore[union-attr]
        if abs(value) < 1e-12 * size:  # 0, but for rounding
            value = 0.0
        return _amount(value, size if size >= _ABBREVIATED_FROM else 0)


def _amount(value: float, size: float) -> str:
    """A value in the unit that suits `size`."""
    for unit, letter in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if value and unit <= size < 1e13:
            return f"{value / unit:.10g}{letter}".replace("-", "−")
    return f"{value:.10g}".replace("-", "−")


def ticks(axis: Axis, count: int = 7, dated: bool = False, whole: bool = False) -> None:
    """About `count` round ticks on a linear axis of numbers, or on an x axis of dates."""
    if not dated:
        axis.set_major_locator(ticker.MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(_PlainTicks())
        return
    # Matplotlib can label no date beyond these.
    first, last = dates.date2num(np.array(["0001-01-01", "9999-01-01"], "datetime64[D]"))
    low, high = axis.get_view_interval()
    if low < first or high > last:
        axis.axes.set_xlim(max(low, first), min(high, last))
    locator = dates.AutoDateLocator(minticks=max(count // 2, 2), maxticks=count + 1)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """Round ticks on a logarithmic axis of errors, which run from `low` to `high`."""
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e6 else f"{value:g}")


def price_axis(axis: Axis, ratios: bool = False) -> None:
    """Make an axis of prices or their `ratios` logarithmic. Call it once the panel is drawn."""
    axes: Any = axis.axes
    set_scale = axes.set_xscale if axis is axes.xaxis else axes.set_yscale
    set_scale("log")
    axes.autoscale_view()
    low, high = axis.get_view_interval()
    axis.set_major_locator(_round_prices(low, high))
    axis.set_minor_locator(ticker.NullLocator())

    def written(value: float, _: object) -> str:
        if ratios:
            return f"{value:.10g}"
        return _amount(value, value if high > _ABBREVIATED_FROM else 0)

    axis.set_major_formatter(written)


def _round_prices(low: float, high: float) -> ticker.Locator:
    """The wider the range, the fewer ticks each power of ten gets."""
    if high < 4 * low:
        return ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
    if high < 15 * low:
        return ticker.LogLocator(subs=(1, 1.5, 2, 3, 5, 7), numticks=9)
    return ticker.LogLocator(subs=(1, 2, 5) if high < 400 * low else (1,), numticks=9)
