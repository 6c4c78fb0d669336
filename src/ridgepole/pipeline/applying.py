"""Matching a new table to a trained pipeline's columns, and running the pipeline over its partitions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.roles import Roles
from ridgepole.features.columns.schema import Schema
from ridgepole.features.labelled import (
    Labelled,
    NamedPartition,
    RowFilter,
    chain,
    named_partitions,
    target_values,
)
from ridgepole.features.roles.labels import labels_among
from ridgepole.features.roles.place import named_as_coordinates
from ridgepole.features.split import ROW
from ridgepole.features.where import Where
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import SetAside, Training
from ridgepole.tables import Kind, ReadOptions, Source, Table, open_table
from ridgepole.tables.values.columns import unmixed
from ridgepole.tables.writing import beside
from ridgepole.workers import Workers

Result = TypeVar("Result")
MOST_IDENTIFIERS = 3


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
    mapped: bool = False,
    value: str | None = None,
) -> Iterator[Matched]:
    """`scored` also needs the target: its column, or the values or other column that `target` gives.

    Rows that may be `mapped` keep their coordinates.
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
    kinds |= {
        name: kind
        for name, kind in (coordinates(source, schema.roles) if mapped else {}).items()
        if name not in kinds
    }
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


def coordinates(source: Source, roles: Roles | None = None) -> dict[str, Kind | None]:
    """The columns that a map may need, to be read as text, which no cell can fail to be."""
    known = roles.coordinates.columns if roles and roles.coordinates else ()
    names = [*filter(None, map(source.find, known)), *named_as_coordinates(source.names)]
    return {name: "text" for name in names if name not in source.unreadable}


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


def identifier_columns(source: Source, training: Training | None = None) -> list[str]:
    """What a row is known by, whether or not a model reads it."""
    found = [source.find(name) for name in training.identifiers] if training else []
    labels = labels_among(source.names, list(filter(None, found)))
    ranks = {"parcel": 0, "id": 1, "deal": 2, "address": 3}
    names = sorted(
        (n for n in labels if labels[n] in ranks),
        key=lambda n: (ranks[labels[n]], "addr" not in n.lower()),
    )
    return [name for name in dict.fromkeys(names) if name not in source.unreadable][
        :MOST_IDENTIFIERS
    ]


def as_written(table: Table, names: list[str], positions: set[int]) -> dict[int, dict[str, str]]:
    """Some cells as the table spells them, such as with their leading zeros. Only their partitions are read again."""
    cells = {}
    for part in table.partitions:
        if inside := [row for row in positions if 0 <= row - part.start < part.rows]:
            frame = unmixed(part.untyped.load(names).frame[[row - part.start for row in inside]])
            for row, values in zip(inside, frame.iter_rows(named=True), strict=True):
                cells[row] = {name: _spelled(values[name]) for name in names}
    return cells


def _spelled(value: Any) -> str:
    """A workbook holds every number as a float."""
    return (
        "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value).strip()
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
