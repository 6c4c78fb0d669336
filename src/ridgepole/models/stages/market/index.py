"""The market index as a model holds it, and the predictor that puts it back."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Layout
from ridgepole.models.base import Predictor

# A period is a month, unless that gives too few periods or too many.
FEWEST_PERIODS = 12
MOST_PERIODS = 180
PERIOD_ROWS = 5  # at least, on average
NOMINAL_YEARS = 3.0  # that a time in unknown units is taken to span
# A forecast's error grows by this power of the horizon. A random walk has 0.5, and a wrong slope 1.
ERROR_GROWTH = 0.75


@dataclass(frozen=True)
class Timeline:
    """Turns a batch's clock columns into years since the first training row."""

    columns: Annotated[Array, "int64 columns"]
    units: Annotated[Array, "float64 columns"]  # the years in one unit of each
    start: float

    @staticmethod
    def of(batch: Batch, layout: Layout) -> "Timeline | None":
        """None unless the rows have times that differ."""
        columns = np.array(layout.clock, np.int64)
        spans = np.ptp(batch.numbers[:, columns], axis=0)
        if not spans.any():
            return None
        units = np.array(layout.clock_units or [NOMINAL_YEARS / spans[0]])
        years = Timeline(columns, units, 0.0)(batch)
        return Timeline(columns, units, float(years.min()))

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


def faded(years: Array, fading: float) -> Array:
    """How far a slope of 1 carries in these years, if it falls to a third every `fading` years."""
    return years if fading == np.inf else -fading * np.expm1(-years / fading)


@dataclass(frozen=True)
class Market:
    """The market's level at each knot, and the damped trend that goes on from the last."""

    clock: Timeline
    years: Annotated[Array, "float64 knots"]  # the first row, each period's middle, the last row
    levels: Annotated[Array, "float64 knots"]
    forecast: str  # how the slope was found, in words
    slope: float  # a year
    fading: float  # years
    error: float  # of the forecast a year ahead: one standard deviation
    relative: bool  # the levels are logarithms of a factor, and not amounts
    multiplies: bool  # that factor multiplies the model's values, which are no logarithms

    def ahead(self, years: Array) -> Array:
        """How far these times are past the last training row."""
        return np.maximum(years - self.years[-1], 0)

    def level(self, years: Array) -> Array:
        """The level at these times. A trend runs for at most as long again as training spanned."""
        running = np.minimum(self.ahead(years), self.years[-1])
        return np.interp(years, self.years, self.levels) + self.slope * faded(running, self.fading)

    def doubt(self, batch: Batch) -> Array:
        """The standard deviation of each row's forecast level."""
        return self.error * self.ahead(self.clock(batch)) ** ERROR_GROWTH

    def move(self, values: Array, batch: Batch, sign: int = 1) -> Array:
        """Values with the market of each row's date put in, or taken out if `sign` is −1."""
        level = sign * self.level(self.clock(batch))
        return values * np.exp(level) if self.multiplies else values + level


@dataclass(frozen=True)
class Indexed(Predictor):
    inner: Predictor  # of the target with the market taken out
    market: Market

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return self.market.move(self.inner.predict(batch, threads), batch)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return len(self.market.years) > 0 and self.inner.fits(numbers, levels)
