"""Writing a table as CSV, TSV, xlsx or Parquet, a frame at a time."""

import codecs
import gzip
import io
import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.files import PathLike, atomic_write
from ridgepole.tables.dates.patterns import from_stored
from ridgepole.tables.dates.single import parse_date
from ridgepole.tables.source import Source
from ridgepole.tables.table import Scratch, disk_errors, spill
from ridgepole.tables.tally import Ambiguity, Tally, add
from ridgepole.tables.values.columns import cell_text, is_mixed, mixed, unmixed
from ridgepole.tables.values.habits import Habits
from ridgepole.tables.values.inference import TypeInference
from ridgepole.tables.values.numbers import spell_number
from ridgepole.tables.values.rule import Rule
from ridgepole.tables.values.shapes import as_text, nameless
from ridgepole.tables.values.survey import survey
from ridgepole.tables.words import plain_form, quoted

SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL = 1_048_576, 16_384, 32_767
MOVE_BYTES = 1 << 24
_STYLES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_FORMULA = r"^[\t\r]|^\s*[=+\-@]"


def write_table(frames: Iterable[pl.DataFrame], path: PathLike | None, source: Source | None = None) -> None:
    """Write to `path` in the format of its ending, or as CSV to stdout. `source` sets the convention."""
    if path is None:
        sys.stdout.flush()
        binary = getattr(sys.stdout, "buffer", None)
        for block in _csv_blocks(frames, source, tabs=False):
            binary.write(block) if binary else sys.stdout.write(block.decode())
        sys.stdout.flush()
        return
    name = Path(path).name.lower()
    with atomic_write(path) as stream, closing(Scratch()) as scratch:
        if name.endswith(".xlsx"):
            _write_workbook(_typed(frames, source, scratch), stream, scratch)
        elif name.endswith((".parquet", ".pq")):
            scans = []
            for frame in _typed(frames, source, scratch):
                with disk_errors():
                    unmixed(frame).write_ipc(file := scratch.new_file(), compression="uncompressed")
                scans.append(pl.scan_ipc(file, glob=False))
            try:
                pl.concat(scans or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(stream)
            except pl.exceptions.PolarsError as error:
                raise RidgepoleError(f"Cannot write {path}: {error}") from None
        else:
            blocks = _csv_blocks(frames, source, tabs=name.removesuffix(".gz").endswith((".tsv", ".tab")))
            if name.endswith(".gz"):
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                    packed.writelines(blocks)
            else:
                _write_for_excel(blocks, stream)


def beside(rows: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """A column of the input is never overwritten: one that has an added column's name steps aside."""
    for name in added.columns:
        aside = name
        while aside in rows.columns:
            aside += " (input)"
        rows = rows.rename({name: aside}) if aside != name else rows
    return rows.hstack(added)


def _write_for_excel(blocks: Iterator[bytes], stream: BinaryIO) -> None:
    """Excel needs a byte-order mark to show text beyond ASCII. If that comes late, what is written moves up for it."""
    for block in blocks:
        if block.isascii():
            stream.write(block)
            continue
        if stream.readable():  # a pipe is not, and gets no mark, like standard output
            for end in range(stream.tell(), 0, -MOVE_BYTES):
                start = stream.seek(max(end - MOVE_BYTES, 0))
                earlier = stream.read(end - start)
                stream.seek(start + len(codecs.BOM_UTF8))
                stream.write(earlier)
            stream.seek(0)
            stream.write(codecs.BOM_UTF8)
            stream.seek(0, os.SEEK_END)
        stream.write(block)
        stream.writelines(blocks)


def _csv_blocks(frames: Iterable[pl.DataFrame], source: Source | None, tabs: bool) -> Iterator[bytes]:
    sep = "\t" if tabs else ";" if source and source.sep == ";" else ","
    comma = bool(source and source.sep and _has_decimal_comma(source))
    for index, frame in enumerate(frames):
        if not index:
            names = _defused(pl.Series(frame.columns, dtype=pl.String))
            header = pl.DataFrame([names.to_list()], orient="row")
            yield header.write_csv(include_header=False, separator=sep).encode()
        cells = pl.DataFrame({str(at): _for_csv(nameless(column)) for at, column in enumerate(frame)})
        cells.write_csv(block := io.BytesIO(), include_header=False, separator=sep, decimal_comma=comma)
        yield block.getvalue()


def _has_decimal_comma(source: Source) -> bool:
    if source.options.decimal:
        return source.options.decimal == ","
    marks = set(source.habits({}).marks.values())
    return marks == {","} or (not marks and source.sep == ";" and any("," in "".join(r) for r in source.sample))


def _for_csv(column: pl.Series) -> pl.Series:
    if is_mixed(column.dtype):
        return _defused(column.struct.field("text"))
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date):
        return column.fill_nan(None) if column.dtype.is_float() else column
    return _defused(column if column.dtype == pl.String else as_text(column))


def _defused(texts: pl.Series) -> pl.Series:
    """A leading ' on text that a spreadsheet would run. Numbers and a lone dash are left as they are."""
    if not len(risky := texts.filter(texts.str.contains(_FORMULA))):
        return texts
    risky = risky.filter(~risky.str.contains(r"^\s*[-+][0-9.,]*$|^-+$"))
    formulas = [text for text in risky.unique() if not spell_number(plain_form(text))]
    return texts.replace(formulas, ["'" + text for text in formulas]) if formulas else texts


def _typed(frames: Iterable[pl.DataFrame], source: Source | None, scratch: Scratch) -> Iterator[pl.DataFrame]:
    """The frames, with a text file's bare numbers as numbers, in columns of numbers. That takes a look at every row."""
    if source is None or source.sep is None:
        yield from frames
        return
    own = set(source.names)
    tallies: dict[str, Tally] = {}
    files = []
    for frame in frames:
        texts = [column for column in frame.get_columns() if column.dtype == pl.String and column.name in own]
        for name, column in survey(pl.DataFrame(texts), dict.fromkeys(own, "number"), None).items():
            for trait, seen in column.tally.items():
                add(tallies.setdefault(name, {}), trait, seen)
        files.append(spill(frame, scratch.new_file()))
    habits = Habits.of(tallies, source.options, source.sep)
    rules: dict[str, Rule] = {}
    for name, tally in tallies.items():
        if not any(trait.startswith(("truth", "unit", "currency", "scaled", "zero-led")) for trait in tally):
            with suppress(Ambiguity):
                rules[name] = TypeInference(name, tally, None, habits).rule()
    rules = {name: rule for name, rule in rules.items() if rule.kind == "number"}
    for file in files:
        frame = file.load()
        file.path.unlink()
        columns = survey(pl.DataFrame([frame[name] for name in rules]), dict.fromkeys(rules, "number"), None)
        yield frame.with_columns(
            _as_numbers(frame[name], columns[name].convert(rule), tallies[name]).alias(name)
            for name, rule in rules.items()
        )


def _as_numbers(texts: pl.Series, numbers: pl.Series, tally: Tally) -> pl.Series:
    if "word" in tally or "missing" in tally:
        return mixed("text" if "word" in tally else "number", text=texts, number=numbers)
    return numbers.cast(pl.Float64 if "fraction" in tally else pl.Int64)


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and a double needs 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).removesuffix(".0").upper()


