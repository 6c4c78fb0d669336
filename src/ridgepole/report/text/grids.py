"""One subject's reasons and adjustment grid as cells of text, for a terminal or a sheet."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ridgepole.features.columns.clock import PERIOD_MONTHS, Clock
from ridgepole.features.columns.coordinates import MILE
from ridgepole.report.text.layout import cell
from ridgepole.tables import match_key
from ridgepole.tables.values.columns import cell_text
from ridgepole.tables.words import counted
from ridgepole.valuation.comparables.grid import Comparable
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.explanation import Explanation
from ridgepole.valuation.market.periods import short_date

MOST_FEATURES = 6  # that have a line of the grid, besides time and location


@dataclass(frozen=True)
class Amounts:
    """Writes a subject's amounts to the same number of places, so that they add up by hand."""

    places: int | None  # None for those too large or small to write out

    @staticmethod
    def of(row: Mapping[str, Any]) -> "Amounts":
        """Four significant digits of the row's prediction, and at least its whole part."""
        size = max(abs(row["baseline"]), abs(row["prediction"] or 0))
        places = max(3 - math.floor(math.log10(size)), 0) if 0 < size < math.inf else 0
        return Amounts(places if places < 10 and size < 1e13 else None)

    def __call__(self, value: float | None, sign: str = "") -> str:
        if value is None or math.isnan(value):
            return "none"
        return format(value, f"{sign}.4g" if self.places is None else f"{sign}z,.{self.places}f")

    def steps(self, start: float, steps: Sequence[float], end: float | None) -> list[str]:
        """Steps that lead from `start` to `end` even when all are rounded.

        What rounding loses is given back to the steps that it cost most.
        """
        if self.places is None or end is None or not steps or not math.isfinite(sum(steps) + end):
            return [self(step, "+") for step in steps]
        unit = 10**self.places
        rounded = [round(step * unit) for step in steps]
        total = round(round(end, self.places) * unit) - round(round(start, self.places) * unit)
        lost = total - sum(rounded)
        direction = 1 if lost > 0 else -1

        def priority(j: int) -> tuple[bool, float]:  # a step of exactly 0 comes last
            return not steps[j], direction * (rounded[j] - steps[j] * unit)

        for j in sorted(range(len(steps)), key=priority)[: abs(lost)]:
            rounded[j] += direction
        return [self(count / unit, "+") if count else "0" for count in rounded]


class GridLine(NamedTuple):
    """One line of an adjustment grid. Its values and adjustments have one cell for each sale."""

    name: str
    subject: str
    values: Sequence[str]
    adjustments: Sequence[str] = ()
    total: bool = False


def _shown(count: int, most: int) -> int:
    """How many of some columns get a line. A line for "1 other column" would save no room."""
    return count if count <= most + 1 else most


def _with_rest(amounts: Sequence[float], shown: int) -> list[float]:
    """The first `shown` amounts, and the sum of any others."""
    rest = amounts[shown:]
    return [*amounts[:shown], sum(rest)] if rest else list(amounts)


def reasons(
    row: Mapping[str, Any], typical: Mapping[str, Any], clock: Clock | None, most: int
) -> list[list[str]]:
    """Lines from the typical row to the prediction: a column, its two values, and what it adds."""
    amount = Amounts.of(row)
    shares = {name: share for name, share in row["contributions"].items() if share}
    shown = _shown(len(shares), most)
    names = list(shares)[:shown]
    lines = [
        [name, _value(row["values"], name, clock), _value(typical, name, clock)] for name in names
    ]
    if shown < len(shares):
        lines.append([f"{len(shares) - shown} other columns", "", ""])
    added = _with_rest(list(shares.values()), shown)
    steps = amount.steps(row["baseline"], added, row["prediction"])
    return [
        ["A typical row", "", "", amount(row["baseline"])],
        *([*line, step] for line, step in zip(lines, steps, strict=True)),
        ["Prediction", "", "", amount(row["prediction"])],
    ]


def _value(values: Mapping[str, Any], name: str, clock: Clock | None) -> str:
    """A column's value. A date that stands for a month or a quarter is written as that."""
    value = values[name]
    stands_for_period = clock and clock.is_date and clock.period in PERIOD_MONTHS
    if value and clock and stands_for_period and name in clock.columns:
        return short_date(np.datetime64(value[:10], "D").astype(float), clock.period)
    return cell(value)


