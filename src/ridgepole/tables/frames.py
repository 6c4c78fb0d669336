"""Tables in memory: frames, Arrow streams, arrays, dicts and lists."""

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.pandas_index import index_columns
from ridgepole.tables.source import Cut, Source, cannot_read
from ridgepole.tables.table import Cells, UntypedPartition
from ridgepole.tables.values.columns import from_objects, readable, to_series
from ridgepole.tables.words import clean_names, counted, frame_name, positional_names, quoted

NAME = "The table"
_CATEGORY = re.compile(r"categor|Categorical|Enum|dictionary|arro3\S*<Dictionary")  # a type's name, in any library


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
        data = _in_memory(data)
        written, columns = _columns(data)
        plain = [readable(column) for column in columns]
    except RidgepoleError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # a lazy frame or a stream runs its owner's code
        raise RidgepoleError(f"Cannot read this {type(data).__name__} as a table: {error}") from None
    if not columns:
        raise RidgepoleError(f"{NAME} is empty.")
    names, unnamed, notes = clean_names(
        positional_names(len(columns)) if written is None else list(map(frame_name, written))
    )
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise RidgepoleError(
                f"Column {quoted(name)} has {counted(len(column), 'value')}, "
                f"but {quoted(names[0])} has {len(columns[0]):,}."
            )
    unreadable = {n: cannot_read(c.dtype) for n, c, found in zip(names, columns, plain, strict=True) if found is None}
    frame = pl.DataFrame(
        {n: [None] * len(columns[0]) if found is None else found for n, found in zip(names, plain, strict=True)}
    )

    def cut(how: Cut) -> tuple[list[UntypedPartition], list[str]]:
        return cut_frame(frame, "", range(1, frame.height + 1)), []

    shape = "an array" if written is None else "a frame"
    source = Source(NAME, None, names, f"{shape} in memory", cut, options, unnamed, bool(written), notes, True)
    types = data.schema.types if _is_arrow(data) else data.dtypes if _is_pandas(data) else frame.dtypes
    source.declared = {name for name, kind in zip(names, types, strict=True) if _CATEGORY.match(str(kind))}
    source.unreadable, source.is_frame = unreadable, True
    metadata = data.schema.metadata.get(b"pandas", b"").decode() if _is_arrow(data) else None
    source.index = index_columns(written or names, names, metadata)
    return source


def plain_frame(data: Any) -> Any:
    """An Arrow stream as a Polars frame, which can be measured and read again. Anything else is as it was."""
    if not _is_arrow(data):
        return data
    source = open_frame(data, ReadOptions())
    frame = pl.concat(partition.original() for partition in source.read({}).partitions)
    frame = frame.with_columns(frame[name].cast(pl.String).cast(pl.Categorical) for name in source.declared)
    return frame[[name for name in source.names if name not in source.index]]


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def _is_arrow(data: Any) -> bool:
    """Polars' and pandas' own objects offer a stream too, but need no help."""
    return hasattr(data, "__arrow_c_stream__") and not (
        isinstance(data, pl.DataFrame | pl.Series) or hasattr(data, "iloc")
    )


def _in_memory(data: Any) -> Any:
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if hasattr(data, "__dask_graph__"):
        return data.compute()
    if not _is_arrow(data):
        return data
    from arro3.core import Table

    return Table.from_arrow(data)


def _from_arrow(column: Any) -> pl.Series:
    """Polars takes no decimal of 256 bits, and no zone such as +05:30."""
    from arro3.core import DataType

    if DataType.is_decimal256(column.type):
        return from_objects([text and Decimal(text) for text in pl.Series(column.cast(DataType.string()))])
    if DataType.is_timestamp(column.type) and (column.type.tz or " ")[0] in "+-":
        column = column.cast(DataType.timestamp(column.type.time_unit, tz="UTC"))
    return pl.Series(column)


def _columns(data: Any) -> tuple[Sequence[Any] | None, list[pl.Series]]:
    """The names, if it has any, and the columns."""
    pandas = sys.modules.get("pandas")
    if _is_arrow(data):
        limits.check_columns(NAME, data.num_columns)
        return data.column_names, list(map(_from_arrow, data.columns))
    if isinstance(data, pl.DataFrame):
        limits.check_columns(NAME, data.width)
        return data.columns, data.get_columns()
    if _is_pandas(data):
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
