"""The sales comparison approach: the value that a subject's comparables indicate.

Similar sales are selected (`selection.py`), their prices are adjusted to the subject (`grid.py`),
and the weighted mean of those prices is the indicated value. The model's prediction is used for
one thing only, at the very end: to see whether it is near that value.
"""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.valuation.comparables.grid import Comparable, adjust
from ridgepole.valuation.comparables.properties import Properties
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.comparables.selection import Subject, select
from ridgepole.valuation.comparables.traits import Traits
from ridgepole.valuation.comparables.verdict import cautions, rules, verdict, widening
from ridgepole.workers import Workers, one_blas_thread

FEWEST = 3  # comparables, for a verdict
# How far a prediction may be from the indicated value, and still be supported.
DEVIATIONS = 1.28  # of the sales' scatter: about 80% of prices are this near their indicated values
LEAST_SHARE = 0.1  # of a price: so small a gap is never flagged
MOST_SHARE = 0.35  # and so large a one always is
LEAST_GAP = 0.1  # of any other target's standard deviation


@dataclass(frozen=True)
class SalesComparison:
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


def compare_with_sales(
    sales: Sales,
    subjects: Properties,
    days: Array,
    predicted: Array,
    within: float | None,
    workers: Workers,
) -> list[SalesComparison]:
    """Check each subject's prediction against its comparables, none further than `within` km.

    `days` are the valuation dates. A subject that has none is valued at the latest sale's.
    """
    if within is not None:
        _require_coordinates(sales.name, sales.located)
        _require_coordinates("The table to explain", subjects.roles.coordinates is not None)
    keys = sales.register.keys_of(subjects)
    traits = sales.similarity.kept(sales.columns.traits(subjects, keys))
    embedding = sales.similarity.embedding(traits)

    def compare(row: int) -> SalesComparison:
        dated = not np.isnan(days[row])
        subject = Subject(
            keys=keys.at(row),
            traits=Traits(traits.numbers[row], traits.levels[row]),
            embedding=embedding[row].copy(),  # contiguous, for the product with every sale's
            day=days[row] if dated else sales.rows.days[-1],
            located=sales.located and not np.isnan(keys.places[0, row]),
        )
        return _comparison(sales, subject, float(predicted[row]), within, dated)

    local_workers = Workers(workers.threads, None, workers.progress)
    with one_blas_thread():
        return list(local_workers.map(compare, range(len(subjects)), "Comparing"))


def _require_coordinates(table: str, located: bool) -> None:
    if not located:
        raise RidgepoleError(
            f"{table} has no coordinates, which ",
            Option("within"),
            " needs. Give both tables the same columns of coordinates",
            Remedy(", or leave ", Option("within"), " out to prefer the same neighbourhood"),
            ".",
        )


def _comparison(
    sales: Sales, subject: Subject, predicted: float, within: float | None, dated: bool
) -> SalesComparison:
    selection = select(sales, subject, within)
    grid = adjust(sales, subject, selection)
    indicated = supported_range = supported = None
    if grid.comparables:
        indicated = sum(sale.weight * sale.adjusted_price for sale in grid.comparables)
        if selection.count >= FEWEST:
            supported_range = _supported_range(sales, indicated, grid.scatter)
    if supported_range and not np.isnan(predicted):
        supported = supported_range[0] <= predicted <= supported_range[1]
    return SalesComparison(
        comparables=grid.comparables,
        indicated_value=indicated,
        supported_range=supported_range,
        supported=supported,
        verdict=verdict(predicted, indicated, supported, selection.count, sales.relative),
        rules=rules(sales, selection),
        widened=widening(sales, selection),
        cautions=cautions(sales, subject, selection, dated),
        offsets=grid.offsets,
    )


def _supported_range(sales: Sales, indicated: float, scatter: float) -> tuple[float, float]:
    gap = DEVIATIONS * scatter * sales.spread
    if sales.relative:
        factor = float(np.exp(np.clip(gap, np.log1p(LEAST_SHARE), np.log1p(MOST_SHARE))))
        return indicated / factor, indicated * factor
    rounding = 1e-9 * abs(indicated)  # all that is left if every sale has one price
    gap = max(gap, LEAST_GAP * sales.spread, rounding)
    return indicated - gap, indicated + gap
