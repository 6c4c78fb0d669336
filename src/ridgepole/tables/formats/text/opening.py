"""A text file's encoding, separator and layout, found from its first lines."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.formats.grid.footer import TAIL_ROWS
from ridgepole.tables.formats.grid.layout import FileLayout, find_layout
from ridgepole.tables.formats.grid.rows import HEAD_ROWS, Row, filled
from ridgepole.tables.formats.streams import BLOCK, blocks, store
from ridgepole.tables.formats.text.cutting import carrying_their_bytes, cut_at_lines, without_footer
from ridgepole.tables.formats.text.encoding import UNICODE, find_encoding, not_encoded
from ridgepole.tables.formats.text.lines import LINE, row_too_long, split_lines, unix_lines
from ridgepole.tables.formats.text.partition import TextPartition, Types
from ridgepole.tables.formats.text.separator import find_separator
from ridgepole.tables.options import SEPARATORS, ReadOptions
from ridgepole.tables.scratch import Scratch
from ridgepole.tables.source import Partitioning, Source
from ridgepole.tables.table import UntypedPartition
from ridgepole.tables.words import quoted

# A file in one of these can be cut at any line. Any other is first copied as UTF-8.
_CUT_IN_PLACE = ("utf-8", "gb18030", "gbk", "gb2312", "cp1252", "iso8859-1", "ascii")
_PROVEN_POINT = re.compile(r"-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:[eE][-+]?\d+)?")
_MARKUP = re.compile(r'\s*(\[\s*[{\[]|\{\s*"|<(\?xml|!doctype|html|table)|%PDF)', re.IGNORECASE)
_DECLARED_SEPARATOR = re.compile(r'"?sep=([\t -~])"?[,;\t]*\n', re.IGNORECASE)  # for Excel


@dataclass(frozen=True)
class _File:
    name: str
    file: Path | bytes
    zipped: bool
    encoding: str

    @property
    def working_encoding(self) -> str:
        return self.encoding if self.encoding in _CUT_IN_PLACE else "utf-8"

    @property
    def needs_copying(self) -> bool:
        return self.zipped or self.encoding != self.working_encoding

    def byte_blocks(self) -> Iterator[bytes]:
        """Unpacked, and in the working encoding."""
        byte_blocks = blocks(self.name, self.file, self.zipped)
        if self.encoding != self.working_encoding:
            byte_blocks = map(str.encode, codecs.iterdecode(byte_blocks, self.encoding))
        try:
            yield from byte_blocks
        except UnicodeError:
            raise not_encoded(self.name, self.encoding) from None

    def first_lines(self) -> list[bytes]:
        data = b""
        for block in self.byte_blocks():
            data += block
            lines = [line[0] for line in islice(LINE.finditer(data), TAIL_ROWS + 1)]
            if len(lines) > TAIL_ROWS or (len(data) >= 2 * BLOCK and len(lines) > 3):
                return lines[:-1]  # the last may be cut short
            if max(map(len, lines), default=0) > limits.ROW_BYTES:
                raise row_too_long(self.name)
        return LINE.findall(data)

    def decoded(self, raw_lines: Sequence[bytes]) -> list[str]:
        """The first lines as text, unless they show that this is no table."""
        lines = []
        for number, line in enumerate(raw_lines, 1):
            try:
                lines.append(unix_lines(line).decode(self.working_encoding))
            except UnicodeDecodeError:
                raise not_encoded(f"{self.name}, line {number}", self.working_encoding) from None
        if not lines:
            raise RidgepoleError(f"{self.name} is empty.")
        lines[0] = lines[0].lstrip("\ufeff")
        if _MARKUP.match("".join(lines[:3])):
            raise RidgepoleError(
                f"{self.name} is JSON, HTML, XML or PDF, not a table. "
                "Save it as CSV, xlsx or Parquet."
            )
        return lines

    def description(self, sep: str, layout: FileLayout) -> str:
        packing = "gzip, " if self.zipped else ""
        shape = "one column" if layout.width == 1 else f"{SEPARATORS.get(sep, repr(sep))}-separated"
        header = "no header" if layout.header is None else "with a header"
        return f"{packing}{self.encoding.upper()}, {shape}, {header}"


def open_text(
    name: str,
    file: Path | bytes,
    zipped: bool,
    options: ReadOptions,
    expect: Sequence[str],
    keeper: Scratch | None,
) -> Source:
    """`keeper` owns the file, if that is a temporary copy of a stream."""
    remembered = options.convention.encoding
    encoding = options.encoding or find_encoding(name, blocks(name, file, zipped), remembered)
    text = _File(name, file, zipped, codecs.lookup(encoding).name.removesuffix("-sig"))
    raw_lines = text.first_lines()
    lines = text.decoded(raw_lines)
    if declared := _DECLARED_SEPARATOR.fullmatch(lines[0]):
        lines[0] = "\n"
    sep = options.sep or (declared[1] if declared else find_separator(lines, expect))
    ends, rows = zip(*split_lines(lines, sep), strict=True)
    layout = find_layout(rows, name, options.header, expect)
    lines_above = ends[layout.first - 1] if layout.first else 0
    first_rows = rows[layout.first : layout.first + HEAD_ROWS]
    _check_header_fits(f"{name}, line {lines_above}", first_rows, layout, sep)
    start = sum(map(len, raw_lines[:lines_above]))
    if not start and raw_lines[0].startswith(codecs.BOM_UTF8):
        start = len(codecs.BOM_UTF8)
    sample = [[row[at] for at in layout.kept] for row in first_rows if len(row) == layout.width]
    plain = _plain_types(layout.names, sample[:-1])  # the last row may be a total
    row_bytes = max(layout.width, sum(map(len, raw_lines)) / len(raw_lines))

    def cut(how: Partitioning) -> tuple[list[UntypedPartition], list[str]]:
        data = store(text.byte_blocks(), how.scratch) if text.needs_copying else file
        blanks = how.keeps_blank_rows and sep != " "
        whole = TextPartition(
            name, data, start, 0, text.working_encoding, sep, layout, plain, blanks
        )
        whole, notes = without_footer(whole)
        step = int(limits.partition_rows(layout.width) * row_bytes) + 1
        partitions = list(cut_at_lines(whole, min(step, limits.PARTITION_BYTES)))
        if how.remote and (text.needs_copying or keeper):
            return list(carrying_their_bytes(partitions)), notes
        return list(partitions), notes

    return Source(
        name,
        layout.names,
        text.description(sep, layout),
        cut,
        options,
        unnamed=layout.unnamed,
        has_header=layout.header is not None,
        notes=layout.notes,
        sep=sep if layout.width > 1 else "\t",  # an unused one must not suggest a decimal mark
        sample=sample,
        encoding=None if text.encoding in UNICODE else text.encoding,
    )


def _check_header_fits(where: str, rows: Sequence[Row], layout: FileLayout, sep: str) -> None:
    """A header that is longer than every row under it may have swallowed the first of them."""
    if not layout.header or len(rows) < 2 or any(len(row) == layout.width for row in rows):
        return
    widths = {len(row) for row in rows if len(filled(row)) > 1}
    if len(widths) == 1 and min(widths) <= layout.kept[-1]:
        raise RidgepoleError(
            f"{where} has {layout.width} cells, but the rows under it have {min(widths)}: "
            f"{quoted(sep.join(layout.header))}.\n"
            "If the header runs into the first row, put a line break between them."
        )


def _plain_types(names: Sequence[str], rows: Sequence[Row]) -> Types:
    """What Polars may try on columns that begin so. A partition where it fails is read as text."""
    types: dict[str, type[pl.DataType]] = {}
    for name, cells in zip(names, zip(*rows, strict=True), strict=False):
        if not re.fullmatch(r"[-+.0-9eE]+", "".join(cells)):
            continue
        if any(map(_PROVEN_POINT.fullmatch, cells)):
            types[name] = pl.Float64
        elif all(cell.removeprefix("-").isdigit() for cell in cells if cell):
            types[name] = pl.Int64
    return types
