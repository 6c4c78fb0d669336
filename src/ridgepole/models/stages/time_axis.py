"""Time as the stages count it: in years since the first training row, and in periods."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Layout

# A period is a month, unless that gives too few periods or too many.
FEWEST_PERIODS = 12
MOST_PERIODS = 180
PERIOD_ROWS = 5  # at least, on average
NOMINAL_YEARS = 3.0  # that a time in unknown units is taken to span


@dataclass(frozen=True)
class TimeAxis:
    """Turns a batch's clock columns into years since the first training row."""

    columns: Annotated[Array, "int64 columns"]
    units: Annotated[Array, "float64 columns"]  # the years in one unit of each
    start: float

    @staticmethod
    def of(batch: Batch, layout: Layout) -> "TimeAxis | None":
        """None unless the rows have times that differ."""
        columns = np.array(layout.clock, np.int64)
        spans = np.ptp(batch.numbers[:, columns], axis=0)
        if not spans.any():
            return None
        units = np.array(layout.clock_units or [NOMINAL_YEARS / spans[0]])
        years = TimeAxis(columns, units, 0.0)(batch)
        return TimeAxis(columns, units, float(years.min()))

    def __call__(self, batch: Batch) -> Array:
        parts = batch.numbers[:, self.columns] * self.units
        return parts.cumsum(axis=1)[:, -1] - self.start  # added in one order in any batch


def periods_of(years: Array) -> Array:
    """Each row's period, numbered from 0 with none empty. The last one ends with the last row."""
    span = years.max()
    months = round(12 * span)
    count = min(max(months, FEWEST_PERIODS), MOST_PERIODS, max(len(years) // PERIOD_ROWS, 2))
    period = np.minimum(years / span * count, count - 1).astype(int)
    return np.unique(period, return_inverse=True)[1]
