"""Counts of the traits that a column's cells have. The tallies of a table's partitions add up."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Message, Part
from ridgepole.tables.words import quoted


class Seen(NamedTuple):
    """How many cells have some trait, and the row and text of the first of them.

    Plain numbers are counted with no example. `low` and `high` are the least and the greatest of
    the cells' values, for the few traits that need them.
    """

    cells: int
    row: int = 0
    text: str = ""
    low: float = 0.0
    high: float = 0.0


Tally = dict[str, Seen]
"""By trait. A filled cell is a "number", "date", "truth", "missing", "infinite" or "word"."""


def add(tally: Tally, trait: str, seen: Seen) -> None:
    if not seen.cells:
        return
    if old := tally.get(trait):
        first = min(old, seen, key=lambda one: (not one.text, one.row))
        seen = first._replace(
            cells=old.cells + seen.cells, low=min(old.low, seen.low), high=max(old.high, seen.high)
        )
    tally[trait] = seen


def count_of(tally: Tally, *traits: str) -> int:
    return sum(tally[trait].cells for trait in traits if trait in tally)


def first_of(tally: Tally, *traits: str) -> Seen | None:
    """Of these traits, the one that the column shows first."""
    present = (tally[trait] for trait in traits if trait in tally)
    return min(present, key=lambda seen: seen.row, default=None)


def starting_with(tally: Tally, prefix: str) -> dict[str, Seen]:
    """The traits of one sort, such as "unit ", by the rest of their names. The commonest leads."""
    found = [(trait, seen) for trait, seen in tally.items() if trait.startswith(prefix)]
    found.sort(key=lambda pair: (-pair[1].cells, pair[1].row))
    return {trait.removeprefix(prefix): seen for trait, seen in found}


@dataclass
class Teller:
    """Fills in a tally from texts that each stand for one or more rows."""

    texts: pl.Series
    rows: Array  # the first row that holds each text
    weights: Array  # and how many rows do
    tally: Tally = field(default_factory=dict)

    def count(self, trait: str, marked: pl.Series, values: pl.Series | None = None) -> None:
        """Count the `marked` texts, and keep the range of their `values` if those are given."""
        places = marked.arg_true().to_numpy()
        if not len(places):
            return
        first = int(places[0])
        seen = Seen(int(self.weights[places].sum()), int(self.rows[first]), self.texts[first])
        if values is not None:
            own = values.to_numpy()[places]
            seen = seen._replace(low=float(own.min()), high=float(own.max()))
        add(self.tally, trait, seen)

    def count_each(self, prefix: str, integers: pl.Series) -> None:
        """Count each value as a trait of its own, with no example."""
        weights = self.weights[integers.is_not_null().to_numpy()]
        counts = np.bincount(integers.drop_nulls().to_numpy(), weights)
        for value in np.flatnonzero(counts):
            add(self.tally, f"{prefix}{value}", Seen(int(counts[value])))


class Ambiguity(Exception):
    """A cell that stops a column from being read. The caller knows where its row is."""

    def __init__(self, seen: Seen, *problem: Part) -> None:
        self.row = seen.row
        self.problem = Message(quoted(seen.text), " ", *problem)
