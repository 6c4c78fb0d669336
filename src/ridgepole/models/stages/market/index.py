"""The market index as a model holds it, and the predictor that puts it back."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.models.base import Predictor
from ridgepole.models.stages.time_axis import TimeAxis

# A forecast's error grows by this power of the horizon. A random walk has 0.5, and a wrong slope 1.
ERROR_GROWTH = 0.75


def faded(years: Array, fading: float) -> Array:
    """How far a slope of 1 carries in these years, if it falls to a third every `fading` years."""
    return years if fading == np.inf else -fading * np.expm1(-years / fading)


@dataclass(frozen=True)
class Market:
    """The market's level at each knot, and the damped trend that goes on from the last."""

    clock: TimeAxis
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
