"""A table that has been read: typed columns, in partitions."""

import warnings
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, Self

import polars as pl

from ridgepole.tables.options import Convention, Kind
from ridgepole.tables.scratch import Scratch, Spilled
from ridgepole.tables.tally import Seen
from ridgepole.tables.values.columns import unmixed
from ridgepole.tables.values.rule import DTYPES, Rule
from ridgepole.tables.values.survey import survey
from ridgepole.tables.words import counted, quoted

if TYPE_CHECKING:
    from ridgepole.tables.source import Source


@dataclass
class Cells:
    """Untyped rows. `skipped` counts the rows left out, by what they were."""

    frame: pl.DataFrame
    skipped: dict[str, int] = field(default_factory=dict)
    parsed: Collection[str] = ()  # the columns whose text was parsed on the way, as plain decimals


class UntypedPartition(Protocol):
    """A run of a source's rows that can be loaded by itself, on any thread."""

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        """The named columns, or all. Those in `numeric` may come as numbers instead of text."""

    def place(self, row: int) -> str:
        """Where a loaded row is, for a message."""


@dataclass(frozen=True)
class Partition:
    """Rows `start` to `start + rows` of a table."""

    start: int
    rows: int
    untyped: UntypedPartition
    rules: Mapping[str, Rule]
    date_format: str | None
    stored: pl.DataFrame | Spilled | None = None  # None: typed afresh each time, wherever that runs
    blank: Sequence[str] = ()  # empty columns, which were stored before their kind was known
    scratch: Scratch | None = None  # keeps its file, since a partition can outlive its table

    def frame(self) -> pl.DataFrame:
        """The columns that were read: Float64, Datetime("us") or String, with null for missing."""
        if self.stored is None:
            return self._typed_afresh()
        frame = self.stored.load() if isinstance(self.stored, Spilled) else self.stored
        if self.blank:
            return frame.cast({name: DTYPES[self.rules[name].kind] for name in self.blank})
        return frame

    def _typed_afresh(self) -> pl.DataFrame:
        wanted = {name: rule.wanted for name, rule in self.rules.items()}
        numeric = {name for name, kind in wanted.items() if kind == "number"}
        columns = survey(self.untyped.load(list(wanted), numeric).frame, wanted, self.date_format)
        return pl.DataFrame(
            {name: columns[name].convert(rule) for name, rule in self.rules.items()}
        )

    def original(self) -> pl.DataFrame:
        """Every column of the same rows, as the source holds them, but each of one type."""
        return unmixed(self.untyped.load().frame)


@dataclass
class Table:
    """Close it, or use it in a `with`, to remove its temporary files."""

    source: "Source"
    rows: int
    kinds: dict[str, Kind]
    notes: list[str]
    partitions: list[Partition]
    scratch: Scratch = field(repr=False)
    # By column: the words among its numbers or dates, which were read as gaps.
    strays: dict[str, Seen] = field(default_factory=dict)
    convention: Convention = field(default_factory=Convention)

    def place(self, row: int) -> str:
        """Where a row, counted from 0, is in the source."""
        begun = bisect_right(self.partitions, row, key=lambda partition: partition.start)
        partition = self.partitions[begun - 1]
        return partition.untyped.place(int(row) - partition.start)

    def place_within(self, row: int) -> str:
        """`place`, without the source's name."""
        return self.place(row).removeprefix(self.source.name).lstrip(",/\\ ")

    def warn_of_strays(self, stacklevel: int) -> None:
        """For a caller whose answer has no notes to say so in."""
        for name, seen in self.strays.items():
            cells = f"{counted(seen.cells, 'cell')} such as {quoted(seen.text)}"
            where = f"{self.place(seen.row)}, column {quoted(name)}"
            warnings.warn(f"{where}: {cells} read as missing.", stacklevel=stacklevel)

    def close(self) -> None:
        """Remove the temporary files. Partitions that were in them cannot be used afterwards."""
        self.scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
