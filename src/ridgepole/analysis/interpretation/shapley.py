"""Each column's share of the gap between a row's prediction and the typical row's.

Walk from the typical row to this one, a column at a time, and credit each column with the change
that its step makes. The steps of any walk add up to the gap, so their average over the columns'
orders does too. That average is the column's Shapley value. In its theory the columns are players,
and those that have taken their steps are a coalition.
"""

from functools import cache
from math import comb

import numpy as np

from ridgepole.analysis.interpretation.probing import is_additive, swap_cells, take_rows
from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.workers import Workers

EXACT_COLUMNS = 10
PREDICTIONS = 2**EXACT_COLUMNS  # for one row


def contributions(pipeline: Pipeline, raw: Raw, workers: Workers) -> tuple[float, Array]:
    """The typical row's prediction, and the (rows, columns) contributions that add to it.

    The columns are in the order of `schema.kinds`. No row's result depends on another row.
    """
    typical = pipeline.encoder.typical_row()
    baseline = float(pipeline.predict(typical)[0])
    columns = len(pipeline.schema.kinds)
    shares = np.zeros((len(raw), columns))
    if not shares.size:
        return baseline, shares

    if is_additive(pipeline):  # a column's step is then the same in every walk
        for column in range(columns):
            swap = np.broadcast_to(np.arange(columns) == column, shares.shape)
            stepped = pipeline.predict(swap_cells(typical, raw, swap), workers.threads)
            shares[:, column] = stepped - baseline
        return baseline, shares

    differs = _differs(raw, typical)

    def explain(row: int) -> None:
        # A column that already has its typical value changes nothing in any walk.
        players = np.flatnonzero(differs[row])
        if not len(players):
            return
        exact = len(players) <= EXACT_COLUMNS
        coalitions = _every_coalition(len(players)) if exact else _walks(len(players))
        swap = np.zeros((len(coalitions), columns), bool)
        swap[:, players] = coalitions
        worth = pipeline.predict(swap_cells(typical, take_rows(raw, [row]), swap))
        average = _exact_values if exact else _sampled_values
        shares[row, players] = average(worth, len(players))

    local_workers = Workers(workers.threads, None, workers.progress)
    list(local_workers.map(explain, range(len(raw)), "Explaining"))
    return baseline, shares


def _differs(raw: Raw, typical: Raw) -> Array:
    """(rows, columns): which cells are not the typical row's."""
    columns = [raw.numbers != typical.numbers]
    for text, typical_text in zip(raw.texts, typical.texts, strict=True):
        by_spelling = np.array([(cell or "") != typical_text.values[0] for cell in text.values])
        columns.append(by_spelling[text.index])
    return np.column_stack(columns)


def _every_coalition(players: int) -> Array:
    """(coalitions, players): player j is in coalition i if bit j of i is set."""
    return (np.arange(2**players)[:, None] >> np.arange(players)) % 2 == 1


def _exact_values(worth: Array, players: int) -> Array:
    """Shapley's formula, from the prediction that every coalition gives."""
    members = _every_coalition(players)
    weight_by_size = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    values = np.empty(players)
    for player in range(players):
        without = np.flatnonzero(~members[:, player])
        gains = worth[without + 2**player] - worth[without]
        values[player] = (weight_by_size[members[without].sum(axis=1)] * gains).sum()
    return values


@cache
def _turns(players: int) -> Array:
    """(walks, players): the step at which each player joins.

    Each order also runs backwards, which makes the average exact for effects of one column or two.
    """
    random = np.random.default_rng(0)
    pairs = max(PREDICTIONS // (2 * (players + 1)), 1)
    turns = np.array([random.permutation(players) for _ in range(pairs)])
    return np.vstack([turns, players - 1 - turns])


def _walks(players: int) -> Array:
    """(coalitions, players): those that a sample of walks pass through, one walk after another."""
    steps_taken = np.arange(players + 1)[:, None]
    return (_turns(players)[:, None, :] < steps_taken).reshape(-1, players)


def _sampled_values(worth: Array, players: int) -> Array:
    """Each player's mean step, from the predictions along `_walks`."""
    steps = np.diff(worth.reshape(-1, players + 1), axis=1)
    return np.take_along_axis(steps, _turns(players), axis=1).mean(axis=0)
