"""Which rows are tested on, and each row's fold. A row's place depends on the table, never on its batch."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ridgepole.arrays import Array, scramble
from ridgepole.errors import RidgepoleError
from ridgepole.features.batch import FOLDS
from ridgepole.features.columns.schema import MICROSECONDS_A_DAY
from ridgepole.features.roles.assign import Roles, order_of_time
from ridgepole.features.roles.deeds import has_shared_sales
from ridgepole.tables.dates.months import MONTHS

ROW = "\0row"  # the column that carries each row's position in its table
LATEST_SHARE = 0.2  # of the training rows, which validate under a time split
PLACEHOLDER_ROWS, PLACEHOLDER_PARTS = 50, 50  # an identifier on over 50 rows, and a fiftieth of all, stands for none
FEWEST_TO_BE_PASTED = 20  # distinct rows; fewer, in equal numbers, are the cells of a designed experiment
_MONTHS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}


def sampled(rows: Array, share: float) -> Array:
    """Whether each row position is in the table's sample of this share. A smaller sample lies within a larger."""
    return np.ones(len(rows), bool) if share >= 1 else scramble(rows, 0x5EED) < share


@dataclass(frozen=True)
class RowHashes:
    """All that the split needs to know about some rows."""

    rows: Array
    hashes: Array  # (group keys, rows) uint64; 0 for none
    time: Array | None

    @staticmethod
    def join(parts: "list[RowHashes]") -> "RowHashes":
        time = None if parts[0].time is None else np.concatenate([part.time for part in parts])
        return RowHashes(
            np.concatenate([part.rows for part in parts]), np.hstack([part.hashes for part in parts]), time
        )


@dataclass(frozen=True)
class RowHasher:
    group_keys: tuple[tuple[str, ...], ...]  # rows that agree in any one of these sets of columns belong together
    time: tuple[str, ...]
    plausible: tuple[float, float] = (-np.inf, np.inf)  # days, if the time is a date

    def __call__(self, frame: pl.DataFrame) -> RowHashes:
        hashes = np.zeros((len(self.group_keys), frame.height), np.uint64)
        for out, names in zip(hashes, self.group_keys, strict=True):
            if len(names) > 1:
                for column in map(frame.get_column, names):
                    numeric = column.dtype == pl.Float64
                    out += (column.to_numpy() + 0.0).view(np.uint64) if numeric else column.hash().to_numpy()
                    out ^= out >> np.uint64(29)
                    out *= np.uint64(0xBF58476D1CE4E5B9)
                out |= np.uint64(1)
            else:
                column = frame[names[0]]
                column = column.str.to_lowercase() if column.dtype == pl.String else column
                out[:] = column.hash().to_numpy() * column.is_not_null().to_numpy()
        time = None
        for name in self.time:  # a year, then a month, then a day
            own = _as_time(frame[name])
            if frame[name].dtype == pl.Datetime:
                first, last = np.multiply(self.plausible, MICROSECONDS_A_DAY)
                own = np.where((own < first) | (own > last), np.nan, own)
            time = own + (0 if time is None else 100 * time)
        return RowHashes(frame[ROW].to_numpy(), hashes, time)


def _as_time(column: pl.Series) -> Array:
    if column.dtype == pl.String:
        months = column.str.to_lowercase().str.head(3).replace_strict(_MONTHS, default=None)
        numbers = column.cast(pl.Float64, strict=False).fill_null(months)
        if len(odd := column.filter(numbers.is_null()).drop_nulls()):
            raise RidgepoleError(f'--time needs dates or numbers, but "{column.name}" holds "{odd[0]}".')
        column = numbers
    return column.to_physical().cast(pl.Float64).to_numpy()


@dataclass(frozen=True)
class Cut:
    """Rows from `edge` up to `end` are held out. Later rows, and earlier ones of their groups, are on neither side."""

    edge: float
    groups: Array = field(default_factory=lambda: np.zeros(0))
    end: float = np.inf

    def sides(self, order: Array, key: Array) -> tuple[Array, Array]:
        before = order < self.edge  # a row with no time is on neither side
        before = before & ~np.isin(key, self.groups) if len(self.groups) else before
        return before, (order >= self.edge) & (order < self.end)


@dataclass(frozen=True)
class Fold:
    """Rows whose keys are from `start` up to `end` are held out, and all the others train."""

    start: float
    end: float

    def sides(self, order: Array, key: Array) -> tuple[Array, Array]:
        inside = (key >= self.start) & (key < self.end)
        return ~inside, inside


@dataclass(frozen=True)
class Places:
    key: Array  # uniform in [0, 1), and shared by rows that belong together
    order: Array  # what a Cut compares: the time, or else the key


@dataclass(frozen=True)
class Splitter:
    hasher: RowHasher
    seed: int
    duplicates: Array | None = None  # (2, n): rows, and the first row that each belongs with. None: key by content
    grouped: bool = False  # some rows share a key
    note: str = ""
    copies: Array = field(default_factory=lambda: np.zeros(0, int))  # the rows known to repeat an earlier one

    def places(self, frame: pl.DataFrame) -> Places:
        return self.of(self.hasher(frame))

    def of(self, hashed: RowHashes) -> Places:
        anchor = hashed.rows.astype(np.uint64)
        if self.duplicates is None:
            np.copyto(anchor, hashed.hashes[0], where=hashed.hashes[0] > 0)
        elif self.duplicates.size:
            at = np.minimum(np.searchsorted(self.duplicates[0], hashed.rows), self.duplicates.shape[1] - 1)
            anchor = np.where(self.duplicates[0, at] == hashed.rows, self.duplicates[1, at], hashed.rows)
        key = scramble(anchor, self.seed)
        return Places(key, key if hashed.time is None else hashed.time)


