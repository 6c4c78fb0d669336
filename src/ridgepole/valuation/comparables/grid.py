"""The adjustment grid: each of a subject's comparables, with its price adjusted line by line."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ridgepole.analysis.interpretation.probing import plain_row
from ridgepole.arrays import Array
from ridgepole.features.columns.clock import YEAR
from ridgepole.valuation.comparables.adjustments import (
    Differences,
    LocalSales,
    as_amounts,
    differences,
)
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.comparables.selection import Selection, Subject
from ridgepole.valuation.comparables.traits import Traits

FALLOFF = 4.0  # the last of the sales that rates are fitted to weighs 1 / (1 + this) of the first
# A comparable's weight is the inverse square of its gross adjustment plus this slack.
SLACK = 0.5  # standard deviations of the target
AT_LARGE = 0.25  # of a column's effect on all prices, which counts towards its place in the grid
LARGEST_LOGARITHM = 5.0  # of any one adjustment, however unusual the subject


@dataclass(frozen=True)
class Comparable:
    """A sale, adjusted to a subject."""

    row: int  # in its own table, from 1
    price: float
    adjusted_price: float  # `price` and all its adjustments
    # On the ground, in "km". Without coordinates it is the root sum of squares of the adjustments,
    # and its unit is the target's name.
    distance: float | None
    distance_unit: str
    date: str | None
    # In the target's units: for time, for location, and then by what matters most.
    adjustments: dict[str, float]
    net_adjustment: float  # their sum
    gross_adjustment: float  # the sum of their sizes
    weight: float  # its share in the indicated value
    values: dict[str, Any]  # of the model's columns
    others: dict[str, Any]  # the table's other cells, such as an address


class AdjustmentGrid(NamedTuple):
    """A subject's comparables, and what is known of the sales around it."""

    comparables: list[Comparable]
    scatter: float  # of those sales around their values, in the target's standard deviations
    offsets: Array  # (comparables, 2) km east and north of the subject; NaN where unknown


def adjust(sales: Sales, subject: Subject, selection: Selection) -> AdjustmentGrid:
    """Adjust the selected comparables to the subject, and weigh them."""
    if not selection.count:
        return AdjustmentGrid([], 0.0, np.empty((0, 2)))
    local = _local_sales(sales, subject, selection)
    found = differences(local, sales.similarity)
    columns, by_column = _by_column(sales, subject, found)
    standardised = np.column_stack([found.time, found.location, by_column])
    weights = 1 / (SLACK + abs(standardised).sum(axis=1)) ** 2
    weights /= weights.sum()

    rows = sales.rows
    prices = rows.prices[selection.comparables]
    amounts = standardised * sales.spread
    if sales.relative:
        amounts = as_amounts(prices, np.clip(amounts, -LARGEST_LOGARITHM, LARGEST_LOGARITHM))
    around = local.offsets[1 : 1 + selection.count]
    distances = np.hypot(*around.T) if subject.located else np.sqrt((amounts**2).sum(axis=1))

    # Each line of the grid is named for the columns that it adjusts for. Any other is left out.
    clock = rows.roles.time
    coordinates = rows.roles.coordinates
    time_line = clock.columns[0] if clock and sales.dated else None
    location_line = ", ".join(coordinates.columns) if coordinates and subject.located else None
    lines = [time_line, location_line, *columns]
    comparables = [
        Comparable(
            row=int(sales.positions[sale]) + 1,
            price=float(prices[at]),
            adjusted_price=float(prices[at] + amounts[at].sum()),
            distance=None if np.isnan(distances[at]) else float(distances[at]),
            distance_unit="km" if subject.located else sales.schema.target,
            date=rows.date(rows.days[sale]),
            adjustments={
                line: amount
                for line, amount in zip(lines, amounts[at].tolist(), strict=True)
                if line is not None
            },
            net_adjustment=float(amounts[at].sum()),
            gross_adjustment=float(abs(amounts[at]).sum()),
            weight=float(weights[at]),
            values=plain_row(sales.schema, rows.raw, sale),
            others={name: rows.cells[name][sale] for name in sales.others},
        )
        for at, sale in enumerate(selection.comparables.tolist())
    ]
    return AdjustmentGrid(comparables, found.scatter, around)


def _local_sales(sales: Sales, subject: Subject, selection: Selection) -> LocalSales:
    used = selection.sales
    places = np.vstack([subject.keys.places, sales.rows.places[used]])
    excess_cost = (selection.costs - selection.costs.min()).astype(float)
    return LocalSales(
        comparables=selection.count,
        traits=Traits(
            numbers=np.vstack([subject.traits.numbers, sales.traits.numbers[used]]),
            levels=np.vstack([subject.traits.levels, sales.traits.levels[used]]),
        ),
        ages=np.append(0, subject.day - sales.rows.days[used]) / YEAR,
        offsets=sales.rows.offsets(subject.keys.places, places),
        y=sales.y[used],
        weight=1 / (1 + FALLOFF * excess_cost / (excess_cost.max() or 1)),
    )


def _by_column(sales: Sales, subject: Subject, found: Differences) -> tuple[list[str], Array]:
    """The table's columns that are adjusted for, and the (comparables, columns) adjustments.

    One column may give several traits. Those come first that matter most, both to these
    comparables and to prices at large.
    """
    similarity = sales.similarity
    sources = [sales.columns.number_names[j] for j in similarity.numbers]
    sources += [sales.columns.category_names[j] for j in similarity.levels]
    names = list(dict.fromkeys(sources))
    belongs = np.array([names.index(name) for name in sources])[:, None] == np.arange(len(names))
    adjustments = found.traits @ belongs

    known_numbers = ~np.isnan(subject.traits.numbers)
    spreads = np.append(similarity.number_spreads * known_numbers, similarity.level_spreads)
    at_large = spreads @ belongs * [name not in sales.register.areas for name in names]
    importance = abs(adjustments).mean(axis=0) + AT_LARGE * at_large
    order = np.argsort(-importance, kind="stable")
    return [names[j] for j in order], adjustments[:, order]
