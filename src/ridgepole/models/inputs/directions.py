"""Whitened directions: extra inputs that show what correlated columns hide.

Area and rooms rise together, so neither says that a house is large for its rooms. The smaller
principal components do, once each is scaled to unit variance.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly, scale_of

MOST_DIRECTIONS = 12  # each is one more column for the kernel to weigh
FEWEST_VALUES = 20  # a column with fewer is a count or a setting, and mixing it in blurs its steps
ROWS = 5000  # that the directions are learned from
MOST_COLUMNS = 200  # with more, the directions are mostly noise
RATIO_SKEWNESS = 1.0  # a positive column beyond this is logged, so that a direction can be a ratio
FAINT = 1e-8  # of the total variance: a direction with less is rounding


@dataclass(frozen=True)
class Directions:
    """The leading principal components of some of the numbers, each at unit variance."""

    columns: Annotated[Array, "int64 columns"]
    low: Annotated[Array, "float64 columns"]  # values are held to the range that it learned from
    high: Annotated[Array, "float64 columns"]
    logged: Annotated[Array, "int64 logged"]  # places among the columns
    center: Annotated[Array, "float64 columns"]
    loadings: Annotated[Array, "float64 directions columns"]

    @staticmethod
    def learn(numbers: Array) -> "Directions | None":
        some = numbers[evenly(len(numbers), ROWS)]
        distinct = 1 + (np.diff(np.sort(some, axis=0), axis=0) > 0).sum(axis=0)
        columns = np.flatnonzero(distinct >= FEWEST_VALUES)
        if not 2 <= len(columns) <= MOST_COLUMNS:
            return None
        some = some[:, columns]
        low, high = some.min(axis=0), some.max(axis=0)

        center, spread = scale_of(some, "standard")
        skewness = (((some - center) / spread) ** 3).mean(axis=0)
        logged = np.flatnonzero((low > 0) & (skewness > RATIO_SKEWNESS))
        some[:, logged] = np.log(some[:, logged])

        center, spread = scale_of(some, "standard")
        standard = (some - center) / spread
        variances, vectors = np.linalg.eigh(standard.T @ standard / len(some))
        kept = np.flatnonzero(variances > FAINT * len(columns))[-MOST_DIRECTIONS:]
        loadings = (vectors[:, kept] / np.sqrt(variances[kept])).T / spread
        return Directions(columns, low, high, logged, center, np.ascontiguousarray(loadings))

    def rotated(self, seed: int) -> "Directions":
        """Other directions in the same space, chosen at random and just as white."""
        count = len(self.loadings)
        rotation, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(count, count)))
        return replace(self, loadings=rotation @ self.loadings)

    def __call__(self, numbers: Array) -> Array:
        held = np.minimum(np.maximum(numbers[:, self.columns], self.low), self.high)
        values = np.ascontiguousarray(held)
        if len(self.logged):
            values[:, self.logged] = np.log(values[:, self.logged])
        # Not a BLAS product, whose rounding would depend on the batch's size.
        return np.einsum("rc,dc->rd", values - self.center, self.loadings)
