"""Categories, as each row's place among their levels."""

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
        counted = zip(columns.statistics.spellings, columns.statistics.copies, strict=True)
        return (
            cls(tuple(Levels.of(*counts, columns.fewest_rows) for counts in counted)) if columns.schema.texts else None
        )

    def features(self, schema: Schema) -> list[Feature]:
        return [Feature(name, name, "category", levels) for name, levels in zip(schema.texts, self.levels, strict=True)]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        places = np.empty((len(raw), len(self.levels)), np.int32)
        for j, (levels, text) in enumerate(zip(self.levels, raw.texts, strict=True)):
            places[:, j] = levels.places(text)
        return places
