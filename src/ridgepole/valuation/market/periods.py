"""The periods of a market index: which kind suits some sales, their edges, and their names."""

from typing import Any

import numpy as np

from ridgepole.analysis.interpretation.probing import SECONDS_A_DAY, as_dates
from ridgepole.arrays import Array
from ridgepole.features.columns.clock import PERIOD_DAYS, PERIOD_MONTHS, YEAR, Clock

Span = tuple[float, float]
"""The first and the last day of some sales, counting from 1970."""

# The days that Python has dates for, less room for a forecast.
CALENDAR = (-1968 * YEAR, 8020 * YEAR)
# The longest span of sales, in days, that each kind of period is used for. Years have no limit.
LONGEST_SPAN = {"hour": 3, "day": 21, "week": 120}
LONGEST_SPAN_IN_MONTHS = 40 * YEAR  # and in any other part of a year
# NumPy's unit for each period that is no whole number of months, and how many are forecast.
SHORT_PERIODS = {"hour": ("h", 12), "day": ("D", 7), "week": ("W", 13)}


def span_of(days: Array) -> Span | None:
    """The first and last of some days, if any is on the calendar. A gap is not."""
    days = days[(days > CALENDAR[0]) & (days < CALENDAR[1])]
    return (float(days.min()), float(days.max())) if len(days) else None


def period_for(clock: Clock, span: Span) -> str:
    """The finest period that the clock can tell, and that the span has not too many of."""
    first, last = span
    for period, days in PERIOD_DAYS.items():
        can_tell = days >= PERIOD_DAYS[clock.period]
        if can_tell and last - first <= LONGEST_SPAN.get(period, LONGEST_SPAN_IN_MONTHS):
            return period
    return "year"


def periods_a_year(period: str) -> int | None:
    """How many make a year, if that is always the same number."""
    return 12 // PERIOD_MONTHS[period] if period in PERIOD_MONTHS else None


def period_edges(period: str, span: Span) -> Array:
    """The days on which periods begin and end: through the sales, and then through a forecast.

    That is for a year, or two periods, but never for longer than the sales themselves lasted.
    """
    if period in PERIOD_MONTHS:
        unit = "M"
        length = PERIOD_MONTHS[period]
        ahead = max(12 // length, 2)
    else:
        unit, ahead = SHORT_PERIODS[period]
        length = 1
    first, last = as_dates(np.array(span)).astype(f"datetime64[{unit}]").astype(np.int64) // length
    ahead = min(ahead, last - first + 1)
    edges = (length * np.arange(first, last + ahead + 2)).astype(f"datetime64[{unit}]")
    return edges.astype("datetime64[s]").astype(float) / SECONDS_A_DAY


def period_name(moment: Any, period: str = "day") -> str:
    """The name of the period that one of NumPy's dates is in, such as "Q1 2019"."""
    when = moment.astype("datetime64[s]").item()
    day = f"{when.day} {when:%B %Y}"
    names = {
        "hour": f"{day}, {when:%H}:00",
        "day": day,
        "week": f"the week around {day}",
        "month": f"{when:%B %Y}",
        "quarter": f"Q{(when.month + 2) // 3} {when:%Y}",
        "half-year": f"H{(when.month + 5) // 6} {when:%Y}",
        "year": f"{when:%Y}",
    }
    return names[period]


def short_date(day: float, period: str) -> str:
    """A day for a table, no more exactly than its period tells: 2019-03-15, 2019-03 or Q1 2019."""
    date = np.datetime64(int(day), "D")
    if period in SHORT_PERIODS:
        return str(date)
    return str(date.astype("datetime64[M]")) if period == "month" else period_name(date, period)
