"""Matching a new table to a trained pipeline's columns, and running the pipeline over its partitions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.schema import Schema
from ridgepole.features.labelled import (
    Labelled,
    NamedPartition,
    RowFilter,
    chain,
    named_partitions,
    target_values,
)
from ridgepole.features.split import ROW
from ridgepole.features.where import Where
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import SetAside
from ridgepole.tables import Kind, ReadOptions, Table, open_table
from ridgepole.tables.writing import beside
from ridgepole.workers import Workers

Result = TypeVar("Result")


@dataclass(frozen=True)
class Matched:
    """A table whose partitions give frames under the model's own column names."""

    table: Table
    partitions: list[NamedPartition]
    workers: Workers
    by: str | None = None  # the frames' name for the column to group by
    where: Where | None = None

    @property
    def threads(self) -> int:
        """What is left for the model when the partitions are too few to fill the threads."""
        return self.workers.threads if len(self.partitions) == 1 else 1

    def map(
        self, run: Callable[[pl.DataFrame], Result], stage: str = "Predicting"
    ) -> Iterator[Result]:
        return self.workers.map(chain(NamedPartition.frame, run), self.partitions, stage)

    def labelled(self, target: str, token: float | None = None) -> Labelled:
        rows = Labelled(
            self.table, self.partitions, RowFilter(target, None, self.where, token), self.workers
        )
        rows.require(1)
        return rows


@contextmanager
def matched(
    schema: Schema,
    table: Any,
    options: ReadOptions,
    workers: Workers,
    *,
    scored: bool = False,
    target: Any = None,
    as_of: datetime | None = None,
    by: str | None = None,
    where: str | None = None,
    value: str | None = None,
) -> Iterator[Matched]:
    """`scored` also needs the target: its column, or the values or other column that `target` gives.

    `value` is one more column to read, as numbers.
    """
    if scored and isinstance(table, tuple) and len(table) == 2 and hasattr(table[0], "shape"):
        table, target = table
    apart = (
        None if target is None or isinstance(target, str) else target_values(target, schema.target)
    )
    supplied = schema.at(as_of) if as_of else {}
    wanted = [name for name in schema.kinds if name not in supplied]
    if scored and target is None:
        wanted.append(schema.target)
    source = open_table(
        table,
        options.given(schema.convention),
        expect=wanted if scored else [*wanted, schema.target],
    )
    own = schema.locate(source, wanted)
    for name in supplied:
        if source.find(name) and not (schema.roles.time and schema.roles.time.of_sale):
            raise RidgepoleError(
                f'--as-of would replace "{name}", which may not be the date of sale. '
                f"If it is, train with --time, or leave that column out of {source.name}."
            )
    if isinstance(target, str):
        own[schema.target] = source.require(target)
    kinds: dict[str, Kind | None] = {own[name]: schema.kinds.get(name, "number") for name in own}
    renames = {theirs: ours for ours, theirs in own.items()}
    if value is not None:
        kinds[value] = "number"
    if by is not None:
        by = source.require(by)
        kinds.setdefault(by, None)
        by = renames.get(by, by)
    condition = None if where is None else Where.of(where, source)
    if condition:
        kinds = dict.fromkeys(condition.columns.values()) | kinds
        condition = Where(
            condition.condition, {name: renames.get(n, n) for name, n in condition.columns.items()}
        )
    source = replace(source, options=options.given(schema.convention.renamed(own)))
    priced = own.get(schema.target) or (source.find(schema.target) if apart is None else None)
    with source.read(kinds, workers, target=priced, predicting=not scored) as read:
        literals = tuple(pl.lit(value).alias(name) for name, value in supplied.items())
        literals += tuple(
            pl.lit(None, pl.String).alias(name) for name in schema.free if name not in own
        )
        partitions = [
            NamedPartition(c.source, c.renames, c.given + literals)
            for c in named_partitions(read, renames, apart)
        ]
        yield Matched(read, partitions, workers, by, condition)


def skipped_rows(usable: RowFilter, skipped: Array) -> list[SetAside]:
    excluded, *counts = skipped.tolist()
    reasons = (
        f"no {usable.target}{' or no weight' if usable.weight else ''}",
        f"no real {usable.target}: {usable.token or 0:,.10g} or less",
    )
    return unmet(usable.where, excluded) + [
        SetAside(why, n) for why, n in zip(reasons, counts, strict=True) if n
    ]


def unmet(where: Where | None, rows: int) -> list[SetAside]:
    return (
        [SetAside(f"values that do not meet --where {where.condition}", rows)]
        if where and rows
        else []
    )


@dataclass(frozen=True)
class Annotator:
    """A partition → its rows as the table holds them, with the pipeline's outputs beside them."""

    pipeline: Pipeline
    level: float
    threads: int = 1
    choose: Callable[[pl.DataFrame], pl.DataFrame] | None = None  # keeps only some rows
    shares: tuple[float, ...] = ()  # of the quantiles

    def __call__(self, partition: NamedPartition) -> pl.DataFrame:
        frame, original = partition.frame(), partition.source.untyped.load().frame
        if self.choose:
            frame = self.choose(frame)
            original = original[frame[ROW] - partition.source.start]
        written = {ours: original[theirs] for theirs, ours in partition.renames.items()}
        written = written or {column.name: column for column in original}
        return beside(
            original, self.pipeline.outputs(frame, self.level, self.threads, written, self.shares)
        )
