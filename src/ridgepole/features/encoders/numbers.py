"""Numbers, in the table's own units. Scaling belongs to the models."""

from dataclasses import dataclass
from typing import Self

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns


@dataclass(frozen=True)
class Numbers(ColumnEncoder):
    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        return cls() if columns.schema.numbers else None

    def features(self, schema: Schema) -> list[Feature]:
        return [Feature(name, name) for name in schema.numbers]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        return filled[:, : len(schema.numbers)]
