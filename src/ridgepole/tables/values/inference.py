"""One rule for each column, decided from the tally of all its cells."""

from ridgepole.errors import Message, Option, Part, Remedy
from ridgepole.tables.dates import forms
from ridgepole.tables.dates.choice import FormChoice, period_of
from ridgepole.tables.dates.patterns import next_year
from ridgepole.tables.options import Kind, Wanted
from ridgepole.tables.tally import Ambiguity, Seen, Tally, count_of, first_of, starting_with
from ridgepole.tables.values.habits import Habits, only, proven_marks
from ridgepole.tables.values.numbers import KNOWN_UNIT
from ridgepole.tables.values.rule import DOUBTFUL_MARKS, Rule
from ridgepole.tables.values.survey import is_date_name
from ridgepole.tables.words import counted, quoted

RARE = 0.05  # odd cells below this share are slips; above it they may be what the column holds
MANY_WORDS = 0.25  # of the cells: more "Studio" than this are part of what a column says
MANY_MIXED = 10  # cells such as "2100 - 2850", which are worth reading however long the column is
FEWEST_TO_REFUSE = 5  # cells; one row to predict may well hold a word and no number

_FORCED: dict[Wanted, Kind] = {
    "number": "number",
    "time part": "number",
    "date": "date",
    "text": "text",
}
_LEAVE_EMPTY = "\nFix the cell, or leave it empty."


