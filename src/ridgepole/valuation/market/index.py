"""The market index: what a model predicts for the same properties at each date.

It is measured through predictions, since a model may follow time with more than its `Market`: a trend of its own, or
a yearly cycle. Training measures it on some of its own rows, and the model file keeps only the averages.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.interpretation.probing import as_dates, take_rows
from ridgepole.arrays import GOLDEN_RATIO, Array, evenly
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoders.dates import YEAR
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.pipeline.fitted import Pipeline

BASE = 100.0
CALENDAR = (
    -1968 * YEAR,
    8020 * YEAR,
)  # the days, since 1970, that Python has dates for, less room for a forecast
# Each period: NumPy's unit, the longest span of sales in days that it is for, and how many are forecast.
PERIODS = {
    "hour": ("h", 3, 12),
    "day": ("D", 21, 7),
    "week": ("W", 120, 13),
    "month": ("M", 40 * YEAR, 12),
}
PERIODS["year"] = ("Y", np.inf, 2)
PREDICTIONS, FEWEST_ROWS = 6000, 28  # in all, which costs little beside a fit; and in each period


@dataclass(frozen=True)
class MarketIndex:
    target: str
    period: str
    dates: Array  # the middle of each period
    index: Array
    forecast: Array
    relative: (
        bool  # the first period is 100; or else it is 0, and the index is an amount of the target
    )

    @property
    def base(self) -> str:
        first = period_name(self.dates[0], self.period)
        return (
            f"{first} = {BASE:g}" if self.relative else f"the change in {self.target} since {first}"
        )

    @property
    def last(self) -> int:
        """The place of the last period that is no forecast."""
        return max(int((~self.forecast).sum()) - 1, 0)

    def change(self, since: int = 0) -> float:
        """From a period to the last: a share, or an amount."""
        now, then = self.index[[self.last, since]].tolist()
        return now / then - 1 if self.relative else now - then

    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"date": self.dates, "index": self.index, "forecast": self.forecast})

    def to_dict(self) -> dict[str, Any]:
        about = {
            "target": self.target,
            "period": self.period,
            "base": self.base,
            "relative": self.relative,
        }
        return about | self.table().with_columns(pl.col("date").cast(pl.String)).to_dict(
            as_series=False
        )


def period_name(moment: Any, period: str = "day") -> str:
    when = moment.astype("datetime64[s]").item()
    day = f"{when.day} {when:%B %Y}"
    names = {
        "hour": f"{day}, {when:%H}:00",
        "day": day,
        "week": f"the week around {day}",
        "month": f"{when:%B %Y}",
    }
    return names.get(period, f"{when:%Y}")


def finest_period(encoder: Encoder) -> str:
    """That the clock can tell: a column of whole years knows no months."""
    schema = encoder.schema
    if _is_dated(schema):
        return "hour" if _has_fractions(encoder) else "day"
    return ("month" if _has_fractions(encoder) else "year", "month", "day")[
        min(len(schema.clock), 3) - 1
    ]


def _has_fractions(encoder: Encoder) -> bool:
    return any(
        ends[encoder.schema.clock_places[0]] % 1 > 0
        for ends in (encoder.imputer.low, encoder.imputer.high)
    )


def sale_period(schema: Schema, numbers: Array) -> tuple[float, float] | None:
    """The first and the last sale among a Raw's `numbers`, in days since 1970. A month counts as its middle."""
    if not schema.clock:
        return None
    days = numbers[:, schema.clock_places[0]]
    if not _is_dated(schema):
        year, *rest = numbers[:, schema.clock_places].T
        within = (rest[0] - 0.5) / 12 if rest else 0.0 if (year % 1 > 0).any() else 0.5
        days = (year - 1970 + within) * YEAR + (rest[1] - 15.5 if len(rest) > 1 else 0)
    days = days[(days > CALENDAR[0]) & (days < CALENDAR[1])]  # which a gap is not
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
        return (
            None
            if period and period[0] < period[1]
            else "This model's sales all have one date, so it has no index."
        )
    if time:
        return f'This model reads "{time[0]}" as neither dates nor years, so it has no index. Plot its effects instead.'
    way = (
        "to say which date is the sale's"
        if schema.dates
        else "on a date, or on a year and a month column"
    )
    return (
        f"This model has no date of sale, so it has no market index. Train with --time COL {way}."
    )


