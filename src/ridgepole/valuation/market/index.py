"""The market index: what a model predicts for the same properties at each date.

It is measured through predictions, since a model may follow time with more than its `Market`: a
trend of its own, or a yearly cycle. Training measures it on some of its own rows, and the model
file keeps only the averages.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.interpretation.probing import as_dates, take_rows
from ridgepole.arrays import GOLDEN_RATIO, Array, evenly
from ridgepole.errors import Message, Option, Remedy, RidgepoleError
from ridgepole.features.columns.clock import PERIOD_MONTHS, Clock
from ridgepole.features.columns.schema import Raw
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.valuation.market.periods import (
    Span,
    period_edges,
    period_for,
    period_name,
    periods_a_year,
    span_of,
)

BASE = 100.0
PREDICTIONS = 6000  # in all, which costs little beside a fit
FEWEST_ROWS = 28  # in each period


@dataclass(frozen=True)
class MarketIndex:
    """The level of the market in each period of the sales, and in a few periods beyond them."""

    target: str
    period: str
    dates: Array  # the middle of each period
    index: Array
    forecast: Array  # which periods are beyond the sales
    relative: bool  # the first period is 100; or else it is 0, and the index is an amount

    @property
    def base(self) -> str:
        """What the index is measured from, in words."""
        first = period_name(self.dates[0], self.period)
        if self.relative:
            return f"{first} = {BASE:g}"
        return f"the change in {self.target} since {first}"

    @property
    def last(self) -> int:
        """The place of the last period that is no forecast."""
        return max(int((~self.forecast).sum()) - 1, 0)

    def change(self, since: int = 0) -> float:
        """The change from a period to the last: a share, or an amount."""
        now = float(self.index[self.last])
        then = float(self.index[since])
        return now / then - 1 if self.relative else now - then

    @property
    def yearly_change(self) -> float | None:
        """The change over the last year, which is free of the season; if the sales are longer."""
        count = periods_a_year(self.period)
        return self.change(self.last - count) if count and self.last > count else None

    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"date": self.dates, "index": self.index, "forecast": self.forecast})

    def to_dict(self) -> dict[str, Any]:
        columns = self.table().with_columns(pl.col("date").cast(pl.String))
        return {
            "target": self.target,
            "period": self.period,
            "base": self.base,
            "relative": self.relative,
            **columns.to_dict(as_series=False),
        }


@dataclass(frozen=True)
class _Calendar:
    """The periods of one model's index."""

    clock: Clock
    span: Span  # of the training sales
    period: str
    edges: Array

    @staticmethod
    def of(pipeline: Pipeline) -> "_Calendar":
        clock = pipeline.schema.roles.time
        span = training_span(pipeline)
        assert clock and span
        period = period_for(clock, span)
        return _Calendar(clock, span, period, period_edges(period, span))

    @property
    def middles(self) -> Array:
        middles = as_dates((self.edges[:-1] + self.edges[1:]) / 2)
        return middles.astype("datetime64[ms]" if self.period == "hour" else "datetime64[D]")

    @property
    def forecast(self) -> Array:
        """Which periods the sales end before the middle of, or for all that is known, before."""
        _, last = self.span
        if self.clock.period in ("hour", "day"):
            return self.middles > as_dates(np.array(last))
        return self.edges[:-1] > last

    def days(self, count: int) -> Array:
        """(periods, count): the days in each period on which so many rows are to be valued."""
        starts = self.edges[:-1, None]
        lengths = np.diff(self.edges)[:, None]
        if self.clock.is_date and self.period == self.clock.period and self.period != "hour":
            # One day stands for each whole period in the table, and the model knows no other.
            day_of_period = np.minimum(self.span[0] - self.edges[0], lengths - 1)
            return np.repeat(starts + day_of_period, count, axis=1)

        # Multiples of an irrational number spread the rows evenly, however many there are.
        rows = np.arange(count)
        days = starts + lengths * (rows * GOLDEN_RATIO % 1)
        if not self.clock.is_date:
            return days
        if self.period in PERIOD_MONTHS:
            # Each row keeps its weekday and hour in every period, so that their effects cancel.
            time_of_week = 7 * (rows * np.sqrt(2) % 1)
            days += (time_of_week - days + 3.5) % 7 - 3.5
        return days if self.clock.period == "hour" else np.floor(days)


