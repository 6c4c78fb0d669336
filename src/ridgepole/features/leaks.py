"""Columns that give the target away, alone or two together."""

import numpy as np

from ridgepole.arrays import Array

FEWEST_ROWS = 20  # with fewer, a column can match the target by chance
GIVEN_AWAY = 0.99  # of the target's variance, in values or in ranks: more than honest columns explain
EXACT, MOSTLY = 0.01, 0.8  # two columns leak if the misses of this share of rows are within this much of its spread
MOST_COLUMNS, TRIED, REFITS = 300, 5, 4  # to pair; pairs that get a closer look; and fits of each to its best rows


def unit_columns(numbers: Array) -> Array:
    centred = numbers - numbers.mean(axis=0)
    centred /= np.maximum(abs(centred).max(axis=0), 1e-300)
    return centred / np.maximum(np.sqrt((centred**2).sum(axis=0)), 1e-300)


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1].astype(float)


def leaking_numbers(numbers: Array, y: Array) -> list[int]:
    """A curved relation, such as a logarithm, shows in the ranks. So does one that a wild row hides."""
    target, ranks = unit_columns(np.column_stack([y, _ranks(y)])).T
    unit = unit_columns(numbers)
    explained = np.maximum((target @ unit) ** 2, (ranks @ unit) ** 2)
    for j in np.argsort(-explained)[: MOST_COLUMNS // 10].tolist():
        explained[j] = max(explained[j], (ranks @ unit_columns(_ranks(numbers[:, j])[:, None])[:, 0]) ** 2)
    return list(np.flatnonzero(explained > GIVEN_AWAY).tolist())


def leaking_categories(places: Array, y: Array) -> list[int]:
    """Each row is judged by the others of its level."""
    ranks, found = _ranks(y), []
    for j, levels in enumerate(places.T + 1):
        others = np.bincount(levels)[levels] - 1
        if (rows := others > 0).mean() > 0.5:
            misses = ranks - (np.bincount(levels, ranks)[levels] - ranks) / np.maximum(others, 1)
            kept = np.sort(misses[rows] ** 2)[: int(GIVEN_AWAY * rows.sum())]  # less a few slips
            found += [j] if kept.mean() < (1 - GIVEN_AWAY) * ranks.var() else []
    return found


def leaking_pair(numbers: Array, y: Array) -> tuple[int, int] | None:
    """Two whose sum or product gives the target, in any proportions. Gaps and slips in some rows do not hide that."""
    if not 2 <= numbers.shape[1] <= MOST_COLUMNS:
        return None
    scales = [(numbers, y)]
    if (rows := y > 0).mean() > 0.5:
        middle = np.median(abs(numbers), axis=0) + 1e-300
        scales.append((np.log(np.where(numbers > 0, numbers, middle)[rows]), np.log(y[rows])))
    for x, target in scales:
        unit = unit_columns(np.column_stack([x, target]))
        between, alone = unit[:, :-1].T @ unit[:, :-1], unit[:, -1] @ unit[:, :-1]
        both = (alone**2 + alone[:, None] ** 2 - 2 * between * np.outer(alone, alone)) / (1 + 1e-9 - between**2)
        first, second = np.triu_indices(len(alone), 1)
        for at in np.argsort(-both[first, second])[:TRIED].tolist():
            if _gives(np.column_stack([np.ones(len(x)), unit[:, [first[at], second[at]]]]), unit[:, -1]):
                return int(first[at]), int(second[at])
    return None


def _gives(x: Array, y: Array) -> bool:
    rows, limit = np.ones(len(y), bool), np.inf
    for _ in range(REFITS):
        misses = abs(y - x @ np.linalg.lstsq(x[rows].T @ x[rows], y[rows] @ x[rows])[0])
        limit = np.partition(misses, at := int(MOSTLY * len(y)))[at]
        rows = misses <= limit
    return bool(limit < EXACT * np.median(abs(y - np.median(y))))
