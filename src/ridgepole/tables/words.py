"""How names match, and the words that stand for no value."""

import re
import unicodedata
from collections.abc import Sequence

from ridgepole.errors import printable

ERROR_CELLS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#N/D", "#¡VALOR!", "#¡DIV/0!"),
)
MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "n.d.", "k.a.", "nan", "-nan", "nat", "<na>", "#na"}
    | {"null", "(null)", "none", "nil", "missing", "unknown", "(blank)", "not available", "\\n"}
    | {"?", ".", "..", "...", "-", "--", "---", "–", "—", "——", "/"}
    | {"无", "暂无", "暂无数据", "未知", "缺失", "空", "不详"}
    | {cell.casefold() for cell in ERROR_CELLS}
)
SPACES = " \0\t\r\n\v\f\xa0\u2002\u2003\u2007\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"
LOOKALIKES = {"−": "-", "–": "-", "’": "'"}


def plain_form(text: str) -> str:
    """A cell with full-width digits, odd spaces and typographic signs as their ASCII kin."""
    return unicodedata.normalize("NFKC", text.strip(SPACES)).translate(str.maketrans(LOOKALIKES))


def match_key(text: str) -> str:
    """Names and categories match by this: regardless of case, outer spaces and Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold().strip(SPACES)


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def quoted(text: str) -> str:
    """A cell as a message shows it: on one line, and short."""
    return f'"{printable(shortened(text), keep="")}"'


def listed(names: Sequence[str], most: int = 8, count: int = 0) -> str:
    """The first few names, and how many more there are, of these or of a larger `count`."""
    shown = ", ".join(shortened(name, 200) for name in names[:most])
    more = (count or len(names)) - most
    return f"{shown} and {more:,} more" if more > 0 else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def positional_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(1, count + 1)]


def frame_name(name: object) -> str:
    """Blank for what Arrow calls an index of pandas' that had no name."""
    return "" if name is None or str(name).startswith("__index_level_") else str(name)


def clean_names(written: Sequence[str]) -> tuple[list[str], set[str], list[str]]:
    """Unique names on one line each, those of them that were blank, and notes on the renamed."""
    tidy = [" ".join(unicodedata.normalize("NFC", name).strip(SPACES).split()) for name in written]
    reserved = set(tidy)
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    unnamed = set()
    notes = []
    for position, name in enumerate(tidy, 1):
        blank = not name or re.fullmatch(r"Unnamed: \d+(\.\d+)*", name)
        base = unique = name or f"column {position}"
        while unique in names or (unique != name and unique in reserved):
            copies[base] = copies.get(base, 1) + 1
            unique = f"{base} ({copies[base]})"
        names[unique] = None
        if blank:
            unnamed.add(unique)
        elif unique != name:
            repeated = f"The name {quoted(name)} is repeated"
            notes.append(f"{repeated}: column {position} is called {quoted(unique)}.")
    return list(names), unnamed, notes


def significant(value: float, digits: int) -> str:
    """Rounded to so many digits, and written out in full: 1,230,000."""
    return f"{float(f'{value:.{digits}g}'):,.12g}"
