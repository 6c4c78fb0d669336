"""What the cells of one partition look like, found for each column by the quickest way."""

import re
from collections.abc import Mapping
from typing import Protocol

import polars as pl

from ridgepole.tables.dates.forms import MONTH_NAME, QUARTER_NAME, pattern_in
from ridgepole.tables.dates.months import month_number
from ridgepole.tables.dates.phrases import quarter_number
from ridgepole.tables.options import Wanted
from ridgepole.tables.tally import Seen, Tally, add
from ridgepole.tables.values import native
from ridgepole.tables.values.columns import is_mixed
from ridgepole.tables.values.native import Native
from ridgepole.tables.values.rule import Rule
from ridgepole.tables.values.shapes import as_text, nameless
from ridgepole.tables.values.written import Written
from ridgepole.tables.words import MISSING_WORDS, match_key

_DATE_NAME = re.compile(
    r"(?i:(^|(?<!to)[\W_])(date|dt|datum|fecha|дата|tarih|tanggal)($|[\W_]))"
    r"|[a-z](?<!To)(Date|Dt)$"
    r"|(?i:(sales?|sold|deed|rec|record|transfer|clos(e|ing)|list|contract)(date|dt)$|datum$)"
    r"|日期|日付|年月日|時点|날짜|일자"
)
_MAYBE_NAME = r"^\D{1,20}$|^\D{0,12}\d\d?\D{0,12}$"  # of a month or a quarter: "März", "3月", "Q1"


class Surveyed(Protocol):
    """One column's cells, and the tally of their traits."""

    tally: Tally

    def convert(self, rule: Rule) -> pl.Series: ...


def is_date_name(name: str) -> bool:
    return bool(_DATE_NAME.search(name))


def survey(
    frame: pl.DataFrame, wanted: Mapping[str, Wanted], date_format: str | None
) -> dict[str, Surveyed]:
    by_name = {cells.name: nameless(cells) for cells in frame.get_columns()}
    columns: dict[str, Surveyed] = {}
    maybe_plain = {}
    for name, cells in by_name.items():
        how = wanted[name]
        expects_dates = how in ("date", "time") or (how is None and is_date_name(name))
        if quick := _without_spelling(cells, how, date_format, expects_dates):
            columns[name] = quick
        elif expects_dates or (how is None and pattern_in(date_format)):
            columns[name] = _maybe_dates(cells, how, date_format, expects_dates)
        elif cells.dtype == pl.String and how != "text":
            maybe_plain[name] = cells
    columns |= native.plain_numbers(maybe_plain)
    return {
        name: columns.get(name) or Written(cells, wanted[name], date_format)
        for name, cells in by_name.items()
    }


def _without_spelling(
    cells: pl.Series, wanted: Wanted, date_format: str | None, expects_dates: bool
) -> Surveyed | None:
    """The survey of a column whose type, or whose first cell, spares looking at every shape."""
    if wanted == "text":
        return None
    may_be_dates = wanted in (None, "date", "time")
    if cells.dtype in (pl.Date, pl.Datetime):
        return native.stored_dates(cells) if may_be_dates else None
    if may_be_dates and not date_format and (iso := native.iso_dates(cells)):
        return iso
    if cells.dtype == pl.Duration and wanted != "date":
        return native.stored_numbers(cells, may_be_codes=wanted is None)
    if cells.dtype.is_numeric():
        only_numbers = not expects_dates and not (may_be_dates and pattern_in(date_format))
        return native.stored_numbers(cells, may_be_codes=wanted is None) if only_numbers else None
    if wanted in ("time", "time part") and (named := NamedParts.of(cells, wanted, date_format)):
        return named
    if is_mixed(cells.dtype) and not expects_dates:
        return Mixed(cells, wanted, date_format)
    return None


def _maybe_dates(
    cells: pl.Series, wanted: Wanted, date_format: str | None, expects_dates: bool
) -> Surveyed:
    """Stored numbers are looked at as text, but keep their values if they are no dates."""
    written = Written(cells, wanted, date_format, expects_dates)
    numbers = native.stored_numbers(cells, may_be_codes=True) if cells.dtype.is_numeric() else None
    if numbers is None:
        return written
    if "doubtful ." in written.tally and wanted != "date":  # a stored 44.474 is surely a fraction
        return numbers
    tally = {trait: seen for trait, seen in written.tally.items() if trait != "decimal ."}
    return Native(cells, numbers.values, numbers.tally | tally, written)


class Mixed:
    """Stored numbers among text. A stored 1.084 is no evidence of how the text is written."""

    def __init__(self, cells: pl.Series, wanted: Wanted, date_format: str | None) -> None:
        self._texts = as_text(cells)
        self._date_format = date_format
        numbers = nameless(cells.struct.field("number"))
        fractional = numbers.is_not_null() & self._texts.str.contains(".", literal=True)
        self._fractions = numbers.set(~fractional, None)
        self._rest = Written(self._texts.set(fractional, None), wanted, date_format)
        self.tally = dict(self._rest.tally)
        if len(rows := fractional.arg_true()):
            for trait in ("number", "fraction", "bare"):
                add(self.tally, trait, Seen(len(rows), rows[0], self._texts[rows[0]]))

    def convert(self, rule: Rule) -> pl.Series:
        if rule.kind == "number":
            return self._fractions.fill_null(self._rest.convert(rule))
        return Written(self._texts, rule.kind, self._date_format).convert(rule)


class NamedParts:
    """A column with the names of months or of quarters, which count as their numbers."""

    def __init__(self, texts: pl.Series, numbered: Written) -> None:
        self._texts = texts
        self._numbered = numbered
        self.tally = numbered.tally

    @classmethod
    def of(cls, cells: pl.Series, wanted: Wanted, date_format: str | None) -> "NamedParts | None":
        """None if no cell is such a name."""
        texts = as_text(cells)
        words = [
            word
            for word in texts.filter(texts.str.contains(_MAYBE_NAME)).unique()
            if not word.isdigit() and match_key(word) not in MISSING_WORDS
        ]
        for form, number_of in ((QUARTER_NAME, quarter_number), (MONTH_NAME, month_number)):
            if numbers := {word: str(number) for word in words if (number := number_of(word))}:
                column = cls(texts, Written(texts.replace(numbers), wanted, date_format))
                rows = texts.is_in(list(numbers)).arg_true()
                add(column.tally, form, Seen(len(rows), rows[0], texts[rows[0]]))
                return column
        return None

    def convert(self, rule: Rule) -> pl.Series:
        return self._texts if rule.kind == "text" else self._numbered.convert(rule)