def with_market_levels(pipeline: Pipeline, rows: Raw, threads: int = 1) -> Pipeline:
    """A trained pipeline, with what its index needs from a sample of its training `rows`."""
    schema, outcome = pipeline.schema, pipeline.training.outcome
    assert outcome is not None
    if len(schema.clock) > 1:
        outcome = replace(outcome, period=sale_period(schema, rows.numbers))
    pipeline = replace(pipeline, training=replace(pipeline.training, outcome=outcome))
    if why_no_index(pipeline):
        return pipeline
    period, edges = _periods(pipeline)
    some = take_rows(
        rows, np.arange(len(rows))[evenly(len(rows), max(PREDICTIONS // len(edges), FEWEST_ROWS))]
    )
    outcome = replace(
        outcome, market_levels=tuple(_levels(pipeline, some, period, edges, threads).tolist())
    )
    return replace(pipeline, training=replace(pipeline.training, outcome=outcome))


def market_index(pipeline: Pipeline, threads: int = 1) -> MarketIndex:
    """A checkpoint, or a file of format 1, has no levels. Its index is that of the typical row."""
    if reason := why_no_index(pipeline):
        raise RidgepoleError(reason)
    (period, edges), outcome, intervals = (
        _periods(pipeline),
        pipeline.training.outcome,
        pipeline.intervals,
    )
    levels = np.array(outcome.market_levels if outcome else ())
    if len(levels) != len(edges) - 1:
        levels = _levels(
            pipeline,
            pipeline.encoder.typical_row()[np.zeros(FEWEST_ROWS, int)],
            period,
            edges,
            threads,
        )
    relative = bool((levels > 0).all() and (intervals is None or intervals.never_negative))
    dates = as_dates((edges[:-1] + edges[1:]) / 2).astype(
        "datetime64[ms]" if period == "hour" else "datetime64[D]"
    )
    _, last = training_period(pipeline) or (0, 0)
    # A clock of months or years does not say on which day the last sale was.
    forecast = dates > as_dates(np.array(last)) if _is_dated(pipeline.schema) else edges[:-1] > last
    index = BASE * (levels / levels[0]) if relative else levels - levels[0]
    return MarketIndex(pipeline.schema.target, period, dates, index, forecast, relative)


def _is_dated(schema: Schema) -> bool:
    return schema.clock[0] in schema.dates


def _periods(pipeline: Pipeline) -> tuple[str, Array]:
    """Their kind, and their edges in days since 1970: through the sales, and on for at most as long again."""
    (first, last), names = training_period(pipeline) or (0, 0), list(PERIODS)
    period = next(
        n
        for n in names[names.index(finest_period(pipeline.encoder)) :]
        if last - first <= PERIODS[n][1]
    )
    unit, _, ahead = PERIODS[period]
    start, end = as_dates(np.array([first, last])).astype(f"datetime64[{unit}]")
    ahead = min(ahead, int((end - start).astype(int)) + 1)
    return period, np.arange(start, end + ahead + 2).astype("datetime64[s]").astype(float) / 86_400


def _levels(pipeline: Pipeline, rows: Raw, period: str, edges: Array, threads: int) -> Array:
    """The mean prediction for the same rows in each period: geometric if it can be, or the dearest would decide it."""
    # The rows' dates are spread over a period, and each keeps its weekday and hour, whose effects then cancel.
    places = np.arange(len(rows))
    days = edges[:-1, None] + np.diff(edges)[:, None] * (places * GOLDEN_RATIO % 1)
    if _is_dated(pipeline.schema) and period in ("month", "year"):
        days += (7 * (places * np.sqrt(2) % 1) - days + 3.5) % 7 - 3.5
    rows = rows[np.tile(places, len(days))]
    _set_clock(pipeline.encoder, rows.numbers, days.ravel())
    predicted = pipeline.predict(rows, threads).reshape(days.shape)
    return (
        np.exp(np.log(predicted).mean(axis=1)) if (predicted > 0).all() else predicted.mean(axis=1)
    )


def _set_clock(encoder: Encoder, numbers: Array, days: Array) -> None:
    schema, moments = encoder.schema, as_dates(days)
    if _is_dated(schema):
        parts = [days if _has_fractions(encoder) else np.floor(days)]
    elif len(schema.clock) == 1 and _has_fractions(encoder):
        parts = [1970 + days / YEAR]
    else:
        year, month, day = (moments.astype(f"datetime64[{unit}]") for unit in "YMD")
        parts = [
            1970 + year.astype(int),
            1 + (month - year).astype(int),
            1 + (day - month).astype(int),
        ]
    for place, values in zip(schema.clock_places, parts, strict=False):
        numbers[:, place] = values
