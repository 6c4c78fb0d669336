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
    """About `digits` significant digits, or the whole part if it has more, with separators."""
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
    """How many of a terminal's columns some text fills."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.east_asian_width(character) in ("W", "F"):  # wide, or full-width
        return 2
    return 0 if unicodedata.combining(character) else 1


def grid(rows: Iterable[Sequence[Any]], left: int = 1) -> list[str]:
    """Aligned lines: the first `left` columns to the left, and the rest to the right."""
    cells = [[_on_one_line(value) for value in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]

    def padded(text: str, column: int) -> str:
        padding = " " * (widths[column] - display_width(text))
        return text + padding if column < left else padding + text

    return ["  ".join(padded(text, at) for at, text in enumerate(row)).rstrip() for row in cells]


def _on_one_line(value: Any) -> str:
    return shortened(" ".join(number(value).split()), LONGEST_CELL)


def paragraphs(*blocks: Iterable[str]) -> str:
    """Blocks of lines as one text, with a blank line between those that are not empty."""
    texts = ("\n".join(block) for block in blocks)
    return printable("\n\n".join(filter(None, texts)))


def bullets(notes: Iterable[str]) -> list[str]:
    return [
        textwrap.fill(
            note, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
        )
        for note in notes
    ]


def short(text: str, most: int = 20) -> str:
    """The start of a text, with an ellipsis if there was more."""
    return text if len(text) <= most else text[: most - 1] + "…"


def cell(value: Any) -> str:
    """A table's value as it was given; a year takes no thousands separator."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e13 else f"{value:.7g}"
    return "(missing)" if value is None else short(str(value), 28)
