"""One subject's reasons and adjustment grid as cells of text, for the terminal and for the appeal sheet alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ridgepole.features.columns.coordinates import MILE
from ridgepole.report.text.layout import cell
from ridgepole.tables import match_key
from ridgepole.tables.values.columns import cell_text
from ridgepole.tables.words import counted
from ridgepole.valuation.comparables.approach import Comparable
from ridgepole.valuation.explanation import Explanation

MOST_FEATURES = 6  # that have a line of the grid, besides time and location


@dataclass(frozen=True)
class Amounts:
    """Writes a subject's amounts to the same number of places, so that they can be added up by hand."""

    places: int | None  # None for those too large or small to write out

    @staticmethod
    def of(row: Mapping[str, Any]) -> "Amounts":
        size = max(abs(row["baseline"]), abs(row["prediction"] or 0))
        places = max(3 - math.floor(math.log10(size)), 0) if 0 < size < math.inf else 0
        return Amounts(places if places < 10 and size < 1e13 else None)

    def __call__(self, value: float | None, sign: str = "") -> str:
        if value is None or math.isnan(value):
            return "none"
        return format(value, f"{sign}.4g" if self.places is None else f"{sign}z,.{self.places}f")

    def steps(self, start: float, steps: Sequence[float], end: float | None) -> list[str]:
        """From `start` to `end` as those are written: what rounding loses goes to the steps that it cost most."""
        if self.places is None or end is None or not steps or not math.isfinite(sum(steps) + end):
            return [self(step, "+") for step in steps]
        unit = 10**self.places
        whole = [round(step * unit) for step in steps]
        lost = round(round(end, self.places) * unit) - round(round(start, self.places) * unit) - sum(whole)
        way = 1 if lost > 0 else -1
        turns = sorted(range(len(steps)), key=lambda j: (not steps[j], way * (whole[j] - steps[j] * unit)))
        for j in turns[: abs(lost)]:
            whole[j] += way
        return [self(count / unit, "+") if count else "0" for count in whole]


class Line(NamedTuple):
    name: str
    subject: str
    values: Sequence[str]  # one for each comparable, or none; likewise
    adjustments: Sequence[str] = ()
    total: bool = False


def reasons(row: Mapping[str, Any], typical: Mapping[str, Any], most: int) -> list[list[str]]:
    """From the typical row to the prediction: a column, its value, its typical value, and what it adds."""
    amount, shares = Amounts.of(row), [(name, share) for name, share in row["contributions"].items() if share]
    shown = shares[: most + (len(shares) == most + 1)]
    lines = [[name, cell(row["values"][name]), cell(typical[name])] for name, _ in shown]
    added = [share for _, share in shown]
    if rest := shares[len(shown) :]:
        lines.append([f"{len(rest)} other columns", "", ""])
        added.append(sum(share for _, share in rest))
    written = amount.steps(row["baseline"], added, row["prediction"])
    return [
        ["A typical row", "", "", amount(row["baseline"])],
        *([*line, step] for line, step in zip(lines, written, strict=True)),
        ["Prediction", "", "", amount(row["prediction"])],
    ]


def identifiers(found: Explanation, at: int) -> dict[str, str]:
    """A subject's labels: its address, then its numbers, then its neighbourhoods."""
    labels, cells = found.subjects.labels, found.subjects.cells
    order = sorted(labels, key=lambda name: ("address", "parcel", "id", "deal", "area").index(labels[name]))
    return {name: text for name in order if (text := _label(cells[name][at]))}


def _label(value: Any) -> str:
    return "" if value is None else " ".join(cell_text(value).split())


def adjustment_grid(found: Explanation, at: int, row: Mapping[str, Any]) -> list[Line]:
    """No lines if the subject has no comparables."""
    if not (found.sales and found.comparisons and (sales := found.comparisons[at].comparables)):
        return []
    amount, table, first = Amounts.of(row), found.sales, sales[0]
    theirs = [sale.others | sale.values for sale in sales]
    own = {match_key(column.name): column[at] for column in found.subjects.cells}
    own |= {match_key(name): value for name, value in row["values"].items()}

    def line(name: str, write: Any) -> Line:
        return Line(name, write(own.get(match_key(name))), [write(cells[name]) for cells in theirs])

    # The parts of an address that vary most say most, and one number is enough.
    register = table.register
    address = [name for name in register.named("address") if name not in register.schema.numbers]
    address.sort(key=lambda name: -len(register.codes[name].known))
    lines = [line(name, _label) for name in [*address[:2], *register.ids[:1]][:2]]
    lines = [line for line in lines if any(line.values)]
    lines.append(Line("Sale price" if table.relative else register.schema.target, "", [amount(s.price) for s in sales]))

    names, adjusted = list(first.adjustments), list[Line]()
    if table.dated:
        adjusted.append(Line("Date of sale", row["valuation_date"] or "", [sale.date or "" for sale in sales]))
    if first.distance_unit == "km" and table.located:
        adjusted.append(Line("Location", "", [_distance(sale.distance) for sale in sales]))
    shown = len(adjusted) + MOST_FEATURES + (len(names) == len(adjusted) + MOST_FEATURES + 1)
    adjusted += [line(name, cell) for name in names[len(adjusted) : shown]]
    adjusted += [Line(counted(len(rest), "other column"), "", ())] if (rest := names[shown:]) else []
    steps = []
    for sale in sales:
        added = list(sale.adjustments.values())
        added = added[:shown] + ([sum(added[shown:])] if rest else [])
        steps.append(amount.steps(sale.price, added, sale.adjusted_price))
    lines += [line._replace(adjustments=own) for line, own in zip(adjusted, zip(*steps, strict=True), strict=True)]

    def share(sale: Comparable, value: float, sign: str = "") -> str:
        return f"{value / sale.price:{sign}z.1%}" if table.relative else amount(value, sign)

    return [
        *lines,
        Line(
            "Adjusted price" if table.relative else "Adjusted", "", [amount(s.adjusted_price) for s in sales], (), True
        ),
        Line("Net adjustment", "", [share(sale, sale.net_adjustment, "+") for sale in sales]),
        Line("Gross adjustment", "", [share(sale, sale.gross_adjustment) for sale in sales]),
        Line("Weight", "", [f"{sale.weight:.0%}" for sale in sales]),
    ]


def _distance(km: float | None) -> str:
    if km is None:
        return "not known"
    places = 2 if km < 10 else 0
    return f"{km:,.{places}f} km, {km / MILE:,.{places}f} mi"
