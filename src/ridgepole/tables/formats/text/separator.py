"""Which separator a text file has: the one that cuts its lines into the tidiest table."""

import re
from collections import Counter
from collections.abc import Sequence
from operator import mul

from ridgepole.tables import limits
from ridgepole.tables.formats.grid.rows import HEAD_ROWS, VALUE, WORD, Row, filled, sort_of
from ridgepole.tables.formats.text.lines import split_lines
from ridgepole.tables.words import match_key

WHOLE_LINE = "\0"  # the separator of a file with one column
BY_RARITY = "\t|;, " + WHOLE_LINE  # in a cell's own text. A tie goes to the earlier
MOST_CELLS = 40  # that are judged in a line
NAMED_ROWS = 20  # that are searched for the expected names

# A number or a date has a tidiness of 1.
WORD_TIDINESS = 0.5
WITH_HEADER = 1.5
SPACES_AMONG_TABS = 0.8  # spaces would cut at tabs too, and lose the blank cells between them


def find_separator(lines: Sequence[str], expect: Sequence[str]) -> str:
    """Above all, it reveals the most expected names. For one column, it is an absent mark."""
    lines = [line.replace(WHOLE_LINE, "") for line in lines[: 2 * HEAD_ROWS] if line.strip()]
    lines = lines[:HEAD_ROWS]
    text = "".join(lines)
    tables = {
        sep: [row[: limits.COLUMNS + 1] for _, row in split_lines(lines, sep)]
        for sep in BY_RARITY
        if sep in text or sep == WHOLE_LINE
    }
    hits = {sep: _most_names_in_a_row(rows, expect) for sep, rows in tables.items()}
    best, *tied = [sep for sep in tables if hits[sep] == max(hits.values())]
    if tied:
        best = max([best, *tied], key=lambda sep: _tidiness(tables[sep], sep, text))
    if best == WHOLE_LINE:
        return next((sep for sep in ",;\t|" if sep not in text), "\x1f")
    return best


def _most_names_in_a_row(rows: Sequence[Row], expect: Sequence[str]) -> int:
    wanted = set(map(match_key, expect))
    hits = (len(wanted.intersection(map(match_key, row))) for row in rows[:NAMED_ROWS] if wanted)
    return max(hits, default=0)


def _tidiness(rows: Sequence[Row], sep: str, text: str) -> float:
    """The sum, over the lines in rows of the usual width, of how tidy their cells are."""
    one_column = sep == WHOLE_LINE
    widths = Counter(len(row) for row in rows if len(row) > 1 or one_column)
    if not widths:
        return 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    # A cell with a rarer separator in it, or half of a pair of quotes, was cut in the wrong place.
    rarer = BY_RARITY[: min(BY_RARITY.index(sep), BY_RARITY.index(" "))]
    miscut = re.compile(f'[{rarer}"]')

    def tidy(cell: str, sort: str) -> float:
        if sort == VALUE:
            return 1.0
        return 0.0 if miscut.search(cell) and f'"{cell}"' not in text else WORD_TIDINESS

    usual_rows = (filled(row)[:MOST_CELLS] for row in rows if len(row) == width)
    table = [[(cell, sort_of(cell)) for cell in row] for row in usual_rows if row] or [[("", WORD)]]
    scores = [sum(tidy(cell, sort) for cell, sort in row) / len(row) for row in table]
    with_values = (at for at, row in enumerate(table) if any(sort == VALUE for _, sort in row))
    first_data = next(with_values, 1 if one_column or len(table) > 2 else 0)
    has_header = first_data > 0 and scores[first_data - 1 if one_column else 0] > 0
    # Lines of one cell fit any file. They win only if the header and most rows hold no separator.
    if one_column and ((first_data and not has_header) or 2 * scores.count(0) >= len(scores)):
        return 0.0
    lines = [1 + sum(cell.count("\n") for cell, _ in row) for row in table]  # inside quotes
    tidiness: float = sum(map(mul, scores, lines))
    if has_header:
        tidiness *= WITH_HEADER
    if sep == " " and "\t" in text:
        tidiness *= SPACES_AMONG_TABS
    return tidiness
