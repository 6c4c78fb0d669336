"""A column from Polars, pandas, NumPy or Python, as a Polars Series that keeps what it held."""

import json
import numbers
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables.dates.patterns import DATETIME
from ridgepole.tables.dates.single import parse_date
from ridgepole.tables.words import MISSING_WORDS, match_key

EXACT_INTEGERS = 2**53
DECIMAL_DIGITS = 38  # the most that Polars can hold
_MIXED = {"text": pl.String(), "number": pl.Float64(), "date": DATETIME}
_ONE_TYPE: dict[type, Any] = {
    bool: pl.Boolean,
    date: pl.Date,
    time: pl.Time,
    timedelta: pl.Duration("us"),
    bytes: pl.Binary,
}
# pandas' names for periods, and their units. All but the quarter are NumPy's.
_PERIODS = {
    "Y-DEC": "Y",
    "A-DEC": "Y",
    "Q-DEC": "quarter",
    "M": "M",
    "D": "D",
    "h": "h",
    "min": "m",
    "s": "s",
}


def mixed(plain: str, **fields: pl.Series) -> pl.Series:
    """A column whose cells differ in type, as a sheet's may.

    It has each cell's `text`, and its `number` or `date` if it is one. The `plain` field comes
    first, and stands for the column wherever that can have only one type.
    """
    empty = fields["text"].clear(len(fields["text"]))
    return pl.DataFrame(
        {name: fields.get(name, empty).cast(_MIXED[name]) for name in (plain, *_MIXED)}
    ).to_struct()


def is_mixed(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Struct) and dict(dtype.to_schema()) == _MIXED


def unmixed(frame: pl.DataFrame) -> pl.DataFrame:
    plain = [
        column.struct[0].alias(column.name)
        for column in frame.get_columns()
        if is_mixed(column.dtype)
    ]
    return frame.with_columns(plain) if plain else frame


def readable(column: pl.Series) -> pl.Series | None:
    """A column from Arrow or Parquet, with periods and intervals as pandas shows them.

    None for periods that have no plain spelling, such as weeks.
    """
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.dt.convert_time_zone("UTC")
    if not isinstance(dtype, pl.BaseExtension):
        return column
    stored = column.ext.storage()
    if dtype.ext_name() not in ("pandas.interval", "pandas.period"):
        return stored
    about = json.loads(dtype.ext_metadata() or "{}")
    if dtype.ext_name() == "pandas.interval":
        spell = partial(_interval_text, about["closed"])
    elif about["freq"] in _PERIODS:
        spell = partial(_period_text, _PERIODS[about["freq"]])
    else:
        return None
    texts = [None if value is None else spell(value) for value in stored.to_list()]
    return pl.Series(column.name, texts, pl.String)


def _interval_text(closed: str, ends: Any) -> str:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{ends['left']}, {ends['right']}{closing}"


def _period_text(unit: str, since_1970: Any) -> str:
    if unit == "quarter":
        years, quarters = divmod(since_1970, 4)
        return f"{1970 + years}Q{quarters + 1}"
    return str(np.array(since_1970, f"datetime64[{unit}]"))


