"""What one pass over every row finds on each side of a split."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.columns.statistics import ColumnStatistics
from ridgepole.features.splitting.sides import ROW, Side
from ridgepole.features.splitting.splitter import Splitter


@dataclass(frozen=True)
class Census:
    """A summary of some rows. Adding two gives the summary of both."""

    training: ColumnStatistics  # of the tested model's training rows
    others: ColumnStatistics
    least_target: float
    least_target_row: int
    least_training_target: float
    first_bad_weight: float  # its row, or infinity

    @staticmethod
    def of(
        schema: Schema, weight: str | None, splitter: Splitter, side: Side, frame: pl.DataFrame
    ) -> "Census":
        inside = side.mask(splitter.places(frame))
        raw = schema.gather(frame)
        y = frame[schema.target].to_numpy()
        rows = frame[ROW].to_numpy()
        copies = np.isin(rows, splitter.copies)
        bad_weights = rows[~(frame[weight].to_numpy() > 0)] if weight else rows[:0]
        return Census(
            training=_statistics(schema, raw, copies, inside),
            others=_statistics(schema, raw, copies, ~inside),
            least_target=y.min(initial=np.inf),
            least_target_row=rows[y.argmin()] if len(y) else 0,
            least_training_target=y[inside].min(initial=np.inf),
            first_bad_weight=bad_weights[0] if len(bad_weights) else np.inf,
        )

    def __add__(self, other: "Census") -> "Census":
        lower = self if self.least_target <= other.least_target else other
        return Census(
            training=self.training + other.training,
            others=self.others + other.others,
            least_target=lower.least_target,
            least_target_row=lower.least_target_row,
            least_training_target=min(self.least_training_target, other.least_training_target),
            first_bad_weight=min(self.first_bad_weight, other.first_bad_weight),
        )


def side_statistics(
    schema: Schema, splitter: Splitter, side: Side, frame: pl.DataFrame
) -> ColumnStatistics:
    """The statistics of a frame's rows that are on one side."""
    copies = np.isin(frame[ROW].to_numpy(), splitter.copies)
    return _statistics(schema, schema.gather(frame), copies, side.mask(splitter.places(frame)))


def _statistics(schema: Schema, raw: Raw, copies: Array, chosen: Array) -> ColumnStatistics:
    rows = raw if chosen.all() else raw[np.flatnonzero(chosen)]
    return ColumnStatistics.of(rows, schema.category_places, copies[chosen])
