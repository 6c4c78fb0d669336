"""Topics: the leading directions of a text's words, by latent semantic analysis. Rows that say the same lie close."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch, Layout
from ridgepole.models.compiled import compiled

TOPICS, MOST_TEXTS = 16, 2  # each topic is one more column for the kernel to weigh
FEWEST_WORDS = (
    6  # and phrases, in the average row; the joint encoding says all that a shorter text has to
)
ROWS, POWER_STEPS = 10_000, 4


@dataclass(frozen=True)
class Topics:
    start: int  # of its vocabulary, among all the words
    rarity: Annotated[Array, "float32 words"]  # the inverse document frequency
    loadings: Annotated[Array, "float32 words topics"]

    def __call__(self, batch: Batch) -> Array:
        """`_weighted` words times the loadings, without the sparse matrices, which cost more than a row does."""
        out = np.zeros((len(batch), self.loadings.shape[1]), np.float32)
        starts, words = (
            part.astype(np.int64, copy=False) for part in (batch.words.indptr, batch.words.indices)
        )
        _project(starts, words - self.start, self.rarity, self.loadings, out)
        return out


@compiled(entry=True)
def _project(starts: Array, words: Array, rarity: Array, loadings: Array, out: Array) -> None:
    """Row r has words[starts[r] : starts[r + 1]]. Those that have no rarity are another text's."""
    for r in range(len(out)):
        squares = 0.0
        for at in range(starts[r], starts[r + 1]):
            if 0 <= words[at] < len(rarity):
                squares += rarity[words[at]] * rarity[words[at]]
        for at in range(starts[r], starts[r + 1]):
            if 0 <= words[at] < len(rarity):
                weight = np.float32(rarity[words[at]] / np.sqrt(squares))
                for topic in range(out.shape[1]):
                    out[r, topic] += weight * loadings[words[at], topic]


def _weighted(words: Any, rarity: Array) -> Any:
    """Each row at unit length."""
    words, rows = words.astype(np.float32), np.arange(words.shape[0]).repeat(np.diff(words.indptr))
    values = rarity[words.indices]
    words.data = (values / np.sqrt(np.bincount(rows, values**2))[rows]).astype(np.float32)
    return words


def learn_topics(batch: Batch, layout: Layout) -> tuple[Topics, ...]:
    """For the longest texts."""
    starts, found = np.cumsum([0, *layout.vocabularies]).tolist(), []
    texts = [
        (start, batch.words[evenly(len(batch), ROWS)][:, start:stop])
        for start, stop in pairwise(starts)
    ]
    for start, words in sorted(texts, key=lambda text: -text[1].nnz)[:MOST_TEXTS]:
        if words.nnz >= FEWEST_WORDS * words.shape[0] and min(words.shape) > 2 * TOPICS:
            rarity = (1 + np.log((1 + words.shape[0]) / (1 + words.sum(axis=0)))).astype(np.float32)
            words = _weighted(words, rarity)
            loadings = (
                np.random.default_rng(0).normal(size=(len(rarity), 2 * TOPICS)).astype(np.float32)
            )
            for _ in range(POWER_STEPS):
                loadings, sizes, _ = np.linalg.svd(
                    words.T @ (words @ loadings), full_matrices=False
                )
            kept = np.flatnonzero(sizes[:TOPICS] > 1e-4 * sizes[0])  # the rest are rounding
            found.append(Topics(start, rarity, np.ascontiguousarray(loadings[:, kept])))
    return tuple(found)
