"""Holding some of a line's weights to a sign.

The solution is the ordinary one, with some of those weights pinned at 0.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, FitOptions, Layout, Result, Rows


def to_pin(weights: Array, whitener: Array, signs: Array) -> Array:
    """Mark the numbers that the best fit with these `signs` leaves out.

    `weights` are the best of any sign. The numbers to pin are those that have a multiplier in the
    dual problem, a small non-negative least squares. If columns are dependent, more may follow.
    """
    held = np.flatnonzero(signs)
    signed = signs[held] * weights[held]  # so that all of them should be positive
    wrong = signed < 0
    pinned = np.zeros(len(signs), bool)
    if not wrong.any():
        return pinned

    from scipy.optimize import nnls

    root = signs[held, None] * whitener[held]  # of their covariance
    sizes = np.maximum(np.linalg.norm(root, axis=1), 1e-300)
    root = root / sizes[:, None]
    shortfall = np.linalg.lstsq(root, -signed / sizes)[0]
    multipliers, _ = nnls(root.T, shortfall)
    pinned[held] = multipliers > 0 if multipliers.any() else wrong
    return pinned


@dataclass(frozen=True)
class Pinned:
    """Rows in which some numbers are constant, and so get no weight."""

    rows: Rows
    columns: Array

    @property
    def layout(self) -> Layout:
        return self.rows.layout.holding(self.columns, self._values)

    @property
    def options(self) -> FitOptions:
        return self.rows.options.freeing(self.columns)

    @property
    def _values(self) -> Array:
        # With no intercept, any constant but 0 would act as one.
        return np.zeros(len(self.columns))

    @property
    def count(self) -> int:
        return self.rows.count

    @property
    def whole(self) -> bool:
        return self.rows.whole

    @property
    def validation(self) -> Batch | None:
        return self.rows.validation  # the pinned weights are 0, so it needs no change

    def map(self, summarise: Callable[[Batch], Result]) -> Iterator[Result]:
        return self.rows.map(partial(_summarised, summarise, self.columns, self._values))

    def sample(self, limit: int) -> Batch:
        return self.rows.sample(limit)


def _summarised(
    summarise: Callable[[Batch], Result], columns: Array, values: Array, batch: Batch
) -> Result:
    return summarise(batch.holding(columns, values))
