"""The names of months and weekdays in the large languages, from Unicode's CLDR by way of Babel."""

import unicodedata
from collections import defaultdict
from functools import cache
from itertools import product

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# No word is two different months in these. Croatian, whose October is Poland's November, would be.
LANGUAGES = (
    *("ar", "bg", "bn", "cs", "da", "de", "el", "en", "es", "fi", "fr", "he", "hi", "hu", "id"),
    *("it", "ja", "ko", "ms", "nb", "nl", "pl", "pt", "ro", "ru", "sv", "tr", "uk", "vi", "zh"),
)
SHORTEST_ABBREVIATION = 3


def folded(text: str) -> str:
    """Text without its case and its accents, which files often lose."""
    letters = unicodedata.normalize("NFKD", text).casefold().replace("ı", "i")
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return unicodedata.normalize("NFC", bare)


def _key(name: str) -> str:
    return folded(name).strip().rstrip(".")


def month_number(name: str) -> int | None:
    """1 to 12 for a month's name, whole or abbreviated. English needs no language data."""
    key = _key(name)
    return _english_months().get(key) or _all_months().get(key)


def is_weekday(name: str) -> bool:
    return _key(name) in _weekdays()


@cache
def _english_months() -> dict[str, int]:
    return _with_abbreviations({name: number for number, name in enumerate(MONTHS, 1)})


@cache
def _all_months() -> dict[str, int]:
    return _with_abbreviations(_names("months")) | {"mrz": 3}  # as German Windows writes March


@cache
def _weekdays() -> set[str]:
    return {name.removesuffix("-feira") for name in _names("days")} | {"feira"}


def _names(calendar_field: str) -> dict[str, int]:
    """Each name of "months" or "days": as it stands alone, and as it is declined inside a date."""
    from babel import Locale

    names: dict[str, int] = {}
    for language in LANGUAGES:
        forms = getattr(Locale(language), calendar_field)
        for context, width in product(("format", "stand-alone"), ("wide", "abbreviated")):
            names |= {_key(name): number for number, name in forms[context][width].items()}
    return names


def _with_abbreviations(names: dict[str, int]) -> dict[str, int]:
    """The names, and every beginning of one that no other month shares."""
    months_by_beginning = defaultdict(set)
    for name, number in names.items():
        for length in range(SHORTEST_ABBREVIATION, len(name)):
            months_by_beginning[name[:length]].add(number)
    return {start: min(own) for start, own in months_by_beginning.items() if len(own) == 1} | names
