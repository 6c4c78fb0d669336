"""A folder of files that are parts of one table, perhaps in Hive's folders of `column=value`."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables.source import Cut, Source
from ridgepole.tables.table import Cells, UntypedPartition
from ridgepole.tables.words import counted, quoted

_PART = re.compile(r".*\.(csv|tsv|txt|dat|data|gz|parquet|pq)|part-[^.]*", re.IGNORECASE)
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}  # only the log says which of their files are current
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _Part:
    """A partition of one file, under the names and in the order of the first file, with its folders' values."""

    untyped: UntypedPartition
    names: list[str]
    own: dict[str, str]
    values: dict[str, str | None]

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        names = names or self.names
        own = {name: self.own[name] for name in names if name in self.own}
        cells = self.untyped.load(list(own.values()) or None, {own[name] for name in own if name in numeric})
        columns = {name: cells.frame.get_column(theirs) for name, theirs in own.items()}
        for name in set(names).difference(own):
            columns[name] = pl.repeat(self.values[name], cells.frame.height, dtype=pl.String, eager=True)
        parsed = [name for name in own if own[name] in cells.parsed]
        return Cells(pl.DataFrame({name: columns[name] for name in names}), cells.skipped, parsed)

    def place(self, row: int) -> str:
        return self.untyped.place(row)


def _entries(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if not path.name.startswith((".", "_", "~$")):
            yield from _entries(path) if "=" in path.name and path.is_dir() and not path.is_symlink() else [path]


def open_folder(
    name: str, folder: Path, expect: Sequence[str], open_file: Callable[[str, Path, Sequence[str]], Source]
) -> Source:
    root = next(path for path in (folder, *folder.parents) if "=" not in path.name)
    try:
        if kind := next(
            (kind for log, kind in _LOGS.items() for path in {folder, root} if (path / log).is_dir()), None
        ):
            raise RidgepoleError(
                f"{name} is a {kind} table, whose files hold deleted and outdated rows too.\n"
                "Export it as Parquet or CSV, or in Python pass a frame that its own library has read."
            )
        entries = list(_entries(folder))
        files = [path for path in entries if path.is_file() and _PART.fullmatch(path.name) and path.stat().st_size]
    except OSError as error:
        raise RidgepoleError(f"Cannot read {name}: {error.strerror}.") from None
    if not files:
        raise RidgepoleError(f"{name} is a folder with no CSV or Parquet files directly in it.")
    parts = sorted(
        (path.relative_to(folder) for path in files),
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path).casefold()),
    )
    first = open_file(os.path.join(name, parts[0]), folder / parts[0], expect)

    def values(part: Path) -> dict[str, str | None]:
        pairs = (map(unquote, level.split("=", 1)) for level in part.parent.parts)
        return {key: None if value == _NO_VALUE else value for key, value in pairs if not first.find(key)}

    if odd := next((part for part in parts if values(part).keys() != values(parts[0]).keys()), None):
        raise RidgepoleError(f"In {name}, {odd} and {parts[0]} are not in folders that name the same columns.")
    found = replace(first, name=name, format=f"a folder of {counted(len(files), 'file')}, {first.format}")
    found.names = [*first.names, *values(parts[0])]

    def cut(how: Cut) -> tuple[list[UntypedPartition], list[str]]:
        partitions, notes = list[UntypedPartition](), []
        for part in parts:
            other = first if part is parts[0] else open_file(os.path.join(name, part), folder / part, first.names)
            own = _same_columns(first, other)
            if odd := next((n for n in own if own[n] in other.unreadable and n not in first.unreadable), None):
                raise RidgepoleError(f"{other.name}, column {quoted(odd)}: {other.unreadable[own[odd]]}.")
            more, footnotes = other.cut(how)
            absent = dict.fromkeys(first.index - own.keys())
            partitions += [_Part(untyped, found.names, own, values(part) | absent) for untyped in more]
            notes += [f"{part}: {note}" for note in other.notes + footnotes if note not in first.notes]
        return partitions, notes

    left = sorted(path.name for path in set(entries).difference(files))
    notes = [f"Skipped what is no part of the table: {quoted(', '.join(left))}."] if left else []
    sample = [[*row, *(value or "" for value in values(parts[0]).values())] for row in first.sample]
    return replace(found, cut=cut, notes=first.notes + notes, sample=sample)


def _same_columns(first: Source, other: Source) -> dict[str, str]:
    """`other`'s name for each of `first`'s columns.

    Either may lack a nameless index, which pandas stores only where it does not count evenly.
    """
    if not other.has_header and len(other.names) == len(first.names):
        return dict(zip(first.names, other.names, strict=True))
    own = {name: found for name in first.names if (found := other.find(name))}
    odd = [name for name in first.names if name not in own]
    odd += [name for name in other.names if name not in own.values()]
    optional = (first.index & first.unnamed) | (other.index & other.unnamed)
    if odd := [name for name in odd if name not in optional]:
        raise RidgepoleError(
            f"{other.name} and {first.name} differ in column {quoted(odd[0])}. "
            "All files in a folder need the same columns."
        )
    return own
