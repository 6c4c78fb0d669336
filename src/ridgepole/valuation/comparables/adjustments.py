"""What each difference between a subject and a comparable is worth: rates fitted to the sales around the subject.

The fit is a weighted ridge regression. It sees neither the model, nor the subject's own sales, nor any later sale.
"""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import HUBER, NORMAL_MAD, Array
from ridgepole.valuation.comparables.similarity import Rulers, Traits

# What a rate is expected to be before these sales are seen: 0, give or take this many of the target's deviations.
LEAST_SLOPE, LEAST_LEVEL, LEEWAY = 0.03, 0.03, 1.5  # added to the spread of a column's effects, and times it
TREND, TURN = 0.2, 0.1  # of the market in a year, and of a change in that trend
HILL = 0.12  # of each slope or hill in the surface of location
TURNS = (0.5, 1.0, 2.0)  # years before the valuation date at which the trend may change
REACHES = (0.1, 0.4, 1.6)  # km: a building, a few streets, a neighbourhood
FORECAST = 0.5  # years past the latest sale for which the trend runs on
LEVEL_ROWS = 4  # that any level but the subject's or a comparable's needs for a rate of its own
LEAST_NOISE = 1e-4  # keeps the equations solvable when the sales fit exactly


@dataclass(frozen=True)
class Sample:
    """The subject, then its comparables, and then the other sales that rates are fitted to."""

    traits: Traits
    ages: Array  # years before the valuation date; NaN if there are no dates
    offsets: Array  # (rows, 2) km east and north of the subject; NaN where unknown
    y: Array  # standardised, for the sales alone
    weight: Array


def differences(sample: Sample, count: int, rulers: Rulers) -> tuple[Array, float]:
    """What to add to each comparable's `y` for time, location, each number and each category; and the sales' scatter.

    The scatter is the standard deviation of a sale around the value that the other sales give it.
    """
    blocks = [_time(sample.ages), _location(sample.offsets)]
    blocks += [(sample.traits.numbers, LEEWAY * rulers.slopes + LEAST_SLOPE)]
    levels, category = _indicators(sample.traits.levels, 1 + count)
    blocks += [(levels, (LEEWAY * rulers.spreads + LEAST_LEVEL)[category])]
    x, prior = np.hstack([block for block, _ in blocks]), np.concatenate([prior for _, prior in blocks])
    rates, scatter = _fit(x[1:] * prior, sample.y, sample.weight, rulers.noise)
    numbers = len(rulers.slopes)
    owner = np.concatenate([np.repeat([0, 1], [len(blocks[0][1]), len(blocks[1][1])]), 2 + np.arange(numbers)])
    owner = np.append(owner, 2 + numbers + category)
    moves = np.nan_to_num(x[0] - x[1 : 1 + count]) * prior * rates  # nothing is added for what either does not tell
    return moves @ (owner[:, None] == np.arange(2 + numbers + len(rulers.spreads))), scatter


def _time(ages: Array) -> tuple[Array, Array]:
    if np.isnan(ages).any():
        return np.empty((len(ages), 0)), np.empty(0)
    ages = np.maximum(ages - max(ages[1:].min() - FORECAST, 0), 0)
    return np.maximum(ages[:, None], (0, *TURNS)), np.array([TREND, *[TURN] * len(TURNS)])


def _location(offsets: Array) -> tuple[Array, Array]:
    """A slope across all the sales, and slopes and hills close to the subject."""
    distances = np.hypot(*offsets.T)
    if np.isnan(distances[1:]).all():
        return np.empty((len(offsets), 0)), np.empty(0)
    reach = max(np.median(distances[~np.isnan(distances)]), REACHES[0])
    hills = np.exp(-((distances[:, None] / REACHES) ** 2))
    slopes = [offsets / size * hill[:, None] for size, hill in zip(REACHES[1:], hills.T[1:], strict=True)]
    shapes = np.hstack([np.tanh(offsets / reach), *slopes, hills])
    return shapes, np.full(shapes.shape[1], HILL)


def _indicators(levels: Array, first: int) -> tuple[Array, Array]:
    """A column for each level that is common or in the `first` rows, and each one's category."""
    categories = levels.shape[1]
    keys = levels.astype(np.int64) * categories + np.arange(categories)
    found, counts = np.unique(keys, return_counts=True)
    found = np.union1d(found[counts >= LEVEL_ROWS], keys[:first])
    category = found % max(categories, 1)
    return keys[:, category] == found, category


def _fit(x: Array, y: Array, weight: Array, noise: float) -> tuple[Array, float]:
    """Each rate has a prior deviation of 1. A second pass discounts the sales that the first found odd."""
    gaps = np.isnan(x)
    x = np.where(gaps, 0, x)
    x = np.where(gaps, 0, x - weight @ x / np.maximum(weight @ ~gaps, 1e-300))
    x, y = np.column_stack([x, np.ones(len(x))]), y - np.median(y)
    penalty = np.diag(np.append(np.ones(x.shape[1] - 1), 0))

    weighted = x.T * weight
    smoother = np.linalg.inv(weighted @ x + max(noise, LEAST_NOISE) ** 2 * penalty) @ weighted
    leverage = np.einsum("rc,cr->r", x, smoother)
    misses = abs(y - x @ (smoother @ y)) / np.maximum(1 - leverage, 1e-6)  # each with itself left out
    order = np.argsort(misses)
    middle = order[np.searchsorted(weight[order].cumsum(), weight.sum() / 2)]
    scatter = max(NORMAL_MAD * float(misses[middle]), LEAST_NOISE)

    weighted = weighted / np.maximum(misses / (HUBER * scatter), 1)
    return np.linalg.solve(weighted @ x + scatter**2 * penalty, weighted @ y)[:-1], scatter


def amounts(prices: Array, moves: Array, relative: bool) -> Array:
    """`moves`, with time first, as amounts that add up to each whole adjustment.

    Those of a price are logarithms. Time applies to the price as it was paid, as appraisers have it, and the others
    share what they then add together, each in proportion to its logarithm.
    """
    if not relative:
        return moves
    current, total = prices * np.exp(moves[:, 0]), moves[:, 1:].sum(axis=1)
    gain = np.divide(np.expm1(total), total, out=np.ones(len(total)), where=total != 0)
    return np.column_stack([current - prices, moves[:, 1:] * (current * gain)[:, None]])
