"""Dates that are read word by word: "3 mars 2021", "Q4 2023", "FY2022/23", "令和5年第4四半期".

A cell is cut into numbers and words. One of the words may name a month or a kind of period, and
that says what the numbers are. Any word that is not known means that the cell is no date.

A month is dated on its first day, as tables of months usually are. Every other period is dated at
its middle, where its sales lie on average, so that it lines up with dates that are exact.
"""

import re
from datetime import datetime
from typing import NamedTuple

from ridgepole.tables.dates.months import folded, is_weekday, month_number
from ridgepole.tables.dates.patterns import MODERN_YEARS, next_year

PERIODS = ("week", "month", "quarter", "half-year", "year")  # the shortest first
MINGUO = 1911  # Taiwan's year 1 was 1912

_ERAS = {"民國": MINGUO, "民国": MINGUO, "昭和": 1925, "平成": 1988, "令和": 2018}
_ERA_INITIALS = {"s": "昭和", "h": "平成", "r": "令和"}
_MARKS = {
    "quarter": "q t k qtr quarter quartal trim trimestre triwulan kw kv kwartaal kwartał kvartal "
    "кв квартал ceyrek 四半期 季度 季 분기",
    "half-year": "h half hj halbjahr semester semestre полугодие",
    "week": "w wk week semaine semana",
    "month": "m 月 월 thang",
    "fiscal": "fy fiscal",
    "year from april": "年度",
}
_MARK_OF = {word: mark for mark, words in _MARKS.items() for word in words.split()}
_FILLER = re.compile(  # "of", "year", "day", and the endings of ordinals
    "of|the|at|year|st|nd|rd|th|de|del|du|le|el|di|er|re|e|eme|o|a|do|to|r|roku|г|год|года|р|року|"
    "ngay|nam|年|日|第|년|일"
)
_NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "一": "1", "二": "2", "三": "3", "四": "4"}
# Chinese, Japanese and Korean put no spaces in a date, so a sign is a word unless it is in these.
_SIGNS = "[一二三四五六七八九十]+月|四半期|季度|年度|분기|[一-鿿가-힣]"
_TOKEN = re.compile(rf"\d+|{_SIGNS}|[^-\d\s.,/'’_°一-鿿가-힣]+")
_TIME = re.compile(r"[ ,]+(\d\d?):(\d\d)(?::(\d\d))?$")


class Dated(NamedTuple):
    date: datetime
    period: str | None = None  # one of PERIODS, or None for a day


def read_phrase(cell: str) -> Dated | None:
    text = folded(cell)
    clock = _TIME.search(text)
    try:
        found = _read(_with_common_year(_TIME.sub("", text)))
        if clock:
            hour, minute, second = (int(field or 0) for field in clock.groups())
            found = found._replace(date=found.date.replace(hour=hour, minute=minute, second=second))
    except (ValueError, OverflowError):  # also for too few or too many numbers to unpack
        return None
    return found if found.date.year in MODERN_YEARS else None


def quarter_number(cell: str) -> int | None:
    """1 to 4 for a quarter with no year, such as "Q3" or "3rd quarter"."""
    numbers, words = _tokens(folded(cell))
    is_quarter = [_MARK_OF.get(word) for word in words] == ["quarter"]
    return int(numbers[0]) if is_quarter and numbers in (["1"], ["2"], ["3"], ["4"]) else None


def _with_common_year(text: str) -> str:
    """The text with a year of Japan's or Taiwan's calendar rewritten as the common era's."""
    if initial := re.match(r"([shr])(?=\d\d?[./]\d\d?[./]\d\d?$)", text):
        text = _ERA_INITIALS[initial[1]] + text[1:]
    elif re.match(r"[01]\d\d(?:[/年qs]|[-.]\d+[-.]\d)", text):  # only Taiwan's has three digits
        text = "民國" + text.replace("s", "q")  # where S, for season, is a quarter
    found = re.match(rf"({'|'.join(_ERAS)}) ?(\d+|元)", text)
    if not found:
        return text
    year = _ERAS[found[1]] + int(found[2].replace("元", "1"))
    return f"{year}{text[found.end() :]}"


