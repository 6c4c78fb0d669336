"""From noisy readings of the market to a smooth level.

Each period's mean residual is one reading. A local linear trend smooths them, with its variances
chosen by likelihood. A season is measured alongside, so that it does not pass for a trend, and is
then left to the model's own yearly cycle. Both are written as Gaussian processes: a covariance
between any two times, and one Cholesky factorisation.
"""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.stages.time_axis import periods_of

SEASON_YEARS = 1.5  # are needed to tell a season from a trend
# The standard deviations that are tried for each part, as multiples of the readings' own. The
# search starts from the first of each.
DEVIATIONS = {
    "season": (0.0, 0.1, 0.3),
    "walk of the slope": (0.3, 0.0, 0.1, 1.0, 3.0, 10.0),  # over a year
    "walk of the level": (0.3, 0.0, 0.1, 1.0, 3.0),  # over a year
    "steady slope": (3.0, 0.0),  # over the whole span
}


class PeriodMeans(NamedTuple):
    """One for each period."""

    years: Array  # the weighted middle of its rows
    levels: Array  # their weighted mean, less the mean of all
    noise: Array  # the variance of that mean

    @staticmethod
    def of(years: Array, y: Array, weight: Array) -> "PeriodMeans":
        period = periods_of(years)
        total = np.bincount(period, weight)
        middles = np.bincount(period, weight * years) / total
        levels = np.bincount(period, weight * y) / total
        squares = np.bincount(period, (weight * (y - levels[period])) ** 2).sum()
        scatter = squares / max(len(y) - len(total), 1)
        levels -= np.average(levels, weights=total)
        noise = scatter * np.bincount(period) / total**2
        return PeriodMeans(middles, levels, noise + 1e-10 * levels.var() + 1e-200)


class Smoothed(NamedTuple):
    knots: Array  # the first row's time, each reading's, and the last row's
    paths: Array  # (readings, knots): row r is the level as the first r + 1 readings show it
    readings: PeriodMeans  # with the season taken out


def smooth(readings: PeriodMeans, span: float, in_years: bool) -> Smoothed:
    """`span` is the last row's time. There is no season unless times are `in_years`."""
    knots = np.concatenate([[0], readings.years, [span]])
    shapes = _covariance_shapes(knots)
    deviations = _likeliest(shapes, readings, seasonal=in_years and span >= SEASON_YEARS)
    trend, season = _covariances(shapes, deviations, readings)

    # Each reading's surprise is what the earlier ones did not foretell, so running sums of their
    # effects give the estimate from every origin at once.
    root = _root(trend + season, readings)
    surprises = np.linalg.solve(root, readings.levels)[:, None]
    paths = (np.linalg.solve(root, trend[1:-1]) * surprises).cumsum(axis=0)
    seasons = (np.linalg.solve(root, season[1:-1]) * surprises).cumsum(axis=0)
    return Smoothed(knots, paths, readings._replace(levels=readings.levels - seasons[-1, 1:-1]))


def _covariance_shapes(knots: Array) -> dict[str, Array]:
    """Each part's covariance between the knots, for a standard deviation of 1."""
    span = knots[-1]
    early = np.minimum.outer(knots, knots)
    late = np.maximum.outer(knots, knots)
    centred = knots / span - 0.5
    return {
        "steady slope": np.outer(centred, centred),
        "walk of the level": early,
        # It began a span before the first row. From a standing start it would flatten early months.
        "walk of the slope": early**2 * (3 * late - early) / 6 + span * early * late,
        "season": np.cos(2 * np.pi * (late - early)),
    }


def _covariances(
    shapes: dict[str, Array], deviations: dict[str, float], readings: PeriodMeans
) -> tuple[Array, Array]:
    """Those of the trend, and of the season."""
    variance = readings.levels.var()
    parts = {name: variance * deviations[name] ** 2 * shape for name, shape in shapes.items()}
    season = parts.pop("season")
    unknown_mean = 10 * variance
    return unknown_mean + sum(parts.values()), season


def _root(covariance: Array, readings: PeriodMeans) -> Array:
    """The Cholesky factor of the readings' covariance, given that of the knots."""
    return np.linalg.cholesky(covariance[1:-1, 1:-1] + np.diag(readings.noise))


def _likeliest(shapes: dict[str, Array], readings: PeriodMeans, seasonal: bool) -> dict[str, float]:
    """Each part's standard deviation, chosen one part at a time, twice round."""

    def deviance(deviations: dict[str, float]) -> float:
        root = _root(np.add(*_covariances(shapes, deviations, readings)), readings)
        surprises = np.linalg.solve(root, readings.levels)
        return float((surprises**2).sum() + 2 * np.log(root.diagonal()).sum())

    chosen = {part: options[0] for part, options in DEVIATIONS.items()}
    free = [part for part in DEVIATIONS if seasonal or part != "season"]
    for part in free + free:
        chosen = min((chosen | {part: option} for option in DEVIATIONS[part]), key=deviance)
    return chosen
