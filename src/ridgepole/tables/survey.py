"""What the cells of one part look like. The tallies of all parts add up, and `rules` decides from the sum.

Cells that differ only in their digits share a shape. Python looks at one cell of each shape, and Polars
applies the finding to the rest.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.tables import dates
from ridgepole.tables.numbers import Spelling, spell_number, to_numbers
from ridgepole.tables.options import Kind
from ridgepole.tables.words import ERROR_CELLS, MISSING_WORDS, SPACES

DTYPES: dict[Kind, pl.DataType] = {"number": pl.Float64(), "date": dates.DATETIME, "text": pl.String()}
EXACT_INTEGERS = 2**53

_TRUTH = {"true": 1.0, "false": 0.0}
_INFINITE = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")}
_SPECIAL = sorted(MISSING_WORDS | _INFINITE | set(_TRUTH))
_LOOKALIKES = {"−": "-", "–": "-", "’": "'"}
_CODE = re.compile(r"(?=.*\d)(?:[A-Za-z0-9][!-~]*|[A-Z0-9][ -`]*)|[A-Z]")
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum)($|[\W_]))|[a-z]Date$|日期")


class Seen(NamedTuple):
    """How many cells have some trait, and the first of them. Plain numbers are counted with no example."""

    cells: int
    row: int = 0
    text: str = ""


Tally = dict[str, Seen]
"""By trait. Every cell that is not blank is a "number", "date", "truth", "missing", "infinite" or "word"."""


def add(tally: Tally, trait: str, seen: Seen) -> None:
    old = tally.get(trait)
    if old:
        first = min(old, seen, key=lambda one: (not one.text, one.row))
        seen = first._replace(cells=old.cells + seen.cells)
    if seen.cells:
        tally[trait] = seen


@dataclass(frozen=True)
class Rule:
    """How a column is read. `decimal` and `day_first` apply only to cells that can be read both ways."""

    kind: Kind
    decimal: str = "."
    day_first: bool = True


@dataclass
class Native:
    """A column that needs no spelling rules: its values are already numbers or dates."""

    cells: pl.Series
    values: pl.Series
    tally: Tally

    def convert(self, rule: Rule) -> pl.Series:
        if rule.kind == "text":
            return as_text(self.cells)
        if self.values.dtype == DTYPES[rule.kind]:
            return self.values
        return Written(as_text(self.cells), rule.kind, None).convert(rule)


class Written:
    """A column of text, sorted by shape."""

    def __init__(self, cells: pl.Series, kind: Kind | None, date_format: str | None) -> None:
        self.cells = cells
        self.tally: Tally = {}
        if kind == "text":
            return
        self.plain = _plain_forms(cells)
        shapes = _shapes(self.plain)
        groups = shapes.to_frame("shape").with_row_index("row").group_by("shape", maintain_order=True)
        firsts = groups.agg(pl.col("row").first(), pl.len())
        self.group = shapes.replace_strict(firsts["shape"], np.arange(len(firsts), dtype=np.uint32))
        self.spellings: list[Spelling | None] = []
        self.patterns: list[str | None] = []
        self.dates: dict[bool, pl.Series] = {}
        self.numbers: dict[str, pl.Series] = {}
        bare_dates = kind == "date" or (kind is None and bool(_DATE_NAME.search(cells.name)))
        examples = zip(self.plain.gather(firsts["row"]), cells.gather(firsts["row"]), strict=True)
        for (shape, row, count), (plain, text) in zip(firsts.iter_rows(), examples, strict=True):
            has_digits = "9" in shape
            pattern = dates.spell_date(plain, bare_dates) if has_digits and kind != "number" else None
            spelling = spell_number(plain) if has_digits else None
            self.spellings.append(spelling)
            self.patterns.append(pattern)
            for trait in _traits(shape, plain, spelling, pattern):
                add(self.tally, trait, Seen(count, row, text))
        if kind != "number" and (any(self.patterns) or date_format):
            self._survey_dates(date_format)
        if any(spelling and (spelling.length > 15 or not spelling.whole) for spelling in self.spellings):
            sizes = self._numbers("," if "decimal ," in self.tally else ".").abs()
            self._count("infinite", sizes.is_infinite())
            self._count("huge", sizes >= EXACT_INTEGERS)

    def _count(self, trait: str, mask: pl.Series) -> None:
        rows = mask.arg_true()
        if len(rows):
            add(self.tally, trait, Seen(len(rows), rows[0], self.cells[rows[0]]))

    def _survey_dates(self, date_format: str | None) -> None:
        two_ways = any(dates.DAY_OR_MONTH in pattern for pattern in self.patterns if pattern)
        for day_first in (True, False) if two_ways else (True,):
            self.dates[day_first] = dates.to_dates(self.plain, self.group, self.patterns, day_first)
        self.dates.setdefault(False, self.dates[True])
        if date_format:
            stated = dates.by_pattern(self.cells, date_format)
            if "%d" in date_format and "%m" in date_format and not date_format.lower().startswith("%y"):
                self.dates = dict.fromkeys(
                    (True, False), self.dates[date_format.index("%d") < date_format.index("%m")]
                )
            self.dates = {order: stated.fill_null(found) for order, found in self.dates.items()}
        by_day, by_month = self.dates[True], self.dates[False]
        valid = by_day.is_not_null() | by_month.is_not_null()
        self._count("date", valid)
        absent = self.plain.str.to_lowercase().is_in(MISSING_WORDS)
        self._count("not date", ~valid & ~absent)
        if two_ways:
            self._count("day first", valid & by_month.is_null())
            self._count("month first", valid & by_day.is_null())
            self._count("either first", by_day != by_month)

    def _numbers(self, decimal: str) -> pl.Series:
        if not any(spelling and spelling.doubtful for spelling in self.spellings):
            decimal = "," if "decimal ," in self.tally else "."
        if decimal not in self.numbers:
            self.numbers[decimal] = to_numbers(self.plain, self.group, self.spellings, decimal)
        return self.numbers[decimal]

    def convert(self, rule: Rule) -> pl.Series:
        if rule.kind == "text":
            return self.cells
        if rule.kind == "date":
            return self.dates.get(rule.day_first, self.cells.clear(len(self.cells)).cast(dates.DATETIME))
        numbers = self._numbers(rule.decimal)
        if "truth" in self.tally:
            return numbers.fill_null(self.plain.str.to_lowercase().replace_strict(_TRUTH, default=None))
        return numbers


def plain_form(text: str) -> str:
    """A cell with full-width digits, odd spaces and typographic signs as their ASCII kin."""
    return unicodedata.normalize("NFKC", text.strip(SPACES)).translate(str.maketrans(_LOOKALIKES))


def _plain_forms(cells: pl.Series) -> pl.Series:
    if cells.str.len_bytes().sum() == cells.str.len_chars().sum():
        return cells
    return cells.str.normalize("NFKC").str.replace_many(_LOOKALIKES)


def _shapes(plain: pl.Series) -> pl.Series:
    """Digits become 9, after a 0 if the first digit is one. Cells that can only be words share a shape."""
    cell = pl.col("cell")
    lower = cell.str.to_lowercase()
    digits = cell.str.replace_many(list("012345678"), ["9"] * 9)
    zero = pl.when(cell.str.contains(r"^[^0-9]*0")).then(pl.lit("0")).otherwise(pl.lit(""))
    shape = (
        pl.when(cell.is_null())
        .then(pl.lit(""))
        .when(lower.is_in(_SPECIAL))
        .then(lower)
        .when(cell.str.contains(r"^[A-Z]$|^(?:[!-~]*?[A-Za-z][0-9]){3}[!-~]*$"))
        .then(pl.lit("code"))
        .when(cell.str.contains(r"^[^0-9]{0,24}[0-9].{0,63}$"))
        .then(zero + digits)
        .otherwise(pl.lit("word"))
    )
    return plain.to_frame("cell").select(shape).to_series()


def _traits(shape: str, plain: str, spelling: Spelling | None, pattern: str | None) -> list[str]:
    if not shape:
        return []
    if shape in MISSING_WORDS:
        return ["missing"]
    if shape in _INFINITE or shape in _TRUTH:
        return ["truth" if shape in _TRUTH else "infinite"]
    dated = ["offset"] if pattern and "%#z" in pattern else ["serial"] if pattern == dates.SERIAL else []
    if spelling is None:
        return ["word", *dated] + ["code"] * (shape != "word" and bool(_CODE.fullmatch(plain)))
    unit = spelling.unit.lower()
    traits = {
        "number": True,
        "fraction": not spelling.whole,
        "zero-led": plain.isdigit() and len(plain) > 1 and plain[0] == "0",
        f"decimal {spelling.decimal}": spelling.decimal,
        f"doubtful {spelling.doubtful}": spelling.doubtful,
        f"currency {spelling.currency}": spelling.currency,
        f"unit {unit.removesuffix('s') if len(unit) > 2 else unit}": unit,
        "bare": not unit and (shape != "09"),  # zero needs no unit
        "scaled": spelling.power > 0,
    }
    return [trait for trait, present in traits.items() if present] + dated


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as stripped text, with null for blank and error cells, and 98178.0 as "98178"."""
    dtype = cells.dtype
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(dtype, pl.Datetime):
        return cells.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(cells.name, [None if v is None else str(v) for v in cells.to_list()], pl.String)
    cell = pl.first().cast(pl.String).str.strip_chars(SPACES)
    return cells.to_frame().select(pl.when(~cell.is_in(["", *ERROR_CELLS])).then(cell)).to_series()


