"""What one cell of text says: its numbers and the form that is left around them, or its words."""

import math
import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ridgepole.tables import MISSING_WORDS, match_key
from ridgepole.tables.values.numbers import Spelling, spell_number

NUMBER = "#"  # stands for each number in a cell's form
MOST_LETTERS = 4000  # that are read of a cell: a long description says what matters early
LONGEST_NUMBER = 30  # characters
_NUMBER = re.compile(
    r"(?<![\w.,])-\d+(?:[.,]\d+)*"  # a minus sign after a number or a letter is only a dash
    r"|(?<!\d)(?!(?<=(?<![a-z])m)[23]\b|(?<=ft)[23]\b)"  # the 2 of m2 is part of the unit
    r"(?:[1-9]\d{0,2}(?:[ ']\d{3})+(?!\d)|\d+)(?:[.,]\d+)*(?:万|亿)?",
    re.ASCII,
)
_SPACE_NOT_BETWEEN_WORDS = re.compile(r" (?![a-z])|(?<![a-z]) ")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese
# A number, one sign of a script without spaces, or a run of other letters.
_WORD = re.compile(rf"\d+(?:\.\d+)?|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")


class CellParts(NamedTuple):
    numbers: tuple[str, ...]
    form: str


class Readings(NamedTuple):
    """What a number such as "1.200" is worth under each decimal mark."""

    with_point: float
    with_comma: float
    proves: str  # the mark that it must have been written with, if only one is possible


@lru_cache(2**14)
def parts_of(cell: str | None) -> CellParts:
    """Splits "87 bhp @ 6000 rpm" into ("87", "6000") and "#bhp@#rpm". A gap has neither."""
    key = match_key((cell or "")[:MOST_LETTERS]).replace("–", "-").replace("−", "-")
    if key in MISSING_WORDS:
        return CellParts((), "")
    form = _SPACE_NOT_BETWEEN_WORDS.sub("", _NUMBER.sub(NUMBER, key))
    return CellParts(tuple(_NUMBER.findall(key)), form)


@lru_cache(2**14)
def readings_of(number: str) -> Readings:
    spelling = spell_number(number)
    if spelling is None or spelling.length > LONGEST_NUMBER:
        return Readings(math.nan, math.nan, "")
    with_point = _value(number, spelling, spelling.decimal or ".")
    with_comma = _value(number, spelling, spelling.decimal or ",")
    return Readings(with_point, with_comma, spelling.decimal)


def _value(number: str, spelling: Spelling, mark: str) -> float:
    digits = re.sub(rf"[^\d{mark}]", "", number).replace(",", ".")
    sign = "-" if spelling.negative else ""
    return float(f"{sign}{digits}e{spelling.power}")


def words_of(cell: str | None) -> set[str]:
    """A cell's words, and each pair of neighbours.

    Also how it starts and ends, which tells a car's make or a street, and the whole of it. There,
    ^ marks the start and $ the end.
    """
    words = _WORD.findall(match_key((cell or "")[:MOST_LETTERS]))
    found = {*words, *map(" ".join, pairwise(words)), f"^{' '.join(words)}$"}
    if len(words) > 1:
        found |= {f"^{words[0]}", f"^{' '.join(words[:3])}", f"{' '.join(words[-3:])}$"}
    return found
