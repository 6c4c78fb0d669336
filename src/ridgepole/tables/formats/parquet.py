"""A Parquet file."""

import base64
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.formats.pandas_index import index_columns, named_ranges
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.source import Partitioning, Source, cannot_read
from ridgepole.tables.table import Cells, UntypedPartition
from ridgepole.tables.values.columns import DECIMAL_DIGITS, readable
from ridgepole.tables.words import clean_names, frame_name

# Where a column's values are: at a position in the file, in a range that pandas' metadata gives,
# or nowhere, for a column that cannot be read and is left blank.
Place = int | range | None


@contextmanager
def _errors(name: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        ValueError,
        LookupError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        first_line, _, _ = str(error).partition("\n")
        raise RidgepoleError(f"Cannot read {name} as Parquet: {first_line}") from None


def _scan(file: Path | bytes, has_offsets: bool) -> pl.LazyFrame:
    if has_offsets:  # Polars has no other way to open a file with a zone such as +05:30
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def _text_bytes(column: pl.Series) -> int:
    if column.dtype == pl.String:
        sizes = column.str.len_bytes()
    elif column.dtype == pl.Binary:
        sizes = column.bin.size()
    elif column.dtype in (pl.Categorical, pl.Enum):
        sizes = column.cat.len_bytes()
    else:
        return 0
    return int(sizes.cast(pl.Int64).sum())


@dataclass(frozen=True)
class ParquetPartition:
    name: str
    file: Path | bytes
    has_offsets: bool
    places: dict[str, Place]
    start: int
    rows: int

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        columns = [self._column(self.places[name]).alias(name) for name in names or self.places]
        with _errors(self.name):
            rows = _scan(self.file, self.has_offsets).slice(self.start, self.rows)
            frame = rows.select(columns).collect()
            self._check_text(frame)
            return Cells(pl.DataFrame([readable(column) for column in frame.get_columns()]))

    def _check_text(self, frame: pl.DataFrame) -> None:
        """Parquet stores a repeated text once, and so far Polars has too. Later steps copy it."""
        packed = len(self.file) if isinstance(self.file, bytes) else self.file.stat().st_size
        most = limits.most_unpacked(packed)
        if sum(map(_text_bytes, frame.get_columns())) > most:
            raise RidgepoleError(
                f"{self.name} has over {most >> 20:,} MB of text in {frame.height:,} rows, "
                f"which is the limit for a file of its size. {limits.LONG_TEXT_ADVICE}"
            )

    def _column(self, place: Place) -> pl.Expr:
        if isinstance(place, range):
            return place[self.start] + place.step * pl.int_range(pl.len())
        return pl.repeat(None, pl.len()) if place is None else pl.nth(place)

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.start + row + 1}"


def open_parquet(name: str, file: Path | bytes, options: ReadOptions) -> Source:
    with _errors(name):
        metadata = pl.read_parquet_metadata(file)
        arrow_schema = base64.b64decode(metadata.get("ARROW:schema", ""))
        has_offsets = bool(re.search(rb"[-+]\d\d:\d\d\0", arrow_schema))
        scan = _scan(file, has_offsets)
        types = scan.collect_schema()
        limits.check_columns(name, len(types))
        rows = scan.select(pl.len()).collect().item()
        names, unnamed, notes = clean_names(list(map(frame_name, types)))
        categories = _categories(types, metadata.get("pandas"))
        stored_names = dict(zip(names, types, strict=True))
        unreadable = {
            own: cannot_read(types[stored])
            for own, stored in stored_names.items()
            if not _is_readable(types[stored])
        }
        index = index_columns(types.names(), names, metadata.get("pandas"))
        ranges = named_ranges(metadata.get("pandas"), rows)
    places: dict[str, Place] = {
        own: None if own in unreadable else at for at, own in enumerate(names)
    }
    for own, labels in ranges.items():
        if own not in places:
            places[own] = labels
            index.add(own)

    def cut(how: Partitioning) -> tuple[list[UntypedPartition], list[str]]:
        step = limits.partition_rows(len(names))
        starts = range(0, rows, step)
        return [ParquetPartition(name, file, has_offsets, places, at, step) for at in starts], []

    return Source(
        name,
        list(places),
        "Parquet",
        cut,
        options,
        unnamed=unnamed,
        notes=notes,
        declared={own for own, stored in stored_names.items() if stored in categories},
        index=index,
        unreadable=unreadable,
    )


def _categories(types: pl.Schema, pandas_metadata: str | None) -> set[str]:
    """Categories of whole numbers are stored as bare numbers, so only pandas' own record tells."""
    described = json.loads(pandas_metadata)["columns"] if pandas_metadata else []
    by_pandas = {one.get("field_name") for one in described if one["pandas_type"] == "categorical"}
    return by_pandas | {name for name, dtype in types.items() if dtype in (pl.Categorical, pl.Enum)}


def _is_readable(dtype: pl.DataType) -> bool:
    too_many_digits = getattr(dtype, "precision", 0) > DECIMAL_DIGITS
    return not too_many_digits and readable(pl.Series(dtype=dtype)) is not None
