"""What a model is compared with: another model, or a column of existing values."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import MANY_SEEN
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError, UsageError, suggestion
from ridgepole.pipeline.applying import matched
from ridgepole.pipeline.fingerprint import row_hashes
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.tables import ReadOptions, open_table
from ridgepole.workers import Workers


@dataclass(frozen=True)
class Rival:
    name: str
    pipeline: Pipeline | None = None  # None for a column

    def values(
        self, own: Pipeline, table: Any, target: Any, options: ReadOptions, workers: Workers
    ) -> tuple[Array, list[str]]:
        """For every row of a table that `own` was scored on, and anything that should be said of them."""
        source = open_table(table, options)
        target = source.find(own.schema.target) if target is None else target
        priced = source.find(target) if isinstance(target, str) else None
        if self.pipeline is None:
            if (column := source.find(self.name)) is None:
                raise RidgepoleError(
                    f'--against: "{self.name}" is no model file, and no column of {source.name}.'
                    f"{suggestion(self.name, source.names)}"
                )
            if column == priced:
                raise UsageError(f'--against needs other values than the target, "{column}".')
            # With the same columns as before, so that the same rows of totals are left out.
            with matched(own.schema, source, options, workers, scored=True, target=target, value=column) as rows:
                name = rows.partitions[0].renames.get(column, column)
                return pl.concat(rows.map(partial(pl.DataFrame.get_column, name=name), "Reading")).to_numpy(), []
        other, notes = self.pipeline, []
        with matched(other.schema, source, options, workers, scored=True, target=target) as rows:
            predicted, agreement = zip(*rows.map(partial(_predicted, other, rows.threads)), strict=True)
        if (seen := other.training.fingerprint) and seen.seen_share(
            np.sum(agreement, axis=0), rows.table.rows
        ) > MANY_SEEN:
            notes.append(f"The comparison is unfair: {self.name} was trained on many of these rows.")
        if other.schema.target != own.schema.target:
            notes.append(f'"{other.schema.target}", which {self.name} predicts, is taken for "{own.schema.target}".')
        return np.concatenate(predicted), notes


def _predicted(pipeline: Pipeline, threads: int, frame: pl.DataFrame) -> tuple[Array, Array]:
    raw, fingerprint = pipeline.schema.gather(frame), pipeline.training.fingerprint
    y = pipeline.target.forward(frame[pipeline.schema.target].to_numpy())
    agreement = fingerprint.agreement(row_hashes(pipeline.encoder.encode(raw), y)) if fingerprint else np.zeros(2)
    return pipeline.predict(raw, threads), agreement
