"""Which columns can tie rows together, and each row's hash of them."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.roles.assign import Assignment
from ridgepole.features.roles.named import Named
from ridgepole.features.roles.repeats import with_gaps
from ridgepole.features.splitting.deeds import has_shared_sales
from ridgepole.features.splitting.sides import ROW
from ridgepole.features.splitting.timeline import Timeline


class Tie(Enum):
    """Why rows that agree in some columns must be on one side of a split."""

    GROUP = auto()  # the user says so
    STATED_ID = auto()  # the user says that they are one property, or one deed
    FOUND_ID = auto()  # they share what looks like an identifier
    SALE = auto()  # they share a time and a price
    COPY = auto()  # they are the same in every column


@dataclass(frozen=True)
class GroupKey:
    """Rows that agree in all of these columns belong together."""

    columns: tuple[str, ...]
    tie: Tie

    @property
    def reason(self) -> str:
        """Words to follow "Rows that"."""
        first, last = self.columns[0], self.columns[-1]
        if self.tie == Tie.COPY:
            return "are exact copies"
        if self.tie == Tie.SALE:
            return f'share both "{first}" and "{last}" (one sale on several rows)'
        return f'share a "{first}"'

    def hashes(self, frame: pl.DataFrame) -> Array:
        """A number for each row, which is equal for rows that belong together; 0 for no group."""
        if len(self.columns) > 1:
            return _joint_hashes(frame, self.columns)
        column = frame[self.columns[0]]
        if column.dtype == pl.String:
            column = column.str.to_lowercase()
        if self.tie == Tie.STATED_ID:  # a register writes 0 or "n/a" where it has none
            column = with_gaps(column.cast(pl.String).str.replace("^0+$", ""))
        return column.hash().to_numpy() * column.is_not_null().to_numpy()


def _joint_hashes(frame: pl.DataFrame, names: tuple[str, ...]) -> Array:
    hashes = np.zeros(frame.height, np.uint64)
    for column in map(frame.get_column, names):
        if column.dtype == pl.Float64:
            hashes += (column.to_numpy() + 0.0).view(np.uint64)  # adding 0 makes −0 into 0
        else:
            hashes += column.hash().to_numpy()
        hashes ^= hashes >> np.uint64(29)  # one round of SplitMix64
        hashes *= np.uint64(0xBF58476D1CE4E5B9)
    return hashes | np.uint64(1)


@dataclass(frozen=True)
class RowHashes:
    """All that the split needs to know about some rows."""

    rows: Array  # their positions in the table
    hashes: Array  # (group keys, rows)
    time: Array | None

    @staticmethod
    def join(parts: "list[RowHashes]") -> "RowHashes":
        rows = np.concatenate([part.rows for part in parts])
        hashes = np.hstack([part.hashes for part in parts])
        times = [part.time for part in parts if part.time is not None]
        return RowHashes(rows, hashes, np.concatenate(times) if times else None)


@dataclass(frozen=True)
class RowHasher:
    """Turns a frame into its `RowHashes`, on any worker."""

    keys: tuple[GroupKey, ...]
    timeline: Timeline | None

    @staticmethod
    def of(columns: Assignment, named: Named, sample: pl.DataFrame, complete: bool) -> "RowHasher":
        """`complete` says that every row of the table will be hashed once, and remembered."""
        schema = columns.schema
        stated = [name for name in dict.fromkeys((named.deed, named.id)) if name]
        keys = [GroupKey((name,), Tie.STATED_ID) for name in stated if name != named.group]
        if named.group:
            keys.insert(0, GroupKey((named.group,), Tie.GROUP))
        else:
            keys += [GroupKey((name,), Tie.FOUND_ID) for name in columns.keys if name not in stated]
            if not named.deed and has_shared_sales(schema, sample):
                keys.append(GroupKey((*schema.clock, schema.target), Tie.SALE))
        whole_row = (schema.target, *schema.kinds)
        if not complete:
            whole_row = _telling_columns(sample, whole_row)
        if len(whole_row) > 1:
            keys.append(GroupKey(whole_row, Tie.COPY))
        return RowHasher(tuple(keys), Timeline.of(schema, sample))

    def __call__(self, frame: pl.DataFrame) -> RowHashes:
        hashes = np.zeros((len(self.keys), frame.height), np.uint64)
        for at, key in enumerate(self.keys):
            hashes[at] = key.hashes(frame)
        time = self.timeline(frame) if self.timeline else None
        return RowHashes(frame[ROW].to_numpy(), hashes, time)


def _telling_columns(sample: pl.DataFrame, names: tuple[str, ...]) -> tuple[str, ...]:
    """The first three columns, if they tell rows apart as well as all do, and otherwise all.

    A large table's rows are hashed again on every pass, so fewer columns save time.
    """

    def distinct_rows(columns: tuple[str, ...]) -> int:
        return sample[list(columns)].hash_rows().n_unique()

    return names[:3] if distinct_rows(names[:3]) == distinct_rows(names) else names
