"""The common ways to write a date, in digits or in English. Each becomes a strptime pattern."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime

import polars as pl

from ridgepole.tables.dates.months import MONTHS

DATETIME = pl.Datetime("us")
DAY_FIRST = "day first"
MONTH_FIRST = "month first"
DAY_OR_MONTH = "%1"  # %1 and %2 stand for the day and the month, in an order left to the column
MODERN_YEARS = range(1800, 2200)

_FIELDS = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%B": "(?:" + "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + ")",
    "%A": r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?",
    **dict.fromkeys(("%m", "%d", "%1", "%2"), r"\d\d?"),
}
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d.%m.%Y", "%d. %m. %Y", "%Y-%B-%d"),
    *("%1/%2/%Y", "%1-%2-%Y", "%1/%2/%y", "%1-%2-%y", "%d.%m.%y"),
    *("%d %B %Y", "%d %B. %Y", "%d %B, %Y", "%d. %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d%B%Y"),
    *("%d-%B-%y", "%d %B %y", "%B %d, %Y", "%B. %d, %Y", "%B %d %Y", "%B-%d-%Y"),
    *("%A, %d %B %Y", "%A, %B %d, %Y", "%A %B %d %Y"),
    *("%Y-%m", "%Y/%m", "%Y年%m月", "%m/%Y", "%m-%Y"),
    *("%B %Y", "%B. %Y", "%B, %Y", "%B-%Y", "%B-%y"),
)
_TRIMMINGS = r"(?i)(sep)t\b|(\d)(?:st|nd|rd|th)\b"  # of "3rd Sept", which strptime does not take
_TIME = (
    r"(?P<gap>T|,? )(?P<time>\d\d?:\d\d(?::\d\d)?|\d{6})(?P<fraction>\.\d+)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(?:Z|UTC|GMT)?)(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
_EXAMPLE = datetime(2014, 10, 13, tzinfo=UTC)
_TICKS_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_DAYS_PYTHON_HOLDS = (-719_162, 2_932_896)  # the years 1 to 9999, counted from 1970


def _as_regex(pattern: str) -> str:
    return re.sub("%.", lambda field: _FIELDS[field[0]], pattern.replace(".", r"\."))


_ANY_DAY = "|".join(f"({_as_regex(day)})" for day in _DAYS)
_DATE = rf"(?i)(?:{_ANY_DAY}|(\d{{8}}))(?:{_TIME})?"


def spell_date(text: str) -> str | None:
    """The pattern of a cell, from its shape alone. Digits by themselves have none."""
    found = re.fullmatch(_DATE, re.sub(_TRIMMINGS, r"\1\2", text))
    if not found or text.isdigit():
        return None
    hits = zip((*_DAYS, "%Y%m%d"), found.groups(), strict=False)
    pattern = next(day for day, hit in hits if hit)
    if pattern in ("%d.%m.%y", "%1-%2-%y") and not re.match(r"\d\d.\d\d", text):
        return None  # a version or a code, such as 1.2.10
    if pattern in ("%Y-%m", "%m-%Y") and len(text) < len("2021-06"):
        return None
    return pattern + _time_pattern(found) if found["time"] else pattern


def _time_pattern(found: re.Match[str]) -> str:
    pattern = ("%H%M%S", "%H:%M", "%H:%M:%S")[found["time"].count(":")]
    if found["fraction"]:
        pattern += "%.f"
    if found["half"]:
        pattern = pattern.replace("%H", "%I") + found["half"][:-2] + "%p"
    return found["gap"] + pattern + found["zone"] + ("%#z" if found["offset"] else "")


def period_in(pattern: str) -> str | None:
    """What a date of this pattern stands for, if that is longer than a day."""
    if re.search("%[dejFD12]", pattern):
        return None
    return "month" if re.search("%[mbB]", pattern) else "year"


def no_dates(count: int) -> pl.Series:
    return pl.Series([None], dtype=DATETIME).new_from_index(0, count)


def by_pattern(cells: pl.Series, pattern: str, order: str = DAY_FIRST) -> pl.Series:
    """Naive datetimes, in UTC where an offset is written; null where a cell does not fit."""
    first, second = ("%m", "%d") if order == MONTH_FIRST else ("%d", "%m")
    pattern = pattern.replace("%1", first).replace("%2", second).replace(".%f", "%.f")
    if re.fullmatch("(%[dmyY])+", pattern):  # stored as a number, it has lost a leading zero
        cells = cells.str.zfill(len(pattern) + 2 * pattern.count("%Y"))
    if re.search("%[bB]", pattern) and not re.search(r"%d[a-z]", pattern):
        cells = cells.str.replace_all(_TRIMMINGS, "${1}${2}")
    left_out = _fields_left_out(pattern)
    if left_out:
        cells = cells + "".join(left_out.values())
    try:
        parsed = cells.str.to_datetime(pattern + "".join(left_out), time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        return no_dates(len(cells))
    if getattr(parsed.dtype, "time_zone", None):
        parsed, _ = from_stored(parsed)
    if "%y" in pattern:
        centuries = (next_year() - parsed.dt.year()) // 100
        parsed = parsed.dt.offset_by((100 * centuries).cast(pl.String) + "y")
    if pattern == "%m-%Y":  # with another year, it is a code
        return modern(parsed)
    return within_years(parsed, 100, 9999)  # %Y also takes two digits, as the first century


def _fields_left_out(pattern: str) -> dict[str, str]:
    """The fields that Polars needs and the pattern lacks, each with the text to fill it."""
    fields = {}
    if period_in(pattern):
        fields[" %d"] = " 1"
    if not re.search("%[mbBjFD]", pattern):
        fields[" %m"] = " 1"
    if re.search("%[HI]", pattern) and "%M" not in pattern:
        fields[" %M"] = " 0"
    return fields


def within_years(dates: pl.Series, first: int, last: int) -> pl.Series:
    return dates.set(~dates.dt.year().is_between(first, last), None)


def modern(dates: pl.Series) -> pl.Series:
    """Without the dates whose years show that their cells are something else, such as codes."""
    return within_years(dates, MODERN_YEARS[0], MODERN_YEARS[-1])


def next_year() -> int:
    """The last that two digits can stand for: buildings are old, and few dates lie far ahead."""
    return date.today().year + 1


def from_stored(moments: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Dates of any type as naive datetimes in UTC, and which of them Python cannot hold.

    Those lie outside the years 1 to 9999, and are left null.
    """
    unit = getattr(moments.dtype, "time_unit", None)
    ticks = moments.to_physical()
    days = ticks // (86_400 * _TICKS_A_SECOND[unit]) if unit else ticks
    outside = ~days.is_between(*_DAYS_PYTHON_HOLDS)
    if outside.any():
        ticks = ticks.set(outside, None)
    return ticks.cast(pl.Datetime(unit) if unit else pl.Date).cast(DATETIME), outside


