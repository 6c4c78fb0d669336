"""From whatever the user names as a table to its Source."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ridgepole.errors import RidgepoleError, UsageError, suggestion
from ridgepole.forked import fork_safe
from ridgepole.tables.formats.folder import open_folder
from ridgepole.tables.formats.frames import open_frame
from ridgepole.tables.formats.parquet import open_parquet
from ridgepole.tables.formats.streams import BLOCK, blocks, opened, store
from ridgepole.tables.formats.text.opening import open_text
from ridgepole.tables.options import Kind, ReadOptions
from ridgepole.tables.scratch import Scratch
from ridgepole.tables.source import Source
from ridgepole.tables.values.columns import EXACT_INTEGERS
from ridgepole.tables.words import quoted

BOSTON = Path(__file__).parent.parent / "data" / "boston.csv"
MICROSECONDS_A_DAY = 86_400_000_000

# How each format's files begin.
_ZIP = b"PK\x03\x04"
_XLS = b"\xd0\xcf\x11\xe0"
_PARQUET = b"PAR1\x15"
_GZIP = b"\x1f\x8b"


def open_table(
    source: Any,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    expect: Sequence[str] = (),
    stream_name: str = "The stream",
) -> Source:
    """Find a table's layout. The names to `expect` help to find its header, separator and sheet."""
    if isinstance(source, Source):
        return source
    if hasattr(source, "read") and not hasattr(source, "columns") and not hasattr(source, "index"):
        return _open_stream(stream_name, source, options, expect)
    if not isinstance(source, str | os.PathLike):
        return open_frame(source, options)
    if source == "-":
        return _open_stream("standard input", _standard_input(), options, expect)
    name = os.fsdecode(source)
    is_boston = source == "boston" and not os.path.isfile(name)
    path = BOSTON if is_boston else _existing_path(name)
    if path.is_dir():
        found = open_folder(name, path, expect, partial(_open_file, options))
    elif path.is_file():
        found = _open_file(options, name, path, expect)
    else:  # a pipe can be read only once
        with opened(name, path) as stream:
            return _open_stream(name, stream, options, expect)
    found.path = path
    return found


def _standard_input() -> Any:
    if sys.stdin is None or sys.stdin.isatty():
        raise RidgepoleError('"-" reads a table from standard input, but nothing is piped to it.')
    return getattr(sys.stdin, "buffer", sys.stdin)


def _existing_path(name: str) -> Path:
    path = Path(os.path.expanduser(name))
    if name and os.path.exists(path):
        return path.absolute()
    can_list = os.path.isdir(path.parent) and os.access(path.parent, os.R_OK)
    near = suggestion(path.name, os.listdir(path.parent) if can_list else [])
    raise RidgepoleError(f"There is no file {quoted(name) if len(name) < 2 else name}.{near}")


def _open_stream(name: str, stream: Any, options: ReadOptions, expect: Sequence[str]) -> Source:
    keeper = Scratch()
    pieces = iter(lambda: stream.read(BLOCK) or None, None)
    file = store((piece.encode() if isinstance(piece, str) else piece for piece in pieces), keeper)
    return _open_file(options, name, file, expect, keeper)


def _open_file(
    options: ReadOptions,
    name: str,
    file: Path | bytes,
    expect: Sequence[str],
    keeper: Scratch | None = None,
) -> Source:
    """The first bytes tell the format, since a file's ending is often wrong."""
    with opened(name, file) as stream:
        start = stream.read(8)
    if start.startswith((_ZIP, _XLS)):
        from ridgepole.tables.formats.workbooks.opening import open_workbook

        return open_workbook(name, file, options, expect)
    if start.startswith(_PARQUET):
        if keeper:  # its temporary file would not last as long as the partitions
            file = b"".join(blocks(name, file, zipped=False))
        return open_parquet(name, file, options)
    return open_text(name, file, start.startswith(_GZIP), options, expect, keeper)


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
    """A file or frame as columns of Int64, Float64, Date, Datetime or String. A gap is null."""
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
        frames = [partition.frame() for partition in table.partitions]
        return _narrowed(pl.concat(frames, rechunk=False))


def _narrowed(frame: pl.DataFrame) -> pl.DataFrame:
    """Whole numbers as Int64, and dates with no time as Date."""
    tests = []
    casts = []
    for at, column in enumerate(frame.get_columns()):
        value = pl.nth(at)
        if column.dtype == pl.Float64 and not (column[0] or 0) % 1:
            tests.append((value.floor() == value).all() & (value.abs().max() <= EXACT_INTEGERS))
            casts.append(value.cast(pl.Int64, strict=False))
        elif column.dtype == pl.Datetime:
            at_midnight = value.to_physical() % MICROSECONDS_A_DAY == 0
            tests.append(at_midnight.all() & value.is_not_null().any())
            casts.append(value.cast(pl.Date))
    if not tests:
        return frame
    passed = frame.select(test.alias(str(at)) for at, test in enumerate(tests)).row(0)
    return frame.with_columns(cast for cast, fits in zip(casts, passed, strict=True) if fits)
