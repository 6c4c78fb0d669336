"""Where the table begins among the rows of a text file or a sheet, and its columns' names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ridgepole.tables.formats.grid.head import Head
from ridgepole.tables.formats.grid.rows import FOOTNOTE, VALUE, WORD, Row, filled, shown, sort_of
from ridgepole.tables.words import clean_names, counted, match_key, positional_names


@dataclass(frozen=True)
class FileLayout:
    first: int  # the index of the first row of data
    width: int  # cells in a row
    kept: list[int]  # those of them that are columns
    header: list[str] | None  # as it is written, with a cell for each of `width`
    names: list[str]  # of the kept columns
    unnamed: set[str]  # the names that stand in for a blank
    notes: list[str]


def find_layout(
    rows: Sequence[Row], name: str, stated: bool | None, expect: Sequence[str]
) -> FileLayout:
    """The layout of a table that begins with `rows`. `stated` is the user's word on a header."""
    head = Head(rows, name)
    header_row = None if stated is False else head.find_header(stated, expect)
    if header_row is None:
        return _without_header(head, expect)
    if head.is_subheader(header_row + 1):
        header_row += 1
    return _with_header(head, header_row, expect)


def _without_header(head: Head, expect: Sequence[str]) -> FileLayout:
    """Position names a column, so only empty ones at the edges may go."""
    first = next((index for index in head.used if not head.is_title(index)), head.used[0])
    in_use = _columns_in_use([], head.rows[first:], head.width)
    kept = list(range(in_use[0], in_use[-1] + 1))
    if f"x{head.width}" in expect:
        kept = list(range(head.width))
    notes = _note_on_titles(head, first) + _note_on_empty_columns(head.width - len(kept))
    return FileLayout(first, head.width, kept, None, positional_names(len(kept)), set(), notes)


def _with_header(head: Head, header_row: int, expect: Sequence[str]) -> FileLayout:
    header = _at_full_width(head, header_row)
    top = header_row
    upper = header_row - 1
    if upper in head.sorts and head.size(upper) > 1 and VALUE not in head.sorts[upper]:
        upper_is_fuller = head.size(upper) > head.size(header_row)
        joined = _names_from_two_rows(head.rows[upper], header, upper_is_fuller, expect)
        if joined != header:
            header = joined
            top = upper
    notes = _note_on_titles(head, top)
    first = header_row + 1
    if first in head.sorts and first != head.used[-1] and head.is_units(first):
        notes.append(f"Skipped the row of units under the header: {shown(head.rows[first])}.")
        first += 1
    width = len(header)
    kept = _columns_in_use(header, head.rows[first:], width)
    names, unnamed, renamed = clean_names([header[column] for column in kept])
    notes += _note_on_empty_columns(width - len(kept)) + renamed
    return FileLayout(first, width, kept, header, names, unnamed, notes)


def _note_on_titles(head: Head, top: int) -> list[str]:
    titles = [head.rows[index] for index in head.used if index < top]
    if not titles:
        return []
    return [f"Skipped {counted(len(titles), 'row')} above the table: {shown(titles[0])}."]


def _note_on_empty_columns(count: int) -> list[str]:
    return [f"Skipped {counted(count, 'empty column')}."] if count else []


def _at_full_width(head: Head, header_row: int) -> list[str]:
    """The header, with as many cells as a row of the table has."""
    header = list(head.rows[header_row])
    below = [head.rows[index] for index in head.used if index > header_row]
    if len(header) == head.width - 1 > 1 and _has_row_names(below, head.width):
        return ["", *header]
    names_more = any(map(str.strip, header[head.width :]))
    fits_first_row = not below or len(below[0]) == len(header)
    has_longer_rows = any(filled(row[len(header) :]) for row in below)  # reported when read
    if names_more or fits_first_row or has_longer_rows:
        return header
    return _padded(header, head.width)


def _padded(row: Row, width: int) -> list[str]:
    return [*row, *[""] * width][:width]


def _names_from_two_rows(
    upper: Row, lower: Row, upper_is_fuller: bool, expect: Sequence[str]
) -> list[str]:
    """The names that a row of headings and the row under it give, such as "Area Living".

    A lower row that names every column by itself is not joined, unless those names are expected.
    """
    upper = [cell.strip() for cell in _padded(upper, len(lower))]
    pairs = list(zip(upper, lower, strict=True))
    own_names = [cell if cell.strip() else above for above, cell in pairs]
    # A sheet repeats a merged heading over each of its columns. Text has it over the first only.
    repeats = any(left and left == right for left, right in pairwise(upper))
    headings = upper if repeats else _carried_right(upper)
    joined = [
        " ".join(dict.fromkeys(filled([heading, name]))) if name.strip() else ""
        for heading, name in zip(headings, own_names, strict=True)
    ]
    merged_down = repeats and any(above and cell.strip() in ("", above) for above, cell in pairs)
    counts = Counter(filled(own_names))
    as_needed = [
        both if merged_down or upper_is_fuller or counts[name.strip()] > 1 else name
        for name, both in zip(own_names, joined, strict=True)
    ]
    wanted = set(map(match_key, expect))
    choices = (as_needed, own_names, joined)
    return max(choices, key=lambda names: len(wanted.intersection(map(match_key, names))))


def _carried_right(cells: Row) -> list[str]:
    """Each blank cell takes the nearest text on its left."""
    carried: list[str] = []
    for cell in cells:
        carried.append(carried[-1] if carried and not cell else cell)
    return carried


def _has_row_names(rows: Sequence[Row], width: int) -> bool:
    """R writes no name above its row names, so its header is one short."""
    firsts = [row[0] for row in rows]
    if not len(set(firsts)) == len(firsts) > 1 or any(len(row) != width for row in rows):
        return False
    if not all(filled(column) for column in zip(*rows, strict=True)):
        return False
    are_numbers = all(re.fullmatch(r"\d+", cell) for cell in firsts)
    return (are_numbers and firsts == sorted(firsts, key=int)) or sort_of(firsts[0]) == WORD


def _columns_in_use(header: Row, body: Sequence[Row], width: int) -> list[int]:
    rows = [header, *(row for row in body if not _is_footnote(row))]
    in_use = [at for at in range(width) if any(at < len(row) and row[at].strip() for row in rows)]
    return in_use or [0]


def _is_footnote(row: Row) -> bool:
    return bool(row) and not any(row[1:]) and bool(FOOTNOTE.match(match_key(row[0])))
