"""Each column's share of the gap between a row's prediction and the typical row's: its Shapley value.

Walk from the typical row to this one, a column at a time, and credit each column with the change that its
step makes. The steps of any walk add up to the gap, so their average over the columns' orders does too.
"""

from functools import cache
from math import comb

import numpy as np

from ridgepole.analysis.interpretation.probing import is_additive, mixed, taken
from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.workers import Workers

EXACT_COLUMNS = 10
PREDICTIONS = 2**EXACT_COLUMNS  # for one row


def contributions(pipeline: Pipeline, raw: Raw, workers: Workers) -> tuple[float, Array]:
    """The baseline, and (rows, columns) in the order of `schema.kinds`. No row depends on another."""
    typical = pipeline.encoder.typical_row()
    baseline, columns = float(pipeline.predict(typical)[0]), len(pipeline.schema.kinds)
    found = np.zeros((len(raw), columns))
    if not found.size:
        return baseline, found
    if is_additive(pipeline):
        for j in range(columns):
            swap = np.broadcast_to(np.arange(columns) == j, found.shape)
            found[:, j] = pipeline.predict(mixed(typical, raw, swap), workers.threads) - baseline
        return baseline, found
    # A column that already has its typical value changes nothing in any walk, and so takes no part.
    texts = zip(raw.texts, typical.texts, strict=True)
    other = [np.array([(cell or "") != own.values[0] for cell in text.values])[text.index] for text, own in texts]
    differs = np.column_stack([raw.numbers != typical.numbers, *other])

    def explain(row: int) -> None:
        own, players = taken(raw, [row]), np.flatnonzero(differs[row])
        if not len(players):
            return
        exact = len(players) <= EXACT_COLUMNS
        coalitions = _every_coalition(len(players)) if exact else _walks(len(players))
        swap = np.zeros((len(coalitions), columns), bool)
        swap[:, players] = coalitions
        worth = pipeline.predict(mixed(typical, own, swap))
        found[row, players] = (_exact if exact else _sampled)(worth, len(players))

    list(Workers(workers.threads, None, workers.progress).map(explain, range(len(raw)), "Explaining"))
    return baseline, found


def _every_coalition(players: int) -> Array:
    return (np.arange(2**players)[:, None] >> np.arange(players)) % 2 == 1


def _exact(worth: Array, players: int) -> Array:
    members, shares = _every_coalition(players), np.empty(players)
    weights = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    for j in range(players):
        without = np.flatnonzero(~members[:, j])
        shares[j] = (weights[members[without].sum(axis=1)] * (worth[without + 2**j] - worth[without])).sum()
    return shares


@cache
def _turns(players: int) -> Array:
    """(walks, players): the step at which each player joins.

    Each order also runs backwards, which makes the average exact for effects of one column or of two.
    """
    random, pairs = np.random.default_rng(0), max(PREDICTIONS // (2 * (players + 1)), 1)
    turns = np.array([random.permutation(players) for _ in range(pairs)])
    return np.vstack([turns, players - 1 - turns])


def _walks(players: int) -> Array:
    return (_turns(players)[:, None, :] < np.arange(players + 1)[:, None]).reshape(-1, players)


def _sampled(worth: Array, players: int) -> Array:
    steps = np.diff(worth.reshape(-1, players + 1), axis=1)
    return np.take_along_axis(steps, _turns(players), axis=1).mean(axis=0)
