"""The look of every figure, and turning one into a file.

Matplotlib's global settings stay as they were.
"""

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
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from ridgepole.errors import printable
from ridgepole.files import PathLike, atomic_write
from ridgepole.report.formats import figure_format

INK = "#1d2733"
GREY = "#66717e"
SILVER = "#aab3bd"
LINE = "#dde2e8"
BLUE = "#1f5f9e"
PALE = "#cfe0f1"
ORANGE = "#d1620f"
GREEN = "#2a7d54"

# Fonts that have Chinese and Japanese characters. The first that is installed is used.
_WIDE_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC",
    "Microsoft YaHei", "SimHei", "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS",
    "WenQuanYi Zen Hei", "Droid Sans Fallback",
)  # fmt: skip
_LETTERS_AN_INCH = 17  # of a legend
_KEY_LETTERS = 6  # the room that a legend's key takes
# Without this metadata, the same figure always gives the same file.
_UNDATED: dict[str, Any] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}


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
        "axes.edgecolor": SILVER,
        **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
        **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
        **dict.fromkeys(("figure.facecolor", "axes.facecolor"), "white"),
    }


@contextmanager
def styled() -> Iterator[None]:
    """Within this, whatever is drawn takes the package's style."""
    with matplotlib.rc_context(_style()), warnings.catch_warnings():
        # `save` says so once, where it matters.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class Chart(Figure):
    """A Figure that keeps its style when drawn later, and shows in a notebook without pyplot."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with styled():
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        return _encoded(self, "png", 100)


def panels(count: int, across: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """A grid of `count` panels, each of this size in inches. Call it and draw within `styled`."""
    across = min(across, count)
    down = math.ceil(count / across)
    figure = Chart((width * across, height * down + 0.3), layout="constrained")
    return figure, [figure.add_subplot(down, across, at + 1) for at in range(count)]


def tile(width: float, height: float, left: float, bottom: float) -> Axes:
    """One panel with fixed margins, in inches. It draws much faster than one that is laid out."""
    box = left / width, bottom / height, 1 - (left + 0.2) / width, 1 - (bottom + 0.1) / height
    return Chart((width, height)).add_axes(box)


def legend(
    axes: Axes, handles: list[Any] | None = None, columns: int | None = None, below: float = 31
) -> None:
    """Put the legend `below` the panel by so many points, where it can hide nothing."""
    handles = handles or axes.get_legend_handles_labels()[0]
    if not handles:
        return
    figure: Any = axes.figure
    letters = sum(len(str(handle.get_label())) + _KEY_LETTERS for handle in handles)
    inches = figure.get_figwidth() * axes.get_position().width
    lines = math.ceil(letters / (_LETTERS_AN_INCH * inches))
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
    if max(text, default=" ") >= "\u2e80":  # Chinese characters are wide
        most = most * 3 // 5
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}"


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
    missing = [] if ending == "svg" else _without_glyph(figure)
    if missing:
        logging.getLogger("ridgepole").warning(
            f'No font that Matplotlib knows has "{missing[0]}", so {path} shows boxes in its '
            "place. Write .svg instead, or install a font such as Noto Sans CJK."
        )


def _without_glyph(figure: Figure) -> list[str]:
    """The characters in a figure that none of its fonts has."""
    used = set("".join(text.get_text() for text in figure.findobj(Text)))
    fonts = [font_manager.get_font(font_manager.findfont(name)) for name in _style()["font.family"]]

    def has_glyph(character: str) -> bool:
        return character.isascii() or any(font.get_char_index(ord(character)) for font in fonts)

    return sorted(character for character in used if not has_glyph(character))


def inline_svg(figure: Any, prefix: str) -> str:
    """An element for a page: it takes the page's font, and its ids start with `prefix`."""
    namespace = r' xmlns(:\w+)?="[^"]*"'
    font = r'; font-family: [^;"]*'
    extra_decimals = r'(?<=\.\d\d)\d+(?=[ "])'

    def tidy(match: re.Match[str]) -> str:  # a tag, never the text between tags
        tag = re.sub(f"{namespace}|{font}|{extra_decimals}", "", match[0])
        tag = re.sub(r'^<g id="[^"]*"', "<g", " ".join(tag.split()))
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}", tag)

    text = _encoded(figure, "svg", 72).decode()
    text = re.sub(r"<style.*?</style>", "", text[text.index("<svg") :], count=1, flags=re.S)
    return re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", tidy, text))
