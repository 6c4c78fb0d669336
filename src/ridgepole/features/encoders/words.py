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

(BLANK,) = words_of(None)
ROWS = 50_000  # that a vocabulary is learned from
MOST_WORDS, MOST_FLAGS = (
    20_000,
    300,
)  # of a column, the commonest first; a flag is a dense column, and costs more


def _vocabulary(text: Text, is_category: bool, most: int) -> tuple[str, ...]:
    """A word that is in every row says nothing, and one that is in one level of a category says nothing new."""
    rows, cells = Counter[str](), Counter[str]()
    for cell, count in zip(text.values, text.counts(), strict=True):
        words = words_of(cell)
        cells.update(words)
        if count > 1:
            rows.update(dict.fromkeys(words, count - 1))
    shared = [
        (-total, word)
        for word, count in cells.items()
        if FEWEST_ROWS_FOR_A_WORD <= (total := count + rows.get(word, 0)) < len(text.index)
        and count > is_category
    ]
    return tuple(word for _, word in sorted(shared)[:most])


@dataclass(frozen=True)
class Words(ColumnEncoder):
    vocabularies: tuple[tuple[str, ...], ...]
    as_flags: bool  # a 0/1 number for each word, in place of a sparse matrix

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        schema, rows = columns.schema, np.arange(len(columns.sample))[columns.first]
        if not schema.worded:
            return None
        texts = columns.sample[rows[evenly(len(rows), ROWS)]].of(schema, schema.worded)
        most, named = (
            MOST_WORDS if columns.sparse else MOST_FLAGS,
            zip(schema.worded, texts, strict=True),
        )
        found = tuple(_vocabulary(text, name in schema.categories, most) for name, text in named)
        return cls(found, not columns.sparse) if any(found) else None

    def features(self, schema: Schema) -> list[Feature]:
        named = zip(schema.worded, self.vocabularies, strict=True)
        if self.as_flags:
            return [
                Feature(name, f'{name} has "{word}"', "flag")
                for name, words in named
                for word in words
            ]
        return [
            Feature(name, f"{name} (words)", "words", words=len(words))
            for name, words in named
            if words
        ]

    def unfamiliar(self, schema: Schema, raw: Raw) -> Iterator[Unfamiliar]:
        for name, words in zip(schema.worded, self.vocabularies, strict=True):
            if name in schema.free and words and BLANK not in words:
                text = raw.texts[schema.texts.index(name)]
                yield Unfamiliar(
                    name, text, np.array([not cell for cell in text.values])[text.index], ""
                )

    @cached_property
    def _places(self) -> list[dict[str, int]]:
        starts = np.cumsum([0, *map(len, self.vocabularies)]).tolist()
        return [
            {word: at for at, word in enumerate(own, start)}
            for own, start in zip(self.vocabularies, starts)
        ]  # noqa: B905

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Any:
        from scipy.sparse import csr_array

        def sparse(rows: list[list[int]]) -> Any:
            words, starts = (
                np.fromiter(chain.from_iterable(rows), np.int64),
                np.array([0, *accumulate(map(len, rows))]),
            )
            return csr_array(
                (np.ones(len(words), bool), words, starts),
                (len(rows), sum(map(len, self.vocabularies))),
            )

        columns = [
            (
                [
                    sorted(map(places.__getitem__, words_of(cell) & places.keys()))
                    for cell in text.values
                ],
                text.index,
            )
            for places, text in zip(self._places, raw.of(schema, schema.worded), strict=True)
            if places
        ]
        if len(raw) <= FEW_ROWS:  # each sparse matrix costs as much as many rows do
            matrix = sparse(
                [
                    [word for known, index in columns for word in known[index[r]]]
                    for r in range(len(raw))
                ]
            )
        else:
            matrix = reduce(add, (sparse(known)[index] for known, index in columns))
        return matrix.toarray().astype(float) if self.as_flags else matrix
