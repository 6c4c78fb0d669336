"""Why each row got its prediction, and whether comparable sales support it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.interpretation.probing import plain_row
from ridgepole.analysis.interpretation.shapley import contributions
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.clock import EPOCH
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.labelled import NamedPartition
from ridgepole.features.splitting.sides import ROW
from ridgepole.pipeline.applying import Annotator, Matched
from ridgepole.pipeline.fitted import OUTPUTS, Pipeline
from ridgepole.tables import Source
from ridgepole.tables.values.columns import joined
from ridgepole.tables.words import counted
from ridgepole.tables.writing import beside
from ridgepole.valuation.comparables.approach import SalesComparison, compare_with_sales
from ridgepole.valuation.comparables.grid import Comparable
from ridgepole.valuation.comparables.properties import Properties
from ridgepole.valuation.comparables.sales import Sales

FINDINGS = (
    "indicated_value",
    "supported_range",
    "supported",
    "verdict",
    "rules",
    "widened",
    "cautions",
)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Some rows' predictions, each as a sum: `baseline + contributions.sum(axis=1)`.

    The baseline is the prediction for the `typical` row.
    """

    baseline: float
    contributions: pl.DataFrame  # one column for each of the model's, in the target's units
    comparisons: list[SalesComparison] | None  # None if no sales were given
    positions: Array  # each row's place in its table, from 1
    annotated: pl.DataFrame  # the rows as given, with prediction, lower, upper and warning
    level: float
    encoder: Encoder
    subjects: Properties
    days: Array  # the valuation dates; NaN for none
    sales: Sales | None
    source: Source  # whose conventions a written table follows
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"Explanation({len(self):,} rows, baseline={self.baseline:.7g})"

    @property
    def predictions(self) -> Array:
        return self.annotated[OUTPUTS[0]].to_numpy()

    @property
    def comparables(self) -> list[list[Comparable]] | None:
        if self.comparisons is None:
            return None
        return [comparison.comparables for comparison in self.comparisons]

    @property
    def typical(self) -> dict[str, Any]:
        """The row with every number at its median and every category at its commonest level."""
        return plain_row(self.encoder.schema, self.encoder.typical_row(), 0)

    def row(self, at: int) -> dict[str, Any]:
        """One row as plain values, with its largest contribution first."""
        shares = self.contributions.row(at, named=True) if self.contributions.width else {}
        row = {
            "row": int(self.positions[at]),
            "baseline": self.baseline,
            **{name: self.annotated[name][at] for name in OUTPUTS},
            "contributions": dict(sorted(shares.items(), key=lambda item: -abs(item[1]))),
            "values": plain_row(self.encoder.schema, self.subjects.raw, at),
            "valuation_date": self.subjects.date(self.days[at]),
        }
        if self.comparisons is not None:
            comparison = self.comparisons[at]
            row |= {name: getattr(comparison, name) for name in FINDINGS}
            row["comparables"] = [dict(vars(sale)) for sale in comparison.comparables]
        return row

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.encoder.schema.target,
            "baseline": self.baseline,
            "typical": self.typical,
            "level": self.level,
            "rows": [self.row(at) for at in range(len(self))],
        }

    def table(self) -> pl.DataFrame:
        """The rows as given, with their predictions, contributions, verdicts and comparables."""
        added = [pl.Series("baseline", np.full(len(self), self.baseline))]
        added += [column.alias(f"{column.name} contribution") for column in self.contributions]
        if self.comparisons is not None:
            added += _comparison_columns(self.comparisons)
        return beside(self.annotated, pl.DataFrame(added))


