"""Cells that mix numbers and words, such as "2 BHK": their numbers, and a category of what is left."""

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

MOST_NUMBERS = 3  # of a cell
OTHER = "(other)"


def _numbers(text: Text, comma: bool) -> Array:
    """(distinct cells, MOST_NUMBERS), with NaN where a cell has fewer."""
    found = np.full((len(text.values), MOST_NUMBERS), np.nan)
    for own, cell in zip(found, text.values, strict=True):
        for j, number in enumerate(parts_of(cell)[0][:MOST_NUMBERS]):
            own[j] = readings_of(number)[comma]
    return found


def _has_decimal_comma(text: Text) -> bool:
    """What most of its numbers prove. Failing that, whichever makes "1.200" more like the numbers beside it."""
    marks = Counter(readings_of(number)[2] for cell in text.values for number in parts_of(cell)[0])
    if marks[","] != marks["."]:
        return marks[","] > marks["."]
    point, comma = (np.log1p(abs(_numbers(text, mark))) for mark in (False, True))
    distances = np.zeros(2)
    for by_point, by_comma in zip(point.T, comma.T, strict=True):
        sure, doubtful = by_point == by_comma, abs(by_point - by_comma) > 0
        if sure.any():
            distances += [
                abs(own[doubtful] - np.median(by_point[sure])).sum() for own in (by_point, by_comma)
            ]
    return bool(distances[1] < distances[0])


@dataclass(frozen=True)
class CellNumbers(ColumnEncoder):
    columns: Annotated[Array, "int64 numbers"]  # each number's column, among the mixed ones
    turns: Annotated[Array, "int64 numbers"]  # and its turn in the cell
    medians: Annotated[
        Array, "float64 numbers"
    ]  # for a cell that has fewer, which what is left of it tells
    decimal_commas: tuple[bool, ...]

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        texts, found = columns.sample.of(columns.schema, columns.schema.mixed), []
        commas = tuple(map(_has_decimal_comma, texts))
        for column, (text, comma) in enumerate(zip(texts, commas, strict=True)):
            for turn, values in enumerate(_numbers(text, comma)[text.index].T):
                if len(known := values[~np.isnan(values)]) >= min(
                    FEWEST_ROWS_FOR_A_WORD, len(values)
                ):
                    found.append((column, turn, np.median(known)))
        places = np.array(found).reshape(-1, 3).T
        return (
            cls(places[0].astype(np.int64), places[1].astype(np.int64), places[2].copy(), commas)
            if found
            else None
        )

    def features(self, schema: Schema) -> list[Feature]:
        names = [schema.mixed[column] for column in self.columns]
        return [
            Feature(name, f"{name} (number {turn + 1})")
            for name, turn in zip(names, self.turns, strict=True)
        ]

    def measured(self, schema: Schema, raw: Raw) -> Array:
        """With their gaps."""
        texts = zip(raw.of(schema, schema.mixed), self.decimal_commas, strict=True)
        numbers = np.hstack([_numbers(text, comma)[text.index] for text, comma in texts])
        return numbers[:, MOST_NUMBERS * self.columns + self.turns]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        numbers = self.measured(schema, raw)
        return np.where(np.isnan(numbers), self.medians, numbers)


@dataclass(frozen=True)
class CellForms(ColumnEncoder):
    """What is left of each cell, such as "#bhk". Forms that few rows share are all one, so their words are not kept."""

    levels: tuple[Levels, ...]

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        found, scale = [], columns.statistics.rows / len(columns.sample)
        for text in columns.sample.of(columns.schema, columns.schema.mixed):
            rows, distinct, forms = Spellings(), Spellings(), Spellings()
            for cell, count, unrepeated in zip(
                text.values, text.counts(), text.counts(columns.first), strict=True
            ):
                rows[parts_of(cell)[1]] += count
                distinct[parts_of(cell)[1]] += unrepeated
            for form, count in rows.items():
                forms[form if distinct[form] >= FEWEST_ROWS_FOR_A_WORD else OTHER] += round(
                    scale * count
                )
            found.append(Levels.of(forms, None, columns.fewest_rows))
        return cls(tuple(found)) if found else None

    def features(self, schema: Schema) -> list[Feature]:
        named = zip(schema.mixed, self.levels, strict=True)
        return [Feature(name, f"{name} (form)", "category", levels) for name, levels in named]

    def _forms(self, schema: Schema, raw: Raw) -> Iterator[tuple[Levels, Text, list[str]]]:
        for levels, text in zip(self.levels, raw.of(schema, schema.mixed), strict=True):
            known = set(levels.labels)
            yield (
                levels,
                text,
                [form if (form := parts_of(cell)[1]) in known else OTHER for cell in text.values],
            )

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        return np.column_stack(
            [levels.places(Text(forms, t.index)) for levels, t, forms in self._forms(schema, raw)]
        )

    def unfamiliar(self, schema: Schema, raw: Raw) -> Iterator[Unfamiliar]:
        for name, (_, text, forms) in zip(schema.mixed, self._forms(schema, raw), strict=True):
            yield Unfamiliar(
                name,
                text,
                (np.array(forms, object) == OTHER)[text.index],
                "is written as few or none were in training",
            )
