"""A 0/1 mark of a missing value, for each number or date that had some in training."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns


@dataclass(frozen=True)
class GapFlags(ColumnEncoder):
    columns: Annotated[Array, "int64 flags"]  # their places among a Raw's numbers

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        gaps = columns.statistics.gaps
        flagged = np.flatnonzero((gaps > 0) & (gaps < columns.statistics.rows))
        return cls(flagged) if len(flagged) else None

    def features(self, schema: Schema) -> list[Feature]:
        names = list(schema.kinds)
        return [Feature(names[j], f"{names[j]} (missing)", "flag") for j in self.columns]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        return np.isnan(raw.numbers[:, self.columns]).astype(float)