def training_span(pipeline: Pipeline) -> Span | None:
    """The first and the last of the sales that a model learned from."""
    outcome = pipeline.training.outcome
    if outcome and outcome.period:
        return outcome.period
    imputer = pipeline.encoder.imputer
    return span_of(pipeline.schema.days(np.array([imputer.low, imputer.high])))


def why_no_index(pipeline: Pipeline) -> str | None:
    """Why a model has no market index, or None if it has one."""
    schema = pipeline.schema
    if schema.roles.time:
        span = training_span(pipeline)
        if span and span[0] < span[1]:
            return None
        return "This model's sales all have one date, so it has no index."
    if schema.roles.order:
        return (
            f'This model reads "{schema.roles.order[0]}" as neither dates nor years, '
            "so it has no index. Plot its effects instead."
        )
    how = "on a date, or on a year and a month column"
    if schema.dates:
        how = "to say which date is the sale's"
    return Message(
        "This model has no date of sale, so it has no market index.",
        Remedy(" Train with ", Option("time", shown="COL"), f" {how}."),
    )


def with_market_levels(pipeline: Pipeline, rows: Raw, threads: int = 1) -> Pipeline:
    """A trained pipeline, with what its index needs from a sample of its training `rows`."""
    clock = pipeline.schema.roles.time
    if clock and not clock.is_date:
        # The ranges of a year and a month do not say in which month the last year's sales end.
        pipeline = _with_outcome(pipeline, period=span_of(pipeline.schema.days(rows.numbers)))
    if why_no_index(pipeline):
        return pipeline
    calendar = _Calendar.of(pipeline)
    count = max(PREDICTIONS // len(calendar.edges), FEWEST_ROWS)
    sample = take_rows(rows, np.arange(len(rows))[evenly(len(rows), count)])
    levels = _levels(pipeline, sample, calendar, threads)
    return _with_outcome(pipeline, market_levels=tuple(levels.tolist()))


def _with_outcome(pipeline: Pipeline, **fields: Any) -> Pipeline:
    training = pipeline.training
    assert training.outcome is not None
    return replace(
        pipeline, training=replace(training, outcome=replace(training.outcome, **fields))
    )


def market_index(pipeline: Pipeline, threads: int = 1) -> MarketIndex:
    """A model's market index, or an error that says why it has none."""
    if reason := why_no_index(pipeline):
        raise RidgepoleError(reason)
    calendar = _Calendar.of(pipeline)
    outcome = pipeline.training.outcome
    levels = np.array(outcome.market_levels if outcome else ())
    if len(levels) != len(calendar.middles):
        # A checkpoint, or a file of format 1, has no levels. Its index is that of the typical row.
        typical = pipeline.encoder.typical_row()[np.zeros(FEWEST_ROWS, int)]
        levels = _levels(pipeline, typical, calendar, threads)
    can_be_negative = pipeline.intervals is not None and not pipeline.intervals.never_negative
    relative = bool((levels > 0).all()) and not can_be_negative
    return MarketIndex(
        target=pipeline.schema.target,
        period=calendar.period,
        dates=calendar.middles,
        index=BASE * (levels / levels[0]) if relative else levels - levels[0],
        forecast=calendar.forecast,
        relative=relative,
    )


def _levels(pipeline: Pipeline, rows: Raw, calendar: _Calendar, threads: int) -> Array:
    """The mean prediction for the same rows in each period."""
    days = calendar.days(len(rows))
    copies = rows[np.tile(np.arange(len(rows)), len(days))]
    pipeline.schema.set_days(copies.numbers, days.ravel())
    predicted = pipeline.predict(copies, threads).reshape(days.shape)
    if (predicted > 0).all():  # the geometric mean, or the dearest properties would decide it
        return np.exp(np.log(predicted).mean(axis=1))
    return predicted.mean(axis=1)
