"""Names, addresses, lists and free text, as the words that each row has."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, chain
from operator import add
from typing import Any, Self

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.columns.cells import words_of
from ridgepole.features.columns.schema import FEW_ROWS, Raw, Schema, Text
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns, Unfamiliar
from ridgepole.settings import FEWEST_ROWS_FOR_A_WORD

(BLANK,) = words_of(None)  # the one word of an empty cell
ROWS = 50_000  # that a vocabulary is learned from
MOST_WORDS = 20_000  # of a column, the commonest first
MOST_FLAGS = 300  # the same, where each word is a dense column, and so costs more


@dataclass(frozen=True)
class Words(ColumnEncoder):
    """A bag of words for each worded column."""

    vocabularies: tuple[tuple[str, ...], ...]
    as_flags: bool  # a 0/1 number for each word, in place of a sparse matrix

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        schema = columns.schema
        if not schema.worded:
            return None
        rows = np.arange(len(columns.sample))[columns.first]
        texts = columns.sample[rows[evenly(len(rows), ROWS)]].of(schema, schema.worded)
        most = MOST_WORDS if columns.sparse else MOST_FLAGS
        vocabularies = tuple(
            _vocabulary(text, name in schema.categories, most)
            for name, text in zip(schema.worded, texts, strict=True)
        )
        return cls(vocabularies, as_flags=not columns.sparse) if any(vocabularies) else None

    def features(self, schema: Schema) -> list[Feature]:
        features = []
        for name, words in zip(schema.worded, self.vocabularies, strict=True):
            if self.as_flags:
                features += [Feature(name, f'{name} has "{word}"', "flag") for word in words]
            elif words:
                features.append(Feature(name, f"{name} (words)", "words", words=len(words)))
        return features

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Any:
        # For each column: the places of each distinct cell's words, and each row's cell.
        columns = [
            ([_places_of(cell, places) for cell in text.values], text.index)
            for places, text in zip(self._places, raw.of(schema, schema.worded), strict=True)
            if places
        ]
        if len(raw) <= FEW_ROWS:  # making a sparse matrix costs as much as many rows, so make one
            rows = [
                [place for cells, index in columns for place in cells[index[row]]]
                for row in range(len(raw))
            ]
            matrix = self._matrix(rows)
        else:
            matrix = reduce(add, (self._matrix(cells)[index] for cells, index in columns))
        return matrix.toarray().astype(float) if self.as_flags else matrix

    def unfamiliar(self, schema: Schema, raw: Raw) -> Iterator[Unfamiliar]:
        """Any words are welcome, but a blank is new if training had few or none."""
        for name, words in zip(schema.worded, self.vocabularies, strict=True):
            if name in schema.free and words and BLANK not in words:
                text = raw.texts[schema.texts.index(name)]
                is_blank = np.array([not cell for cell in text.values])
                yield Unfamiliar(name, text, is_blank[text.index], "")

    @cached_property
    def _places(self) -> list[dict[str, int]]:
        """For each column, its words' places in the matrix. Each vocabulary follows the last."""
        starts = accumulate(map(len, self.vocabularies), initial=0)
        return [
            {word: place for place, word in enumerate(words, start)}
            for words, start in zip(self.vocabularies, starts, strict=False)
        ]

    def _matrix(self, rows: list[list[int]]) -> Any:
        """A sparse boolean matrix that is true at each row's places."""
        from scipy.sparse import csr_array

        places = np.fromiter(chain.from_iterable(rows), np.int64)
        starts = np.array([0, *accumulate(map(len, rows))])
        shape = (len(rows), sum(map(len, self.vocabularies)))
        return csr_array((np.ones(len(places), bool), places, starts), shape)


def _places_of(cell: str | None, places: dict[str, int]) -> list[int]:
    return sorted(map(places.__getitem__, words_of(cell) & places.keys()))


def _vocabulary(text: Text, is_category: bool, most: int) -> tuple[str, ...]:
    """A column's commonest words, of those that tell something.

    A word that is in every row tells nothing. In a category, one that is in a single level tells
    no more than the level does.
    """
    cells = Counter[str]()  # the distinct ones that have each word
    repeats = Counter[str]()  # and their further rows, which most free text has none of
    for cell, count in zip(text.values, text.counts(), strict=True):
        words = words_of(cell)
        cells.update(words)
        if count > 1:
            repeats.update(dict.fromkeys(words, count - 1))
    fewest_cells = 2 if is_category else 1
    telling = []
    for word, count in cells.items():
        rows = count + repeats.get(word, 0)
        if count >= fewest_cells and FEWEST_ROWS_FOR_A_WORD <= rows < len(text.index):
            telling.append((-rows, word))
    return tuple(word for _, word in sorted(telling)[:most])
