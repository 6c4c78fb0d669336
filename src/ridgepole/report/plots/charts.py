"""Each kind of picture, drawn on one panel. The figures and the page share these."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ridgepole.analysis.experiments.curves import Clipping, Scene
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
    label,
    legend,
    log_ticks,
    price_axis,
    ticks,
)
from ridgepole.report.text.layout import number
from ridgepole.standard import ACCEPTED
from ridgepole.valuation.evidence.points import Points
from ridgepole.valuation.market.index import BASE, MarketIndex
from ridgepole.valuation.ratios.estimates import value_proxy

RATIO_REACH = 3.5  # times the 90th percentile of the misses: nearly six standard deviations of normal ones
SIDE_COLOURS = {"train": BLUE, "validation": ORANGE, "test": GREY, "truth": GREEN}


def _dots(axes: Axes, x: Array, y: Array, colour: str, among: int, name: str | None = None) -> None:
    size, alpha = (5, 0.85) if among < 60 else (3.6, 0.6) if among < 700 else (2.6, 0.45)
    axes.plot(x, y, "o", color=colour, markersize=size, alpha=alpha, markeredgewidth=0, label=name)


def _by_range(axes: Axes, points: Points, x: Array, y: Array, of_ratios: bool = False) -> None:
    outside = points.outside
    if of_ratios and points.relative:  # a few wild ratios stand at the edge, so that they do not flatten the rest
        logs = np.log(y / np.median(y))
        reach = max(RATIO_REACH * np.quantile(abs(logs), 0.9), np.log(2))
        for side, marker in ((1, "^"), (-1, "v")):
            if (far := side * logs > reach).any():
                name = None if side < 0 and (logs > reach).any() else "off the scale"
                edge = np.full(far.sum(), np.median(y) * np.exp(side * reach))
                axes.plot(x[far], edge, marker, color=INK, markersize=4, markeredgewidth=0, label=name)
        x, y, outside = (values[abs(logs) <= reach] for values in (x, y, outside))
    _dots(axes, x[~outside], y[~outside], BLUE, len(x))
    if outside.any():
        _dots(axes, x[outside], y[outside], ORANGE, len(x), f"outside its {100 * points.level:g}% range")


def _finish(axes: Axes, points: Points, of_ratios: bool = False) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        price_axis(axis, of_ratios and axis is axes.yaxis) if points.relative else ticks(axis)
    legend(axes)


def predicted(axes: Axes, points: Points) -> None:
    _by_range(axes, points, points.y, points.predicted)
    ends = [min(points.y.min(), points.predicted.min()), max(points.y.max(), points.predicted.max())]
    axes.plot(ends, ends, color=INK, linewidth=0.9, label="a perfect prediction")
    axes.set(xlabel=f"Actual {label(points.target)}", ylabel="Predicted")
    _finish(axes, points)


def residuals(axes: Axes, points: Points) -> None:
    y, predicted, relative = points.y, points.predicted, points.relative
    _by_range(axes, points, predicted, y / predicted if relative else y - predicted, of_ratios=True)
    axes.axhline(1 if relative else 0, color=GREY, linewidth=0.9)
    _trend(axes, points.residual_trend, "running median")
    axes.set(xlabel=f"Predicted {label(points.target)}", ylabel=f"Actual {'÷' if relative else '−'} predicted")
    _finish(axes, points, of_ratios=True)


def ratios(axes: Axes, points: Points, value: str = "Prediction") -> None:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(points.y > 0, points.predicted / points.y, np.nan)
    axes.axhspan(*ACCEPTED["median_ratio"], color=PALE, alpha=0.6, linewidth=0, label="within 10%")
    _by_range(axes, points, value_proxy(points.predicted, points.y, points.median_ratio), ratio, of_ratios=True)
    _trend(axes, points.ratio_trend, "each band's median")
    axes.set(xlabel=f"Market value (the mean of price and {value.lower()})", ylabel=f"{value} ÷ price")
    _finish(axes, points, of_ratios=True)


def _trend(axes: Axes, trend: Array, name: str) -> None:
    if trend.size:
        axes.plot(*trend, color=INK, linewidth=1.4, label=name)


def index(axes: Axes, found: MarketIndex) -> None:
    known = found.last + 1
    style: dict[str, Any] = {"linewidth": 2, "marker": "o" if len(found.dates) < 16 else None, "markersize": 4}
    axes.axhline(BASE if found.relative else 0, color=GREY, linewidth=0.9)
    axes.plot(found.dates[known - 1 :], found.index[known - 1 :], "--", color=ORANGE, label="forecast", **style)
    axes.plot(found.dates[:known], found.index[:known], color=BLUE, label="over the sales", **style)
    ticks(axes.xaxis, 8, dated=True)
    ticks(axes.yaxis)
    axes.set_ylabel(label(found.base[0].upper() + found.base[1:], 46))
    legend(axes, axes.get_legend_handles_labels()[0][::-1], below=17)


def loss(axes: Axes, history: Array, name: str, kept: int | None) -> None:
    epochs = np.arange(1, len(history) + 1)
    shown = np.union1d(epochs[:200], epochs[evenly(len(epochs), 1000)]) - 1
    for losses, side, colour in zip(history.T, ("training", "validation"), (BLUE, ORANGE), strict=True):
        if np.isfinite(losses).any():
            marker = "o" if len(epochs) < 20 else None
            axes.plot(epochs[shown], losses[shown], color=colour, linewidth=1.3, marker=marker, label=side)
    if kept and kept < len(epochs):
        axes.axvline(kept, color=GREY, linewidth=0.9, linestyle="--", label=f"kept: epoch {kept:,}")
    ticks(axes.xaxis, whole=True)
    _error_axis(axes, history)
    axes.set(xlabel="Epoch", ylabel=f"Loss ({name})")
    legend(axes)


def _error_axis(axes: Axes, errors: Array) -> None:
    errors = errors[np.isfinite(errors)]
    if len(errors) and 0 < 8 * errors.min() < errors.max():
        axes.set_yscale("log")
        log_ticks(axes.yaxis, errors.min(), errors.max())
    else:
        ticks(axes.yaxis)


def scene(axes: Axes, found: Scene, fit: str | None, keyed: bool = True) -> None:
    among = sum(len(x) for x, _ in found.points.values())
    for name, (x, y) in reversed(found.points.items()):  # the training points are on top
        own = name == "training"
        _dots(axes, found.axis(x), y, BLUE if own else "#aab3bd", len(x) if own else among, name)
    if found.truth is not None:
        axes.plot(found.axis(found.grid), found.truth, "--", color=GREEN, linewidth=1.4, label="true curve")
    axes.margins(y=0.1)
    axes.set_ylim(axes.get_ylim())  # a wild fit leaves the picture, and does not flatten it
    if fit is not None:
        axes.plot(found.axis(found.grid), found.fits[fit], color=ORANGE, linewidth=1.8, label="fitted")
    ticks(axes.xaxis, dated=found.dated)
    ticks(axes.yaxis)
    axes.set(xlabel=label(found.x_name), ylabel=label(found.y_name))
    if keyed:
        legend(axes)


def effect(axes: Axes, found: Effect, limits: tuple[float, float]) -> None:
    """Panels that share `limits` can be compared by eye."""
    if found.kind == "text":
        places = np.arange(len(found.values))
        axes.plot(found.predicted, places, "o", color=BLUE, markersize=5)
        axes.set_yticks(places, [label(name, 13) for name in found.values.tolist()], color=INK, fontsize=8)
        axes.set(ylim=(len(places) - 0.4, -0.6), xlim=limits)
        ticks(axes.xaxis, 4)
        return
    marker = "o" if len(found.values) < 12 else None
    axes.plot(found.values, found.predicted, color=BLUE, linewidth=2, marker=marker, markersize=4)
    axes.set_ylim(limits)
    ticks(axes.xaxis, 5, found.kind == "date", found.kind == "number" and not (found.values % 1).any())
    ticks(axes.yaxis, 5)


def effect_limits(effects: list[Effect]) -> tuple[float, float]:
    low, high = min(e.predicted.min() for e in effects), max(e.predicted.max() for e in effects)
    room = 0.07 * (high - low) or 0.07 * abs(high) or 1.0
    return low - room, high + room


def importance(axes: Axes, moves: dict[str, float], target: str) -> None:
    bars = axes.barh(range(len(moves)), list(moves.values()), 0.65, color=BLUE)
    axes.bar_label(bars, [number(move, 3) for move in moves.values()], padding=3, color=GREY, fontsize=8)
    axes.set_yticks(range(len(moves)), [label(name, 28) for name in moves], color=INK)
    axes.set(ylim=(len(moves) - 0.4, -0.6), xlabel=f"Mean change in predicted {label(target, 28)} when shuffled")
    axes.margins(x=0.15)
    axes.grid(False, axis="y")
    ticks(axes.xaxis)


def boxes(axes: Axes, found: Clipping) -> None:
    for at, (box, colour) in enumerate(((found.before, GREY), (found.after, BLUE))):
        first, median, third = box.quartiles
        up, down, gap = at - 0.25, at + 0.25, np.nan
        x = [box.whiskers[0], first, gap, third, box.whiskers[1], gap, first, third, third, first, first]
        axes.plot(x, [at, at, gap, at, at, gap, up, up, down, down, up], color=colour, linewidth=1.1)
        axes.plot([median, median], [up, down], color=colour, linewidth=2.2, solid_capstyle="butt")
        _dots(axes, box.beyond, np.full(len(box.beyond), at), ORANGE, 100)
    axes.set_yticks([0, 1], ["as read", "clipped"], fontsize=8)
    axes.set_ylim(1.6, -0.6)
    axes.grid(False, axis="y")
    ticks(axes.xaxis, 4)


def sweep(axes: Axes, found: Sweep) -> None:
    """Values are evenly spaced, whatever their sizes: they are choices, and may include 0."""
    places = np.arange(len(found.steps))
    errors = np.array([[getattr(step, side) for step in found.steps] for side in found.sides], float)
    for side, values in zip(found.sides, errors, strict=True):
        style = "o-" if side in ("train", "validation") else ".--"
        name = {"train": "training", "truth": "against the true curve"}.get(side, side)
        axes.plot(places, values, style, color=SIDE_COLOURS[side], linewidth=1.5, markersize=4.5, label=name)
    best = found.steps.index(found.best_step)
    axes.axvspan(best - 0.2, best + 0.2, color=PALE, alpha=0.6, linewidth=0, label="best by validation")
    names = [f"{step.label}\nfailed" if step.failure else step.label for step in found.steps]
    every = -(-sum(len(step.label) + 2 for step in found.steps) // 80)
    axes.set_xticks(places[::every], names[::every])
    _error_axis(axes, errors)
    axes.set(xlabel=found.setting.capitalize(), ylabel=f"RMSE of {label(found.target)}")
    legend(axes)
