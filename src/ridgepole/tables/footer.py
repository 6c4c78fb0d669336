"""Where the table ends: footnotes, and totals that stand apart from it. A row that could be data is data."""

import re
from collections.abc import Sequence

from ridgepole.tables.layout import FOOTNOTE, HEAD_ROWS, FileLayout, Row, filled, shown, sort_of, typed_columns
from ridgepole.tables.totals import STATISTIC, SUM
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
    sorts = "".join(map(sort_of, row))
    cells = filled(row)
    column = len(sorts) - len(sorts.lstrip())
    label = match_key(cells[0])
    total, marked = _TOTAL.fullmatch(label), FOOTNOTE.match(label)
    alone = len(cells) == 1 and len(layout.kept) > 1 and column <= layout.kept[0]
    if sorts[column] != "w" or not (total or marked or alone or len(row) != layout.width):
        return None
    body = [other for other in above if len(other) == layout.width and filled(other)]
    if not body:
        return None
    kin = [other[column] for other in body[-HEAD_ROWS:] if column < len(other)]
    foreign = bool(typed_columns([sort_of(cell) for cell in kin], 1))  # a word under numbers is no datum
    apart = not filled(above[-1]) or len(row) != layout.width
    in_a_block = any(column < len(other) and _TOTAL.fullmatch(match_key(other[column])) for other in above[-1:])
    if total and sorts.count("w") == 1 and label not in map(match_key, kin) and (foreign or apart or in_a_block):
        return "a row of totals"
    if marked and (apart or foreign or (alone and ":" in label)):
        return "a footnote"
    prose = len(label.split()) > 2 or (len(label) > 7 and not label.isascii())
    if prose and ((alone and foreign) or (len(row) < layout.width and (alone or "v" not in sorts))):
        return "a footnote"
    return None
