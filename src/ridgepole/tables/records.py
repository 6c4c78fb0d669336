"""A run of a text file's lines, split into cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.layout import FileLayout
from ridgepole.tables.table import Cells
from ridgepole.tables.words import counted, quoted


@contextmanager
def opened(name: str, file: Path | bytes) -> Iterator[BinaryIO]:
    try:
        with io.BytesIO(file) if isinstance(file, bytes) else open(file, "rb") as stream:
            yield stream
    except OSError as error:
        raise RidgepoleError(f"Cannot read {name}: {error.strerror or error}.") from None


def unix_lines(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    data = data.replace(b"\r\n", b"\n")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def split_lines(lines: Sequence[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, after the number of lines that it and those before it take up."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.ROW_BYTES))
    if sep == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    # Spaces are part of a cell as written, unless a quote follows them.
    padded = sep == " " or f'{sep} "' in "".join(lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=padded)
    return ((reader.line_num, row) for row in reader)


def whole_records(data: bytes, sep: str) -> int:
    """The length of the start of `data` that ends before a quoted cell which is never closed."""
    edge = re.escape(sep).encode() + rb"\n\r"
    pattern = rb'(?:[^"]++|(?:(?<![^%b])|(?<=[%b] ))"(?:[^"]++|"")*+"|(?<=[^%b])(?<![%b] )")*+' % ((edge,) * 4)
    found = re.match(pattern, data)
    return found.end() if found else 0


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
    plain: Mapping[str, type[pl.DataType]]  # the columns that begin as integers or with a proven decimal point
    keeps_blank_rows: bool = False  # which have their separators; an empty line is no row
    lines_before: int = 0  # those that `file` leaves out

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        data, blank = self._utf8(), 0
        parsed = {name: dtype for name, dtype in self.plain.items() if name in numeric}
        if pl.Int64 in parsed.values() and _has_leading_zero(data, self.sep):
            parsed = {name: dtype for name, dtype in parsed.items() if dtype == pl.Float64}
        frame = self._by_polars(data, parsed) if parsed else None
        if frame is None:
            parsed = {}
            frame = self._by_polars(data, parsed)
        if frame is None:
            frame, _, blank = self._by_python(data)
        self._check_dropped(frame)
        skips = self._skips(frame)
        if skips:
            frame = frame.filter(~pl.any_horizontal(skips.values()))
        columns = dict(zip(self.layout.names, self.layout.kept, strict=True))
        frame = pl.DataFrame({name: frame.to_series(columns[name]) for name in names or self.layout.names})
        skipped = Counter({what: int(mask.sum()) for what, mask in skips.items()})
        return Cells(frame, skipped + Counter({"empty row": blank}), [n for n in parsed if parsed[n] == pl.Float64])

    def place(self, row: int) -> str:
        return self._line(self._lines[row])

    @cached_property
    def _lines(self) -> pl.Series:
        frame, lines, _ = self._by_python(self._utf8())
        return lines.filter(~pl.DataFrame(skips).max_horizontal()) if (skips := self._skips(frame)) else lines

    def first_line(self) -> int:
        """Counted only when a message needs it."""
        count, left = self.lines_before + 1, self.start
        with opened(self.name, self.file) as stream:
            while block := stream.read(min(left, 1 << 22)):
                while block.endswith(b"\r") and len(block) < left:
                    block += stream.read(1)
                count, left = count + unix_lines(block).count(b"\n"), left - len(block)
        return count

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
            raise not_encoded(self._line(data.count(b"\n", 0, error.start)), self.encoding) from None
        return data if self.encoding == "utf-8" else text.encode()

    def _by_polars(self, data: bytes, parsed: Mapping[str, type[pl.DataType]]) -> pl.DataFrame | None:
        """The fast way. None when the lines are in any way irregular, which Polars would not report."""
        width, sep = self.layout.width, self.sep.encode()
        has_quotes = b'"' in data
        if self.keeps_blank_rows and (data.startswith(b"\n") or b"\n\n" in data):
            return None
        if width > 30 and np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")) * width > 2 * len(data):
            return None  # mostly blank lines, which Polars would pad to the full width
        if has_quotes and (self.sep == " " or sep + b' "' in data):
            return None
        if self.sep == " ":
            data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
        schema: dict[str, type[pl.DataType]] = {str(column): pl.String for column in range(width)}
        for name, column in zip(self.layout.names, self.layout.kept, strict=True):
            schema[str(column)] = parsed.get(name, pl.String)
        marked = codecs.BOM_UTF8 + data if data.startswith((b"x", b"(", b"\x1f")) else data  # or Polars may unpack it
        try:
            frame = pl.read_csv(
                marked, has_header=False, separator=self.sep, schema=schema, quote_char='"' if has_quotes else None
            )
        except pl.exceptions.PolarsError:
            return None
        texts = [column for column in frame.get_columns() if column.dtype == pl.String]
        if has_quotes and texts:
            joined = pl.concat(texts, rechunk=False)
            odd = joined.str.contains('["\n]').any()
            if odd and not _well_quoted(data, sep):
                return None
        if frame.to_series(-1).has_nulls():  # a short line is padded with nulls
            inside = joined.str.count_matches(self.sep, literal=True).sum() if has_quotes and texts else 0
            missing = frame.height * (width - 1) + int(inside) - data.count(sep)
            if missing and (has_quotes or missing != (width - 1) * len(re.findall(rb"\n(?=\n)", data))):
                return None
        return frame

    def _by_python(self, data: bytes) -> tuple[pl.DataFrame, pl.Series, int]:
        """The forgiving way: the rows, their lines (from 0 in this partition), and how many lines were blank."""
        layout = self.layout
        closed = whole_records(data, self.sep) if b'"' in data else len(data)
        if closed < len(data):
            where = self._line(data.count(b"\n", 0, closed))
            raise RidgepoleError(f"{where}: a quote opens a cell and is never closed. Close it or remove it.")
        rows, lines, line, blank = [], [], 0, 0
        for end, row in split_lines(io.StringIO(data.decode(), newline="\n").readlines(), self.sep):
            if len(row) < 2 and not "".join(row).strip() and len(layout.kept) > 1:
                line, blank = end, blank + 1
                continue
            if len(row) != layout.width:
                spare = len(row) > layout.kept[-1] and not "".join(row[layout.width :]).strip()
                # A trailing separator is harmless, but one blank cell too many may be a shifted row.
                if "".join(row).strip() and not (spare and len(row) < layout.width):
                    raise self._wrong_width(line, row)
                row = (row + [""] * layout.width)[: layout.width]
            rows.append([cell or None for cell in row])
            lines.append(line)
            line = end
        schema = {str(column): pl.String for column in range(layout.width)}
        frame = pl.DataFrame(rows, schema=schema, orient="row")
        return frame, pl.Series(lines, dtype=pl.Int64), blank

    def _wrong_width(self, line: int, row: list[str]) -> RidgepoleError:
        way = "Put quotes around a cell that holds the separator" if len(row) > self.layout.width else "Fix the line"
        return RidgepoleError(
            f"{self._line(line)} has {counted(len(row), 'cell')}, but the table has "
            f"{counted(self.layout.width, 'column')}: {quoted(self.sep.join(row))}.\n"
            f"{way}, or pass --sep if {self.sep!r} is not the separator."
        )

    def _skips(self, frame: pl.DataFrame) -> dict[str, pl.Series]:
        """Masks of the rows that are not data."""
        kept, header = self.layout.kept, self.layout.header
        if len(kept) == 1:
            return {}
        columns = {index: frame.to_series(index) for index in kept}
        texts = {index: column for index, column in columns.items() if column.dtype == pl.String}
        blanks = chain(
            (column.is_null() for index, column in columns.items() if index not in texts),
            (column.str.strip_chars().fill_null("") == "" for column in texts.values()),
        )
        skips = {"empty row": None if self.keeps_blank_rows else _in_all(blanks)}
        if header and len(texts) == len(kept):
            names = (texts[at].fill_null("").str.strip_prefix("\ufeff") == header[at] for at in kept)
            skips["repeated header"] = _in_all(names)
        return {what: mask for what, mask in skips.items() if mask is not None}

    def _check_dropped(self, frame: pl.DataFrame) -> None:
        for index in set(range(frame.width)).difference(self.layout.kept):
            late = (frame.to_series(index).str.strip_chars() != "").arg_true()
            if len(late):
                where = self._line(self._by_python(self._utf8())[1][late[0]])
                raise RidgepoleError(
                    f"{where}: {quoted(frame[late[0], index])} is in column {index + 1}, which has no name "
                    "and is empty in the first rows. Name the column or remove the cell."
                )


def _has_leading_zero(data: bytes, sep: str) -> bool:
    """Whether any cell may be a code such as 007, which parsing would turn into 7."""
    dated = [mark for mark in b"/:.-" if mark != ord(sep)]  # 08:30, 01/02/2020
    step = 1 << 18  # stays in the cache
    for at in range(0, len(data), step):
        block = data[at - 1 : at + step + 2] if at else b"\n" + data[: step + 2]
        text = np.frombuffer(block.ljust(min(step, len(data) - at) + 3), np.uint8)
        before = text[:-3] <= ord(",")  # a comma, tab, line end, space or quote
        starts = np.flatnonzero((before if sep <= "," else before | (text[:-3] == ord(sep))) & (text[1:-2] == ord("0")))
        starts = starts[text[starts + 2] - np.uint8(ord("0")) < 10]
        if len(starts) and not np.isin(text[starts + 3], dated).all():
            return True
    return False


def _in_all(masks: Iterator[pl.Series]) -> pl.Series | None:
    """The rows in every mask, or None as soon as none is left, which is nearly always after the first."""
    rows = next(masks)
    while rows.any():
        if (mask := next(masks, None)) is None:
            return rows
        rows = rows & mask
    return None


def _well_quoted(data: bytes, sep: bytes) -> bool:
    """Whether every quote belongs to a quoted cell. Polars pairs up stray ones (5" pipe) across lines."""
    edge = re.escape(sep) + rb"\n"
    return bool(re.fullmatch(rb'(?:[^"]++|(?<![^%b])"(?:[^"]++|"")*+"(?![^%b]))*+' % (edge, edge), data))


def not_encoded(where: str, encoding: str) -> RidgepoleError:
    return RidgepoleError(f"{where} is not {encoding} text. Pass --encoding, such as utf-8, gbk or cp1252.")
