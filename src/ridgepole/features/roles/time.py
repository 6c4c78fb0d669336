"""Finding a table's clock: the columns that tell the time, and the unit of each."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import UNIT_RANGES, Clock, as_days, numbers_of, plausible_days
from ridgepole.features.roles.names import TIME_UNITS, is_day_of_sale, is_sale_date, time_unit_of

NEARLY_ALL = 0.98  # of a column's values must fit its unit. The rest are slips, and have no time
DAYS_A_MONTH = 31


def find_clock(frame: pl.DataFrame) -> Clock | None:
    """The clock of a table whose user named none.

    It is the first date that is named as the sale's, or else a year that is, with its month and
    day. Failing those, a lone column of dates is the time, though perhaps not of a sale.
    """
    dates = [column.name for column in frame if column.dtype == pl.Datetime]
    for name in filter(is_sale_date, dates):
        if frame[name].count():
            return clock_of(frame, [name])
    of_sale = [name for name in frame.columns if is_sale_date(name) and name not in dates]
    parts = [name for name in of_sale if time_unit_of(name) or is_day_of_sale(name)]
    if clock := clock_of(frame, parts):
        return clock
    if len(dates) == 1:
        return Clock((dates[0],), ("date",), _period_of(frame[dates[0]]), is_sale_date(dates[0]))
    return None


def clock_of(frame: pl.DataFrame, names: Sequence[str]) -> Clock | None:
    """The clock that these columns make, in whatever order they come.

    None if they hold neither a date nor a year. Any that is no part of a calendar is left out.
    """
    dates = [name for name in names if frame[name].dtype == pl.Datetime]
    numbers = {
        name: frame[name].drop_nulls().to_numpy()
        for name in names
        if frame[name].dtype == pl.Float64 and frame[name].count()
    }
    if dates:
        period = _period_of(frame[dates[0]])
        day = _column_of("day", numbers, DAYS_A_MONTH) if period == "month" else None
        if day:
            return Clock((dates[0], day), ("date", "day"), "day", of_sale=True)
        return Clock((dates[0],), ("date",), period, of_sale=True)
    year = next((name for name in numbers if _fits(numbers[name], *UNIT_RANGES["year"])), None)
    if year is None:
        return None
    if (numbers.pop(year) % 1).any():
        return Clock((year,), ("year",), "month", of_sale=True)
    columns = {"year": year} | _parts_of_a_year(numbers)
    units = tuple(unit for unit in UNIT_RANGES if unit in columns)
    return Clock(tuple(columns[unit] for unit in units), units, units[-1], of_sale=True)


def coarsest_first(frame: pl.DataFrame, names: Sequence[str]) -> tuple[str, ...]:
    """The user's time columns, in the order in which they sort the rows.

    A clock's come first. Others go by the units in their names, or else as they were given.
    """
    clock = clock_of(frame, names)
    first = clock.columns if clock else ()
    others = [name for name in names if name not in first]
    units = {name: time_unit_of(name) or "" for name in others}
    if all(units.values()):
        return (*first, *sorted(others, key=lambda name: list(TIME_UNITS).index(units[name])))
    # What passes 31 is no month or day, so it is likely to be the coarser count.
    return (*first, *sorted(others, key=lambda name: not (numbers_of(frame[name]) > 31).any()))


def _parts_of_a_year(numbers: dict[str, Array]) -> dict[str, str]:
    """The column for each unit that these columns count within a year."""
    found: dict[str, str] = {}
    tops = {}  # of the columns whose names say nothing
    for name, values in numbers.items():
        unit = time_unit_of(name)
        if unit is None and _fits(values, *UNIT_RANGES["day"]):
            tops[name] = np.quantile(values, NEARLY_ALL, method="lower")
        elif unit in UNIT_RANGES and unit != "year" and _fits(values, *UNIT_RANGES[unit]):
            found.setdefault(unit, name)
    has_month = "month" in found or any(top <= 12 for top in tops.values())
    for name in sorted(tops, key=lambda name: -tops[name]):
        if unit := _unit_by_values(tops[name], found, has_month):
            found.setdefault(unit, name)
    if "month" in found or "day" in found:
        found.pop("week", None)
    if "month" not in found and found.keys() & {"week", "day"}:  # these count through the year
        found.pop("quarter", None)
    return found


def _unit_by_values(top: float, found: dict[str, str], has_month: bool) -> str | None:
    """The unit of a column that counts up to `top`, once those that count higher are `found`."""
    if top > DAYS_A_MONTH:
        if has_month:
            return None
        return "week" if top <= UNIT_RANGES["week"][1] else "day"
    if top > 12:
        return "day"
    if "month" in found:
        return "quarter" if top <= 4 else "day"
    if top > 4 or "day" in found:
        return "month"
    return "quarter" if top > 2 else None  # what stops at 2 may be half-years


def _column_of(unit: str, numbers: dict[str, Array], most: int) -> str | None:
    """The first column that counts up to `most` at the most, and is not named for another unit."""
    for name, values in numbers.items():
        if time_unit_of(name) in (unit, None) and _fits(values, 1, most):
            return name
    return None


def _fits(values: Array, least: int, most: int) -> bool:
    return bool(((values >= least) & (values <= most)).mean() >= NEARLY_ALL)


def _period_of(dates: pl.Series) -> str:
    """The finest period that some dates tell apart. The firsts of months stand for months."""
    first, last = plausible_days(dates)
    times = np.unique(numbers_of(dates))
    times = times[(times >= first) & (times <= last)]
    if (times % 1).any():
        return "hour"
    days = as_days(times)
    months = days.astype("datetime64[M]")
    same_day = len(np.unique(days - months)) == 1
    last_day = ((days + 1).astype("datetime64[M]") != months).all()
    if not (same_day or last_day):
        return "day"
    steps = np.gcd.reduce(np.diff(months.astype(np.int64)))
    if steps and steps % 12 == 0:
        return "year"
    return "quarter" if steps and steps % 3 == 0 else "month"