def make_hasher(roles: Roles, sample: pl.DataFrame, complete: bool) -> RowHasher:
    named, schema = roles.named, roles.schema
    copies = (named.target, *schema.kinds)
    if not complete and len(copies) > 3:
        # These are hashed again on every pass, and a few columns usually tell rows apart as well as all do.
        few, every = (sample[list(names)].hash_rows().n_unique() for names in (copies[:3], copies))
        copies = copies[:3] if few == every else copies
    group_keys: list[tuple[str, ...]] = [(name,) for name in ([named.group] if named.group else roles.identifiers)]
    if not named.group and has_shared_sales(schema, sample):
        group_keys.append((*schema.clock, schema.target))
    if len(copies) > 1:
        group_keys.append(copies)
    time, limits = order_of_time(sample, named.time), dict(zip(schema.dates, schema.plausible, strict=False))
    return RowHasher(tuple(group_keys), tuple(time), *(limits[name] for name in time[:1] if name in limits))


def make_splitter(
    hasher: RowHasher, hashed: RowHashes, sample: pl.DataFrame, complete: bool, roles: Roles, seed: int
) -> Splitter:
    """`hashed` covers every row if `complete`, and otherwise a sample.

    With every row at hand, a key comes from a row's position, so editing one row moves no other. Beyond that it
    comes from the content of one set of columns, which needs no memory of other partitions.
    """
    count, links, reasons, kept, repeats = len(hashed.rows), [], [], [], hashed.rows[:0]
    for names, own in zip(hasher.group_keys, hashed.hashes, strict=True):
        ordered = np.sort(own)
        if complete and (ordered[1:] != ordered[:-1]).all():
            continue
        _, first, which, sizes = np.unique(own, return_index=True, return_inverse=True, return_counts=True)
        shared = (sizes[which] > 1) & (own > 0)
        copies, stated = names[0] == roles.named.target, names == (roles.named.group,)
        if copies and shared.any():
            if _by_chance(sample[[roles.named.target, *roles.schema.kinds]], sizes):
                continue
            repeats = hashed.rows[first[which] != np.arange(count)]
        if not copies and not stated:
            shared &= sizes[which] <= max(PLACEHOLDER_ROWS, count // PLACEHOLDER_PARTS)
        if shared.any() or (not complete and (copies or stated)):  # a sample can miss rare duplicates
            kept.append(names)
            links.append(np.where(shared, first[which], np.arange(count)))
        if shared.any():
            sale = f'share both "{names[0]}" and "{names[-1]}" (one sale on several rows)'
            reasons.append("are exact copies" if copies else sale if len(names) > 1 else f'share a "{names[0]}"')
    note = f"Rows that {' or '.join(reasons)} stay on one side of each split." if reasons else ""
    if not complete and kept:
        return Splitter(replace(hasher, group_keys=(kept[0],)), seed, None, bool(reasons), note, repeats)
    anchor = np.arange(count)
    while True:  # spread the least position through every chain of links
        previous = anchor
        for link in links:
            least = anchor.copy()
            np.minimum.at(least, link, anchor)
            anchor = least[link]
        anchor = anchor[anchor]
        if np.array_equal(anchor, previous):
            break
    moved = np.flatnonzero(anchor != np.arange(count))
    return Splitter(
        replace(hasher, group_keys=()),
        seed,
        hashed.rows[np.array([moved, anchor[moved]])],
        bool(len(moved)),
        note,
        repeats,
    )


def _by_chance(rows: pl.DataFrame, sizes: Array) -> bool:
    """Whether a few discrete columns explain the copies, so that new rows will be copies too. The target is first.

    Every column must have few values, and the features fewer combinations than there are rows. `sizes` counts each
    distinct row: chance does not make them all multiples of one number, as pasting does.
    """
    if len(sizes) >= FEWEST_TO_BE_PASTED and np.gcd.reduce(sizes) > 1:
        return False
    combinations = []
    for column in rows:
        shares = column.unique_counts().to_numpy() / len(column)
        if len(shares) > 2 * np.sqrt(len(column)):
            return False
        combinations.append(1 / (shares @ shares))  # counting a rare value for less
    return math.prod(map(float, combinations[1:])) <= sizes.sum()


def edge_for(order: Array, share: float) -> float:
    """The value that leaves about `share` of the rows at or after it, and at least one before; ties stay together."""
    values, counts = np.unique(order[~np.isnan(order)], return_counts=True)
    if len(values) < 2:
        return np.inf
    after = np.cumsum(counts[::-1])[::-1][1:]
    return float(values[1 + np.argmin(abs(after - np.ceil(round(share * counts.sum(), 9))))])


def fold_edges(key: Array, folds: int = FOLDS) -> Array:
    """Keys that divide the groups evenly into folds; with few groups, each is its own fold."""
    distinct = np.unique(key)
    folds = min(folds, len(distinct))
    return distinct[np.arange(1, folds) * len(distinct) // folds]


def folds_of(key: Array, edges: Array) -> Array:
    """Each row's fold. Whoever needs fewer takes the remainder: `fold % 5` gives five."""
    return edges.searchsorted(key, "right").astype(np.int8)


def blocks_of(order: Array, key: Array, edges: Array) -> Array:
    """Folds that are stretches of time, the latest first. A row with no time goes to any."""
    return np.where(np.isnan(order), (key * FOLDS).astype(np.int8), len(edges) - folds_of(order, edges))


def block_edges(order: Array) -> Array | None:
    """Times that divide the rows evenly into folds; None if there are too few times for every fold to have rows."""
    known = np.sort(order[~np.isnan(order)])
    edges = known[np.arange(FOLDS) * len(known) // FOLDS] if len(known) else known
    return edges[1:] if len(np.unique(edges)) == FOLDS else None
