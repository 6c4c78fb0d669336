"""Each kind of picture, drawn on one panel. The figures and the page share these."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ridgepole.analysis.clipping import Clipping
from ridgepole.analysis.experiments.curves import Scene
from ridgepole.analysis.experiments.sweeping import Sweep
from ridgepole.analysis.interpretation.effects import Effect
from ridgepole.arrays import Array, evenly
from ridgepole.report.plots.canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    SILVER,
    label,
    legend,
)
from ridgepole.report.plots.scales import log_ticks, price_axis, ticks
from ridgepole.report.text.layout import number
from ridgepole.standard import ACCEPTED
from ridgepole.valuation.evidence.points import Scatter
from ridgepole.valuation.market.index import BASE, MarketIndex
from ridgepole.valuation.ratios.estimates import value_proxy

# An axis of ratios reaches this many times the 90th percentile of their residuals, which is nearly
# six standard deviations of normal ones.
RATIO_REACH = 3.5
SIDE_COLOURS = {"train": BLUE, "validation": ORANGE, "test": GREY, "truth": GREEN}


def _dots(axes: Axes, x: Array, y: Array, colour: str, among: int, name: str | None = None) -> None:
    """The more dots these are `among`, the smaller and fainter they are drawn."""
    if among < 60:
        style: dict[str, Any] = {"markersize": 5, "alpha": 0.85}
    elif among < 700:
        style = {"markersize": 3.6, "alpha": 0.6}
    else:
        style = {"markersize": 2.6, "alpha": 0.45}
    axes.plot(x, y, "o", color=colour, markeredgewidth=0, label=name, **style)


def _by_range(axes: Axes, points: Scatter, x: Array, y: Array, of_ratios: bool = False) -> None:
    """A dot for each row, coloured by whether its range held."""
    on_scale = np.ones(len(x), bool)
    if of_ratios and points.relative:
        on_scale = _pin_outliers(axes, x, y)
    inside = on_scale & ~points.outside
    outside = on_scale & points.outside
    count = int(on_scale.sum())
    _dots(axes, x[inside], y[inside], BLUE, count)
    if outside.any():
        name = f"outside its {100 * points.level:g}% range"
        _dots(axes, x[outside], y[outside], ORANGE, count, name)


def _pin_outliers(axes: Axes, x: Array, ratio: Array) -> Array:
    """Draw outlying ratios at the edge, so as not to flatten the rest. Gives a mask of the rest."""
    median = np.median(ratio)
    logs = np.log(ratio / median)
    reach = max(RATIO_REACH * np.quantile(abs(logs), 0.9), np.log(2))
    name: str | None = "off the scale"
    for side, marker in ((1, "^"), (-1, "v")):
        far = side * logs > reach
        if far.any():
            edge = np.full(far.sum(), median * np.exp(side * reach))
            axes.plot(x[far], edge, marker, color=INK, markersize=4, markeredgewidth=0, label=name)
            name = None  # one key stands for both edges
    return abs(logs) <= reach


def _finish(axes: Axes, points: Scatter, of_ratios: bool = False) -> None:
    if points.relative:
        price_axis(axes.xaxis)
        price_axis(axes.yaxis, of_ratios)
    else:
        ticks(axes.xaxis)
        ticks(axes.yaxis)
    legend(axes)


def predicted(axes: Axes, points: Scatter) -> None:
    """Predicted against actual."""
    _by_range(axes, points, points.y, points.predicted)
    both = np.concatenate([points.y, points.predicted])
    ends = [both.min(), both.max()]
    axes.plot(ends, ends, color=INK, linewidth=0.9, label="a perfect prediction")
    axes.set(xlabel=f"Actual {label(points.target)}", ylabel="Predicted")
    _finish(axes, points)


def residuals(axes: Axes, points: Scatter) -> None:
    """Actual less predicted, or for prices their ratio, against predicted."""
    relative = points.relative
    residual = points.y / points.predicted if relative else points.y - points.predicted
    _by_range(axes, points, points.predicted, residual, of_ratios=True)
    axes.axhline(1 if relative else 0, color=GREY, linewidth=0.9)
    _trend(axes, points.residual_trend, "running median")
    axes.set_xlabel(f"Predicted {label(points.target)}")
    axes.set_ylabel("Actual ÷ predicted" if relative else "Actual − predicted")
    _finish(axes, points, of_ratios=True)


def ratios(axes: Axes, points: Scatter, value: str = "Prediction") -> None:
    """Each ratio against market value. `value` is what the numerator is called."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(points.y > 0, points.predicted / points.y, np.nan)
    axes.axhspan(*ACCEPTED["median_ratio"], color=PALE, alpha=0.6, linewidth=0, label="within 10%")
    proxy = value_proxy(points.predicted, points.y, points.median_ratio)
    _by_range(axes, points, proxy, ratio, of_ratios=True)
    _trend(axes, points.ratio_trend, "each band's median")
    axes.set(
        xlabel=f"Market value (the mean of price and {value.lower()})", ylabel=f"{value} ÷ price"
    )
    _finish(axes, points, of_ratios=True)


