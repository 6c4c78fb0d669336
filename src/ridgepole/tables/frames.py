"""Tables that already have columns: frames, arrays, dicts, lists and Parquet files."""

import numbers
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.dates import DATETIME, parse_date
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.source import Source
from ridgepole.tables.survey import EXACT_INTEGERS
from ridgepole.tables.table import Cells, Scratch, UntypedPartition
from ridgepole.tables.words import clean_names, counted, positional_names, quoted

NAME = "The table"
_CATEGORY_TYPES = ("category", "Categorical", "Enum")  # pandas' and Polars'


@dataclass(frozen=True)
class FramePartition:
    frame: pl.DataFrame
    label: str
    numbers: Sequence[int]  # of the rows, as the user counts them

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        whole = names is None or names == self.frame.columns
        return Cells(self.frame if whole else pl.DataFrame([self.frame.get_column(n) for n in names or ()]))

    def place(self, row: int) -> str:
        return f"{self.label}row {self.numbers[row]}"


def cut_frame(frame: pl.DataFrame, label: str, numbers: Sequence[int]) -> list[UntypedPartition]:
    step = limits.partition_rows(frame.width)
    if frame.height <= step:
        return [FramePartition(frame, label, numbers)]
    return [FramePartition(frame.slice(at, step), label, numbers[at : at + step]) for at in range(0, len(frame), step)]


def open_frame(data: Any, options: ReadOptions) -> Source:
    try:
        written, columns = _columns(data)
    except RidgepoleError:
        raise
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise RidgepoleError(f"Cannot read this {type(data).__name__} as a table: {error}") from None
    if not columns:
        raise RidgepoleError(f"{NAME} is empty.")
    names, unnamed, notes = clean_names(
        positional_names(len(columns)) if written is None else ["" if n is None else str(n) for n in written]
    )
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise RidgepoleError(
                f"Column {quoted(name)} has {counted(len(column), 'value')}, "
                f"but {quoted(names[0])} has {len(columns[0]):,}."
            )
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))

    def cut(scratch: Scratch, remote: bool) -> tuple[list[UntypedPartition], list[str]]:
        return cut_frame(frame, "", range(1, frame.height + 1)), []

    shape = "an array" if written is None else "a frame"
    source = Source(NAME, None, names, f"{shape} in memory", cut, options, unnamed, bool(written), notes, True)
    types = data.dtypes if hasattr(data, "iloc") and hasattr(data, "columns") else frame.dtypes
    source.declared = {n for n, kind in zip(names, types, strict=False) if str(kind).startswith(_CATEGORY_TYPES)}
    return source


def _columns(data: Any) -> tuple[Sequence[Any] | None, list[pl.Series]]:
    """The names, if it has any, and the columns."""
    pandas = sys.modules.get("pandas")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        limits.check_columns(NAME, data.width)
        return data.columns, data.get_columns()
    if pandas and isinstance(data, pandas.DataFrame):
        limits.check_columns(NAME, data.shape[1])
        kinds = set(data.dtypes)
        if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "fiu":
            return list(data.columns), _columns(data.to_numpy())[1]
        return list(data.columns), [to_series(column) for _, column in data.items()]
    if pandas and isinstance(data, pandas.Series):
        return list(data.index), [from_objects([value]) for value in data]
    if isinstance(data, Mapping):
        limits.check_columns(NAME, len(data))
        sizes = [len(value) for value in data.values() if _is_column(value)]
        rows = sizes[0] if sizes else 1
        return list(data), [to_series(v if _is_column(v) else [v] * rows) for v in data.values()]
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = list(dict.fromkeys(key for row in data for key in row))
        return _columns({key: [row.get(key) for row in data] for key in keys})
    if isinstance(data, list | tuple) and all(map(_is_column, data)):
        for number, row in enumerate(data, 1):
            if len(row) != len(data[0]):
                raise RidgepoleError(f"Row {number} has {len(row)} values, but row 1 has {len(data[0])}.")
        limits.check_columns(NAME, len(data[0]))
        return None, [from_objects(column) for column in zip(*data, strict=True)]
    array = data.toarray() if hasattr(data, "toarray") else np.asanyarray(data)
    if array.dtype.names:
        return array.dtype.names, [to_series(array[name]) for name in array.dtype.names]
    if array.ndim != 2:
        got = f"an array of shape {array.shape}" if array.ndim else type(data).__name__
        way = " Use reshape(-1, 1) for one column, or reshape(1, -1) for one row." if array.ndim == 1 else ""
        raise RidgepoleError(f"A table is a path, a frame, a dict of columns or a 2-D array, not {got}.{way}")
    limits.check_columns(NAME, array.shape[1])
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return None, [to_series(column) for column in array.T]


