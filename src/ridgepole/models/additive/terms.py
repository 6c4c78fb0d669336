"""The sparse terms of an additive model: each level, each word, and each cell of a pair of large categories."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch, Layout
from ridgepole.settings import FEWEST_ROWS_HELD

LARGE, MOST_TRIED, MOST_PAIRS = 10, 8, 5  # levels that make a category large; categories tried; and pairs kept
ROWS = 100_000  # that pairs are judged on
MANY_LEVELS = 100
NESTED = 1.1  # cells for each level, up to which one category lies within the other
SIGNIFICANT = 4.0  # standard deviations by which a pair's cells must differ more than chance makes them


def is_sparse(layout: Layout) -> bool:
    """Whether there are terms that a network or a kernel cannot tell apart by itself."""
    return layout.most_levels > MANY_LEVELS or bool(layout.vocabularies)


@dataclass(frozen=True)
class Pair:
    categories: tuple[int, int]
    cells: Annotated[Array, "int64 cells"]  # those of three rows or more, sorted

    def places(self, batch: Batch) -> Array:
        """Each row's place among the cells, or -1."""
        cell = _cell(batch.places, self.categories)
        at = np.minimum(self.cells.searchsorted(cell), len(self.cells) - 1)
        return np.where(self.cells[at] == cell, at, -1)


def _cell(places: Array, categories: tuple[int, int]) -> Array:
    """Each place counts from 1, so that an unseen level's is 0."""
    return places[:, categories[0]] * np.int64(2**31) + places[:, categories[1]] + (2**31 + 1)


def find_pairs(
    batch: Batch, layout: Layout, residual: Array, large: int = LARGE, significant: float = SIGNIFICANT
) -> tuple[Pair, ...]:
    """Those whose cells differ in what the categories, each by itself, leave unexplained."""
    sizes = [len(levels.labels) for levels in layout.categories]
    tried = sorted(sorted((j for j, size in enumerate(sizes) if size >= large), key=lambda j: -sizes[j])[:MOST_TRIED])
    # A group's rows are alike whatever a pair says, so one row stands for them.
    rows = np.arange(len(batch)) if batch.group is None else np.unique(batch.group, return_index=True)[1]
    judged = rows[evenly(len(rows), ROWS)]
    ranks, places, found = residual[judged].argsort().argsort() - (len(judged) - 1) / 2, batch.places[judged], []
    levels = {j: len(np.unique(places[:, j])) for j in tried}
    for categories in combinations(tried, 2):
        _, which, counts = np.unique(_cell(places, categories), return_inverse=True, return_counts=True)
        kept = counts >= FEWEST_ROWS_HELD
        if kept.any() and len(counts) > NESTED * max(map(levels.__getitem__, categories)):
            products = ((np.bincount(which, ranks) ** 2 - np.bincount(which, ranks**2)) / counts)[kept].sum()
            found.append((products / ranks.var() / np.sqrt(2 * (1 - 1 / counts[kept]).sum()), categories))
    pairs = []
    for strength, categories in sorted(found, reverse=True)[:MOST_PAIRS]:
        if strength > significant:
            cells, counts = np.unique(_cell(batch.places[rows], categories), return_counts=True)
            pairs.append(Pair(categories, cells[counts >= FEWEST_ROWS_HELD]))
    return tuple(pairs)


@dataclass(frozen=True)
class Terms:
    """In blocks: one for each category, then for each vocabulary, then for each pair."""

    levels: tuple[int, ...]  # of each category, those that have a term
    vocabularies: tuple[int, ...]
    pairs: tuple[Pair, ...] = ()

    @staticmethod
    def of(layout: Layout, pairs: tuple[Pair, ...] = ()) -> "Terms":
        return Terms(tuple(levels.own for levels in layout.categories), layout.vocabularies, pairs)

    def starts(self) -> Array:
        """Each block's first term, and then the number of terms."""
        return np.cumsum([0, *self.levels, *self.vocabularies, *(len(pair.cells) for pair in self.pairs)])

    def entries_of_levels(self, batch: Batch) -> tuple[Array, Array]:
        """`entries`, for terms that leave the batch's words aside."""
        return self.entries(replace(batch, words=None))

    def entries(self, batch: Batch) -> tuple[Array, Array]:
        """The rows and the terms that they have. One row's terms come in the same order in any batch."""
        firsts, sizes, first_word = self._blocks
        places = batch.places.T
        if self.pairs:
            places = np.concatenate([places, [pair.places(batch) for pair in self.pairs]])
        if len(places) != len(sizes) or sum(self.vocabularies) != (0 if batch.words is None else batch.words.shape[1]):
            raise ValueError("the terms do not fit the levels and words")
        known = (places >= 0) & (places < sizes)
        rows, terms = known.nonzero()[1], (firsts + places)[known]
        if not self.vocabularies:
            return np.ascontiguousarray(rows), terms
        ends = batch.words.indptr
        worded = np.arange(len(batch)).repeat(ends[1:] - ends[:-1])
        return np.concatenate([rows, worded]), np.concatenate([terms, first_word + batch.words.indices])

    @cached_property
    def _blocks(self) -> tuple[Array, Array, Array]:
        """The first term and the size of each category's and pair's block, as columns; and the first word's term."""
        starts, words = self.starts(), slice(len(self.levels), len(self.levels) + len(self.vocabularies))
        return np.delete(starts[:-1], words)[:, None], np.delete(np.diff(starts), words)[:, None], starts[words.start]
