"""A text file: its encoding, separator and layout, and where to cut it."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.encoding import UNICODE, find_encoding
from ridgepole.tables.footer import TAIL_ROWS, find_footer
from ridgepole.tables.layout import HEAD_ROWS, filled, find_layout
from ridgepole.tables.options import SEPARATORS, ReadOptions
from ridgepole.tables.records import TextPartition, not_encoded, opened, split_lines, unix_lines, whole_records
from ridgepole.tables.separator import find_separator
from ridgepole.tables.source import Cut, Source
from ridgepole.tables.table import Scratch, UntypedPartition, disk_errors
from ridgepole.tables.words import quoted

BLOCK = 1 << 20
_IN_PLACE = ("utf-8", "gb18030", "gbk", "gb2312", "cp1252", "iso8859-1", "ascii")  # can be cut at any line
_LINE = re.compile(rb"[^\r\n]++(?:\r{0,2}\n|\r|\Z)|\r{0,2}\n|\r")
_PROVEN_POINT = re.compile(r"-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:[eE][-+]?\d+)?")


def blocks(name: str, file: Path | bytes, zipped: bool) -> Iterator[bytes]:
    with opened(name, file) as packed:
        stream: Any = gzip.GzipFile(fileobj=packed) if zipped else packed
        size = 0
        try:
            while block := stream.read(BLOCK):
                size += len(block)
                if size > limits.most_unpacked(packed.tell()):
                    raise RidgepoleError(
                        f"{name} unpacks to over {limits.EXPANSION} times its size, which is the limit. "
                        "If it really is a table, unpack it first."
                    )
                yield block
        except (EOFError, zlib.error) as error:
            raise RidgepoleError(f"{name} is damaged or cut short: {error}.") from None


def store(byte_blocks: Iterable[bytes], scratch: Scratch) -> Path | bytes:
    """Bytes that can be read many times: in memory when few, else in a temporary file."""
    byte_blocks = iter(byte_blocks)
    first = list(islice(byte_blocks, 8))
    if len(first) < 8:
        return b"".join(first)
    path = scratch.new_file()
    with disk_errors(), open(path, "wb") as stream:
        stream.writelines(chain(first, byte_blocks))
    return path


@dataclass(frozen=True)
class _File:
    name: str
    file: Path | bytes
    zipped: bool
    encoding: str
    keeper: Scratch | None  # holds standard input

    @property
    def in_place(self) -> bool:
        return self.encoding in _IN_PLACE

    def byte_blocks(self) -> Iterator[bytes]:
        """Unpacked, and as UTF-8 unless the encoding can be cut in place."""
        byte_blocks = blocks(self.name, self.file, self.zipped)
        try:
            yield from byte_blocks if self.in_place else map(str.encode, codecs.iterdecode(byte_blocks, self.encoding))
        except UnicodeError:
            raise not_encoded(self.name, self.encoding) from None

    def head(self) -> list[bytes]:
        data = b""
        for block in self.byte_blocks():
            data += block
            lines = [line[0] for line in islice(_LINE.finditer(data), TAIL_ROWS + 1)]
            if len(lines) > TAIL_ROWS or (len(data) >= 2 * BLOCK and len(lines) > 3):
                return lines[:-1]
            if max(map(len, lines), default=0) > limits.ROW_BYTES:
                raise _too_long(self.name)
        return _LINE.findall(data)


def _too_long(name: str) -> RidgepoleError:
    return RidgepoleError(
        f"{name} has a row of over {limits.ROW_BYTES >> 20} MB, which is the limit. "
        "Look for a quote that is never closed."
    )


def open_text(
    name: str, file: Path | bytes, zipped: bool, options: ReadOptions, expect: Sequence[str], keeper: Scratch | None
) -> Source:
    shown = options.encoding or find_encoding(name, blocks(name, file, zipped), options.convention.encoding)
    text = _File(name, file, zipped, codecs.lookup(shown).name.removesuffix("-sig"), keeper)
    encoding = text.encoding if text.in_place else "utf-8"
    raw, lines = text.head(), []
    for number, line in enumerate(raw, 1):
        try:
            lines.append(unix_lines(line).decode(encoding))
        except UnicodeDecodeError:
            raise not_encoded(f"{name}, line {number}", encoding) from None
    if not lines:
        raise RidgepoleError(f"{name} is empty.")
    lines[0] = lines[0].lstrip("\ufeff")
    if re.match(r'\s*(\[\s*[{\[]|\{\s*"|<(\?xml|!doctype|html|table)|%PDF)', "".join(lines[:3]), re.IGNORECASE):
        raise RidgepoleError(f"{name} is JSON, HTML, XML or PDF, not a table. Save it as CSV, xlsx or Parquet.")
    if declared := re.fullmatch(r'"?sep=([\t -~])"?[,;\t]*\n', lines[0], re.IGNORECASE):
        lines[0] = "\n"
    sep = options.sep or (declared[1] if declared else find_separator(lines, expect))
    ends, rows = zip(*split_lines(lines, sep), strict=True)
    layout = find_layout(rows, name, options.header, expect)
    start = sum(map(len, raw[: (0, *ends)[layout.first]])) or 3 * raw[0].startswith(codecs.BOM_UTF8)
    body = [row for row in rows[layout.first : layout.first + HEAD_ROWS] if len(row) == layout.width]
    widths = {len(row) for row in rows[layout.first :][:HEAD_ROWS] if len(filled(row)) > 1}
    if (
        layout.header
        and not body
        and len(widths) == 1
        and (width := widths.pop()) <= layout.kept[-1]
        and rows[layout.first + 1 :]
    ):
        raise RidgepoleError(
            f"{name}, line {ends[layout.first - 1]} has {layout.width} cells, but the rows under it have {width}: "
            f"{quoted(sep.join(layout.header))}.\nIf the header runs into the first row, put a line break between them."
        )
    sample = [[row[column] for column in layout.kept] for row in body]
    types = zip(layout.names, map(_plain_type, zip(*sample[:-1], strict=True)), strict=False)
    plain = {own: dtype for own, dtype in types if dtype}
    row_bytes = max(layout.width, sum(map(len, raw)) / len(raw))

    def cut(how: Cut) -> tuple[list[UntypedPartition], list[str]]:
        direct = text.in_place and not zipped
        data = file if direct else store(text.byte_blocks(), how.scratch)
        blanks = how.keeps_blank_rows and sep != " "
        whole, notes = _without_footer(TextPartition(name, data, start, 0, encoding, sep, layout, plain, blanks))
        step = min(limits.PARTITION_BYTES, int(limits.partition_rows(layout.width) * row_bytes) + 1)
        partitions = [replace(whole, start=a, stop=b) for a, b in _spans(whole, step)]
        if how.remote and (not direct or keeper):
            return list(_carrying_their_bytes(partitions)), notes
        return list(partitions), notes

    has_header = layout.header is not None
    shape = "one column" if layout.width == 1 else f"{SEPARATORS.get(sep, repr(sep))}-separated"
    form = f"{'gzip, ' if zipped else ''}{text.encoding.upper()}, {shape}, {'with a' if has_header else 'no'} header"
    return Source(
        name,
        None,
        layout.names,
        form,
        cut,
        options,
        layout.unnamed,
        has_header,
        layout.notes,
        False,
        sep if layout.width > 1 else "\t",  # an unused separator must not suggest a decimal mark
        sample,
        encoding=None if text.encoding in UNICODE else text.encoding,
    )


def _plain_type(cells: Sequence[str]) -> type[pl.DataType] | None:
    """What Polars may try on a column that begins with these cells. Parts where it fails are read as text."""
    if not re.fullmatch(r"[-+.0-9eE]+", "".join(cells)):
        return None
    if any(map(_PROVEN_POINT.fullmatch, cells)):
        return pl.Float64
    return pl.Int64 if all(cell.removeprefix("-").isdigit() for cell in cells if cell) else None


def _without_footer(partition: TextPartition) -> tuple[TextPartition, list[str]]:
    """The partition up to the end of the data. That is judged from the file's end, wherever the cuts fall."""
    with opened(partition.name, partition.file) as stream:
        size = stream.seek(0, 2)
        begin = stream.seek(max(partition.start, size - (1 << 16) - 256 * partition.layout.width))
        lines = _LINE.findall(stream.read())[begin > partition.start :][-TAIL_ROWS:]
    texts = [unix_lines(line).decode(partition.encoding, "replace").rstrip("\x1a") for line in lines]
    broken = [index for index, line in enumerate(texts) if line.count('"') % 2]
    if broken:  # it may be the end of a cell with several lines, so it is data, and so is all above it
        above = [line for line in texts[: broken[-1]] if '"' not in line]
        texts = [*above, partition.sep.join("?" * partition.layout.width), *texts[broken[-1] + 1 :]]
    rows = [row for _, row in split_lines(texts, partition.sep)]
    count, notes = find_footer(rows, partition.layout) if len(rows) == len(texts) else (0, [])
    if partition.layout.width == 1 and not notes:  # "" alone on a line is a missing value
        count = min(count, next((n for n, line in enumerate(reversed(texts)) if line.strip()), count))
    return replace(partition, stop=size - sum(map(len, lines[len(lines) - count :]))), notes