def _is_column(value: Any) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, str | bytes | Mapping | set)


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
        raise RidgepoleError(f"A column holds one real value per row, not {array.dtype} of shape {array.shape}.")
    if array.dtype.kind == "M":
        return pl.Series(array.astype("datetime64[us]"))
    if array.dtype.kind == "m":
        return pl.Series(array / np.timedelta64(1, "s"))
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        array = array.astype(np.float64)
    if array.dtype.kind in "fiub":
        return pl.Series(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
    return from_objects(array.tolist())


def from_objects(values: Sequence[Any], decimal: str | None = None) -> pl.Series:
    """Python values in the one type that they share, or else as text, to be read as a file's would be."""
    types = set(map(type, values)) - {type(None)}
    if types == {float}:
        return pl.Series(values, dtype=pl.Float64)
    if types != {str}:
        values = [_plain(value) for value in values]
        types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if types <= {int, float}:
        largest = max((abs(value) for value in values if type(value) is int), default=0)
        if types == {int} and largest < 2**63:
            return pl.Series(values, dtype=pl.Int64)
        if largest <= EXACT_INTEGERS:
            return pl.Series(values, dtype=pl.Float64, strict=False)
    if types == {date}:
        return pl.Series(values, dtype=pl.Date)
    if types <= {date, datetime}:
        return pl.Series([value and parse_date(value) for value in values], dtype=DATETIME)
    return pl.Series([None if value is None else cell_text(value, decimal) for value in values], dtype=pl.String)


def _plain(value: Any) -> Any:
    """A built-in value in place of NumPy's and pandas' own, and None in place of their missing values."""
    if isinstance(value, np.generic):
        value = (value.astype("datetime64[us]") if isinstance(value, np.datetime64) else value).item()
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz())
    return float(value) if isinstance(value, numbers.Real) and not isinstance(value, int) else value


def cell_text(value: Any, decimal: str | None = None) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).lower() if isinstance(value, bool) else str(value)


@contextmanager
def _parquet_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RidgepoleError(f"Cannot read {name} as Parquet: {str(error).splitlines()[0]}") from None


@dataclass(frozen=True)
class ParquetPartition:
    name: str
    file: Path | bytes
    names: list[str]
    start: int
    rows: int

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        position = {name: index for index, name in enumerate(self.names)}
        with _parquet_errors(self.name):
            rows = _scan(self.file).slice(self.start, self.rows)
            return Cells(rows.select(pl.nth(position[n]).alias(n) for n in names or self.names).collect())

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.start + row + 1}"


def _scan(file: Path | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def open_parquet(name: str, file: Path | bytes, options: ReadOptions) -> Source:
    with _parquet_errors(name):
        written = _scan(file).collect_schema().names()
        limits.check_columns(name, len(written))
        rows = _scan(file).select(pl.len()).collect().item()
    names, unnamed, notes = clean_names(["" if n.startswith("__index_level_") else n for n in written])

    def cut(scratch: Scratch, remote: bool) -> tuple[list[UntypedPartition], list[str]]:
        step = limits.partition_rows(len(names))
        return [ParquetPartition(name, file, names, start, step) for start in range(0, rows, step)], []

    return Source(name, None, names, "Parquet", cut, options, unnamed, True, notes)
