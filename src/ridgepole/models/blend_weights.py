"""How much each member of a blend counts, from its errors on held-out rows."""

from itertools import combinations

import numpy as np

from ridgepole.arrays import Array

LEAST_WEIGHT = 0.05  # a member with less is not worth its time in every prediction
FEWEST_ROWS = 3  # to compare members on
WINSORISED, FEWEST_TO_WINSORISE = 2, 30  # rows
PULL = 0.5  # standard errors of the difference between two members; from 0.25 to 1 the error hardly changes
MOST_EXCESS = 0.4  # of a member's squared error; networks that disagree by more have not settled
# The blend replaces the line if it is better by this many standard errors and by more than a trifle, or else by far.
SIGNIFICANT, TRIFLE, BY_FAR = 2.3, 0.997, 0.4


def winsorised(errors: Array) -> Array:
    """The worst rows are scaled down to the next, so that no weight hangs on one."""
    if errors.shape[1] < FEWEST_TO_WINSORISE:
        return errors
    sizes = abs(errors).max(axis=0)
    most = np.partition(sizes, -1 - WINSORISED)[-1 - WINSORISED]
    return errors * np.divide(most, sizes, out=np.ones(len(sizes)), where=sizes > most) if most else errors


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
    pulls = [(2 * alone[0], 2 * (errors[0] - typical))]
    pulls += [(alone[i] - alone[j], (errors[i] - errors[j]) / (count - 2)) for i, j in combinations(range(1, count), 2)]
    for direction, apart in pulls:
        products += PULL * np.outer(direction, direction) * (apart * typical).std() / np.sqrt(rows)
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
