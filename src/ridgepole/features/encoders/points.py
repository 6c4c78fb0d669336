"""Cells that hold both coordinates, such as "41.88, -87.63", as the two numbers that they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw, Schema, Text
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns, Unfamiliar


@dataclass(frozen=True)
class Points(ColumnEncoder):
    """Gives north and east, and after them a 0/1 mark of a gap if training had any."""

    medians: Annotated[Array, "float64 2"]  # which fill a gap
    flags_gaps: bool

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        if not columns.schema.points:
            return None
        text, pairs = _pairs(columns.schema, columns.sample)
        pairs = pairs[text.index]
        known = pairs[~np.isnan(pairs[:, 0])]
        medians = np.median(known, axis=0) if len(known) else np.zeros(2)
        return cls(medians, flags_gaps=0 < len(known) < len(pairs))

    def features(self, schema: Schema) -> list[Feature]:
        (name,) = schema.points
        numbers = [Feature(name, f"{name} (north)"), Feature(name, f"{name} (east)")]
        flags = [Feature(name, f"{name} (missing)", "flag")] if self.flags_gaps else []
        return numbers + flags

    def measured(self, schema: Schema, raw: Raw) -> Array:
        text, pairs = _pairs(schema, raw)
        return pairs[text.index]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        pairs = self.measured(schema, raw)
        gaps = np.isnan(pairs)
        pairs = np.where(gaps, self.medians, pairs)
        return np.column_stack([pairs, gaps[:, 0]]) if self.flags_gaps else pairs

    def unfamiliar(self, schema: Schema, raw: Raw) -> Iterator[Unfamiliar]:
        text, pairs = _pairs(schema, raw)
        odd = np.isnan(pairs[:, 0])
        if self.flags_gaps:  # so a blank is nothing new
            odd &= np.array([bool(cell) for cell in text.values], bool)
        yield Unfamiliar(schema.points[0], text, odd[text.index], "is not a usable position")


def _pairs(schema: Schema, raw: Raw) -> tuple[Text, Array]:
    """The column, and the north and east in each of its distinct cells."""
    coordinates = schema.roles.coordinates
    assert coordinates is not None
    (text,) = raw.of(schema, schema.points)
    pairs = coordinates.pairs_in(text.values)
    if schema.screens_coordinates:
        pairs[coordinates.is_stand_in(*pairs.T)] = np.nan
    return text, pairs
