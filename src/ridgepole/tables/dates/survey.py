"""A column's cells as dates, in every form that they may have.

The traits that it counts:

    date                  the cell can be read in one way only
    open FAMILY           its form decides what date it is
    not date              it is no date in any form
    misspelt date         nor does it merely stand for none, as 0000-00-00 does
    two ways FAMILY       two of the forms give different dates
    never FORM            an open cell is no date in this form
    whole FORM            it has all the digits of this form
    mid-month FORM        it is not the first of a month
    year FORM 2019        it lies in this year
    three pairs           it is like 23/12/31, whose year may be first
    period quarter        a "date" stands for a whole quarter
"""

from collections.abc import Iterable, Sequence

import polars as pl

from ridgepole.tables.dates import forms
from ridgepole.tables.dates.patterns import (
    DATETIME,
    DAY_OR_MONTH,
    by_pattern,
    by_patterns,
    no_dates,
    period_in,
)
from ridgepole.tables.dates.phrases import read_phrase
from ridgepole.tables.tally import Teller

_YEAR_AND_PART = r"^(?:(\d{4})[-/](\d\d?)|(\d)[-/](\d{4}))$"
_GROUPED = (
    r"^[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+(?:,\d+)?|(?:[ ']\d{3})+(?:[.,]\d+)?)$"
)
_NUMBER = rf"^[-+]?[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?$|{_GROUPED}"
_THREE_PAIRS = r"^(\d\d)[-/.](\d\d)[-/.](\d\d)$"
_MONTH_DOT_YEAR = r"^\d\d\.(?:19|20)\d\d$"  # the one phrase that looks like a number
_MAYBE_PHRASE = r"^.{0,40}(?:\d\d|\d[年./]|元).{0,40}$"
_STANDS_FOR_NONE = r"^[^1-8]*$|(?:^|\D)0001|^-1$"  # 0, 0000-00-00, 9999-99-99, 0001-01-01


def _ungrouped(numbers: pl.Series) -> pl.Series:
    """Without the thousands marks that a spreadsheet may have given them, as in 20,231,231."""
    grouped = numbers.str.contains(_GROUPED)
    if not grouped.any():
        return numbers
    marks = numbers.str.extract(r"^\d+(\D)")
    for mark in marks.filter(grouped).unique():
        without = numbers.str.replace_all(mark, "", literal=True)
        numbers = without.zip_with((grouped & (marks == mark)).fill_null(False), numbers)
    return numbers


