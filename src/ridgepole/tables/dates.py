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

_MONTHS = "january february march april may june july august september october november december"
_FIELDS = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%B": "(?:" + "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS.split()) + ")",
    "%A": r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?",
} | dict.fromkeys(("%m", "%d", "%1", "%2"), r"\d\d?")
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d.%m.%Y", "%d. %m. %Y", "%Y-%B-%d"),
    *("%1/%2/%Y", "%1-%2-%Y", "%1/%2/%y", "%1-%2-%y", "%d.%m.%y"),
    *("%d %B %Y", "%d %B, %Y", "%d. %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d%B%Y", "%d-%B-%y", "%d %B %y"),
    *("%B %d, %Y", "%B. %d, %Y", "%B %d %Y", "%B-%d-%Y", "%A, %d %B %Y", "%A, %B %d, %Y", "%A %B %d %Y"),
    *("%Y-%m", "%Y/%m", "%Y年%m月", "%m/%Y", "%B %Y", "%B-%Y", "%B-%y"),
)
_DAY = "|".join("(" + re.sub("%.", lambda field: _FIELDS[field[0]], day.replace(".", r"\.")) + ")" for day in _DAYS)
_DATE = (
    rf"(?i)(?:{_DAY}|(\d{{8}}))(?:(?P<gap>T|,? )(?P<time>\d\d?:\d\d(?::\d\d)?|\d{{6}})(?P<fraction>\.\d+)?"
    r"(?P<half> ?[AP]M)?(?P<zone> ?(?:Z|UTC|GMT)?)(?P<offset>[-+]\d\d(?::?\d\d)?)?)?"
)


def spell_date(text: str, bare_numbers: bool = False) -> str | None:
    """The pattern of a cell, from its shape alone. With `bare_numbers`, 20141013 and 41925 are dates too."""
    if bare_numbers and re.fullmatch(r"\d{5}(\.\d+)?", text):
        return SERIAL
    found = re.fullmatch(_DATE, text)
    if not found or (text.isdigit() and not bare_numbers):
        return None
    pattern = next(day for day, hit in zip((*_DAYS, "%Y%m%d"), found.groups(), strict=False) if hit)
    if pattern in ("%d.%m.%y", "%1-%2-%y") and not re.match(r"\d\d.\d\d", text):
        return None  # a version or a code, such as 1.2.10
    if pattern == "%Y-%m" and len(text) < 7:
        return None
    if found["time"]:
        clock = ("%H%M%S", "%H:%M", "%H:%M:%S")[found["time"].count(":")]
        pattern += found["gap"] + (clock.replace("%H", "%I") if found["half"] else clock)
        pattern += "%.f" if found["fraction"] else ""
        pattern += found["half"][:-2] + "%p" if found["half"] else ""
        pattern += found["zone"] + ("%#z" if found["offset"] else "")
    return pattern


def by_pattern(cells: pl.Series, pattern: str, day_first: bool = True) -> pl.Series:
    """Naive datetimes, in UTC where an offset is written; null where a cell does not fit."""
    if pattern == SERIAL:
        days = cells.cast(pl.Float64, strict=False)
        days = days.set(~days.is_between(18264, 73050), None) - 25569  # 1950 to 2099, counted from 1970
        return ((days * 86400).round().cast(pl.Int64) * 1_000_000).cast(DATETIME)
    first, second = ("%d", "%m") if day_first else ("%m", "%d")
    pattern = pattern.replace("%1", first).replace("%2", second).replace(".%f", "%.f")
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
    parsed = naive(parsed)
    return parsed.set(parsed.dt.year() < 100, None)  # %Y also takes a two-digit year, as the first century


def naive(moments: pl.Series) -> pl.Series:
    if getattr(moments.dtype, "time_zone", None):
        moments = moments.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return moments.cast(DATETIME)


def to_dates(cells: pl.Series, group: pl.Series, patterns: Sequence[str | None], day_first: bool) -> pl.Series:
    """Cell i is written as `patterns[group[i]]`."""
    dates = pl.Series([None], dtype=DATETIME).new_from_index(0, len(cells))
    for pattern in filter(None, dict.fromkeys(patterns)):
        rows = pl.Series([other == pattern for other in patterns]).gather(group).arg_true()
        dates = dates.scatter(rows, by_pattern(cells.gather(rows), pattern, day_first))
    return dates


def parse_date(value: str | date | datetime, date_format: str | None = None) -> datetime:
    """One date, in any spelling that a table may use, as a naive datetime."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    text = str(value).strip()
    for pattern in filter(None, (ReadOptions(date_format=date_format).date_format, spell_date(text, True))):
        readings = {by_pattern(pl.Series([text]), pattern, first).item() for first in (True, False)} - {None}
        if len(readings) > 1:
            raise UsageError(f"{quoted(text)} may have the day or the month first. Write it as YYYY-MM-DD.")
        if readings:
            return readings.pop()
    raise UsageError(f"{quoted(text)} is not a date. Write it as YYYY-MM-DD.")
