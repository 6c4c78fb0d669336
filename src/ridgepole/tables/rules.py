"""One rule for each column, decided from the tally of all its cells."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ridgepole.tables.dates import MONTHLY, ORDERS, latest_short_year, needs_stating, order_in
from ridgepole.tables.numbers import KNOWN_UNIT
from ridgepole.tables.options import Convention, Kind, ReadOptions
from ridgepole.tables.survey import Rule, Seen, Tally
from ridgepole.tables.words import counted, quoted

RARE = 0.05  # odd cells below this share are slips; above it they may be what the column holds
MANY_WORDS = 0.25  # of the cells: more "Studio" or "on request" than this are part of what a column says
MANY_MIXED = 10  # cells such as "2100 - 2850", whose numbers are worth reading however long the column is
FEWEST_TO_REFUSE = 5  # cells; one row to predict may well hold a word and no number
_NONE = Seen(0)


class Ambiguity(Exception):
    """A cell that stops a column from being read. The caller knows where its row is."""

    def __init__(self, seen: Seen, problem: str) -> None:
        self.row = seen.row
        self.problem = f"{quoted(seen.text)} {problem}"


def proven_marks(tally: Tally) -> list[str]:
    return [mark for mark in ".," if f"decimal {mark}" in tally]


def possible_orders(tally: Tally) -> list[str]:
    """Those in which every date of the column exists."""
    return [order for order in list(ORDERS)[: 4 if "compact" in tally else 2] if f"never {order}" not in tally]


def _only(values: Iterable[str]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


@dataclass(frozen=True)
class Locale:
    """What the table as a whole suggests for a cell that can be read in several ways."""

    options: ReadOptions
    sep: str | None  # of a text file
    marks: Mapping[str, str]  # of the columns that prove theirs
    orders: Mapping[str, str]

    @classmethod
    def of(cls, tallies: Mapping[str, Tally], options: ReadOptions, sep: str | None) -> "Locale":
        marks = {n: mark for n, t in tallies.items() if "word" not in t and (mark := _only(proven_marks(t)))}
        orders = {n: order for n, t in tallies.items() if "compact" not in t and (order := _only(possible_orders(t)))}
        return cls(options, sep, marks, orders)

    def remembered_mark(self, name: str) -> str | None:
        mark = self._trained_marks(name)
        return None if mark == "." and self.sep == ";" and not self.options.convention.semicolons else mark

    @cached_property
    def _trained_marks(self) -> Callable[[str], str | None]:
        return _remembered(self.options.convention.decimals, self.marks)

    @cached_property
    def remembered_order(self) -> Callable[[str], str | None]:
        return _remembered(self.options.convention.orders, self.orders)


def _remembered(trained: Mapping[str, str], proven: Mapping[str, str]) -> Callable[[str], str | None]:
    """A column's way in training, or else that table's; unless these rows show that they are written otherwise."""
    usual = _only(trained.values())
    alike = all(trained.get(other, usual) in (way, None) for other, way in proven.items())
    return lambda name: trained.get(name, usual) if alike else None


def convention_of(
    rules: Mapping[str, Rule], tallies: Mapping[str, Tally], options: ReadOptions, sep: str | None, encoding: str | None
) -> Convention:
    stated, pattern = order_in(options.date_format), options.date_format
    decimals, orders = {}, {}
    for name, rule in rules.items():
        traits = tallies[name].keys()
        if rule.kind == "number" and (options.decimal or any(t.startswith(("decimal ", "doubtful ")) for t in traits)):
            decimals[name] = rule.decimal if traits - {"number", "fraction"} else options.decimal or "."
        elif rule.kind == "date" and (stated or _has_orders(tallies[name])):
            orders[name] = stated or rule.order
    if any("compact" in tallies[name] for name in orders) and (order := _only(orders.values())):
        pattern = pattern or ORDERS[order]  # or else one that lost its leading zero would be a day number
    return Convention(decimals, orders, pattern if pattern and needs_stating(pattern) else None, encoding, sep == ";")


def _has_orders(tally: Tally) -> bool:
    return any(trait.startswith(("never ", "any order")) for trait in tally)


@dataclass
class TypeInference:
    """Decides one column, and notes what it assumed."""

    name: str
    tally: Tally
    forced: Kind | None
    locale: Locale
    notes: list[str] = field(default_factory=list)
    strays: Seen | None = None  # cells that are not of the column's kind, and so are gaps

    def rule(self) -> Rule:
        if self.tally.keys() <= {"number", "fraction"} and self.forced in (None, "number"):
            return Rule("number")
        if (far := self.tally.get("far date")) and ("date" in self.tally or "word" not in self.tally):
            raise Ambiguity(far, f"is outside the years 1 to 9999.{self._way_out()}")
        kind = self.forced or self._kind()
        if kind == "text":
            return Rule("text", truth=self.tally.keys() - {"missing"} == {"truth"})
        rule = self._dates() if kind == "date" else self._numbers()
        if missing := self.tally.get("missing"):
            self._note(f"{counted(missing.cells, 'cell')} such as {quoted(missing.text)} read as missing")
        return rule

    def _count(self, *traits: str) -> int:
        return sum(self.tally.get(trait, _NONE).cells for trait in traits)

    def _family(self, family: str) -> list[tuple[str, Seen]]:
        """The units or the currencies, the commonest first."""
        found = [(key.split(" ", 1)[1], seen) for key, seen in self.tally.items() if key.startswith(family)]
        return sorted(found, key=lambda pair: (-pair[1].cells, pair[1].row))

    def _first(self, *traits: str) -> Seen | None:
        return min((self.tally[t] for t in traits if t in self.tally), key=lambda s: s.row, default=None)

    def _note(self, text: str) -> None:
        self.notes.append(f"Column {quoted(self.name)}: {text}.")

    def _way_out(self) -> str:
        if self.forced:
            return "\nFix the cell, or leave it empty."
        name = self.name if self.name.isidentifier() else f'"{self.name}"'
        return f"\nFix the cell, or pass --categorical {name} or --drop {name}."

    def _as_gaps(self, seen: Seen, noun: str, good: int, bad: int) -> None:
        if bad > good and (bad >= FEWEST_TO_REFUSE or not self.forced):
            raise self._stray(seen, noun, good, bad)
        self.strays = seen._replace(cells=bad)
        self._note(f"{counted(bad, 'cell')} such as {quoted(seen.text)} read as missing, not being a {noun}")

    def _stray(self, seen: Seen, noun: str, good: int, bad: int) -> Ambiguity:
        others = "the other" if bad == 1 else "another"
        though = f", though {others} {good:,} values are" if good > 1 else ""
        return Ambiguity(seen, f"is not a {noun}{though}.{self._way_out()}")

    def _kind(self) -> Kind:
        numbers, words = self._count("number", "infinite"), self._count("word", "truth")
        dates, others = self._count("date"), self._count("not date")
        if dates and dates >= numbers + words - dates and (words or dates >= numbers):
            codes = self._count("code") and others > 1 and others > RARE * dates and dates < 4 * others
            if dates > others and not codes:
                return "date"
        if not numbers:
            return "text" if self.tally else "number"
        whole = "fraction" not in self.tally
        if whole and (code := self._first("zero-led", "huge")):
            self._note(f"read as text, because {quoted(code.text)} looks like a code")
            return "text"
        units = self._family("unit ")
        if units and units[0][1].cells > self._count("bare") and not KNOWN_UNIT.fullmatch(units[0][0]):
            odd = numbers + words - units[0][1].cells  # "2 Story" beside "Split" is a category
            return "text" if odd > RARE * numbers else "number"
        codes = whole and words > 1 and words > RARE * numbers and 2 * self._count("code") >= words
        digits = self._count("digits", f"unit {self._stray_unit()}")
        mixed = (
            digits >= MANY_MIXED or digits > max(1, RARE * numbers) or words > max(1, MANY_WORDS * (numbers + words))
        )
        if words >= numbers or codes or mixed or len(units) > 1:
            self._note(f"read as text, though it holds {counted(numbers, 'number')}")
            return "text"
        return "number"

    def _stray_unit(self) -> str:
        """A word that follows a few of the numbers, and is no known unit."""
        units = [unit for unit, seen in self._family("unit ") if self._count("number") > 2 * seen.cells]
        return units[0] if units and not KNOWN_UNIT.fullmatch(units[0]) and units[0] != "‰" else ""

    def _numbers(self) -> Rule:
        if infinite := self.tally.get("infinite"):
            raise Ambiguity(
                infinite, "is infinite, and a model needs finite numbers.\nFix the cell, or leave it empty."
            )
        stray_unit = self._stray_unit()
        strays = ("word", f"unit {stray_unit}") if self.forced else ("word", f"unit {stray_unit}", "truth")
        if word := self._first(*strays):
            self._as_gaps(word, "number", self._count("number"), self._count(*strays))
        for family in ("unit", "currency"):
            found = self._family(family + " ")
            if len(found) > 1:
                problem = f"has another {family} than {quoted(found[0][1].text)}."
                raise Ambiguity(found[1][1], problem + self._way_out())
        for unit, seen in self._family("unit "):
            if unit == stray_unit:
                continue
            if unit in "%‰k" and "bare" in self.tally:
                raise Ambiguity(
                    seen, f"may be on another scale than {quoted(self.tally['bare'].text)}.{self._way_out()}"
                )
            fate = "read as a fraction of 1" if unit in "%‰" else "read without its unit"
            self._note(f"a value such as {quoted(seen.text)} is {fate}")
        for _, seen in self._family("currency "):
            self._note(f"a value such as {quoted(seen.text)} is read without its currency")
        if scaled := self.tally.get("scaled"):
            self._note(f"a value such as {quoted(scaled.text)} is multiplied out")
        return Rule("number", decimal=self._decimal(), stray_unit=stray_unit)

    def _decimal(self) -> str:
        stated = self.locale.options.decimal
        proven = proven_marks(self.tally)
        if stated and proven and stated not in proven:
            self._note(f'its values show that "{proven[0]}" is its decimal mark, whatever --decimal says')
        if len(proven) == 2:
            point, comma = self.tally["decimal ."], self.tally["decimal ,"]
            odd, mark = (point, "comma") if point.text and point.cells < comma.cells else (comma, "point")
            raise Ambiguity(odd, f"does not fit the decimal {mark} of other values.{self._way_out()}")
        doubtful = self._first("doubtful ,", "doubtful .")
        if stated or proven or not doubtful:
            return proven[0] if proven else stated or "."
        usual = self.locale.remembered_mark(self.name) or self._habitual_decimal()
        if usual is None:
            raise Ambiguity(
                doubtful,
                'may have a decimal mark or a thousands mark.\nPass --decimal "." or --decimal "," to say '
                "which is the decimal mark.",
            )
        if usual == "," or "doubtful ," in self.tally:
            self._note(f'{quoted(doubtful.text)} is read with "{usual}" as the decimal mark')
        return usual

    def _habitual_decimal(self) -> str | None:
        """The decimal mark of a column whose every mark has three digits after it."""
        marks, sep = set(self.locale.marks.values()), self.locale.sep
        commas, points = "doubtful ," in self.tally, "doubtful ." in self.tally
        if len(marks) == 1:
            return next(iter(marks))
        if sep == ";":
            return "," if not points and not marks else None
        currencies = [currency for currency, _ in self._family("currency ")]
        dollars = any(currency in "$£¥" for currency in currencies)
        if not commas:
            return "." if dollars or not currencies else None
        return "." if not marks and not points and (sep == "," or dollars) else None

    def _dates(self) -> Rule:
        wrong = self.tally.get("not date")
        if "date" not in self.tally:
            wrong = self._first("word", "number", "truth", "infinite")
        if wrong:
            misspelt = self._first("misspelt date") if "not date" in self.tally else self._first("number", "digits")
            if misspelt:  # it may show that the others are misread
                raise self._stray(misspelt, "date", self._count("date"), misspelt.cells)
            self._as_gaps(wrong, "date", self._count("date"), wrong.cells)
        if "offset" in self.tally:
            self._note("times with an offset are read in UTC")
        if serial := self.tally.get("serial"):
            self._note(f"a value such as {quoted(serial.text)} is read as a spreadsheet's day number")
        if "compact" in self.tally and serial and not self.locale.options.date_format:
            raise Ambiguity(serial, "may be a day number, or six digits less a leading zero.\nPass --date-format.")
        if short := self.tally.get("short year"):
            last = latest_short_year()
            self._note(f"a year of two digits, as in {quoted(short.text)}, is read as {last - 99} to {last}")
        return Rule("date", order=self._order())

    def _order(self) -> str:
        orders, doubtful = possible_orders(self.tally), self.tally.get("any order")
        if not orders:
            odd, usual, *_ = sorted(seen for trait, seen in self.tally.items() if trait.startswith("never "))
            raise Ambiguity(odd, f"has its day and month in another order than {quoted(usual.text)}.\nFix the cell.")
        if len(orders) == 1 or not doubtful:
            return orders[0]
        if (order := self.locale.remembered_order(self.name)) in orders:
            return str(order)
        if "compact" in self.tally:  # days that are taken for years spread over decades
            years = {order: sum(trait.endswith(f" if {order}") for trait in self.tally) for order in orders}
            order, next_best = sorted(orders, key=years.__getitem__)[:2]
            monthly = MONTHLY in orders and self._count("date") >= 12  # other dates would not all fit that
            if monthly or 2 * years[order] < years[next_best]:
                order = MONTHLY if monthly else order
                self._note(f"a date such as {quoted(doubtful.text)} is read {order}")
                return order
            formats = [ORDERS[order] for order in orders]
        elif order := _only(self.locale.orders.values()):
            self._note(f"dates are read {order}, as in the table's other dates")
            return order
        else:
            formats = [f.replace("/", "/" if "/" in doubtful.text else "-") for f in ("%d/%m/%Y", "%m/%d/%Y")]
        ways = " or ".join(f"--date-format {pattern}" for pattern in formats)
        raise Ambiguity(doubtful, f"may have the day or the month first.\nPass {ways}.")


def same_reading(one: Rule, other: Rule, tally: Tally) -> bool:
    """Whether two rules give the same values for cells with this tally."""
    doubtful = "doubtful ," in tally or "doubtful ." in tally
    return (
        (one.kind, one.truth) == (other.kind, other.truth)
        and all(one.stray_unit == other.stray_unit or f"unit {rule.stray_unit}" not in tally for rule in (one, other))
        and (one.decimal == other.decimal or not doubtful)
        and (one.order == other.order or not _has_orders(tally))
    )
