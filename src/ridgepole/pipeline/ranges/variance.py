"""What about a row may go with a large error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch
from ridgepole.features.columns.levels import Levels, commonest

# Each feature costs every prediction a little, so their number is limited.
MOST_COLUMNS = 40
MOST_LEVELS = 100
LEVELS_EACH = 20  # of one category
LEVEL_ROWS = 20  # that such a level needs
# Quantiles. Errors change fastest at the ends of the predictions.
PREDICTION_KNOTS = (0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)
COLUMN_KNOTS = (0.01, 0.33, 0.67, 0.99)
KNOT_ROWS = 2000  # are enough to place the outer ones
# Ridge penalties, in rows.
PREDICTION_PENALTY = 3.0
COLUMN_PENALTY = 30.0


@dataclass(frozen=True)
class VarianceFeatures:
    """What about a row may go with a large error, each from 0 to 1."""

    knots: Annotated[Array, "float64 knots"]  # of the prediction
    columns: Annotated[Array, "int64 columns"]
    column_knots: Annotated[Array, "float64 4 columns"]
    common: Annotated[Array, "int64 2 levels"]  # a category, and one of its common levels

    @staticmethod
    def none(predicted: Array) -> "VarianceFeatures":
        """Features that tell no rows apart, for when too few were held out to learn from."""
        no_columns = np.zeros(0, np.int64)
        highest = np.array([predicted.max(initial=0)])
        return VarianceFeatures(highest, no_columns, np.zeros((4, 0)), no_columns.reshape(2, 0))

    def __call__(self, batch: Batch, predicted: Array, level_rows: Array) -> Array:
        """(rows, features), always C-ordered, so that a row's sum has one order in any batch."""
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
        """A ramp for each two neighbouring knots: 0 below them, 1 above them, and a line between.

        Each has its value's place among the prediction and the numbers, its knots, and its width.
        """
        of_the_prediction = np.zeros(len(self.knots) - 1, int)
        of_columns = np.tile(1 + self.columns, len(self.column_knots) - 1)
        places = np.append(of_the_prediction, of_columns)
        low = np.append(self.knots[:-1], self.column_knots[:-1])
        high = np.append(self.knots[1:], self.column_knots[1:])
        return places, low, high, np.where(high > low, high - low, 1)

    def penalties(self, count: int) -> Array:
        """One for each of the `count` features. The constant has next to none."""
        counts = [1, len(self.knots) - 1, count - len(self.knots)]
        return np.repeat([1e-6, PREDICTION_PENALTY, COLUMN_PENALTY], counts)


def rows_known(levels: tuple[Levels, ...], batch: Batch, left_out: bool = False) -> Array:
    """(rows, categories): how many training rows are behind each row's level.

    A training row that was `left_out` of its fit took its whole fold with it.
    """
    known = np.empty(batch.places.shape)
    for j, (category, places) in enumerate(zip(levels, batch.places.T, strict=True)):
        known[:, j] = category.known(places, batch.fold if left_out else None)
    return known


def choose_features(
    validation: Batch, predicted: Array, sizes: Array, levels: tuple[Levels, ...]
) -> VarianceFeatures:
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
