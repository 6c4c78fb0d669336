"""Categories, as the codes of their levels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns import Raw, Schema
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns
from ridgepole.features.levels import Levels


@dataclass(frozen=True)
class Categories(ColumnEncoder):
    levels: tuple[Levels, ...]

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        return cls(tuple(map(Levels.of, columns.statistics.spellings))) if columns.schema.texts else None

    def features(self, schema: Schema) -> list[Feature]:
        return [Feature(name, name, "category", levels) for name, levels in zip(schema.texts, self.levels, strict=True)]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        codes = np.empty((len(raw), len(self.levels)), np.int32)
        for j, (levels, text) in enumerate(zip(self.levels, raw.texts, strict=True)):
            codes[:, j] = levels.codes(text)
        return codes
