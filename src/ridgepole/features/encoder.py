"""Raw rows → a Batch, through the column encoders. Everything here is learned from training rows alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepole.arrays import Array, exact_center
from ridgepole.features.columns import Raw, Schema, Text
from ridgepole.features.encoders import ENCODERS
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns
from ridgepole.features.imputer import Imputer
from ridgepole.features.levels import Levels
from ridgepole.features.matrix import Batch, Layout
from ridgepole.features.target import TargetTransform

FAR = 0.5  # of a column's training range, beyond either end


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    imputer: Imputer
    encoders: tuple[ColumnEncoder, ...]

    @staticmethod
    def learn(columns: TrainingColumns, clip: bool = False) -> "Encoder":
        imputer = Imputer.learn(columns.statistics, columns.sample.numbers, len(columns.schema.numbers) if clip else 0)
        return Encoder(columns.schema, imputer, tuple(filter(None, (kind.learn(columns) for kind in ENCODERS))))

    @cached_property
    def features(self) -> list[Feature]:
        return [feature for encoder in self.encoders for feature in encoder.features(self.schema)]

    @cached_property
    def numbers(self) -> list[Feature]:
        """The feature behind each of a Batch's numbers."""
        return [feature for feature in self.features if feature.levels is None]

    @cached_property
    def levels(self) -> tuple[Levels, ...]:
        """Those of the category behind each of a Batch's codes."""
        return tuple(feature.levels for feature in self.features if feature.levels is not None)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """How many codes each category has."""
        return tuple(levels.size for levels in self.levels)

    def typical_row(self) -> Raw:
        """Each number's and date's median in training, and each category's commonest level."""
        return Raw(
            self.imputer.median[None].copy(), tuple(Text(levels.labels[:1], np.zeros(1, int)) for levels in self.levels)
        )

    @cached_property
    def _pooled(self) -> list[int]:
        return [j for j, levels in enumerate(self.levels) if levels.pool]

    @cached_property
    def _flagged(self) -> set[str]:
        return {feature.source for feature in self.features if feature.kind == "flag"}

    def encode(self, raw: Raw, training: bool = False) -> Batch:
        """`training` rows are known to be within range, so need no check to pass through uncopied."""
        filled = self.imputer(raw.numbers, in_range=training and not self._flagged)
        numbers, levels = list[Array](), list[Array]()
        for encoder in self.encoders:
            values = encoder.values(self.schema, raw, filled)
            (levels if values.dtype == np.int32 else numbers).append(values)
        codes = places = _beside(levels, len(raw), np.int32)
        if self._pooled:
            codes = places.copy()
            for j in self._pooled:
                codes[:, j] = self.levels[j].codes(places[:, j])
        return Batch(_beside(numbers, len(raw), np.float64), codes, places=places)

    def layout(self, scale: str, sample: Batch, target: TargetTransform, time: tuple[str, ...] = ()) -> Layout:
        """`sample` is some encoded training rows. A number that is first in `time` counts time, as a date does."""
        blanks = (Text([None], np.zeros(2, int)),) * len(self.schema.texts)
        low, high = self.encode(Raw(np.array([self.imputer.low, self.imputer.high]), blanks)).numbers
        trends, flags = [], 0
        for j, feature in enumerate(self.numbers):
            if feature.kind == "trend" or (feature.kind == "number" and feature.name in time[:1]):
                trends.append(j)
            elif feature.kind != "number":
                low[j], high[j] = -1 if feature.kind == "cycle" else 0, 1
                flags += feature.kind == "flag"
        center = np.where(low == high, low, exact_center(sample.numbers.astype(float, copy=False)))
        return Layout(
            scale,
            center,
            low,
            high,
            float(exact_center(sample.y)),
            self.sizes,
            flags,
            tuple(trends),
            target,
            self.levels,
        )

    def warnings(self, raw: Raw) -> list[str | None]:
        """For each row, what about it training never saw."""
        names, found = list(self.schema.kinds), np.full(len(raw), "", object)
        new_gaps = np.isnan(raw.numbers) & ~np.isnan(self.imputer.low)
        new_gaps[:, [j for j, name in enumerate(names) if name in self._flagged]] = False
        for marks, says in (
            (new_gaps, "is missing"),
            (self.imputer.beyond(raw.numbers) > FAR, "is far outside the training range"),
        ):
            for j in np.flatnonzero(marks.any(axis=0)).tolist():
                found[marks[:, j]] += f"; {names[j]} {says}"
        for name, levels, text in zip(self.schema.texts, self.levels, raw.texts, strict=True):
            if len(rows := np.flatnonzero(levels.places(text) < 0)):
                values = [text.values[i] for i in text.index[rows]]
                found[rows] += np.array(
                    [f'; {name} "{v}" was not in training' if v else f"; {name} is missing" for v in values], object
                )
        return [text[2:] or None for text in found]


def _beside(blocks: list[Array], rows: int, dtype: type) -> Array:
    if len(blocks) == 1:
        return blocks[0]
    return np.hstack(blocks) if blocks else np.empty((rows, 0), dtype)
