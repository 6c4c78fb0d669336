"""Holding some of a line's weights to a sign. The solution is the ordinary one, with some of those pinned at 0."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, FitOptions, Layout, Result, Rows


def to_pin(weights: Array, whitener: Array, signs: Array) -> Array:
    """Which numbers the best weights of these `signs` leave out, given the best `weights` of any sign.

    Those are where the dual problem, a small non-negative least squares, has a multiplier. If columns are dependent,
    more may have to follow.
    """
    held = np.flatnonzero(signs)
    own, root = signs[held] * weights[held], signs[held, None] * whitener[held]
    pinned = np.zeros(len(signs), bool)
    if (own < 0).any():
        from scipy.optimize import nnls

        sizes = np.maximum(np.linalg.norm(root, axis=1), 1e-300)
        root = root / sizes[:, None]
        multipliers = nnls(root.T, np.linalg.lstsq(root, -own / sizes)[0])[0]
        pinned[held] = multipliers > 0 if multipliers.any() else own < 0
    return pinned


@dataclass(frozen=True)
class Pinned:
    """Rows in which some numbers are constant, and so get no weight."""

    rows: Rows
    columns: Array

    @property
    def layout(self) -> Layout:
        layout = self.rows.layout
        return layout.holding(self.columns, self._values)

    @property
    def options(self) -> FitOptions:
        return self.rows.options.freeing(self.columns)

    @property
    def _values(self) -> Array:
        return np.zeros(len(self.columns))  # with no intercept, any other constant would act as one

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


def _summarised(summarise: Callable[[Batch], Result], columns: Array, values: Array, batch: Batch) -> Result:
    return summarise(batch.holding(columns, values))
