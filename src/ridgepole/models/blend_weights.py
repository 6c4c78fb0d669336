"""How much each member of a blend counts, from its errors on held-out rows."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ridgepole.arrays import Array

LEAST_WEIGHT = 0.05  # a member with less is not worth its time in every prediction
LEAST_OF_MANY = 0.03  # likewise, where a family shares its weight
FEWEST_ROWS = 3  # to compare members on
WINSORISED, FEWEST_TO_WINSORISE = 2, 30  # rows
PULL = 0.5  # standard errors of the difference between two members; from 0.25 to 1 the error hardly changes
LINE_PULL = 4.0  # toward nothing, since a line is the likeliest to be far off on an unusual row
FAMILY_PULL, FAMILY_EXCESS = 1.0, 0.5  # within one family; the whole excess would leave the problem with no minimum
FLATTEST = 1e-9  # of the largest curvature, which keeps it convex
MOST_EXCESS = 0.4  # of a member's squared error; networks that disagree by more have not settled
# The blend replaces the line if it is better by this many standard errors and by more than a trifle, or else by far.
SIGNIFICANT, TRIFLE, BY_FAR = 2.3, 0.997, 0.4


def winsorised(errors: Array) -> Array:
    """Each member's worst rows are scaled down to its next, in every member alike, so that no weight hangs on them."""
    if errors.shape[1] < FEWEST_TO_WINSORISE:
        return errors
    sizes = abs(errors)
    most = np.partition(sizes, -1 - WINSORISED, axis=1)[:, [-1 - WINSORISED]]
    return errors * np.divide(most, sizes, out=np.ones(sizes.shape), where=(sizes > most) & (most > 0)).min(axis=0)


def weights_by_family(errors: Array, excess: Array, families: Sequence[str], straight: bool) -> Array:
    """Weights for (members, rows) errors. Each family is mixed first, and then weighed as one member.

    Near-copies would otherwise trade their weight on noise, and a family would count for more by being large.
    """
    mixes, tamed = np.array([np.equal(families, name) for name in dict.fromkeys(families)], float), winsorised(errors)
    for mix in mixes:
        own = np.flatnonzero(mix)
        mix[own] = _within_family(tamed[own], excess[own])
    weights = choose_weights(winsorised(mixes @ errors), mixes**2 @ excess, straight) @ mixes
    weights[weights < min(LEAST_OF_MANY, weights.max())] = 0
    return weights / weights.sum()


def _within_family(errors: Array, excess: Array) -> Array:
    """Non-negative least squares, with weights that add up to 1 and are pulled toward each other."""
    count, rows = errors.shape
    if count == 1 or rows < FEWEST_ROWS or not errors.any():
        return np.full(count, 1 / count)
    from scipy.optimize import nnls  # slow to import, and only high effort comes here

    products = errors @ errors.T / rows
    products -= np.diag(FAMILY_EXCESS * np.minimum(excess, MOST_EXCESS * products.diagonal()))
    products += FAMILY_PULL * _doubt(errors)
    variances, vectors = np.linalg.eigh(products)
    root = (vectors * np.sqrt(np.maximum(variances / abs(variances).max(), FLATTEST))).T
    weights = nnls(np.vstack([root, np.ones(count)]), np.append(np.zeros(count), 1))[0]
    return weights / weights.sum()


def _doubt(errors: Array) -> Array:
    """A penalty on the difference between each two members' weights, by the standard error of what they differ by."""
    count, rows = errors.shape
    penalty, alone, typical = np.zeros((count, count)), np.eye(count), errors.mean(axis=0)
    for i, j in combinations(range(count), 2):
        apart = alone[i] - alone[j]
        penalty += np.outer(apart, apart) * ((errors[i] - errors[j]) * typical).std() / np.sqrt(rows) / (count - 1)
    return penalty


def choose_weights(errors: Array, excess: Array, straight: bool = True) -> Array:
    """The mix of (members, rows) errors that has the least mean square, less each member's known `excess`.

    By as much as the errors leave in doubt, the baseline is pulled toward nothing and the rest toward equal weights.
    The baseline is a line, which stands alone unless the mix is better; clearly so, if the truth may be `straight`.
    """
    count, rows = errors.shape
    alone = np.eye(count)
    if count == 1 or rows < FEWEST_ROWS or not errors[0].any():
        return alone[0]
    products = errors @ errors.T / rows
    excess = np.minimum(excess, MOST_EXCESS * products.diagonal())
    products -= np.diag(excess)
    typical = errors[1:].mean(axis=0)
    products[0, 0] += LINE_PULL * ((errors[0] - typical) * typical).std() / np.sqrt(rows)
    products[1:, 1:] += PULL * _doubt(errors[1:])
    used = list(range(count))
    while True:  # drop the least wanted member until each that is left earns its place
        weights = np.linalg.pinv(products[np.ix_(used, used)]).sum(axis=1) if len(used) > 1 else np.ones(1)
        if weights.sum() > 0 and weights.min() >= LEAST_WEIGHT * weights.sum():
            break
        used.pop(int(weights.argmin()))
    weights = weights / weights.sum() @ alone[used]
    blend = weights @ errors
    blend *= np.sqrt(max(1 - weights**2 @ excess / (np.mean(blend**2) or 1), 0))
    return weights if _better(blend, errors[0], straight) else alone[0]  # only a line is safe beyond its range


def _better(blend: Array, line: Array, clearly: bool) -> bool:
    """`clearly` in squared errors or in absolute ones, which a few wild rows cannot swamp."""
    gains = (line**2 - blend**2, abs(line) - abs(blend))
    significant = not clearly or any(gain.mean() > SIGNIFICANT * gain.std() / np.sqrt(len(gain)) for gain in gains)
    return bool(np.mean(blend**2) / np.mean(line**2) < (TRIFLE if significant else BY_FAR))
