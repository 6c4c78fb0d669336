"""The market: its level over time as one index, and that index's forecast.

Each period's average residual is a noisy reading of the level. A local linear trend smooths the readings, with its
variances chosen by likelihood. A season is measured alongside, so that it does not pass for a trend, and is then left
to the model's own yearly cycle.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import UsageError
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.encoders.dates import YEAR
from ridgepole.models.base import Predictor

MONTH = 1 / 12
CLOCK_UNITS = (1.0, MONTH, 1 / YEAR)  # a year, a month and a day, in years
FEWEST_PERIODS, MOST_PERIODS, PERIOD_ROWS = 12, 180, 5  # a period is a month, unless that gives too few or too many
NOMINAL_YEARS = 3.0  # that a clock in unknown units is taken to span
SEASON_YEARS = 1.5  # tell a season from a trend
# The standard deviations that are tried, as multiples of the readings' own: of the steady slope over the whole span, of
# the level's and the slope's random walks over a year, and of the season.
DEVIATIONS = ((3.0, 0.0), (0.3, 0.0, 0.1, 1.0, 3.0), (0.3, 0.0, 0.1, 1.0, 3.0, 10.0), (0.0, 0.1, 0.3))
# Each forecast: the years that its slope is measured over, and the years in which that slope fades to a third.
FORECASTS = {
    "the trend of the whole period": (np.inf, np.inf),
    "the trend of the last two years": (2.0, 4.0),
    "the trend of the last year, fading": (1.0, 2.0),
    "the trend of the last six months, fading": (0.5, 0.5),
    "no change": (0.0, np.inf),
}
GIVEN = "as given"
LONGEST_HORIZON = 1.5  # years, at which the forecasts are compared
HANDICAP, SHORT_YEARS = 0.7, 2.0  # on the steadiest forecast's squared error; it fades for a longer history
GROWTH = 0.75  # the power of the horizon that a forecast's error grows by: between a random walk's and a wrong slope's


@dataclass(frozen=True)
class Clock:
    """Years since the first training row."""

    columns: Annotated[Array, "int64 columns"]
    units: Annotated[Array, "float64 columns"]
    start: float

    @staticmethod
    def of(batch: Batch, layout: Layout) -> "Clock | None":
        columns = np.array(layout.clock[: len(CLOCK_UNITS)], np.int64)
        if not len(columns) or not (span := np.ptp(batch.numbers[:, columns], axis=0)).any():
            return None
        units = np.array(CLOCK_UNITS[: len(columns)]) * (1 if layout.in_years else NOMINAL_YEARS / span[0])
        return Clock(columns, units, float(Clock(columns, units, 0.0)(batch).min()))

    def __call__(self, batch: Batch) -> Array:
        return (batch.numbers[:, self.columns] * self.units).cumsum(axis=1)[:, -1] - self.start


def periods_of(years: Array) -> Array:
    """Each row's period, numbered from 0 with none empty. The last one ends with the last row."""
    span = years.max()
    count = min(max(round(span / MONTH), FEWEST_PERIODS), MOST_PERIODS, max(len(years) // PERIOD_ROWS, 2))
    return np.unique(np.minimum(years / span * count, count - 1).astype(int), return_inverse=True)[1]


@dataclass(frozen=True)
class Market:
    clock: Clock
    years: Annotated[Array, "float64 knots"]  # of the first row, each period's middle, and the last row
    levels: Annotated[Array, "float64 knots"]
    forecast: str  # a key of FORECASTS, or GIVEN
    slope: float  # a year
    fading: float  # years
    error: float  # of the forecast a year ahead: one standard deviation
    relative: bool  # the levels are logarithms of a factor, and not amounts
    multiplies: bool  # so that the model's own scale is to be multiplied; one of logarithms is added to

    def ahead(self, years: Array) -> Array:
        return np.maximum(years - self.years[-1], 0)

    def level(self, years: Array) -> Array:
        """The trend runs on for at most as long again as training spanned."""
        reach = _faded(np.minimum(self.ahead(years), self.years[-1]), self.fading)
        return np.interp(years, self.years, self.levels) + self.slope * reach

    def doubt(self, batch: Batch) -> Array:
        """The standard deviation of each row's forecast level."""
        return self.error * self.ahead(self.clock(batch)) ** GROWTH

    def move(self, values: Array, batch: Batch, sign: int = 1) -> Array:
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


def _faded(years: Array, fading: float) -> Array:
    return years if fading == np.inf else -fading * np.expm1(-years / fading)


def fit_market(clock: Clock, years: Array, y: Array, weight: Array, layout: Layout, relative: bool) -> Market:
    """`y` is what the other columns leave of each row's target, on the scale on which the market adds."""
    period = periods_of(years)
    total = np.bincount(period, weight)
    middles, readings = (np.bincount(period, weight * values) / total for values in (years, y))
    scatter = np.bincount(period, (weight * (y - readings[period])) ** 2).sum() / max(len(y) - len(total), 1)
    readings -= np.average(readings, weights=total)
    noise = scatter * np.bincount(period) / total**2 + 1e-10 * readings.var() + 1e-200
    knots = np.concatenate([[0], middles, [years.max()]])
    trend, season = _covariances(knots, readings, noise, layout.in_years and knots[-1] >= SEASON_YEARS)

    # Row o of a path is the estimate from the first o + 1 readings: one factorisation serves every origin.
    root = np.linalg.cholesky((trend + season)[1:-1, 1:-1] + np.diag(noise))
    surprises = np.linalg.solve(root, readings)[:, None]
    paths, seasons = ((np.linalg.solve(root, part[1:-1]) * surprises).cumsum(axis=0) for part in (trend, season))
    adjusted = readings - seasons[-1, 1:-1]

    origins, later = np.triu_indices(len(middles), 1)
    horizons = middles[later] - middles[origins]
    tried = (origins >= len(middles) // 3) & (horizons <= max(min(LONGEST_HORIZON, knots[-1] / 3), horizons.min()))
    origins, later, horizons = origins[tried], later[tried], horizons[tried]
    slopes, errors = {}, {}
    for name, (window, fading) in FORECASTS.items():
        if window < knots[-1] or window == np.inf:
            slopes[name] = np.array([_slope(middles[: o + 1], path[1 : o + 2], window) for o, path in enumerate(paths)])
            forecast = paths[origins, 1 + origins] + slopes[name][origins] * _faded(horizons, fading)
            errors[name] = ((forecast - adjusted[later]) ** 2 - noise[later]).sum()
    # A short history tells forecasts apart badly, so there the steadiest, which is first, must be clearly beaten.
    doubt, steady, handicap = noise[later].sum() / 2, next(iter(errors)), HANDICAP ** min(SHORT_YEARS / knots[-1], 1)
    best = min(errors, key=lambda name: (max(errors[name], 0) + doubt) * (handicap if name == steady else 1))
    slope = float(slopes[best][-1])
    # A steady past understates the future's surprises, so the trend itself is never taken as sure.
    error = max(np.sqrt(max(errors[best], 0) / ((horizons ** (2 * GROWTH)).sum() or 1)), abs(slope) / 2)
    multiplies = relative and layout.target.power == 1
    market = Market(clock, knots, paths[-1].copy(), best, slope, FORECASTS[best][1], float(error), relative, multiplies)
    if layout.trend is None:
        return market
    if relative and layout.trend <= -1:
        raise UsageError(
            f"--trend is a share, such as -0.03 for a fall of 3% a year, so it cannot be {layout.trend:g}."
        )
    slope = (np.log1p(layout.trend) if relative else layout.trend) / clock.units[0]
    return replace(market, forecast=GIVEN, slope=float(slope), fading=np.inf)


def _slope(years: Array, levels: Array, window: float) -> float:
    recent = years >= years[-1] - window
    centred = years[recent] - years[recent].mean()
    return float(centred @ levels[recent] / (centred @ centred or 1))


def _covariances(knots: Array, readings: Array, noise: Array, seasonal: bool) -> tuple[Array, Array]:
    """Of the trend and of the season between the knots, with the likeliest DEVIATIONS, each chosen in turn."""
    early, late, middle = np.minimum.outer(knots, knots), np.maximum.outer(knots, knots), knots / knots[-1] - 0.5
    # The slope's walk began a span before the first row. From a standing start, it would flatten the first months.
    bends = early**2 * (3 * late - early) / 6 + knots[-1] * early * late
    shapes = [np.outer(middle, middle), early, bends, np.cos(2 * np.pi * (late - early))]
    size, chosen = readings.var(), [options[0] for options in DEVIATIONS]

    def parts(deviations: list[float]) -> tuple[Array, Array]:
        scaled = [size * deviation**2 * shape for deviation, shape in zip(deviations, shapes, strict=True)]
        return 10 * size + sum(scaled[:-1]), scaled[-1]

    def misfit(deviations: list[float]) -> float:
        root = np.linalg.cholesky(np.add(*parts(deviations))[1:-1, 1:-1] + np.diag(noise))
        return float((np.linalg.solve(root, readings) ** 2).sum() + 2 * np.log(root.diagonal()).sum())

    for turn in 2 * [3, 2, 1, 0][0 if seasonal else 1 :]:
        chosen = min(([*chosen[:turn], option, *chosen[turn + 1 :]] for option in DEVIATIONS[turn]), key=misfit)
    return parts(chosen)
