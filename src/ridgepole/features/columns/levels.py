"""A category's levels, and the code of each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Text, level_key
from ridgepole.settings import FEWEST_ROWS_HELD
from ridgepole.tables import MISSING_WORDS

BLANK = "(missing)"
POOL_ROWS = 10  # with fewer, a pool would say more about those rows than about the next unseen level
SIGN_ROWS = 0.5  # what a pooled level counts as: its sign tells less than one row does
Spellings = Counter[str | None]


@dataclass(frozen=True)
class Levels:
    """A category's levels, the commonest first. The label "" is the missing value.

    Whatever a model learns about a level of one or two rows gives their targets away, so such rare levels may come
    last and have no code of their own. They share a `pool`, with unseen levels, or if too few for that, are
    taken for the commonest level.
    """

    labels: tuple[str, ...]
    counts: Annotated[Array, "int64 levels"]
    own: int  # how many levels have a code of their own
    pool: bool

    def __post_init__(self) -> None:
        if not max(self.own, 1) <= len(self.labels) == len(self.counts):
            raise ValueError("a category needs levels, and a count for each")

    @staticmethod
    def of(spellings: Spellings, copies: Spellings | None = None, fewest: int = 1) -> "Levels":
        """A level is rare if it has under `fewest` rows, leaving aside those that are `copies` of another."""
        counts, distinct, labels = Counter[str](), Counter[str](), dict[str, str]()
        for value, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0] or "")):
            key = level_key(value)
            counts[key] += count
            distinct[key] += count - (copies[value] if copies else 0)
            labels.setdefault(key, value or "")
        rare = {key for key in counts if max(distinct[key], 1) < fewest}
        keys = sorted(counts, key=lambda key: (key in rare, -counts[key], key))
        pool = sum(distinct[key] for key in rare) >= POOL_ROWS
        return Levels(
            tuple(map(labels.__getitem__, keys)),
            np.array([counts[k] for k in keys], np.int64),
            len(keys) - len(rare),
            pool,
        )

    @property
    def size(self) -> int:
        """The number of codes."""
        return max(self.own + self.pool, 1)

    @cached_property
    def _places(self) -> dict[str | None, int]:
        places: dict[str | None, int] = {level_key(label): place for place, label in enumerate(self.labels)}
        # One tool writes NA where another leaves a blank.
        if blanks := [place for key, place in places.items() if key in MISSING_WORDS]:
            places = dict.fromkeys(MISSING_WORDS, places.get("", blanks[0])) | places
        return places | {label: place for place, label in enumerate(self.labels)}

    def _place(self, value: str | None) -> int:
        place = self._places.get(value)
        place = self._places.get(level_key(value), -1) if place is None else place
        return place if self.pool or place < self.own else 0

    def places(self, text: Text) -> Array:
        """Each row's level among the labels; -1 for one that training never saw."""
        return np.array(list(map(self._place, text.values)), np.int32).take(text.index)

    def codes(self, places: Array) -> Array:
        return self._codes[places] if self.pool else places

    @cached_property
    def _codes(self) -> Array:
        """The last is an unseen level's."""
        return np.minimum(np.arange(len(self.labels) + 1, dtype=np.int32), self.own)

    def outside_fold(self, places: Array, fold: Array) -> Array:
        """For some training rows: the rows of each one's level that are in other folds."""
        cell = fold.astype(np.int64) * len(self.labels) + places
        return np.maximum(self.counts[places] - np.bincount(cell)[cell], 0)

    def pooled(self, places: Array, rows: Array) -> Array:
        """Whether these levels are in the pool, or would be if they had only this many rows."""
        return self.pool & ((places >= self.own) | (rows < FEWEST_ROWS_HELD))

    def known(self, places: Array, fold: Array | None = None) -> Array:
        """The rows from which a fit knows each row's level. Given their folds, it is a fit without a row's own."""
        return self._known[places] if fold is None else self._discounted(places, self.outside_fold(places, fold))

    @cached_property
    def _known(self) -> Array:
        return np.append(self._discounted(np.arange(len(self.labels)), self.counts), 0)

    def _discounted(self, places: Array, rows: Array) -> Array:
        return np.where(self.pooled(places, rows), SIGN_ROWS * (rows > 0), rows)


def commonest(counts: Iterable[Array], most: int, fewest_rows: float) -> Array:
    """(2, levels): the category and the code of the levels with most rows, from each category's counts by code."""
    common = [
        (-rows, category, code)
        for category, by_code in enumerate(counts)
        for code, rows in enumerate(by_code.tolist())
        if rows >= fewest_rows
    ]
    return np.array(sorted(common)[:most], np.int64).reshape(-1, 3).T[1:].copy()