def _comparison_columns(comparisons: list[SalesComparison]) -> list[pl.Series]:
    def column(records: Sequence[Any], field: str, dtype: Any, prefix: str = "") -> pl.Series:
        values = [getattr(record, field, None) for record in records]
        return pl.Series(prefix + field.replace("_", " "), values, dtype)

    findings = {"indicated_value": float, "supported": bool, "verdict": str, "widened": str}
    columns = [column(comparisons, field, dtype) for field, dtype in findings.items()]
    cautions = [" ".join(comparison.cautions) or None for comparison in comparisons]
    columns.append(pl.Series("cautions", cautions, pl.String))

    # Every subject's first comparable, then every subject's second, with None where there is none.
    by_rank = list(zip_longest(*(comparison.comparables for comparison in comparisons)))
    if by_rank:
        columns.append(column(by_rank[0], "distance_unit", str))
    facts = {"row": int, "price": float, "adjusted_price": float, "distance": float}
    for rank, sales in enumerate(by_rank, 1):
        prefix = f"comparable {rank} "
        columns += [column(sales, field, dtype, prefix) for field, dtype in facts.items()]
    return columns


def explain(
    pipeline: Pipeline,
    rows: Matched,
    level: float,
    sales: Sales | None,
    only: Sequence[int] = (),
    as_of: datetime | None = None,
    within: float | None = None,
) -> Explanation:
    """Explain a table's rows, or `only` those at these places, counting from 1.

    With `sales`, each row is also checked against comparables, none further than `within` km.
    """
    typed, annotated = _predict(pipeline, rows, level, only)
    cells = annotated.drop(OUTPUTS)
    subjects = Properties.of_subjects(
        pipeline.schema, rows, typed, cells, None if sales is None else sales.rows
    )
    days = subjects.days
    if as_of:
        clock = pipeline.schema.roles.time
        if clock is None or clock.is_date:  # or else the rows hold all that they can of that date
            days = np.full(len(days), float((as_of - EPOCH).days))
            subjects = replace(subjects, period="day")
        # It is when they are valued, and not when they sold.
        subjects = replace(subjects, days=np.full(len(days), np.nan))

    notes = list(rows.table.notes)
    if shortfall := pipeline.shortfall(level):
        notes.append(shortfall)
    comparisons = None
    if sales is not None:
        predicted = annotated[OUTPUTS[0]].to_numpy()
        comparisons = compare_with_sales(sales, subjects, days, predicted, within, rows.workers)
        notes += [*sales.notes, *_tallies(comparisons)]

    baseline, shares = contributions(pipeline, subjects.raw, rows.workers)
    return Explanation(
        baseline=baseline,
        contributions=pl.DataFrame(dict(zip(pipeline.schema.kinds, shares.T, strict=True))),
        comparisons=comparisons,
        positions=typed[ROW].to_numpy() + 1,
        annotated=annotated,
        level=level,
        encoder=pipeline.encoder,
        subjects=subjects,
        days=days,
        sales=sales,
        source=rows.table.source,
        notes=tuple(notes),
    )


def _predict(
    pipeline: Pipeline, rows: Matched, level: float, only: Sequence[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The chosen rows typed; and the same rows as they were written, with their predictions."""
    table = rows.table
    if max(only, default=0) > table.rows:
        raise RidgepoleError(
            f"{table.source.name} has {table.rows:,} rows, so there is no row {max(only):,}."
        )

    def choose(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(np.isin(frame[ROW].to_numpy() + 1, only)) if only else frame

    def has_chosen_row(partition: NamedPartition) -> bool:
        start = partition.source.start
        return not only or any(start < place <= start + partition.source.rows for place in only)

    typed = pl.concat(rows.map(choose, "Reading"))
    annotate = Annotator(pipeline, level, rows.threads, choose)
    partitions = list(filter(has_chosen_row, rows.partitions))
    return typed, joined(rows.workers.map(annotate, partitions, "Predicting"))


def _tallies(comparisons: list[SalesComparison]) -> list[str]:
    """A note for each kind of doubt, with the number of rows that it concerns."""
    unsupported = sum(one.supported is False for one in comparisons)
    unchecked = sum(one.supported_range is None for one in comparisons)
    widened = sum(bool(one.widened) for one in comparisons)
    counts = {
        "The comparables do not support the prediction for": unsupported,
        "There are too few comparables to check": unchecked,
        "The search for comparables was widened for": widened,
    }
    total = counted(len(comparisons), "row")
    return [f"{doubt} {count:,} of {total}." for doubt, count in counts.items() if count]
