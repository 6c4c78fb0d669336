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
from ridgepole.tables.formats.pandas_index import index_columns
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.source import Partitioning, Source, cannot_read
from ridgepole.tables.table import Cells, UntypedPartition
from ridgepole.tables.values.columns import from_objects, readable, to_series
from ridgepole.tables.words import clean_names, counted, frame_name, positional_names, quoted

NAME = "The table"
NamedColumns = tuple[Sequence[Any] | None, list[pl.Series]]  # the names are None in an array
# The name of a category's type, in any library.
_CATEGORY = re.compile(r"categor|Categorical|Enum|dictionary|arro3\S*<Dictionary")


@dataclass(frozen=True)
class FramePartition:
    frame: pl.DataFrame
    label: str  # what a message says before the row's number
    numbers: Sequence[int]  # of the rows, as the user counts them

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        if names is None or names == self.frame.columns:
            return Cells(self.frame)
        return Cells(pl.DataFrame([self.frame.get_column(name) for name in names]))

    def place(self, row: int) -> str:
        return f"{self.label}row {self.numbers[row]}"


def cut_frame(frame: pl.DataFrame, label: str, numbers: Sequence[int]) -> list[UntypedPartition]:
    step = limits.partition_rows(frame.width)
    if frame.height <= step:
        return [FramePartition(frame, label, numbers)]
    return [
        FramePartition(frame.slice(at, step), label, numbers[at : at + step])
        for at in range(0, len(frame), step)
    ]


def open_frame(data: Any, options: ReadOptions) -> Source:
    try:
        data = _in_memory(data)
        written, columns = _columns(data)
        plain = [readable(column) for column in columns]
    except RidgepoleError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # a lazy frame runs its owner's code
        raise RidgepoleError(
            f"Cannot read this {type(data).__name__} as a table: {error}"
        ) from None
    if not columns:
        raise RidgepoleError(f"{NAME} is empty.")
    given = positional_names(len(columns)) if written is None else list(map(frame_name, written))
    names, unnamed, notes = clean_names(given)
    _check_lengths(names, columns)
    by_name: dict[str, Any] = {}
    unreadable = {}
    for name, column, values in zip(names, columns, plain, strict=True):
        by_name[name] = [None] * len(column) if values is None else values
        if values is None:
            unreadable[name] = cannot_read(column.dtype)
    frame = pl.DataFrame(by_name)

    def cut(how: Partitioning) -> tuple[list[UntypedPartition], list[str]]:
        return cut_frame(frame, "", range(1, frame.height + 1)), []

    types = zip(names, _own_types(data, frame), strict=True)
    metadata = data.schema.metadata.get(b"pandas", b"").decode() if _is_arrow(data) else None
    return Source(
        NAME,
        names,
        "an array in memory" if written is None else "a frame in memory",
        cut,
        options,
        unnamed=unnamed,
        has_header=bool(written),
        notes=notes,
        in_memory=True,
        is_frame=True,
        declared={name for name, dtype in types if _CATEGORY.match(str(dtype))},
        index=index_columns(written or names, names, metadata),
        unreadable=unreadable,
    )


def _check_lengths(names: Sequence[str], columns: Sequence[pl.Series]) -> None:
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise RidgepoleError(
                f"Column {quoted(name)} has {counted(len(column), 'value')}, "
                f"but {quoted(names[0])} has {len(columns[0]):,}."
            )


def _own_types(data: Any, frame: pl.DataFrame) -> Any:
    """The columns' types in the library that they came from."""
    if _is_arrow(data):
        return data.schema.types
    return data.dtypes if _is_pandas(data) else frame.dtypes


def plain_frame(data: Any) -> Any:
    """An Arrow stream as a Polars frame, which can be read again. Anything else is unchanged."""
    if not _is_arrow(data):
        return data
    source = open_frame(data, ReadOptions())
    frame = pl.concat(partition.original() for partition in source.read({}).partitions)
    categories = (frame[name].cast(pl.String).cast(pl.Categorical) for name in source.declared)
    frame = frame.with_columns(categories)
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
        texts = pl.Series(column.cast(DataType.string()))
        return from_objects([text and Decimal(text) for text in texts])
    if DataType.is_timestamp(column.type) and (column.type.tz or "").startswith(("+", "-")):
        column = column.cast(DataType.timestamp(column.type.time_unit, tz="UTC"))
    return pl.Series(column)


def _columns(data: Any) -> NamedColumns:
    if _is_arrow(data):
        limits.check_columns(NAME, data.num_columns)
        return data.column_names, list(map(_from_arrow, data.columns))
    if isinstance(data, pl.DataFrame):
        limits.check_columns(NAME, data.width)
        return data.columns, data.get_columns()
    if _is_pandas(data):
        return _from_pandas(data)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series):  # one row
        return list(data.index), [from_objects([value]) for value in data]
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return _from_mapping({key: [row.get(key) for row in data] for key in keys})
    if isinstance(data, list | tuple) and all(map(_is_column, data)):
        return _from_rows(data)
    return _from_array(data)


def _from_pandas(frame: Any) -> NamedColumns:
    limits.check_columns(NAME, frame.shape[1])
    types = set(frame.dtypes)
    if len(types) == 1 and all(isinstance(one, np.dtype) and one.kind in "fiu" for one in types):
        _, columns = _from_array(frame.to_numpy())  # far quicker for a wide frame
        return list(frame.columns), columns
    return list(frame.columns), [to_series(column) for _, column in frame.items()]


def _from_mapping(data: Mapping[Any, Any]) -> NamedColumns:
    """A lone value is repeated on every row."""
    limits.check_columns(NAME, len(data))
    rows = next((len(value) for value in data.values() if _is_column(value)), 1)
    columns = (value if _is_column(value) else [value] * rows for value in data.values())
    return list(data), list(map(to_series, columns))


def _from_rows(rows: Sequence[Any]) -> NamedColumns:
    width = len(rows[0])
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise RidgepoleError(f"Row {number} has {len(row)} values, but row 1 has {width}.")
    limits.check_columns(NAME, width)
    return None, [from_objects(column) for column in zip(*rows, strict=True)]


def _from_array(data: Any) -> NamedColumns:
    array = data.toarray() if hasattr(data, "toarray") else np.asanyarray(data)
    if array.dtype.names:
        return array.dtype.names, [to_series(array[name]) for name in array.dtype.names]
    if array.ndim != 2:
        given = f"an array of shape {array.shape}" if array.ndim else type(data).__name__
        reshape = " Use reshape(-1, 1) for one column, or reshape(1, -1) for one row."
        raise RidgepoleError(
            f"A table is a path, a frame, a dict of columns or a 2-D array, not {given}.",
            reshape if array.ndim == 1 else "",
        )
    limits.check_columns(NAME, array.shape[1])
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    return None, [to_series(column) for column in array.T]


def _is_column(value: Any) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, str | bytes | Mapping | set)
