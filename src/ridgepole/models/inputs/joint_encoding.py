"""Joint encoding: what a row's levels and words add up to in one additive model, as a few inputs.

Target encoding measures each category by itself. Here a street is credited only with what its
district leaves, and a word with what the other words leave. As there, a training row gets the
values that the other folds give it.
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
    """Its outputs are the sums of a row's effects: in all, for each text, and for any pairs."""

    terms: Terms
    effects: Annotated[Array, "float32 terms"]

    def __post_init__(self) -> None:
        if len(self.effects) != self.terms.starts()[-1]:
            raise ValueError("the effects do not fit the terms")

    @property
    def width(self) -> int:
        return _width(self.terms)

    @cached_property
    def _outputs(self) -> Array:
        return _outputs(self.terms)

    def __call__(self, batch: Batch) -> Array:
        rows, terms = self.terms.entries(batch)
        width = self.width
        return _sums(rows * width + self._outputs[terms], self.effects[terms], len(batch), width)


def _width(terms: Terms) -> int:
    return 1 + len(terms.vocabularies) + bool(terms.pairs)


def _outputs(terms: Terms) -> Array:
    """The output that each term adds to."""
    texts = len(terms.vocabularies)
    by_block = [0] * len(terms.levels) + list(range(1, 1 + texts)) + [1 + texts] * len(terms.pairs)
    return np.array(by_block, np.int64).repeat(np.diff(terms.starts()))


def _sums(cells: Array, effects: Array, rows: int, width: int) -> Array:
    """(rows, width): the effects, added up in their cells. The first column becomes the total."""
    sums = np.bincount(cells, effects, rows * width).astype(float, copy=False).reshape(rows, width)
    sums[:, 0] = sums.cumsum(axis=1)[:, -1]
    return sums


@dataclass(frozen=True)
class JointEncoder:
    """Learns the encoding, as often as different rows must be held out of it."""

    terms: Terms
    design: Design
    y: Array
    weight: Array
    cells: Array  # for each of the design's entries: its row and its output, as one number

    @staticmethod
    def of(batch: Batch, layout: Layout) -> "JointEncoder":
        """`batch` has scaled numbers, a standardised target on which effects add, and weights."""
        assert batch.weight is not None
        terms = Terms.of(batch, layout)
        design = Design.of(batch.numbers, *terms.entries(batch), terms.starts(), batch.fold)
        cells = design.rows * _width(terms) + _outputs(terms)[design.cells // LANES]
        return JointEncoder(terms, design, batch.y, batch.weight, cells)

    def learn(self, held_out: Array | None = None) -> tuple[JointEncoding, Array]:
        """The encoding, and the rows' out-of-fold values. No `held_out` target reaches either."""
        weight = self.weight if held_out is None else self.weight * ~held_out
        effects = self.design.fit(self.y, weight).effects
        encoding = JointEncoding(self.terms, effects[:, ALL].copy())
        out_of_fold = effects.take(self.design.cells)
        return encoding, _sums(self.cells, out_of_fold, len(self.y), encoding.width)
