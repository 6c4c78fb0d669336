"""Writing CSV and TSV that a spreadsheet opens correctly and safely."""

import codecs
import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import polars as pl

from ridgepole.tables.source import Source
from ridgepole.tables.values.columns import is_mixed
from ridgepole.tables.values.numbers import spell_number
from ridgepole.tables.values.shapes import as_text, nameless
from ridgepole.tables.words import plain_form

MOVE_BYTES = 1 << 24  # at a time, to make room for a byte-order mark
_FORMULA = r"^[\t\r]|^\s*[=+\-@]"


def print_csv(frames: Iterable[pl.DataFrame], source: Source | None) -> None:
    sys.stdout.flush()
    binary = getattr(sys.stdout, "buffer", None)
    for block in _blocks(frames, source, tabs=False):
        if binary:
            binary.write(block)
        else:
            sys.stdout.write(block.decode())
    sys.stdout.flush()


def write_text(
    frames: Iterable[pl.DataFrame], source: Source | None, name: str, stream: BinaryIO
) -> None:
    """The ending of the file's `name` says whether it has tabs, and whether it is packed."""
    blocks = _blocks(frames, source, tabs=name.removesuffix(".gz").endswith((".tsv", ".tab")))
    if name.endswith(".gz"):
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed:
            packed.writelines(blocks)
        return
    for block in blocks:
        if not block.isascii():
            _insert_byte_order_mark(stream)
            stream.write(block)
            break
        stream.write(block)
    stream.writelines(blocks)


def _insert_byte_order_mark(stream: BinaryIO) -> None:
    """Excel needs one to show text beyond ASCII. What is written already moves up for it."""
    if not stream.readable():  # a pipe gets no mark, like standard output
        return
    for end in range(stream.tell(), 0, -MOVE_BYTES):
        start = stream.seek(max(end - MOVE_BYTES, 0))
        earlier = stream.read(end - start)
        stream.seek(start + len(codecs.BOM_UTF8))
        stream.write(earlier)
    stream.seek(0)
    stream.write(codecs.BOM_UTF8)
    stream.seek(0, os.SEEK_END)


def _blocks(frames: Iterable[pl.DataFrame], source: Source | None, tabs: bool) -> Iterator[bytes]:
    """The header, and then each frame's rows."""
    sep = ";" if source and source.sep == ";" else ","
    if tabs:
        sep = "\t"
    comma = bool(source and source.sep and _has_decimal_comma(source))
    for index, frame in enumerate(frames):
        if not index:
            names = _defused(pl.Series(frame.columns, dtype=pl.String))
            header = pl.DataFrame([names.to_list()], orient="row")
            yield header.write_csv(include_header=False, separator=sep).encode()
        cells = {str(at): _for_csv(nameless(column)) for at, column in enumerate(frame)}
        block = io.BytesIO()
        pl.DataFrame(cells).write_csv(
            block, include_header=False, separator=sep, decimal_comma=comma
        )
        yield block.getvalue()


def _has_decimal_comma(source: Source) -> bool:
    if source.options.decimal:
        return source.options.decimal == ","
    if marks := set(source.habits({}).marks.values()):
        return marks == {","}
    return source.sep == ";" and any("," in "".join(row) for row in source.sample)


def _for_csv(column: pl.Series) -> pl.Series:
    if is_mixed(column.dtype):
        return _defused(column.struct.field("text"))
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date):
        return column
    return _defused(column if column.dtype == pl.String else as_text(column))


def _defused(texts: pl.Series) -> pl.Series:
    """With a leading ' on text that a spreadsheet would run. Numbers and dashes are left alone."""
    risky = texts.filter(texts.str.contains(_FORMULA))
    if not len(risky):
        return texts
    risky = risky.filter(~risky.str.contains(r"^\s*[-+][0-9.,]*$|^-+$"))
    formulas = [text for text in risky.unique() if not spell_number(plain_form(text))]
    return texts.replace(formulas, ["'" + text for text in formulas]) if formulas else texts
