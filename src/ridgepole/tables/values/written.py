"""A column of text, surveyed one shape at a time."""

import re

import numpy as np
import polars as pl

from ridgepole.tables.dates.patterns import no_dates, spell_date
from ridgepole.tables.dates.survey import DateCells
from ridgepole.tables.options import Wanted
from ridgepole.tables.tally import Seen, Teller, add
from ridgepole.tables.values.columns import EXACT_INTEGERS
from ridgepole.tables.values.numbers import Spelling, spell_number, to_numbers
from ridgepole.tables.values.rule import Rule
from ridgepole.tables.values.shapes import (
    FEW_CELLS,
    INFINITE,
    TRUTH,
    as_text,
    by_shape,
    distinct,
    plain_forms,
)
from ridgepole.tables.words import MISSING_WORDS

_CODE = re.compile(r"(?=.*\d)(?:[A-Za-z0-9][!-~]*|[A-Z0-9][ -`]*)|[A-Z]")
_EXACT_DIGITS = 15  # a double holds any integer of so many


class Written:
    """Text, with the tally of its traits. Where dates are `expected`, more cells are such."""

    def __init__(
        self, cells: pl.Series, wanted: Wanted, date_format: str | None, expected: bool = False
    ) -> None:
        self._teller, self._repeats = _without_repeats(cells)
        self.tally = self._teller.tally
        self._texts = self._teller.texts
        if wanted == "text":
            return
        self._plain = plain_forms(self._texts)
        shapes, firsts, self._group = by_shape(self._plain)
        self._spellings: list[Spelling | None] = []
        self._patterns: list[str | None] = []
        self._numbers_by_mark: dict[str, pl.Series] = {}
        self._dates: DateCells | None = None
        may_be_dates = wanted not in ("number", "time part")
        self._survey_shapes(shapes, firsts, may_be_dates)
        expected = expected or wanted in ("date", "time")
        if may_be_dates and (any(self._patterns) or date_format or expected):
            self._dates = DateCells(
                self._teller, self._plain, self._group, self._patterns, date_format, expected
            )
            self._dates.count_the_rest(absent=shapes.is_in(MISSING_WORDS).gather(self._group))
        if any(own and (own.length > _EXACT_DIGITS or not own.whole) for own in self._spellings):
            sizes = self._numbers(self._proven_mark()).abs()
            self._teller.count("infinite", sizes.is_infinite())
            self._teller.count("huge", sizes >= EXACT_INTEGERS)

    def convert(self, rule: Rule) -> pl.Series:
        if rule.kind == "text":
            values = self._texts.str.to_lowercase() if rule.truth else self._texts
        elif rule.kind == "date":
            values = self._dates.read(rule.forms) if self._dates else no_dates(len(self._texts))
        else:
            values = self._numbers_by(rule)
        return values if self._repeats is None else values.gather(self._repeats)

    def _survey_shapes(self, shapes: pl.Series, firsts: pl.Series, may_be_dates: bool) -> None:
        """Look at the first cell of each shape, and count its traits for all the others."""
        counts = np.bincount(self._group.to_numpy(), self._teller.weights).astype(int).tolist()
        rows = self._teller.rows[firsts.to_numpy()].tolist()
        examples = map(Seen, counts, rows, self._texts.gather(firsts))
        for shape, plain, seen in zip(shapes, self._plain.gather(firsts), examples, strict=True):
            has_digits = "9" in shape
            pattern = spell_date(plain) if has_digits and may_be_dates else None
            spelling = spell_number(plain) if has_digits else None
            self._spellings.append(spelling)
            self._patterns.append(pattern)
            for trait in _traits(shape, plain, spelling, pattern or ""):
                add(self.tally, trait, seen)

    def _proven_mark(self) -> str:
        return "," if "decimal ," in self.tally else "."

    def _numbers(self, decimal: str) -> pl.Series:
        if not any(spelling and spelling.doubtful for spelling in self._spellings):
            decimal = self._proven_mark()  # it changes nothing, so use what is converted already
        if decimal not in self._numbers_by_mark:
            numbers = to_numbers(self._plain, self._group, self._spellings, decimal)
            self._numbers_by_mark[decimal] = numbers
        return self._numbers_by_mark[decimal]

    def _numbers_by(self, rule: Rule) -> pl.Series:
        numbers = self._numbers(rule.decimal)
        if rule.stray_unit:
            units = [_singular(own.unit) if own else "" for own in self._spellings]
            numbers = numbers.set((pl.Series(units) == rule.stray_unit).gather(self._group), None)
        if "truth" in self.tally:
            truths = self._plain.str.to_lowercase().replace_strict(TRUTH, default=None)
            numbers = numbers.fill_null(truths)
        return numbers


def _without_repeats(cells: pl.Series) -> tuple[Teller, pl.Series | None]:
    """Categories and dates repeat, so each is looked at once and stands for all of its rows.

    Gives a teller of the texts to look at, and if any was left out, each row's place among them.
    """
    is_long_text = cells.dtype == pl.String and len(cells) > FEW_CELLS
    if not is_long_text or 3 * cells.approx_n_unique() >= len(cells):  # type: ignore[operator]
        return Teller(as_text(cells), np.arange(len(cells)), np.ones(len(cells))), None
    firsts, repeats = distinct(cells)
    weights = np.bincount(repeats.to_numpy()).astype(float)
    return Teller(as_text(cells.gather(firsts)), firsts.to_numpy(), weights), repeats


def _singular(unit: str) -> str:
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit.lower()


def _traits(shape: str, plain: str, spelling: Spelling | None, pattern: str) -> list[str]:
    if not shape:
        return []
    if shape in MISSING_WORDS:
        return ["missing"]
    if shape in TRUTH:
        return ["truth"]
    if shape in INFINITE:
        return ["infinite"]
    traits = _number_traits(shape, plain, spelling) if spelling else _word_traits(shape, plain)
    traits |= {"offset": "%#z" in pattern, "short year": "%y" in pattern}
    return [trait for trait, present in traits.items() if present]


def _word_traits(shape: str, plain: str) -> dict[str, object]:
    return {
        "word": True,
        "far date": re.match(r"[-+]\d{4,6}-\d\d-\d\d", plain),
        "digits": "9" in shape,
        "code": shape != "word" and _CODE.fullmatch(plain),
    }


def _number_traits(shape: str, plain: str, spelling: Spelling) -> dict[str, object]:
    unit = _singular(spelling.unit)
    return {
        "number": True,
        "fraction": not spelling.whole,
        "zero-led": plain.isdigit() and len(plain) > 1 and plain[0] == "0",
        f"decimal {spelling.decimal}": spelling.decimal,
        f"doubtful {spelling.doubtful}": spelling.doubtful,
        f"currency {spelling.currency}": spelling.currency,
        f"unit {unit}": unit,
        "bare": not unit and shape != "09",  # zero needs no unit
        "scaled": spelling.power > 0,
    }
