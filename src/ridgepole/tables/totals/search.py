"""The search for totals: down the table and up it, for as long as a total could still follow."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.tables.table import Cells, Partition, UntypedPartition
from ridgepole.tables.totals.labels import IS_STATISTIC, MENTIONS_TOTAL, MOST_COLUMNS, labels_of
from ridgepole.tables.totals.odds import (
    NONZEROS,
    ROUNDING,
    SIZES,
    SURE,
    NumericRows,
    odds_of_totals,
)

# Rows are looked at in steps, which grow from the first size to the most.
FIRST_ROWS = 256
MOST_ROWS = 16_384
LEVELS = 4  # of subtotals within subtotals
STATISTIC_ROWS = 8  # at the end of a table, among which its averages stand


@dataclass(frozen=True)
class Without:
    """A partition less some of its rows, which are in order."""

    untyped: UntypedPartition
    rows: Sequence[int]

    @classmethod
    def of(cls, partition: Partition, rows: Sequence[int]) -> "Without":
        own = [row - partition.start for row in rows if 0 <= row - partition.start < partition.rows]
        return cls(partition.untyped, own)

    def load(self, names: Sequence[str] | None = None, numeric: Collection[str] = ()) -> Cells:
        cells = self.untyped.load(names, numeric)
        kept = ~np.isin(np.arange(cells.frame.height), self.rows)
        return replace(cells, frame=cells.frame.filter(kept))

    def place(self, row: int) -> str:
        gone_above = sum(gone - earlier <= row for earlier, gone in enumerate(self.rows))
        return self.untyped.place(row + gone_above)


def peaks_of(frame: pl.DataFrame) -> dict[str, float]:
    """The largest size in each column of numbers. No total follows once a sum has passed it."""
    numbers = [column for column in frame.get_columns() if column.dtype == pl.Float64]
    return {column.name: _peak(column) for column in numbers}


def _peak(column: pl.Series) -> float:
    return max(column.max() or 0, -(column.min() or 0))  # type: ignore[operator, return-value]


def find_totals(partitions: Sequence[Partition], peaks: Sequence[Mapping[str, float]]) -> list[int]:
    """The rows that are totals, in order. `peaks` are each partition's."""
    largest: dict[str, float] = {}
    for own in peaks:
        largest |= {name: max(size, largest.get(name, 0)) for name, size in own.items()}
    summed = {name: size for name, size in Counter(largest).most_common(MOST_COLUMNS) if size}
    if not summed or sum(partition.rows for partition in partitions) <= 2:
        return []
    found: list[int] = []
    for _ in range(LEVELS):  # each round finds the innermost of those that are left
        new = _sweep(partitions, summed, found, upward=False)
        new += _sweep(partitions, summed, found + new, upward=True)
        if not new:
            break
        found += new
    return sorted(found)


def _sweep(
    partitions: Sequence[Partition], peaks: Mapping[str, float], gone: list[int], upward: bool
) -> list[int]:
    """The totals that follow their runs, going down the table or up it."""
    reach = np.array(list(peaks.values())) * (1 + 2 * ROUNDING)
    sweep = _RunningSums(len(peaks))
    for rows in _stretches(partitions, list(peaks), gone, upward):
        if not len(rows):
            continue
        sweep.take(rows)
        if sweep.has_outgrown(reach):
            if upward or not _ends_in_statistics(partitions[-1]):
                break
            reach[:] = np.inf  # only the whole table's sums can show its averages
    return sweep.totals()


def _ends_in_statistics(partition: Partition) -> bool:
    labels = labels_of(partition.frame().tail(FIRST_ROWS))
    return bool(labels[-STATISTIC_ROWS:, IS_STATISTIC].any())


class _Suspect(NamedTuple):
    position: int
    sure: bool
    look: bytes  # its gaps, and whether it is labelled


