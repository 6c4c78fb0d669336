"""The order of a table's rows in time, as one number for each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Option, RidgepoleError
from ridgepole.features.columns.clock import Clock, numbers_of
from ridgepole.features.columns.schema import Schema
from ridgepole.features.roles.time import clock_of, coarsest_first
from ridgepole.tables import month_number


class TieBreak(NamedTuple):
    """A time column that is no part of a calendar, and orders rows whose other times are equal."""

    column: str
    low: float
    high: float
    scale: float  # makes its whole range less than the least step of the columns before it


@dataclass(frozen=True)
class Timeline:
    """The user's time columns. With a clock they give days, and otherwise the first's own units."""

    columns: tuple[str, ...]  # the coarsest first
    clock: Clock | None
    plausible: tuple[float, float]  # a day outside these only stands for "unknown"
    tie_breaks: tuple[TieBreak, ...] = ()

    @staticmethod
    def of(schema: Schema, sample: pl.DataFrame) -> "Timeline | None":
        """None unless the user named a time. The model itself may read only part of it, or none."""
        if not schema.roles.order:
            return None
        times = _time_columns(sample, schema.roles.order)
        columns = coarsest_first(times, schema.roles.order)
        clock = clock_of(times, columns)
        plausible = schema.plausible_days(columns[0])
        step = _least_step(Timeline(columns, clock, plausible)(sample))
        tie_breaks = []
        for name in columns[len(clock.columns) if clock else 1 :]:
            values = numbers_of(times[name].drop_nulls())
            if len(values):
                own_step = _least_step(values)
                scale = step / (np.ptp(values) + own_step)
                tie_breaks.append(TieBreak(name, values.min(), values.max(), scale))
                step = scale * own_step
        return Timeline(columns, clock, plausible, tuple(tie_breaks))

    def __call__(self, frame: pl.DataFrame) -> Array:
        """Each row's time; NaN if it has none."""
        times = _time_columns(frame, self.columns)
        order = self.clock.days(times) if self.clock else numbers_of(times[self.columns[0]])
        first, last = self.plausible
        order = np.where((order < first) | (order > last), np.nan, order)
        for column, low, high, scale in self.tie_breaks:
            values = np.clip(numbers_of(times[column]), low, high)
            order += scale * np.nan_to_num(values - low)
        return order


def _time_columns(frame: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    return pl.DataFrame([_as_time(frame[name]) for name in names])


def _as_time(column: pl.Series) -> pl.Series:
    """A column as dates or numbers. One that the model takes as a category was read as text."""
    if column.dtype != pl.String:
        return column
    numbers = column.cast(pl.Float64, strict=False)
    words = column.filter(numbers.is_null()).drop_nulls().unique()
    months = {word: month_number(word) for word in words}
    numbers = numbers.fill_null(
        column.replace_strict(months, default=None, return_dtype=pl.Float64)
    )
    unreadable = column.filter(numbers.is_null()).drop_nulls()
    if len(unreadable):
        raise RidgepoleError(
            Option("time"), f' needs dates or numbers, but "{column.name}" holds "{unreadable[0]}".'
        )
    return numbers


def _least_step(values: Array) -> float:
    steps = np.diff(np.unique(values[~np.isnan(values)]))
    return float(steps.min()) if len(steps) else 1.0
