"""How a table as a whole writes its numbers and dates, and what a model remembers of that."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from ridgepole.tables.dates.choice import fitting_orders, period_of
from ridgepole.tables.dates.forms import ORDERS, pattern_in
from ridgepole.tables.dates.patterns import needs_stating, order_in
from ridgepole.tables.options import Convention, ReadOptions
from ridgepole.tables.tally import Tally
from ridgepole.tables.values.rule import Rule


def proven_marks(tally: Tally) -> list[str]:
    """The decimal marks that some cell can only be read with."""
    return [mark for mark in ".," if f"decimal {mark}" in tally]


def only(values: Iterable[str]) -> str | None:
    """The value that they all are, if there is one."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


@dataclass(frozen=True)
class Habits:
    """What the table suggests for a cell that can be read in several ways."""

    options: ReadOptions
    sep: str | None  # of a text file
    marks: Mapping[str, str]  # of the columns that prove their decimal mark
    orders: Mapping[str, str]  # and of those that prove their order of day and month

    @classmethod
    def of(cls, tallies: Mapping[str, Tally], options: ReadOptions, sep: str | None) -> "Habits":
        marks = {}
        orders = {}
        for name, tally in tallies.items():
            if "word" not in tally and (mark := only(proven_marks(tally))):
                marks[name] = mark
            if order := only(fitting_orders(tally)):
                orders[name] = order
        return cls(options, sep, marks, orders)

    def remembered_mark(self, name: str) -> str | None:
        mark = self._trained_marks.of(name)
        saved_elsewhere = self.sep == ";" and not self.options.convention.semicolons
        return None if mark == "." and saved_elsewhere else mark

    def remembered_forms(self, name: str) -> tuple[str, ...]:
        forms = self.options.convention.forms.get(name, ())
        order = self._trained_orders.of(name)
        return (*forms, order) if order else forms

    @cached_property
    def _trained_marks(self) -> "_TrainingHabit":
        return _TrainingHabit.unless_disproved(self.options.convention.decimals, self.marks)

    @cached_property
    def _trained_orders(self) -> "_TrainingHabit":
        return _TrainingHabit.unless_disproved(self.options.convention.orders, self.orders)


@dataclass(frozen=True)
class _TrainingHabit:
    """One habit of the training table: each column's own, and the one that they all shared."""

    by_column: Mapping[str, str]
    usual: str | None

    @classmethod
    def unless_disproved(
        cls, trained: Mapping[str, str], proven: Mapping[str, str]
    ) -> "_TrainingHabit":
        """It says nothing if the new rows prove that they are written otherwise."""
        habit = cls(trained, only(trained.values()))
        alike = all(habit.of(name) in (way, None) for name, way in proven.items())
        return habit if alike else cls({}, None)

    def of(self, name: str) -> str | None:
        return self.by_column.get(name, self.usual)


def convention_of(
    rules: Mapping[str, Rule],
    tallies: Mapping[str, Tally],
    options: ReadOptions,
    sep: str | None,
    encoding: str | None,
) -> Convention:
    """What a model must remember in order to read a single row as this table was read."""
    stated = pattern_in(options.date_format)
    if stated and not needs_stating(stated):
        stated = None
    convention = Convention(date_format=stated, encoding=encoding, semicolons=sep == ";")
    for name, rule in rules.items():
        if forms := tuple(form for form in rule.forms if form not in ORDERS):
            convention.forms[name] = forms
        if rule.kind == "number" and (mark := _mark_used(rule, tallies[name], options.decimal)):
            convention.decimals[name] = mark
        if rule.kind != "date":
            continue
        if order := order_in(options.date_format) or _order_used(rule):
            convention.orders[name] = order
        if period := period_of(tallies[name], rule.forms):
            convention.periods[name] = period
    return convention


def _mark_used(rule: Rule, tally: Tally, stated: str | None) -> str | None:
    if tally.keys() <= {"number", "fraction"}:  # plain numbers, which were read with no rule
        return stated
    shows_mark = any(trait.startswith(("decimal ", "doubtful ")) for trait in tally)
    return rule.decimal if stated or shows_mark else None


def _order_used(rule: Rule) -> str | None:
    orders = (form if form in ORDERS else order_in(form) for form in rule.forms)
    return next(filter(None, orders), None)
