"""The sparse terms of an additive model: each level, each word, and each cell of a pair."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Layout
from ridgepole.models.additive.pairs import Pair

MANY_LEVELS = 100


def is_sparse(layout: Layout) -> bool:
    """Whether there are terms that a network or a kernel cannot tell apart by itself."""
    return layout.most_levels > MANY_LEVELS or bool(layout.vocabularies) or bool(layout.pairs)


@dataclass(frozen=True)
class Terms:
    """Terms are numbered in blocks: one for each category, each vocabulary, and then each pair."""

    levels: tuple[int, ...]  # how many of each category's levels have a term
    vocabularies: tuple[int, ...]  # how many words each has
    pairs: tuple[Pair, ...] = ()

    @staticmethod
    def of(batch: Batch, layout: Layout) -> "Terms":
        pairs = [Pair.of(batch, categories) for categories in layout.pairs]
        levels = tuple(levels.own for levels in layout.categories)
        return Terms(levels, layout.vocabularies, tuple(pair for pair in pairs if len(pair.cells)))

    def starts(self) -> Array:
        """Each block's first term, and then the number of terms."""
        cells = (len(pair.cells) for pair in self.pairs)
        return np.cumsum([0, *self.levels, *self.vocabularies, *cells])

    def entries(self, batch: Batch) -> tuple[Array, Array]:
        """Two arrays, of a row and of a term that it has.

        One row's terms come in the same order in any batch, so its sum is the same to the bit.
        """
        firsts, sizes, first_word = self._blocks
        places = batch.places.T
        if self.pairs:
            places = np.concatenate([places, [pair.places(batch) for pair in self.pairs]])
        words = 0 if batch.words is None else batch.words.shape[1]
        if len(places) != len(sizes) or sum(self.vocabularies) != words:
            raise ValueError("the terms do not fit the levels and words")

        known = (places >= 0) & (places < sizes)
        rows = known.nonzero()[1]
        terms = (firsts + places)[known]
        if not self.vocabularies:
            return np.ascontiguousarray(rows), terms
        ends = batch.words.indptr
        word_rows = np.arange(len(batch)).repeat(ends[1:] - ends[:-1])
        word_terms = first_word + batch.words.indices
        return np.concatenate([rows, word_rows]), np.concatenate([terms, word_terms])

    def entries_of_levels(self, batch: Batch) -> tuple[Array, Array]:
        """`entries`, for terms that leave the batch's words aside."""
        return self.entries(replace(batch, words=None))

    @cached_property
    def _blocks(self) -> tuple[Array, Array, Array]:
        """The first term and the size of each category and pair; and the first word's term."""
        starts = self.starts()
        words = slice(len(self.levels), len(self.levels) + len(self.vocabularies))
        firsts = np.delete(starts[:-1], words)
        sizes = np.delete(np.diff(starts), words)
        return firsts[:, None], sizes[:, None], starts[words.start]
