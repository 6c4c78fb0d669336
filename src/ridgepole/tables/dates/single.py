"""One date by itself, such as the date of a valuation."""

from collections.abc import Collection
from datetime import UTC, date, datetime

import numpy as np
import polars as pl

from ridgepole.errors import Option, UsageError
from ridgepole.tables.dates.choice import FormChoice
from ridgepole.tables.dates.forms import DAY_AND_MONTH, NAMED_FORMS
from ridgepole.tables.dates.patterns import gives_year, spell_date
from ridgepole.tables.dates.survey import DateCells
from ridgepole.tables.tally import Teller
from ridgepole.tables.words import plain_form, quoted


def check_date_format(date_format: str | None) -> None:
    if date_format is None or date_format in NAMED_FORMS or gives_year(date_format):
        return
    raise UsageError(
        Option("date_format"),
        f" must be a pattern with a year, such as %d/%m/%Y, not {date_format!r}.",
        f" It may also be one of: {', '.join(NAMED_FORMS)}.",
    )


def parse_date(
    value: str | int | date, date_format: str | None = None, forms: Collection[str] = ()
) -> datetime:
    """A date in any spelling that a table may use, as a naive datetime.

    `forms` are those of a model's training table, which settle what the text leaves open.
    """
    if isinstance(value, datetime):
        try:
            return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        except OverflowError:
            raise UsageError(f"{value} is outside the years 1 to 9999.") from None
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    check_date_format(date_format)
    return _parse_text(str(value).strip(), date_format, forms)


def _parse_text(text: str, date_format: str | None, forms: Collection[str]) -> datetime:
    plain = plain_form(text)
    teller = Teller(pl.Series([text]), rows=np.zeros(1), weights=np.ones(1))
    patterns = [spell_date(plain)]
    cell = DateCells(teller, pl.Series([plain]), pl.Series([0]), patterns, date_format, True)
    choice = FormChoice(teller.tally, date_format, forms, certain=True)
    chosen = []
    for family in choice.candidates:
        if (form := choice.choose(family)) is None:
            in_order = family == DAY_AND_MONTH
            doubt = "may have the day or the month first" if in_order else "may be several dates"
            raise UsageError(f"{quoted(text)} {doubt}. Write it as YYYY-MM-DD.")
        chosen.append(form)
    moment: datetime | None = cell.read(chosen).item()
    if moment is None:
        raise UsageError(f"{quoted(text)} is not a date. Write it as YYYY-MM-DD.")
    return moment
