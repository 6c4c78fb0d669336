"""A table together with its target, as a loop over frames that any worker can run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Message, RidgepoleError
from ridgepole.features.splitting.sides import ROW, sampled
from ridgepole.features.where import Where
from ridgepole.tables import Partition, Table, open_table
from ridgepole.tables.words import counted, quoted
from ridgepole.workers import Workers

Result = TypeVar("Result")
SAMPLE_CELLS = 3_000_000  # 24 MB as numbers
SAMPLE_ROWS = 5000  # at least, however wide the table is
FEW_STRAYS = 0.1  # of the rows, whose target may be a word such as "on request"


@dataclass(frozen=True)
class NamedPartition:
    """A partition under the model's own column names, with each row's position in `ROW`."""

    source: Partition
    renames: Mapping[str, str] = field(default_factory=dict)  # the table's name → the model's
    given: tuple[Any, ...] = ()  # columns from outside the table: Series, or literals

    def frame(self) -> pl.DataFrame:
        frame = self.source.frame()
        if any(theirs != ours for theirs, ours in self.renames.items()):
            frame = frame.rename(dict(self.renames))
        rows = pl.Series(ROW, np.arange(self.source.start, self.source.start + self.source.rows))
        frame = pl.DataFrame([*frame.get_columns(), rows])
        return frame.with_columns(self.given) if self.given else frame


def named_partitions(
    table: Table,
    renames: Mapping[str, str],
    target: pl.Series | None = None,
    weights: pl.Series | None = None,
) -> list[NamedPartition]:
    """`target` and `weights` are columns that were given apart from the table."""
    if target is not None and len(target) != table.rows:
        raise RidgepoleError(
            f"The table has {table.rows:,} rows, but the target has {len(target):,} values."
        )
    apart = [column for column in (target, weights) if column is not None]
    partitions = []
    for part in table.partitions:
        given = tuple(column.slice(part.start, part.rows) for column in apart)
        partitions.append(NamedPartition(part, renames, given))
    return partitions


def target_values(values: Any, name: str) -> pl.Series:
    """A target that is given apart, shaped (n,) or (n, 1), read as a table's column would be."""
    dimensions = len(values.shape) if hasattr(values, "shape") else np.ndim(values)
    source = open_table(values if dimensions == 2 else {name: values})
    if len(source.names) != 1:
        raise RidgepoleError(f"The target must be one column, not {len(source.names)}.")
    with source.read({source.names[0]: "number"}) as table:
        _refuse_words(table, source.names[0])
        return pl.concat([part.frame() for part in table.partitions]).to_series().alias(name)


def _refuse_words(table: Table, target: str) -> None:
    strays = table.strays.get(target)
    if strays and strays.cells > max(1, FEW_STRAYS * table.rows):
        raise RidgepoleError(
            f"{table.place(strays.row)}, column {quoted(target)}: {quoted(strays.text)} is not a "
            f"number, and {strays.cells:,} of {table.rows:,} such targets are too many to skip.\n"
            "Fix the cells, or empty them."
        )


