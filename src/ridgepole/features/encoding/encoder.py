"""Raw rows → a Batch, through the column encoders. Everything here is learned from training rows alone."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ridgepole.arrays import Array, exact_center
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.columns.levels import Levels
from ridgepole.features.columns.schema import Raw, Schema, Text
from ridgepole.features.encoders import ENCODERS
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns
from ridgepole.features.encoders.categories import Categories
from ridgepole.features.encoders.dates import YEAR
from ridgepole.features.encoders.mixed import CellNumbers
from ridgepole.features.encoding.imputer import Imputer
from ridgepole.features.encoding.lone_values import LoneValues
from ridgepole.features.encoding.training_range import UsualRange
from ridgepole.features.target import TargetTransform
from ridgepole.settings import FEWEST_ROWS_FOR_A_WORD
from ridgepole.tables.words import quoted

EXAMPLES = 8  # cells of a text column that is no category


class Encoded(NamedTuple):
    """What a prediction, its range and its warnings all need of the same rows."""

    batch: Batch
    measured: Array


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    imputer: Imputer
    encoders: tuple[ColumnEncoder, ...]
    usual: UsualRange  # of the numbers, the dates, and then the numbers inside cells
    examples: dict[str, tuple[str, ...]]  # the commonest cells of each text column that is no category
    lone_values: LoneValues | None = None

    @staticmethod
    def learn(columns: TrainingColumns, clip: bool = False, warns: bool = True) -> "Encoder":
        encoder = Encoder._learn_columns(columns, clip, warns)
        if columns.fewest_rows == 1:
            return encoder
        numbers = encoder.encode(columns.sample, training=True).numbers
        return replace(encoder, lone_values=LoneValues.learn(numbers[columns.first], *encoder.ranges(numbers)))

    @staticmethod
    def _learn_columns(columns: TrainingColumns, clip: bool, warns: bool) -> "Encoder":
        schema, sample, statistics = columns.schema, columns.sample, columns.statistics
        imputer = Imputer.learn(statistics, sample.numbers, len(schema.numbers) if clip else 0)
        encoders = tuple(filter(None, (kind.learn(columns) for kind in ENCODERS)))
        others = [name for name in schema.texts if name not in schema.categories]
        examples = dict(
            zip(others, (_commonest(text, columns.first) for text in sample.of(schema, others)), strict=True)
        )
        if not warns:
            return Encoder(schema, imputer, encoders, UsualRange.between(statistics.low, statistics.high), examples)
        measured, own = _measured(schema, encoders, sample), sample.numbers.shape[1]
        low = np.append(statistics.low, np.fmin.reduce(measured[:, own:], axis=0))
        high = np.append(statistics.high, np.fmax.reduce(measured[:, own:], axis=0))
        usual = UsualRange.learn(measured, low, high, dates=slice(len(schema.numbers), own))
        return Encoder(schema, imputer, encoders, usual, examples)

    @cached_property
    def features(self) -> list[Feature]:
        return [feature for encoder in self.encoders for feature in encoder.features(self.schema)]

    @cached_property
    def numbers(self) -> list[Feature]:
        """The feature behind each of a Batch's numbers."""
        return [feature for feature in self.features if feature.kind not in ("category", "words")]

    @cached_property
    def categories(self) -> list[tuple[Feature, Levels]]:
        """The category behind each of a Batch's codes."""
        return [(feature, feature.levels) for feature in self.features if feature.levels is not None]

    @cached_property
    def levels(self) -> tuple[Levels, ...]:
        return tuple(levels for _, levels in self.categories)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """How many codes each category has."""
        return tuple(levels.size for levels in self.levels)

    @cached_property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """Each text column's known cells, the commonest first."""
        found = dict(zip(self.schema.categories, (levels.labels for levels in self.levels), strict=False))
        return {name: found.get(name) or self.examples[name] for name in self.schema.texts}

    def typical_row(self) -> Raw:
        """Each number's and date's median in training, and each text's commonest cell."""
        texts = tuple(Text(labels[:1], np.zeros(1, int)) for labels in self.labels.values())
        return Raw(self.imputer.median[None].copy(), texts)

    def measured(self, raw: Raw) -> Array:
        """The values that `usual` is about, with their gaps."""
        return _measured(self.schema, self.encoders, raw)

    @cached_property
    def measured_columns(self) -> list[str]:
        inside = [feature.source for feature in self.numbers if feature.kind == "number"][len(self.schema.numbers) :]
        return [*self.schema.numbers, *self.schema.dates, *inside]

    @cached_property
    def _pooled(self) -> list[int]:
        return [j for j, levels in enumerate(self.levels) if levels.pool]

    @cached_property
    def _flagged(self) -> set[str]:
        return {feature.source for feature in self.features if feature.kind == "flag"}

    @cached_property
    def _gapless(self) -> Array:
        """Whether each number and date had values in training, and no gaps to learn from."""
        names = [*self.schema.numbers, *self.schema.dates]
        return ~np.isnan(self.imputer.low) & np.array([name not in self._flagged for name in names], bool)

    def encode(self, raw: Raw, training: bool = False) -> Batch:
        """`training` rows are known to be within range, so need no check to pass through uncopied."""
        filled = self.imputer(raw.numbers, in_range=training and not self._flagged)
        numbers, levels, words = list[Array](), list[Array](), None
        for encoder in self.encoders:
            values = encoder.values(self.schema, raw, filled)
            if values.dtype == bool:
                words = values
            else:
                (levels if values.dtype == np.int32 else numbers).append(values)
        codes = places = _beside(levels, len(raw), np.int32)
        if self._pooled:
            codes = places.copy()
            for j in self._pooled:
                codes[:, j] = self.levels[j].codes(places[:, j])
        joined = _beside(numbers, len(raw), np.float64)
        return Batch(self._without_lone_values(joined), codes, places=places, words=words)

    def _without_lone_values(self, numbers: Array) -> Array:
        return self.lone_values(numbers) if self.lone_values else numbers

    def encoded(self, raw: Raw) -> Encoded:
        return Encoded(self.encode(raw), self.measured(raw))

    def ranges(self, sample: Array) -> Array:
        """(2, numbers): the least and greatest that training gives. `sample` is some encoded rows' numbers."""
        blanks = (Text([None], np.zeros(2, int)),) * len(self.schema.texts)
        ends = self.encode(Raw(np.array([self.imputer.low, self.imputer.high]), blanks)).numbers
        for j in range(len(self.imputer.low), len(self.numbers)):
            own = sample[:, j]
            ends[:, j] = {"cycle": (-1, 1), "flag": (0, 1)}.get(self.numbers[j].kind) or (own.min(), own.max())
        return self._without_lone_values(ends)

    def layout(self, sample: Batch, target: TargetTransform, time: tuple[str, ...] = ()) -> Layout:
        """`sample` is some encoded training rows. A number that is first in `time` counts time, as a date does."""
        schema, kinds = self.schema, [feature.kind for feature in self.numbers]
        low, high = self.ranges(sample.numbers)
        center = np.where(low == high, low, exact_center(sample.numbers.astype(float, copy=False)))
        names = [*schema.numbers, *schema.dates]
        trends = tuple(j for j, name in enumerate(names) if kinds[j] == "trend" or name in time[:1])
        return Layout(
            center,
            low,
            high,
            target_center=float(exact_center(sample.y)),
            target=target,
            levels=self.sizes,
            categories=self.levels,
            flags=kinds.count("flag"),
            trends=trends,
            cycles=tuple(j for j, kind in enumerate(kinds) if kind == "cycle"),
            clock=tuple(names.index(name) for name in schema.clock[:3] or time[:1] if name in names),
            clock_units=(1.0, 1 / 12, 1 / YEAR)[: len(schema.clock)],
            vocabularies=tuple(feature.words for feature in self.features if feature.words),
        )

    def warnings(
        self, raw: Raw, unread: Mapping[str, Array] = MappingProxyType({}), encoded: Encoded | None = None
    ) -> list[str | None]:
        """For each row, what about it training never saw. `unread` has the cells, by column, that became gaps."""
        names, found = self.measured_columns, np.full(len(raw), "", object)
        new_gaps = np.isnan(raw.numbers) & self._gapless
        for name, cells in unread.items():
            rows, noun = np.flatnonzero(cells), "usable date" if name in self.schema.dates else "number"
            found[rows] += np.array([f"; {name} {quoted(cell)} is not a {noun}" for cell in cells[rows]], object)
            new_gaps[rows, names.index(name)] = False
        outside = self.usual.outside(encoded.measured if encoded else self.measured(raw))
        for marks, says in ((new_gaps, "is missing"), (outside, "is far outside the training range")):
            if not np.count_nonzero(marks):
                continue
            for name in dict.fromkeys(names[j] for j in np.flatnonzero(marks.any(axis=0))):
                own = [j for j in range(marks.shape[1]) if names[j] == name]
                found[marks[:, own].any(axis=1)] += f"; {name} {says}"
        for encoder in self.encoders:
            if encoded and isinstance(encoder, Categories) and not np.count_nonzero(encoded.batch.places < 0):
                continue  # each level has been looked up already
            for name, text, marks, says in encoder.unfamiliar(self.schema, raw):
                if not np.count_nonzero(marks):
                    continue
                odd = [text.values[at] for at in text.index[marks]]
                found[marks] += np.array(
                    [f'; {name} "{c}" {says}' if c else f"; {name} is missing" for c in odd], object
                )
        return [text[2:] or None for text in found]


def _measured(schema: Schema, encoders: tuple[ColumnEncoder, ...], raw: Raw) -> Array:
    inside = [encoder.measured(schema, raw) for encoder in encoders if isinstance(encoder, CellNumbers)]
    return np.concatenate([raw.numbers, *inside], axis=1) if inside else raw.numbers


def _commonest(text: Text, rows: Any) -> tuple[str, ...]:
    """Only cells that several rows share; failing any, a blank."""
    counts = Counter[str]()
    for cell, count in zip(text.values, text.counts(rows), strict=True):
        counts[cell or ""] += count
    shared = sorted((-count, cell) for cell, count in counts.items() if count >= FEWEST_ROWS_FOR_A_WORD)
    return tuple(cell for _, cell in shared[:EXAMPLES]) or ("",)


def _beside(blocks: list[Array], rows: int, dtype: type) -> Array:
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate(blocks, axis=1) if blocks else np.empty((rows, 0), dtype)
