"""Rows that are plain already, taken as they are. Anything that needs reading goes through `tables` instead.

Reading a table costs about a millisecond, which is most of the time that it takes to predict one row.
"""

from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from ridgepole.features.columns import EPOCH, MICROSECONDS_A_DAY, Raw, Schema, Text

FEW_ROWS = 16
_NUMBERS = {float, int, np.float64, np.int64, np.float32, type(None)}


def quick_rows(schema: Schema, rows: Any) -> Raw | None:
    """None unless each value is a gap or already of its column's kind."""
    if type(rows) is list and rows and _NUMBERS.issuperset(map(type, rows)):
        rows = np.array(rows, np.float64)
    if type(rows) is np.ndarray and rows.dtype.kind in "fiu":
        if rows.ndim == 1:  # one row, or many of a lone feature
            rows = rows[None] if len(schema.numbers) > 1 else rows[:, None]
        if (
            rows.ndim != 2
            or len(schema.kinds) > len(schema.numbers)
            or not rows.shape[1] == len(schema.numbers) >= len(schema.table) - (schema.target in schema.table)
        ):
            return None
        return Raw(rows.astype(np.float64, copy=False)) if len(rows) and not np.isinf(rows).any() else None
    try:
        if not (records := _records(rows)):
            return None
        numbers = [[record[name] for name in schema.numbers] for record in records]
        if not all(_NUMBERS.issuperset(map(type, row)) for row in numbers):
            return None
        for row, record in zip(numbers, records, strict=True):
            row += [_days(record[name]) for name in schema.dates]
        matrix = schema.without_stand_ins(np.array(numbers, np.float64))
        texts = [[_text(record[name]) for record in records] for name in schema.texts]
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    index = np.arange(len(records))
    return None if np.isinf(matrix).any() else Raw(matrix, tuple(Text(column, index) for column in texts))


def _text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    if type(value) is str or (type(value) in _NUMBERS and value % 1 == 0 and abs(value) < 2**53):
        return value if type(value) is str else str(int(value))
    raise TypeError


def _days(value: Any) -> float:
    if type(value) is date:
        value = datetime(value.year, value.month, value.day)
    if not isinstance(value, datetime):
        raise TypeError
    return float((value - EPOCH) // timedelta(microseconds=1)) / MICROSECONDS_A_DAY


def _records(rows: Any) -> list[dict[Any, Any]] | None:
    if type(rows) is dict:
        if not all(type(values) is list and len(values) == 1 for values in rows.values()):
            return [rows]
        return [{name: values[0] for name, values in rows.items()}]
    if type(rows) is list:
        return rows if len(rows) <= FEW_ROWS and all(type(row) is dict for row in rows) else None
    if isinstance(rows, pl.DataFrame):
        return rows.to_dicts() if len(rows) <= FEW_ROWS else None
    if (
        type(rows).__name__ == "DataFrame"
        and hasattr(rows, "iloc")
        and len(rows) <= FEW_ROWS
        and rows.columns.is_unique
    ):
        names = rows.columns.tolist()
        return [dict(zip(names, row, strict=True)) for row in rows.to_numpy().tolist()]
    return None
