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

BLANK = "(missing)"  # how the level of a gap is shown
POOL_ROWS = 10  # with fewer, a pool would say more about those rows than about the next rare level
SIGN_ROWS = (
    0.5  # that a pooled level counts as: a model keeps its sign, which tells less than a row
)
Spellings = Counter[str | None]  # the rows that have each cell, as it was written


@dataclass(frozen=True)
class Levels:
    """A category's levels, the commonest first. The label "" is the missing value.

    A level's *place* is its index among the labels, and its *code* is what a model is given.
    Whatever a model learns about a level of one or two rows gives their targets away. So such rare
    levels may come last, and have no code of their own. They share a `pool` with unseen levels,
    or if they are too few for that, are taken for the commonest level.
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
        """A level is rare if it has under `fewest` rows, leaving aside the `copies` of others."""
        rows = Counter[str]()
        distinct_rows = Counter[str]()
        labels: dict[str, str] = {}  # each level's commonest spelling
        for cell in sorted(spellings, key=lambda cell: (-spellings[cell], cell or "")):
            key = level_key(cell)
            rows[key] += spellings[cell]
            distinct_rows[key] += spellings[cell] - (copies[cell] if copies else 0)
            labels.setdefault(key, cell or "")
        rare = {key for key in rows if max(distinct_rows[key], 1) < fewest}
        keys = sorted(rows, key=lambda key: (key in rare, -rows[key], key))
        return Levels(
            labels=tuple(labels[key] for key in keys),
            counts=np.array([rows[key] for key in keys], np.int64),
            own=len(keys) - len(rare),
            pool=sum(distinct_rows[key] for key in rare) >= POOL_ROWS,
        )

    @property
    def size(self) -> int:
        """The number of codes."""
        return max(self.own + self.pool, 1)

    def places(self, text: Text) -> Array:
        """Each row's place among the labels; -1 for a level that training never saw."""
        return np.array(list(map(self._place, text.values)), np.int32).take(text.index)

    def _place(self, cell: str | None) -> int:
        place = self._places.get(cell)
        if place is None:
            place = self._places.get(level_key(cell), -1)
        return place if self.pool or place < self.own else 0

    @cached_property
    def _places(self) -> dict[str | None, int]:
        """By each level's key, and to save working that out, by its label too."""
        by_key: dict[str | None, int] = {
            level_key(label): at for at, label in enumerate(self.labels)
        }
        blanks = [place for key, place in by_key.items() if key in MISSING_WORDS]
        if blanks:  # one tool writes NA where another leaves a blank
            by_key = dict.fromkeys(MISSING_WORDS, by_key.get("", blanks[0])) | by_key
        return by_key | {label: place for place, label in enumerate(self.labels)}

    def codes(self, places: Array) -> Array:
        return self._codes[places] if self.pool else places

    @cached_property
    def _codes(self) -> Array:
        """The code of each place. The last, at -1, is an unseen level's."""
        return np.minimum(np.arange(len(self.labels) + 1, dtype=np.int32), self.own)

    def outside_fold(self, places: Array, fold: Array) -> Array:
        """For each of some training rows, how many rows of its level are in other folds."""
        level_in_fold = fold.astype(np.int64) * len(self.labels) + places
        inside = np.bincount(level_in_fold)[level_in_fold]
        return np.maximum(self.counts[places] - inside, 0)

    def pooled(self, places: Array, rows: Array) -> Array:
        """Whether these levels are in the pool, or would be if they had only this many rows."""
        return self.pool & ((places >= self.own) | (rows < FEWEST_ROWS_HELD))

    def known(self, places: Array, fold: Array | None = None) -> Array:
        """From how many rows a fit knows each row's level.

        Given the rows' folds, that is a fit which was made without each one's own fold.
        """
        if fold is None:
            return self._known[places]
        return self._discounted(places, self.outside_fold(places, fold))

    @cached_property
    def _known(self) -> Array:
        return np.append(self._discounted(np.arange(len(self.labels)), self.counts), 0)

    def _discounted(self, places: Array, rows: Array) -> Array:
        return np.where(self.pooled(places, rows), SIGN_ROWS * (rows > 0), rows)


def commonest(counts: Iterable[Array], most: int, fewest_rows: float) -> Array:
    """(2, levels): the category and the code of the `most` levels that have the most rows.

    `counts` has each category's rows, by code.
    """
    common = [
        (-rows, category, code)
        for category, by_code in enumerate(counts)
        for code, rows in enumerate(by_code.tolist())
        if rows >= fewest_rows
    ]
    _, categories, codes = np.array(sorted(common)[:most], np.int64).reshape(-1, 3).T
    return np.array([categories, codes])
