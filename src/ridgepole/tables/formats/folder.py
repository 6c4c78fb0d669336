"""A folder of files that are parts of one table, perhaps in Hive's folders of `column=value`."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.tables.source import Partitioning, Source
from ridgepole.tables.table import Cells, UntypedPartition
from ridgepole.tables.words import counted, quoted

_PART = re.compile(r".*\.(csv|tsv|txt|dat|data|gz|parquet|pq)|part-[^.]*", re.IGNORECASE)
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}  # which alone say what files are current
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

FileOpener = Callable[[str, Path, Sequence[str]], Source]  # given a name, a path and `expect`


@dataclass(frozen=True)
class _Part:
    """A partition of one file, with the columns of the first file and those of its folders."""

    untyped: UntypedPartition
    names: list[str]
    own: dict[str, str]  # this file's name for each column that it has
    constants: dict[str, str | None]  # the value of each of the others

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        names = names or self.names
        own = {name: self.own[name] for name in names if name in self.own}
        own_numeric = {own[name] for name in own if name in numeric}
        cells = self.untyped.load(list(own.values()) or None, own_numeric)
        columns = {name: cells.frame.get_column(theirs) for name, theirs in own.items()}
        for name in set(names).difference(own):
            constant = self.constants[name]
            columns[name] = pl.repeat(constant, cells.frame.height, dtype=pl.String, eager=True)
        parsed = [name for name in own if own[name] in cells.parsed]
        return Cells(pl.DataFrame({name: columns[name] for name in names}), cells.skipped, parsed)

    def place(self, row: int) -> str:
        return self.untyped.place(row)


def open_folder(name: str, folder: Path, expect: Sequence[str], open_file: FileOpener) -> Source:
    parts, others = _contents(name, folder)
    first = open_file(os.path.join(name, parts[0]), folder / parts[0], expect)
    values = {part: _values_in_path(part, first) for part in parts}
    first_values = values[parts[0]]
    for part in parts:
        if values[part].keys() != first_values.keys():
            raise RidgepoleError(
                f"In {name}, {part} and {parts[0]} are not in folders that name the same columns."
            )
    names = [*first.names, *first_values]

    def cut(how: Partitioning) -> tuple[list[UntypedPartition], list[str]]:
        partitions: list[UntypedPartition] = []
        notes = []
        for part in parts:
            source = first
            if part is not parts[0]:
                source = open_file(os.path.join(name, part), folder / part, first.names)
            own = _same_columns(first, source)
            _check_readable(first, source, own)
            more, footnotes = source.cut(how)
            constants = values[part] | dict.fromkeys(first.index - own.keys())
            partitions += [_Part(untyped, names, own, constants) for untyped in more]
            new_notes = [note for note in source.notes + footnotes if note not in first.notes]
            notes += [f"{part}: {note}" for note in new_notes]
        return partitions, notes

    skipped = [f"Skipped what is no part of the table: {quoted(', '.join(others))}."]
    return replace(
        first,
        name=name,
        names=names,
        format=f"a folder of {counted(len(parts), 'file')}, {first.format}",
        cut=cut,
        notes=first.notes + skipped if others else first.notes,
        sample=[[*row, *(value or "" for value in first_values.values())] for row in first.sample],
    )


def _contents(name: str, folder: Path) -> tuple[list[Path], list[str]]:
    """The table's files in natural order, relative to the folder, and the names of the others."""
    try:
        _refuse_logged_table(name, folder)
        entries = list(_entries(folder))
        files = [path for path in entries if _is_part(path)]
    except OSError as error:
        raise RidgepoleError(f"Cannot read {name}: {error.strerror}.") from None
    if not files:
        raise RidgepoleError(f"{name} is a folder with no CSV or Parquet files directly in it.")
    parts = sorted((path.relative_to(folder) for path in files), key=_natural_order)
    return parts, sorted(path.name for path in set(entries).difference(files))


def _refuse_logged_table(name: str, folder: Path) -> None:
    root = next(path for path in (folder, *folder.parents) if "=" not in path.name)
    for log, kind in _LOGS.items():
        if (folder / log).is_dir() or (root / log).is_dir():
            raise RidgepoleError(
                f"{name} is a {kind} table, whose files hold deleted and outdated rows too.\n"
                "Export it as Parquet or CSV, or in Python pass a frame that its own library has "
                "read."
            )


def _entries(folder: Path) -> Iterator[Path]:
    """What a folder holds that is not hidden, with Hive's folders opened up."""
    for path in folder.iterdir():
        if path.name.startswith((".", "_", "~$")):
            continue
        if "=" in path.name and path.is_dir() and not path.is_symlink():
            yield from _entries(path)
        else:
            yield path


def _is_part(path: Path) -> bool:
    return bool(path.is_file() and _PART.fullmatch(path.name) and path.stat().st_size)


def _natural_order(path: Path) -> str:
    """A key that puts p2 before p10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path).casefold())


def _values_in_path(part: Path, first: Source) -> dict[str, str | None]:
    """The columns that a file's folders give, other than those that the files hold too."""
    pairs = (map(unquote, level.split("=", 1)) for level in part.parent.parts)
    return {key: None if text == _NO_VALUE else text for key, text in pairs if not first.find(key)}


def _check_readable(first: Source, other: Source, own: dict[str, str]) -> None:
    for name, theirs in own.items():
        if theirs in other.unreadable and name not in first.unreadable:
            raise RidgepoleError(
                f"{other.name}, column {quoted(name)}: {other.unreadable[theirs]}."
            )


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
