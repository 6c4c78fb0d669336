"""Rows of JSON → plain rows, under the model's own column names.

The reader settles a column as a whole, so that in a file one "3,5" decides every "1,200". A
request's rows may be strangers to each other, so here each cell is read as if it stood alone. Cells
that are written alike are read together, which gives the same and costs one call.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

import polars as pl

from ridgepole.errors import Option, Remedy, suggestion
from ridgepole.features.columns.plain_rows import NOT_PLAIN, plain_date, plain_number, plain_text
from ridgepole.features.columns.schema import Schema
from ridgepole.serving.answering.messages import Refusal
from ridgepole.serving.options import MOST_SPELLINGS
from ridgepole.tables import Convention, Kind, ReadOptions, match_key
from ridgepole.tables.tally import Ambiguity
from ridgepole.tables.values.columns import cell_text
from ridgepole.tables.values.habits import Habits
from ridgepole.tables.values.inference import TypeInference
from ridgepole.tables.values.survey import survey
from ridgepole.tables.words import quoted

LONGEST = 200  # characters of a number or a date
MOST_CANDIDATES = 1000  # names that are compared with an absent one
REMEMBERED = 4096  # lone cells; the reader takes a few milliseconds over one
_DIGITS = re.compile(r"\d+")
_HALF = re.compile("[\ud800-\udfff]")  # of a character: JSON can spell it, and UTF-8 cannot
Record = dict[str, Any]
# The positions of the rows whose cells are written alike, by their column and that way of writing.
Alike = dict[tuple[str, str], list[int]]


def read_rows(
    schema: Schema, rows: list[Any], supplied: Mapping[str, Any], options: ReadOptions
) -> tuple[list[Record], list[str]]:
    """The rows with every cell plain, and notes on what the reader assumed."""
    records, alike = _plain_where_possible(schema, rows, supplied, options.date_format)
    trained = Habits.of({}, options, None)
    notes: dict[str, None] = {}
    for count, ((name, _), places) in enumerate(alike.items()):
        if count == MOST_SPELLINGS:
            raise Refusal.of_cell(
                places[0],
                name,
                f"the request writes its values in over {MOST_SPELLINGS:,} ways. "
                "Send plain numbers, or a CSV.",
            )
        # What neither the request nor training settles, JSON does: its decimal mark is a point.
        mark = trained.remembered_mark(name) or "."
        forms = trained.remembered_forms(name)
        texts = tuple(records[at][name] for at in places)
        read = _read_one if len(places) == 1 else _read
        try:
            values, assumed = read(
                name, schema.kinds[name], texts, options.decimal, options.date_format, mark, forms
            )
        except Ambiguity as doubt:
            raise Refusal.of_cell(places[doubt.row], name, doubt.problem) from None
        notes |= dict.fromkeys(assumed)
        for at, value in zip(places, values, strict=True):
            records[at][name] = value
    return records, list(notes)


def _plain_where_possible(
    schema: Schema, rows: list[Any], supplied: Mapping[str, Any], date_format: str | None
) -> tuple[list[Record], Alike]:
    """The rows, with text for each number or date that needs reading, and where those are."""
    plain: dict[Kind, Callable[[Any], Any]] = {
        "number": plain_number,
        "date": partial(plain_date, date_format=date_format),
        "text": plain_text,
    }
    records = []
    alike: Alike = defaultdict(list)
    for at, row in enumerate(rows):
        record = _named(schema, at, row, supplied)
        for name, kind in schema.kinds.items():
            try:
                record[name] = plain[kind](record[name])
            except NOT_PLAIN:
                record[name] = _as_written(at, name, kind, record[name])
                if kind != "text":
                    spelling = _DIGITS.sub(partial(_spelling, kind), record[name])
                    alike[name, spelling].append(at)
        records.append(record)
    return records, alike


def _named(schema: Schema, at: int, row: Any, supplied: Mapping[str, Any]) -> Record:
    """A row's cells in the model's columns. Names match as a table's do."""
    if type(row) is not dict:
        raise Refusal(f'Row {at + 1:,} must be an object, as in {{"column": value}}.', row=at + 1)
    record = {name: row[name] for name in schema.kinds if name in row} | dict(supplied)
    if len(record) == len(schema.kinds):
        return record
    spare = {name_key(name): name for name in reversed(row) if name not in record}
    for name in schema.kinds:
        if name not in record:
            own = spare.get(name_key(name))
            if own is None and name not in schema.free:
                raise _absent(schema, at, name, spare.values())
            record[name] = None if own is None else row[own]
    return record


