"""What one cell of text says: its numbers and what is left around them, or its words."""

import re
from functools import lru_cache
from itertools import pairwise

from ridgepole.tables import MISSING_WORDS, match_key
from ridgepole.tables.values.numbers import Spelling, spell_number

NUMBER = "#"  # stands for each number in what is left of a cell
MOST_LETTERS = 4000  # that are read of a cell: a long description says what matters early
# A minus sign after a number or a letter is a dash. The 2 of m2 is part of the unit.
_NUMBER = re.compile(
    r"(?<![\w.,])-\d+(?:[.,]\d+)*"
    r"|(?<!\d)(?!(?<=(?<![a-z])m)[23]\b|(?<=ft)[23]\b)"
    r"(?:[1-9]\d{0,2}(?:[ ']\d{3})+(?!\d)|\d+)(?:[.,]\d+)*(?:万|亿)?",
    re.ASCII,
)
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese, in which each sign is a piece
_PIECE = re.compile(rf"\d+(?:\.\d+)?|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")


@lru_cache(2**14)
def parts_of(cell: str | None) -> tuple[tuple[str, ...], str]:
    """ "87 bhp @ 6000 rpm" → ("87", "6000") and "#bhp@#rpm". A gap has no numbers, and leaves nothing."""
    key = match_key((cell or "")[:MOST_LETTERS]).replace("–", "-").replace("−", "-")
    if key in MISSING_WORDS:
        return (), ""
    return tuple(_NUMBER.findall(key)), re.sub(r" (?![a-z])|(?<![a-z]) ", "", _NUMBER.sub(NUMBER, key))


@lru_cache(2**14)
def readings_of(number: str) -> tuple[float, float, str]:
    """Its value if the decimal mark is a point, and if it is a comma; and the mark that it proves, if any."""
    spelling = spell_number(number)
    if spelling is None or spelling.length > 30:
        return float("nan"), float("nan"), ""
    point, comma = (_value(number, spelling, spelling.decimal or mark) for mark in ".,")
    return point, comma, spelling.decimal


def _value(number: str, spelling: Spelling, mark: str) -> float:
    digits = re.sub(rf"[^\d{mark}]", "", number).replace(",", ".")
    return float(f"{'-' if spelling.negative else ''}{digits}e{spelling.power}")


def words_of(cell: str | None) -> set[str]:
    """Its words and their pairs. Also how it starts and ends, as a make or a street does, and the whole of it."""
    pieces = _PIECE.findall(match_key((cell or "")[:MOST_LETTERS]))
    found = {*pieces, *map(" ".join, pairwise(pieces))}
    if len(pieces) > 1:
        found |= {f"^{pieces[0]}", f"^{' '.join(pieces[:3])}", f"{' '.join(pieces[-3:])}$"}
    return found | {f"^{' '.join(pieces)}$"}
