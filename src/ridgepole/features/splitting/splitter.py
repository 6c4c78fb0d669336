"""Giving each row a random key, which it shares with the rows that it belongs with.

With every row at hand, a key comes from the position of a group's first row, so editing one row
moves no other. In a larger table it comes from the content of one set of columns, which needs no
memory of other partitions.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ridgepole.arrays import Array, scramble
from ridgepole.features.splitting.hashing import GroupKey, RowHasher, RowHashes, Tie
from ridgepole.features.splitting.sides import Places

# A supposed identifier's value is a placeholder if it is on more than both of these.
PLACEHOLDER_ROWS = 50
PLACEHOLDER_SHARE = 0.02
FEWEST_TO_BE_PASTED = 20  # distinct rows; fewer, in equal numbers, are a designed experiment


@dataclass(frozen=True)
class Splitter:
    """Says where any rows of one table stand in its splits."""

    hasher: RowHasher
    seed: int
    # (2, rows): each row that belongs with an earlier one, and its group's first row. None in a
    # table too large to remember, whose keys come from the hashes.
    followers: Array | None = None
    grouped: bool = False  # some rows share a key
    note: str = ""  # says which
    copies: Array = field(default_factory=lambda: np.zeros(0, int))  # repeat an earlier row

    def places(self, frame: pl.DataFrame) -> Places:
        return self.places_of(self.hasher(frame))

    def places_of(self, hashed: RowHashes) -> Places:
        anchor = hashed.rows.astype(np.uint64)
        if self.followers is None:
            np.copyto(anchor, hashed.hashes[0], where=hashed.hashes[0] > 0)
        elif self.followers.size:
            followers, leaders = self.followers
            at = np.minimum(np.searchsorted(followers, hashed.rows), len(followers) - 1)
            anchor = np.where(followers[at] == hashed.rows, leaders[at], hashed.rows)
        key = scramble(anchor, self.seed)
        return Places(key, key if hashed.time is None else hashed.time)


def make_splitter(
    hasher: RowHasher, hashed: RowHashes, sample: pl.DataFrame, complete: bool, seed: int
) -> Splitter:
    """`hashed` covers every row if it is `complete`, and otherwise the sample.

    `sample` has the target, and then the features.
    """
    own = np.arange(len(hashed.rows))
    links: dict[GroupKey, Array] = {}  # for each row, the first that agrees with it
    for key, hashes in zip(hasher.keys, hashed.hashes, strict=True):
        first = own if complete and _are_distinct(hashes) else _first_rows(key, hashes, sample)
        if first is not None:
            links[key] = first
    binding = [key for key, first in links.items() if (first != own).any()]
    copies = hashed.rows[:0]
    for key in binding:
        if key.tie == Tie.COPY:
            copies = hashed.rows[links[key] != own]
    reasons = " or ".join(key.reason for key in binding)
    note = f"Rows that {reasons} stay on one side of each split." if binding else ""
    if not complete:
        # A sample can miss rare copies, or the few rows that share what the user named.
        kept = [key for key in links if key in binding or key.tie not in (Tie.FOUND_ID, Tie.SALE)]
        if kept:
            by_content = replace(hasher, keys=(kept[0],))
            return Splitter(by_content, seed, None, bool(binding), note, copies)
    leaders = _leaders([links[key] for key in binding], len(own))
    following = np.flatnonzero(leaders != own)
    followers = hashed.rows[np.array([following, leaders[following]])]
    return Splitter(replace(hasher, keys=()), seed, followers, bool(binding), note, copies)


def _are_distinct(hashes: Array) -> bool:
    ordered = np.sort(hashes)
    return bool((ordered[1:] != ordered[:-1]).all())


def _first_rows(key: GroupKey, hashes: Array, sample: pl.DataFrame) -> Array | None:
    """For each row, the first that it belongs with by this key. None if they agree by chance."""
    _, first, group, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    shared = (sizes[group] > 1) & (hashes > 0)
    if key.tie == Tie.COPY and shared.any() and _are_copies_by_chance(sample, sizes):
        return None
    if key.tie in (Tie.FOUND_ID, Tie.SALE):
        shared &= sizes[group] <= max(PLACEHOLDER_ROWS, PLACEHOLDER_SHARE * len(hashes))
    return np.where(shared, first[group], np.arange(len(hashes)))


def _are_copies_by_chance(rows: pl.DataFrame, sizes: Array) -> bool:
    """Whether a few discrete columns explain the copies, so that new rows will be copies too.

    Every column must have few values, and the features fewer combinations than there are rows.
    `sizes` counts each distinct row. Pasting makes them all multiples of one number, and chance
    does not.
    """
    if len(sizes) >= FEWEST_TO_BE_PASTED and np.gcd.reduce(sizes) > 1:
        return False
    effective_values = []  # of each column, in which a rare value counts for less
    for column in rows:
        shares = column.unique_counts().to_numpy() / len(column)
        if len(shares) > 2 * np.sqrt(len(column)):
            return False
        effective_values.append(float(1 / (shares @ shares)))
    _, *of_features = effective_values
    return math.prod(of_features) <= sizes.sum()


def _leaders(links: list[Array], count: int) -> Array:
    """For each row, the first row that any chain of links reaches: its connected component."""
    leaders = np.arange(count)
    while True:
        previous = leaders
        for link in links:
            least = leaders.copy()
            np.minimum.at(least, link, leaders)
            leaders = least[link]
        leaders = leaders[leaders]
        if np.array_equal(leaders, previous):
            return leaders