def by_patterns(
    cells: pl.Series, group: pl.Series, patterns: Sequence[str | None], order: str = DAY_FIRST
) -> pl.Series:
    """The dates of cells of which the i-th is written as `patterns[group[i]]`."""
    dates = no_dates(len(cells))
    for pattern in filter(None, dict.fromkeys(patterns)):
        rows = pl.Series([other == pattern for other in patterns]).gather(group).arg_true()
        dates = dates.scatter(rows, by_pattern(cells.gather(rows), pattern, order))
    return dates


def order_in(pattern: str | None) -> str | None:
    """The order of day and month that a pattern implies for dates written a little otherwise."""
    if not pattern or "%d" not in pattern or "%m" not in pattern:
        return None
    if pattern.lower().startswith("%y"):
        return None
    return DAY_FIRST if pattern.index("%d") < pattern.index("%m") else MONTH_FIRST


def _example_in(pattern: str) -> str:
    """Windows' strftime refuses letters that its code page lacks, so it gets only directives."""
    return re.sub("%.", lambda directive: _EXAMPLE.strftime(directive[0]), pattern)


def gives_year(pattern: str) -> bool:
    try:
        written = _example_in(pattern)
        return datetime.strptime(written, pattern).year == _EXAMPLE.year
    except Exception:  # a repeated directive raises re.error
        return False


def needs_stating(pattern: str) -> bool:
    """Whether knowing the order of day and month is too little to read a date of this pattern."""
    example = pl.Series([_example_in(pattern)])
    spelled = "%Y%m%d" if pattern == "%Y%m%d" else spell_date(example[0])
    if spelled is None:
        return True
    unaided = by_pattern(example, spelled, order_in(pattern) or DAY_FIRST)
    return bool(unaided.item() != by_pattern(example, pattern).item())
