"""What the cells of one part look like. The tallies of all parts add up, and `rules` decides from the sum."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.tables import dates
from ridgepole.tables.columns import EXACT_INTEGERS, is_mixed
from ridgepole.tables.numbers import Spelling, spell_number, to_numbers
from ridgepole.tables.options import Kind
from ridgepole.tables.shapes import INFINITE, TRUTH, as_text, by_shape, distinct, nameless, plain_forms
from ridgepole.tables.words import MISSING_WORDS

DTYPES: dict[Kind, pl.DataType] = {"number": pl.Float64(), "date": dates.DATETIME, "text": pl.String()}
_CODE = re.compile(r"(?=.*\d)(?:[A-Za-z0-9][!-~]*|[A-Z0-9][ -`]*)|[A-Z]")
_DATE_NAME = re.compile(r"(?i:(^|(?<!to)[\W_])(date|datum)($|[\W_]))|[a-z](?<!To)Date$|日期")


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
    """How a column is read. `decimal` and `order` apply only to cells that can be read in several ways."""

    kind: Kind
    decimal: str = "."
    order: str = dates.DAY_FIRST
    truth: bool = False  # text that is all true and false, in any letter case
    stray_unit: str = ""  # numbers that have it, as "80 approx" does, are words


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
        return Written(self.cells, rule.kind, None).convert(rule)


class Mixed:
    """A column with stored numbers among its text. A stored 1.084 is no evidence of how the text is written."""

    def __init__(self, cells: pl.Series, kind: Kind | None, date_format: str | None, name: str) -> None:
        self.cells, self.date_format, numbers = as_text(cells), date_format, nameless(cells.struct.field("number"))
        pointed = numbers.is_not_null() & self.cells.str.contains(".", literal=True)
        self.numbers = numbers.set(~pointed, None)
        self.rest = Written(self.cells.set(pointed, None), kind, date_format, name)
        self.tally = dict(self.rest.tally)
        if len(rows := pointed.arg_true()):
            for trait in ("number", "fraction", "bare"):
                add(self.tally, trait, Seen(len(rows), rows[0], self.cells[rows[0]]))

    def convert(self, rule: Rule) -> pl.Series:
        if rule.kind == "number":
            return self.numbers.fill_null(self.rest.convert(rule))
        return Written(self.cells, rule.kind, self.date_format).convert(rule)


class Written:
    """A column of text, sorted by shape."""

    def __init__(self, cells: pl.Series, kind: Kind | None, date_format: str | None, name: str = "") -> None:
        self.tally: Tally = {}
        self.rows = np.arange(len(cells))
        self.repeats: pl.Series | None = None
        self.weights = np.ones(len(cells))
        if cells.dtype == pl.String and len(cells) > 1000 and 3 * cells.approx_n_unique() < len(cells):  # type: ignore[operator]
            # Categories and dates repeat, so each is looked at once and stands for its `weights` rows.
            firsts, self.repeats = distinct(cells)
            self.rows, self.weights = firsts.to_numpy(), np.bincount(self.repeats.to_numpy()).astype(float)
            cells = cells.gather(firsts)
        self.cells = cells = as_text(cells)
        if kind == "text":
            return
        self.plain = plain_forms(cells)
        shapes, firsts, self.group = by_shape(self.plain)
        counts = np.bincount(self.group.to_numpy(), self.weights).astype(int).tolist()
        self.spellings: list[Spelling | None] = []
        self.patterns: list[str | None] = []
        self.dates: dict[str, pl.Series] = {}
        self.numbers: dict[str, pl.Series] = {}
        bare_dates = kind == "date" or (kind is None and bool(_DATE_NAME.search(name)))
        examples = (self.rows[firsts.to_numpy()].tolist(), self.plain.gather(firsts), cells.gather(firsts))
        for shape, count, row, plain, text in zip(shapes, counts, *examples, strict=True):
            has_digits = "9" in shape
            pattern = dates.spell_date(plain, bare_dates) if has_digits and kind != "number" else None
            spelling = spell_number(plain) if has_digits else None
            self.spellings.append(spelling)
            self.patterns.append(pattern)
            for trait in _traits(shape, plain, spelling, pattern):
                add(self.tally, trait, Seen(count, row, text))
        if kind != "number" and (any(self.patterns) or date_format):
            self._survey_dates(date_format, shapes.is_in(MISSING_WORDS).gather(self.group))
        if any(spelling and (spelling.length > 15 or not spelling.whole) for spelling in self.spellings):
            sizes = self._numbers("," if "decimal ," in self.tally else ".").abs()
            self._count("infinite", sizes.is_infinite())
            self._count("huge", sizes >= EXACT_INTEGERS)

    def _count(self, trait: str, mask: pl.Series) -> None:
        rows = mask.arg_true()
        if len(rows):
            count = int(self.weights[rows.to_numpy()].sum())
            add(self.tally, trait, Seen(count, int(self.rows[rows[0]]), self.cells[rows[0]]))

    def _survey_dates(self, date_format: str | None, absent: pl.Series) -> None:
        patterns = [pattern for pattern in dict.fromkeys(self.patterns) if pattern]
        ways = 4 if dates.COMPACT in patterns else 2 if any(dates.DAY_OR_MONTH in p for p in patterns) else 1
        orders = list(dates.ORDERS)[:ways]
        orders = [order for order in orders if order == dates.order_in(date_format)] or orders
        readings = {order: dates.to_dates(self.plain, self.group, self.patterns, order) for order in orders}
        if date_format:
            stated = dates.by_pattern(self.cells, date_format)
            readings = {order: stated.fill_null(found) for order, found in readings.items()}
        self.dates = dict.fromkeys(dates.ORDERS, readings[orders[0]]) | readings
        ticks = pl.DataFrame({order: found.to_physical() for order, found in readings.items()})
        earliest, latest = ticks.min_horizontal(), ticks.max_horizontal()
        valid = earliest.is_not_null()
        self._count("date", valid)
        self._count("not date", ~valid & ~absent)
        # 0000-00-00, 0001-01-01 and 9999-99-99 only stand for none.
        self._count("misspelt date", ~valid & self.plain.str.contains("[1-8]") & ~self.plain.str.contains("0001"))
        self._count("any order", earliest != latest)
        for order, found in readings.items():
            self._count(f"never {order}", valid & found.is_null())
            for year in found.dt.year().drop_nulls().unique() if ways == 4 else ():
                add(self.tally, f"year {year} if {order}", Seen(1))

    def _numbers(self, decimal: str) -> pl.Series:
        if not any(spelling and spelling.doubtful for spelling in self.spellings):
            decimal = "," if "decimal ," in self.tally else "."
        if decimal not in self.numbers:
            self.numbers[decimal] = to_numbers(self.plain, self.group, self.spellings, decimal)
        return self.numbers[decimal]

    def convert(self, rule: Rule) -> pl.Series:
        values = self._convert(rule)
        return values if self.repeats is None else values.gather(self.repeats)

    def _convert(self, rule: Rule) -> pl.Series:
        if rule.kind == "text":
            return self.cells.str.to_lowercase() if rule.truth else self.cells
        if rule.kind == "date":
            return self.dates.get(rule.order, self.cells.clear(len(self.cells)).cast(dates.DATETIME))
        numbers = self._numbers(rule.decimal)
        if rule.stray_unit:
            strays = [bool(spelling and _singular(spelling.unit) == rule.stray_unit) for spelling in self.spellings]
            numbers = numbers.set(pl.Series(strays).gather(self.group), None)
        if "truth" in self.tally:
            return numbers.fill_null(self.plain.str.to_lowercase().replace_strict(TRUTH, default=None))
        return numbers


def _singular(unit: str) -> str:
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit.lower()


def _traits(shape: str, plain: str, spelling: Spelling | None, pattern: str | None) -> list[str]:
    if not shape:
        return []
    if shape in MISSING_WORDS:
        return ["missing"]
    if shape in INFINITE or shape in TRUTH:
        return ["truth" if shape in TRUTH else "infinite"]
    signs = {"offset": "%#z", "serial": dates.SERIAL, "compact": dates.COMPACT, "short year": "%y"}
    dated = [trait for trait, sign in signs.items() if sign in (pattern or "")]
    if spelling is None:
        kinds = {
            "word": True,
            "far date": re.match(r"[-+]\d{4,6}-\d\d-\d\d", plain),
            "digits": "9" in shape,
            "code": shape != "word" and _CODE.fullmatch(plain),
        }
        return [trait for trait, present in kinds.items() if present] + dated
    unit = _singular(spelling.unit)
    traits = {
        "number": True,
        "fraction": not spelling.whole,
        "zero-led": plain.isdigit() and len(plain) > 1 and plain[0] == "0",
        f"decimal {spelling.decimal}": spelling.decimal,
        f"doubtful {spelling.doubtful}": spelling.doubtful,
        f"currency {spelling.currency}": spelling.currency,
        f"unit {unit}": unit,
        "bare": not unit and (shape != "09"),  # zero needs no unit
        "scaled": spelling.power > 0,
    }
    return [trait for trait, present in traits.items() if present] + dated


def survey(
    frame: pl.DataFrame, kinds: Mapping[str, Kind | None], date_format: str | None
) -> dict[str, Native | Mixed | Written]:
    """Each column of `frame`, with its tally."""
    columns: dict[str, Native | Mixed | Written] = {}
    texts = {}
    by_name = {cells.name: nameless(cells) for cells in frame.get_columns()}
    for name, cells in by_name.items():
        kind, dtype = kinds[name], cells.dtype
        maybe_dates = kind is None and (date_format or _DATE_NAME.search(name))
        if dtype in (pl.Date, pl.Datetime) and kind in (None, "date"):
            columns[name] = _stored_dates(cells)
        elif kind in (None, "number") and is_mixed(dtype):
            columns[name] = Mixed(cells, kind, date_format, name)
        elif kind in (None, "date") and not date_format and (iso := _iso_dates(cells)):
            columns[name] = iso
        elif kind in (None, "number") and not (maybe_dates and dtype != pl.Duration):
            if dtype == pl.String:
                texts[name] = cells
            elif (dtype.is_numeric() or dtype == pl.Duration) and (column := _stored_numbers(cells, kind)):
                columns[name] = column
    columns |= _plain_numbers(texts)
    return {
        name: columns.get(name) or Written(cells, kinds[name], date_format, name) for name, cells in by_name.items()
    }


def _stored_dates(cells: pl.Series) -> Native:
    moments, outside = dates.from_stored(cells)
    tally: Tally = {}
    add(tally, "date", Seen(len(moments) - moments.null_count()))
    if len(rows := outside.arg_true()):
        ticks = np.datetime64(cells.to_physical()[rows[0]], getattr(cells.dtype, "time_unit", "D"))
        tally["far date"] = Seen(len(rows), rows[0], str(ticks).partition("T")[0])
    return Native(cells, moments, tally)


def _iso_dates(cells: pl.Series) -> Native | None:
    """A column that holds only dates such as 2014-10-13, which can be read in just one way."""
    if cells.dtype != pl.String or not len(cells) or not re.fullmatch(r"[12]\d{3}-\d\d-\d\d", cells[0] or ""):
        return None
    days = cells.str.to_date("%Y-%m-%d", strict=False, cache=False)
    if days.null_count() > cells.null_count() or not days.dt.year().is_between(1000, 9999).all():
        return None
    return Native(cells, days.cast(dates.DATETIME), {"date": Seen(len(cells) - cells.null_count())})


def _stored_numbers(cells: pl.Series, kind: Kind | None) -> Native | None:
    """None when a value is infinite or too long an integer, which the text of the cell tells better."""
    if cells.dtype == pl.Duration:
        values = cells.dt.total_seconds(fractional=True)
    else:  # by way of its text, a decimal is rounded only once
        values = (cells.cast(pl.String) if cells.dtype.is_decimal() else cells).cast(pl.Float64)
    array = values.to_numpy()
    count = len(array)
    largest = max(array.max(initial=0), -array.min(initial=0))
    if largest != largest:
        count -= int(np.isnan(array).sum())
        largest = np.fmax.reduce(np.abs(array), initial=0)
        if count + values.null_count() < len(array):
            values = values.fill_nan(None)
    if largest == np.inf or (largest >= EXACT_INTEGERS and kind is None and not cells.dtype.is_float()):
        return None
    tally = {"number": Seen(count)} if count else {}
    return Native(cells, values, tally | ({"fraction": Seen(1)} if count and not cells.dtype.is_integer() else {}))


def _plain_numbers(columns: dict[str, pl.Series]) -> dict[str, Native]:
    """The columns that hold only numbers as a program prints them, found in a few calls for all columns."""
    names = [
        n for n, cells in columns.items() if len(cells) and re.fullmatch(r"[-+]?[.\d]*([eE][-+]?\d+)?", cells[0] or "")
    ]
    texts = [columns[name] for name in names]
    if not texts:
        return {}
    rows = len(texts[0])
    joined = pl.concat(texts, rechunk=False)
    integers = joined.cast(pl.Int64, strict=False)
    numbers = (integers if integers.null_count() == joined.null_count() else joined).cast(pl.Float64, strict=False)
    sizes = np.abs(numbers.to_numpy()).reshape(-1, rows)

    def per_column(mask: pl.Series) -> np.ndarray:
        return mask.fill_null(False).to_numpy().reshape(-1, rows).sum(axis=1)

    filled = per_column(joined.is_not_null())
    plain = (sizes < EXACT_INTEGERS).sum(axis=1) == filled
    zero_led = joined.str.starts_with("0") & (joined.str.len_bytes() > 1)
    whole = per_column(integers.is_not_null() & ~zero_led) == filled
    proven = whole
    if (plain & ~whole).any():
        proven = per_column(joined.str.contains(r"^[-+]?(?:0?|[0-9]{4,})\.|\.(?:[0-9]{0,2}$|[0-9]{4})")) > 0
    found = {}
    for index in np.flatnonzero(plain & (whole | proven)).tolist():
        cells, count = texts[index], int(filled[index])
        tally = {"number": Seen(count)} if count else {}
        if not whole[index]:
            tally |= {"fraction": Seen(1), "decimal .": Seen(count)}
        found[names[index]] = Native(cells, numbers.slice(index * rows, rows), tally)
    return found