def _absent(schema: Schema, at: int, name: str, spare: Iterable[str]) -> Refusal:
    """The refusal of a row that lacks a column. One of its `spare` names may be a misspelling."""
    candidates = [other for other in spare if len(other) < LONGEST][:MOST_CANDIDATES]
    problem = f"it is absent.{suggestion(name, candidates)} Give a value"
    if name in schema.clock:
        return Refusal.of_cell(at, name, problem, Remedy(", or pass ", Option("as_of")), ".")
    return Refusal.of_cell(at, name, f"{problem}, or send null if it is unknown.")


def others_of(schema: Schema, row: Record) -> Record:
    """The cells that the model does not read. One may tell which property it is, as an address."""
    taken = set(map(name_key, schema.kinds))
    return {
        name: value
        for name, value in row.items()
        if name_key(name) not in taken
        and type(value) not in (list, dict)
        and not _HALF.search(f"{name}{value}")
    }


def name_key(name: str) -> str:
    return match_key(" ".join(name.split()))


def _as_written(at: int, name: str, kind: Kind, value: Any) -> str:
    """The text of a cell that is not plain."""
    if type(value) in (list, dict):
        raise Refusal.of_cell(at, name, "a cell holds one value, not a list or an object.")
    if type(value) in (int, float) and not abs(value) < 1e308:
        raise Refusal.of_cell(at, name, "the number is too large. A model needs finite numbers.")
    text = cell_text(value)
    if _HALF.search(text):
        raise Refusal.of_cell(at, name, "the text has half of a character, so it is not Unicode.")
    if kind != "text" and len(text) > LONGEST:
        raise Refusal.of_cell(at, name, f"{quoted(text)} is not a {kind}.")
    return text


def _spelling(kind: Kind, run: re.Match[str]) -> str:
    """Digits that prove as much as this run does about how its cell is written.

    A run can prove that there is a leading zero, or that it is no month.
    """
    digits = run[0]
    if kind == "date" and len(digits) == 6:  # any of its pairs may be the year
        return digits
    if not int(digits[0]):
        first = "0"
    elif kind == "date" and int(digits) <= 12:
        first = "1"
    else:
        first = "9"
    return first.ljust(len(digits), "9")


def _read(
    name: str,
    kind: Kind,
    texts: tuple[str, ...],
    decimal: str | None,
    date_format: str | None,
    mark: str,
    forms: tuple[str, ...],
) -> tuple[list[Any], list[str]]:
    """The values of some cells, and the reader's notes.

    `decimal` and `date_format` were stated. `mark` and `forms` are training's.
    """
    convention = Convention({name: mark}, forms={name: forms} if forms else {})
    wanted = convention.wanted(name, kind)
    options = ReadOptions(decimal=decimal, date_format=date_format).given(convention)
    frame = pl.DataFrame({name: texts}, {name: pl.String})
    column = survey(frame, {name: wanted}, date_format)[name]
    inference = TypeInference(name, column.tally, wanted, Habits.of({}, options, None))
    rule = inference.rule()
    if inference.strays:
        raise Ambiguity(inference.strays, f"is not a {kind}.\nFix the cell, or leave it empty.")
    return column.convert(rule).to_list(), inference.notes


_read_one = lru_cache(REMEMBERED)(_read)
