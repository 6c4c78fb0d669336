"""Where the table begins among the rows of a text file or a sheet: titles, header and units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.dates.patterns import spell_date
from ridgepole.tables.values.numbers import KNOWN_UNIT, spell_number
from ridgepole.tables.words import MISSING_WORDS, clean_names, counted, match_key, plain_form, positional_names, quoted

Row = Sequence[str]

HEAD_ROWS = 60  # the header is among these

_IDENTIFIER = re.compile(r"\s*(?=\S*\d\S*\d)[\w./#-]+\s*", re.ASCII)
FOOTNOTE = re.compile(
    r"((data )?sources?|notes?|quelle|fuente|hinweis|备注|注|说明|(数据|资料)?来源) ?\d?:"
    r"|[*†#]+ ?[^\W\d]|©|copyright "
    r"|(generated|exported|printed|downloaded|created)( on| by| at| from|:)|\(\d+ rows?\b|end of |```"
)


@dataclass(frozen=True)
class FileLayout:
    """`first` is the index of the first data row. Each has `width` cells, of which `kept` are the columns."""

    first: int
    width: int
    kept: list[int]
    header: list[str] | None
    names: list[str]
    unnamed: set[str]
    notes: list[str]


def sort_of(cell: str) -> str:
    """One letter: "v" for a number or a date, "w" for a word, "m" for a word for missing, " " for blank."""
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():
        return "v"
    key = match_key(cell)
    if key in MISSING_WORDS:
        return "m" if key else " "
    return "v" if len(cell) < 64 and _is_value(re.sub("(?<![mt])[1-9]", "1", cell)) else "w"


@lru_cache(maxsize=4096)
def _is_value(shape: str) -> bool:
    plain = plain_form(shape)
    number = spell_number(plain)
    if number:
        return not number.unit or bool(KNOWN_UNIT.fullmatch(number.unit))
    return plain.lower().lstrip("+-") in ("inf", "infinity") or ("1" in plain and bool(spell_date(plain)))


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def typed_columns(sorts: Sequence[str], width: int) -> list[int]:
    """The columns that hold more values than words."""
    columns = zip(*(row.ljust(width)[:width] for row in sorts), strict=True)
    return [index for index, column in enumerate(columns) if column.count("v") > column.count("w")]


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether these are column names all the same: 0, 1, 2 from a frame without names, or years."""
    if len(cells) < 2 or not all(re.fullmatch("[0-9]{1,5}", cell) for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    return (numbers[0] == 0 or 1900 <= numbers[0] <= 2100) and all(b == a + 1 for a, b in pairwise(numbers))


def _sorts(row: Row) -> str:
    """Beside a value, an identifier such as 12A or H100 is no sign of a header, and counts as missing."""
    sorts = "".join(map(sort_of, row))
    if "v" not in sorts or "w" not in sorts:
        return sorts
    return "".join(
        "m" if sort == "w" and _IDENTIFIER.fullmatch(cell) else sort for cell, sort in zip(row, sorts, strict=True)
    )


class _Head:
    """The first rows, each with a letter per cell (see `sort_of`). Blank rows are left out."""

    def __init__(self, rows: Sequence[Row], name: str) -> None:
        self.rows, self.name = rows, name
        longest = max(map(len, rows), default=0)
        limits.check_columns(name, longest)
        used = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
        self.used = used[: max(12, min(HEAD_ROWS, 20_000 // max(1, longest)))]
        if not used:
            raise RidgepoleError(f"{name} is empty.")
        self.sorts = {index: _sorts(rows[index]) for index in self.used}
        several = [index for index in self.used if len(filled(rows[index])) > 1]
        pool = several if len(several) > 1 or 3 * len(several) >= len(self.used) else self.used
        body = pool[len(pool) // 2 :]
        self.width = Counter(len(rows[index]) for index in body).most_common(1)[0][0]
        self.typed = typed_columns([self.sorts[index] for index in body], self.width)
        self.usual = sorted(len(filled(rows[index])) for index in body)[len(body) // 2]

    def tell(self, index: int, sort: str) -> int:
        """How many of a row's cells in the typed columns are of this sort."""
        sorts = self.sorts[index].ljust(self.width)
        return sum(sorts[column] == sort for column in self.typed)

    def size(self, index: int) -> int:
        return len(self.sorts[index]) - self.sorts[index].count(" ")

    def is_full(self, index: int) -> bool:
        return 2 * self.size(index) > self.usual or (self.usual == 2 and self.sorts[index][:2] == " w")

    def is_data(self, index: int) -> bool:
        return self.is_full(index) and self.tell(index, "v") > self.tell(index, "w")

    def is_units(self, index: int) -> bool:
        cells = [plain_form(cell) for cell in filled(self.rows[index])]
        if len(cells) > 1 and all(re.fullmatch(r":?[-=]+:?", cell) for cell in cells):
            return True  # a rule under the header, or "no unit" throughout
        cells = [cell for cell in cells if match_key(cell) not in MISSING_WORDS]
        units = [c for c in cells if KNOWN_UNIT.fullmatch(c) or re.fullmatch(r"[(\[].*[)\]]", c)]
        sure = any(not re.fullmatch("[A-Za-z]", unit) for unit in units) or len(units) == len(cells)
        return sure and self.tell(index, "w") > 0 and "v" not in self.sorts[index]

    def is_subheader(self, index: int) -> bool:
        """Whether this row names the columns that a heading above it spans, as Living and Plot do under Area."""
        if index not in self.sorts or index == self.used[-1] or self.is_units(index):
            return False
        upper, cells, sorts = self.rows[index - 1], self.rows[index], self.sorts[index]
        values = [cell.strip() for cell, sort in zip(cells, sorts, strict=True) if sort == "v"]
        spans = any(
            a.strip() and b in ("", a) and sort != " " for a, b, sort in zip(upper, upper[1:], sorts[1:], strict=False)
        )
        return spans and (_counts_up(values) and len(values[0]) == 4 if values else self.tell(index, "w") > 0)

    def is_title(self, index: int) -> bool:
        """Above a table with no header, only what cannot be a row of it is skipped."""
        cells, sorts = self.rows[index], self.sorts[index]
        if FOOTNOTE.match(match_key(cells[0])) and (len(cells) != self.width or 0 in self.typed):
            return True
        alone = self.size(index) == 1 and "w" in sorts and self.usual > 1
        return alone and (len(cells) != self.width or self.tell(index, "w") == 1)

    def find_header(self, stated: bool | None, expect: Sequence[str]) -> int | None:
        wanted = {match_key(name) for name in expect}
        hits = {i: len(wanted & set(map(match_key, self.rows[i]))) for i in self.used} if wanted else {}
        full = [index for index in self.used if self.is_full(index)]
        # Rows such as "Year,2020" above the table are followed by a header, so data begins with a run.
        runs = [a for a, b in pairwise(full + full[-1:]) if self.is_data(a) and self.is_data(b)]
        data = runs[0] if runs else full[0] + 1 if not self.typed else len(self.rows)
        named = [index for index in full if hits.get(index) and (index <= data or not self.typed)]
        if named:
            return max(named, key=lambda index: (hits[index], self.size(index)))
        if not self.typed:
            return max(full[:10], key=lambda index: min(self.size(index), self.usual))
        labels = [i for i in full if i < data and self.tell(i, "w") and not self.is_data(i)]
        labels = [index for index in labels if not self.is_units(index)] or labels
        if labels and sum(self.is_data(index) for index in full if index < labels[0]) <= 5:
            # The fullest row of the last block: a blank row ends the notes above a table.
            blocks = {i: sum(row not in self.sorts for row in range(i)) for i in labels}
            sizes = {index: min(self.size(index), self.usual) for index in labels}
            best = max(labels, key=lambda i: (sizes[i], blocks[i], i if sizes[i] < self.usual else 0))
            if not any(self.size(i) >= self.size(best) > 2 for i in full if i < best and self.is_data(i)):
                return best
        first = full[0]
        values = [c.strip() for c, sort in zip(self.rows[first], self.sorts[first], strict=True) if sort == "v"]
        below = [self.rows[index][-1].strip() for index in full[1:]]
        unlike = len(values) > 2 or not all(len(cell) == len(values[-1]) for cell in below if values)
        if stated or (_counts_up(values) and below and unlike and (len(values) > 2 or values[0] != "0")):
            return first
        if self.tell(first, "w"):
            raise RidgepoleError(
                f"{self.name}: the first row mixes names and numbers, so it may be a header or data.\n"
                "Pass --header or --no-header."
            )
        return None


def find_layout(rows: Sequence[Row], name: str, stated: bool | None, expect: Sequence[str]) -> FileLayout:
    """The layout of a table that begins with `rows`. `stated` is the user's word on a header."""
    head = _Head(rows, name)
    at = None if stated is False else head.find_header(stated, expect)
    width, header, notes = head.width, None, []
    if at is None:
        top = first = next((index for index in head.used if not head.is_title(index)), head.used[0])
    else:
        at += head.is_subheader(at + 1)
        top, first, header = at, at + 1, list(rows[at])
        below = [rows[index] for index in head.used if index > at]
        if len(header) == width - 1 > 1 and _has_row_names(below, width):
            header.insert(0, "")
        elif any(map(str.strip, header[width:])) or not below or len(below[0]) == len(header):
            width = len(header)
        elif any(filled(row[len(header) :]) for row in below):
            width = len(header)  # the longer rows are reported when they are read
        header = (header + [""] * width)[:width]
        if at - 1 in head.sorts and head.size(at - 1) > 1 and "v" not in head.sorts[at - 1]:
            header, joined = _under(rows[at - 1], header, head.size(at - 1) > head.size(at), expect)
            top -= joined
        if first in head.sorts and first != head.used[-1] and head.is_units(first):
            notes.append(f"Skipped the row of units under the header: {shown(rows[first])}.")
            first += 1
    if titles := [index for index in head.used if index < top]:
        notes.insert(0, f"Skipped {counted(len(titles), 'row')} above the table: {shown(rows[titles[0]])}.")
    kept = _columns_in_use([header or [], *rows[first:]], width)
    if header is None and f"x{width}" in expect:
        kept = list(range(width))
    if len(kept) < width:
        notes.append(f"Skipped {counted(width - len(kept), 'empty column')}.")
    if header is None:
        return FileLayout(first, width, kept, None, positional_names(len(kept)), set(), notes)
    names, unnamed, renamed = clean_names([header[column] for column in kept])
    return FileLayout(first, width, kept, header, names, unnamed, notes + renamed)


def _under(upper: Row, lower: Row, spans_blanks: bool, expect: Sequence[str]) -> tuple[list[str], bool]:
    """The names that two rows give, and whether they are joined, as in "Area Living".

    A lower row that names every column by itself needs no joining, unless the joined names are the expected ones.
    """
    upper = [cell.strip() for cell in [*upper, *[""] * len(lower)][: len(lower)]]
    plain = [cell if cell.strip() else above for cell, above in zip(lower, upper, strict=True)]
    counts, spans = Counter(filled(plain)), any(a and a == b for a, b in pairwise(upper))
    headings = upper if spans else [next(filter(None, upper[at::-1]), "") for at in range(len(upper))]
    whole = spans and any(above and cell.strip() in ("", above) for cell, above in zip(lower, upper, strict=True))
    joined = [
        " ".join(dict.fromkeys(filled(pair))) if cell.strip() else ""
        for cell, *pair in zip(plain, headings, plain, strict=True)
    ]
    needed = [
        both if whole or spans_blanks or counts[own.strip()] > 1 else own
        for own, both in zip(plain, joined, strict=True)
    ]
    wanted = set(map(match_key, expect))
    names = max((needed, plain, joined), key=lambda names: len(wanted.intersection(map(match_key, names))))
    return names, names != list(lower)


def _has_row_names(rows: Sequence[Row], width: int) -> bool:
    """R writes no name above its row names, so its header is one short."""
    firsts = [row[0] for row in rows]
    numbered = all(re.fullmatch(r"\d+", cell) for cell in firsts) and firsts == sorted(firsts, key=int)
    unique = len(set(firsts)) == len(firsts) > 1 and all(len(row) == width for row in rows)
    in_use = unique and all(any(map(str.strip, column)) for column in zip(*rows, strict=True))
    return in_use and (numbered or sort_of(firsts[0]) == "w")


def _columns_in_use(rows: Sequence[Row], width: int) -> list[int]:
    """Without a header (an empty first row here), position names a column, so only the edges may go."""
    rows = [rows[0], *(row for row in rows[1:] if not _is_footnote(row))]
    used = [c for c in range(width) if any(c < len(row) and row[c].strip() for row in rows)] or [0]
    return used if rows[0] else list(range(used[0], used[-1] + 1))


def _is_footnote(row: Row) -> bool:
    return bool(row) and not any(row[1:]) and bool(FOOTNOTE.match(match_key(row[0])))


def shown(row: Row) -> str:
    return quoted(", ".join(filled(row)))
