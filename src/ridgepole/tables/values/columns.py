"""One column, from Polars, pandas, NumPy or Python values, as a Polars Series that keeps what it held."""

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
    """A column whose cells differ in type, as a sheet's may: each one's `text`, and its `number` or `date` if any.

    The `plain` field comes first, and stands for the column wherever that can have only one type.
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
    """A column from Polars, pandas, NumPy or a list. pandas goes by way of NumPy, which needs no pyarrow."""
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
    """Python values in the one type that they share, or else `mixed`. Text is later read as a file's would be."""
    types = set(map(type, values)) - {type(None)}
    if types in ({float}, {str}):
        return pl.Series(values, dtype=pl.Float64 if float in types else pl.String)
    values = [_built_in(value) for value in values]
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1 and (dtype := _ONE_TYPE.get(next(iter(types)))):
        return pl.Series(values, dtype=dtype)
    if types == {Decimal} and all(value is None or value.is_finite() for value in values):
        shapes = [value.as_tuple() for value in values if value is not None]
        scale = max(0, *(-shape.exponent for shape in shapes))
        if (
            scale + max(0, *(len(shape.digits) + shape.exponent for shape in shapes))
            <= DECIMAL_DIGITS
        ):
            return pl.Series(values, dtype=pl.Decimal(DECIMAL_DIGITS, scale))
    if types <= {int, float}:
        largest = max((abs(value) for value in values if type(value) is int), default=0)
        if types == {int} and largest < 2**63:
            return pl.Series(values, dtype=pl.Int64)
        if largest <= EXACT_INTEGERS:
            return pl.Series(values, dtype=pl.Float64, strict=False)
    dates = (
        [parse_date(value) if isinstance(value, date) else None for value in values]
        if types & {date, datetime}
        else []
    )
    if types <= {date, datetime}:
        zoned = all(getattr(value, "tzinfo", None) for value in values if value)
        return pl.Series(dates, dtype=DATETIME).dt.replace_time_zone("UTC" if zoned else None)
    fields = {
        "text": pl.Series(
            [None if value is None else cell_text(value) for value in values], dtype=pl.String
        )
    }
    if types & {int, float, Decimal}:
        fields["number"] = pl.Series([as_number(value) for value in values], dtype=pl.Float64)
    if dates:
        fields["date"] = pl.Series(dates, dtype=DATETIME)
    for name in list(fields)[1:]:
        if MISSING_WORDS.issuperset(
            map(match_key, fields["text"].filter(fields[name].is_null()).drop_nulls().unique())
        ):
            return mixed(name, **fields)
    return mixed("text", **fields) if len(fields) > 1 else fields["text"]


def as_number(value: Any) -> float | None:
    """None unless it is a finite number, all of whose whole part a double can hold."""
    if type(value) is float:
        return value if abs(value) < np.inf else None
    return float(value) if type(value) in (int, Decimal) and abs(value) < EXACT_INTEGERS else None


def _built_in(value: Any) -> Any:
    """A built-in value in place of NumPy's and pandas' own, and None in place of their missing values."""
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