def _spans(whole: TextPartition, step: int) -> Iterator[tuple[int, int]]:
    """Byte ranges of about `step` that end at the end of a line, outside quotes."""
    start, size = whole.start, step
    data: Any = bytearray()
    with opened(whole.name, whole.file) as stream:
        while whole.stop - start > size:
            stream.seek(start)
            data = data if len(data) == size else bytearray(size)
            stream.readinto(data)  # type: ignore[attr-defined]
            end = _last_line_end(data, len(data))
            if b'"' in data and data.count(b'"', 0, end) % 2:
                while end and (closed := whole_records(data[:end], whole.sep)) < end:
                    end = _last_line_end(data, closed + 1)
            if end:
                yield start, start + end
                start, size = start + end, step
            elif size > limits.ROW_BYTES:
                raise _too_long(whole.name)
            else:
                size = min(2 * size, limits.ROW_BYTES + 1)
    if start < whole.stop:
        yield start, whole.stop


def _last_line_end(data: bytes, before: int) -> int:
    return data.rfind(b"\n", 0, before) + 1 or data.rstrip(b"\r").rfind(b"\r", 0, before) + 1


def _carrying_their_bytes(partitions: list[TextPartition]) -> Iterator[TextPartition]:
    lines = partitions[0].first_line() - 1 if partitions else 0
    for partition in partitions:
        data = partition.raw()
        yield replace(partition, file=data, start=0, stop=len(data), lines_before=lines)
        lines += unix_lines(data).count(b"\n")
