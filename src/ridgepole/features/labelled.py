"""A table together with its target, as a loop over frames that any worker can run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.split import ROW, sampled
from ridgepole.features.where import Where
from ridgepole.tables import Partition, Table, open_table
from ridgepole.tables.words import counted, quoted
from ridgepole.workers import Workers

Result = TypeVar("Result")
SAMPLE_CELLS = 3_000_000  # 24 MB as numbers
FEW_STRAYS = 0.1  # of the rows, whose target may be a word such as "on request"
SAMPLE_ROWS = 5000  # however wide the table is


@dataclass(frozen=True)
class NamedPartition:
    """A partition under the model's own column names, with each row's position and any columns given apart."""

    source: Partition
    renames: Mapping[str, str] = field(default_factory=dict)  # the table's name → the model's
    given: tuple[Any, ...] = ()  # Series, or literals

    def frame(self) -> pl.DataFrame:
        frame = self.source.frame()
        frame = frame.rename(dict(self.renames)) if any(a != b for a, b in self.renames.items()) else frame
        rows = pl.Series(ROW, np.arange(self.source.start, self.source.start + self.source.rows))
        frame = pl.DataFrame([*frame.get_columns(), rows])
        return frame.with_columns(self.given) if self.given else frame


def named_partitions(
    table: Table, renames: Mapping[str, str], target: pl.Series | None = None, weights: pl.Series | None = None
) -> list[NamedPartition]:
    """`target` and `weights` are columns that were given apart from the table."""
    if target is not None and len(target) != table.rows:
        raise RidgepoleError(f"The table has {table.rows:,} rows, but the target has {len(target):,} values.")
    apart = [column for column in (target, weights) if column is not None]
    return [
        NamedPartition(part, renames, tuple(column.slice(part.start, part.rows) for column in apart))
        for part in table.partitions
    ]


def target_values(values: Any, name: str) -> pl.Series:
    """A target given apart from the table, shaped (n,) or (n, 1), read as a table's column would be."""
    nested = np.ndim(values) == 2 if not hasattr(values, "shape") else len(values.shape) == 2
    source = open_table(values if nested else {name: values})
    if len(source.names) != 1:
        raise RidgepoleError(f"The target must be one column, not {len(source.names)}.")
    with source.read({source.names[0]: "number"}) as table:
        _refuse_words(table, source.names[0])
        return pl.concat([part.frame() for part in table.partitions]).to_series().alias(name)


def _refuse_words(table: Table, target: str) -> None:
    if (strays := table.strays.get(target)) and strays.cells > max(1, FEW_STRAYS * table.rows):
        raise RidgepoleError(
            f"{table.place(strays.row)}, column {quoted(target)}: {quoted(strays.text)} is not a number, and "
            f"{strays.cells:,} of {table.rows:,} such targets are too many to skip.\nFix the cells, or empty them."
        )


@dataclass(frozen=True)
class RowFilter:
    """A frame → its rows that can be learned from or tested on."""

    target: str
    weight: str | None = None
    where: Where | None = None
    token: float | None = None  # a price up to this is no price

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        return self.counting(frame)[0]

    def counting(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """Also how many were skipped by `where`, for want of a target or a weight, and as tokens."""
        heights = [frame.height]
        frame = self.where(frame) if self.where else frame
        heights.append(frame.height)
        frame = frame.filter(frame[self.weight].ne_missing(0)) if self.weight else frame
        frame = frame.filter(frame[self.target].is_not_null()) if frame[self.target].has_nulls() else frame
        heights.append(frame.height)
        frame = frame if self.token is None else frame.filter(frame[self.target] > self.token)
        return frame, -np.diff([*heights, frame.height])

    def withheld(self) -> "RowFilter":
        """For notes that are saved with a model: it does not quote `where`, and cannot be applied."""
        return replace(self, where=self.where and self.where.withheld())

    def notes(self, skipped: Array) -> list[str]:
        reasons = (
            f"not meeting --where {self.where and self.where.condition}",
            f"with no target{' or no weight' if self.weight else ''}",
            f"with no real {self.target}: {self.token or 0:,.10g} or less",
        )
        return [f"Skipped {counted(n, 'row')} {why}." for n, why in zip(skipped.tolist(), reasons, strict=True) if n]


def chain(*steps: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The steps one after another, in a form that can be sent to a worker."""
    return partial(_run_steps, steps)


def _run_steps(steps: tuple[Callable[[Any], Any], ...], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def own_copy(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows picked from a frame still point into all of its text, and would keep that in memory."""
    return rows.with_columns(pl.col(pl.String) + "") if pl.String in rows.dtypes else rows


def sample_share(rows: int, columns: int) -> float:
    return min(1.0, max(SAMPLE_CELLS // (columns + 1), SAMPLE_ROWS) / rows)


def sample_of(share: float, frame: pl.DataFrame) -> pl.DataFrame:
    return frame if share >= 1 else own_copy(frame.filter(sampled(frame[ROW].to_numpy(), share)))


class Labelled:
    """A table's usable rows, and a sample of them that is the whole table unless that is large."""

    def __init__(self, table: Table, partitions: list[NamedPartition], usable: RowFilter, workers: Workers) -> None:
        self.table, self.partitions, self.usable, self.workers = table, partitions, usable, workers
        self.target = usable.target
        self.share = sample_share(table.rows, len(table.kinds.keys() - {usable.weight}))
        self.whole = False
        survey = chain(NamedPartition.frame, partial(_surveyed, usable, self.share))
        skipped, samples = zip(*workers.map(survey, partitions, "Surveying"), strict=True)
        self.skipped: Array = np.sum(skipped, axis=0)
        self.count = table.rows - int(self.skipped.sum())
        self.sample: pl.DataFrame = pl.concat(samples, rechunk=True) if len(samples) > 1 else samples[0]
        self.whole = self.share == 1 and workers.client is None
        if self.sample.height < min(self.count, SAMPLE_ROWS // 5):  # few rows are usable, so reach further
            self.share = min(1.0, SAMPLE_ROWS / self.count)
            self.sample = pl.concat(self.map(partial(sample_of, self.share), "Sampling"))

    def require(self, fewest: int) -> None:
        """That there are this many rows, and that the target is no column of words."""
        table, notes = self.table, "".join(f" {note}" for note in self.usable.notes(self.skipped * [1, 0, 1]))
        _refuse_words(
            table, {ours: own for own, ours in self.partitions[0].renames.items()}.get(self.target, self.target)
        )
        if self.count < fewest:
            rows, need = "only one row (1 sample)" if self.count else "no row", " Training needs at least 2."
            raise RidgepoleError(
                f'{table.source.name} has {rows} with a value of "{self.target}".{need if fewest > 1 else ""}{notes}'
            )

    def map(self, run: Callable[[pl.DataFrame], Result], stage: str = "") -> Iterator[Result]:
        if self.whole:
            return iter([run(self.sample)])
        return self.workers.map(chain(NamedPartition.frame, self.usable, run), self.partitions, stage)


def _surveyed(usable: RowFilter, share: float, frame: pl.DataFrame) -> tuple[Array, pl.DataFrame]:
    frame, skipped = usable.counting(frame)
    return skipped, sample_of(share, frame)
