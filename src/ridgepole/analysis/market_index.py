"""The market index: what a model predicts for the same properties at each date.

It is measured through predictions, since a model may follow time with more than its `Market`: a trend of its own, or
a yearly cycle. A model file holds no rows, so the properties are made up from the ranges and levels that it knows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.probing import as_dates
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns import Raw, Schema, Text
from ridgepole.features.encoder import Encoder
from ridgepole.features.encoders.dates import YEAR
from ridgepole.pipeline.fitted import Pipeline

BASE = 100.0
# Each period: NumPy's unit, the longest span of sales in days that it is for, and how many are forecast.
PERIODS = {"hour": ("h", 3, 12), "day": ("D", 21, 7), "week": ("W", 120, 13), "month": ("M", 40 * YEAR, 12)}
PERIODS["year"] = ("Y", np.inf, 2)
PREDICTIONS, FEWEST_ROWS, MOST_ROWS = 8000, 28, 112  # in all, and in a period: whole weeks' worth
SPREAD = 0.2  # a made-up value's standard deviation, as a share of the way from the median to the usual range's end


@dataclass(frozen=True)
class MarketIndex:
    target: str
    period: str
    dates: Array  # the middle of each period
    index: Array
    forecast: Array
    relative: bool  # the first period is 100; or else it is 0, and the index is an amount of the target

    @property
    def base(self) -> str:
        first = period_name(self.dates[0], self.period)
        return f"{first} = {BASE:g}" if self.relative else f"the change in {self.target} since {first}"

    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"date": self.dates, "index": self.index, "forecast": self.forecast})

    def to_dict(self) -> dict[str, Any]:
        about = {"target": self.target, "period": self.period, "base": self.base, "relative": self.relative}
        return about | self.table().with_columns(pl.col("date").cast(pl.String)).to_dict(as_series=False)


def period_name(moment: Any, period: str = "day") -> str:
    when = moment.astype("datetime64[s]").item()
    day = f"{when.day} {when:%B %Y}"
    names = {"hour": f"{day}, {when:%H}:00", "day": day, "week": f"the week around {day}", "month": f"{when:%B %Y}"}
    return names.get(period, f"{when:%Y}")


def finest_period(encoder: Encoder) -> str:
    """That the clock can tell: a column of whole years knows no months."""
    schema = encoder.schema
    if schema.clock[0] in schema.dates:
        return "hour" if _has_fractions(encoder) else "day"
    return ("month" if _has_fractions(encoder) else "year", "month", "day")[min(len(schema.clock), 3) - 1]


def _place(schema: Schema, part: int = 0) -> int:
    return list(schema.kinds).index(schema.clock[part])


def _has_fractions(encoder: Encoder) -> bool:
    return any(ends[_place(encoder.schema)] % 1 > 0 for ends in (encoder.imputer.low, encoder.imputer.high))


def sale_period(schema: Schema, numbers: Array) -> tuple[float, float] | None:
    """The first and the last sale among a Raw's `numbers`, in days since 1970. A month counts as its middle."""
    if not schema.clock:
        return None
    days = numbers[:, _place(schema)]
    if schema.clock[0] not in schema.dates:
        year, *rest = (numbers[:, _place(schema, part)] for part in range(len(schema.clock)))
        within = (rest[0] - 0.5) / 12 if rest else 0.0 if (year % 1 > 0).any() else 0.5
        days = (year - 1970 + within) * YEAR + (rest[1] - 15.5 if len(rest) > 1 else 0)
    days = days[(days > -1969 * YEAR) & (days < 8000 * YEAR)]  # a calendar's years, which also leaves out the gaps
    return (float(days.min()), float(days.max())) if len(days) else None


def training_period(pipeline: Pipeline) -> tuple[float, float] | None:
    """The range of a date is exact. Those of a year and a month column do not say in which month a year's sales end."""
    schema, imputer, outcome = pipeline.schema, pipeline.encoder.imputer, pipeline.training.outcome
    if outcome and outcome.period:
        return outcome.period
    return sale_period(schema, np.array([imputer.low, imputer.high]))


