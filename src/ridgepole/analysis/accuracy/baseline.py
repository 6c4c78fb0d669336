"""What a model is compared with: another model, or a column of existing values."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import MANY_SEEN, fingerprint_agreement
from ridgepole.arrays import Array
from ridgepole.errors import Option, RidgepoleError, UsageError, suggestion
from ridgepole.pipeline.applying import matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.tables import ReadOptions, Source, open_table
from ridgepole.workers import Workers


@dataclass(frozen=True)
class BaselineSource:
    """The other side of a comparison: a model, or else the column that is called `name`."""

    name: str
    pipeline: Pipeline | None = None

    def values(
        self, own: Pipeline, table: Any, target: Any, options: ReadOptions, workers: Workers
    ) -> tuple[Array, list[str]]:
        """Its value for each row of a table that `own` was scored on, and any cautions."""
        source = open_table(table, options)
        if target is None:
            target = source.find(own.schema.target)
        if self.pipeline is None:
            return self._column(own, source, target, options, workers), []

        other = self.pipeline
        with matched(other.schema, source, options, workers, scored=True, target=target) as rows:
            batches = rows.map(partial(_predicted, other, rows.threads))
            predicted, agreements = zip(*batches, strict=True)

        notes = []
        if fingerprint := other.training.fingerprint:
            seen_share = fingerprint.seen_share(np.sum(agreements, axis=0), rows.table.rows)
            if seen_share > MANY_SEEN:
                notes.append(
                    f"The comparison is unfair: {self.name} was trained on many of these rows."
                )
        if other.schema.target != own.schema.target:
            notes.append(
                f'"{other.schema.target}", which {self.name} predicts, '
                f'is taken for "{own.schema.target}".'
            )
        return np.concatenate(predicted), notes

    def _column(
        self, own: Pipeline, source: Source, target: Any, options: ReadOptions, workers: Workers
    ) -> Array:
        column = source.find(self.name)
        if column is None:
            raise RidgepoleError(
                Option("against"),
                f': "{self.name}" is no model file, and no column of {source.name}.',
                suggestion(self.name, source.names),
            )
        if isinstance(target, str) and column == source.find(target):
            raise UsageError(Option("against"), f' needs other values than the target, "{column}".')
        # The model's columns are read too, so that the same rows of totals are left out as before.
        with matched(
            own.schema, source, options, workers, scored=True, target=target, value=column
        ) as rows:
            name = rows.partitions[0].renames.get(column, column)
            parts = rows.map(partial(pl.DataFrame.get_column, name=name), "Reading")
            return pl.concat(parts).to_numpy()


def _predicted(pipeline: Pipeline, threads: int, frame: pl.DataFrame) -> tuple[Array, Array]:
    """One batch's predictions, and its agreement with the rows that the model was trained on."""
    raw = pipeline.schema.gather(frame)
    y = frame[pipeline.schema.target].to_numpy()
    return pipeline.predict(raw, threads), fingerprint_agreement(pipeline, raw, y)
