"""How much each member of a blend counts, from its errors on held-out rows. Weights are never negative."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ridgepole.arrays import Array

LEAST_WEIGHT, LEAST_IN_A_FAMILY = (
    0.05,
    0.03,
)  # a member with less is not worth its time in every prediction
FEWEST_ROWS = 3  # to compare members on
WINSORISED, FEWEST_TO_WINSORISE = 2, 30  # rows
PULL = 0.5  # standard errors of the difference between two members; from 0.25 to 1 the error hardly changes
LINE_PULL = 4.0  # toward nothing, since a line is the likeliest to be far off on an unusual row
MOST_EXCESS = 0.5  # of a member's squared error; networks that disagree by more have not settled
FAMILY_PULL = 3.0  # within a family, where no excess is taken off: its noisiest member would win
MIXED_EXCESS = 0.6  # of the excess that is left in a mix of several; the whole of it overrates them on noisy tables
MOST_EXCHANGES, SETTLED = 1000, 1e-6  # of weight between two members, and the amount that ends them
# The blend replaces the line if it is better by this many standard errors and by more than a trifle, or else by far.
SIGNIFICANT, TRIFLE, BY_FAR = 2.3, 0.997, 0.4


def weights_by_family(
    errors: Array, excess: Array, families: Sequence[str], straight: bool
) -> Array:
    """Weights for (members, rows) errors. Each family is mixed first, and then weighed as one member.

    Near-copies would otherwise trade their weight on noise, and a family would count for more by being large.
    """
    mixes, tamed = (
        np.array([np.equal(families, name) for name in dict.fromkeys(families)], float),
        winsorised(errors),
    )
    for mix in mixes:
        if len(own := np.flatnonzero(mix)) > 1:
            products = _products(tamed[own]) + FAMILY_PULL * _doubt(tamed[own])
            mix[own] = _least_mix(products, LEAST_IN_A_FAMILY)
    excess = mixes**2 @ excess * np.where(np.count_nonzero(mixes, axis=1) > 1, MIXED_EXCESS, 1)
    weights = choose_weights(winsorised(mixes @ errors), excess, straight) @ mixes
    weights[weights < min(LEAST_IN_A_FAMILY, weights.max())] = 0
    return weights / weights.sum()


def choose_weights(errors: Array, excess: Array, straight: bool = True) -> Array:
    """The mix of (members, rows) errors that has the least mean square, less each member's known `excess`.

    By as much as the errors leave in doubt, the baseline is pulled toward nothing and the rest toward equal weights.
    The baseline is a line, which stands alone unless the mix is better; clearly so, if the truth may be `straight`.
    """
    count, rows = errors.shape
    line = np.eye(count)[0]
    if count == 1 or rows < FEWEST_ROWS or not errors[0].any():
        return line
    products, typical = _products(errors), errors[1:].mean(axis=0)
    excess = np.minimum(excess, MOST_EXCESS * products.diagonal())
    products -= np.diag(excess)
    products[0, 0] += LINE_PULL * ((errors[0] - typical) * typical).std() / np.sqrt(rows)
    products[1:, 1:] += PULL * _doubt(errors[1:])
    weights = _least_mix(products, LEAST_WEIGHT)
    blend = weights @ errors
    blend *= np.sqrt(max(1 - weights**2 @ excess / (np.mean(blend**2) or 1), 0))
    return (
        weights if _better(blend, errors[0], straight) else line
    )  # only a line is safe beyond its range


def winsorised(errors: Array) -> Array:
    """Each member's worst rows are scaled down to its next, in every member alike, so that no weight hangs on them."""
    if errors.shape[1] < FEWEST_TO_WINSORISE:
        return errors
    sizes = abs(errors)
    most = np.partition(sizes, -1 - WINSORISED, axis=1)[:, [-1 - WINSORISED]]
    return errors * np.divide(
        most, sizes, out=np.ones(sizes.shape), where=(sizes > most) & (most > 0)
    ).min(axis=0)


def _products(errors: Array) -> Array:
    return errors @ errors.T / max(errors.shape[1], 1)


def _doubt(errors: Array) -> Array:
    """A penalty on the difference between each two members' weights, by the standard error of what they differ by."""
    count, rows = errors.shape
    penalty, alone = np.zeros((count, count)), np.eye(count)
    typical = (
        _least_mix(_products(errors), 0.0) @ errors
    )  # the plain mean would be a poor member's errors
    for i, j in combinations(range(count if rows else 0), 2):
        apart = alone[i] - alone[j]
        penalty += (
            np.outer(apart, apart)
            * ((errors[i] - errors[j]) * typical).std()
            / np.sqrt(rows)
            / (count - 1)
        )
    return penalty


def _least_mix(products: Array, least: float) -> Array:
    """Weights w, adding up to 1 and each 0 or at least `least`, that make wᵀ products w small.

    From the best member, weight moves between two at a time (sequential minimal optimisation). Every move gains, so
    this holds even where taking off the excess has left the problem without a minimum inside.
    """
    weights = np.eye(len(products))[products.diagonal().argmin()]
    for _ in range(MOST_EXCHANGES):
        slopes = products @ weights
        to, source = slopes.argmin(), np.where(weights > 0, slopes, -np.inf).argmax()
        gain, curve = (
            slopes[source] - slopes[to],
            products[to, to] + products[source, source] - 2 * products[to, source],
        )
        if not gain > SETTLED * abs(curve):
            break
        moved = min(gain / curve, weights[source]) if curve > 0 else weights[source]
        weights[[to, source]] += moved, -moved
    used = np.flatnonzero(weights)
    if weights[used].min() < least:
        used = np.delete(used, weights[used].argmin())
        return _least_mix(products[np.ix_(used, used)], least) @ np.eye(len(products))[used]
    return weights / weights.sum()


def _better(blend: Array, line: Array, clearly: bool) -> bool:
    """`clearly` in squared errors or in absolute ones, which a few wild rows cannot swamp."""
    gains = (line**2 - blend**2, abs(line) - abs(blend))
    significant = not clearly or any(
        gain.mean() > SIGNIFICANT * gain.std() / np.sqrt(len(gain)) for gain in gains
    )
    return bool(np.mean(blend**2) / np.mean(line**2) < (TRIFLE if significant else BY_FAR))
