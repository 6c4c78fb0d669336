"""The look of every figure, and turning one into a file. Matplotlib's global settings stay as they were."""

import io
import logging
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import dates, font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from ridgepole.errors import printable
from ridgepole.files import PathLike, atomic_write
from ridgepole.report.formats import figure_format

INK, GREY, LINE, BLUE, PALE, ORANGE, GREEN = (
    "#1d2733", "#66717e", "#dde2e8", "#1f5f9e", "#cfe0f1", "#d1620f", "#2a7d54",
)  # fmt: skip
_WIDE_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "Microsoft YaHei", "SimHei",
    "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS", "WenQuanYi Zen Hei", "Droid Sans Fallback",
)  # fmt: skip
_LETTERS_AN_INCH, _KEY_LETTERS = 17, 6  # of a legend; and the room that a key takes
_UNDATED: dict[str, Any] = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type"))}
_UNDATED["pdf"] = {"CreationDate": None}


@cache
def _style() -> dict[Any, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return {
        "font.family": ["DejaVu Sans", *[name for name in _WIDE_FONTS if name in installed][:1]],
        "font.size": 9,
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",  # text stays text, and the viewer supplies the glyphs
        "svg.hashsalt": "ridgepole",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.grid": True,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,
        "grid.linewidth": 0.6,
        "legend.fontsize": 8,
        "legend.edgecolor": "none",
        "xtick.major.size": 0,
        "ytick.major.size": 0,
        "xtick.minor.size": 0,
        "ytick.minor.size": 0,
        "grid.color": LINE,
        "axes.edgecolor": "#aab3bd",
        **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
        **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
        **dict.fromkeys(("figure.facecolor", "axes.facecolor"), "white"),
    }


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_style()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # `save` says so once, where it matters
        yield


class Chart(Figure):
    """A Figure that keeps its style when it is drawn later, and shows in a notebook without pyplot."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with styled():
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        return _encoded(self, "png", 100)


def panels(count: int, across: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """A grid of `count` panels, each of this size in inches. Call it, and draw, within `styled`."""
    across = min(across, count)
    down = math.ceil(count / across)
    figure = Chart((width * across, height * down + 0.3), layout="constrained")
    return figure, [figure.add_subplot(down, across, at + 1) for at in range(count)]


def tile(width: float, height: float, left: float, bottom: float) -> Axes:
    """One panel with fixed margins, in inches, which draws several times faster than one that is laid out."""
    box = left / width, bottom / height, 1 - (left + 0.2) / width, 1 - (bottom + 0.1) / height
    return Chart((width, height)).add_axes(box)


def legend(axes: Axes, handles: list[Any] | None = None, columns: int | None = None, below: float = 31) -> None:
    """`below` the panel by so many points, which clears its ticks and label: there it can hide nothing."""
    if not (handles := handles or axes.get_legend_handles_labels()[0]):
        return
    figure: Any = axes.figure
    letters = sum(len(str(handle.get_label())) + _KEY_LETTERS for handle in handles)
    lines = math.ceil(letters / (_LETTERS_AN_INCH * figure.get_figwidth() * axes.get_position().width))
    axes.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(axes.transAxes, figure, y=-below, units="points"),
        ncols=columns or math.ceil(len(handles) / lines),
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1.2,
        labelspacing=0.3,
        borderaxespad=0,
        frameon=False,
    )


def label(text: str, most: int = 40) -> str:
    """A user's text on one line, shortened in the middle, where similar names seldom differ."""
    text = printable(text, keep="")
    most = most if max(text, default=" ") < "\u2e80" else most * 3 // 5  # Chinese characters are wide
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}"


class _Plain(ticker.Formatter):
    """Ticks as people write them: 250k, 1.5M, 2010, and never an offset or a power of ten apart."""

    def __call__(self, value: float, position: int | None = None) -> str:
        size = max(map(abs, self.axis.get_view_interval()))  # type: ignore[union-attr]
        return _amount(0.0 if abs(value) < 1e-12 * size else value, size if size >= 1e4 else 0)


def _amount(value: float, size: float) -> str:
    """In the unit that suits `size`."""
    for unit, letter in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if value and unit <= size < 1e13:
            return f"{value / unit:.10g}{letter}".replace("-", "−")
    return f"{value:.10g}".replace("-", "−")


def ticks(axis: Axis, count: int = 7, dated: bool = False, whole: bool = False) -> None:
    if dated:
        first, last = dates.date2num(np.array(["0001-01-01", "9999-01-01"], "datetime64[D]"))  # all that it can label
        low, high = axis.get_view_interval()
        if low < first or high > last:
            axis.axes.set_xlim(max(low, first), min(high, last))
        locator = dates.AutoDateLocator(minticks=max(count // 2, 2), maxticks=count + 1)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))
    else:
        axis.set_major_locator(ticker.MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(_Plain())


def log_ticks(axis: Axis, low: float, high: float) -> None:
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e6 else f"{value:g}")


def price_axis(axis: Axis, ratios: bool = False) -> None:
    """Logarithmic, with round ticks however narrow or wide the range. Call it once the panel is drawn."""
    axes: Any = axis.axes
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    axes.autoscale_view()
    low, high = axis.get_view_interval()
    if high < 4 * low:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 1.5, 2, 3, 5, 7) if high < 15 * low else (1, 2, 5) if high < 400 * low else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=9))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:.10g}" if ratios else _amount(value, value if high > 1e4 else 0))


def _encoded(figure: Figure, ending: str, dpi: int) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format=ending, dpi=dpi, metadata=_UNDATED.get(ending))
    return stream.getvalue()


def save(figure: Figure, path: PathLike, dpi: int = 150) -> None:
    """Write a figure as PNG, SVG or PDF, by the path's ending, whole or not at all."""
    ending = figure_format(path)
    content = _encoded(figure, ending, dpi)
    with atomic_write(path) as stream:
        stream.write(content)
    if ending != "svg" and (missing := _without_glyph(figure)):
        logging.getLogger("ridgepole").warning(
            f'No font that Matplotlib knows has "{missing[0]}", so {path} shows boxes in its place. '
            "Write .svg instead, or install a font such as Noto Sans CJK."
        )


def _without_glyph(figure: Figure) -> list[str]:
    used = {c for text in figure.findobj(Text) for c in text.get_text() if not c.isascii()}
    fonts = [font_manager.get_font(font_manager.findfont(name)) for name in _style()["font.family"]]
    return sorted(c for c in used if not any(font.get_char_index(ord(c)) for font in fonts))


def inline_svg(figure: Any, prefix: str) -> str:
    """An element for a page: it takes the page's font, and its ids start with `prefix`."""

    def tidy(found: re.Match[str]) -> str:  # a tag, never the text between tags
        tag = re.sub(r' xmlns(:\w+)?="[^"]*"|; font-family: [^;"]*|(?<=\.\d\d)\d+(?=[ "])', "", found[0])
        tag = re.sub(r'^<g id="[^"]*"', "<g", " ".join(tag.split()))
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}", tag)

    text = _encoded(figure, "svg", 72).decode()
    text = re.sub(r"<style.*?</style>", "", text[text.index("<svg") :], count=1, flags=re.S)
    return re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", tidy, text))
