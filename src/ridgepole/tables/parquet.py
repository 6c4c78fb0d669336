"""A Parquet file."""

import base64
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.pandas_index import index_columns, named_ranges
from ridgepole.tables.source import Cut, Source, cannot_read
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
    except (OSError, ValueError, LookupError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RidgepoleError(f"Cannot read {name} as Parquet: {str(error).partition(chr(10))[0]}") from None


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
            frame = _scan(self.file, self.has_offsets).slice(self.start, self.rows).select(columns).collect()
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
        about = pl.read_parquet_metadata(file)
        has_offsets = bool(re.search(rb"[-+]\d\d:\d\d\0", base64.b64decode(about.get("ARROW:schema", ""))))
        scan = _scan(file, has_offsets)
        types = scan.collect_schema()
        limits.check_columns(name, len(types))
        rows = scan.select(pl.len()).collect().item()
        names, unnamed, notes = clean_names(list(map(frame_name, types)))
        # Categories of whole numbers are stored as bare numbers, so only pandas' own record tells.
        described = json.loads(about.get("pandas", '{"columns": []}'))["columns"]
        categories = {column.get("field_name") for column in described if column["pandas_type"] == "categorical"}
        unreadable = {
            own: cannot_read(dtype)
            for own, dtype in zip(names, types.values(), strict=True)
            if getattr(dtype, "precision", 0) > DECIMAL_DIGITS or readable(pl.Series(dtype=dtype)) is None
        }
        index = index_columns(types.names(), names, about.get("pandas"))
        ranges = named_ranges(about.get("pandas"), rows)
    places: dict[str, Place] = {own: None if own in unreadable else at for at, own in enumerate(names)}
    for own, labels in ranges.items():
        if own not in places:
            places[own] = labels
            index.add(own)

    def cut(how: Cut) -> tuple[list[UntypedPartition], list[str]]:
        step = limits.partition_rows(len(names))
        return [ParquetPartition(name, file, has_offsets, places, at, step) for at in range(0, rows, step)], []

    declared = {
        own for own, n in zip(names, types, strict=True) if n in categories or types[n] in (pl.Categorical, pl.Enum)
    }
    source = Source(name, None, list(places), "Parquet", cut, options, unnamed, True, notes)
    return replace(source, declared=declared, unreadable=unreadable, index=index)
