"""Finding columns that give the target away, alone or two together."""

import numpy as np

from ridgepole.arrays import Array

FEWEST_ROWS = 20  # with fewer, a column can match the target by chance
GIVEN_AWAY = 0.99  # of the target's variance, in values or ranks: more than honest columns explain
RANKED_COLUMNS = 30  # the likeliest, which are also compared by their ranks
# Two columns leak if they give this share of the rows to within this share of the target's spread.
MOSTLY = 0.8
EXACT = 0.01
MOST_COLUMNS = 300  # that are tried in pairs
LIKELIEST_PAIRS = 5  # get a closer look
REFITS = 4  # of such a pair, each to the rows that it last fitted best


def unit_columns(numbers: Array) -> Array:
    """Columns with a mean of 0 and a length of 1, so that their products are correlations."""
    centred = numbers - numbers.mean(axis=0)
    centred /= np.maximum(abs(centred).max(axis=0), 1e-300)  # keeps the squares finite
    return centred / np.maximum(np.sqrt((centred**2).sum(axis=0)), 1e-300)


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1].astype(float)


def leaking_numbers(numbers: Array, y: Array) -> list[int]:
    """The columns that alone explain the target.

    A curved relation, such as a logarithm, shows in the ranks. So does one that an outlier hides.
    """
    target, target_ranks = unit_columns(np.column_stack([y, _ranks(y)])).T
    unit = unit_columns(numbers)
    explained = np.maximum((target @ unit) ** 2, (target_ranks @ unit) ** 2)
    for j in np.argsort(-explained)[:RANKED_COLUMNS].tolist():
        ranks = unit_columns(_ranks(numbers[:, j])[:, None])[:, 0]
        explained[j] = max(explained[j], (target_ranks @ ranks) ** 2)
    return list(np.flatnonzero(explained > GIVEN_AWAY).tolist())


def leaking_categories(places: Array, y: Array) -> list[int]:
    """The categories in which the other rows of each row's level give its target's rank."""
    ranks = _ranks(y)
    found = []
    for j, levels in enumerate(places.T + 1):
        others = np.bincount(levels)[levels] - 1
        has_others = others > 0
        if has_others.mean() <= 0.5:
            continue
        others_mean = (np.bincount(levels, ranks)[levels] - ranks) / np.maximum(others, 1)
        squares = np.sort((ranks - others_mean)[has_others] ** 2)
        without_slips = squares[: int(GIVEN_AWAY * len(squares))]
        if without_slips.mean() < (1 - GIVEN_AWAY) * ranks.var():
            found.append(j)
    return found


def leaking_pair(numbers: Array, y: Array) -> tuple[int, int] | None:
    """Two columns whose sum or product gives the target, in any proportions.

    Gaps and slips in some of the rows do not hide that.
    """
    if not 2 <= numbers.shape[1] <= MOST_COLUMNS:
        return None
    pair = _pair_that_sums_to(numbers, y)
    positive = y > 0
    if pair or positive.mean() <= 0.5:
        return pair
    usual_size = np.median(abs(numbers), axis=0) + 1e-300
    logs = np.log(np.where(numbers > 0, numbers, usual_size)[positive])
    return _pair_that_sums_to(logs, np.log(y[positive]))


def _pair_that_sums_to(numbers: Array, y: Array) -> tuple[int, int] | None:
    unit = unit_columns(np.column_stack([numbers, y]))
    columns = unit[:, :-1]
    target = unit[:, -1]
    between = columns.T @ columns
    alone = target @ columns
    # The R² of each pair, from its three correlations.
    shared = 2 * between * np.outer(alone, alone)
    explained = (alone**2 + alone[:, None] ** 2 - shared) / (1 + 1e-9 - between**2)
    first, second = np.triu_indices(len(alone), 1)
    for at in np.argsort(-explained[first, second])[:LIKELIEST_PAIRS].tolist():
        pair = int(first[at]), int(second[at])
        if _fits_exactly(np.column_stack([np.ones(len(y)), columns[:, pair]]), target):
            return pair
    return None


def _fits_exactly(x: Array, y: Array) -> bool:
    """Whether least trimmed squares leaves almost no residual in most of the rows."""
    kept = np.ones(len(y), bool)
    rank = int(MOSTLY * len(y))
    largest_kept = np.inf
    for _ in range(REFITS):
        weights = np.linalg.lstsq(x[kept].T @ x[kept], y[kept] @ x[kept])[0]
        residuals = abs(y - x @ weights)
        largest_kept = np.partition(residuals, rank)[rank]
        kept = residuals <= largest_kept
    return bool(largest_kept < EXACT * np.median(abs(y - np.median(y))))