def label_text(value: Any) -> str:
    """A cell that names something, on one line and with no separators added to a number."""
    return "" if value is None else " ".join(cell_text(value).split())


def adjustment_grid(explanation: Explanation, at: int, row: Mapping[str, Any]) -> list[GridLine]:
    """The grid of the subject at this place, whose plain values are `row`. It may have no lines."""
    if not (explanation.sales and explanation.comparisons):
        return []
    comparables = explanation.comparisons[at].comparables
    if not comparables:
        return []
    subject = {match_key(column.name): column[at] for column in explanation.subjects.cells}
    subject |= {match_key(name): value for name, value in row["values"].items()}
    writer = _GridWriter(explanation.sales, comparables, subject, Amounts.of(row))
    return [*writer.heading(), *writer.adjustments(row["valuation_date"]), *writer.totals()]


@dataclass(frozen=True)
class _GridWriter:
    """Writes the three parts of one subject's grid."""

    sales: Sales
    comparables: list[Comparable]
    subject: dict[str, Any]  # its cells, by the form in which columns' names match
    amount: Amounts

    def heading(self) -> list[GridLine]:
        """Which sale each comparable is, and its price."""
        register = self.sales.register
        address = [name for name in register.address if name not in register.schema.numbers]
        names = [*address, *self.sales.rows.roles.identifiers[:1]]
        labels = [self._column(name, label_text) for name in names[:2]]
        title = "Sale price" if self.sales.relative else self.sales.schema.target
        prices = self._each(title, lambda sale: self.amount(sale.price))
        return [*(line for line in labels if any(line.values)), prices]

    def adjustments(self, valuation_date: str | None) -> list[GridLine]:
        """Time, location, the columns that matter most, and the rest together."""
        first = self.comparables[0]
        lines = []
        if self.sales.dated:
            dates = self._each("Date of sale", lambda sale: sale.date or "")
            lines.append(dates._replace(subject=valuation_date or ""))
        if self.sales.located and first.distance_unit == "km":
            lines.append(self._each("Location", lambda sale: _distance(sale.distance)))
        columns = list(first.adjustments)[len(lines) :]
        shown = _shown(len(columns), MOST_FEATURES)
        lines += [self._column(name, cell) for name in columns[:shown]]

        by_sale = []
        for sale in self.comparables:
            added = _with_rest(list(sale.adjustments.values()), len(lines))
            by_sale.append(self.amount.steps(sale.price, added, sale.adjusted_price))
        if shown < len(columns):
            lines.append(GridLine(counted(len(columns) - shown, "other column"), "", ()))
        by_line = zip(*by_sale, strict=True)
        return [line._replace(adjustments=own) for line, own in zip(lines, by_line, strict=True)]

    def totals(self) -> list[GridLine]:
        title = "Adjusted price" if self.sales.relative else "Adjusted"
        return [
            self._each(title, lambda sale: self.amount(sale.adjusted_price))._replace(total=True),
            self._each("Net adjustment", lambda sale: self._size(sale, sale.net_adjustment, "+")),
            self._each("Gross adjustment", lambda sale: self._size(sale, sale.gross_adjustment)),
            self._each("Weight", lambda sale: f"{sale.weight:.0%}"),
        ]

    def _each(self, title: str, write: Callable[[Comparable], str]) -> GridLine:
        return GridLine(title, "", [write(sale) for sale in self.comparables])

    def _column(self, name: str, write: Callable[[Any], str]) -> GridLine:
        """One of the table's columns, for the subject and for each comparable."""
        line = self._each(name, lambda sale: write((sale.others | sale.values)[name]))
        return line._replace(subject=write(self.subject.get(match_key(name))))

    def _size(self, sale: Comparable, adjustment: float, sign: str = "") -> str:
        if self.sales.relative:
            return f"{adjustment / sale.price:{sign}z.1%}"
        return self.amount(adjustment, sign)


def _distance(km: float | None) -> str:
    if km is None:
        return "not known"
    places = 2 if km < 10 else 0
    return f"{km:,.{places}f} km, {km / MILE:,.{places}f} mi"
