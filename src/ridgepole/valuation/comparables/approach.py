"""The sales comparison approach: a subject's comparables, adjusted to it, and the value that they indicate.

The prediction is used for one thing only, at the very end: to see whether it is near that value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgepole.analysis.interpretation.probing import cells
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.coordinates import offsets
from ridgepole.features.encoders.dates import YEAR
from ridgepole.valuation.comparables.adjustments import Sample, amounts, differences
from ridgepole.valuation.comparables.properties import Properties
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.comparables.selection import Choice, Subject, choose
from ridgepole.valuation.comparables.similarity import Traits
from ridgepole.valuation.comparables.verdict import cautions, rules, verdict, widening
from ridgepole.workers import Workers, one_blas_thread

FEWEST = 3  # comparables, for a verdict
FALLOFF = 4.0  # the last of the sales that rates are fitted to counts 1 / (1 + this) as much as the first
SLACK = 0.5  # standard deviations of the target, added to a gross adjustment before its inverse weighs a comparable
DEVIATIONS = 1.28  # of the sales' scatter: about 80% of prices are this near the value indicated for them
LEAST_SHARE, MOST_SHARE = 0.1, 0.35  # of a price: so small a gap is never flagged, and so large a one always is
LEAST_GAP = 0.1  # of any other target's standard deviation
AT_LARGE = 0.25  # of a column's effect on all prices, added to its adjustments here, for its place in the grid
MOST_MOVE = 5.0  # the logarithm of any one adjustment, however wild the subject


@dataclass(frozen=True)
class Comparable:
    row: int  # in its own table, from 1
    price: float
    adjusted_price: float  # `price` and all its adjustments
    distance: float | None  # on the ground; without coordinates, the root sum of squares of its adjustments
    distance_unit: str  # "km"; without coordinates, the target's name
    date: str | None
    adjustments: dict[str, float]  # in the target's units: for time, for location, and then by what matters most
    net_adjustment: float  # their sum
    gross_adjustment: float  # the sum of their sizes
    weight: float  # its share in the indicated value
    values: dict[str, Any]  # of the model's columns
    others: dict[str, Any]  # the table's other cells, such as an address


@dataclass(frozen=True)
class Comparison:
    """What the sales say of one subject."""

    comparables: list[Comparable]
    indicated_value: float | None
    supported_range: tuple[float, float] | None  # None with too few comparables to judge by
    supported: bool | None
    verdict: str
    rules: str
    widened: str | None  # how the rules were widened, if they were
    cautions: list[str]
    offsets: Array  # (comparables, 2) km east and north of the subject; NaN where unknown


def compare(
    sales: Sales, subjects: Properties, days: Array, predicted: Array, within: float | None, workers: Workers
) -> list[Comparison]:
    """`days` are the valuation dates; without one, a subject is valued at the latest sale's."""
    if within is not None:
        for name, located in ((sales.name, sales.located), ("The table to explain", subjects.coordinates)):
            if not located:
                raise RidgepoleError(
                    f"{name} has no coordinates, which --within needs. Give both tables columns named latitude "
                    "and longitude, in degrees, or leave --within out to prefer the same neighbourhood."
                )
    keys = sales.register.keys_of(subjects)
    traits = sales.rulers.kept(sales.columns.traits(subjects, keys))
    places, dated = sales.rulers.places(traits), ~np.isnan(days)
    days = np.where(dated, days, sales.rows.days[-1])

    def one(at: int) -> Comparison:
        subject = Subject(keys.at(at), Traits(*(part[at] for part in traits)), places[at].copy(), days[at])
        choice, value = choose(sales, subject, within), float(predicted[at])
        found, scatter, around = _adjusted(sales, subject, choice) if choice.count else ([], 0.0, np.empty((0, 2)))
        indicated = sum(sale.weight * sale.adjusted_price for sale in found) if found else None
        ends = _supported_range(sales, indicated, scatter) if indicated is not None and len(found) >= FEWEST else None
        supported = None if ends is None or np.isnan(value) else ends[0] <= value <= ends[1]
        said = verdict(value, indicated, supported, len(found), sales.relative), rules(sales, choice)
        doubts = cautions(sales, subject, choice, dated[at])
        return Comparison(found, indicated, ends, supported, *said, widening(sales, choice), doubts, around)

    with one_blas_thread():
        return list(Workers(workers.threads, None, workers.progress).map(one, range(len(subjects)), "Comparing"))


