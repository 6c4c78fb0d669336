"""Turning raw rows into a Batch, through the column encoders.

Everything here is learned from training rows alone.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ridgepole.arrays import Array, exact_center
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.columns.coordinates import pairs_as_written
from ridgepole.features.columns.levels import Levels
from ridgepole.features.columns.schema import Raw, Schema, Text
from ridgepole.features.encoders import ENCODERS
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns
from ridgepole.features.encoding.imputer import Imputer
from ridgepole.features.encoding.lone_values import LoneValues
from ridgepole.features.encoding.training_range import TrainingRange
from ridgepole.features.target import TargetTransform
from ridgepole.settings import FEWEST_ROWS_FOR_A_WORD

EXAMPLES = 8  # cells that are kept of a text column that is no category
FIXED_RANGES = {"cycle": (-1, 1), "flag": (0, 1)}  # of the kinds of feature that have one


class Encoded(NamedTuple):
    """What a prediction, its range and its warnings all need of the same rows."""

    batch: Batch
    measured: Array


@dataclass(frozen=True)
class Encoder:
    """Everything that stands between a table's columns and a model's inputs."""

    schema: Schema
    imputer: Imputer
    encoders: tuple[ColumnEncoder, ...]
    usual: TrainingRange  # the training range of each `measured` column
    examples: dict[str, tuple[str, ...]]  # the commonest cells of each text that is no category
    lone_values: LoneValues | None = None

    @staticmethod
    def learn(columns: TrainingColumns, clip: bool = False, warns: bool = True) -> "Encoder":
        """`clip` holds numbers within Tukey's fences. An encoder that never `warns` is quicker."""
        schema = columns.schema
        statistics = columns.statistics
        clipped = len(schema.numbers) if clip else 0
        encoder = Encoder(
            schema,
            Imputer.learn(statistics, columns.sample.numbers, clipped),
            tuple(filter(None, (kind.learn(columns) for kind in ENCODERS))),
            TrainingRange.between(statistics.low, statistics.high),
            _examples(columns),
        )
        if warns:
            encoder = replace(encoder, usual=_training_range(encoder, columns))
        if columns.fewest_rows > 1:
            numbers = encoder.encode(columns.sample, training=True).numbers
            lone_values = LoneValues.learn(numbers[columns.first], *encoder.ranges(numbers))
            encoder = replace(encoder, lone_values=lone_values)
        return encoder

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
        return [(feature, feature.levels) for feature in self.features if feature.levels]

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
        categories = zip(self.schema.categories, self.levels, strict=False)
        known = self.examples | {name: levels.labels for name, levels in categories}
        return {name: known[name] for name in self.schema.texts}

    def typical_row(self) -> Raw:
        """A row of each number's and date's median, and each text's commonest cell."""
        texts = tuple(Text(labels[:1], np.zeros(1, int)) for labels in self.labels.values())
        return Raw(self.imputer.median[None].copy(), texts)

    def measured(self, raw: Raw) -> Array:
        """All that the rows measure, with the gaps left: numbers, dates, and numbers in cells."""
        if not raw.texts:
            return raw.numbers
        found = (encoder.measured(self.schema, raw) for encoder in self.encoders)
        in_cells = [numbers for numbers in found if numbers is not None]
        return np.concatenate([raw.numbers, *in_cells], axis=1) if in_cells else raw.numbers

    @cached_property
    def measured_columns(self) -> list[str]:
        """The table's column that each `measured` one comes from."""
        schema = self.schema
        sources = [feature.source for feature in self.numbers if feature.kind == "number"]
        return [*schema.numbers, *schema.dates, *sources[len(schema.numbers) :]]

    @cached_property
    def gapless(self) -> Array:
        """Whether each number and date had values in training, and no gaps to learn from."""
        names = [*self.schema.numbers, *self.schema.dates]
        unflagged = np.array([name not in self._flagged for name in names], bool)
        return ~np.isnan(self.imputer.low) & unflagged

    @cached_property
    def _flagged(self) -> set[str]:
        return {feature.source for feature in self.features if feature.kind == "flag"}

    @cached_property
    def _pooled(self) -> list[int]:
        return [j for j, levels in enumerate(self.levels) if levels.pool]

    def encode(self, raw: Raw, training: bool = False) -> Batch:
        """`training` rows are known to be within range, so they pass unchecked and uncopied."""
        filled = self.imputer(raw.numbers, in_range=training and not self._flagged)
        numbers = []
        levels = []
        words = None
        for encoder in self.encoders:
            values = encoder.values(self.schema, raw, filled)
            if values.dtype == bool:
                words = values
            elif values.dtype == np.int32:
                levels.append(values)
            else:
                numbers.append(values)
        places = _side_by_side(levels, len(raw), np.int32)
        codes = places.copy() if self._pooled else places
        for j in self._pooled:
            codes[:, j] = self.levels[j].codes(places[:, j])
        joined = _side_by_side(numbers, len(raw), np.float64)
        return Batch(self._without_lone_values(joined), codes, places=places, words=words)

    def _without_lone_values(self, numbers: Array) -> Array:
        return self.lone_values(numbers) if self.lone_values else numbers

    def encoded(self, raw: Raw) -> Encoded:
        return Encoded(self.encode(raw), self.measured(raw))

    def ranges(self, sample: Array) -> Array:
        """(2, numbers): the least and the greatest of each of a Batch's numbers in training.

        The table's own are known exactly. The rest are taken from a `sample` of encoded rows.
        """
        blanks = (Text([None], np.zeros(2, int)),) * len(self.schema.texts)
        ends = self.encode(Raw(np.array([self.imputer.low, self.imputer.high]), blanks)).numbers
        for j in range(len(self.imputer.low), len(self.numbers)):
            fixed = FIXED_RANGES.get(self.numbers[j].kind)
            ends[:, j] = fixed or (sample[:, j].min(), sample[:, j].max())
        return self._without_lone_values(ends)

    def layout(self, sample: Batch, target: TargetTransform) -> Layout:
        """What a model may know of its inputs. `sample` is some encoded training rows."""
        schema = self.schema
        kinds = [feature.kind for feature in self.numbers]
        low, high = self.ranges(sample.numbers)
        center = np.where(low == high, low, exact_center(sample.numbers.astype(float, copy=False)))
        names = [*schema.numbers, *schema.dates]
        time = schema.roles.time
        counter = schema.roles.order[:1]  # the user's time, even if it is a plain number
        return Layout(
            center,
            low,
            high,
            target_center=float(exact_center(sample.y)),
            levels=self.sizes,
            flags=kinds.count("flag"),
            trends=tuple(
                j for j, name in enumerate(names) if kinds[j] == "trend" or name in counter
            ),
            target=target,
            categories=self.levels,
            cycles=tuple(j for j, kind in enumerate(kinds) if kind == "cycle"),
            clock=tuple(names.index(name) for name in schema.clock or counter if name in names),
            clock_units=time.years_per_unit if time else (),
            vocabularies=tuple(feature.words for feature in self.features if feature.words),
        )


