"""Where the table ends: footnotes, and totals that stand apart. What could be data is data."""

import re
from collections.abc import Sequence

from ridgepole.tables.formats.grid.layout import FileLayout
from ridgepole.tables.formats.grid.rows import (
    FOOTNOTE,
    HEAD_ROWS,
    VALUE,
    WORD,
    Row,
    filled,
    shown,
    sort_of,
    typed_columns,
)
from ridgepole.tables.totals.labels import STATISTIC, SUM
from ridgepole.tables.words import match_key

TAIL_ROWS = 1000
_TOTAL = re.compile(rf"(?:{SUM}|{STATISTIC}) ?(\(.*\))?:?")


def find_footer(rows: Sequence[Row], layout: FileLayout) -> tuple[int, list[str]]:
    """How many of the last data `rows` are blank, totals or footnotes, and notes on them."""
    end = len(rows)
    notes: list[str] = []
    # Only a row with a word or a gap can be one, so most tables end the search at their last row.
    for index in range(len(rows) - 1, max(-1, len(rows) - HEAD_ROWS), -1):
        if filled(rows[index]):
            role = _footer_role(rows[index], rows[:index], layout)
            if not role:
                break
            notes.insert(0, f"Skipped {role} under the table: {shown(rows[index])}.")
        end = index
    return len(rows) - end, notes


def _footer_role(row: Row, above: Sequence[Row], layout: FileLayout) -> str | None:
    """What a row is, in a note's words, if it is no data. Its first filled cell is its label."""
    sorts = "".join(map(sort_of, row))
    cells = filled(row)
    column = len(sorts) - len(sorts.lstrip())
    label = match_key(cells[0])
    says_total = _TOTAL.fullmatch(label)
    says_footnote = FOOTNOTE.match(label)
    alone = len(cells) == 1 and len(layout.kept) > 1 and column <= layout.kept[0]
    other_width = len(row) != layout.width
    if sorts[column] != WORD or not (says_total or says_footnote or alone or other_width):
        return None
    body = [other for other in above if len(other) == layout.width and filled(other)]
    if not body:
        return None
    cells_above = [other[column] for other in body[-HEAD_ROWS:] if column < len(other)]
    under_values = bool(typed_columns([sort_of(cell) for cell in cells_above], 1))
    previous = above[-1]
    stands_out = under_values or other_width or not filled(previous)
    if says_total and sorts.count(WORD) == 1 and label not in map(match_key, cells_above):
        follows_a_total = column < len(previous) and _TOTAL.fullmatch(match_key(previous[column]))
        if stands_out or follows_a_total:
            return "a row of totals"
    if says_footnote and (stands_out or (alone and ":" in label)):
        return "a footnote"
    is_cut_short = len(row) < layout.width and (alone or VALUE not in sorts)
    if _is_prose(label) and (is_cut_short or (alone and under_values)):
        return "a footnote"
    return None


def _is_prose(text: str) -> bool:
    """Three words, or eight signs of a script that may have no spaces."""
    return len(text.split()) >= 3 or (len(text) >= 8 and not text.isascii())
