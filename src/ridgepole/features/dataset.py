"""A training table: its roles, its split, and any side of that split as rows for a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
import polars as pl

from ridgepole.arrays import Array, evenly
from ridgepole.errors import RidgepoleError
from ridgepole.features.batch import Batch, FitOptions, Layout, Result
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.columns.statistics import ColumnStatistics
from ridgepole.features.encoders.base import TrainingColumns
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.labelled import Labelled, chain, sample_of
from ridgepole.features.roles.assign import Named, Roles, assign_roles
from ridgepole.features.split import (
    ROW,
    Cut,
    Fold,
    Places,
    RowHashes,
    Splitter,
    block_edges,
    blocks_of,
    edge_for,
    fold_edges,
    folds_of,
    make_hasher,
    make_splitter,
    sampled,
)
from ridgepole.features.target import IDENTITY, LOGARITHM, TargetTransform
from ridgepole.settings import FEWEST_ROWS_HELD, Assisted, LeastSquares, Model, Settings

EXACT_ROWS = 1_000_000  # up to here the split knows every row, and the test share is exact


@dataclass(frozen=True)
class Side:
    """The rows before every cut; or, if `held_out`, those after the last one."""

    cuts: tuple[Cut | Fold, ...] = ()
    held_out: bool = False

    def mask(self, places: Places) -> Array:
        inside = np.ones(len(places.key), bool)
        for cut in self.cuts:
            inside &= cut.sides(places.order, places.key)[self.held_out and cut is self.cuts[-1]]
        return inside


@dataclass(frozen=True)
class Preparer:
    """A frame → the Batch of its rows that are on one side."""

    splitter: Splitter
    side: Side
    encoder: Encoder
    edges: Array  # the keys at which folds change
    weight: str | None
    target: TargetTransform
    blocks: Array | None = None  # or else the times at which they do

    def __call__(self, frame: pl.DataFrame) -> Batch:
        places = self.splitter.places(frame)
        inside = self.side.mask(places)
        places = Places(places.key[inside], places.order[inside])
        return self.batch(frame if inside.all() else frame.filter(inside), places, training=True)

    def batch(self, frame: pl.DataFrame, places: Places, training: bool, raw: Raw | None = None) -> Batch:
        schema, key = self.encoder.schema, places.key
        y = frame[schema.target].to_numpy()
        return replace(
            self.encoder.encode(schema.gather(frame) if raw is None else raw, training),
            y=self.target.forward(y),
            weight=None if self.weight is None else frame[self.weight].to_numpy() if training else np.ones(len(y)),
            fold=folds_of(key, self.edges) if self.blocks is None else blocks_of(places.order, key, self.blocks),
            group=key if self.splitter.grouped else None,
            position=frame[ROW].to_numpy(),
        )


@dataclass(frozen=True)
class TableRows:
    """One side of a Dataset, as `matrix.Rows`."""

    labelled: Labelled
    prepare: Preparer
    layout: Layout
    options: FitOptions
    count: int
    loaded: Batch  # the side's rows in the table's sample
    validation: Batch | None = None

    @property
    def whole(self) -> bool:
        return self.labelled.whole

    def map(self, summarise: Callable[[Batch], Result]) -> Iterator[Result]:
        if self.whole:
            return iter([summarise(self.loaded)])
        return self.labelled.map(chain(self.prepare, summarise), "Fitting")

    def validated_on(self, frame: pl.DataFrame, own: bool = True) -> "TableRows":
        """The groups of the table's `own` rows are known. Another table's rows each stand alone."""
        key = self.prepare.splitter.places(frame).key if own else np.arange(frame.height) / frame.height
        return replace(self, validation=self.prepare.batch(frame, Places(key, key), training=False))

    def sample(self, limit: int) -> Batch:
        share = min(1.0, limit / self.count)
        if share < self.labelled.share:
            return self.loaded[np.flatnonzero(sampled(self.loaded.position, share))]
        if share == self.labelled.share:
            return self.loaded
        return Batch.join(list(self.labelled.map(chain(partial(sample_of, share), self.prepare), "Sampling")))


@dataclass(frozen=True)
class _Census:
    """One pass's findings: the statistics of the tested model's training rows, of the rest, and the first bad rows."""

    statistics: tuple[ColumnStatistics, ColumnStatistics]
    least_target: tuple[float, int]  # and its row
    least_training_target: float
    bad_weight: float = np.inf

    def __add__(self, other: "_Census") -> "_Census":
        statistics = (self.statistics[0] + other.statistics[0], self.statistics[1] + other.statistics[1])
        least = (
            min(self.least_target, other.least_target),
            min(self.least_training_target, other.least_training_target),
        )
        return _Census(statistics, *least, min(self.bad_weight, other.bad_weight))


def _statistics(schema: Schema, splitter: Splitter, frame: pl.DataFrame, *masks: Array) -> list[ColumnStatistics]:
    raw, copies = schema.gather(frame), np.isin(frame[ROW].to_numpy(), splitter.copies)
    sides = [(raw if mask.all() else raw[np.flatnonzero(mask)], copies[mask]) for mask in masks]
    return [ColumnStatistics.of(rows, schema.category_places, repeats) for rows, repeats in sides]


def _on_one_side(schema: Schema, splitter: Splitter, side: Side, frame: pl.DataFrame) -> ColumnStatistics:
    return _statistics(schema, splitter, frame, side.mask(splitter.places(frame)))[0]


def _census(schema: Schema, weight: str | None, splitter: Splitter, side: Side, frame: pl.DataFrame) -> _Census:
    inside = side.mask(splitter.places(frame))
    training, others = _statistics(schema, splitter, frame, inside, ~inside)
    y, rows = frame[schema.target].to_numpy(), frame[ROW].to_numpy()
    bad = rows[~(frame[weight].to_numpy() > 0)] if weight else rows[:0]
    least = (y.min(), rows[y.argmin()]) if len(y) else (np.inf, 0)
    return _Census((training, others), least, y[inside].min(initial=np.inf), bad[0] if len(bad) else np.inf)


@dataclass
class Dataset:
    labelled: Labelled
    named: Named
    settings: Settings
    test_size: float
    model: Model

    def __post_init__(self) -> None:
        labelled = self.labelled
        labelled.require(2)
        self.assisted = isinstance(self.model, Assisted)
        self._assign(labelled.sample)
        if len(self.splitter.copies):  # an address looks like a category if each row is there twice
            roles = self.roles
            self._assign(labelled.sample.filter(~np.isin(labelled.sample[ROW].to_numpy(), self.splitter.copies)), roles)
        self.every = Side()
        self.train = self.cut(self.every, self.test_size)
        self.test = replace(self.train, held_out=True) if self.train.cuts else None
        if self.test_size and not self.test:
            what = f'the same "{self.named.time[0]}"' if self.named.time else "the same group, or is a copy"
            raise RidgepoleError(
                f"No rows can be held out: every row has {what}. Pass --test-size 0 to train on them all."
            )
        census = partial(_census, self.schema, self.named.weight, self.splitter, self.train)
        self.census: _Census = reduce(add, labelled.map(census, "Counting"))
        self._check()

    @property
    def relative(self) -> bool:
        """Whether the target is a price, whose errors are ratios."""
        return self.labelled.usable.token is not None

    @property
    def in_blocks(self) -> bool:
        """Whether folds are stretches of time. One stands for the future, unless that must also be new groups."""
        return self.assisted and bool(self.named.time) and not self.named.group

    @property
    def median(self) -> bool:
        """Whether an assisted model is to predict that."""
        return self.relative or (self.assisted and self.model.options()["loss"] == "mae")

    def _assign(self, distinct: pl.DataFrame, known: Roles | None = None) -> None:
        """Each column's role, judged on these rows; and unless those are the `known` ones, each row's place."""
        labelled = self.labelled
        source, screen = labelled.table.source, self.settings.screen
        self.roles = assign_roles(source, self.named, distinct.drop(ROW), labelled.share, self.assisted, screen)
        self.schema = replace(self.roles.schema, convention=labelled.table.convention)
        if self.roles == known:
            return
        complete = labelled.table.rows <= EXACT_ROWS
        hasher = make_hasher(self.roles, labelled.sample, complete)
        hashed = RowHashes.join(list(labelled.map(hasher, "Splitting"))) if complete else hasher(labelled.sample)
        self.splitter: Splitter = make_splitter(
            hasher, hashed, labelled.sample, complete, self.roles, self.settings.seed
        )
        self.places: Places = self.splitter.of(hashed) if complete else self.splitter.places(labelled.sample)

    def _check(self) -> None:
        place, (least, row) = self.labelled.table.place, self.census.least_target
        if self.census.bad_weight < np.inf:
            where = f'{place(int(self.census.bad_weight))}, column "{self.named.weight}"'
            raise RidgepoleError(f"{where}: a weight must be a number, 0 or more. Fix the cell, or leave out --weight.")
        if self.settings.log_target and least <= 0:
            raise RidgepoleError(
                f'{place(row)}: --log-target needs every target above 0, but "{self.schema.target}" is {least:g}.'
            )
        if self.census.statistics[0].rows < 2:
            raise RidgepoleError(
                f"Holding out test rows leaves {self.census.statistics[0].rows} of {self.labelled.count} to train on, "
                "and training needs at least 2. Use a smaller --test-size, or 0."
            )

    def saved_settings(self) -> Settings:
        """What a model file keeps of the settings."""
        where = self.named.where
        return replace(self.settings.portable(), where=where.withheld().condition if where else None)

    def is_one_group(self, side: Side) -> bool:
        """Whether a side's rows all belong together, so that none can be held out from the others."""
        return len(np.unique(self.places.key[side.mask(self.places)])) == 1

    def never_negative(self, side: Side) -> bool:
        """Of the target: in all the rows, or else in those that the tested model trains on."""
        return bool((self.census.least_target[0] if side is self.every else self.census.least_training_target) >= 0)

    def cut(self, side: Side, share: float) -> Side:
        """What is left of a side once about `share` of it is held out; the side itself if it cannot be cut."""
        cut = Cut(edge_for(self.places.order[side.mask(self.places)], share) if share else np.inf)
        return side if cut.edge == np.inf else self.before(side, cut)

    def before(self, side: Side, cut: Cut) -> Side:
        """What is left of a side to train on, when that cut's rows are held out."""
        if self.named.time and self.named.group:
            held = partial(_keys, self.splitter, Side((*side.cuts, cut), held_out=True))
            cut = replace(cut, groups=np.unique(np.concatenate(list(self.labelled.map(held)))))
        return Side((*side.cuts, cut))

    def masks(self) -> Callable[[pl.DataFrame], list[Array]]:
        """A frame → which of its rows are for training and, if any are held out, which are for the test."""
        return partial(_masks, self.splitter, [side for side in (self.train, self.test) if side])

    def choose(self, side: Side, usable: bool = True) -> Callable[[pl.DataFrame], pl.DataFrame]:
        """A frame → its rows on this side: only those that have a target, if they must be `usable`."""
        on_side = partial(_on_side, self.splitter, side)
        return chain(self.labelled.usable, on_side) if usable else on_side

    def split_as(self, other: "Dataset") -> None:
        """Puts each row where another model's Dataset of the same table does, so that their errors can be paired."""
        self.splitter, self.places = other.splitter, other.places

    def statistics(self, side: Side) -> ColumnStatistics:
        if side is self.train or side is self.every:
            return self.census.statistics[0] if side is self.train else add(*self.census.statistics)
        return reduce(add, self.labelled.map(partial(_on_one_side, self.schema, self.splitter, side), "Counting"))

    def sample(self, side: Side, most: int | None = None) -> pl.DataFrame:
        """The side's rows in the table's sample, or the `most` of them that are wanted."""
        rows = _on_side(self.splitter, side, self.labelled.sample)
        return rows if most is None else rows[evenly(rows.height, most)]

    def rows(self, side: Side, in_blocks: bool = False) -> TableRows:
        """A side, prepared by an Encoder that is learned from it alone. Its folds may be `in_blocks` of time."""
        frame, settings, statistics = self.sample(side), self.settings, self.statistics(side)
        raw, places = self.schema.gather(frame), self.splitter.places(frame)
        # Least squares owes its user a coefficient for every level.
        exact = isinstance(self.model, LeastSquares) or self.model.options().get("keep_rows")
        first = ~np.isin(frame[ROW].to_numpy(), self.splitter.copies)
        columns = TrainingColumns(self.schema, statistics, raw, 1 if exact else FEWEST_ROWS_HELD, first, self.assisted)
        encoder = Encoder.learn(columns, settings.clip_outliers)
        target = LOGARITHM if settings.log_target or self.relative else IDENTITY
        blocks = block_edges(places.order) if in_blocks else None
        prepare = Preparer(self.splitter, side, encoder, fold_edges(places.key), self.named.weight, target, blocks)
        loaded = prepare.batch(frame, places, True, raw)
        layout = encoder.layout(loaded, target, self.splitter.hasher.time)
        loss = "mse"
        if self.median:
            loss = "relative" if target == LOGARITHM else "mae"
        options = FitOptions(settings.scale, loss, settings.screen, settings.trend, blocks is not None)
        if signs := self.named.signs:  # a Batch begins with the table's own numbers
            own = [signs.get(name, 0) for name in self.schema.numbers]
            options = replace(options, signs=(*own, *[0] * (len(layout.center) - len(own))))
        return TableRows(self.labelled, prepare, layout, options, statistics.rows, loaded)


def _masks(splitter: Splitter, sides: list[Side], frame: pl.DataFrame) -> list[Array]:
    places = splitter.places(frame)
    return [side.mask(places) for side in sides]


def _on_side(splitter: Splitter, side: Side, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(side.mask(splitter.places(frame))) if side.cuts else frame


def _keys(splitter: Splitter, side: Side, frame: pl.DataFrame) -> Array:
    places = splitter.places(frame)
    return np.unique(places.key[side.mask(places)])
