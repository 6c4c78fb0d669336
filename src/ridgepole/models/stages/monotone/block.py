"""A model that never falls with some columns, or never rises, by construction.

It is h(u) + w(u) · m(c, u), where c are those columns and u the others. The usual members make h, and never see c.
The block m is a sum of ramps in c, and of their products with other ramps, all with weights of 0 or more. So is w,
which says how much c counts in each level of a category. A step along c thus moves every term one way, or not at all.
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

MULTIPLIERS = (0.0, 3.0)


@dataclass(frozen=True)
class Inputs:
    """The ranks of the numbers that vary, turned round for a decreasing column, and then a 0 or a 1 for each level."""

    ranks: InputTransform
    signs: Annotated[
        Array, "float64 numbers"
    ]  # 1 for increasing, −1 for decreasing, and 0 for free
    levels: Annotated[Array, "int64 2 levels"]  # a category, and one of its codes

    def __call__(self, batch: Batch) -> Array:
        ranks = self.ranks.of(batch.numbers)[1].astype(float)
        ranks = np.where(self.signs[self.ranks.columns] < 0, 1 - ranks, ranks)
        return np.hstack([ranks, batch.codes[:, self.levels[0]] == self.levels[1]])


class Product(NamedTuple):
    """Of two ramps, a and b, each of which goes from 0 to 1 between two values of an input.

    It is (a − pivot) · b, or if `flipped` (a − pivot)(1 − b), so it rises with a. If b is free, the pivot is a's mean.
    Otherwise it is 0, or 1 if flipped, so that it rises with b too.
    """

    inputs: tuple[int, int]
    spans: tuple[tuple[float, float], tuple[float, float]]
    flipped: bool = False
    pivot: float = 0.0


@dataclass(frozen=True)
class Ramps:
    """Products, field by field."""

    inputs: Annotated[Array, "int64 terms 2"]
    spans: Annotated[Array, "float64 terms 2 2"]
    flipped: Annotated[Array, "float64 terms"]
    pivots: Annotated[Array, "float64 terms"]

    @staticmethod
    def of(products: Sequence[Product]) -> "Ramps":
        inputs, spans, flipped, pivots = (
            np.array([own[at] for own in products], float) for at in range(4)
        )
        return Ramps(
            inputs.astype(np.int64).reshape(-1, 2), spans.reshape(-1, 2, 2), flipped, pivots
        )

    def __call__(self, inputs: Array) -> Array:
        """(rows, terms), C-ordered."""
        a, b = (
            np.clip((inputs[:, own] - start) / (end - start), 0, 1)
            for own, start, end in zip(self.inputs.T, *self.spans.T, strict=True)
        )
        return np.ascontiguousarray((a - self.pivots) * np.where(self.flipped, 1 - b, b))


@dataclass(frozen=True)
class Block:
    inputs: Inputs
    ramps: Ramps
    weights: Annotated[Array, "float64 terms"]
    terms: Terms
    effects: Annotated[
        Array, "float64 2 levels"
    ]  # each level's part in the typical value of m, and in w − 1
    center: float
    ends: Annotated[
        Array, "float64 2 numbers"
    ]  # of training, low and high; beyond them it carries on along `slopes`
    slopes: Annotated[Array, "float64 2 numbers"]
    logged: bool  # its values are logarithms, and it carries on in a line in the target's own units

    def __post_init__(self) -> None:
        if (
            (self.weights < 0).any()
            or (self.slopes < 0).any()
            or (np.diff(self.ramps.spans) <= 0).any()
        ):
            raise ValueError("the monotone block is not monotone")

    def __call__(self, batch: Batch) -> Array:
        rows, levels = self.terms.entries_of_levels(batch)
        typical, more = (np.bincount(rows, effects[levels], len(batch)) for effects in self.effects)
        total = scaled(
            np.einsum("rt,t->r", self.ramps(self.inputs(batch)), self.weights) - self.center,
            typical,
            more,
        )
        for j in np.flatnonzero(self.inputs.signs).tolist():
            values = batch.numbers[:, j]
            beyond = np.array([self.ends[0, j] - values, values - self.ends[1, j]])
            below, above = np.minimum(np.maximum(beyond, 0) * self.slopes[:, j, None], 1e150)
            total += self.inputs.signs[j] * (
                np.log1p(above) - np.log1p(below) if self.logged else above - below
            )
        return total


def scaled(values: Array, typical: Array, more: Array) -> Array:
    """A level's multiplier acts on the difference from what is typical of it, and so leaves h nothing more to learn."""
    return typical + np.clip(1 + more, *MULTIPLIERS) * (values - typical)


@dataclass(frozen=True)
class Monotone(Predictor):
    inner: Predictor
    block: Block
    still: Annotated[
        Array, "float64 numbers"
    ]  # what `inner` sees in place of each constrained number

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        free = self.inner.predict(batch.holding(self.block.inputs.signs != 0, self.still), threads)
        return free + in_slices(self.block, batch, threads)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        block, ranks = self.block, self.block.inputs.ranks
        return (
            len(self.still) == len(block.inputs.signs) == block.ends.shape[1] == numbers
            and ranks.directions is None
            and bool((ranks.columns < numbers).all())
            and ranks.fits(numbers, levels)
            and block.effects.shape[1] == block.terms.starts()[-1]
            and self.inner.fits(numbers, levels)
        )
