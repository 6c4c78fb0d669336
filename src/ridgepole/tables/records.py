"""A run of a text file's lines, split into cells."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.layout import Layout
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
    return (
        data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b"\r" in data
        else data
    )


def split_lines(lines: Sequence[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, after the number of lines that it and those before it take up."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.ROW_BYTES))
    if sep == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    # Spaces are part of a cell as written, unless a quote follows them.
    padded = sep == " " or any(f'{sep} "' in line for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=padded)
    return ((reader.line_num, row) for row in reader)


def whole_records(data: bytes, sep: str) -> int:
    """The length of the start of `data` that ends before a quoted cell which is never closed."""
    edge = re.escape(sep).encode() + rb"\n\r"
    pattern = rb'(?:[^"]++|(?:(?<![^%b])|(?<=[%b] ))"(?:[^"]++|"")*+"|(?<=[^%b])(?<![%b] )")*+' % (
        (edge,) * 4
    )
    found = re.match(pattern, data)
    return found.end() if found else 0


@dataclass(frozen=True)
class TextPiece:
    """Bytes `start` to `stop` of a file, in an encoding that keeps ASCII's quotes and line ends."""

    name: str
    file: Path | bytes
    start: int
    stop: int
    encoding: str
    sep: str
    layout: Layout
    decimals: frozenset[str] = frozenset()  # columns whose first rows prove a decimal point
    lines_before: int = 0  # those that `file` leaves out

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        data = self._utf8()
        parsed = self.decimals.intersection(numeric)
        frame = self._by_polars(data, parsed) if parsed else None
        if frame is None:
            parsed = frozenset()
            frame = self._by_polars(data, parsed)
        if frame is None:
            frame = self._by_python(data)[0]
        self._check_cells(frame)
        skips = self._skips(frame)
        if skips:
            frame = frame.filter(~pl.any_horizontal(skips.values()))
        columns = dict(zip(self.layout.names, self.layout.kept, strict=True))
        frame = pl.DataFrame({name: frame.to_series(columns[name]) for name in names or self.layout.names})
        return Cells(frame, {what: int(mask.sum()) for what, mask in skips.items()}, parsed)

    def place(self, row: int) -> str:
        frame, lines = self._by_python(self._utf8())
        if skips := self._skips(frame):
            lines = lines.filter(~pl.DataFrame(skips).max_horizontal())
        return self._line(lines[row])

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

    def _by_polars(self, data: bytes, floats: Collection[str]) -> pl.DataFrame | None:
        """The fast way. None when the lines are in any way irregular, which Polars would not report."""
        width, sep = self.layout.width, self.sep.encode()
        has_quotes = b'"' in data
        if has_quotes and (self.sep == " " or sep + b' "' in data):
            return None
        if self.sep == " ":
            data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
        schema: dict[str, type[pl.DataType]] = {str(column): pl.String for column in range(width)}
        for name, column in zip(self.layout.names, self.layout.kept, strict=True):
            schema[str(column)] = pl.Float64 if name in floats else pl.String
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self.sep,
                schema=schema,
                quote_char='"' if has_quotes else None,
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

    def _by_python(self, data: bytes) -> tuple[pl.DataFrame, pl.Series]:
        """The forgiving way, which knows each row's line (counted from 0 in this piece)."""
        layout = self.layout
        closed = whole_records(data, self.sep) if b'"' in data else len(data)
        if closed < len(data):
            where = self._line(data.count(b"\n", 0, closed))
            raise RidgepoleError(f"{where}: a quote opens a cell and is never closed. Close it or remove it.")
        rows, lines, line = [], [], 0
        for end, row in split_lines(io.StringIO(data.decode(), newline="\n").readlines(), self.sep):
            if len(row) != layout.width:
                spare = len(row) > layout.kept[-1] and not "".join(row[layout.width :]).strip()
                # A trailing separator is harmless, but one blank cell too many may be a shifted row.
                if "".join(row).strip() and not (spare and len(row) < layout.width):
                    raise self._wrong_width(line, row)
                row = (row + [""] * layout.width)[: layout.width]
            rows.append(row)
            lines.append(line)
            line = end
        schema = {str(column): pl.String for column in range(layout.width)}
        frame = pl.DataFrame(rows, schema=schema, orient="row").select(pl.all().replace("", None))
        return frame, pl.Series(lines, dtype=pl.Int64)

    def _wrong_width(self, line: int, row: list[str]) -> RidgepoleError:
        way = (
            "Put quotes around a cell that holds the separator"
            if len(row) > self.layout.width
            else "Fix the line"
        )
        return RidgepoleError(
            f"{self._line(line)} has {counted(len(row), 'cell')}, but the table has "
            f"{counted(self.layout.width, 'column')}: {quoted(self.sep.join(row))}.\n"
            f"{way}, or pass --sep if {self.sep!r} is not the separator."
        )

    def _skips(self, frame: pl.DataFrame) -> dict[str, pl.Series]:
        """Masks of the rows that are not data. One column nearly always shows that there are none."""
        layout, skips = self.layout, {}
        columns = [frame.to_series(column) for column in layout.kept]
        floats = [column for column in columns if column.dtype != pl.String]
        if len(columns) > 1 and all(column.has_nulls() for column in floats):
            empty = None
            for column in floats + [column for column in columns if column.dtype == pl.String]:
                blank = (
                    column.is_null()
                    if column.dtype != pl.String
                    else column.str.strip_chars().fill_null("") == ""
                )
                empty = blank if empty is None else empty & blank
                if not empty.any():
                    break
            else:
                skips["empty row"] = empty
        if layout.header and len(columns) > 1 and not floats:
            same = None
            for column, index in zip(columns, layout.kept, strict=True):
                equal = column.fill_null("").str.strip_prefix("\ufeff") == layout.header[index]
                same = equal if same is None else same & equal
                if not same.any():
                    break
            else:
                skips["repeated header"] = same
        return {what: mask for what, mask in skips.items() if mask is not None}

    def _check_cells(self, frame: pl.DataFrame) -> None:
        for index in set(range(frame.width)).difference(self.layout.kept):
            late = (frame.to_series(index).str.strip_chars() != "").arg_true()
            if len(late):
                where = self._line(self._by_python(self._utf8())[1][late[0]])
                raise RidgepoleError(
                    f"{where}: {quoted(frame[late[0], index])} is in column {index + 1}, which has no name and is "
                    "empty in the first rows. Name the column or remove the cell."
                )


def _well_quoted(data: bytes, sep: bytes) -> bool:
    """Whether every quote belongs to a quoted cell. Polars pairs up stray ones (5" pipe) across lines."""
    edge = re.escape(sep) + rb"\n"
    return bool(re.fullmatch(rb'(?:[^"]++|(?<![^%b])"(?:[^"]++|"")*+"(?![^%b]))*+' % (edge, edge), data))


def not_encoded(where: str, encoding: str) -> RidgepoleError:
    return RidgepoleError(f"{where} is not {encoding} text. Pass --encoding, such as utf-8, gbk or cp1252.")
