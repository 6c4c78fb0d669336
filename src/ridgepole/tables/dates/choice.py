"""Which form a column's dates have, decided from the tally of all its cells.

Of the forms that are credible, those that read the most cells remain. If several do, the one that
the model was trained on wins. Failing that, the likeliest does, provided that it is far likelier:
a wrong form scatters the dates, as days that are taken for years spread over decades.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from math import log

from ridgepole.errors import Option, Remedy
from ridgepole.tables.dates import forms
from ridgepole.tables.dates.forms import BARE_NUMBER, DAY_AND_MONTH, FAMILIES, FORMS, ORDERS, Form
from ridgepole.tables.dates.patterns import MODERN_YEARS, next_year, order_in
from ridgepole.tables.dates.phrases import PERIODS
from ridgepole.tables.tally import Ambiguity, Tally, add, count_of, starting_with
from ridgepole.tables.words import quoted

DECISIVE_ODDS = 1000
RECENT = 1975  # a spreadsheet would put today's counts of days since 1960 or 1970 before this
YEARS_AHEAD = 10  # at which a row may be valued
_A_YEAR = {None: 365, "month": 12, "quarter": 4, "year": 1}


def fitting_orders(tally: Tally) -> list[str]:
    """The orders of day and month in which every date of the column exists."""
    return [order for order in ORDERS if f"never {order}" not in tally]


def period_of(tally: Tally, chosen: Collection[str]) -> str | None:
    """The shortest period that the column's dates stand for. None if any is a day or a moment."""
    counts = starting_with(tally, "period ")
    if sum(seen.cells for seen in counts.values()) < count_of(tally, "date"):
        return None
    periods = {*counts, *(FORMS[form].period if form in FORMS else None for form in chosen)}
    return None if None in periods else min(periods, key=PERIODS.index, default=None)


