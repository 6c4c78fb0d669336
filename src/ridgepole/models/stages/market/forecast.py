"""Carrying the market's level on past the last sale, and measuring how wrong that may be."""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.stages.market.index import ERROR_GROWTH, faded
from ridgepole.models.stages.market.smoothing import Smoothed

# Each forecast: the years that its slope is measured over, and those in which it fades to a third.
FORECASTS = {
    "the trend of the whole period": (np.inf, np.inf),
    "the trend of the last two years": (2.0, 4.0),
    "the trend of the last year, fading": (1.0, 2.0),
    "the trend of the last six months, fading": (0.5, 0.5),
    "no change": (0.0, np.inf),
}
LONGEST_HORIZON = 1.5  # years, at which the forecasts are compared
HANDICAP = 0.7  # on the steadiest forecast's squared error
SHORT_YEARS = 2.0  # it fades for a longer history


class Forecast(NamedTuple):
    name: str
    slope: float  # a year
    fading: float  # years
    error: float  # one standard deviation, a year ahead


def forecast(smoothed: Smoothed) -> Forecast:
    knots, paths, (middles, adjusted, noise) = smoothed
    origins, later = np.triu_indices(len(middles), 1)
    horizons = middles[later] - middles[origins]
    tried = (origins >= len(middles) // 3) & (
        horizons <= max(min(LONGEST_HORIZON, knots[-1] / 3), horizons.min())
    )
    origins, later, horizons = origins[tried], later[tried], horizons[tried]
    slopes, errors = {}, {}
    for name, (window, fading) in FORECASTS.items():
        if window < knots[-1] or window == np.inf:
            slopes[name] = np.array(
                [_slope(middles[: o + 1], path[1 : o + 2], window) for o, path in enumerate(paths)]
            )
            forecast = paths[origins, 1 + origins] + slopes[name][origins] * faded(horizons, fading)
            errors[name] = ((forecast - adjusted[later]) ** 2 - noise[later]).sum()
    doubt, steady, handicap = (
        noise[later].sum() / 2,
        next(iter(errors)),
        HANDICAP ** min(SHORT_YEARS / knots[-1], 1),
    )
    best = min(
        errors,
        key=lambda name: (max(errors[name], 0) + doubt) * (handicap if name == steady else 1),
    )
    slope = float(slopes[best][-1])
    error = max(
        np.sqrt(max(errors[best], 0) / ((horizons ** (2 * ERROR_GROWTH)).sum() or 1)),
        abs(slope) / 2,
    )
    return Forecast(best, slope, FORECASTS[best][1], float(error))


def _slope(years: Array, levels: Array, window: float) -> float:
    recent = years >= years[-1] - window
    centred = years[recent] - years[recent].mean()
    return float(centred @ levels[recent] / (centred @ centred or 1))
