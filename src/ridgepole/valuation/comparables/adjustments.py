"""What each difference between a subject and a comparable is worth.

The rates come from a weighted ridge regression on the sales around the subject. It sees neither
the model, nor the subject's own sales, nor any later sale.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import HUBER, NORMAL_MAD, Array
from ridgepole.valuation.comparables.similarity import Similarity
from ridgepole.valuation.comparables.traits import Traits

# Each rate's prior is 0, give or take this many of the target's standard deviations.
LEEWAY = 1.5  # for a trait: times the spread of its effects among all the sales
LEAST_PRIOR = 0.03  # and added to that
TREND_PRIOR = 0.2  # for the market's change in a year
TURN_PRIOR = 0.1  # for a change in that trend
LOCATION_PRIOR = 0.12  # for each slope or hill in the surface of location

TURNS = (0.5, 1.0, 2.0)  # years before the valuation date at which the trend may change
HILL_WIDTHS = (0.1, 0.4, 1.6)  # km: a building, a few streets, a neighbourhood
FORECAST = 0.5  # years past the latest sale for which the trend runs on
LEVEL_ROWS = 4  # that any level but the subject's or a comparable's needs for a rate of its own
LEAST_NOISE = 1e-4  # keeps the equations solvable when the sales fit exactly


@dataclass(frozen=True)
class LocalSales:
    """The subject, then its comparables, and then the other sales that rates are fitted to."""

    comparables: int
    traits: Traits
    ages: Array  # years before the valuation date; NaN if there are no dates
    offsets: Array  # (rows, 2) km east and north of the subject; NaN where unknown
    # These two are of the sales alone, without the subject.
    y: Array  # standardised
    weight: Array


class Differences(NamedTuple):
    """What to add to each comparable's standardised price, to make it like the subject."""

    time: Array  # (comparables,)
    location: Array  # (comparables,)
    traits: Array  # (comparables, numbers and then categories)
    scatter: float  # the standard deviation of a sale around the value that the others give it


class _Predictors(NamedTuple):
    """Some columns of the regression."""

    values: Array  # (rows, predictors)
    priors: Array  # each one's prior standard deviation
    lines: Array  # the adjustment that each is a part of, counting from 0 within this group
    line_count: int = 1


def differences(local: LocalSales, similarity: Similarity) -> Differences:
    """Fit the rates, and apply them to the differences between the subject and its comparables."""
    groups = [
        _time(local.ages),
        _location(local.offsets),
        _numbers(local.traits.numbers, similarity),
        _levels(local.traits.levels, 1 + local.comparables, similarity),
    ]
    x = np.hstack([group.values for group in groups])
    priors = np.concatenate([group.priors for group in groups])
    rates, scatter = _fit(x[1:] * priors, local.y, local.weight, similarity.noise)

    # Nothing is added for what either the subject or the comparable does not tell.
    by_predictor = np.nan_to_num(x[0] - x[1 : 1 + local.comparables]) * priors * rates
    belongs = [group.lines[:, None] == np.arange(group.line_count) for group in groups]
    parts = np.split(by_predictor, np.cumsum([len(group.priors) for group in groups[:-1]]), axis=1)
    time, location, numbers, levels = map(np.matmul, parts, belongs)
    return Differences(time[:, 0], location[:, 0], np.hstack([numbers, levels]), scatter)


def _one_line(values: Array, priors: list[float]) -> _Predictors:
    return _Predictors(values, np.array(priors, float), np.zeros(len(priors), int))


def _time(ages: Array) -> _Predictors:
    """A trend that may change its slope at each of TURNS, and is flat after FORECAST."""
    if np.isnan(ages).any():
        return _one_line(np.empty((len(ages), 0)), [])
    flat_years = max(ages[1:].min() - FORECAST, 0)
    ages = np.maximum(ages - flat_years, 0)
    hinges = np.maximum(ages[:, None], (0, *TURNS))
    return _one_line(hinges, [TREND_PRIOR] + [TURN_PRIOR] * len(TURNS))