class _RunningSums:
    """Running sums over the rows that have passed, which are counted from 0 in that order."""

    def __init__(self, columns: int) -> None:
        self.passed = 0
        self.last: NumericRows | None = None
        self.running = np.zeros((3, columns))  # the terms of all that have passed
        self.after_sure = 0  # the row after the last sure total
        self.after_suspect = 0  # and after the last possible one
        self.starts: dict[int, Array] = {}  # `running`, at the rows where a run may begin
        self.suspects: list[_Suspect] = []

    def take(self, rows: NumericRows) -> None:
        previous = rows.after(self.last or rows[:1])
        terms = rows.terms()
        before = self.running + np.cumsum(terms, axis=0) - terms
        at = 0
        step = FIRST_ROWS
        while at < len(rows):
            self._move_starts(before)
            part = slice(at, min(at + step, len(rows)))
            ends = self.passed + np.arange(part.start, part.stop)
            lengths = ends[:, None] - np.array(list(self.starts))
            runs = before[part, None] - np.array(list(self.starts.values()))
            odds = odds_of_totals(rows[part], previous[part], runs, lengths)
            if odds.any():  # the rows after the first suspect need runs that begin there
                first = int(np.argmax(odds > 0))
                self._suspect(rows, at + first, sure=bool(odds[first] >= SURE))
                at += first + 1
                step = FIRST_ROWS // 8
            else:
                at = part.stop
                step *= 4
        self.running = before[-1] + terms[-1]
        self.passed += len(rows)
        self.last = rows[-1:]

    def _move_starts(self, before: Array) -> None:
        """A run may skip a total of another level or direction, or a lone row and its total."""
        anchors = (self.after_sure, self.after_suspect)
        wanted = {anchor + skipped for anchor in anchors for skipped in range(3)}
        self.starts = {
            row: self.starts[row] if row < self.passed else before[row - self.passed]
            for row in wanted
            if row < self.passed + len(before)
        }

    def _suspect(self, rows: NumericRows, at: int, sure: bool) -> None:
        look = rows.gaps[at].tobytes() + rows.labels[at, MENTIONS_TOTAL].tobytes()
        self.suspects.append(_Suspect(int(rows.positions[at]), sure, look))
        self.after_suspect = self.passed + at + 1
        if sure:
            self.after_sure = self.after_suspect

    def has_outgrown(self, reach: Array) -> bool:
        """Whether the latest run is long, and its every sum is larger than any cell could hold."""
        latest = self.running - self.starts.get(self.after_suspect, self.running)
        within_reach = (latest[SIZES] <= reach) & (latest[NONZEROS] > 1)
        return bool(latest[NONZEROS].max() > FIRST_ROWS / 2 and not within_reach.any())

    def totals(self) -> list[int]:
        """A doubtful one, such as the total of one row, goes with sure ones that it looks like."""
        sure_looks = Counter(suspect.look for suspect in self.suspects if suspect.sure)
        return [one.position for one in self.suspects if one.sure or sure_looks[one.look] > 1]


def _stretches(
    partitions: Sequence[Partition], names: list[str], gone: list[int], upward: bool
) -> Iterator[NumericRows]:
    """The table in ever longer stretches, less its blank rows and those that are `gone`."""
    size = FIRST_ROWS
    for partition in reversed(partitions) if upward else partitions:
        whole = partition.frame()
        done = 0
        while done < partition.rows:
            count = min(size, partition.rows - done)
            start = partition.rows - done - count if upward else done
            rows = _rows_of(whole.slice(start, count), partition.start + start, names)
            kept = np.flatnonzero(~rows.gaps.all(axis=1) & ~np.isin(rows.positions, gone))
            yield rows[kept[::-1] if upward else kept]
            done += count
            size = min(4 * size, MOST_ROWS)


def _rows_of(frame: pl.DataFrame, first_position: int, names: list[str]) -> NumericRows:
    numeric = {
        column.name: column.to_numpy()
        for column in frame.get_columns()
        if column.name in names and column.dtype == pl.Float64
    }
    numbers = np.column_stack([numeric.get(name, np.zeros(frame.height)) for name in names])
    gaps = np.zeros(frame.shape, bool)
    for at in np.flatnonzero(frame.null_count().row(0)).tolist():
        gaps[:, at] = frame.to_series(at).is_null().to_numpy()
    positions = first_position + np.arange(frame.height)
    return NumericRows(positions, np.nan_to_num(numbers), gaps, labels_of(frame))
