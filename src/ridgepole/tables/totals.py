"""Totals and subtotals, known by their sums.

A row is one if it equals the sum of a run of rows next to it more closely than chance allows. A run begins at an end of
the table or at another total. A label or a gap only adds to the odds.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.tables.table import Cells, Partition, UntypedPartition

SUM = r"(grand |sub-?)?totals?|sum|(zwischen)?summe|(ins)?gesamt|totale|totaal|итого|всего|[合总小]计|总和|合計"
STATISTIC = r"average|avg|mean|median|count|min(imum)?|max(imum)?|mittelwert|moyenne|平均值?|均值"

MOST_COLUMNS = 32  # that are summed: those with the largest values
FIRST_ROWS, MOST_ROWS = 256, 16_384  # that are looked at in one step
ROUNDING = 0.005  # a sheet adds up what it holds, and saves what it shows, such as 1.78E+08
# Odds against a row being data. A sum that agrees adds as much as it has digits.
SURE, LABELLED, A_GAP, A_MISMATCH = 1e6, 1e5, 300, 0.01
LEVELS = 4  # of subtotals within subtotals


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
        return replace(cells, frame=cells.frame.filter(~np.isin(np.arange(cells.frame.height), self.rows)))

    def place(self, row: int) -> str:
        return self.untyped.place(row + sum(gone - earlier <= row for earlier, gone in enumerate(self.rows)))


def peaks_of(frame: pl.DataFrame) -> dict[str, float]:
    """The largest size in each column of numbers. No total lies beyond the row where a sum passes it."""
    numbers = [column for column in frame.get_columns() if column.dtype == pl.Float64]
    return {column.name: max(column.max() or 0, -(column.min() or 0)) for column in numbers}  # type: ignore[operator, misc]


def find_totals(partitions: Sequence[Partition], peaks: Sequence[Mapping[str, float]]) -> list[int]:
    """Their rows, in order. Each sweep finds the innermost of those that are left."""
    peak = {name: max(own.get(name, 0) for own in peaks) for name in dict.fromkeys(n for own in peaks for n in own)}
    peak = {name: size for name, size in Counter(peak).most_common(MOST_COLUMNS) if size}
    found: list[int] = []
    for _ in range(LEVELS if peak and partitions[-1].start + partitions[-1].rows > 2 else 0):
        new = _sweep(partitions, peak, found, upward=False)
        new += _sweep(partitions, peak, found + new, upward=True)
        if not new:
            break
        found += new
    return sorted(found)


@dataclass(frozen=True)
class _Rows:
    positions: Array
    numbers: Array  # (rows, columns), 0 for a gap
    gaps: Array  # (rows, every column)
    labels: Array  # (rows, 3): has a word for a total; is one; is the name of a statistic

    def __getitem__(self, rows: Array | slice) -> "_Rows":
        return _Rows(*(values[rows] for values in vars(self).values()))

    def after(self, earlier: "_Rows") -> "_Rows":
        return _Rows(*map(np.concatenate, zip(vars(earlier).values(), vars(self).values(), strict=True)))


def _labels(frame: pl.DataFrame) -> Array:
    """A word that data holds too, such as "All" or "Average", is a label only where it stands once."""
    texts = [column for column in frame.get_columns() if column.dtype == pl.String][:MOST_COLUMNS]
    labels = np.zeros((frame.height, 3), bool)
    cells = pl.concat([column.alias("") for column in texts] or [pl.Series(dtype=pl.String)])
    places = cells.str.contains(rf"(?i)(^|\PL)({SUM}|{STATISTIC}|all|overall)(\PL|$)|[合总小]计$").arg_true()
    if len(places):
        cells, tail = cells.gather(places), r" ?(\(.*\))?:?$"
        once = cells.is_unique()
        named = cells.str.contains(f"(?i){SUM}") | (once & cells.str.contains(r"(?i)^(over)?all\b"))
        found = [
            named,
            cells.str.contains(f"(?i)^({SUM}){tail}"),
            once & cells.str.contains(f"(?i)^({STATISTIC}){tail}"),
        ]
        np.logical_or.at(labels, places.to_numpy() % frame.height, np.column_stack(found))
    return labels


def _stretches(partitions: Sequence[Partition], names: list[str], gone: list[int], upward: bool) -> Iterator[_Rows]:
    """Ever longer ones, less the blank rows and those that are `gone`."""
    size = FIRST_ROWS
    for partition in reversed(partitions) if upward else partitions:
        whole, done = partition.frame(), 0
        while done < partition.rows:
            count = min(size, partition.rows - done)
            start = partition.rows - done - count if upward else done
            frame = whole.slice(start, count)
            columns = {c.name: c.to_numpy() for c in frame.get_columns() if c.name in names and c.dtype == pl.Float64}
            numbers = np.column_stack([columns.get(name, np.zeros(count)) for name in names])
            gaps = np.zeros((count, frame.width), bool)
            for at in np.flatnonzero(frame.null_count().row(0)).tolist():
                gaps[:, at] = frame.to_series(at).is_null().to_numpy()
            rows = _Rows(partition.start + start + np.arange(count), np.nan_to_num(numbers), gaps, _labels(frame))
            yield rows[np.flatnonzero(~gaps.all(axis=1) & ~np.isin(rows.positions, gone))[:: -1 if upward else 1]]
            done, size = done + count, min(4 * size, MOST_ROWS)


def _sweep(partitions: Sequence[Partition], peak: Mapping[str, float], gone: list[int], upward: bool) -> list[int]:
    """The totals that follow their runs, going down the table or up it."""
    reach = np.array(list(peak.values())) * (1 + 2 * ROUNDING)
    running, passed, last = np.zeros((3, len(peak))), 0, None  # each column's sum, sum of sizes, and count of nonzeros
    anchors = {"sure": 0, "any": 0}  # the rows after the last sure total, and after the last likely one
    starts: dict[int, Array] = {}  # `running`, at the rows where a run may begin
    likely: list[tuple[int, bool, bytes]] = []  # each one's position, whether it is sure, and how it looks
    for rows in _stretches(partitions, list(peak), gone, upward):
        if not len(rows.positions):
            continue
        previous = rows.after(last or rows[:1])
        terms = np.stack([rows.numbers, abs(rows.numbers), rows.numbers != 0], axis=1)
        before = running + np.cumsum(terms, axis=0) - terms
        at, step = 0, FIRST_ROWS
        while at < len(terms):
            # A run may skip a total of another level or direction, or a group of one row and its total.
            wanted = {anchor + skipped for anchor in anchors.values() for skipped in range(3)}
            starts = {s: starts[s] if s < passed else before[s - passed] for s in wanted if s < passed + len(terms)}
            part = slice(at, min(at + step, len(terms)))
            lengths = passed + np.arange(part.start, part.stop)[:, None] - np.array(list(starts))
            runs = before[part, None] - np.array(list(starts.values()))
            odds = _odds(rows[part], previous[part], runs, lengths)
            if not odds.any():
                at, step = part.stop, 4 * step
                continue
            at += int(np.argmax(odds > 0))
            sure = bool(odds[at - part.start] >= SURE)
            likely.append((int(rows.positions[at]), sure, rows.gaps[at].tobytes() + rows.labels[at, :1].tobytes()))
            at, step = at + 1, FIRST_ROWS // 8
            anchors |= dict.fromkeys(anchors if sure else ["any"], passed + at)
        running, passed, last = before[-1] + terms[-1], passed + len(terms), rows[-1:]
        latest = running - starts.get(anchors["any"], running)
        if latest[2].max() > FIRST_ROWS / 2 and not ((latest[1] <= reach) & (latest[2] > 1)).any():
            if upward or not _labels(partitions[-1].frame().tail(FIRST_ROWS))[-8:, 2].any():
                break
            reach[:] = np.inf  # the table may end in its averages, which only its sums can show
    # A doubtful one, such as the total of a single row, goes with the sure ones that it looks like.
    looks = Counter(look for _, sure, look in likely if sure)
    return [position for position, sure, look in likely if sure or looks[look] > 1]


def _odds(rows: _Rows, previous: _Rows, runs: Array, lengths: Array) -> Array:
    """Against each row being data, by the best of its `runs` (rows, runs, 3, columns); 0 where nothing points to it."""
    near = abs(rows.numbers[:, None] - runs[:, :, 0]) < ROUNDING * abs(rows.numbers[:, None])
    suspects, best = np.flatnonzero(near.any(axis=(1, 2)) | rows.labels[:, 1:].any(axis=1)), np.zeros(len(runs))
    if not len(suspects):
        return best
    rows, previous, near, lengths = rows[suspects], previous[suspects], near[suspects], lengths[suspects, :, None]
    values, above, sums, counts = (
        rows.numbers[:, None],
        previous.numbers[:, None],
        runs[suspects, :, 0],
        runs[suspects, :, 2],
    )
    named, called_total, statistic = rows.labels.T[:, :, None]
    grain, shown = _grain(values, above), _grain(values, values)
    doubling = (values == 2 * above) & (counts > 2)  # a power of two is about the sum of all before it
    rounded = abs(values - sums) <= shown * np.sqrt(np.maximum(counts, 1)) + 1e-12 * abs(values)
    agrees = near & rounded & ~doubling & ((counts > 1) | (lengths == 1))
    means = sums / np.maximum(lengths, 1)
    averages = (abs(values - means) <= np.minimum(shown, 1) / 2) | (values == lengths)
    # Beside its sums, a total may hold an average, a count or its group's key.
    mismatches = ((values != 0) & ~agrees & ~averages & (values != above)).sum(axis=2)
    digits = abs(values) / np.maximum(2 * abs(values - sums), grain) * np.maximum(counts / 2, 1) ** 2
    gaps = np.minimum((rows.gaps & ~previous.gaps).sum(axis=1), 2)[:, None]
    odds = np.exp(np.log(np.where(agrees, digits, 1)).sum(axis=2).clip(max=200))
    odds *= np.where(named, LABELLED, 1) * A_GAP**gaps * A_MISMATCH**mismatches
    odds = np.where(lengths[:, :, 0] == 1, np.minimum(odds, SURE / 2 + SURE * named), odds)  # it may be a copy
    odds *= agrees.any(axis=2) & ((odds >= SURE) | ((named | (gaps > 0)) & (mismatches <= agrees.sum(axis=2))))
    # A filter or a later edit can leave a total that is plainly one, and no longer adds up.
    stale = called_total & ((counts >= 10) & (2 * values >= sums) & (sums > 0)).any(axis=2)
    telling = (abs(values) > 1000 * np.minimum(shown, 1)).any(axis=2) | (lengths[:, :, 0] > 100)
    averaged = statistic & (averages | (values == 0)).all(axis=2) & telling & (lengths[:, :, 0] > 1)
    best[suspects] = (np.where(stale | averaged, SURE, odds) * (lengths[:, :, 0] > 0)).max(axis=1)
    return best


def _grain(one: Array, other: Array) -> Array:
    """The largest power of ten that both are multiples of, down to a millionth."""
    powers = 10.0 ** np.arange(-6, 13)
    steps = np.stack([one, other])[..., None] / powers
    divides = ((abs(steps - steps.round()) < 1e-6) & ((steps == 0) | (abs(steps) > 0.5))).all(axis=0)
    return np.where(divides, powers, powers[0]).max(axis=-1)
