"""Topics: the leading directions of a text's words, by latent semantic analysis.

Rows that say the same thing lie close together in them, even where their words differ.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch, Layout
from ridgepole.models.compiled import compiled

TOPICS = 16  # of a text; each is one more column for the kernel to weigh
MOST_TEXTS = 2
FEWEST_WORDS = 6  # in the average row; the joint encoding says all that a shorter text has to
ROWS = 10_000  # that topics are learned from
POWER_STEPS = 4  # of the randomised singular value decomposition


@dataclass(frozen=True)
class Topics:
    start: int  # of its vocabulary, among all the words
    rarity: Annotated[Array, "float32 words"]  # the inverse document frequency
    loadings: Annotated[Array, "float32 words topics"]

    @staticmethod
    def learn(start: int, words: Any) -> "Topics":
        """`words` is a sparse (rows, words) matrix of one text."""
        rarity = (1 + np.log((1 + words.shape[0]) / (1 + words.sum(axis=0)))).astype(np.float32)
        weighted = _weighted(words, rarity)
        random = np.random.default_rng(0)
        loadings = random.normal(size=(len(rarity), 2 * TOPICS)).astype(np.float32)
        for _ in range(POWER_STEPS):
            product = weighted.T @ (weighted @ loadings)
            loadings, sizes, _ = np.linalg.svd(product, full_matrices=False)
        kept = np.flatnonzero(sizes[:TOPICS] > 1e-4 * sizes[0])  # the rest are rounding
        return Topics(start, rarity, np.ascontiguousarray(loadings[:, kept]))

    def __call__(self, batch: Batch) -> Array:
        """The weighted words times the loadings. Sparse matrices are too slow for one row."""
        out = np.zeros((len(batch), self.loadings.shape[1]), np.float32)
        starts = batch.words.indptr.astype(np.int64, copy=False)
        words = batch.words.indices.astype(np.int64, copy=False)
        _project(starts, words - self.start, self.rarity, self.loadings, out)
        return out


def learn_topics(batch: Batch, layout: Layout) -> tuple[Topics, ...]:
    """The topics of the longest texts, if those are long enough to have any."""
    starts = np.cumsum([0, *layout.vocabularies]).tolist()
    some = evenly(len(batch), ROWS)
    texts = {start: batch.words[some][:, start:stop] for start, stop in pairwise(starts)}
    longest = sorted(texts, key=lambda start: -texts[start].nnz)[:MOST_TEXTS]
    return tuple(Topics.learn(start, texts[start]) for start in longest if _is_long(texts[start]))


def _is_long(words: Any) -> bool:
    return words.nnz >= FEWEST_WORDS * words.shape[0] and min(words.shape) > 2 * TOPICS


def _weighted(words: Any, rarity: Array) -> Any:
    """Each word weighted by its rarity, and each row scaled to unit length."""
    weighted = words.astype(np.float32)
    rows = np.arange(words.shape[0]).repeat(np.diff(words.indptr))
    values = rarity[weighted.indices]
    weighted.data = (values / np.sqrt(np.bincount(rows, values**2))[rows]).astype(np.float32)
    return weighted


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
