"""Why each row got its prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.interpretation.probing import cells
from ridgepole.analysis.interpretation.shapley import contributions
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.schema import EPOCH
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.split import ROW
from ridgepole.pipeline.applying import Annotator, Matched
from ridgepole.pipeline.fitted import OUTPUTS, Pipeline
from ridgepole.tables import Source
from ridgepole.tables.values.columns import joined
from ridgepole.tables.words import counted
from ridgepole.tables.writing import beside
from ridgepole.valuation.comparables.approach import Comparable, Comparison, compare
from ridgepole.valuation.comparables.properties import Properties
from ridgepole.valuation.comparables.sales import Sales

FINDINGS = ("indicated_value", "supported_range", "supported", "verdict", "rules", "widened", "cautions")


@dataclass(frozen=True, repr=False)
class Explanation:
    """`baseline + contributions.sum(axis=1)` is `predictions`. The baseline is that of `typical`."""

    baseline: float
    contributions: pl.DataFrame  # one column for each of the model's, in the target's units
    comparisons: list[Comparison] | None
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
        return None if self.comparisons is None else [found.comparables for found in self.comparisons]

    @property
    def typical(self) -> dict[str, Any]:
        return cells(self.encoder, self.encoder.typical_row(), 0)

    def row(self, at: int) -> dict[str, Any]:
        """One row as plain values, with its largest contribution first."""
        shares = self.contributions.row(at, named=True) if self.contributions.width else {}
        found = {"row": int(self.positions[at]), "baseline": self.baseline}
        found |= {name: self.annotated[name][at] for name in OUTPUTS}
        more: dict[str, Any] = {
            "contributions": dict(sorted(shares.items(), key=lambda item: -abs(item[1]))),
            "values": cells(self.encoder, self.subjects.raw, at),
            "valuation_date": self.subjects.date(self.days[at]),
        }
        if self.comparisons is not None:
            more |= {name: getattr(self.comparisons[at], name) for name in FINDINGS}
            more["comparables"] = [dict(vars(sale)) for sale in self.comparisons[at].comparables]
        return found | more

    def to_dict(self) -> dict[str, Any]:
        found = {"target": self.encoder.schema.target, "baseline": self.baseline, "typical": self.typical}
        return found | {"level": self.level, "rows": [self.row(at) for at in range(len(self))]}

    def table(self) -> pl.DataFrame:
        """The rows as given, their predictions, the baseline, each contribution, the verdict, and each comparable."""
        added = [pl.Series("baseline", np.full(len(self), self.baseline))]
        added += [column.alias(f"{column.name} contribution") for column in self.contributions]
        added += [] if self.comparisons is None else _compared(self.comparisons)
        return beside(self.annotated, pl.DataFrame(added))


def _compared(comparisons: list[Comparison]) -> list[pl.Series]:
    def column(records: Sequence[Any], key: str, dtype: Any, before: str = "") -> pl.Series:
        return pl.Series(before + key.replace("_", " "), [getattr(record, key, None) for record in records], dtype)

    ranks = list(zip_longest(*(found.comparables for found in comparisons)))
    findings = {"indicated_value": float, "supported": bool, "verdict": str, "widened": str}
    columns = [column(comparisons, key, dtype) for key, dtype in findings.items()]
    columns.append(pl.Series("cautions", [" ".join(found.cautions) or None for found in comparisons], pl.String))
    columns += [column(sales, "distance_unit", str) for sales in ranks[:1]]
    facts = {"row": int, "price": float, "adjusted_price": float, "distance": float}
    for rank, sales in enumerate(ranks, 1):
        columns += [column(sales, key, dtype, f"comparable {rank} ") for key, dtype in facts.items()]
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
    """`only` picks rows by their place in the table, from 1. `within` is in km."""
    if max(only, default=0) > rows.table.rows:
        raise RidgepoleError(
            f"{rows.table.source.name} has {rows.table.rows:,} rows, so there is no row {max(only):,}."
        )

    def choose(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(np.isin(frame[ROW].to_numpy() + 1, only)) if only else frame

    frame = pl.concat(rows.map(choose, "Reading"))
    partitions = [
        c for c in rows.partitions if not only or any(0 < at - c.source.start <= c.source.rows for at in only)
    ]
    annotate = Annotator(pipeline, level, rows.threads, choose)
    annotated = joined(rows.workers.map(annotate, partitions, "Predicting"))
    subjects = Properties.of(pipeline, rows, frame, annotated.drop(OUTPUTS))
    days, predicted = subjects.days, annotated[OUTPUTS[0]].to_numpy()
    if as_of:
        days = days if pipeline.schema.clock else np.full(len(days), float((as_of - EPOCH).days))
        subjects = replace(subjects, days=np.full(len(days), np.nan))  # it is not when they sold
    compared = None if sales is None else compare(sales, subjects, days, predicted, within, rows.workers)
    baseline, shares = contributions(pipeline, subjects.raw, rows.workers)
    named = pl.DataFrame(dict(zip(pipeline.schema.kinds, shares.T, strict=True)))
    notes = (*rows.table.notes, *filter(None, [pipeline.shortfall(level)]), *(sales.notes if sales else ()))
    positions, source = frame[ROW].to_numpy() + 1, rows.table.source
    notes += _tallies(compared or [])
    return Explanation(
        baseline, named, compared, positions, annotated, level, pipeline.encoder, subjects, days, sales, source, notes
    )


def _tallies(comparisons: list[Comparison]) -> tuple[str, ...]:
    counts = {
        "The comparables do not support the prediction for": sum(found.supported is False for found in comparisons),
        "There are too few comparables to check": sum(found.supported_range is None for found in comparisons),
        "The search for comparables was widened for": sum(bool(found.widened) for found in comparisons),
    }
    return tuple(f"{says} {count:,} of {counted(len(comparisons), 'row')}." for says, count in counts.items() if count)
