"""How much each member of a blend counts, from its errors on held-out rows.

The weights add up to 1, none is negative, and they give the least mean squared error. `errors` is
always (members, rows), with the baseline, a line, first. `excess` is how much each member's mean
square is known to overstate its error: a held-out prediction of `deep` is only one network's.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ridgepole.arrays import Array

LEAST_WEIGHT = 0.03  # a member with less is not worth its time in every prediction
FEWEST_ROWS = 3  # to compare members on
WINSORISED = 2  # of each member's worst rows
FEWEST_TO_WINSORISE = 30  # rows
MOST_EXCESS = 0.5  # of a member's squared error; networks that disagree by more have not settled
MIXED_EXCESS = 0.6  # of what is left in a mix of several; all of it overrates them on noisy tables
FAMILY_PULL = 3.0  # toward equal weights, in standard errors of two members' difference
# Where the truth may be a line, a mix replaces it only if it is better by one of these.
SIGNIFICANT = 2.3  # standard errors
BY_FAR = 0.4  # times the line's mean squared error


def weights_by_family(
    errors: Array, excess: Array, families: Sequence[str], straight: bool
) -> Array:
    """Each member's weight. A family, such as the kernels, is mixed first and weighed as one.

    Otherwise near-copies would trade weight on noise, and a large family would count for more.
    """
    held = winsorised(errors)
    mixes = np.zeros((len(set(families)), len(families)))
    for mix, family in zip(mixes, dict.fromkeys(families), strict=True):
        members = np.flatnonzero(np.equal(families, family))
        mix[members] = _family_mix(held[members])
    is_mixed = np.count_nonzero(mixes, axis=1) > 1
    family_excess = mixes**2 @ excess * np.where(is_mixed, MIXED_EXCESS, 1)

    weights = choose_weights(winsorised(mixes @ errors), family_excess, straight) @ mixes
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def choose_weights(errors: Array, excess: Array, straight: bool = True) -> Array:
    """The best mix of unlike members.

    Only a line is safe beyond its range, so it stands alone unless the mix is better: clearly
    better, if the truth may be `straight`.
    """
    members, rows = errors.shape
    line_alone = np.eye(members)[0]
    if members == 1 or rows < FEWEST_ROWS or not errors[0].any():
        return line_alone
    products = _mean_products(errors)
    excess = np.minimum(excess, MOST_EXCESS * products.diagonal())
    weights = _least_mix(products - np.diag(excess), LEAST_WEIGHT)

    mixed = weights @ errors
    overstated = weights**2 @ excess / (np.mean(mixed**2) or 1)
    mixed *= np.sqrt(max(1 - overstated, 0))
    return weights if _beats(mixed, errors[0], clearly=straight) else line_alone


def winsorised(errors: Array) -> Array:
    """Each member's worst rows are scaled down to its next, so that no weight hangs on them.

    A row is scaled alike in every member.
    """
    if errors.shape[1] < FEWEST_TO_WINSORISE:
        return errors
    sizes = abs(errors)
    limits = np.partition(sizes, -1 - WINSORISED, axis=1)[:, [-1 - WINSORISED]]
    too_large = (sizes > limits) & (limits > 0)
    scales = np.divide(limits, sizes, out=np.ones(sizes.shape), where=too_large)
    return errors * scales.min(axis=0)


def _mean_products(errors: Array) -> Array:
    """The matrix P for which wᵀ P w is the mean squared error of the mix w."""
    return errors @ errors.T / max(errors.shape[1], 1)


def _family_mix(errors: Array) -> Array:
    """The weights within a family, pulled toward equal by as much as the errors leave in doubt.

    No excess is taken off here, or the noisiest member would win.
    """
    members, rows = errors.shape
    products = _mean_products(errors)
    typical = _least_mix(products, 0.0) @ errors  # the plain mean would be a poor member's errors
    alone = np.eye(members)
    for first, second in combinations(range(members if rows else 0), 2):
        apart = alone[first] - alone[second]
        standard_error = ((apart @ errors) * typical).std() / np.sqrt(rows)
        products += np.outer(apart, apart) * FAMILY_PULL * standard_error / (members - 1)
    return _least_mix(products, LEAST_WEIGHT)


def _least_mix(products: Array, least: float) -> Array:
    """The weights that make wᵀ P w least, once any member that gets under `least` is dropped."""
    weights = _exchanged(products)
    used = np.flatnonzero(weights)
    if weights[used].min() >= least:
        return weights / weights.sum()
    used = np.delete(used, weights[used].argmin())
    return _least_mix(products[np.ix_(used, used)], least) @ np.eye(len(products))[used]


def _exchanged(products: Array, most_steps: int = 1000, tolerance: float = 1e-6) -> Array:
    """Sequential minimal optimisation: from the best member, weight moves between two at a time.

    Every move gains, so this holds even where taking off the excess has left no minimum inside.
    """
    weights = np.eye(len(products))[products.diagonal().argmin()]
    for _ in range(most_steps):
        slopes = products @ weights
        taker = slopes.argmin()
        giver = np.where(weights > 0, slopes, -np.inf).argmax()
        gain = slopes[giver] - slopes[taker]
        curvature = products[taker, taker] + products[giver, giver] - 2 * products[taker, giver]
        if not gain > tolerance * abs(curvature):
            break
        moved = min(gain / curvature, weights[giver]) if curvature > 0 else weights[giver]
        weights[taker] += moved
        weights[giver] -= moved
    return weights


def _beats(mixed: Array, line: Array, clearly: bool) -> bool:
    """Whether the mix's errors are smaller than the line's.

    It may be so `clearly` in squared errors, or in absolute ones, which outliers cannot swamp.
    """
    ratio = np.mean(mixed**2) / np.mean(line**2)
    gains = (line**2 - mixed**2, abs(line) - abs(mixed))
    significant = any(gain.mean() > SIGNIFICANT * gain.std() / np.sqrt(len(gain)) for gain in gains)
    return bool(ratio < (BY_FAR if clearly and not significant else 1))
