"""Why each row got its prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.comparables import Comparable, Sales, comparables
from ridgepole.analysis.probing import cells
from ridgepole.analysis.shapley import contributions
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns import Raw
from ridgepole.features.encoder import Encoder
from ridgepole.features.split import ROW
from ridgepole.pipeline.applying import Annotator, Matched
from ridgepole.pipeline.fitted import OUTPUTS, Pipeline
from ridgepole.tables import Source
from ridgepole.tables.columns import unmixed


@dataclass(frozen=True, repr=False)
class Explanation:
    """`baseline + contributions.sum(axis=1)` is `predictions`. The baseline is that of `typical`."""

    baseline: float
    contributions: pl.DataFrame  # one column for each of the model's, in the target's units
    comparables: list[list[Comparable]] | None
    positions: Array  # each row's place in its table, from 1
    annotated: pl.DataFrame  # the rows as given, with prediction, lower, upper and warning
    level: float
    encoder: Encoder
    raw: Raw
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
    def typical(self) -> dict[str, Any]:
        return cells(self.encoder, self.encoder.typical_row(), 0)

    def row(self, at: int) -> dict[str, Any]:
        """One row as plain values, with its largest contribution first."""
        shares = self.contributions.row(at, named=True) if self.contributions.width else {}
        found = {"row": int(self.positions[at]), "baseline": self.baseline}
        found |= {name: self.annotated[name][at] for name in OUTPUTS}
        more: dict[str, Any] = {
            "contributions": dict(sorted(shares.items(), key=lambda item: -abs(item[1]))),
            "values": cells(self.encoder, self.raw, at),
        }
        if self.comparables is not None:
            more["comparables"] = [vars(sale) for sale in self.comparables[at]]
        return found | more

    def to_dict(self) -> dict[str, Any]:
        found = {"target": self.encoder.schema.target, "baseline": self.baseline, "typical": self.typical}
        return found | {"level": self.level, "rows": [self.row(at) for at in range(len(self))]}

    def table(self) -> pl.DataFrame:
        """The rows as given, their predictions, the baseline, each contribution, and each comparable."""
        added = [pl.Series("baseline", np.full(len(self), self.baseline))]
        added += [column.alias(f"{column.name} contribution") for column in self.contributions]
        for rank, sales in enumerate(zip(*self.comparables or (), strict=True), 1):
            for key in ("row", "price", "adjusted_price", "distance"):
                name = f"comparable {rank} {key.replace('_', ' ')}"
                added.append(pl.Series(name, [getattr(sale, key) for sale in sales]))
        frame = self.annotated
        for column in added:  # as in `predict`, a column of the input steps aside
            aside = column.name
            while aside in frame.columns:
                aside += " (input)"
            frame = frame.rename({column.name: aside}) if aside != column.name else frame
        return frame.hstack(added)


def explain(
    pipeline: Pipeline, rows: Matched, level: float, sales: Sales | None, only: Sequence[int] = ()
) -> Explanation:
    """`only` picks rows by their place in the table, from 1."""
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
    annotated = pl.concat(map(unmixed, rows.workers.map(annotate, partitions, "Predicting")), how="vertical_relaxed")
    raw, predicted = pipeline.schema.gather(frame), annotated[OUTPUTS[0]].to_numpy()
    similar = None if sales is None else comparables(raw, predicted, sales)
    baseline, shares = contributions(pipeline, raw, rows.workers)
    named = pl.DataFrame(dict(zip(pipeline.schema.kinds, shares.T, strict=True)))
    notes = (*rows.table.notes, *filter(None, [pipeline.shortfall(level)]))
    positions = frame[ROW].to_numpy() + 1
    return Explanation(
        baseline, named, similar, positions, annotated, level, pipeline.encoder, raw, rows.table.source, notes
    )
