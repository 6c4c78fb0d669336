"""A run of a text file's lines, split into cells."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.tables.formats.grid.layout import FileLayout
from ridgepole.tables.formats.streams import BLOCK, opened
from ridgepole.tables.formats.text.encoding import not_encoded
from ridgepole.tables.formats.text.lines import (
    has_leading_zero,
    is_well_quoted,
    split_lines,
    unix_lines,
    whole_records,
)
from ridgepole.tables.options import SEPARATORS
from ridgepole.tables.table import Cells
from ridgepole.tables.words import counted, quoted

Types = Mapping[str, type[pl.DataType]]
WIDE = 30  # columns


class _Records(NamedTuple):
    frame: pl.DataFrame
    lines: pl.Series  # where each row begins, from 0 in this partition
    blank_lines: int


@dataclass(frozen=True)
class TextPartition:
    """Bytes `start` to `stop` of a file, in an encoding that keeps ASCII's quotes and line ends."""

    name: str
    file: Path | bytes
    start: int
    stop: int
    encoding: str
    sep: str
    layout: FileLayout
    plain: Types  # of the columns that begin as integers, or with a proven decimal point
    keeps_blank_rows: bool = False  # which have their separators; an empty line is no row
    lines_before: int = 0  # those that `file` leaves out

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        data = self._utf8()
        parsed = {name: dtype for name, dtype in self.plain.items() if name in numeric}
        if pl.Int64 in parsed.values() and has_leading_zero(data, self.sep):
            parsed = {name: dtype for name, dtype in parsed.items() if dtype == pl.Float64}
        frame = self._by_polars(data, parsed) if parsed else None
        if frame is None:
            parsed = {}
            frame = self._by_polars(data, parsed)
        skipped: Counter[str] = Counter()
        if frame is None:
            frame, _, skipped["empty row"] = self._by_python(data)
        self._check_dropped_columns(frame)
        if skips := self._skips(frame):
            frame = frame.filter(~pl.any_horizontal(skips.values()))
            skipped.update({what: int(mask.sum()) for what, mask in skips.items()})
        places = dict(zip(self.layout.names, self.layout.kept, strict=True))
        columns = {name: frame.to_series(places[name]) for name in names or self.layout.names}
        decimals = [name for name, dtype in parsed.items() if dtype == pl.Float64]
        return Cells(pl.DataFrame(columns), +skipped, decimals)

    def place(self, row: int) -> str:
        return self._line(self._lines[row])

    @cached_property
    def _lines(self) -> pl.Series:
        frame, lines, _ = self._by_python(self._utf8())
        skips = self._skips(frame)
        return lines.filter(~pl.DataFrame(skips).max_horizontal()) if skips else lines

    def first_line(self) -> int:
        """Counted only when a message needs it."""
        line = self.lines_before + 1
        left = self.start
        with opened(self.name, self.file) as stream:
            while block := stream.read(min(left, BLOCK)):
                while block.endswith(b"\r") and len(block) < left:
                    block += stream.read(1)
                line += unix_lines(block).count(b"\n")
                left -= len(block)
        return line

    def _line(self, offset: int) -> str:
        return f"{self.name}, line {self.first_line() + offset}"

    def raw(self) -> bytes:
        with opened(self.name, self.file) as stream:
            stream.seek(self.start)
            data = stream.read(self.stop - self.start)
        if len(data) < self.stop - self.start:
            raise RidgepoleError(f"{self.name} changed while it was being read.")
        return data

    def _utf8(self) -> bytes:
        data = unix_lines(self.raw())
        if data.isascii():
            return data
        try:
            text = data.decode(self.encoding)
        except UnicodeDecodeError as error:
            where = self._line(data.count(b"\n", 0, error.start))
            raise not_encoded(where, self.encoding) from None
        return data if self.encoding == "utf-8" else text.encode()

    def _by_polars(self, data: bytes, parsed: Types) -> pl.DataFrame | None:
        """The fast way. None if the lines are in any way irregular, which Polars would not say."""
        has_quotes = b'"' in data
        if not self._suits_polars(data, has_quotes):
            return None
        if self.sep == " ":
            data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
        types: dict[str, type[pl.DataType]] = {
            str(at): pl.String for at in range(self.layout.width)
        }
        for name, column in zip(self.layout.names, self.layout.kept, strict=True):
            types[str(column)] = parsed.get(name, pl.String)
        looks_packed = data.startswith((b"x", b"(", b"\x1f"))  # as zlib, zstd and gzip begin
        try:
            frame = pl.read_csv(
                codecs.BOM_UTF8 + data if looks_packed else data,
                has_header=False,
                separator=self.sep,
                schema=types,
                quote_char='"' if has_quotes else None,
            )
        except pl.exceptions.PolarsError:
            return None
        return frame if self._was_regular(data, frame, has_quotes) else None

    def _suits_polars(self, data: bytes, has_quotes: bool) -> bool:
        if self.keeps_blank_rows and (data.startswith(b"\n") or b"\n\n" in data):
            return False
        if self.layout.width > WIDE:  # Polars would pad a mass of blank lines to the full width
            lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
            if lines * self.layout.width > 2 * len(data):
                return False
        return not (has_quotes and (self.sep == " " or f'{self.sep} "'.encode() in data))

    def _was_regular(self, data: bytes, frame: pl.DataFrame, has_quotes: bool) -> bool:
        """Polars pairs up stray quotes across lines, and pads a short line with nulls."""
        texts = [column for column in frame.get_columns() if column.dtype == pl.String]
        cells = (
            pl.concat(texts, rechunk=False) if has_quotes and texts else pl.Series(dtype=pl.String)
        )
        if len(cells) and cells.str.contains('["\n]').any() and not is_well_quoted(data, self.sep):
            return False
        if not frame.to_series(-1).has_nulls():
            return True
        in_a_row = self.layout.width - 1
        inside_cells = int(cells.str.count_matches(self.sep, literal=True).sum())
        missing = frame.height * in_a_row + inside_cells - data.count(self.sep.encode())
        if not missing:
            return True
        return not has_quotes and missing == in_a_row * len(re.findall(rb"\n(?=\n)", data))

    def _by_python(self, data: bytes) -> _Records:
        """The forgiving way, which also knows each row's line."""
        closed = whole_records(data, self.sep) if b'"' in data else len(data)
        if closed < len(data):
            where = self._line(data.count(b"\n", 0, closed))
            raise RidgepoleError(
                f"{where}: a quote opens a cell and is never closed. Close it or remove it."
            )
        rows = []
        lines = []
        line = 0
        blank_lines = 0
        for end, row in split_lines(io.StringIO(data.decode(), newline="\n").readlines(), self.sep):
            if len(row) < 2 and not "".join(row).strip() and len(self.layout.kept) > 1:
                blank_lines += 1
            else:
                rows.append([cell or None for cell in self._at_full_width(row, line)])
                lines.append(line)
            line = end
        types = {str(column): pl.String for column in range(self.layout.width)}
        frame = pl.DataFrame(rows, schema=types, orient="row")
        return _Records(frame, pl.Series(lines, dtype=pl.Int64), blank_lines)

    def _at_full_width(self, row: list[str], line: int) -> list[str]:
        """A row may lack a trailing separator. One blank cell too many may be a shifted row."""
        width = self.layout.width
        if len(row) == width:
            return row
        if self.layout.kept[-1] < len(row) < width or not "".join(row).strip():
            return (row + [""] * width)[:width]
        too_long = len(row) > width
        raise RidgepoleError(
            f"{self._line(line)} has {counted(len(row), 'cell')}, but the table has "
            f"{counted(width, 'column')}: {quoted(self.sep.join(row))}.\n",
            "Put quotes around a cell that holds the separator" if too_long else "Fix the line",
            Remedy(
                ", or pass ", self._other_separators(), f" if {self.sep!r} is not the separator"
            ),
            ".",
        )

    def _other_separators(self) -> Option:
        others = [name for sep, name in SEPARATORS.items() if sep != self.sep]
        return Option("sep", choices=others, shown="")

    def _skips(self, frame: pl.DataFrame) -> dict[str, pl.Series]:
        """Masks of the rows that are not data, by what they are."""
        kept = self.layout.kept
        if len(kept) == 1:
            return {}
        columns = {index: frame.to_series(index) for index in kept}
        texts = {index: column for index, column in columns.items() if column.dtype == pl.String}
        blanks = chain(
            (column.is_null() for index, column in columns.items() if index not in texts),
            (column.str.strip_chars().fill_null("") == "" for column in texts.values()),
        )
        skips = {"empty row": None if self.keeps_blank_rows else _in_all(blanks)}
        header = self.layout.header
        if header and len(texts) == len(kept):
            names = (
                texts[at].fill_null("").str.strip_prefix("\ufeff") == header[at] for at in kept
            )
            skips["repeated header"] = _in_all(names)
        return {what: mask for what, mask in skips.items() if mask is not None}

    def _check_dropped_columns(self, frame: pl.DataFrame) -> None:
        for index in set(range(frame.width)).difference(self.layout.kept):
            late = (frame.to_series(index).str.strip_chars() != "").arg_true()
            if len(late):
                where = self._line(self._by_python(self._utf8()).lines[late[0]])
                raise RidgepoleError(
                    f"{where}: {quoted(frame[late[0], index])} is in column {index + 1}, which has "
                    "no name and is empty in the first rows. Name the column or remove the cell."
                )


def _in_all(masks: Iterator[pl.Series]) -> pl.Series | None:
    """The rows in every mask, or None as soon as none is left, which is usually after the first."""
    rows = next(masks)
    while rows.any():
        if (mask := next(masks, None)) is None:
            return rows
        rows = rows & mask
    return None
