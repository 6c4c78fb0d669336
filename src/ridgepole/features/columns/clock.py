"""The one place where a table's columns become a time, and a time becomes their values again.

Every time is a number of days since 1 January 1970.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array

EPOCH = datetime(1970, 1, 1)
MICROSECONDS_A_DAY = 86_400_000_000
YEAR = 365.2425  # days
# How many days each kind of period lasts, on average. The finest is first.
PERIOD_DAYS = {
    "hour": 1 / 24,
    "day": 1.0,
    "week": 7.0,
    "month": YEAR / 12,
    "quarter": YEAR / 4,
    "year": YEAR,
}
PERIOD_MONTHS = {"month": 1, "quarter": 3, "year": 12}
# What a column of each unit can hold. A day is of the month, or without one, of the year.
UNIT_RANGES = {
    "year": (1000, 3000),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (1, 53),
    "day": (1, 366),
}
# A date is a stand-in if it lies this many spans, and this many years, beyond most of the dates.
STAND_IN_SPANS = 4
STAND_IN_YEARS = 40  # so 1970 is one among today's sales

DECIMAL_ROUNDING = 0.0005  # of a year that is written to three places

Columns = pl.DataFrame | Mapping[str, Any]


@dataclass(frozen=True)
class Clock:
    """The columns that say when each row happened.

    The first is a date or a year. Any others count from 1 within it, the coarsest first: a year
    may have a quarter, a month, a week or a day beside it, and a month's date may have a day.
    """

    columns: tuple[str, ...]
    units: tuple[str, ...]  # of each column: "date", or a key of UNIT_RANGES
    period: str  # the finest that the values tell apart: a key of PERIOD_DAYS
    of_sale: bool  # surely the time of the sale, since the user or the columns' names say so

    def __post_init__(self) -> None:
        if not (
            len(self.columns) == len(self.units)
            and self.units[:1] in (("date",), ("year",))
            and set(self.units[1:]) <= set(UNIT_RANGES)
            and self.period in PERIOD_DAYS
        ):
            raise ValueError("a clock needs a date or a year, and a unit for each column")

    @property
    def is_date(self) -> bool:
        """Whether the time is one column of dates."""
        return self.units == ("date",)

    @property
    def is_decimal_year(self) -> bool:
        """Whether the time is one column of years with fractions, such as 2013.25."""
        return self.units == ("year",) and self.period != "year"

    @property
    def years_per_unit(self) -> tuple[float, ...]:
        """The weights that add the columns up to a time in years. Models get dates in years."""
        years = {unit: days / YEAR for unit, days in PERIOD_DAYS.items()}
        years |= {unit: months / 12 for unit, months in PERIOD_MONTHS.items()}
        years["date"] = 1.0
        if "month" in self.units:
            years["quarter"] = 0.0  # the month already says which it is
        return tuple(years[unit] for unit in self.units)

    def days(self, rows: Columns) -> Array:
        """Each row's time. A month or a year counts as its first day; NaN is no time.

        `rows` is a typed frame, or maps each column to its numbers, with dates given as days.
        """
        parts = {
            unit: numbers_of(rows[name])
            for name, unit in zip(self.columns, self.units, strict=True)
        }
        for unit in parts.keys() & UNIT_RANGES.keys():
            least, most = UNIT_RANGES[unit]
            possible = (parts[unit] >= least) & (parts[unit] <= most)
            parts[unit] = np.where(possible, parts[unit], np.nan)
        if self.is_decimal_year:
            return _decimal_years_as_days(parts["year"])
        start = parts["date"] if "date" in parts else _first_day(parts)
        return start + 7 * (parts.get("week", 1) - 1) + (parts.get("day", 1) - 1)

    def values(self, days: Array) -> dict[str, Array]:
        """What each column holds at these times, with a date given as days."""
        if self.is_date:
            return {self.columns[0]: days}
        if self.is_decimal_year:
            return {self.columns[0]: _days_as_decimal_years(days)}
        day = as_days(days)
        month = day.astype("datetime64[M]")
        year = day.astype("datetime64[Y]")
        has_month = "month" in self.units or "date" in self.units
        parts = {
            "date": month.astype("datetime64[D]").astype(int),
            "year": year.astype(int) + EPOCH.year,
            "quarter": (month - year).astype(int) // 3 + 1,
            "month": (month - year).astype(int) + 1,
            "week": (day - year).astype(int) // 7 + 1,
            "day": (day - (month if has_month else year)).astype(int) + 1,
        }
        named = zip(self.columns, self.units, strict=True)
        return {name: parts[unit].astype(float) for name, unit in named}

    def at(self, moment: datetime) -> dict[str, Any]:
        """The cells of a row that happened at this moment."""
        if self.is_date:
            return {self.columns[0]: moment}
        values = self.values(np.array([(moment - EPOCH).days]))
        cells: dict[str, Any] = {name: float(value[0]) for name, value in values.items()}
        if self.units[0] == "date":
            cells[self.columns[0]] = datetime(moment.year, moment.month, 1)
        return cells


def as_days(days: Array) -> Array:
    """The calendar day of each time, in NumPy's own type."""
    return np.floor(days).astype(np.int64).astype("datetime64[D]")


def numbers_of(column: pl.Series | Array) -> Array:
    """A column of numbers or dates as floats, with NaN for a gap. A date becomes days."""
    if not isinstance(column, pl.Series):
        return np.asarray(column, float)
    if column.dtype == pl.Datetime:
        return column.to_physical().to_numpy() / MICROSECONDS_A_DAY
    return column.cast(pl.Float64, strict=False).to_numpy()


def _first_day(parts: Mapping[str, Array]) -> Array:
    """The day on which each row's month begins, or else its quarter, or else its year."""
    months = 12 * (parts["year"] - EPOCH.year)
    if "month" in parts:
        months = months + parts["month"] - 1
    elif "quarter" in parts:
        months = months + 3 * (parts["quarter"] - 1)
    known = ~np.isnan(months)
    starts = np.where(known, months, 0).astype(np.int64).astype("datetime64[M]")
    return np.where(known, starts.astype("datetime64[D]").astype(np.int64), np.nan)


def _decimal_years_as_days(years: Array) -> Array:
    """Each month is a twelfth, so that 2013.25 is in April. 2013.083 is February, less rounding."""
    months = 12 * (years + DECIMAL_ROUNDING)
    start = _first_day({"year": months // 12, "month": months % 12 // 1 + 1})
    return start + np.floor(months % 1 * PERIOD_DAYS["month"])


def _days_as_decimal_years(days: Array) -> Array:
    day = as_days(days)
    month = day.astype("datetime64[M]")
    months = month.astype(int) + (day - month).astype(int) / PERIOD_DAYS["month"]
    return EPOCH.year + months / 12


def plausible_days(dates: pl.Series) -> tuple[float, float]:
    """The first and last day that can be real. Beyond them a date only stands for "unknown".

    A stand-in such as 1900-01-01 counts once among the distinct days, however many rows it is on.
    The limits are whole years, so that one more row seldom moves them.
    """
    days = np.unique(np.floor(numbers_of(dates.drop_nulls())))
    if len(days) < 3:
        return -np.inf, np.inf
    trimmed = max(len(days) // 10, min(2, (len(days) - 1) // 2))
    first = days[trimmed]
    last = days[-1 - trimmed]
    reach = max(STAND_IN_SPANS * (last - first), STAND_IN_YEARS * YEAR)
    first_year = np.floor((first - reach) / YEAR)
    last_year = np.ceil((last + reach) / YEAR)
    return float(first_year * YEAR), float(last_year * YEAR)