@dataclass
class FormChoice:
    tally: Tally
    date_format: str | None = None  # as the user stated it
    remembered: Collection[str] = ()  # the forms in the model's training table
    certain: bool = False  # the column is known to hold dates
    named: bool = False  # its name says that it does
    is_time: bool = False  # it was given as the time of sale

    @cached_property
    def candidates(self) -> dict[str, list[str]]:
        """For each family that the column holds, the forms that fit it best."""
        found = {}
        for family in FAMILIES:
            if f"open {family}" in self.tally and (names := self._credible(family)):
                fewest = min(map(self._misses, names))
                found[family] = [name for name in names if self._misses(name) == fewest]
        return found

    def settled_tally(self) -> Tally:
        """The tally, with each open cell counted as a date or as a misspelt one."""
        tally = dict(self.tally)
        for family in FAMILIES:
            if not (cells := tally.get(f"open {family}")):
                continue
            best = self.candidates.get(family)
            missed = tally.get(f"never {best[0]}") if best else cells
            if missed and (family != DAY_AND_MONTH or self._stated(family)):
                add(tally, "not date", missed)
                add(tally, "misspelt date", missed)
                cells = cells._replace(cells=cells.cells - missed.cells)
            add(tally, "date", cells)
        return tally

    def choose(self, family: str) -> str | None:
        """A family's form. None if the column by itself leaves several."""
        names = self.candidates[family]
        if family == DAY_AND_MONTH and self._misses(names[0]) and not self._stated(family):
            odd, usual = sorted(self.tally[f"never {order}"] for order in ORDERS)
            problem = f"has its day and month in another order than {quoted(usual.text)}."
            raise Ambiguity(odd, problem, "\nFix the cell.")
        if len(names) == 1 or f"two ways {family}" not in self.tally:
            return names[0]
        if remembered := [name for name in names if name in self.remembered]:
            return remembered[0]
        if family == DAY_AND_MONTH:
            return None
        stated_order = order_in(self.date_format)
        if alike := [name for name in names if stated_order and order_in(name) == stated_order]:
            return alike[0]
        # Only a time of sale is worth a question about what ISO 8601 calls a month.
        iso = forms.YEAR_MONTH if forms.YEAR_MONTH in names and not self.is_time else None
        if iso and self.certain:
            return iso
        return self._likeliest([FORMS[name] for name in names]) or iso

    def question(self, family: str) -> Ambiguity:
        """The error for a family whose form nothing settles."""
        example = self.tally[f"two ways {family}"]
        choices = self.candidates[family]
        if family == DAY_AND_MONTH:
            mark = "/" if "/" in example.text else "-"
            choices = [f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y"]
            problem = "may have the day or the month first."
        else:
            problem = f"may be {', or '.join(FORMS[name].meaning for name in choices)}."
        way_out = Remedy("\nPass ", Option("date_format", choices=choices), ".")
        return Ambiguity(example, problem, way_out)

    def check_year_is_last(self) -> None:
        """Ask about a time such as 23/12/31 if reading its year last scatters it over decades."""
        cells = self.tally.get("three pairs")
        if not cells or not self.is_time or self.date_format:
            return
        if_first = starting_with(self.tally, "year if first ")
        if sum(seen.cells for seen in if_first.values()) < count_of(self.settled_tally(), "date"):
            return
        years = sorted(map(int, if_first))
        # The firsts of months would all fall in 2001, and their last days around 1930.
        plausible = years != [2001] and years[0] >= RECENT
        if plausible and len(starting_with(self.tally, "last pair ")) > 2 * len(years) + 2:
            mark = cells.text[2]
            choices = [mark.join(f"%{field}" for field in order) for order in ("ymd", "dmy")]
            way_out = Remedy("\nPass ", Option("date_format", choices=choices), ".")
            raise Ambiguity(cells, "may have the year first or last.", way_out)

    def unlikely_forms(self) -> list[str]:
        """The forms in which every number is a date, if none of them is credible."""
        cells = count_of(self.tally, f"open {BARE_NUMBER}")
        if not cells or cells < count_of(self.tally, "number") or BARE_NUMBER in self.candidates:
            return []
        return [form.name for form in forms.forms_of(BARE_NUMBER) if not self._misses(form.name)]

    def _misses(self, form: str) -> int:
        return count_of(self.tally, f"never {form}")

    def _stated(self, family: str) -> list[str]:
        names = (
            ORDERS if family == DAY_AND_MONTH else [form.name for form in forms.forms_of(family)]
        )
        return [name for name in names if name in (self.date_format, order_in(self.date_format))]

    def _credible(self, family: str) -> list[str]:
        if stated := self._stated(family):
            return stated
        if family == DAY_AND_MONTH:
            return list(ORDERS)
        possible = [form for form in forms.forms_of(family) if self._years(form)]
        credible = [form.name for form in possible if self._is_credible(form)]
        return credible or [form.name for form in possible if form.name in self.remembered]

    def _years(self, form: Form) -> dict[int, int]:
        """How many of the dates lie in each year, if they are read in this form."""
        counts = starting_with(self.tally, f"year {form.name} ")
        return {int(year): seen.cells for year, seen in counts.items()}

    def _is_credible(self, form: Form) -> bool:
        if f"whole {form.name}" not in self.tally and form.name not in self.remembered:
            return False
        if form.family != BARE_NUMBER:
            return True
        numbers = self.tally[f"open {BARE_NUMBER}"]
        years = self._years(form)
        # A counter from 100101 to 100599 would be 500 numbers, and a century of days.
        whole_years = len(years) - 2
        if whole_years * _A_YEAR[form.period] > numbers.high - numbers.low:
            return False
        era = self._era(form)
        return 2 * sum(cells for year, cells in years.items() if year in era) > numbers.cells

    def _era(self, form: Form) -> range:
        """The years in which most of a column's dates must lie."""
        if form.since is None:
            return MODERN_YEARS
        if form.name == forms.SPREADSHEET and (self.certain or self.named):
            return range(form.since, 2100)
        if self.certain:
            return range(form.since, next_year() + YEARS_AHEAD)
        return range(RECENT, next_year() + 1)

    def _likeliest(self, candidates: list[Form]) -> str | None:
        """The form whose years hold the fewest possible dates, if that is beyond chance.

        Each distinct date is as many times likelier as there are fewer to draw from.
        """
        best, second, *_ = sorted(candidates, key=self._possible_dates)
        ratio = self._possible_dates(second) / self._possible_dates(best)
        draws = min(sum(self._years(best).values()), self._possible_dates(best))
        return best.name if ratio > 2 and draws * log(ratio) > log(DECISIVE_ODDS) else None

    def _possible_dates(self, form: Form) -> int:
        only_firsts = form.period is None and f"mid-month {form.name}" not in self.tally
        return len(self._years(form)) * _A_YEAR["month" if only_firsts else form.period]