def _trend(axes: Axes, trend: Array, name: str) -> None:
    if trend.size:
        axes.plot(*trend, color=INK, linewidth=1.4, label=name)


def index(axes: Axes, market: MarketIndex) -> None:
    """The market index, and its forecast from the last period of the sales."""
    marker = "o" if len(market.dates) < 16 else None
    style: dict[str, Any] = {"linewidth": 2, "marker": marker, "markersize": 4}
    axes.axhline(BASE if market.relative else 0, color=GREY, linewidth=0.9)
    ahead = slice(market.last, None)
    measured = slice(market.last + 1)
    (forecast,) = axes.plot(
        market.dates[ahead], market.index[ahead], "--", color=ORANGE, label="forecast", **style
    )
    (history,) = axes.plot(
        market.dates[measured], market.index[measured], color=BLUE, label="over the sales", **style
    )
    ticks(axes.xaxis, 8, dated=True)
    ticks(axes.yaxis)
    axes.set_ylabel(label(market.base[0].upper() + market.base[1:], 46))
    legend(axes, [history, forecast], below=17)


def loss(axes: Axes, history: Array, name: str, kept: int | None) -> None:
    """A training history of the loss that has this `name`, with the epoch that was `kept`."""
    epochs = np.arange(1, len(history) + 1)
    # Every early epoch, where the loss falls fastest, and a sample of the rest.
    shown = np.union1d(epochs[:200], epochs[evenly(len(epochs), 1000)]) - 1
    style: dict[str, Any] = {"linewidth": 1.3, "marker": "o" if len(epochs) < 20 else None}
    colours = {"training": BLUE, "validation": ORANGE}
    for losses, (side, colour) in zip(history.T, colours.items(), strict=True):
        if np.isfinite(losses).any():
            axes.plot(epochs[shown], losses[shown], color=colour, label=side, **style)
    if kept and kept < len(epochs):
        axes.axvline(kept, color=GREY, linewidth=0.9, linestyle="--", label=f"kept: epoch {kept:,}")
    ticks(axes.xaxis, whole=True)
    _error_axis(axes, history)
    axes.set(xlabel="Epoch", ylabel=f"Loss ({name})")
    legend(axes)


def _error_axis(axes: Axes, errors: Array) -> None:
    """The y axis, which is logarithmic if the errors differ widely."""
    errors = errors[np.isfinite(errors)]
    if len(errors) and 0 < 8 * errors.min() < errors.max():
        axes.set_yscale("log")
        log_ticks(axes.yaxis, errors.min(), errors.max())
    else:
        ticks(axes.yaxis)


def scene(axes: Axes, found: Scene, fit: str | None, keyed: bool = True) -> None:
    """Points, the true curve, and the fitted curve that is called `fit`."""
    among = sum(len(x) for x, _ in found.points.values())
    for name, (x, y) in reversed(found.points.items()):  # the training points are on top
        if name == "training":
            _dots(axes, found.axis(x), y, BLUE, len(x), name)
        else:
            _dots(axes, found.axis(x), y, SILVER, among, name)
    if found.truth is not None:
        axes.plot(
            found.axis(found.grid),
            found.truth,
            "--",
            color=GREEN,
            linewidth=1.4,
            label="true curve",
        )
    axes.margins(y=0.1)
    axes.set_ylim(axes.get_ylim())  # a wild fit leaves the picture, and does not flatten it
    if fit is not None:
        axes.plot(
            found.axis(found.grid), found.fits[fit], color=ORANGE, linewidth=1.8, label="fitted"
        )
    ticks(axes.xaxis, dated=found.dated)
    ticks(axes.yaxis)
    axes.set(xlabel=label(found.x_name), ylabel=label(found.y_name))
    if keyed:
        legend(axes)


