"""What about a row may go with a large error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch
from ridgepole.features.columns.levels import Levels, commonest

MOST_COLUMNS, MOST_LEVELS, LEVELS_EACH, LEVEL_ROWS = 40, 100, 20, 20  # variance features, which cost every prediction
PREDICTION_KNOTS = (0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)  # quantiles; errors change fastest at the ends
COLUMN_KNOTS, KNOT_ROWS = (0.01, 0.33, 0.67, 0.99), 2000  # quantiles, and enough rows to place the outer ones
PREDICTION_PENALTY, COLUMN_PENALTY = 3.0, 30.0  # in rows


@dataclass(frozen=True)
class VarianceFeatures:
    """What about a row may go with a large error, each from 0 to 1."""

    knots: Annotated[Array, "float64 knots"]  # of the prediction
    columns: Annotated[Array, "int64 columns"]
    column_knots: Annotated[Array, "float64 4 columns"]
    common: Annotated[Array, "int64 2 levels"]  # a category, and one of its common levels

    def __call__(self, batch: Batch, predicted: Array, level_rows: Array) -> Array:
        """C-ordered whatever the number of rows, so that a row's sum is taken in one order in any batch."""
        places, low, high, width = self._ramps
        values = np.concatenate([predicted[:, None], batch.numbers], axis=1).take(places, axis=1)
        parts = [
            np.ones((len(batch), 1)),
            (np.minimum(np.maximum(values, low), high) - low) / width,
            batch.codes.take(self.common[0], axis=1) == self.common[1],
            1 / np.sqrt(1 + level_rows),
        ]
        return np.ascontiguousarray(np.concatenate(parts, axis=1))

    @cached_property
    def _ramps(self) -> tuple[Array, Array, Array, Array]:
        """One for each pair of neighbouring knots: 0 below them, 1 above them, and a line between.

        Each has its value's place among the prediction and the numbers, its two knots, and their distance.
        """
        places = np.append(np.zeros(len(self.knots) - 1, int), np.tile(1 + self.columns, len(self.column_knots) - 1))
        low, high = (np.append(self.knots[side], self.column_knots[side]) for side in (slice(-1), slice(1, None)))
        return places, low, high, np.where(high > low, high - low, 1)

    def penalties(self, count: int) -> Array:
        return np.concatenate(
            [[1e-6], np.full(len(self.knots) - 1, PREDICTION_PENALTY), np.full(count - len(self.knots), COLUMN_PENALTY)]
        )


def rows_known(levels: tuple[Levels, ...], batch: Batch, left_out: bool = False) -> Array:
    """(rows, categories): the training rows behind each row's level. One that was `left_out` took its fold with it."""
    known = np.empty(batch.places.shape)
    for j, (category, places) in enumerate(zip(levels, batch.places.T, strict=True)):
        known[:, j] = category.known(places, batch.fold if left_out else None)
    return known


def choose_features(validation: Batch, predicted: Array, sizes: Array, levels: tuple[Levels, ...]) -> VarianceFeatures:
    some = evenly(len(sizes), KNOT_ROWS)
    numbers = validation.numbers[some]
    columns = np.arange(numbers.shape[1])
    if len(columns) > MOST_COLUMNS:
        centred = numbers - numbers.mean(axis=0)
        strength = abs(np.log(sizes[some]) @ centred) / np.maximum(abs(centred).sum(axis=0), 1e-300)
        columns = np.sort(np.argsort(-strength)[:MOST_COLUMNS])
    ordered = np.sort(numbers[:, columns], axis=0)
    at = (np.array(COLUMN_KNOTS) * len(ordered)).astype(int)
    knots = np.sort(predicted)[(np.array(PREDICTION_KNOTS) * (len(sizes) - 1)).astype(int)]
    counts = (level.counts[: min(level.own, LEVELS_EACH)] for level in levels)
    return VarianceFeatures(knots, columns, ordered[at], commonest(counts, MOST_LEVELS, LEVEL_ROWS))