def to_series(values: Any) -> pl.Series:
    """A column from Polars, pandas, NumPy or a list. pandas goes by NumPy, and needs no pyarrow."""
    if isinstance(values, pl.Series):
        return values
    if not hasattr(values, "dtype") or isinstance(values, np.ma.MaskedArray):
        return from_objects(values.tolist() if hasattr(values, "tolist") else list(values))
    if not isinstance(values.dtype, np.dtype):
        return from_objects(values.to_numpy(dtype=object, na_value=None).tolist())
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind == "c":
        raise RidgepoleError(
            f"A column holds one real value per row, not {array.dtype} of shape {array.shape}."
        )
    if array.dtype.kind == "M":
        return pl.Series(array.astype("datetime64[us]"))
    if array.dtype.kind == "m":
        return pl.Series(array.astype("timedelta64[us]"))
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        array = array.astype(np.float64)
    if array.dtype.kind in "fiub":
        return pl.Series(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
    return from_objects(array.tolist())


def from_objects(values: Sequence[Any]) -> pl.Series:
    """Python values in the one type that they share, or else as a `mixed` column."""
    types = _types_of(values)
    if types in ({float}, {str}):
        return pl.Series(values, dtype=pl.Float64 if float in types else pl.String)
    values = [_built_in(value) for value in values]
    types = _types_of(values)
    if (dtype := _shared_type(values, types)) is not None:
        return pl.Series(values, dtype=dtype, strict=dtype != pl.Float64)
    if types <= {date, datetime}:
        zoned = all(getattr(value, "tzinfo", None) for value in values if value)
        return _dates_among(values).dt.replace_time_zone("UTC" if zoned else None)
    return _of_several_types(values, types)


def _types_of(values: Sequence[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _shared_type(values: Sequence[Any], types: set[type]) -> Any:
    """The Polars type that holds all the values exactly, or None."""
    if len(types) == 1 and (dtype := _ONE_TYPE.get(next(iter(types)))):
        return dtype
    if types == {Decimal} and all(value is None or value.is_finite() for value in values):
        shapes = [value.as_tuple() for value in values if value is not None]
        after_point = max(0, *(-shape.exponent for shape in shapes))
        before_point = max(0, *(len(shape.digits) + shape.exponent for shape in shapes))
        if before_point + after_point <= DECIMAL_DIGITS:
            return pl.Decimal(DECIMAL_DIGITS, after_point)
    if types <= {int, float}:
        largest = max((abs(value) for value in values if type(value) is int), default=0)
        if types == {int} and largest < 2**63:
            return pl.Int64
        if largest <= EXACT_INTEGERS:
            return pl.Float64
    return None


def _dates_among(values: Sequence[Any]) -> pl.Series:
    dates = [parse_date(value) if isinstance(value, date) else None for value in values]
    return pl.Series(dates, dtype=DATETIME)


def _of_several_types(values: Sequence[Any], types: set[type]) -> pl.Series:
    """It is plainly numbers, or dates, if every other cell is a word for no value."""
    texts = [None if value is None else cell_text(value) for value in values]
    text = pl.Series(texts, dtype=pl.String)
    typed = {}
    if types & {int, float, Decimal}:
        typed["number"] = pl.Series([as_number(value) for value in values], dtype=pl.Float64)
    if types & {date, datetime}:
        typed["date"] = _dates_among(values)
    for name, field in typed.items():
        others = text.filter(field.is_null()).drop_nulls().unique()
        if MISSING_WORDS.issuperset(map(match_key, others)):
            return mixed(name, text=text, **typed)
    return mixed("text", text=text, **typed) if typed else text


def as_number(value: Any) -> float | None:
    """None unless it is a finite number, all of whose whole part a double can hold."""
    if type(value) is float:
        return value if abs(value) < np.inf else None
    return float(value) if type(value) in (int, Decimal) and abs(value) < EXACT_INTEGERS else None


def _built_in(value: Any) -> Any:
    """A built-in value in place of NumPy's and pandas' own, and None for their missing values."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        exact = value.astype(f"{type(value).__name__}[us]").item()
        return str(value) if isinstance(exact, int) else exact  # too far off for Python
    if isinstance(value, np.generic):
        value = value.item()
    if type(value).__name__ in ("NAType", "NaTType") or (
        isinstance(value, float | Decimal) and value != value
    ):
        return None
    if isinstance(value, datetime):
        return (
            datetime.combine(value.date(), value.timetz())
            if 0 < value.year < 10_000
            else str(value)
        )
    if isinstance(value, timedelta):
        return timedelta(value.days, value.seconds, value.microseconds)
    return float(value) if isinstance(value, numbers.Real) and not isinstance(value, int) else value


def cell_text(value: Any) -> str:
    """Bytes that are no text, such as a hash, are written in hexadecimal."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return value.hex() if "\ufffd" in text or not "".join(text.split()).isprintable() else text
    return str(value).lower() if isinstance(value, bool) else str(value)


def joined(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Partitions' rows as the table holds them, in one frame whose every column has one type."""
    return pl.concat(map(unmixed, frames), how="vertical_relaxed")