def _training_range(encoder: Encoder, columns: TrainingColumns) -> TrainingRange:
    measured = encoder.measured(columns.sample)
    own = columns.sample.numbers.shape[1]  # the table's numbers and dates, whose ends are exact
    low = np.append(columns.statistics.low, np.fmin.reduce(measured[:, own:], axis=0))
    high = np.append(columns.statistics.high, np.fmax.reduce(measured[:, own:], axis=0))
    return TrainingRange.learn(measured, low, high, dates=slice(len(columns.schema.numbers), own))


def _examples(columns: TrainingColumns) -> dict[str, tuple[str, ...]]:
    schema = columns.schema
    names = [name for name in schema.texts if name not in schema.categories]
    texts = zip(names, columns.sample.of(schema, names), strict=True)
    return {
        name: _median_point(text) if name in schema.points else _commonest(text, columns.first)
        for name, text in texts
    }


def _median_point(text: Text) -> tuple[str, ...]:
    """The typical cell of coordinates: the median of each of its two numbers, in their order."""
    pairs = pairs_as_written(text.values)[text.index]
    pairs = pairs[~np.isnan(pairs[:, 0]) & pairs.any(axis=1)]
    return ("{:.8g}, {:.8g}".format(*np.median(pairs, axis=0)),) if len(pairs) else ("",)


def _commonest(text: Text, rows: Any) -> tuple[str, ...]:
    """The commonest cells, of those that several rows share. Failing any, a blank."""
    counts = Counter[str]()
    for cell, count in zip(text.values, text.counts(rows), strict=True):
        counts[cell or ""] += count
    shared = [cell for cell, count in counts.items() if count >= FEWEST_ROWS_FOR_A_WORD]
    shared.sort(key=lambda cell: (-counts[cell], cell))
    return tuple(shared[:EXAMPLES]) or ("",)


def _side_by_side(blocks: list[Array], rows: int, dtype: type) -> Array:
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate(blocks, axis=1) if blocks else np.empty((rows, 0), dtype)