def survey(
    frame: pl.DataFrame, kinds: Mapping[str, Kind | None], date_format: str | None
) -> dict[str, Native | Written]:
    """Each column of `frame`, with its tally."""
    columns: dict[str, Native | Written] = {}
    texts = []
    for cells in frame.get_columns():
        name, dtype = cells.name, cells.dtype
        kind = kinds[name]
        maybe_dates = kind is None and (date_format or _DATE_NAME.search(name))
        if dtype in (pl.Date, pl.Datetime) and kind in (None, "date"):
            count = len(cells) - cells.null_count()
            columns[name] = Native(cells, dates.naive(cells), {"date": Seen(count)} if count else {})
        elif kind in (None, "number") and not maybe_dates:
            if dtype == pl.String:
                texts.append(cells)
            elif (dtype.is_float() or dtype.is_integer()) and (column := _stored_numbers(cells, kind)):
                columns[name] = column
    columns |= _plain_numbers(texts)
    return {
        name: columns.get(name) or Written(as_text(frame[name]), kinds[name], date_format)
        for name in frame.columns
    }


def _stored_numbers(cells: pl.Series, kind: Kind | None) -> Native | None:
    """None when a value is infinite or too long an integer, which the text of the cell tells better."""
    values = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)
    array = values.to_numpy()
    count = len(array)
    largest = np.abs(array).max(initial=0)
    if largest != largest:
        count -= int(np.isnan(array).sum())
        largest = np.fmax.reduce(np.abs(array), initial=0)
        if count + values.null_count() < len(array):
            values = values.fill_nan(None)
    if largest == np.inf or (largest >= EXACT_INTEGERS and kind is None and cells.dtype.is_integer()):
        return None
    tally = {"number": Seen(count)} if count else {}
    return Native(cells, values, tally | ({"fraction": Seen(1)} if count and cells.dtype.is_float() else {}))


