"""From whatever the user names as a table to its Source."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ridgepole.errors import RidgepoleError, UsageError, suggestion
from ridgepole.forked import fork_safe
from ridgepole.tables.folder import open_folder
from ridgepole.tables.frames import open_frame
from ridgepole.tables.options import Kind, ReadOptions
from ridgepole.tables.parquet import open_parquet
from ridgepole.tables.records import opened
from ridgepole.tables.source import Source
from ridgepole.tables.table import Scratch
from ridgepole.tables.text import BLOCK, blocks, open_text, store
from ridgepole.tables.values.columns import EXACT_INTEGERS
from ridgepole.tables.words import quoted

BOSTON = Path(__file__).parent.parent / "data" / "boston.csv"


def open_table(source: Any, options: ReadOptions = ReadOptions(), *, expect: Sequence[str] = (), stream_name: str = "The stream") -> Source:  # noqa: B008
    """Find a table's layout. `expect`, the names hoped for, helps to find the header, separator and sheet."""
    if isinstance(source, Source):
        return source
    if hasattr(source, "read") and not hasattr(source, "columns") and not hasattr(source, "index"):
        return _open_stream(stream_name, source, options, expect)
    if not isinstance(source, str | os.PathLike):
        return open_frame(source, options)
    name = os.fsdecode(source)
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise RidgepoleError('"-" reads a table from standard input, but nothing is piped to it.')
        return _open_stream("standard input", getattr(sys.stdin, "buffer", sys.stdin), options, expect)
    path = BOSTON if source == "boston" and not os.path.isfile(name) else Path(os.path.expanduser(name))
    if not name or not os.path.exists(path):
        near = os.listdir(path.parent) if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK) else []
        raise RidgepoleError(
            f"There is no file {quoted(name) if len(name) < 2 else name}.{suggestion(path.name, near)}"
        )
    path = path.absolute()
    if path.is_dir():
        found = open_folder(name, path, expect, lambda part, file, names: _open_file(part, file, options, names))
    elif path.is_file():
        found = _open_file(name, path, options, expect)
    else:  # a pipe can be read only once
        with opened(name, path) as stream:
            return _open_stream(name, stream, options, expect)
    found.path = path
    return found


def _open_stream(name: str, stream: Any, options: ReadOptions, expect: Sequence[str]) -> Source:
    keeper = Scratch()
    byte_blocks = iter(lambda: stream.read(BLOCK) or None, None)
    file = store((block.encode() if isinstance(block, str) else block for block in byte_blocks), keeper)
    return _open_file(name, file, options, expect, keeper)


def _open_file(
    name: str, file: Path | bytes, options: ReadOptions, expect: Sequence[str], keeper: Scratch | None = None
) -> Source:
    """The first bytes tell the format: a file's ending is often wrong."""
    with opened(name, file) as stream:
        magic = stream.read(8)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from ridgepole.tables.workbook import open_workbook

        return open_workbook(name, file, options, expect)
    if magic.startswith(b"PAR1\x15"):
        return open_parquet(name, b"".join(blocks(name, file, False)) if keeper else file, options)
    return open_text(name, file, magic.startswith(b"\x1f\x8b"), options, expect, keeper)


@fork_safe
def read_table(
    source: Any,
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
) -> pl.DataFrame:
    """A file or frame as typed columns: Int64, Float64, Date, Datetime or String, with null for missing."""
    stated: dict[Kind, list[str]] = {
        "text": [categorical] if isinstance(categorical, str) else list(categorical),
        "number": [numeric] if isinstance(numeric, str) else list(numeric),
    }
    options = ReadOptions(encoding, sep, decimal, date_format, header, sheet)
    found = open_table(source, options, expect=stated["text"] + stated["number"])
    kinds: dict[str, Kind | None] = dict.fromkeys(found.names)
    for kind, names in stated.items():
        for name in map(found.require, names):
            if kinds[name] not in (None, kind):
                raise UsageError(f"Column {quoted(name)} cannot be both categorical and numeric.")
            kinds[name] = kind
    with replace(found, in_memory=True).read(kinds) as table:
        table.warn_of_strays(stacklevel=4)
        return _narrowed(pl.concat([partition.frame() for partition in table.partitions], rechunk=False))


def _narrowed(frame: pl.DataFrame) -> pl.DataFrame:
    """Whole numbers as Int64, and dates with no time as Date."""
    tests, narrow = {}, {}
    for at, column in enumerate(frame.get_columns()):
        value = pl.nth(at)
        if column.dtype == pl.Float64 and not (column[0] or 0) % 1:
            whole = (value.floor() == value).all() & (value.abs().max() <= EXACT_INTEGERS)
            tests[column.name], narrow[column.name] = whole, value.cast(pl.Int64, strict=False)
        elif column.dtype == pl.Datetime:
            whole = (value.to_physical() % 86_400_000_000 == 0).all() & value.is_not_null().any()
            tests[column.name], narrow[column.name] = whole, value.cast(pl.Date)
    fits = frame.select(test.alias(str(at)) for at, test in enumerate(tests.values())).row(0) if tests else ()
    return frame.with_columns(cast for cast, fit in zip(narrow.values(), fits, strict=True) if fit)
