"""What a table holds, and how training would take each column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import as_days
from ridgepole.features.columns.levels import Levels
from ridgepole.features.columns.roles import Roles
from ridgepole.features.columns.schema import Schema
from ridgepole.features.columns.statistics import ColumnStatistics
from ridgepole.features.encoding.imputer import fences
from ridgepole.features.labelled import Labelled, RowFilter, named_partitions
from ridgepole.features.roles.assign import assign_columns
from ridgepole.features.roles.named import name_columns
from ridgepole.features.splitting.sides import ROW
from ridgepole.settings import Settings
from ridgepole.tables import ReadOptions, open_table
from ridgepole.workers import Workers

FIRST_ROWS = 5


@dataclass(frozen=True)
class ColumnFacts:
    """What one column holds. A fact that does not apply to its kind is None."""

    name: str
    kind: str  # number, date, category, words, numbers and words, or why training leaves it out
    missing: int
    low: float | str | None = None
    high: float | str | None = None
    outliers: int | None = None  # beyond Q1 − 1.5 IQR … Q3 + 1.5 IQR
    levels: int | None = None


@dataclass(frozen=True)
class Inspection:
    """A table as training would see it."""

    name: str
    format: str
    rows: int
    columns: list[ColumnFacts]
    head: pl.DataFrame
    notes: list[str]
    sample: pl.DataFrame  # typed; every row, unless the table is large
    roles: Roles

    def to_dict(self) -> dict[str, Any]:
        return {
            "table": self.name,
            "format": self.format,
            "rows": self.rows,
            "columns": [vars(column) for column in self.columns],
            "roles": self.roles.to_dict(),
            "notes": self.notes,
            "first_rows": self.head.to_dicts(),
        }


@dataclass(frozen=True)
class _Counts:
    """What is counted in some rows. Adding two of these merges their rows."""

    statistics: ColumnStatistics
    outliers: Array  # for each number and date
    gaps: Array  # for each column that was read

    def __add__(self, other: "_Counts") -> "_Counts":
        return _Counts(
            self.statistics + other.statistics,
            self.outliers + other.outliers,
            self.gaps + other.gaps,
        )


@dataclass(frozen=True)
class _Counter:
    """Counts one batch. It is a class so that it can be sent to another process."""

    schema: Schema
    fences: Array  # (2, numbers and dates): the values beyond these are outliers

    @staticmethod
    def of(schema: Schema, sample: pl.DataFrame) -> "_Counter":
        by_column = [fences(values) for values in schema.gather(sample).numbers.T]
        return _Counter(schema, np.array(by_column).reshape(-1, 2).T)

    def __call__(self, frame: pl.DataFrame) -> _Counts:
        raw = self.schema.gather(frame)
        low, high = self.fences
        return _Counts(
            statistics=ColumnStatistics.of(raw, self.schema.category_places),
            outliers=((raw.numbers < low) | (raw.numbers > high)).sum(axis=0),
            gaps=np.array(frame.null_count().row(0)),
        )


def inspect_table(
    table: Any, options: ReadOptions, settings: Settings, workers: Workers
) -> Inspection:
    source = open_table(table, options)
    named = name_columns(source, ROW, settings)  # every row has a number, as if that were a target
    with source.read(named.kinds(source), workers) as read:
        rows = Labelled(read, named_partitions(read, {}), RowFilter(ROW), workers)
        sample = rows.sample.drop(ROW)
        assigned = assign_columns(
            source, named, sample, rows.share, words=True, screen=settings.screen
        )
        counts = reduce(add, rows.map(_Counter.of(assigned.schema, sample), "Counting"))
        head = read.partitions[0].original().head(FIRST_ROWS)

    gaps = dict(zip(rows.sample.columns, counts.gaps.tolist(), strict=True))
    columns = {
        name: ColumnFacts(name, f"left out: {why}", gaps.get(name, 0))
        for name, why in assigned.left_out.items()
    }
    columns |= {column.name: column for column in _features(assigned.schema, counts, gaps)}
    return Inspection(
        name=source.name,
        format=source.format,
        rows=read.rows,
        columns=[columns[name] for name in source.names],
        head=head,
        notes=read.notes + assigned.notes(),
        sample=sample,
        roles=assigned.schema.roles,
    )


def _features(schema: Schema, counts: _Counts, gaps: dict[str, int]) -> Iterator[ColumnFacts]:
    """The columns that a model would read. Where one is given twice, the later entry stands."""
    statistics = counts.statistics
    for j, name in enumerate(schema.numbers):
        low = _number(statistics.low[j])
        high = _number(statistics.high[j])
        yield ColumnFacts(name, "number", gaps[name], low, high, int(counts.outliers[j]))
    for j, name in enumerate(schema.dates, len(schema.numbers)):
        first = _day(statistics.low[j])
        last = _day(statistics.high[j])
        yield ColumnFacts(name, "date", gaps[name], first, last)
    for name, spellings in zip(schema.categories, statistics.spellings, strict=True):
        levels = sum(map(bool, Levels.of(spellings).labels))
        yield ColumnFacts(name, "category", gaps[name], levels=levels)
    others = {"words": schema.free, "numbers and words": schema.mixed, "coordinates": schema.points}
    for kind, names in others.items():
        for name in names:
            yield ColumnFacts(name, kind, gaps[name])


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _day(days: float) -> str | None:
    return None if np.isnan(days) else str(as_days(np.array(days)))
