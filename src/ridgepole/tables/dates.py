"""The ways in which people write a date. Each spelling becomes a strptime pattern."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime

import polars as pl

from ridgepole.errors import UsageError
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.words import quoted

DATETIME = pl.Datetime("us")
SERIAL = "serial"  # a spreadsheet's count of days
DAY_OR_MONTH = "%1"  # %1 and %2 stand for the day and the month, in an order that the column decides
COMPACT = "six digits"
DAY_FIRST, MONTH_FIRST, MONTHLY = "day first", "month first", "as a year and a month"
ORDERS = {DAY_FIRST: "%d%m%y", MONTH_FIRST: "%m%d%y", "year first": "%y%m%d", MONTHLY: "%Y%m"}
"""The ways to read a date that does not say which field is which, each with its pattern for six digits."""

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_FIELDS = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%B": "(?:" + "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + ")",
    "%A": r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?",
} | dict.fromkeys(("%m", "%d", "%1", "%2"), r"\d\d?")
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d.%m.%Y", "%d. %m. %Y", "%Y-%B-%d"),
    *("%1/%2/%Y", "%1-%2-%Y", "%1/%2/%y", "%1-%2-%y", "%d.%m.%y"),
    *("%d %B %Y", "%d %B. %Y", "%d %B, %Y", "%d. %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d%B%Y", "%d-%B-%y", "%d %B %y"),
    *("%B %d, %Y", "%B. %d, %Y", "%B %d %Y", "%B-%d-%Y", "%A, %d %B %Y", "%A, %B %d, %Y", "%A %B %d %Y"),
    *("%Y-%m", "%Y/%m", "%Y年%m月", "%m/%Y", "%m-%Y", "%B %Y", "%B. %Y", "%B, %Y", "%B-%Y", "%B-%y"),
)
_TRIMMINGS = r"(?i)(sep)t\b|(\d)(?:st|nd|rd|th)\b"  # of "3rd Sept", which strptime does not take
_DAY = "|".join("(" + re.sub("%.", lambda field: _FIELDS[field[0]], day.replace(".", r"\.")) + ")" for day in _DAYS)
_DATE = (
    rf"(?i)(?:{_DAY}|(\d{{8}}))(?:(?P<gap>T|,? )(?P<time>\d\d?:\d\d(?::\d\d)?|\d{{6}})(?P<fraction>\.\d+)?"
    r"(?P<half> ?[AP]M)?(?P<zone> ?(?:Z|UTC|GMT)?)(?P<offset>[-+]\d\d(?::?\d\d)?)?)?"
)


def spell_date(text: str, bare_numbers: bool = False) -> str | None:
    """The pattern of a cell, from its shape alone. With `bare_numbers`, 20141013, 930104 and 41925 are dates too."""
    if bare_numbers and re.fullmatch(r"\d{5}(\.\d+)?", text):
        return SERIAL
    if bare_numbers and re.fullmatch(r"\d{6}", text):
        return COMPACT
    found = re.fullmatch(_DATE, re.sub(_TRIMMINGS, r"\1\2", text))
    if not found or (text.isdigit() and not bare_numbers):
        return None
    pattern = next(day for day, hit in zip((*_DAYS, "%Y%m%d"), found.groups(), strict=False) if hit)
    if pattern in ("%d.%m.%y", "%1-%2-%y") and not re.match(r"\d\d.\d\d", text):
        return None  # a version or a code, such as 1.2.10
    if pattern in ("%Y-%m", "%m-%Y") and len(text) < 7:
        return None
    if found["time"]:
        clock = ("%H%M%S", "%H:%M", "%H:%M:%S")[found["time"].count(":")]
        pattern += found["gap"] + (clock.replace("%H", "%I") if found["half"] else clock)
        pattern += "%.f" if found["fraction"] else ""
        pattern += found["half"][:-2] + "%p" if found["half"] else ""
        pattern += found["zone"] + ("%#z" if found["offset"] else "")
    return pattern


def by_pattern(cells: pl.Series, pattern: str, order: str = DAY_FIRST) -> pl.Series:
    """Naive datetimes, in UTC where an offset is written; null where a cell does not fit."""
    if pattern == SERIAL:
        days = cells.cast(pl.Float64, strict=False)
        days = days.set(~days.is_between(18264, 73050), None) - 25569  # 1950 to 2099, counted from 1970
        return ((days * 86400).round().cast(pl.Int64) * 1_000_000).cast(DATETIME)
    first, second = ("%m", "%d") if order == MONTH_FIRST else ("%d", "%m")
    years = (1800, 2199) if pattern in (COMPACT, "%m-%Y") else (100, 9999)  # other years make those two a code
    pattern = ORDERS[order] if pattern == COMPACT else pattern
    pattern = pattern.replace("%1", first).replace("%2", second).replace(".%f", "%.f")
    if re.fullmatch("(%[dmyY])+", pattern):  # stored as a number, it has lost a leading zero
        cells = cells.str.zfill(len(pattern) + 2 * pattern.count("%Y"))
    if re.search("%[bB]", pattern) and not re.search(r"%d[a-z]", pattern):
        cells = cells.str.replace_all(_TRIMMINGS, "${1}${2}")
    if not re.search("%[dejFD]", pattern):
        cells, pattern = cells + " 1", pattern + " %d"
    if not re.search("%[mbBjFD]", pattern):
        cells, pattern = cells + " 1", pattern + " %m"
    if re.search("%[HI]", pattern) and "%M" not in pattern:
        cells, pattern = cells + " 0", pattern + " %M"
    try:
        parsed = cells.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        return pl.Series([None] * len(cells), dtype=DATETIME)
    parsed = from_stored(parsed)[0] if getattr(parsed.dtype, "time_zone", None) else parsed
    if "%y" in pattern:
        centuries = (latest_short_year() - parsed.dt.year()) // 100
        parsed = parsed.dt.offset_by((100 * centuries).cast(pl.String) + "y")
    return parsed.set(~parsed.dt.year().is_between(*years), None)  # %Y also takes two digits, as the first century


def latest_short_year() -> int:
    """A year of two digits is in the century up to this one: buildings are old, and few dates lie far ahead."""
    return date.today().year + 1


def from_stored(moments: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Dates of any type as naive datetimes in UTC, and which are left null for lying outside the years 1 to 9999."""
    a_day = 86_400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(getattr(moments.dtype, "time_unit", ""), 0) or 1
    ticks = moments.to_physical()
    outside = ~(ticks // a_day).is_between(-719_162, 2_932_896)
    ticks = ticks.set(outside, None) if outside.any() else ticks
    return ticks.cast(pl.Date if a_day == 1 else pl.Datetime(moments.dtype.time_unit)).cast(DATETIME), outside  # type: ignore[attr-defined]


def to_dates(cells: pl.Series, group: pl.Series, patterns: Sequence[str | None], order: str) -> pl.Series:
    """Cell i is written as `patterns[group[i]]`."""
    dates = pl.Series([None], dtype=DATETIME).new_from_index(0, len(cells))
    for pattern in filter(None, dict.fromkeys(patterns)):
        rows = pl.Series([other == pattern for other in patterns]).gather(group).arg_true()
        dates = dates.scatter(rows, by_pattern(cells.gather(rows), pattern, order))
    return dates


def parse_date(value: str | date | datetime, date_format: str | None = None) -> datetime:
    """One date, in any spelling that a table may use, as a naive datetime."""
    if isinstance(value, datetime):
        try:
            return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        except OverflowError:
            raise UsageError(f"{value} is outside the years 1 to 9999.") from None
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    text = str(value).strip()
    for pattern in filter(None, (ReadOptions(date_format=date_format).date_format, spell_date(text, True))):
        readings = {by_pattern(pl.Series([text]), pattern, order).item() for order in ORDERS} - {None}
        if len(readings) > 1:
            raise UsageError(f"{quoted(text)} may have the day or the month first. Write it as YYYY-MM-DD.")
        if readings:
            return readings.pop()
    raise UsageError(f"{quoted(text)} is not a date. Write it as YYYY-MM-DD.")


def order_in(date_format: str | None) -> str | None:
    """Which of the `ORDERS` a stated pattern implies for dates that are written a little otherwise."""
    if date_format in ORDERS.values():
        return next(order for order in ORDERS if ORDERS[order] == date_format)
    if not date_format or "%d" not in date_format or "%m" not in date_format or date_format.lower().startswith("%y"):
        return None
    return DAY_FIRST if date_format.index("%d") < date_format.index("%m") else MONTH_FIRST


def needs_stating(date_format: str) -> bool:
    """Whether its order is not enough to read a date of this pattern."""
    example = pl.Series([datetime(2014, 10, 13, tzinfo=UTC).strftime(date_format)])
    spelled, order = spell_date(example[0], bare_numbers=True), order_in(date_format) or DAY_FIRST
    return (
        spelled in (None, COMPACT)
        or by_pattern(example, str(spelled), order).item() != by_pattern(example, date_format).item()
    )