def why_no_index(pipeline: Pipeline) -> str | None:
    schema, time = pipeline.schema, pipeline.training.settings.time
    if schema.clock:
        period = training_period(pipeline)
        return None if period and period[0] < period[1] else "This model's sales all have one date, so it has no index."
    if time:
        return f'This model reads "{time[0]}" as neither dates nor years, so it has no index. Plot its effects instead.'
    way = "to say which date is the sale's" if schema.dates else "on a date, or on a year and a month column"
    return f"This model has no date of sale, so it has no market index. Train with --time COL {way}."


def market_index(pipeline: Pipeline, threads: int = 1) -> MarketIndex:
    if reason := why_no_index(pipeline):
        raise RidgepoleError(reason)
    first, last = training_period(pipeline) or (0, 0)
    names = list(PERIODS)
    period = next(n for n in names[names.index(finest_period(pipeline.encoder)) :] if last - first <= PERIODS[n][1])
    unit, _, ahead = PERIODS[period]
    start, end = as_dates(np.array([first, last])).astype(f"datetime64[{unit}]")
    ahead = min(ahead, int((end - start).astype(int)) + 1)
    edges = np.arange(start, end + ahead + 2).astype("datetime64[s]").astype(float) / 86_400

    # Each property has its own moment within a period, so a cycle of days or hours averages out.
    count = int(np.clip(PREDICTIONS // len(edges) // FEWEST_ROWS * FEWEST_ROWS, FEWEST_ROWS, MOST_ROWS))
    days = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(count) + 0.5) / count
    rows = _made_up(pipeline.encoder, count)[np.tile(np.arange(count), len(days))]
    _set_clock(pipeline.encoder, rows.numbers, days.ravel())
    predicted = pipeline.predict(rows, threads).reshape(days.shape)

    levels, intervals = predicted.mean(axis=1), pipeline.intervals
    relative = bool((levels > 0).all() and (intervals.never_negative if intervals else (predicted > 0).all()))
    if relative and (predicted > 0).all():  # so that the dearest properties do not decide it
        levels = np.exp(np.log(predicted).mean(axis=1))
    dates = as_dates((edges[:-1] + edges[1:]) / 2).astype("datetime64[ms]" if period == "hour" else "datetime64[D]")
    # A clock of months or years does not say on which day the last sale was.
    dated = pipeline.schema.clock[0] in pipeline.schema.dates
    forecast = dates > as_dates(np.array(last)) if dated else edges[:-1] > last
    index = BASE * levels / levels[0] if relative else levels - levels[0]
    return MarketIndex(pipeline.schema.target, period, dates, index, forecast, relative)


def _made_up(encoder: Encoder, count: int) -> Raw:
    """Numbers around their medians, and each category's levels as often as training met them."""
    random, median = np.random.default_rng(0), encoder.imputer.median
    low, high = np.where(np.isnan(ends := encoder.usual.ends[:, : len(median)]), median, ends)
    steps = np.clip(SPREAD * random.standard_normal((count, len(median))), -1, 1)
    numbers = median + steps * np.where(steps < 0, median - low, high - median)
    whole = (low % 1 == 0) & (high % 1 == 0) & (median % 1 == 0)
    counts, texts = dict(zip(encoder.schema.categories, (own.counts for own in encoder.levels), strict=False)), []
    for name, labels in encoder.labels.items():
        weight = counts.get(name, np.ones(len(labels))).astype(float)
        texts.append(Text(labels, random.choice(len(labels), count, p=weight / weight.sum())).used())
    return Raw(np.where(whole, numbers.round(), numbers), tuple(texts))


def _set_clock(encoder: Encoder, numbers: Array, days: Array) -> None:
    schema, moments = encoder.schema, as_dates(days)
    if schema.clock[0] in schema.dates:
        parts = [days if _has_fractions(encoder) else np.floor(days)]
    elif len(schema.clock) == 1 and _has_fractions(encoder):
        parts = [1970 + days / YEAR]
    else:
        year, month, day = (moments.astype(f"datetime64[{unit}]") for unit in "YMD")
        parts = [1970 + year.astype(int), 1 + (month - year).astype(int), 1 + (day - month).astype(int)]
    for part, values in enumerate(parts[: len(schema.clock)]):
        numbers[:, _place(schema, part)] = values
