"""Columns that need no spelling rules: stored numbers and dates, and text as programs print it."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.tables.dates.patterns import DATETIME, from_stored
from ridgepole.tables.tally import Seen, Tally, add
from ridgepole.tables.values.columns import EXACT_INTEGERS
from ridgepole.tables.values.rule import DTYPES, Rule
from ridgepole.tables.values.shapes import as_text
from ridgepole.tables.values.written import Written

_STARTS_PLAIN = re.compile(r"[-+]?[.\d]*([eE][-+]?\d+)?")
# A point that cannot be grouping thousands, from the digits before it or after it.
_DECIMAL_POINT = r"^[-+]?(?:0?|[0-9]{4,})\.|\.(?:[0-9]{0,2}$|[0-9]{4})"


@dataclass
class Native:
    """A column whose `values` are numbers or dates already."""

    cells: pl.Series
    values: pl.Series
    tally: Tally
    written: Written | None = None  # the same numbers as text, if they may be dates

    def convert(self, rule: Rule) -> pl.Series:
        if rule.kind == "text":
            return as_text(self.cells)
        if self.values.dtype == DTYPES[rule.kind]:
            return self.values
        return (self.written or Written(self.cells, rule.kind, None)).convert(rule)


def stored_dates(cells: pl.Series) -> Native:
    moments, outside = from_stored(cells)
    tally: Tally = {}
    add(tally, "date", Seen(len(moments) - moments.null_count()))
    if len(rows := outside.arg_true()):
        unit = getattr(cells.dtype, "time_unit", "D")
        day = str(np.array(cells.to_physical()[rows[0]], f"datetime64[{unit}]").astype("M8[D]"))
        tally["far date"] = Seen(len(rows), rows[0], day)
    return Native(cells, moments, tally)


def iso_dates(cells: pl.Series) -> Native | None:
    """A column that holds only dates such as 2014-10-13, which can be read in just one way."""
    first = cells[0] if cells.dtype == pl.String and len(cells) else None
    if not re.fullmatch(r"[12]\d{3}-\d\d-\d\d", first or ""):
        return None
    days = cells.str.to_date("%Y-%m-%d", strict=False, cache=False)
    if days.null_count() > cells.null_count() or not days.dt.year().is_between(1000, 9999).all():
        return None
    return Native(cells, days.cast(DATETIME), {"date": Seen(len(cells) - cells.null_count())})


def stored_numbers(cells: pl.Series, may_be_codes: bool) -> Native | None:
    """None if a value is infinite or too long an integer, which the cell's text tells better."""
    values = _as_floats(cells)
    array = values.to_numpy()
    count = len(array)
    largest = max(array.max(initial=0), -array.min(initial=0))
    if np.isnan(largest):
        count -= int(np.isnan(array).sum())
        largest = np.fmax.reduce(np.abs(array), initial=0)
        if count + values.null_count() < len(array):
            values = values.fill_nan(None)
    is_code = may_be_codes and largest >= EXACT_INTEGERS and not cells.dtype.is_float()
    if largest == np.inf or is_code:
        return None
    tally = {"number": Seen(count)} if count else {}
    if count and not cells.dtype.is_integer():
        tally["fraction"] = Seen(1)
    return Native(cells, values, tally)


def _as_floats(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Duration:
        return cells.dt.total_seconds(fractional=True)
    if cells.dtype.is_decimal():  # by way of its text, it is rounded only once
        cells = cells.cast(pl.String)
    return cells.cast(pl.Float64)


def plain_numbers(columns: dict[str, pl.Series]) -> dict[str, Native]:
    """Those of the text columns that hold only numbers as a program prints them.

    The columns are joined end to end, so that a wide table takes as few calls as a narrow one.
    """
    names = [
        name
        for name, cells in columns.items()
        if len(cells) and _STARTS_PLAIN.fullmatch(cells[0] or "")
    ]
    if not names:
        return {}
    rows = len(columns[names[0]])
    joined = pl.concat([columns[name] for name in names], rechunk=False)
    integers = joined.cast(pl.Int64, strict=False)
    all_integers = integers.null_count() == joined.null_count()
    numbers = (integers if all_integers else joined).cast(pl.Float64, strict=False)

    def per_column(marked: pl.Series) -> Array:
        return np.asarray(marked.fill_null(False).to_numpy().reshape(-1, rows).sum(axis=1))

    filled = per_column(joined.is_not_null())
    sizes = np.abs(numbers.to_numpy()).reshape(-1, rows)
    exact = (sizes < EXACT_INTEGERS).sum(axis=1) == filled
    zero_led = joined.str.starts_with("0") & (joined.str.len_bytes() > 1)
    whole = per_column(integers.is_not_null() & ~zero_led) == filled
    plain = exact & whole
    if (exact & ~whole).any():
        plain |= exact & (per_column(joined.str.contains(_DECIMAL_POINT)) > 0)
    found = {}
    for index in np.flatnonzero(plain).tolist():
        count = int(filled[index])
        tally = {"number": Seen(count)} if count else {}
        if not whole[index]:
            tally |= {"fraction": Seen(1), "decimal .": Seen(count)}
        name = names[index]
        found[name] = Native(columns[name], numbers.slice(index * rows, rows), tally)
    return found