def effect(axes: Axes, found: Effect, limits: tuple[float, float]) -> None:
    """One column's effect. Panels that share `limits` can be compared by eye."""
    if found.kind == "text":
        places = np.arange(len(found.values))
        axes.plot(found.predicted, places, "o", color=BLUE, markersize=5)
        axes.set_yticks(
            places, [label(name, 13) for name in found.values.tolist()], color=INK, fontsize=8
        )
        axes.set(ylim=(len(places) - 0.4, -0.6), xlim=limits)
        ticks(axes.xaxis, 4)
        return
    marker = "o" if len(found.values) < 12 else None
    axes.plot(found.values, found.predicted, color=BLUE, linewidth=2, marker=marker, markersize=4)
    axes.set_ylim(limits)
    whole = found.kind == "number" and not (found.values % 1).any()
    ticks(axes.xaxis, 5, dated=found.kind == "date", whole=whole)
    ticks(axes.yaxis, 5)


def effect_limits(effects: list[Effect]) -> tuple[float, float]:
    """Limits for the axis of predictions that hold all these effects, with a margin."""
    low = min(one.predicted.min() for one in effects)
    high = max(one.predicted.max() for one in effects)
    room = 0.07 * (high - low or abs(high)) or 1.0
    return low - room, high + room


def importance(axes: Axes, moves: dict[str, float], target: str) -> None:
    """A bar for each column's permutation importance."""
    bars = axes.barh(range(len(moves)), list(moves.values()), 0.65, color=BLUE)
    axes.bar_label(
        bars, [number(move, 3) for move in moves.values()], padding=3, color=GREY, fontsize=8
    )
    axes.set_yticks(range(len(moves)), [label(name, 28) for name in moves], color=INK)
    axes.set(
        ylim=(len(moves) - 0.4, -0.6),
        xlabel=f"Mean change in predicted {label(target, 28)} when shuffled",
    )
    axes.margins(x=0.15)
    axes.grid(False, axis="y")
    ticks(axes.xaxis)


def boxes(axes: Axes, found: Clipping) -> None:
    """One column's box plots, before and after clipping."""
    for at, (box, colour) in enumerate(((found.before, GREY), (found.after, BLUE))):
        first, median, third = box.quartiles
        low, high = box.whiskers
        top = at - 0.25
        bottom = at + 0.25
        gap = np.nan  # which lifts the pen, so that one line draws the whiskers and then the box
        x = [low, first, gap, third, high, gap, first, third, third, first, first]
        y = [at, at, gap, at, at, gap, top, top, bottom, bottom, top]
        axes.plot(x, y, color=colour, linewidth=1.1)
        axes.plot(
            [median, median], [top, bottom], color=colour, linewidth=2.2, solid_capstyle="butt"
        )
        _dots(axes, box.beyond, np.full(len(box.beyond), at), ORANGE, 100)
    axes.set_yticks([0, 1], ["as read", "clipped"], fontsize=8)
    axes.set_ylim(1.6, -0.6)
    axes.grid(False, axis="y")
    ticks(axes.xaxis, 4)


def sweep(axes: Axes, found: Sweep) -> None:
    """The errors at each value. Those are evenly spaced: they are choices, and may include 0."""
    places = np.arange(len(found.steps))
    errors = np.array(
        [[getattr(step, side) for step in found.steps] for side in found.sides], float
    )
    for side, values in zip(found.sides, errors, strict=True):
        style = "o-" if side in ("train", "validation") else ".--"
        name = {"train": "training", "truth": "against the true curve"}.get(side, side)
        axes.plot(
            places,
            values,
            style,
            color=SIDE_COLOURS[side],
            linewidth=1.5,
            markersize=4.5,
            label=name,
        )
    best = found.steps.index(found.best_step)
    axes.axvspan(
        best - 0.2, best + 0.2, color=PALE, alpha=0.6, linewidth=0, label="best by validation"
    )
    names = [f"{step.label}\nfailed" if step.failure else step.label for step in found.steps]
    letters = sum(len(step.label) + 2 for step in found.steps)
    every = math.ceil(letters / 80)  # as many labels as fit across
    axes.set_xticks(places[::every], names[::every])
    _error_axis(axes, errors)
    axes.set(xlabel=found.setting.capitalize(), ylabel=f"RMSE of {label(found.target)}")
    legend(axes)
