"""Carrying the market's level on past the last sale, and measuring how wrong that may be.

Each method is a damped trend. They are compared by a backtest: from each period in the last two
thirds of the history, each forecasts the later readings from what was known by then.
"""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.stages.market.index import ERROR_GROWTH, faded
from ridgepole.models.stages.market.smoothing import Smoothed


class Method(NamedTuple):
    name: str
    window: float  # the years that its slope is measured over
    fading: float  # the years in which that slope falls to about a third


STEADY = Method("the trend of the whole period", np.inf, np.inf)
OTHER_METHODS = (
    Method("the trend of the last two years", 2.0, 4.0),
    Method("the trend of the last year, fading", 1.0, 2.0),
    Method("the trend of the last six months, fading", 0.5, 0.5),
    Method("no change", 0.0, np.inf),
)
LONGEST_HORIZON = 1.5  # years, at which the methods are compared
# A short history tells methods apart badly, so there another must have only this share of the
# steady one's squared error. The handicap fades for a history that is longer than `SHORT_YEARS`.
HANDICAP = 0.7
SHORT_YEARS = 2.0


class Forecast(NamedTuple):
    name: str
    slope: float  # a year
    fading: float  # years
    error: float  # one standard deviation, a year ahead


class _Trials(NamedTuple):
    """The backtest's forecasts, each from one reading to a later one."""

    origins: Array
    targets: Array
    horizons: Array  # years


def forecast(smoothed: Smoothed) -> Forecast:
    """The best method's forecast from the last reading."""
    span = smoothed.knots[-1]
    trials = _trials(smoothed.readings.years, span)
    methods = [STEADY, *methods_within(span)]
    slopes = {method: _slopes(smoothed, method.window) for method in methods}
    errors = {
        method: _squared_error(smoothed, trials, method, slopes[method]) for method in methods
    }

    unknowable = smoothed.readings.noise[trials.targets].sum() / 2
    scores = {method: error + unknowable for method, error in errors.items()}
    scores[STEADY] *= HANDICAP ** min(SHORT_YEARS / span, 1)
    best = min(methods, key=scores.__getitem__)

    slope = float(slopes[best][-1])
    measured = np.sqrt(errors[best] / ((trials.horizons ** (2 * ERROR_GROWTH)).sum() or 1))
    # A steady past understates the future's surprises, so the trend is never taken as sure.
    return Forecast(best.name, slope, best.fading, float(max(measured, abs(slope) / 2)))


def methods_within(span: float) -> list[Method]:
    """The rivals to the steady method that a history of this many years can try."""
    return [method for method in OTHER_METHODS if method.window < span]


def _trials(years: Array, span: float) -> _Trials:
    origins, targets = np.triu_indices(len(years), 1)
    horizons = years[targets] - years[origins]
    longest = max(min(LONGEST_HORIZON, span / 3), horizons.min())
    tried = (origins >= len(years) // 3) & (horizons <= longest)
    return _Trials(origins[tried], targets[tried], horizons[tried])


def _slopes(smoothed: Smoothed, window: float) -> Array:
    """From each origin: the least-squares slope of the level, as known then, over a window."""
    slopes = []
    for origin, path in enumerate(smoothed.paths):
        years = smoothed.readings.years[: origin + 1]
        levels = path[1 : origin + 2]
        recent = years >= years[-1] - window
        centred = years[recent] - years[recent].mean()
        slopes.append(centred @ levels[recent] / (centred @ centred or 1))
    return np.array(slopes)


def _squared_error(smoothed: Smoothed, trials: _Trials, method: Method, slopes: Array) -> float:
    """A method's total in the backtest, less what the readings' own noise accounts for."""
    level = smoothed.paths[trials.origins, 1 + trials.origins]
    forecasts = level + slopes[trials.origins] * faded(trials.horizons, method.fading)
    _, readings, noise = smoothed.readings
    return max(((forecasts - readings[trials.targets]) ** 2 - noise[trials.targets]).sum(), 0)