def _adjusted(sales: Sales, subject: Subject, choice: Choice) -> tuple[list[Comparable], float, Array]:
    """The comparables, the scatter of the sales around the subject, and the comparables' offsets from it."""
    rows, count, used = sales.rows, choice.count, choice.sales
    around = offsets(subject.keys.places, np.vstack([subject.keys.places, rows.places[used]]))
    excess = (choice.costs - choice.costs.min()).astype(float)
    sample = Sample(
        Traits(*(np.vstack([own, theirs[used]]) for own, theirs in zip(subject.traits, sales.traits, strict=True))),
        np.append(0, subject.day - rows.days[used]) / YEAR,
        around,
        sales.y[used],
        1 / (1 + FALLOFF * excess / (excess.max() or 1)),
    )
    moves, scatter = differences(sample, count, sales.rulers)
    names, moves = _by_column(sales, subject, moves)
    weights = 1 / (SLACK + abs(moves).sum(axis=1)) ** 2
    weights /= weights.sum()

    prices, moves = rows.prices[used[:count]], moves * sales.spread
    added = amounts(prices, np.clip(moves, -MOST_MOVE, MOST_MOVE) if sales.relative else moves, sales.relative)
    adjusted, gross = prices + added.sum(axis=1), abs(added).sum(axis=1)
    located = sales.located and not np.isnan(subject.keys.places[0])
    apart = np.hypot(*around[1 : 1 + count].T) if located else np.sqrt((added**2).sum(axis=1))
    shown = [j for j, name in enumerate(names) if name and (j != 1 or located)]
    schema, found = sales.register.schema, []
    for at, sale in enumerate(used[:count].tolist()):
        found.append(
            Comparable(
                int(sales.positions[sale]) + 1,
                float(prices[at]),
                float(adjusted[at]),
                None if np.isnan(apart[at]) else float(apart[at]),
                "km" if located else schema.target,
                rows.date(rows.days[sale]),
                dict(zip([names[j] for j in shown], added[at, shown].tolist(), strict=True)),
                float(added[at].sum()),
                float(gross[at]),
                float(weights[at]),
                cells(sales.columns.encoder, rows.raw, sale),
                {name: rows.cells[name][sale] for name in sales.others},
            )
        )
    return found, scatter, around[1 : 1 + count]


def _by_column(sales: Sales, subject: Subject, moves: Array) -> tuple[list[str], Array]:
    """Time and location, unnamed if the sales have none, and then a column of the table each.

    Those come first that matter most, to prices at large and to these comparables.
    """
    rulers, (numbers, categories) = sales.rulers, sales.columns.names
    sources = [*(numbers[j] for j in rulers.numbers), *(categories[j] for j in rulers.levels)]
    names = list(dict.fromkeys(sources))
    owner = np.array([names.index(name) for name in sources])[:, None] == np.arange(len(names))
    merged = moves[:, 2:] @ owner
    sizes = np.append(rulers.slopes * ~np.isnan(subject.traits.numbers), rulers.spreads)
    at_large = sizes @ owner * [name not in sales.register.areas for name in names]
    order = np.argsort(-abs(merged).mean(axis=0) - AT_LARGE * at_large, kind="stable")
    first = [sales.rows.clock[0] if sales.dated else "", ", ".join(sales.rows.coordinates)]
    return [*first, *(names[j] for j in order)], np.hstack([moves[:, :2], merged[:, order]])


def _supported_range(sales: Sales, indicated: float, scatter: float) -> tuple[float, float]:
    gap = DEVIATIONS * scatter * sales.spread
    if sales.relative:
        factor = float(np.exp(np.clip(gap, np.log1p(LEAST_SHARE), np.log1p(MOST_SHARE))))
        return indicated / factor, indicated * factor
    gap = max(gap, LEAST_GAP * sales.spread, 1e-9 * abs(indicated))
    return indicated - gap, indicated + gap
