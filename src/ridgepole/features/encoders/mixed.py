"""Cells that mix numbers and words, such as "2 BHK": their numbers, and their form, "#bhk"."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.cells import parts_of, readings_of
from ridgepole.features.columns.levels import Levels, Spellings
from ridgepole.features.columns.schema import Raw, Schema, Text
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns, Unfamiliar
from ridgepole.settings import FEWEST_ROWS_FOR_A_WORD

MOST_NUMBERS = 3  # that are read of a cell
OTHER = "(other)"  # the level of every rare form


@dataclass(frozen=True)
class CellNumbers(ColumnEncoder):
    """The first, second and third number of each mixed column, where enough cells have one."""

    columns: Annotated[Array, "int64 numbers"]  # each number's column, among the mixed ones
    turns: Annotated[Array, "int64 numbers"]  # and its turn in the cell, from 0
    medians: Annotated[Array, "float64 numbers"]  # fill a gap, which the cell's form then marks
    decimal_commas: tuple[bool, ...]  # of each mixed column

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        texts = columns.sample.of(columns.schema, columns.schema.mixed)
        commas = tuple(map(_has_decimal_comma, texts))
        found = []
        for column, (text, comma) in enumerate(zip(texts, commas, strict=True)):
            for turn, values in enumerate(_numbers(text, comma)[text.index].T):
                known = values[~np.isnan(values)]
                if len(known) >= min(FEWEST_ROWS_FOR_A_WORD, len(values)):
                    found.append((column, turn, np.median(known)))
        if not found:
            return None
        places, turns, medians = zip(*found, strict=True)
        return cls(np.array(places, np.int64), np.array(turns, np.int64), np.array(medians), commas)

    def features(self, schema: Schema) -> list[Feature]:
        names = [schema.mixed[column] for column in self.columns]
        numbered = zip(names, self.turns, strict=True)
        return [Feature(name, f"{name} (number {turn + 1})") for name, turn in numbered]

    def measured(self, schema: Schema, raw: Raw) -> Array:
        texts = zip(raw.of(schema, schema.mixed), self.decimal_commas, strict=True)
        numbers = np.hstack([_numbers(text, comma)[text.index] for text, comma in texts])
        return numbers[:, MOST_NUMBERS * self.columns + self.turns]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        numbers = self.measured(schema, raw)
        return np.where(np.isnan(numbers), self.medians, numbers)


def _numbers(text: Text, comma: bool) -> Array:
    """(distinct cells, MOST_NUMBERS), with NaN where a cell has fewer."""
    found = np.full((len(text.values), MOST_NUMBERS), np.nan)
    for row, cell in zip(found, text.values, strict=True):
        for turn, number in enumerate(parts_of(cell).numbers[:MOST_NUMBERS]):
            readings = readings_of(number)
            row[turn] = readings.with_comma if comma else readings.with_point
    return found


def _has_decimal_comma(text: Text) -> bool:
    """Whether a column's decimal mark is the comma.

    Most of its numbers may prove that. Failing proof, the mark is whichever makes a doubtful number
    such as "1.200" more like the numbers that leave no doubt.
    """
    numbers = (number for cell in text.values for number in parts_of(cell).numbers)
    proofs = Counter(readings_of(number).proves for number in numbers)
    if proofs[","] != proofs["."]:
        return proofs[","] > proofs["."]
    sizes_with_point = np.log1p(abs(_numbers(text, comma=False)))
    sizes_with_comma = np.log1p(abs(_numbers(text, comma=True)))
    point_misfit = comma_misfit = 0.0
    for with_point, with_comma in zip(sizes_with_point.T, sizes_with_comma.T, strict=True):
        sure = with_point == with_comma
        doubtful = abs(with_point - with_comma) > 0  # a gap is neither
        if sure.any():
            usual = np.median(with_point[sure])
            point_misfit += abs(with_point[doubtful] - usual).sum()
            comma_misfit += abs(with_comma[doubtful] - usual).sum()
    return bool(comma_misfit < point_misfit)


@dataclass(frozen=True)
class CellForms(ColumnEncoder):
    """Each mixed column's forms, as a category.

    Forms that few rows share are all one level, so that their words stay out of the model.
    """

    levels: tuple[Levels, ...]

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        texts = columns.sample.of(columns.schema, columns.schema.mixed)
        return cls(tuple(_form_levels(text, columns) for text in texts)) if texts else None

    def features(self, schema: Schema) -> list[Feature]:
        named = zip(schema.mixed, self.levels, strict=True)
        return [Feature(name, f"{name} (form)", "category", levels) for name, levels in named]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        columns = zip(self.levels, raw.of(schema, schema.mixed), strict=True)
        return np.column_stack([levels.places(_forms(text, levels)) for levels, text in columns])

    def unfamiliar(self, schema: Schema, raw: Raw) -> Iterator[Unfamiliar]:
        texts = raw.of(schema, schema.mixed)
        for name, levels, text in zip(schema.mixed, self.levels, texts, strict=True):
            is_rare = np.array(_forms(text, levels).values, object) == OTHER
            complaint = "is written as few or none were in training"
            yield Unfamiliar(name, text, is_rare[text.index], complaint)


def _form_levels(text: Text, columns: TrainingColumns) -> Levels:
    rows = Spellings()
    distinct_rows = Spellings()
    counts = zip(text.values, text.counts(), text.counts(columns.first), strict=True)
    for cell, count, distinct in counts:
        rows[parts_of(cell).form] += count
        distinct_rows[parts_of(cell).form] += distinct
    table_rows_per_sampled = columns.statistics.rows / len(columns.sample)
    forms = Spellings()
    for form, count in rows.items():
        level = form if distinct_rows[form] >= FEWEST_ROWS_FOR_A_WORD else OTHER
        forms[level] += round(table_rows_per_sampled * count)
    return Levels.of(forms, None, columns.fewest_rows)


def _forms(text: Text, levels: Levels) -> Text:
    """A column with each cell replaced by its form's level."""
    known = set(levels.labels)
    forms = (parts_of(cell).form for cell in text.values)
    return Text([form if form in known else OTHER for form in forms], text.index)
