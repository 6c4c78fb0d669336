"""Numbers that only a house or two have, such as the one tower or the one missing floor area.

A weight that is learned from so few rows gives back their targets. So they are treated as rare
levels are: taken for the column's usual value, or pooled if three rows or more lie on one
side of it.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.columns.levels import POOL_ROWS
from ridgepole.settings import FEWEST_ROWS_HELD


@dataclass(frozen=True)
class LoneValues:
    """Limits on the columns that have one value in nearly every row."""

    columns: Annotated[Array, "int64 columns"]  # places among a Batch's numbers
    floor: Annotated[Array, "float64 columns"]
    ceiling: Annotated[Array, "float64 columns"]

    @staticmethod
    def learn(numbers: Array, low: Array, high: Array) -> "LoneValues | None":
        """`numbers` are distinct rows, and a sample of those whose range is `low` to `high`."""
        usual = np.median(numbers[evenly(len(numbers), 4 * POOL_ROWS)], axis=0)
        unusual_rows = (numbers != usual).sum(axis=0)
        nearly_constant = (unusual_rows < min(POOL_ROWS, len(numbers) / 2)) & (low < high)
        found = []
        for column in np.flatnonzero(nearly_constant):
            values = numbers[:, column]
            floor = -_ceiling(-values, -usual[column])
            ceiling = _ceiling(values, usual[column])
            if floor > low[column] or ceiling < high[column]:
                found.append((column, floor, ceiling))
        if not found:
            return None
        columns, floors, ceilings = zip(*found, strict=True)
        return LoneValues(np.array(columns, np.int64), np.array(floors), np.array(ceilings))

    def __call__(self, numbers: Array) -> Array:
        pooled = numbers.copy(order="K")
        pooled[:, self.columns] = np.minimum(
            np.maximum(numbers[:, self.columns], self.floor), self.ceiling
        )
        return pooled


def _ceiling(values: Array, usual: float) -> float:
    """The limit that leaves no value above the usual one to fewer than three rows."""
    distinct, rows = np.unique(values[values > usual], return_counts=True)
    if rows.sum() < FEWEST_ROWS_HELD:
        return usual
    return np.inf if rows.min() >= FEWEST_ROWS_HELD else float(distinct[0])