def _tokens(text: str) -> tuple[list[str], list[str]]:
    """The numbers, and the words that carry some meaning."""
    tokens = [_NUMERALS.get(token, token) for token in _TOKEN.findall(text)]
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal()]
    return numbers, [word for word in words if not _FILLER.fullmatch(word)]


def _read(text: str) -> Dated:
    """Raises ValueError unless the text is a date."""
    numbers, words = _tokens(text)
    marks = {_MARK_OF[word] for word in words if word in _MARK_OF}
    names = [word for word in words if word not in _MARK_OF]
    if names and not marks:
        return _with_named_month(text, numbers, names)
    if names:
        raise ValueError("a word is not known")
    if not marks and re.search(r"\b(i|ii|iii|iv)\b", text):  # as in 2023-IV
        marks = {"quarter"}
    if marks == {"year from april"}:
        (year,) = numbers
        return Dated(datetime(int(year), 10, 1), "year")
    if marks == {"fiscal"} or (not marks and [len(number) for number in numbers] == [4, 4]):
        return Dated(datetime(_year_of_ending(numbers), 1, 1), "year")
    if marks <= {"month"}:
        return _in_digits(numbers, marked=bool(marks))
    (period,) = marks - {"fiscal"}
    return _part_of_year(period, numbers, fiscal="fiscal" in marks)


def _with_named_month(text: str, numbers: list[str], names: list[str]) -> Dated:
    *weekdays, name = names
    month = month_number(name)
    if month is None or not all(map(is_weekday, weekdays)):
        raise ValueError("a word is not known")
    if len(numbers) == 2:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        return Dated(datetime(_full_year(year), month, int(day)))
    (year,) = numbers
    if len(year) == 2 and text[0].isdigit():
        raise ValueError("the number in 19-Dec may be a day")
    return Dated(datetime(_full_year(year), month, 1), "month")


def _in_digits(numbers: list[str], marked: bool) -> Dated:
    """A year, a month and perhaps a day. The year may come last if that leaves no doubt."""
    if numbers and len(numbers[-1]) == 4 and (marked or len(numbers) == 2):
        numbers = numbers[::-1]
    if len(numbers) == 2:
        year, month = map(int, numbers)
        return Dated(datetime(year, month, 1), "month")
    year, month, day = map(int, numbers)
    return Dated(datetime(year, month, day))


def _part_of_year(period: str, numbers: list[str], fiscal: bool) -> Dated:
    """A week, a quarter or a half, before or after its year. The year is the longer number."""
    part, year = sorted(numbers, key=len)
    if period == "week" and len(year) == 4:
        thursday = 4
        return Dated(datetime.fromisocalendar(int(year), int(part), thursday), period)
    months = {"quarter": 3, "half-year": 6}.get(period)
    if months is None or not 1 <= int(part) <= 12 // months:
        raise ValueError("a year has no such part")
    start = 12 * _full_year(year) + months * (int(part) - 1) - (6 if fiscal else 0)
    middle_year, middle_month = divmod(start + months // 2, 12)
    return Dated(datetime(middle_year, middle_month + 1, 15 if months % 2 else 1), period)


def _year_of_ending(numbers: list[str]) -> int:
    """The year in which FY2023 or 2022/23 ends. It is taken to run from July to June."""
    if len(numbers) == 1:
        return _full_year(numbers[0])
    first, last = numbers
    ending = _full_year(first) + 1
    if last not in (str(ending), str(ending)[2:]):
        raise ValueError("the years do not follow one another")
    return ending


def _full_year(digits: str) -> int:
    if len(digits) == 2:
        return next_year() - (next_year() - int(digits)) % 100
    return int(digits)