class TypeInference:
    """Decides one column, and notes what it assumed."""

    def __init__(self, name: str, tally: Tally, wanted: Wanted, habits: Habits) -> None:
        self.name = name
        self.tally = tally
        self.wanted = wanted
        self.forced = _FORCED.get(wanted)
        self.habits = habits
        self.notes: list[str] = []
        self.strays: Seen | None = None  # cells that are not of the column's kind, and so are gaps

    def rule(self) -> Rule:
        if self.tally.keys() <= {"number", "fraction"} and self.forced in (None, "number"):
            return Rule("number")
        choice = FormChoice(
            self.tally,
            self.habits.options.date_format,
            self.habits.remembered_forms(self.name),
            certain=self.wanted == "date",
            named=is_date_name(self.name),
            is_time=self.wanted == "time",
        )
        self.tally = choice.settled_tally()
        far = self.tally.get("far date")
        if far and ("date" in self.tally or "word" not in self.tally):
            raise Ambiguity(far, "is outside the years 1 to 9999.", self._way_out())
        kind = self.forced or self._kind()
        if kind == "text":
            return Rule("text", truth=self._holds_only_truth())
        rule = self._dates(choice) if kind == "date" else self._numbers()
        if self.wanted == "time" and (unlikely := choice.unlikely_forms()):
            way_out = Remedy("; if they are dates, pass ", Option("date_format", choices=unlikely))
            self._note("read as plain numbers, since they would be unlikely dates", way_out)
        if missing := self.tally.get("missing"):
            self._note(f"{_cells_such_as(missing)} read as missing")
        return rule

    # The column's kind

    def _kind(self) -> Kind:
        if self._holds_dates():
            return "date"
        numbers = self._count("number", "infinite")
        if not numbers:
            return "text" if self.tally else "number"
        signs_of_codes = ("huge",) if self.wanted == "time" else ("zero-led", "huge")
        if "fraction" not in self.tally and (code := self._first(*signs_of_codes)):
            self._note(f"read as text, because {quoted(code.text)} looks like a code")
            return "text"
        words = self._count("word", "truth")
        units = starting_with(self.tally, "unit ")
        unit, commonest = next(iter(units.items()), ("", Seen(0)))
        if commonest.cells > self._count("bare") and not KNOWN_UNIT.fullmatch(unit):
            odd = numbers + words - commonest.cells  # "2 Story" beside "Split" is a category
            return "text" if odd > RARE * numbers else "number"
        if len(units) > 1 or self._words_are_data(numbers, words):
            self._note(f"read as text, though it holds {counted(numbers, 'number')}")
            return "text"
        return "number"

    def _holds_dates(self) -> bool:
        dates = self._count("date")
        others = self._count("not date")
        misspelt = self._count("misspelt date")
        if dates and self._holds_fractions():
            return False
        if self.wanted == "time":
            return dates > misspelt
        if "word" not in self.tally and misspelt:  # numbers are dates only if they all can be
            return False
        has_codes = "code" in self.tally and others > max(1, RARE * dates) and dates < 4 * others
        return dates > others and not has_codes

    def _holds_fractions(self) -> bool:
        """Whether most cells are like 44.474, with a decimal mark and so no day's number."""
        if 2 * self._count(*DOUBTFUL_MARKS) <= self._count("date"):
            return False
        shown = only(proven_marks(self.tally)) or self.habits.options.decimal
        return f"doubtful {shown or self._habitual_decimal()}" in self.tally

    def _holds_only_truth(self) -> bool:
        return self._count("truth") > 0 and not self._count("number", "word", "infinite")

    def _words_are_data(self, numbers: int, words: int) -> bool:
        """Whether the cells that are no numbers are too many, or too regular, to be slips."""
        are_codes = (
            "fraction" not in self.tally
            and words > max(1, RARE * numbers)
            and 2 * self._count("code") >= words
        )
        with_digits = self._count("digits", f"unit {self._stray_unit()}")
        are_mixed = with_digits >= MANY_MIXED or with_digits > max(1, RARE * numbers)
        are_many = words >= numbers or words > max(1, MANY_WORDS * (numbers + words))
        return are_codes or are_mixed or are_many

    def _stray_unit(self) -> str:
        """A word that follows a few of the numbers, and is no known unit."""
        units = starting_with(self.tally, "unit ")
        rare = (unit for unit, seen in units.items() if self._count("number") > 2 * seen.cells)
        unit = next(rare, "")
        return "" if KNOWN_UNIT.fullmatch(unit) or unit == "‰" else unit

    # Numbers

    def _numbers(self) -> Rule:
        if infinite := self.tally.get("infinite"):
            raise Ambiguity(
                infinite, "is infinite, and a model needs finite numbers.", _LEAVE_EMPTY
            )
        stray_unit = self._stray_unit()
        strays = ["word", f"unit {stray_unit}"]
        if not self.forced:
            strays.append("truth")
        if word := self._first(*strays):
            self._as_gaps(word._replace(cells=self._count(*strays)), "number")
        self._check_units(stray_unit)
        names = tuple(form for form in (forms.MONTH_NAME, forms.QUARTER_NAME) if form in self.tally)
        for form in names:
            self._note(f"a {form} such as {quoted(self.tally[form].text)} is read as its number")
        return Rule("number", self._decimal(), names, stray_unit=stray_unit)

    def _check_units(self, stray_unit: str) -> None:
        """A column has one unit and one currency. Note what becomes of them."""
        for noun in ("unit", "currency"):
            found = list(starting_with(self.tally, f"{noun} ").values())
            if len(found) > 1:
                problem = f"has another {noun} than {quoted(found[0].text)}."
                raise Ambiguity(found[1], problem, self._way_out())
        for unit, seen in starting_with(self.tally, "unit ").items():
            if unit == stray_unit:
                continue
            if unit in "%‰k" and "bare" in self.tally:
                problem = f"may be on another scale than {quoted(self.tally['bare'].text)}."
                raise Ambiguity(seen, problem, self._way_out())
            fate = "read as a fraction of 1" if unit in "%‰" else "read without its unit"
            self._note_value(seen, fate)
        for seen in starting_with(self.tally, "currency ").values():
            self._note_value(seen, "read without its currency")
        if scaled := self.tally.get("scaled"):
            self._note_value(scaled, "multiplied out")

    def _decimal(self) -> str:
        stated = self.habits.options.decimal
        proven = proven_marks(self.tally)
        if stated and proven and stated not in proven:
            overruled = Remedy(", whatever ", Option("decimal"), " says")
            self._note(f'its values show that "{proven[0]}" is its decimal mark', overruled)
        if len(proven) == 2:
            raise self._two_marks()
        if proven:
            return proven[0]
        doubtful = self._first(*DOUBTFUL_MARKS)
        if stated or not doubtful:
            return stated or "."
        usual = self.habits.remembered_mark(self.name) or self._habitual_decimal()
        if usual is None:
            marks = Option("decimal", choices=(".", ","))
            way_out = Remedy("\nPass ", marks, " to say which is the decimal mark.")
            raise Ambiguity(doubtful, "may have a decimal mark or a thousands mark.", way_out)
        if usual == "," or "doubtful ," in self.tally:
            self._note(f'{quoted(doubtful.text)} is read with "{usual}" as the decimal mark')
        return usual

    def _two_marks(self) -> Ambiguity:
        point = self.tally["decimal ."]
        comma = self.tally["decimal ,"]
        point_is_odd = point.text and point.cells < comma.cells
        odd, usual = (point, "comma") if point_is_odd else (comma, "point")
        return Ambiguity(odd, f"does not fit the decimal {usual} of other values.", self._way_out())

    def _habitual_decimal(self) -> str | None:
        """The decimal mark of a column whose every mark has three digits after it."""
        marks = self.habits.marks.values()
        if mark := only(marks):
            return mark
        only_commas = not marks and "doubtful ." not in self.tally
        if self.habits.sep == ";":
            return "," if only_commas else None
        currencies = starting_with(self.tally, "currency ")
        dollars = any(currency in "$£¥" for currency in currencies)
        if "doubtful ," not in self.tally:
            return "." if dollars or not currencies else None
        return "." if only_commas and (self.habits.sep == "," or dollars) else None

    # Dates

    def _dates(self, choice: FormChoice) -> Rule:
        if misspelt := self.tally.get("misspelt date"):  # it may show that the others are misread
            raise self._stray(misspelt, "date")
        if self._holds_fractions() and not choice.remembered:
            raise Ambiguity(self.tally["number"], "is not a date.", self._way_out())
        if others := self.tally.get("not date"):
            self._as_gaps(others, "date")
        choice.check_year_is_last()
        chosen = tuple(self._form(choice, family) for family in choice.candidates)
        if "offset" in self.tally:
            self._note("times with an offset are read in UTC")
        if short := self.tally.get("short year"):
            century = f"{next_year() - 99} to {next_year()}"
            self._note(f"a year of two digits, as in {quoted(short.text)}, is read as {century}")
        period = period_of(self.tally, chosen)
        if period not in (None, "month"):
            self._note(f"each {period} is dated at its middle")
        return Rule("date", forms=chosen)

    def _form(self, choice: FormChoice, family: str) -> str:
        form = choice.choose(family)
        if form is None and family == forms.DAY_AND_MONTH:
            form = only(self.habits.orders.values())
            if form:
                self._note(f"dates are read {form}, as in the table's other dates")
        if form is None:
            raise choice.question(family)
        if form not in (*forms.ORDERS, forms.YEAR_MONTH):
            self._note_value(self.tally[f"open {family}"], f"read as {forms.FORMS[form].meaning}")
        return form

    # Cells that do not fit

    def _as_gaps(self, strays: Seen, kind: Kind) -> None:
        outnumber = strays.cells > self._count(kind)
        if outnumber and (strays.cells >= FEWEST_TO_REFUSE or not self.forced):
            raise self._stray(strays, kind)
        self.strays = strays
        self._note(f"{_cells_such_as(strays)} read as missing, not being a {kind}")

    def _stray(self, strays: Seen, kind: Kind) -> Ambiguity:
        fitting = self._count(kind)
        others = "the other" if strays.cells == 1 else "another"
        though = f", though {others} {fitting:,} values are" if fitting > 1 else ""
        return Ambiguity(strays, f"is not a {kind}{though}.", self._way_out())

    def _way_out(self) -> Part:
        if self.forced:
            return _LEAVE_EMPTY
        if self.wanted == "time":
            if "word" in self.tally:
                return _LEAVE_EMPTY
            numeric = Option("numeric", self.name)
            return Message(
                "\nFix the cell", Remedy(", or pass ", numeric, " if it holds no dates"), "."
            )
        categorical = Option("categorical", self.name)
        drop = Option("drop", self.name)
        return Message("\nFix the cell", Remedy(", or pass ", categorical, " or ", drop), ".")

    def _count(self, *traits: str) -> int:
        return count_of(self.tally, *traits)

    def _first(self, *traits: str) -> Seen | None:
        return first_of(self.tally, *traits)

    def _note(self, *parts: Part) -> None:
        self.notes.append(Message(f"Column {quoted(self.name)}: ", *parts, "."))

    def _note_value(self, seen: Seen, fate: str) -> None:
        self._note(f"a value such as {quoted(seen.text)} is {fate}")


def _cells_such_as(seen: Seen) -> str:
    return f"{counted(seen.cells, 'cell')} such as {quoted(seen.text)}"
