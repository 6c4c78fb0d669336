"""How similar two properties are, in the ways that move the price.

The sales say which ways those are, and not the model. One additive fit of all the sales lays each
column along a ruler: the distance between two values is how far the price travels, up or down, on
the way from one to the other. A property's marks on all the rulers are its embedding, and similar
properties have embeddings that are close. Prices are measured in their own standard deviations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import NORMAL_MAD, Array, evenly
from ridgepole.valuation.comparables.codes import BLANK, UNKNOWN
from ridgepole.valuation.comparables.traits import Traits

FITTED_ROWS = 20_000  # are plenty to tell what matters
MOST_COLUMNS = 30  # that are compared and adjusted for; any others matter least
MOST_SEGMENTS = 4  # of a number's ruler, each with a slope of its own
SEGMENT_ROWS = 25
PENALTY = 4.0  # on a level's effect, in sales
COMMON = 20  # sales, with which a level's effect no longer echoes any one price
WINSORISED = 5.0  # standard deviations, to which a price is held in this fit
LEAST_AREA = (
    0.1  # the spread that a neighbourhood's effect is credited with, whatever the fit finds
)

# Periods and squares of the map have effects too, or those would be credited to other columns.
PERIOD_DAYS = 91
SQUARES = (1.0, 4.0)  # km


class NumberRuler(NamedTuple):
    """A number's ruler, which is straight between its knots."""

    knots: Array
    marks: Array  # where each knot is on the ruler

    @staticmethod
    def of(knots: Array, slopes: Array) -> "NumberRuler":
        travelled = np.append(0, (abs(slopes) * np.diff(knots)).cumsum())
        return NumberRuler(knots, travelled - np.interp(0, knots, travelled))

    def __call__(self, values: Array) -> Array:
        """Where standardised values are on the ruler. A gap is at the middle."""
        return np.interp(np.nan_to_num(values), self.knots, self.marks)


@dataclass(frozen=True)
class Similarity:
    """The rulers of the columns that matter most, by each one's place in the Traits."""

    numbers: dict[int, NumberRuler]
    levels: dict[int, Array]  # by code: each common level's effect, and 0 for any other
    number_spreads: Array  # how much each of the numbers matters: the spread of its marks
    level_spreads: Array  # and each of the categories: the spread of its levels' effects
    noise: float  # the robust standard deviation of the fit's residuals

    @staticmethod
    def of(traits: Traits, y: Array, nuisances: list[Array], areas: list[int]) -> "Similarity":
        """Fit the rulers to the standardised prices `y`.

        `nuisances` are codes whose effects are fitted but not kept. `areas` are the places of the
        categories that are neighbourhoods.
        """
        sample = evenly(len(y), FITTED_ROWS)
        x = np.nan_to_num(traits.numbers[sample])
        y = np.clip(y[sample], -WINSORISED, WINSORISED)
        knots = [_knots(column) for column in x.T]
        codes = [column[sample] - BLANK for column in (*traits.levels.T, *nuisances)]  # from 0
        slopes, effects, noise = _additive_fit(x, knots, codes, y)

        rulers = [NumberRuler.of(*pair) for pair in zip(knots, slopes, strict=True)]
        spreads = [ruler(column).std() for ruler, column in zip(rulers, x.T, strict=True)]
        level_marks = []
        for j, all_codes in enumerate(traits.levels.T):
            counts = np.bincount(codes[j])
            centred = effects[j] - counts @ effects[j] / len(y)
            spreads.append(
                max(_true_spread(centred, counts, noise), LEAST_AREA if j in areas else 0)
            )
            level_marks.append(_level_marks(centred, counts, all_codes.max() + 1))

        kept = np.sort(np.argsort(-np.array(spreads), kind="stable")[:MOST_COLUMNS])
        is_number = kept < len(rulers)
        return Similarity(
            numbers={j: rulers[j] for j in kept[is_number].tolist()},
            levels={j: level_marks[j] for j in (kept[~is_number] - len(rulers)).tolist()},
            number_spreads=np.array(spreads)[kept[is_number]],
            level_spreads=np.array(spreads)[kept[~is_number]],
            noise=noise,
        )

    def kept(self, traits: Traits) -> Traits:
        """Only the traits that have a ruler."""
        levels = np.asfortranarray(traits.levels[:, list(self.levels)])  # read a column at a time
        return Traits(traits.numbers[:, list(self.numbers)], levels)

    def embedding(self, kept: Traits) -> Array:
        """(rows, rulers): where each row is on each ruler."""
        numbers = zip(self.numbers.values(), kept.numbers.T, strict=True)
        levels = zip(self.levels.values(), kept.levels.T, strict=True)
        marks = [ruler(values) for ruler, values in numbers]
        marks += [effects[codes] for effects, codes in levels]
        return np.array(marks, np.float32).reshape(len(marks), len(kept.numbers)).T


def periods_and_squares(days: Array, points: Array) -> list[Array]:
    """Codes for when and where each sale was, from its day and its (sales, 3) point in km."""
    keys = [np.nan_to_num(days) // PERIOD_DAYS]
    for size in SQUARES:
        square = np.nan_to_num(points) // size
        keys.append(square @ [1, 2**15, 2**30])  # one number for the three
    return [np.unique(key, return_inverse=True)[1] for key in keys]


def _knots(values: Array) -> Array:
    segments = min(max(len(values) // SEGMENT_ROWS, 1), MOST_SEGMENTS)
    return np.unique(np.quantile(values, np.linspace(0, 1, segments + 1), method="nearest"))


def _additive_fit(
    x: Array, knots: list[Array], codes: list[Array], y: Array
) -> tuple[list[Array], list[Array], float]:
    """A ridge regression: each number's slopes between its knots, each code's effect, and noise."""
    from scipy.sparse import coo_array, hstack
    from scipy.sparse.linalg import lsqr

    blocks = []
    for values, own_knots in zip(x.T, knots, strict=True):
        segments = np.clip(values[:, None], own_knots[:-1], own_knots[1:])
        blocks.append(coo_array(segments - segments.mean(axis=0)))
    for column in codes:
        blocks.append(coo_array((np.ones(len(y)), (np.arange(len(y)), column))))
    design = hstack(blocks, "csr")

    y = y - y.mean()
    weights = lsqr(design, y, damp=np.sqrt(PENALTY), iter_lim=100, atol=1e-4, btol=1e-4)[0]
    noise = float(NORMAL_MAD * np.median(abs(y - design @ weights)))
    by_block = np.split(weights, np.cumsum([block.shape[1] for block in blocks]))
    return by_block[: len(knots)], by_block[len(knots) :], noise


def _true_spread(effects: Array, counts: Array, noise: float) -> float:
    """The standard deviation of a category's effects, allowing for noise and for shrinkage."""
    shrinkage = counts / (counts + PENALTY)
    variance = (effects**2 * counts - noise**2 * shrinkage**2).sum() / (counts * shrinkage).sum()
    return float(np.sqrt(max(variance, 0)))


def _level_marks(effects: Array, counts: Array, levels: int) -> Array:
    """Each level's mark, by its code. The negative codes index zeros at the end."""
    common = np.where(counts >= COMMON, effects, 0)[1:]  # the first is the gap's
    return np.pad(common, (0, levels - UNKNOWN - len(common)))
