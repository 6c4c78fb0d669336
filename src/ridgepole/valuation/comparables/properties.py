"""Subjects or sales as an appraiser sees them: what each is, where, when, and for how much.

A date of sale, coordinates and labels count even where the model does not read them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.schema import MICROSECONDS_A_DAY, Raw, Schema, Text
from ridgepole.features.roles.labels import (
    coordinate_columns,
    degrees,
    labels_among,
    year_and_month,
)
from ridgepole.features.roles.names import Label, is_day_of_sale, is_sale_date
from ridgepole.pipeline.applying import Matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.tables import Kind, ReadOptions, open_table
from ridgepole.tables.values.columns import cell_text

FEWEST_ADDRESSES = 10  # a category with fewer levels, such as a street's surface, is no part of one


@dataclass(frozen=True)
class Properties:
    raw: Raw
    cells: pl.DataFrame  # as the table holds them, under the model's names where it has them
    prices: Array  # NaN where there is none, as in `days` and `places`
    days: Array  # since 1970, whole; a year or a month is taken at its first day
    places: Array  # (rows, 2) latitude and longitude
    clock: tuple[str, ...]  # the columns that gave `days`
    unit: str  # that they tell: NumPy's D, M or Y
    coordinates: tuple[str, ...]  # the columns that gave `places`
    labels: dict[str, Label]

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, rows: Array) -> "Properties":
        arrays = {
            name: getattr(self, name)[rows] for name in ("raw", "cells", "prices", "days", "places")
        }
        return replace(self, **arrays)

    @staticmethod
    def of(
        pipeline: Pipeline, table: Matched, frame: pl.DataFrame, cells: pl.DataFrame
    ) -> "Properties":
        """`frame` is some of the table's rows, typed, and `cells` the same rows as they were written."""
        schema, renames, options = (
            pipeline.schema,
            table.partitions[0].renames,
            table.table.source.options,
        )
        raw, gaps = schema.gather(frame), np.full(frame.height, np.nan)
        cells = cells.select(
            column.alias(renames.get(column.name, column.name))
            for column in cells
            if column.name in renames or column.name not in renames.values()
        )

        def typed(name: str, kind: Kind | None) -> pl.Series:
            known = frame.get_column(name, default=None)
            return (
                known
                if known is not None and known.dtype != pl.String
                else _typed(cells[name], kind, options)
            )

        days, clock, unit = _when(schema, raw, cells.columns, typed)
        places, pair = np.column_stack([gaps, gaps]), coordinate_columns(cells.columns)
        if pair:
            places = degrees(pl.DataFrame([typed(name, "number") for name in pair]), pair)
        priced = (
            schema.target
            if schema.target in frame.columns
            else table.table.source.find(schema.target)
        )
        prices = typed(priced, "number").cast(pl.Float64).to_numpy() if priced else gaps
        readable = [
            name
            for name, dtype in cells.schema.items()
            if not dtype.is_nested() and dtype != pl.Binary
        ]
        labels = labels_among(
            [name for name in readable if name not in (priced, *clock)],
            pipeline.training.identifiers,
        )
        for name, levels in zip(schema.categories, pipeline.encoder.levels, strict=False):
            if labels.get(name) == "address" and len(levels.labels) < FEWEST_ADDRESSES:
                del labels[name]
        return Properties(raw, cells, prices, days, places, clock, unit, pair or (), labels)

    @property
    def time_and_place(self) -> tuple[str, ...]:
        """The columns that say when and where a property sold, and not what it is."""
        return (*self.clock, *self.coordinates)

    def text(self, name: str) -> Text:
        """Any of the table's columns, as text."""
        column = self.cells[name]
        if column.dtype != pl.String:
            column = pl.Series(
                [None if cell is None else cell_text(cell) for cell in column], dtype=pl.String
            )
        return Text.of(column)

    def date(self, day: float) -> str | None:
        """To the day, or to the month or year if the table tells no more."""
        return (
            None
            if np.isnan(day)
            else str(np.datetime64(int(day), "D").astype(f"datetime64[{self.unit}]"))
        )


def _typed(cells: pl.Series, kind: Kind | None, options: ReadOptions) -> pl.Series:
    """A column that the model does not read, and whose faults therefore stop nothing."""
    if kind == "number" and cells.dtype.is_numeric():
        return cells
    try:
        source = open_table(
            cells.to_frame(), ReadOptions(decimal=options.decimal, date_format=options.date_format)
        )
        with source.read({source.names[0]: kind}, predicting=True) as table:
            return (
                pl.concat([part.frame() for part in table.partitions]).to_series().alias(cells.name)
            )
    except RidgepoleError:
        return pl.Series(cells.name, np.full(len(cells), np.nan))


def _when(
    schema: Schema, raw: Raw, names: list[str], typed: Callable[[str, Kind | None], pl.Series]
) -> tuple[Array, tuple[str, ...], str]:
    """Each row's day, the columns that tell it, and how finely. The model's clock comes first."""
    if schema.clock:
        parts = raw.numbers[:, schema.clock_places[:3]]
        if schema.clock[0] in schema.dates:
            return np.floor(parts[:, 0]), schema.clock, "D"
        return _days(parts), schema.clock, "YMD"[parts.shape[1] - 1]
    for name in filter(is_sale_date, names):
        dates = typed(name, "date" if is_day_of_sale(name) else None)
        if dates.dtype == pl.Datetime and dates.count():
            return np.floor(dates.to_physical().to_numpy() / MICROSECONDS_A_DAY), (name,), "D"
    if clock := year_and_month(names):
        columns = [typed(name, "number").cast(pl.Float64).to_numpy() for name in clock]
        if not np.isnan(days := _days(np.column_stack(columns))).all():
            return days, clock, "YM"[len(clock) - 1]
    return np.full(len(raw), np.nan), (), "D"


def _days(parts: Array) -> Array:
    """Of a year, and perhaps a month and a day. NaN where they are no such thing."""
    parts = np.hstack([parts, np.ones((len(parts), 3 - parts.shape[1]))])
    known = ((parts >= (1000, 1, 1)) & (parts <= (3000, 12, 31))).all(axis=1)
    year, month, day = np.where(known, parts.T, 1).astype(int)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    return np.where(known, months.astype("datetime64[D]").astype(int) + day - 1, np.nan)


def rows_per_value(values: Array) -> float:
    return len(values) / max(len(np.unique(values)), 1)
