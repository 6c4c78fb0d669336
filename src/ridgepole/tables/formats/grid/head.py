"""What each of a file's first rows is: a title, the header, a row of units, or data."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.formats.grid.rows import (
    BLANK,
    FOOTNOTE,
    HEAD_ROWS,
    MISSING,
    VALUE,
    WORD,
    Row,
    filled,
    sort_of,
    typed_columns,
)
from ridgepole.tables.values.numbers import KNOWN_UNIT
from ridgepole.tables.words import MISSING_WORDS, match_key, plain_form

CELLS_JUDGED = 20_000  # a wide table is judged from fewer rows
FEWEST_ROWS_JUDGED = 12
MOST_SETTINGS = 5  # rows above the header that look like data, as "Year,2020" does
_IDENTIFIER = re.compile(r"\s*(?=\S*\d\S*\d)[\w./#-]+\s*", re.ASCII)


class Head:
    """The first rows, each known by its index among them. Blank ones are not `used`."""

    def __init__(self, rows: Sequence[Row], name: str) -> None:
        self.rows = rows
        self.name = name
        longest = max(map(len, rows), default=0)
        limits.check_columns(name, longest)
        judged = max(FEWEST_ROWS_JUDGED, min(HEAD_ROWS, CELLS_JUDGED // max(1, longest)))
        self.used = [index for index, row in enumerate(rows) if any(map(str.strip, row))][:judged]
        if not self.used:
            raise RidgepoleError(f"{name} is empty.")
        self.sorts = {index: _sorts(rows[index]) for index in self.used}
        body = self._body()
        [(self.width, _)] = Counter(len(rows[index]) for index in body).most_common(1)
        self.typed = typed_columns([self.sorts[index] for index in body], self.width)
        self.usual_size = sorted(len(filled(rows[index])) for index in body)[len(body) // 2]

    def _body(self) -> list[int]:
        """Rows that are surely data: the later half, without lone cells unless most are such."""
        several = [index for index in self.used if len(filled(self.rows[index])) > 1]
        pool = several if len(several) > 1 or 3 * len(several) >= len(self.used) else self.used
        return pool[len(pool) // 2 :]

    def size(self, index: int) -> int:
        """How many of a row's cells are filled."""
        return len(self.sorts[index]) - self.sorts[index].count(BLANK)

    def _among_typed(self, index: int, sort: str) -> int:
        """How many of a row's cells are of this sort, in the columns of numbers and dates."""
        sorts = self.sorts[index].ljust(self.width)
        return sum(sorts[column] == sort for column in self.typed)

    def _values(self, index: int) -> list[str]:
        cells = zip(self.rows[index], self.sorts[index], strict=True)
        return [cell.strip() for cell, sort in cells if sort == VALUE]

    def _is_full(self, index: int) -> bool:
        names_one_of_two = self.usual_size == 2 and self.sorts[index].startswith(BLANK + WORD)
        return 2 * self.size(index) > self.usual_size or names_one_of_two

    def _is_data(self, index: int) -> bool:
        if not self._is_full(index):
            return False
        return self._among_typed(index, VALUE) > self._among_typed(index, WORD)

    def is_units(self, index: int) -> bool:
        cells = [plain_form(cell) for cell in filled(self.rows[index])]
        if len(cells) > 1 and all(re.fullmatch(r":?[-=]+:?", cell) for cell in cells):
            return True  # a rule under the header, or "no unit" throughout
        cells = [cell for cell in cells if match_key(cell) not in MISSING_WORDS]
        units = [cell for cell in cells if _is_unit(cell)]
        # A lone letter, such as m or t, may as well be a column's name.
        sure = len(units) == len(cells) or any(not re.fullmatch("[A-Za-z]", unit) for unit in units)
        return sure and self._among_typed(index, WORD) > 0 and VALUE not in self.sorts[index]

    def is_subheader(self, index: int) -> bool:
        """Whether a row names the columns that a heading spans, as Living and Plot under Area."""
        if index not in self.sorts or index == self.used[-1] or self.is_units(index):
            return False
        neighbours = zip(pairwise(self.rows[index - 1]), self.sorts[index][1:], strict=False)
        spans = any(
            heading.strip() and right in ("", heading) and sort_under_right != BLANK
            for (heading, right), sort_under_right in neighbours
        )
        if not spans:
            return False
        if years := self._values(index):
            return _counts_up(years) and len(years[0]) == 4
        return self._among_typed(index, WORD) > 0

    def is_title(self, index: int) -> bool:
        """Above a table with no header, only what cannot be a row of it is skipped."""
        cells = self.rows[index]
        other_width = len(cells) != self.width
        if FOOTNOTE.match(match_key(cells[0])) and (other_width or 0 in self.typed):
            return True
        lone_word = self.size(index) == 1 and WORD in self.sorts[index] and self.usual_size > 1
        return lone_word and (other_width or self._among_typed(index, WORD) == 1)

    def find_header(self, stated: bool | None, expect: Sequence[str]) -> int | None:
        """The header's row, or None. `stated` is the user's word that there is one."""
        full = [index for index in self.used if self._is_full(index)]
        data = self._start_of_data(full)
        above_data = [index for index in full if index <= data or not self.typed]
        if (named := self._with_expected_names(above_data, expect)) is not None:
            return named
        if not self.typed:  # all is words, so only its being early and full tells the header
            return max(full[:10], key=self._fullness)
        if (labels := self._labels_above(data, full)) is not None:
            return labels
        if stated or self._numbers_are_names(full):
            return full[0]
        if self._among_typed(full[0], WORD):
            raise RidgepoleError(
                f"{self.name}: the first row mixes names and numbers, "
                "so it may be a header or data.",
                Remedy("\nPass ", Option("header", choices=(True, False)), "."),
            )
        return None

    def _fullness(self, index: int) -> int:
        return min(self.size(index), self.usual_size)

    def _start_of_data(self, full: list[int]) -> int:
        """A header follows rows such as "Year,2020", so data begins with two rows in a run."""
        for index, following in pairwise(full + full[-1:]):
            if self._is_data(index) and self._is_data(following):
                return index
        return len(self.rows)

    def _with_expected_names(self, candidates: list[int], expect: Sequence[str]) -> int | None:
        wanted = set(map(match_key, expect))
        if not wanted:
            return None
        hits = {index: len(wanted & set(map(match_key, self.rows[index]))) for index in candidates}
        named = [index for index in candidates if hits[index]]
        return max(named, key=lambda index: (hits[index], self.size(index)), default=None)

    def _labels_above(self, data: int, full: list[int]) -> int | None:
        """The best of the rows above the data that have words over its numbers and dates."""
        labels = [
            index
            for index in full
            if index < data and self._among_typed(index, WORD) and not self._is_data(index)
        ]
        labels = [index for index in labels if not self.is_units(index)] or labels
        if not labels:
            return None
        like_data = [index for index in full if index < labels[-1] and self._is_data(index)]
        if sum(index < labels[0] for index in like_data) > MOST_SETTINGS:
            return None
        best = max(labels, key=self._merit_as_header)
        under_data = any(
            self.size(index) >= self.size(best) > 2 for index in like_data if index < best
        )
        return None if under_data else best

    def _merit_as_header(self, index: int) -> tuple[int, int, int]:
        """The fullest row of the last block wins, since a blank row ends the notes above a table.

        Of equals, that is the first if they are quite full, and otherwise the last.
        """
        blanks_above = sum(row not in self.sorts for row in range(index))
        fullness = self._fullness(index)
        return fullness, blanks_above, index if fullness < self.usual_size else 0

    def _numbers_are_names(self, full: list[int]) -> bool:
        values = self._values(full[0])
        last_column = [self.rows[index][-1].strip() for index in full[1:]]
        if not _counts_up(values) or not last_column:
            return False
        if len(values) > 2:
            return True
        return values[0] != "0" and any(len(cell) != len(values[-1]) for cell in last_column)


def _sorts(row: Row) -> str:
    """Beside a value, an identifier such as H100 is no sign of a header, and counts as missing."""
    sorts = "".join(map(sort_of, row))
    if VALUE not in sorts or WORD not in sorts:
        return sorts
    return "".join(
        MISSING if sort == WORD and _IDENTIFIER.fullmatch(cell) else sort
        for cell, sort in zip(row, sorts, strict=True)
    )


def _is_unit(cell: str) -> bool:
    return bool(KNOWN_UNIT.fullmatch(cell) or re.fullmatch(r"[(\[].*[)\]]", cell))


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether these are column names all the same: years, or 0, 1, 2 from a frame without names."""
    if len(cells) < 2 or not all(re.fullmatch("[0-9]{1,5}", cell) for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    starts_as_names = numbers[0] == 0 or 1900 <= numbers[0] <= 2100
    return starts_as_names and all(later == number + 1 for number, later in pairwise(numbers))
