"""A table together with its target, as a loop over frames that any worker can run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.features.split import ROW, sampled
from ridgepole.tables import Partition, Table, open_table
from ridgepole.workers import Workers

Result = TypeVar("Result")
SAMPLE_CELLS = 3_000_000  # 24 MB as numbers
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


def named_partitions(table: Table, renames: Mapping[str, str], target: pl.Series | None = None) -> list[NamedPartition]:
    if target is not None and len(target) != table.rows:
        raise RidgepoleError(f"The table has {table.rows:,} rows, but the target has {len(target):,} values.")
    return [
        NamedPartition(part, renames, () if target is None else (target.slice(part.start, part.rows),))
        for part in table.partitions
    ]


def target_values(values: Any, name: str) -> pl.Series:
    """A target given apart from the table, shaped (n,) or (n, 1), read as a table's column would be."""
    nested = np.ndim(values) == 2 if not hasattr(values, "shape") else len(values.shape) == 2
    source = open_table(values if nested else {name: values})
    if len(source.names) != 1:
        raise RidgepoleError(f"The target must be one column, not {len(source.names)}.")
    with source.read({source.names[0]: "number"}) as table:
        return pl.concat([part.frame() for part in table.partitions]).to_series().alias(name)


def _usable(target: str, weight: str | None, frame: pl.DataFrame) -> pl.DataFrame:
    """The rows that have a target and, where there are weights, a weight other than zero."""
    if weight:
        frame = frame.filter(frame[weight].ne_missing(0))
    return frame.filter(frame[target].is_not_null()) if frame[target].has_nulls() else frame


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

    def __init__(
        self, table: Table, partitions: list[NamedPartition], target: str, workers: Workers, weight: str | None = None
    ) -> None:
        self.table, self.partitions, self.target, self.workers = table, partitions, target, workers
        self.usable = partial(_usable, target, weight)
        self.share = sample_share(table.rows, len(table.kinds))
        self.whole = False
        counts, samples = zip(*self.map(partial(_counted, self.share), "Surveying"), strict=True)
        self.count = sum(counts)
        self.sample: pl.DataFrame = pl.concat(samples, rechunk=True) if len(samples) > 1 else samples[0]
        self.whole = self.share == 1 and workers.client is None
        if self.sample.height < min(
            self.count, SAMPLE_ROWS // 5
        ):  # few rows have a target, so the sample must reach further
            self.share = min(1.0, SAMPLE_ROWS / self.count)
            self.sample = pl.concat(self.map(partial(sample_of, self.share), "Sampling"))

    def map(self, run: Callable[[pl.DataFrame], Result], stage: str = "") -> Iterator[Result]:
        if self.whole:
            return iter([run(self.sample)])
        return self.workers.map(chain(NamedPartition.frame, self.usable, run), self.partitions, stage)


def _counted(share: float, frame: pl.DataFrame) -> tuple[int, pl.DataFrame]:
    return frame.height, sample_of(share, frame)
