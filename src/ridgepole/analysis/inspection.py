"""What a table holds, and how training would take each column."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.levels import Levels
from ridgepole.features.columns.roles import Roles
from ridgepole.features.columns.schema import EPOCH, Raw, Schema
from ridgepole.features.columns.statistics import ColumnStatistics
from ridgepole.features.encoding.imputer import fences
from ridgepole.features.labelled import Labelled, RowFilter, named_partitions
from ridgepole.features.roles.assign import assign_columns
from ridgepole.features.roles.named import name_columns
from ridgepole.features.split import ROW
from ridgepole.settings import Settings
from ridgepole.tables import ReadOptions, open_table
from ridgepole.workers import Workers

FIRST_ROWS = 5


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # number, date, category, words, numbers and words, or why training leaves it out
    missing: int
    low: float | str | None = None
    high: float | str | None = None
    outliers: int | None = None  # beyond Q1 − 1.5 IQR … Q3 + 1.5 IQR
    levels: int | None = None


@dataclass(frozen=True)
class Inspection:
    name: str
    format: str
    rows: int
    columns: list[Column]
    head: pl.DataFrame
    notes: list[str]
    sample: pl.DataFrame  # typed; every row, unless the table is large
    roles: Roles

    def to_dict(self) -> dict[str, Any]:
        columns = [vars(column) for column in self.columns]
        return {
            "table": self.name,
            "format": self.format,
            "rows": self.rows,
            "columns": columns,
            "roles": self.roles.to_dict(),
            "notes": self.notes,
            "first_rows": self.head.to_dicts(),
        }


@dataclass(frozen=True)
class _Counter:
    schema: Schema
    fences: Array  # (2, numbers and dates)

    def __call__(self, frame: pl.DataFrame) -> tuple[ColumnStatistics, Array, Array]:
        raw: Raw = self.schema.gather(frame)
        outliers = ((raw.numbers < self.fences[0]) | (raw.numbers > self.fences[1])).sum(axis=0)
        return ColumnStatistics.of(raw, self.schema.category_places), outliers, np.array(frame.null_count().row(0))


def inspect_table(table: Any, options: ReadOptions, settings: Settings, workers: Workers) -> Inspection:
    source = open_table(table, options)
    named = name_columns(source, ROW, settings)
    with source.read(named.kinds(source), workers) as read:
        rows = Labelled(read, named_partitions(read, {}), RowFilter(ROW), workers)
        assigned = assign_columns(source, named, rows.sample.drop(ROW), rows.share, words=True, screen=settings.screen)
        schema = assigned.schema
        limits = np.array([fences(values) for values in schema.gather(rows.sample).numbers.T]).reshape(-1, 2).T
        statistics, outliers, missing = reduce(
            lambda a, b: tuple(map(add, a, b)), rows.map(_Counter(schema, limits), "Counting")
        )
        head = read.partitions[0].original().head(FIRST_ROWS)
    gaps = dict(zip(rows.sample.columns, missing.tolist(), strict=True))
    columns = {name: Column(name, f"left out: {why}", gaps.get(name, 0)) for name, why in assigned.left_out.items()}
    for j, name in enumerate((*schema.numbers, *schema.dates)):
        dated = name in schema.dates
        ends = [
            None if np.isnan(end) else _day(end) if dated else float(end)
            for end in (statistics.low[j], statistics.high[j])
        ]
        columns[name] = Column(
            name, "date" if dated else "number", gaps[name], ends[0], ends[1], None if dated else int(outliers[j])
        )
    for name, spellings in zip(schema.categories, statistics.spellings, strict=True):
        columns[name] = Column(name, "category", gaps[name], levels=sum(map(bool, Levels.of(spellings).labels)))
    columns |= {name: Column(name, "words", gaps[name]) for name in schema.free}
    columns |= {name: Column(name, "numbers and words", gaps[name]) for name in schema.mixed}
    columns |= {name: Column(name, "coordinates", gaps[name]) for name in schema.points}
    ordered = [columns[name] for name in source.names]
    return Inspection(
        source.name, source.format, read.rows, ordered, head, read.notes + assigned.notes(), rows.sample.drop(ROW), schema.roles
    )


def _day(days: float) -> str:
    return str(np.datetime64(EPOCH, "D") + np.timedelta64(int(np.floor(days)), "D"))
