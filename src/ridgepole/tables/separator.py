"""Which separator a text file has: the one that cuts its lines into the tidiest table."""

import re
from collections import Counter
from collections.abc import Sequence
from operator import mul

from ridgepole.tables import limits
from ridgepole.tables.layout import HEAD_ROWS, filled, sort_of
from ridgepole.tables.records import split_lines
from ridgepole.tables.words import match_key

WHOLE_LINE = "\0"
BY_RARITY = "\t|;, " + WHOLE_LINE  # in a cell's own text. A tie goes to the earlier
MOST_CELLS = 40  # that are judged in a line
WITH_TABS = 0.8  # spaces would cut at tabs too, and lose the blank cells between them
WORD, HEADED = 0.5, 1.5  # how tidy a word is, beside a number or a date; and what a header multiplies that by


def find_separator(lines: Sequence[str], expect: Sequence[str]) -> str:
    """Before all else it reveals the most expected names. For one column, it is one that does not occur."""
    lines = [line.replace(WHOLE_LINE, "") for line in lines[: 2 * HEAD_ROWS] if line.strip()][:HEAD_ROWS]
    text, wanted = "".join(lines), set(map(match_key, expect))
    tables = {
        sep: [row[: limits.COLUMNS + 1] for _, row in split_lines(lines, sep)]
        for sep in BY_RARITY
        if sep in text or sep == WHOLE_LINE
    }
    hits = {
        sep: max((len(wanted.intersection(map(match_key, row))) for row in rows[:20] if wanted), default=0)
        for sep, rows in tables.items()
    }
    choices = [sep for sep in tables if hits[sep] == max(hits.values())]
    best = choices[0] if len(choices) == 1 else max(choices, key=lambda sep: _tidiness(tables[sep], sep, text))
    return next((sep for sep in ",;\t|" if sep not in text), "\x1f") if best == WHOLE_LINE else best


def _tidiness(rows: Sequence[Sequence[str]], sep: str, text: str) -> float:
    """The sum, over the lines in rows of the usual width, of how tidy their cells are."""
    widths = Counter(len(row) for row in rows if len(row) > 1 or sep == WHOLE_LINE)
    if not widths:
        return 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    rarer = BY_RARITY[: min(BY_RARITY.index(sep), BY_RARITY.index(" "))]
    # A cell that shows the sign of a rarer separator, or half of a pair of quotes, was cut in the wrong place.
    miscut = re.compile(rf'[{rarer}"]' if rarer else '"')

    def tidy(cell: str, sort: str) -> float:
        return 1.0 if sort == "v" else 0.0 if miscut.search(cell) and f'"{cell}"' not in text else WORD

    table = [[(cell, sort_of(cell)) for cell in filled(row)[:MOST_CELLS]] for row in rows if len(row) == width]
    table = [row for row in table if row] or [[("", "w")]]
    scores = [sum(tidy(*cell) for cell in row) / len(row) for row in table]
    first_data = next(
        (at for at, row in enumerate(table) if any(sort == "v" for _, sort in row)),
        int(sep == WHOLE_LINE or len(table) > 2),
    )
    headed = first_data > 0 and scores[first_data - 1 if sep == WHOLE_LINE else 0] > 0
    # Lines of one cell fit any file, so they win only if no separator is left in the header or in most of them.
    if sep == WHOLE_LINE and ((first_data and not headed) or 2 * scores.count(0) >= len(scores)):
        return 0.0
    lines = [1 + sum(cell.count("\n") for cell, _ in row) for row in table]  # a quoted cell may hold several
    return sum(map(mul, scores, lines)) * (HEADED if headed else 1) * (WITH_TABS if sep == " " and "\t" in text else 1)
