"""Temporary files, for the parts of a table that are too many to keep in memory."""

import atexit
import mmap
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.windows import OPEN_FILES_ARE_LOCKED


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
    if folder.exists():  # after an error, a thread may have a file open, which Windows keeps
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RidgepoleError(
            f"Cannot use a temporary file in {tempfile.tempdir or 'the temporary folder'}: "
            f"{error.strerror or error}.\n"
            "Free some space there, or set TMPDIR to a folder with more."
        ) from None


@dataclass(frozen=True)
class Spilled:
    """A typed frame on disk: its numbers as one bare array, then its other columns as Arrow IPC."""

    path: Path
    names: list[str]
    numbers: dict[str, bool]  # and whether each has gaps
    rows: int

    def load(self) -> pl.DataFrame:
        with disk_errors(), open(self.path, "rb") as stream:
            block = _leading_numbers(stream, len(self.numbers) * self.rows)
            block = block.reshape(len(self.numbers), self.rows)
            stream.seek(block.nbytes)
            has_others = len(self.numbers) < len(self.names)
            others = pl.read_ipc(stream.read()).get_columns() if has_others else []
        columns = {column.name: column for column in others}
        for (name, gaps), values in zip(self.numbers.items(), block, strict=True):
            columns[name] = pl.Series(name, values, nan_to_null=gaps)
        return pl.DataFrame({name: columns[name] for name in self.names})


def _leading_numbers(stream: BinaryIO, count: int) -> np.ndarray:
    """They are mapped, to save a copy, where a file can be removed while a frame still uses it."""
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
            written = pl.DataFrame(others).write_ipc(None, compression="uncompressed")
            stream.write(written.getbuffer())
    has_gaps = {column.name: column.has_nulls() for column in numbers}
    return Spilled(path, frame.columns, has_gaps, frame.height)