def _location(offsets: Array) -> _Predictors:
    """A slope across all the sales, and slopes and hills close to the subject."""
    distances = np.hypot(*offsets.T)
    if np.isnan(distances[1:]).all():
        return _one_line(np.empty((len(offsets), 0)), [])
    typical_distance = max(np.median(distances[~np.isnan(distances)]), HILL_WIDTHS[0])
    wide_slope = np.tanh(offsets / typical_distance)
    hills = np.exp(-((distances[:, None] / HILL_WIDTHS) ** 2))
    near_slopes = [
        offsets / width * hill[:, None]
        for width, hill in zip(HILL_WIDTHS[1:], hills.T[1:], strict=True)
    ]
    shapes = np.hstack([wide_slope, *near_slopes, hills])
    return _one_line(shapes, [LOCATION_PRIOR] * shapes.shape[1])


def _numbers(numbers: Array, similarity: Similarity) -> _Predictors:
    priors = LEEWAY * similarity.number_spreads + LEAST_PRIOR
    return _Predictors(numbers, priors, np.arange(len(priors)), len(priors))


def _levels(levels: Array, leading_rows: int, similarity: Similarity) -> _Predictors:
    """An indicator for each level that is common, or that one of the leading rows has."""
    categories = levels.shape[1]
    keys = levels.astype(np.int64) * categories + np.arange(categories)  # of a level in a category
    distinct, counts = np.unique(keys, return_counts=True)
    wanted = np.union1d(distinct[counts >= LEVEL_ROWS], keys[:leading_rows])
    category = wanted % max(categories, 1)
    priors = LEEWAY * similarity.level_spreads + LEAST_PRIOR
    return _Predictors(keys[:, category] == wanted, priors[category], category, categories)


def _fit(x: Array, y: Array, weight: Array, noise: float) -> tuple[Array, float]:
    """The rates, each with a prior deviation of 1, and the scatter of the sales around them."""
    x = np.column_stack([_centred(x, weight), np.ones(len(x))])
    y = y - np.median(y)
    penalty = np.diag(np.append(np.ones(x.shape[1] - 1), 0))  # none on the intercept

    # The first pass finds each sale's residual with that sale left out.
    weighted = x.T * weight
    smoother = np.linalg.inv(weighted @ x + max(noise, LEAST_NOISE) ** 2 * penalty) @ weighted
    leverage = np.einsum("rc,cr->r", x, smoother)
    residuals = abs(y - x @ (smoother @ y)) / np.maximum(1 - leverage, 1e-6)
    scatter = max(NORMAL_MAD * _weighted_median(residuals, weight), LEAST_NOISE)

    # The second discounts the outliers, by Huber's weights.
    weighted = weighted / np.maximum(residuals / (HUBER * scatter), 1)
    rates = np.linalg.solve(weighted @ x + scatter**2 * penalty, weighted @ y)
    return rates[:-1], scatter


def _centred(x: Array, weight: Array) -> Array:
    """Each column less its weighted mean. A gap is put at that mean."""
    gaps = np.isnan(x)
    x = np.where(gaps, 0, x)
    means = weight @ x / np.maximum(weight @ ~gaps, np.finfo(float).tiny)
    return np.where(gaps, 0, x - means)


def _weighted_median(values: Array, weight: Array) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(weight[order].cumsum(), weight.sum() / 2)]])


def as_amounts(prices: Array, logarithms: Array) -> Array:
    """Adjustments to the logarithms of prices, time first, as amounts that add up to the whole.

    Time applies to the price as it was paid, as appraisers have it. The others share what they
    then add together, each in proportion to its logarithm.
    """
    current_prices = prices * np.exp(logarithms[:, 0])
    others = logarithms[:, 1:]
    total = others.sum(axis=1)
    gain = np.divide(np.expm1(total), total, out=np.ones(len(total)), where=total != 0)
    return np.column_stack([current_prices - prices, others * (current_prices * gain)[:, None]])
