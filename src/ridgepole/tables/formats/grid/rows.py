"""What a row of text cells holds, told roughly enough to set titles and headers apart from data.

Each cell has a sort, which is one letter. So a row's sorts are a string, such as "wvv m".
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from ridgepole.tables.dates.patterns import spell_date
from ridgepole.tables.values.numbers import KNOWN_UNIT, spell_number
from ridgepole.tables.words import MISSING_WORDS, match_key, plain_form, quoted

Row = Sequence[str]

VALUE = "v"  # a number or a date
WORD = "w"
MISSING = "m"  # a word for no value
BLANK = " "

HEAD_ROWS = 60  # the header is among these
LONGEST_VALUE = 63  # characters
FOOTNOTE = re.compile(
    r"((data )?sources?|notes?|quelle|fuente|hinweis|备注|注|说明|(数据|资料)?来源) ?\d?:"
    r"|[*†#]+ ?[^\W\d]|©|copyright "
    r"|(generated|exported|printed|downloaded|created)( on| by| at| from|:)"
    r"|\(\d+ rows?\b|end of |```"
)


def sort_of(cell: str) -> str:
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():
        return VALUE
    key = match_key(cell)
    if key in MISSING_WORDS:
        return MISSING if key else BLANK
    if len(cell) > LONGEST_VALUE:
        return WORD
    shape = re.sub("(?<![mt])[1-9]", "1", cell)  # but m2 and ft3 keep their powers
    return VALUE if _is_value(shape) else WORD


@lru_cache(maxsize=4096)
def _is_value(shape: str) -> bool:
    plain = plain_form(shape)
    if number := spell_number(plain):
        return not number.unit or bool(KNOWN_UNIT.fullmatch(number.unit))
    if plain.lower().lstrip("+-") in ("inf", "infinity"):
        return True
    return "1" in plain and bool(spell_date(plain))


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def typed_columns(sorts: Sequence[str], width: int) -> list[int]:
    """The columns that hold more values than words, given each row's sorts."""
    columns = zip(*(row.ljust(width)[:width] for row in sorts), strict=True)
    return [at for at, column in enumerate(columns) if column.count(VALUE) > column.count(WORD)]


def shown(row: Row) -> str:
    """A row as a message quotes it."""
    return quoted(", ".join(filled(row)))