@dataclass(frozen=True)
class RowFilter:
    """Keeps a frame's rows that can be learned from or tested on."""

    target: str
    weight: str | None = None
    where: Where | None = None
    token: float | None = None  # a price up to this is no price

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        usable, _ = self.counting(frame)
        return usable

    def counting(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """The usable rows, and how many were skipped for each of three reasons.

        Those are not meeting `where`, having no target or no weight, and having a token price.
        """
        met = self.where(frame) if self.where else frame
        filled = met.filter(met[self.weight].ne_missing(0)) if self.weight else met
        if filled[self.target].has_nulls():
            filled = filled.filter(filled[self.target].is_not_null())
        real = filled if self.token is None else filled.filter(filled[self.target] > self.token)
        return real, -np.diff([frame.height, met.height, filled.height, real.height])

    def withheld(self) -> "RowFilter":
        """A filter for notes that are saved with a model. It hides `where`, and cannot be run."""
        return replace(self, where=self.where and self.where.withheld())

    @property
    def no_real_target(self) -> str:
        """What a row with a token price has."""
        return f"no real {self.target}: {self.token or 0:,.10g} or less"

    def notes(self, skipped: Array) -> list[str]:
        """A sentence for each reason that rows were skipped for, from what `counting` gave."""
        unmet, unfilled, tokens = skipped.tolist()
        notes: list[str] = []
        if unmet and self.where:
            skipping = f"Skipped {counted(unmet, 'row')} not meeting "
            notes.append(Message(skipping, self.where.option, "."))
        if unfilled:
            or_weight = " or no weight" if self.weight else ""
            notes.append(f"Skipped {counted(unfilled, 'row')} with no target{or_weight}.")
        if tokens:
            notes.append(f"Skipped {counted(tokens, 'row')} with {self.no_real_target}.")
        return notes


def chain(*steps: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A function that runs the steps one after another, and that can be sent to a worker."""
    return partial(_run_steps, steps)


def _run_steps(steps: tuple[Callable[[Any], Any], ...], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def own_copy(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows with their own copy of their text.

    Rows that are picked from a frame still point into all of its text, and keep that in memory.
    """
    return rows.with_columns(pl.col(pl.String) + "") if pl.String in rows.dtypes else rows


def sample_share(rows: int, columns: int) -> float:
    """The share of a table's rows that are kept in memory."""
    return min(1.0, max(SAMPLE_CELLS // (columns + 1), SAMPLE_ROWS) / rows)


def sample_of(share: float, frame: pl.DataFrame) -> pl.DataFrame:
    return frame if share >= 1 else own_copy(frame.filter(sampled(frame[ROW].to_numpy(), share)))


class Labelled:
    """A table's usable rows, and a `sample` of them, which is all unless the table is large."""

    def __init__(
        self, table: Table, partitions: list[NamedPartition], usable: RowFilter, workers: Workers
    ) -> None:
        self.table = table
        self.partitions = partitions
        self.usable = usable
        self.workers = workers
        self.target = usable.target
        self.share = sample_share(table.rows, len(table.kinds.keys() - {usable.weight}))
        self.whole = self.share == 1 and workers.client is None  # the sample serves for every pass

        survey = chain(NamedPartition.frame, partial(_surveyed, usable, self.share))
        skipped, samples = zip(*workers.map(survey, partitions, "Surveying"), strict=True)
        self.skipped: Array = np.sum(skipped, axis=0)
        self.count = table.rows - int(self.skipped.sum())
        self.sample: pl.DataFrame = pl.concat(samples, rechunk=True) if samples[1:] else samples[0]
        if self.sample.height < min(self.count, SAMPLE_ROWS // 5):
            # Few rows are usable, so take a larger share of them.
            self.share = min(1.0, SAMPLE_ROWS / self.count)
            self.sample = pl.concat(self.map(partial(sample_of, self.share), "Sampling"))

    def require(self, fewest: int) -> None:
        """Checks that the target is no column of words, and that there are this many rows."""
        table_names = {ours: theirs for theirs, ours in self.partitions[0].renames.items()}
        _refuse_words(self.table, table_names.get(self.target, self.target))
        if self.count >= fewest:
            return
        unmet, _, tokens = self.skipped
        reasons = self.usable.notes(np.array([unmet, 0, tokens]))
        rows = "only one row (1 sample)" if self.count else "no row"
        raise RidgepoleError(
            f'{self.table.source.name} has {rows} with a value of "{self.target}".',
            " Training needs at least 2." if fewest > 1 else "",
            *(Message(" ", reason) for reason in reasons),
        )

    def map(self, run: Callable[[pl.DataFrame], Result], stage: str = "") -> Iterator[Result]:
        """One result for each frame of usable rows, in order. `stage` labels the progress bar."""
        if self.whole:
            return iter([run(self.sample)])
        steps = chain(NamedPartition.frame, self.usable, run)
        return self.workers.map(steps, self.partitions, stage)


def _surveyed(usable: RowFilter, share: float, frame: pl.DataFrame) -> tuple[Array, pl.DataFrame]:
    frame, skipped = usable.counting(frame)
    return skipped, sample_of(share, frame)
