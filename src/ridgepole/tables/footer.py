"""Where the table ends: totals and footnotes. A row that could be data is data."""

import math
import re
from collections.abc import Iterator, Sequence

from ridgepole.tables.layout import FOOTNOTE, HEAD_ROWS, FileLayout, Row, filled, shown, sort_of, typed_columns
from ridgepole.tables.numbers import spell_number
from ridgepole.tables.shapes import plain_form
from ridgepole.tables.words import match_key

TAIL_ROWS = 1000  # totals are compared with these

_SUM = r"(grand |sub-?)?totals?|sum|summe|gesamt|insgesamt|totale|totaal|合计|总计|小计|总和|合計"
_STATISTIC = r"average|avg|mean|median|count|min(imum)?|max(imum)?|mittelwert|moyenne|平均值?|均值"
_TOTAL = re.compile(rf"(?:(?P<sum>{_SUM})|{_STATISTIC}) ?(\(.*\))?:?")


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
    if column > layout.kept[0] and set(sorts) == {" ", "v"}:
        sums = _column_sums(row, above, layout)
        exact = [math.isclose(value, total, rel_tol=1e-9) for value, total, rows in sums if rows > 2]
        if len(exact) == len(cells) > 1 and all(exact):
            return "a row of totals"
    if sorts[column] != "w" or not (total or marked or alone or len(row) != layout.width):
        return None
    body = [other for other in above if len(other) == layout.width and filled(other)]
    if not body:
        return None
    kin = [other[column] for other in body[-HEAD_ROWS:] if column < len(other)]
    foreign = bool(typed_columns([sort_of(cell) for cell in kin], 1))  # a word under numbers is no datum
    apart = not filled(above[-1]) or len(row) != layout.width
    if total and sorts.count("w") == 1 and label not in map(match_key, kin):
        # In a long table `above` is only the end, so a total can only be seen to exceed its sum.
        adds_up = (
            math.isclose(value, partition if total["sum"] else partition / rows, rel_tol=1e-3)
            or (total["sum"] and rows > 50 and value > partition > 0)
            for value, partition, rows in _column_sums(row, above, layout)
        )
        if foreign or not filled(above[-1]) or any(adds_up):
            return "a row of totals"
    if marked and (apart or foreign or (alone and ":" in label)):
        return "a footnote"
    prose = len(label.split()) > 2 or (len(label) > 7 and not label.isascii())
    if prose and ((alone and foreign) or (len(row) < layout.width and (alone or "v" not in sorts))):
        return "a footnote"
    return None


def _column_sums(row: Row, above: Sequence[Row], layout: FileLayout) -> Iterator[tuple[float, float, int]]:
    """For each number in `row`: itself, and the sum and count of the numbers above it."""
    body = [other for other in above if len(other) == layout.width and filled(other)]
    body = [other for other in body if not _TOTAL.fullmatch(match_key(filled(other)[0]))]
    for column, cell in enumerate(row[: min(layout.width, 50)]):
        cells = [other[column] for other in body]
        commas = any((s := spell_number(plain_form(text))) and s.decimal == "," for text in cells[-20:])
        if value := _rough_value(cell, commas):
            others = [number for text in cells if (number := _rough_value(text, commas)) is not None]
            if len(others) > 1:
                yield value, sum(others), len(others)


def _rough_value(cell: str, commas: bool) -> float | None:
    plain = plain_form(cell)
    spelling = spell_number(plain)
    if spelling is None:
        return None
    mark = spelling.decimal or ".,"[commas]
    digits = re.sub(rf"[^-+\deE{mark}]", "", plain[spelling.start : spelling.start + spelling.length])
    return float(digits.replace(",", ".")) * (-1 if spelling.negative else 1) * 10.0**spelling.power
