"""Matching a new table to a trained pipeline's columns, and running the pipeline over it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Message, Option, Remedy, RidgepoleError
from ridgepole.features.columns.schema import Schema
from ridgepole.features.labelled import (
    Labelled,
    NamedPartition,
    RowFilter,
    chain,
    named_partitions,
    target_values,
)
from ridgepole.features.splitting.sides import ROW
from ridgepole.features.where import Where
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import SetAside
from ridgepole.tables import Kind, ReadOptions, Source, Table, open_table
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
        """The threads that a model may use: all of them, unless partitions keep them busy."""
        return self.workers.threads if len(self.partitions) == 1 else 1

    def map(
        self, run: Callable[[pl.DataFrame], Result], stage: str = "Predicting"
    ) -> Iterator[Result]:
        return self.workers.map(chain(NamedPartition.frame, run), self.partitions, stage)

    def labelled(self, target: str, token: float | None = None) -> Labelled:
        """The rows that have a target above the `token` price. There must be one."""
        usable = RowFilter(target, None, self.where, token)
        rows = Labelled(self.table, self.partitions, usable, self.workers)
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
    """Opens a table, finds the model's columns in it, and reads them as training did.

    A table that is to be `scored` also needs the target: its own column, or else the values or the
    other column that `target` gives. `as_of` replaces the rows' time. `by` and `value` are further
    columns to read, the second as numbers.
    """
    if scored and isinstance(table, tuple) and len(table) == 2 and hasattr(table[0], "shape"):
        table, target = table  # scikit-learn's X and y
    is_apart = target is not None and not isinstance(target, str)
    apart = target_values(target, schema.target) if is_apart else None
    supplied = schema.at(as_of) if as_of else {}
    wanted = [name for name in schema.kinds if name not in supplied]
    if scored and target is None:
        wanted.append(schema.target)
    expected = wanted if scored else [*wanted, schema.target]
    source = open_table(table, options.given(schema.convention), expect=expected)

    theirs = schema.locate(source, wanted)  # the table's name for each of the model's columns
    if supplied:
        _require_time_of_sale(schema, source)
    if isinstance(target, str):
        theirs[schema.target] = source.require(target)
    ours = {their: our for our, their in theirs.items()}
    kinds: dict[str, Kind | None] = {name: schema.kinds.get(ours[name], "number") for name in ours}
    if value is not None:
        kinds[value] = "number"
    if by is not None:
        by = source.require(by)
        kinds.setdefault(by, None)
        by = ours.get(by, by)
    condition = None
    if where is not None:
        condition = Where.of(where, source)
        kinds = dict.fromkeys(condition.columns.values()) | kinds
        condition = condition.renamed(ours)

    source = replace(source, options=options.given(schema.convention.renamed(theirs)))
    # Even where it is not needed, the target's column helps to find rows of totals.
    totalled = None if is_apart else theirs.get(schema.target) or source.find(schema.target)
    blanks = [pl.lit(None, pl.String).alias(name) for name in schema.free if name not in theirs]
    literals = [pl.lit(cell).alias(name) for name, cell in supplied.items()] + blanks
    with source.read(kinds, workers, target=totalled, predicting=not scored) as read:
        partitions = [
            NamedPartition(part.source, part.renames, (*part.given, *literals))
            for part in named_partitions(read, ours, apart)
        ]
        yield Matched(read, partitions, workers, by, condition)


def _require_time_of_sale(schema: Schema, source: Source) -> None:
    """A valuation date may replace a table's own dates only if those are surely the sale's."""
    replaced = [name for name in schema.clock if source.find(name)]
    if replaced and not (schema.roles.time and schema.roles.time.of_sale):
        raise RidgepoleError(
            Option("as_of"),
            f' would replace "{replaced[0]}", which may not be the date of sale. If it is, ',
            Remedy("train with ", Option("time"), ", or "),
            f"leave that column out of {source.name}.",
        )


def skipped_rows(usable: RowFilter, skipped: Array) -> list[SetAside]:
    """The rows that a filter skipped, from the counts that it gave."""
    not_meeting, unfilled, tokens = skipped.tolist()
    found = unmet(usable.where, not_meeting)
    if unfilled:
        or_weight = " or no weight" if usable.weight else ""
        found.append(SetAside(f"no {usable.target}{or_weight}", unfilled))
    if tokens:
        found.append(SetAside(usable.no_real_target, tokens))
    return found


def unmet(where: Where | None, rows: int) -> list[SetAside]:
    """One record of the rows that do not meet a condition, or none if there are none."""
    if not (where and rows):
        return []
    return [SetAside(Message("values that do not meet ", where.option), rows)]


@dataclass(frozen=True)
class Annotator:
    """Gives a partition's rows as the table holds them, with the pipeline's outputs beside them."""

    pipeline: Pipeline
    level: float
    threads: int = 1
    choose: Callable[[pl.DataFrame], pl.DataFrame] | None = None  # keeps only some rows
    shares: tuple[float, ...] = ()  # of the quantiles

    def __call__(self, partition: NamedPartition) -> pl.DataFrame:
        frame = partition.frame()
        original = partition.source.untyped.load().frame
        if self.choose:
            frame = self.choose(frame)
            original = original[frame[ROW] - partition.source.start]
        if partition.renames:
            written = {ours: original[theirs] for theirs, ours in partition.renames.items()}
        else:  # the training table itself
            written = {column.name: column for column in original}
        outputs = self.pipeline.outputs(frame, self.level, self.threads, written, self.shares)
        return beside(original, outputs)
