"""Writing a table as CSV, xlsx or Parquet, so that the user's own cells come back as they were."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.files import PathLike, atomic_write
from ridgepole.tables.scratch import Scratch, disk_errors
from ridgepole.tables.source import Source
from ridgepole.tables.values.columns import unmixed
from ridgepole.tables.writing.text import print_csv, write_text
from ridgepole.tables.writing.typed import with_numbers
from ridgepole.tables.writing.workbook import write_workbook


def write_table(
    frames: Iterable[pl.DataFrame], path: PathLike | None, source: Source | None = None
) -> None:
    """Write to `path` in the format of its ending, or as CSV to stdout.

    `source` is the table that the rows came from, whose way of writing numbers is followed.
    """
    if path is None:
        print_csv(frames, source)
        return
    name = Path(path).name.lower()
    with atomic_write(path) as stream, closing(Scratch()) as scratch:
        if name.endswith(".xlsx"):
            write_workbook(with_numbers(frames, source, scratch), stream, scratch)
        elif name.endswith((".parquet", ".pq")):
            _write_parquet(with_numbers(frames, source, scratch), path, stream, scratch)
        else:
            write_text(frames, source, name, stream)


def beside(rows: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """The rows and the added columns. One of the rows' own that has such a name is renamed."""
    for name in added.columns:
        aside = name
        while aside in rows.columns:
            aside += " (input)"
        if aside != name:
            rows = rows.rename({name: aside})
    return rows.hstack(added)


def _write_parquet(
    frames: Iterable[pl.DataFrame], path: PathLike, stream: BinaryIO, scratch: Scratch
) -> None:
    """The frames wait on disk, since a column's type is known only when all have been seen."""
    scans = []
    for frame in frames:
        file = scratch.new_file()
        with disk_errors():
            unmixed(frame).write_ipc(file, compression="uncompressed")
        scans.append(pl.scan_ipc(file, glob=False))
    try:
        pl.concat(scans or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(stream)
    except pl.exceptions.PolarsError as error:
        raise RidgepoleError(f"Cannot write {path}: {error}") from None
