"""A model that never falls with some columns, or never rises, by construction.

It is h(u) + w(u) · m(c, u), where c are the constrained columns and u the others. The usual members
make h, and never see c. The block m is a sum of ramps in c, and of their products with other ramps,
all with weights of 0 or more. The multiplier w, which says how much c counts in each level of a
category, is never negative either. A step along c thus moves every term one way, or not at all.

A ramp is 0 up to one value of an input, 1 from a higher value on, and a line between the two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.models.additive.terms import Terms
from ridgepole.models.base import Predictor, in_slices
from ridgepole.models.inputs.transform import InputTransform

LARGEST_MULTIPLIER = 3.0
Span = tuple[float, float]  # the values between which a ramp rises


@dataclass(frozen=True)
class RampInputs:
    """What ramps are made of: each varying number's rank, and then a 0 or a 1 for some levels.

    A decreasing column's rank is turned round, so that every constrained input is increasing.
    """

    ranks: InputTransform
    signs: Annotated[Array, "float64 numbers"]  # 1 for increasing, −1 for decreasing, 0 for free
    levels: Annotated[Array, "int64 2 levels"]  # a category, and one of its codes

    def __call__(self, batch: Batch) -> Array:
        ranks = self.ranks.of(batch.numbers)[1].astype(float)
        ranks = np.where(self.signs[self.ranks.columns] < 0, 1 - ranks, ranks)
        categories, codes = self.levels
        return np.hstack([ranks, batch.codes[:, categories] == codes])


class Product(NamedTuple):
    """One term of the block: the product of a constrained ramp a and another ramp b.

    It is (a − pivot) · b, or if `flipped` (a − pivot)(1 − b), so it rises with a. If b is free, the
    pivot is a's mean. Otherwise it is 0, or 1 if flipped, so that the term rises with b too.
    """

    inputs: tuple[int, int]
    spans: tuple[Span, Span]
    flipped: bool = False
    pivot: float = 0.0


@dataclass(frozen=True)
class Ramps:
    """Many Products, held as one array for each field."""

    inputs: Annotated[Array, "int64 terms 2"]
    spans: Annotated[Array, "float64 terms 2 2"]
    flipped: Annotated[Array, "float64 terms"]
    pivots: Annotated[Array, "float64 terms"]

    @staticmethod
    def of(products: Sequence[Product]) -> "Ramps":
        return Ramps(
            np.array([term.inputs for term in products], np.int64).reshape(-1, 2),
            np.array([term.spans for term in products], float).reshape(-1, 2, 2),
            np.array([term.flipped for term in products], float),
            np.array([term.pivot for term in products], float),
        )

    def __call__(self, inputs: Array) -> Array:
        """Each term's value: (rows, terms), C-ordered."""
        a = self._ramps(inputs, 0)
        b = self._ramps(inputs, 1)
        return np.ascontiguousarray((a - self.pivots) * np.where(self.flipped, 1 - b, b))

    def _ramps(self, inputs: Array, factor: int) -> Array:
        start, end = self.spans[:, factor].T
        return np.clip((inputs[:, self.inputs[:, factor]] - start) / (end - start), 0, 1)


@dataclass(frozen=True)
class Block:
    """The monotone part of the model, w · m, and the lines on which it goes on past the range."""

    inputs: RampInputs
    ramps: Ramps
    weights: Annotated[Array, "float64 terms"]
    terms: Terms
    effects: Annotated[Array, "float64 2 levels"]  # each level's part in a typical m, and in w − 1
    center: float
    ends: Annotated[Array, "float64 2 numbers"]  # of training, low and high
    slopes: Annotated[Array, "float64 2 numbers"]  # beyond each
    logged: bool  # its values are logarithms, and it goes on in a line in the target's own units

    def __post_init__(self) -> None:
        rising = (np.diff(self.ramps.spans) > 0).all()
        if (self.weights < 0).any() or (self.slopes < 0).any() or not rising:
            raise ValueError("the monotone block is not monotone")

    def __call__(self, batch: Batch) -> Array:
        rows, levels = self.terms.entries_of_levels(batch)
        typical, more = (np.bincount(rows, effects[levels], len(batch)) for effects in self.effects)
        values = np.einsum("rt,t->r", self.ramps(self.inputs(batch)), self.weights) - self.center
        total = multiplied(values, typical, more)
        for column in np.flatnonzero(self.inputs.signs).tolist():
            total += self.inputs.signs[column] * self._beyond(batch.numbers[:, column], column)
        return total

    def _beyond(self, values: Array, column: int) -> Array:
        """What an increasing column adds outside its training range."""
        outside = np.array([self.ends[0, column] - values, values - self.ends[1, column]])
        below, above = np.minimum(np.maximum(outside, 0) * self.slopes[:, column, None], 1e150)
        return np.log1p(above) - np.log1p(below) if self.logged else above - below


def multiplied(values: Array, typical: Array, more: Array) -> Array:
    """The block's values under each row's multiplier, which is 1 + `more`.

    It acts on the difference from what is typical of the row's levels, and so leaves the rest of
    the model nothing more to learn.
    """
    return typical + np.clip(1 + more, 0.0, LARGEST_MULTIPLIER) * (values - typical)


@dataclass(frozen=True)
class Monotone(Predictor):
    inner: Predictor
    block: Block
    still: Annotated[Array, "float64 numbers"]  # what `inner` sees for each constrained number

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        free = self.inner.predict(batch.holding(self.block.inputs.signs != 0, self.still), threads)
        return free + in_slices(self.block, batch, threads)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        block = self.block
        ranks = block.inputs.ranks
        return (
            len(self.still) == len(block.inputs.signs) == block.ends.shape[1] == numbers
            and ranks.directions is None
            and bool((ranks.columns < numbers).all())
            and ranks.fits(numbers, levels)
            and block.effects.shape[1] == block.terms.starts()[-1]
            and self.inner.fits(numbers, levels)
        )
