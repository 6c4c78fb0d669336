"""Cutting rows into sides and folds, by each row's key or its time.

A row's key is a random number that depends on its table, and never on the batch that it is in.
"""

from dataclasses import dataclass, field

import numpy as np

from ridgepole.arrays import Array, scramble
from ridgepole.features.batch import FOLDS

ROW = "\0row"  # the column that carries each row's position in its table
LATEST_SHARE = 0.2  # of the training rows, which validate under a time split


def sampled(rows: Array, share: float) -> Array:
    """Whether each of these positions is in its table's sample of this share.

    A smaller sample lies within a larger one.
    """
    return np.ones(len(rows), bool) if share >= 1 else scramble(rows, 0x5EED) < share


@dataclass(frozen=True)
class Places:
    """Where some rows stand in a split."""

    key: Array  # uniform in [0, 1), and shared by rows that belong together
    order: Array  # what a Cut compares: the time, or without one, the key


@dataclass(frozen=True)
class Cut:
    """Holds out the rows from `edge` up to `end`, and trains on the earlier ones.

    On neither side are later rows, rows with no time, and earlier rows with a key in `groups`.
    """

    edge: float
    groups: Array = field(default_factory=lambda: np.zeros(0))
    end: float = np.inf

    def trains(self, places: Places) -> Array:
        before = places.order < self.edge
        return before & ~np.isin(places.key, self.groups) if len(self.groups) else before

    def holds_out(self, places: Places) -> Array:
        return (places.order >= self.edge) & (places.order < self.end)


@dataclass(frozen=True)
class Fold:
    """Holds out the rows whose keys are from `start` up to `end`, and trains on all the others."""

    start: float
    end: float

    def trains(self, places: Places) -> Array:
        return ~self.holds_out(places)

    def holds_out(self, places: Places) -> Array:
        return (places.key >= self.start) & (places.key < self.end)


@dataclass(frozen=True)
class Side:
    """The rows that train under every cut, or else those that are `held_out` by the last one."""

    cuts: tuple[Cut | Fold, ...] = ()
    held_out: bool = False

    def mask(self, places: Places) -> Array:
        inside = np.ones(len(places.key), bool)
        for cut in self.cuts:
            is_last = cut is self.cuts[-1]
            inside &= cut.holds_out(places) if self.held_out and is_last else cut.trains(places)
        return inside


def edge_for(order: Array, share: float) -> float:
    """The value that has about `share` of the rows at or after it, and at least one before it.

    Rows with equal values stay together. Infinity if they are all equal.
    """
    values, counts = np.unique(order[~np.isnan(order)], return_counts=True)
    if len(values) < 2:
        return np.inf
    wanted = np.ceil(round(share * counts.sum(), 9))  # 0.07 × 100 is a little over 7
    at_or_after = np.cumsum(counts[::-1])[::-1]
    return float(values[1 + np.argmin(abs(at_or_after[1:] - wanted))])


def fold_edges(key: Array, folds: int = FOLDS) -> Array:
    """The keys that divide the groups evenly into folds. With few groups, each is its own fold."""
    distinct = np.unique(key)
    folds = min(folds, len(distinct))
    return distinct[np.arange(1, folds) * len(distinct) // folds]


def folds_of(key: Array, edges: Array) -> Array:
    """Each row's fold. Whoever needs fewer takes the remainder: `fold % 5` gives five."""
    return edges.searchsorted(key, "right").astype(np.int8)


def block_edges(order: Array) -> Array | None:
    """The times that divide the rows evenly into folds; None if some fold would then be empty."""
    known = np.sort(order[~np.isnan(order)])
    edges = known[np.arange(FOLDS) * len(known) // FOLDS] if len(known) else known
    return edges[1:] if len(np.unique(edges)) == FOLDS else None


def blocks_of(places: Places, edges: Array) -> Array:
    """Each row's fold, where folds are stretches of time and the latest is first.

    A row with no time goes to a fold at random.
    """
    at_random = (places.key * FOLDS).astype(np.int8)
    by_time = len(edges) - folds_of(places.order, edges)
    return np.where(np.isnan(places.order), at_random, by_time)
