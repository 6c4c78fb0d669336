"""Rows that are plain already, taken as they are. Any others go through `tables` instead.

Reading a table costs about a millisecond, which is most of the time that it takes to predict one
row. A cell is plain if the reader could make only one thing of it, whatever the other rows hold.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import EPOCH, MICROSECONDS_A_DAY
from ridgepole.features.columns.schema import Raw, Schema, Text
from ridgepole.tables import Convention, parse_date
from ridgepole.tables.values.columns import EXACT_INTEGERS, cell_text
from ridgepole.tables.words import ERROR_CELLS, SPACES

FEW_ROWS = 16  # with more, the reader is quicker
_NUMBERS = {float, int, np.float64, np.int64, np.float32, type(None)}
_BLANKS = frozenset({"", *ERROR_CELLS})
# A number as a program prints it, unless its point may group thousands, as in 1.200.
_NUMBER = re.compile(r"-?(?![1-9]\d{0,2}\.\d{3}$)(?:0|[1-9]\d{0,14})(?:\.\d+)?", re.ASCII)
_ISO_TIME = r"[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:[0-5]\d)?"
_ISO_DATE = re.compile(rf"[12]\d{{3}}(?:-\d\d-\d\d(?:{_ISO_TIME})?|\d{{4}}T\d{{6}})", re.ASCII)
_MICROSECOND = timedelta(microseconds=1)

NOT_PLAIN = (KeyError, TypeError, ValueError, OverflowError)  # what a cell that is not plain raises
PlainRow = tuple[list[float], list[str | None]]  # a Raw's numbers, and its texts


def quick_rows(schema: Schema, rows: Any, supplied: Mapping[str, Any] | None = None) -> Raw | None:
    """The rows, or None unless each value is plain. `supplied` has cells that every row shares."""
    if type(rows) is list and rows and _NUMBERS.issuperset(map(type, rows)):
        rows = np.array(rows, np.float64)
    if type(rows) is np.ndarray and rows.dtype.kind in "fiu" and not supplied:
        return _from_array(schema, rows)
    try:
        records = _records(rows)
        if not records:
            return None
        if supplied:
            records = [{**record, **supplied} for record in records]
        return gathered([plain_row(schema, record) for record in records])
    except NOT_PLAIN:
        return None


def _from_array(schema: Schema, rows: Array) -> Raw | None:
    """An array is plain only if the training table was all numbers, and all were features."""
    width = len(schema.numbers)
    if rows.ndim == 1:  # one row, or many of a lone feature
        rows = rows[None] if width > 1 else rows[:, None]
    table_width = len(schema.table) - (schema.target in schema.table)
    if rows.ndim != 2 or rows.shape[1] != width or max(len(schema.kinds), table_width) > width:
        return None
    if not len(rows) or np.isinf(rows).any():
        return None
    if schema.screened_places and len(schema.unknown_places(rows)):
        return None
    return Raw(rows.astype(np.float64, copy=False))


def plain_row(schema: Schema, record: Mapping[str, Any]) -> PlainRow:
    """Raises one of `NOT_PLAIN` unless each of the model's columns is there, and plain.

    A stand-in for "unknown" is not plain, since its warning must quote it as it was written.
    """
    numbers = [plain_number(record[name]) for name in schema.numbers]
    date_format = schema.convention.date_format
    dates = [_days(plain_date(record[name], date_format)) for name in schema.dates]
    for day, (first, last) in zip(dates, schema.plausible, strict=False):
        if day < first or day > last:
            raise ValueError
    if schema.screened_places and schema.roles.coordinates:
        north, east = schema.screened_places
        if schema.roles.coordinates.is_stand_in(numbers[north], numbers[east]):
            raise ValueError
    return numbers + dates, [plain_text(record[name]) for name in schema.texts]


def gathered(rows: Sequence[PlainRow]) -> Raw:
    numbers, texts = zip(*rows, strict=True)
    index = np.arange(len(rows))
    columns = [Text(column, index) for column in zip(*texts, strict=True)]
    return Raw(np.array(numbers, np.float64), tuple(columns))


def plain_number(value: Any) -> float:
    if value is None:
        return math.nan
    if type(value) not in _NUMBERS and not (type(value) is str and _NUMBER.fullmatch(value)):
        raise TypeError
    number = float(value)
    if math.isinf(number):
        raise OverflowError
    return number


def plain_text(value: Any) -> str | None:
    if type(value) is str:
        if not value.isascii():
            value.encode()  # refuses half of a surrogate pair
        text = value.strip(SPACES)
        return None if text in _BLANKS else text
    if type(value) is bool:
        return cell_text(value)
    if type(value) not in _NUMBERS:
        raise TypeError
    if value is None or math.isnan(value):
        return None
    if abs(value) < EXACT_INTEGERS and value % 1 == 0:  # a code
        return cell_text(float(value))
    raise TypeError


def plain_date(value: Any, date_format: str | None) -> datetime | None:
    """A stated format comes before ISO's, so with one no text is plain."""
    if value is None or (type(value) is float and math.isnan(value)):
        return None
    if type(value) is str and not date_format and _ISO_DATE.fullmatch(value):
        value = datetime.fromisoformat(value)
    if not isinstance(value, date):
        raise TypeError
    return parse_date(value)


def moment_of(value: Any, date_format: str | None, convention: Convention) -> datetime:
    """What `parse_date` gives, without the reader where that can be."""
    with suppress(*NOT_PLAIN):
        if moment := plain_date(value, date_format):
            return moment
    return parse_date(value, date_format, convention.all_forms)


def _days(moment: datetime | None) -> float:
    """Rounded just as a table's dates are, which are counted in microseconds."""
    if moment is None:
        return math.nan
    return float((moment - EPOCH) // _MICROSECOND) / MICROSECONDS_A_DAY


def _records(rows: Any) -> list[dict[Any, Any]] | None:
    """A few rows, in any of Python's usual forms, as a dict each. None for anything else."""
    if type(rows) is dict:
        if not all(type(values) is list for values in rows.values()):
            return [rows]
        if any(len(values) > FEW_ROWS for values in rows.values()):
            return None
        return [dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)]
    if type(rows) is list:
        return rows if len(rows) <= FEW_ROWS and all(type(row) is dict for row in rows) else None
    if isinstance(rows, pl.DataFrame):
        return rows.to_dicts() if len(rows) <= FEW_ROWS else None
    is_pandas = type(rows).__name__ == "DataFrame" and hasattr(rows, "iloc")
    if is_pandas and len(rows) <= FEW_ROWS and rows.columns.is_unique:
        names = rows.columns.tolist()
        return [dict(zip(names, row, strict=True)) for row in rows.to_numpy().tolist()]
    return None
