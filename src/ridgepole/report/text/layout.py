"""Numbers, grids and paragraphs, laid out for a terminal."""

import math
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from ridgepole.errors import printable
from ridgepole.tables.words import shortened

WIDTH = 100
LONGEST_CELL = 80


def number(value: Any, digits: int = 4) -> str:
    """About `digits` significant digits, with thousands separated and never fewer than the whole part."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e13:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def r_squared(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:z.3f}" if value > -1000 else number(value)


def display_width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def grid(rows: Iterable[Sequence[Any]], left: int = 1) -> list[str]:
    """Aligned lines: the first `left` columns to the left, and the rest to the right."""
    cells = [[shortened(" ".join(number(value).split()), LONGEST_CELL) for value in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append(
            "  ".join(c + g if j < left else g + c for j, (c, g) in enumerate(zip(row, gaps, strict=True))).rstrip()
        )
    return lines


def paragraphs(*blocks: Iterable[str]) -> str:
    return printable("\n\n".join(text for block in blocks if (text := "\n".join(block))))


def bullets(notes: Iterable[str]) -> list[str]:
    return [
        textwrap.fill(note, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        for note in notes
    ]


def short(text: str, most: int = 20) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def cell(value: Any) -> str:
    """A table's value as it was given; a year takes no thousands separator."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e13 else f"{value:.7g}"
    return "(missing)" if value is None else short(str(value), 28)
