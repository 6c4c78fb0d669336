"""Categories, as each row's place among their levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.levels import Levels
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns, Unfamiliar


@dataclass(frozen=True)
class Categories(ColumnEncoder):
    levels: tuple[Levels, ...]

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        counted = zip(columns.statistics.spellings, columns.statistics.copies, strict=True)
        found = tuple(Levels.of(*counts, columns.fewest_rows) for counts in counted)
        return cls(found) if found else None

    def features(self, schema: Schema) -> list[Feature]:
        named = zip(schema.categories, self.levels, strict=True)
        return [Feature(name, name, "category", levels) for name, levels in named]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        places = np.empty((len(raw), len(self.levels)), np.int32)
        for j, (levels, at) in enumerate(zip(self.levels, schema.category_places, strict=True)):
            places[:, j] = levels.places(raw.texts[at])
        return places

    def unfamiliar(self, schema: Schema, raw: Raw) -> Iterator[Unfamiliar]:
        for levels, at in zip(self.levels, schema.category_places, strict=True):
            text = raw.texts[at]
            yield Unfamiliar(schema.texts[at], text, levels.places(text) < 0, "was not in training")
