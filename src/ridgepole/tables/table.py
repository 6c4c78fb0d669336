"""A table that has been read: typed columns, in partitions."""

import atexit
import mmap
import shutil
import tempfile
import warnings
import weakref
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Protocol, Self

import numpy as np
import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables.options import Convention, Kind
from ridgepole.tables.tally import Seen
from ridgepole.tables.values.columns import unmixed
from ridgepole.tables.values.rule import DTYPES, Rule
from ridgepole.tables.values.survey import survey
from ridgepole.tables.words import counted, quoted
from ridgepole.windows import OPEN_FILES_ARE_LOCKED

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


class Scratch:
    """A temporary folder that is made when first needed, and removed with its owner."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._files = 0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Scratch, ()  # a copy does not own the folder

    def new_file(self) -> Path:
        if self._folder is None:
            with disk_errors():
                self._folder = Path(tempfile.mkdtemp(prefix="ridgepole-"))
            self._remove = weakref.finalize(self, _remove_folder, self._folder)
        self._files += 1
        return self._folder / str(self._files)

    def close(self) -> None:
        if self._folder is not None:
            self._remove()


def _remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # after an error, a thread may still have a file open, and then Windows keeps it
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RidgepoleError(
            f"Cannot use a temporary file in {tempfile.tempdir or 'the temporary folder'}: "
            f"{error.strerror or error}.\nFree some space there, or set TMPDIR to a folder with more."
        ) from None


@dataclass(frozen=True)
class Spilled:
    """A typed frame on disk. Its numbers are one bare array, and its other columns follow as Arrow IPC."""

    path: Path
    names: list[str]
    numbers: dict[str, bool]  # and whether each has gaps
    rows: int

    def load(self) -> pl.DataFrame:
        with disk_errors(), open(self.path, "rb") as stream:
            block = _leading_numbers(stream, len(self.numbers) * self.rows)
            block = block.reshape(len(self.numbers), self.rows)
            stream.seek(block.nbytes)
            others = pl.read_ipc(stream.read()).get_columns() if len(self.numbers) < len(self.names) else []
        columns = {column.name: column for column in others}
        for (name, gaps), values in zip(self.numbers.items(), block, strict=True):
            columns[name] = pl.Series(name, values, nan_to_null=gaps)
        return pl.DataFrame({name: columns[name] for name in self.names})


def _leading_numbers(stream: BinaryIO, count: int) -> np.ndarray:
    """Mapped, which saves a copy, but only where the file can be removed while a frame still uses them."""
    if OPEN_FILES_ARE_LOCKED or not count:
        return np.fromfile(stream, np.float64, count)
    mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(mapped, np.float64, count)


def spill(frame: pl.DataFrame, path: Path) -> Spilled:
    columns = frame.get_columns()
    numbers = [column for column in columns if column.dtype == pl.Float64]
    with disk_errors(), open(path, "wb") as stream:
        stream.writelines(column.to_numpy().data for column in numbers)
        if others := {column.name: column for column in columns if column.dtype != pl.Float64}:
            stream.write(pl.DataFrame(others).write_ipc(None, compression="uncompressed").getbuffer())
    return Spilled(path, frame.columns, {column.name: column.has_nulls() for column in numbers}, frame.height)


@dataclass(frozen=True)
class Partition:
    """Rows `start` to `start + rows` of a table."""

    start: int
    rows: int
    untyped: UntypedPartition
    rules: Mapping[str, Rule]
    date_format: str | None
    stored: pl.DataFrame | Spilled | None = None  # None: typed afresh each time, wherever that runs
    blank: Sequence[str] = ()  # stored before their kind was known
    scratch: Scratch | None = None  # a part outlives its table

    def frame(self) -> pl.DataFrame:
        """The columns that were read: Float64, Datetime("us") or String, with null for missing."""
        if self.stored is None:
            kinds = {name: rule.wanted for name, rule in self.rules.items()}
            cells = self.untyped.load(list(kinds), {name for name in kinds if kinds[name] == "number"})
            columns = survey(cells.frame, kinds, self.date_format)
            return pl.DataFrame({name: columns[name].convert(rule) for name, rule in self.rules.items()})
        frame = self.stored.load() if isinstance(self.stored, Spilled) else self.stored
        return frame.cast({n: DTYPES[self.rules[n].kind] for n in self.blank}) if self.blank else frame

    def original(self) -> pl.DataFrame:
        """Every column of the same rows, as the source holds them, but each of one type."""
        return unmixed(self.untyped.load().frame)


@dataclass
class Table:
    source: "Source"
    rows: int
    kinds: dict[str, Kind]
    notes: list[str]
    partitions: list[Partition]
    scratch: Scratch = field(repr=False)
    strays: dict[str, Seen] = field(default_factory=dict)  # by column: words among its numbers or dates, read as gaps
    convention: Convention = field(default_factory=Convention)

    def place(self, row: int) -> str:
        """Where a row, counted from 0, is in the source."""
        partition = self.partitions[bisect_right(self.partitions, row, key=lambda partition: partition.start) - 1]
        return partition.untyped.place(int(row) - partition.start)

    def place_within(self, row: int) -> str:
        """`place`, without the source's name."""
        return self.place(row).removeprefix(self.source.name).lstrip(",/\\ ")

    def warn_of_strays(self, stacklevel: int) -> None:
        """For a caller whose answer has no notes to say so in."""
        for name, seen in self.strays.items():
            cells = f"{counted(seen.cells, 'cell')} such as {quoted(seen.text)}"
            warnings.warn(
                f"{self.place(seen.row)}, column {quoted(name)}: {cells} read as missing.", stacklevel=stacklevel
            )

    def close(self) -> None:
        """Remove the temporary files. Parts that were kept in them cannot be used afterwards."""
        self.scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