def _values(column: pl.Series) -> list[Any]:
    if is_mixed(column.dtype):
        numbers, dates, texts = (column.struct.field(name).to_list() for name in ("number", "date", "text"))
        return [
            moment or text if number is None or abs(number) >= 1e15 else number
            for number, moment, text in zip(numbers, dates, texts, strict=True)
        ]
    if column.dtype in (pl.Date, pl.Datetime) and from_stored(column)[1].any():
        return as_text(nameless(column)).to_list()
    return column.to_list()


def _in_a_sheet(value: Any) -> float | None:
    """The number that stands for a value, or None if no number would give it back. A sheet keeps 15 digits."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int | Decimal):
        return float(value) if abs(float(value)) < 1e15 and Decimal(repr(float(value))) == value else None
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    if not isinstance(value, date) or value.year < 1900 or (isinstance(value, datetime) and value.utcoffset()):
        return None
    days = (parse_date(value) - datetime(1899, 12, 31)) / timedelta(days=1)
    return days + (days >= 60)  # spreadsheets count a 29 February 1900


def _write_workbook(frames: Iterable[pl.DataFrame], stream: BinaryIO, scratch: Scratch) -> None:
    import xlsxwriter

    book = xlsxwriter.Workbook(
        stream, {"constant_memory": True, "tmpdir": scratch.new_file().parent, "use_zip64": True}
    )
    sheet = book.add_worksheet()
    styles = {kind: book.add_format({"num_format": style}) for kind, style in _STYLES.items()}

    def put(row: int, column: int, value: Any) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif (number := _in_a_sheet(value)) is not None:
            sheet.write_number(row, column, _Exact(number), styles.get(type(value)))
        elif value is not None and value == value:
            if len(text := cell_text(value)) > SHEET_CELL:
                raise _too_big(f"{SHEET_CELL:,} characters in a cell, fewer than {quoted(text)} has")
            sheet.write_string(row, column, text)

    row = 0
    try:
        for frame in frames:
            if max(row, 1) + frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
                raise _too_big(f"{SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
            if not row:
                sheet.freeze_panes(1, 0)
                for column, name in enumerate(frame.columns):
                    sheet.set_column(column, column, min(40, max(12, len(name) + 2)))
                    put(0, column, name)
                row = 1
            for values in zip(*map(_values, frame.get_columns()), strict=True):
                for column, value in enumerate(values):
                    put(row, column, value)
                row += 1
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError, which atomic_write words
    finally:
        sheet.row_data_fh.close()


def _too_big(limit: str) -> RidgepoleError:
    return RidgepoleError(f"A sheet holds at most {limit}. Write CSV or Parquet instead.")
