"""Writing xlsx. What a sheet cannot hold exactly goes in as text."""

import math
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, BinaryIO

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables.dates.patterns import from_stored
from ridgepole.tables.dates.single import parse_date
from ridgepole.tables.scratch import Scratch
from ridgepole.tables.values.columns import cell_text, is_mixed
from ridgepole.tables.values.shapes import as_text, nameless
from ridgepole.tables.words import quoted

# What a sheet can hold.
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_CELL = 32_767  # characters
SHEET_INTEGERS = 1e15  # it keeps 15 digits

_STYLES = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and a double needs 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).removesuffix(".0").upper()


def write_workbook(frames: Iterable[pl.DataFrame], stream: BinaryIO, scratch: Scratch) -> None:
    import xlsxwriter

    settings = {"constant_memory": True, "tmpdir": scratch.new_file().parent, "use_zip64": True}
    book = xlsxwriter.Workbook(stream, settings)
    sheet = book.add_worksheet()
    styles = {kind: book.add_format({"num_format": style}) for kind, style in _STYLES.items()}

    def put(row: int, column: int, value: Any) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif (number := _in_a_sheet(value)) is not None:
            sheet.write_number(row, column, _Exact(number), styles.get(type(value)))
        elif value is not None and value == value:
            if len(text := cell_text(value)) > SHEET_CELL:
                raise _too_big(
                    f"{SHEET_CELL:,} characters in a cell, fewer than {quoted(text)} has"
                )
            sheet.write_string(row, column, text)

    row = 0
    try:
        for frame in frames:
            if max(row, 1) + frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
                raise _too_big(f"{SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
            if not row:
                sheet.freeze_panes(1, 0)
                for column, name in enumerate(frame.columns):
                    sheet.set_column(column, column, width=min(40, max(12, len(name) + 2)))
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


def _values(column: pl.Series) -> list[Any]:
    if is_mixed(column.dtype):
        fields = (column.struct.field(name).to_list() for name in ("number", "date", "text"))
        return [
            number if number is not None and abs(number) < SHEET_INTEGERS else moment or text
            for number, moment, text in zip(*fields, strict=True)
        ]
    if column.dtype in (pl.Date, pl.Datetime):
        _, beyond_python = from_stored(column)
        if beyond_python.any():
            return as_text(nameless(column)).to_list()
    return column.to_list()


def _in_a_sheet(value: Any) -> float | None:
    """The number that stands for a value, or None if no number would give it back."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int | Decimal):
        number = float(value)
        return number if abs(number) < SHEET_INTEGERS and Decimal(repr(number)) == value else None
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    has_offset = isinstance(value, datetime) and value.utcoffset()
    if not isinstance(value, date) or value.year < 1900 or has_offset:
        return None
    days = (parse_date(value) - datetime(1899, 12, 31)) / timedelta(days=1)
    return days + (days >= 60)  # spreadsheets count a 29 February 1900


def _too_big(limit: str) -> RidgepoleError:
    return RidgepoleError(f"A sheet holds at most {limit}. Write CSV or Parquet instead.")
