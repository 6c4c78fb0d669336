"""The ways to read a cell that does not say how it is written.

Such cells come in three families: 03/04/2020, whose day may be first or second; 2011-12 or 2011-4,
a month or else a fiscal year or a quarter; and bare numbers. A column has one form for each family.
A form's name is what `--date-format` takes for it, and what a model file stores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

from ridgepole.tables.dates.patterns import DATETIME, DAY_FIRST, MONTH_FIRST, by_pattern, modern
from ridgepole.tables.dates.phrases import MINGUO

DAY_AND_MONTH = "a day and a month"
YEAR_AND_PART = "a year and a part"
BARE_NUMBER = "a bare number"
FAMILIES = (DAY_AND_MONTH, YEAR_AND_PART, BARE_NUMBER)

ORDERS = (DAY_FIRST, MONTH_FIRST)  # the forms of DAY_AND_MONTH, which `patterns` reads
YEAR_MONTH = "%Y-%m"
SPREADSHEET = "excel"

# The forms of a column of numbers that are written as names.
MONTH_NAME = "month name"
QUARTER_NAME = "quarter name"

_SPREADSHEET_1970 = 25_569  # its day number for 1 January 1970
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Form:
    name: str
    family: str
    meaning: str  # finishes "... is read as"
    shape: str  # a regular expression for the cells that it can read
    convert: Callable[[pl.Series], pl.Series]
    period: str | None = None
    # Stored as a number, a cell may have lost a leading zero. Some cell must have all its digits.
    digits: int = 0
    # Some forms make a date of almost any number. They hold only if most dates are this recent.
    since: int | None = None

    def read(self, cells: pl.Series) -> pl.Series | None:
        """Each cell's date, or null. None if no cell has the right shape."""
        fits = cells.str.contains(f"^(?:{self.shape})$").fill_null(False)
        return modern(self.convert(cells.set(~fits, None))) if fits.any() else None


def _year_month(cells: pl.Series) -> pl.Series:
    return by_pattern(cells, YEAR_MONTH)


def _fiscal_year(cells: pl.Series) -> pl.Series:
    """2022/23 is dated on the New Year's Day within it."""
    ending = (cells.str.head(4).cast(pl.Int32) + 1).cast(pl.String)
    return by_pattern(ending.set(ending.str.tail(2) != cells.str.tail(2), None), "%Y")


def _year_quarter(cells: pl.Series) -> pl.Series:
    middle_month = 3 * cells.str.tail(1).cast(pl.Int32) - 1
    return by_pattern(cells.str.head(4) + "-" + middle_month.cast(pl.String) + "-15", "%Y-%m-%d")


def _minguo(pattern: str, cells: pl.Series) -> pl.Series:
    """Dates whose year is Taiwan's, before the two digits of each other field in `pattern`."""
    year_unit = 100 ** (pattern.count("%") - 1)
    return by_pattern((cells.cast(pl.Int64) + MINGUO * year_unit).cast(pl.String), pattern)


def _from_seconds(seconds: pl.Series) -> pl.Series:
    within_reach = seconds.abs() < 1e10  # three centuries
    milliseconds = (seconds.set(~within_reach, None) * 1000).round().cast(pl.Int64)
    return (milliseconds * 1000).cast(DATETIME)


def _spreadsheet(cells: pl.Series) -> pl.Series:
    days = cells.cast(pl.Float64) - _SPREADSHEET_1970
    return _from_seconds((days * _SECONDS_A_DAY).round())


def _epoch(name: str, unit: str, ticks_a_second: float) -> Form:
    def convert(cells: pl.Series) -> pl.Series:
        return _from_seconds(cells.cast(pl.Float64) / ticks_a_second)

    shape = r"-?\d{7,}(?:\.\d+)?|-?\d(?:\.\d+)?[eE]\+?\d+"
    return Form(name, BARE_NUMBER, f"{unit} since 1970", shape, convert, since=1975)


def _fields(pattern: str, meaning: str, shape: str, digits: int, period: str | None = None) -> Form:
    convert = partial(by_pattern, pattern=pattern)
    return Form(pattern, BARE_NUMBER, meaning, shape, convert, period, digits)


_FORMS = (
    Form(YEAR_MONTH, YEAR_AND_PART, "a year and a month", ".*", _year_month, "month"),
    Form("fiscal", YEAR_AND_PART, "a fiscal year", ".*", _fiscal_year, "year"),
    Form("quarter", YEAR_AND_PART, "a year and a quarter", ".*-[1-4]", _year_quarter, "quarter"),
    _fields("%d%m%y", "day, month and year", r"\d{5,6}", 6),
    _fields("%m%d%y", "month, day and year", r"\d{5,6}", 6),
    _fields("%y%m%d", "year, month and day", r"\d{5,6}", 6),
    _fields("%d%m%Y", "day, month and year", r"\d{7,8}", 7),
    _fields("%m%d%Y", "month, day and year", r"\d{7,8}", 7),
    _fields("%Y%m", "a year and a month", r"\d{6}", 6, "month"),
    _fields("%m%Y", "a month and a year", r"\d{5,6}", 6, "month"),
    _fields("%Y%m%d%H%M", "a date and a time", r"\d{12}", 12),
    _fields("%Y%m%d%H%M%S", "a date and a time", r"\d{14}", 14),
    Form("yyyyq", BARE_NUMBER, "a year and a quarter", r"\d{4}[1-4]", _year_quarter, "quarter"),
    Form(
        "roc",
        BARE_NUMBER,
        "a date in Taiwan's calendar",
        r"\d{6,7}",
        partial(_minguo, "%Y%m%d"),
        digits=7,
        since=1950,
    ),
    Form(
        "roc-month",
        BARE_NUMBER,
        "a month in Taiwan's calendar",
        r"\d{5}",
        partial(_minguo, "%Y%m"),
        "month",
        since=1950,
    ),
    Form(
        SPREADSHEET,
        BARE_NUMBER,
        "a spreadsheet's day number",
        r"\d{5}(?:\.\d+)?",
        _spreadsheet,
        since=1950,
    ),
    _epoch("epoch", "seconds", 1),
    _epoch("epoch-ms", "milliseconds", 1e3),
    _epoch("epoch-us", "microseconds", 1e6),
    _epoch("epoch-ns", "nanoseconds", 1e9),
)
FORMS = {form.name: form for form in _FORMS}
NAMED_FORMS = tuple(name for name in FORMS if "%" not in name)


def forms_of(family: str) -> list[Form]:
    return [form for form in _FORMS if form.family == family]


def family_of(form: str) -> str:
    return DAY_AND_MONTH if form in ORDERS else FORMS[form].family


def pattern_in(date_format: str | None) -> str | None:
    """A stated format, unless it is only a form's name."""
    return None if date_format in NAMED_FORMS else date_format