def _plain_numbers(texts: list[pl.Series]) -> dict[str, Native]:
    """The columns that hold only numbers as a program prints them, found in a few calls for all columns."""
    texts = [cells for cells in texts if len(cells) and re.fullmatch(r"[-+.\deE]*", cells[0] or "")]
    if not texts:
        return {}
    rows = len(texts[0])
    joined = pl.concat(texts, rechunk=False)
    numbers = joined.cast(pl.Float64, strict=False)
    sizes = np.abs(numbers.to_numpy()).reshape(-1, rows)

    def per_column(mask: pl.Series) -> np.ndarray:
        return mask.fill_null(False).to_numpy().reshape(-1, rows).sum(axis=1)

    filled = per_column(joined.is_not_null())
    plain = (sizes < EXACT_INTEGERS).sum(axis=1) == filled
    whole = per_column(joined.str.contains(r"^-?(?:0|[1-9][0-9]*)$")) == filled
    proven = whole
    if (plain & ~whole).any():
        proven = per_column(joined.str.contains(r"^[-+]?(?:0?|[0-9]{4,})\.|\.(?:[0-9]{0,2}$|[0-9]{4})")) > 0
    columns = {}
    for index in np.flatnonzero(plain & (whole | proven)).tolist():
        cells, count = texts[index], int(filled[index])
        tally = {"number": Seen(count)} if count else {}
        if not whole[index]:
            tally |= {"fraction": Seen(1), "decimal .": Seen(1)}
        columns[cells.name] = Native(cells, numbers.slice(index * rows, rows), tally)
    return columns
