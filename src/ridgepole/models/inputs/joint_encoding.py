"""Joint encoding: what a row's levels, words and pairs add up to in one additive model, as a few more inputs.

Target encoding measures each category by itself. Here a street is credited only with what its district leaves, and a
word with what the other words leave. As there, a training row gets the values that the other folds give it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Layout
from ridgepole.models.additive.backfitting import ALL, LANES, Design
from ridgepole.models.additive.terms import Terms


@dataclass(frozen=True)
class JointEncoding:
    terms: Terms
    effects: Annotated[Array, "float32 terms"]

    def __post_init__(self) -> None:
        if len(self.effects) != self.terms.starts()[-1]:
            raise ValueError("the effects do not fit the terms")

    @property
    def width(self) -> int:
        return self._outputs[1]

    @cached_property
    def _outputs(self) -> tuple[Array, int]:
        return _outputs(self.terms)

    def __call__(self, batch: Batch) -> Array:
        rows, terms = self.terms.entries(batch)
        output, width = self._outputs
        return _sums(rows * width + output[terms], self.effects[terms], len(batch), width)


def _outputs(terms: Terms) -> tuple[Array, int]:
    """Each term's output: one for the levels, one for each vocabulary, and one for the pairs."""
    texts = len(terms.vocabularies)
    by_block = [0] * len(terms.levels) + list(range(1, 1 + texts)) + [1 + texts] * len(terms.pairs)
    return np.array(by_block, np.int64).repeat(np.diff(terms.starts())), 1 + texts + bool(
        terms.pairs
    )


def _sums(cells: Array, effects: Array, rows: int, width: int) -> Array:
    """The first output becomes the total."""
    sums = np.bincount(cells, effects, rows * width).astype(float, copy=False).reshape(rows, width)
    sums[:, 0] = sums.cumsum(axis=1)[:, -1]
    return sums


@dataclass(frozen=True)
class JointEncoder:
    terms: Terms
    design: Design
    y: Array
    weight: Array
    cells: Array  # for each of the design's entries: its row and its output

    @staticmethod
    def of(batch: Batch, layout: Layout) -> "JointEncoder":
        """`batch` has scaled numbers, a standardised target on which effects add, and weights."""
        assert batch.weight is not None
        terms = Terms.of(batch, layout)
        (rows, own), (output, width) = terms.entries(batch), _outputs(terms)
        design = Design.of(batch.numbers, rows, own, terms.starts(), batch.fold)
        return JointEncoder(
            terms,
            design,
            batch.y,
            batch.weight,
            design.rows * width + output[design.cells // LANES],
        )

    def learn(self, held_out: Array | None = None) -> tuple[JointEncoding, Array]:
        effects = self.design.fit(
            self.y, self.weight if held_out is None else self.weight * ~held_out
        ).effects
        encoding = JointEncoding(self.terms, effects[:, ALL].copy())
        return encoding, _sums(
            self.cells, effects.take(self.design.cells), len(self.y), encoding.width
        )