class DateCells:
    """The dates in a column of text. Its i-th cell has the pattern `patterns[group[i]]`.

    Bare numbers, fiscal years and phrases are read only where dates are `expected`.
    """

    def __init__(
        self,
        teller: Teller,
        plain: pl.Series,
        group: pl.Series,
        patterns: Sequence[str | None],
        date_format: str | None,
        expected: bool,
    ) -> None:
        self._teller = teller
        self._plain = plain
        self._certain = no_dates(len(plain))
        self._by_form: dict[str, pl.Series] = {}
        self._unread = plain.is_not_null()
        if stated := forms.pattern_in(date_format):
            self._take_certain(by_pattern(teller.texts, stated), period_in(stated))
        if expected:
            self._read_year_and_part()
        if expected and any(own and "%y" in own for own in patterns):
            self._count_short_years()
        if any(patterns):
            self._read_patterns(group, patterns)
        if expected and self._unread.any():
            self._read_bare_numbers()
            self._read_phrases()

    def count_the_rest(self, absent: pl.Series) -> None:
        """Count the cells that are no dates, other than the `absent` ones."""
        rest = self._unread & ~absent
        if rest.any():
            self._teller.count("not date", rest)
            self._teller.count("misspelt date", rest & ~self._plain.str.contains(_STANDS_FOR_NONE))

    def read(self, chosen: Iterable[str]) -> pl.Series:
        """The dates, in the forms that were chosen for the column."""
        dates = self._certain
        for form in (
            *chosen,
            forms.YEAR_MONTH,
        ):  # which needs no choosing unless dates are expected
            if form in self._by_form:
                dates = dates.fill_null(self._by_form[form])
        return dates

    def _unread_like(self, shape: str) -> pl.Series | None:
        """The cells, with null for those that are read already or have another shape."""
        wanted = self._unread & self._plain.str.contains(shape)
        return self._plain.set(~wanted, None) if wanted.any() else None

    def _read_year_and_part(self) -> None:
        if (cells := self._unread_like(_YEAR_AND_PART)) is not None:
            year_first = cells.str.replace(_YEAR_AND_PART, "${1}${4}-${2}${3}")
            self._take_forms(year_first, forms.forms_of(forms.YEAR_AND_PART))

    def _count_short_years(self) -> None:
        """Count what tells whether 23/12/31 has its year last, as it is read, or first."""
        if (cells := self._unread_like(_THREE_PAIRS)) is None:
            return
        year_first = by_pattern(cells.str.replace(_THREE_PAIRS, "$1$2$3"), "%y%m%d")
        self._teller.count("three pairs", cells.is_not_null())
        self._teller.count_each("year if first ", year_first.dt.year())
        self._teller.count_each("last pair ", cells.str.tail(2).cast(pl.Int32))

    def _read_patterns(self, group: pl.Series, patterns: Sequence[str | None]) -> None:
        ordered = [own if own and DAY_OR_MONTH in own else None for own in patterns]
        if any(ordered):
            readings = {
                order: by_patterns(self._plain, group, ordered, order).set(~self._unread, None)
                for order in forms.ORDERS
            }
            self._take_open(forms.DAY_AND_MONTH, readings)
        others = [own if own not in ordered else None for own in patterns]
        for period in {period_in(own) for own in others if own}:
            alike = [own if own and period_in(own) == period else None for own in others]
            self._take_certain(by_patterns(self._plain, group, alike), period)

    def _read_bare_numbers(self) -> None:
        if (cells := self._unread_like(_NUMBER)) is None:
            return
        cells = _ungrouped(cells).str.replace(",", ".").str.replace(r"\.0*$", "")
        self._take_certain(by_pattern(cells.set(cells.str.len_bytes() != 8, None), "%Y%m%d"))
        cells = cells.set(~self._unread | cells.str.contains("^0+$|^9+$"), None)
        if cells.is_not_null().any():
            self._take_forms(cells, forms.forms_of(forms.BARE_NUMBER))

    def _read_phrases(self) -> None:
        if (cells := self._unread_like(_MAYBE_PHRASE)) is None:
            return
        cells = cells.set(cells.str.contains(_NUMBER) & ~cells.str.contains(_MONTH_DOT_YEAR), None)
        phrases = {
            text: found for text in cells.drop_nulls().unique() if (found := read_phrase(text))
        }
        for period in {found.period for found in phrases.values()}:
            dates = {text: found.date for text, found in phrases.items() if found.period == period}
            self._take_certain(
                cells.replace_strict(dates, default=None, return_dtype=DATETIME), period
            )

    def _take_certain(self, dates: pl.Series, period: str | None = None) -> None:
        taken = self._unread & dates.is_not_null()
        self._certain = dates.zip_with(taken, self._certain)
        self._unread &= ~taken
        self._teller.count("date", taken)
        if period:
            self._teller.count(f"period {period}", taken)

    def _take_forms(self, cells: pl.Series, candidates: Sequence[forms.Form]) -> None:
        family = candidates[0].family
        readings = {
            form.name: dates for form in candidates if (dates := form.read(cells)) is not None
        }
        if not readings:
            return
        values = cells.cast(pl.Float64) if family == forms.BARE_NUMBER else None
        taken = self._take_open(family, readings, values)
        for form in candidates:
            if (dates := readings.get(form.name)) is None:
                self._teller.count(f"never {form.name}", taken)
                continue
            whole = dates.is_not_null() & (cells.str.len_bytes() >= form.digits)
            self._teller.count(f"whole {form.name}", whole)
            self._teller.count(f"mid-month {form.name}", dates.dt.day() != 1)
            self._teller.count_each(f"year {form.name} ", dates.dt.year())

    def _take_open(
        self, family: str, readings: dict[str, pl.Series], values: pl.Series | None = None
    ) -> pl.Series:
        """Keep a family's readings, and say which cells any of them makes a date of."""
        ticks = pl.DataFrame({form: dates.to_physical() for form, dates in readings.items()})
        earliest = ticks.min_horizontal()
        taken = earliest.is_not_null()
        self._by_form |= readings
        self._unread &= ~taken
        self._teller.count(f"open {family}", taken, values)
        self._teller.count(f"two ways {family}", earliest != ticks.max_horizontal())
        for form, dates in readings.items():
            self._teller.count(f"never {form}", taken & dates.is_null())
        return taken
