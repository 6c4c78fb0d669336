"""A training table: its columns' roles, its split, and any side of that as rows for a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
import polars as pl

from ridgepole.arrays import Array, evenly
from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.features.batch import FitOptions
from ridgepole.features.columns.statistics import ColumnStatistics
from ridgepole.features.encoders.base import TrainingColumns
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.labelled import Labelled, chain
from ridgepole.features.prepared import Preparer, TableRows
from ridgepole.features.roles.assign import Assignment, assign_columns
from ridgepole.features.roles.named import Named
from ridgepole.features.roles.prices import holds_prices
from ridgepole.features.splitting.census import Census, side_statistics
from ridgepole.features.splitting.hashing import RowHasher, RowHashes
from ridgepole.features.splitting.sides import (
    ROW,
    Cut,
    Places,
    Side,
    block_edges,
    edge_for,
    fold_edges,
)
from ridgepole.features.splitting.splitter import Splitter, make_splitter
from ridgepole.features.target import IDENTITY, LOGARITHM
from ridgepole.settings import FEWEST_ROWS_HELD, Assisted, LeastSquares, Model, Settings

EXACT_ROWS = 1_000_000  # up to here the split knows every row, and the test share is exact


@dataclass
class Dataset:
    """A table as one model takes it. Its sides are `every` row, `train`, and perhaps `test`."""

    labelled: Labelled
    named: Named
    settings: Settings
    test_size: float
    model: Model

    def __post_init__(self) -> None:
        self.labelled.require(2)
        self.assisted = isinstance(self.model, Assisted)
        self._describe_and_group()
        self.every = Side()
        self.train = self.cut(self.every, self.test_size)
        self.test = replace(self.train, held_out=True) if self.train.cuts else None
        if self.test_size and not self.test:
            raise self._nothing_to_test_on()
        self._settle_price()
        count = partial(Census.of, self.schema, self.named.weight, self.splitter, self.train)
        self.census: Census = reduce(add, self.labelled.map(count, "Counting"))
        self._check()

    @property
    def relative(self) -> bool:
        """Whether the model measures its errors as ratios."""
        return self.labelled.usable.token is not None

    @property
    def in_blocks(self) -> bool:
        """Whether folds are stretches of time.

        A stretch stands for the future, unless the future must also be new groups.
        """
        return self.assisted and bool(self.named.time) and not self.named.group

    @property
    def median(self) -> bool:
        """Whether an assisted model is to predict the median, and not the mean."""
        return self.relative or (self.assisted and self.model.options()["loss"] == "mae")

    def _describe_and_group(self) -> None:
        sample = self.labelled.sample
        self.columns = self._assigned(sample)
        self._group()
        if len(self.splitter.copies):
            # An address looks like a category if each row is there twice, so look again.
            is_copy = np.isin(sample[ROW].to_numpy(), self.splitter.copies)
            without_copies = self._assigned(sample.filter(~is_copy))
            if without_copies != self.columns:
                self.columns = without_copies
                self._group()
        self.schema = replace(self.columns.schema, convention=self.labelled.table.convention)

    def _assigned(self, sample: pl.DataFrame) -> Assignment:
        source = self.labelled.table.source
        share = self.labelled.share
        screen = self.settings.screen
        return assign_columns(source, self.named, sample.drop(ROW), share, self.assisted, screen)

    def _group(self) -> None:
        """Finds which rows belong together, and so where each stands in any split."""
        labelled = self.labelled
        schema = self.columns.schema
        complete = labelled.table.rows <= EXACT_ROWS
        hasher = RowHasher.of(self.columns, self.named, labelled.sample, complete)
        if complete:
            hashed = RowHashes.join(list(labelled.map(hasher, "Splitting")))
        else:
            hashed = hasher(labelled.sample)
        used = labelled.sample[[schema.target, *schema.kinds]]
        self.splitter: Splitter = make_splitter(hasher, hashed, used, complete, self.settings.seed)
        self.places: Places = (
            self.splitter.places_of(hashed) if complete else self.splitter.places(labelled.sample)
        )

    def _settle_price(self) -> None:
        """Test rows choose nothing, so the training rows decide whether the target is a price."""
        asked = self.model.options().get("loss") == "relative"
        price = asked or holds_prices(self.schema.target, self.training_targets())
        self.schema = replace(self.schema, roles=replace(self.schema.roles, price=price))

    def training_targets(self) -> Array:
        """The targets of the tested model's training rows, in the table's sample."""
        sample = self.labelled.sample
        y = sample[self.schema.target].to_numpy()
        return y[self.train.mask(self.splitter.places(sample))] if self.test else y

    def _nothing_to_test_on(self) -> RidgepoleError:
        time = self.named.time
        what = f'the same "{time[0]}"' if time else "the same group, or is a copy"
        return RidgepoleError(
            f"No rows can be held out: every row has {what}.",
            Remedy(" Pass ", Option("test_size", 0), " to train on them all."),
        )

    def _check(self) -> None:
        census = self.census
        place = self.labelled.table.place
        if census.first_bad_weight < np.inf:
            raise RidgepoleError(
                f'{place(int(census.first_bad_weight))}, column "{self.named.weight}": '
                "a weight must be a number, 0 or more. Fix the cell",
                Remedy(", or leave out ", Option("weight")),
                ".",
            )
        if self.settings.log_target and census.least_target <= 0:
            raise RidgepoleError(
                f"{place(census.least_target_row)}: ",
                Option("log_target", True),
                f' needs every target above 0, but "{self.schema.target}" '
                f"is {census.least_target:g}.",
            )
        if census.training.rows < 2:
            raise RidgepoleError(
                f"Holding out test rows leaves {census.training.rows} of {self.labelled.count} "
                "to train on, and training needs at least 2.",
                Remedy(" Use a smaller ", Option("test_size"), ", or 0."),
            )

    def saved_settings(self) -> Settings:
        """What a model file keeps of the settings."""
        where = self.named.where
        condition = where.withheld().condition if where else None
        return replace(self.settings.portable(), where=condition)

    def is_one_group(self, side: Side) -> bool:
        """Whether a side's rows all belong together, so that none can be held out from the rest."""
        return len(np.unique(self.places.key[side.mask(self.places)])) == 1

    def never_negative(self, side: Side) -> bool:
        """Whether no target is below 0: in every row, or else in the tested model's rows."""
        census = self.census
        least = census.least_target if side is self.every else census.least_training_target
        return bool(least >= 0)

    def cut(self, side: Side, share: float) -> Side:
        """What is left of a side once about `share` of it is held out; all, if it cannot be cut."""
        edge = edge_for(self.places.order[side.mask(self.places)], share) if share else np.inf
        return side if edge == np.inf else self.before(side, Cut(edge))

    def before(self, side: Side, cut: Cut) -> Side:
        """What is left of a side to train on, when that cut's rows are held out."""
        if self.named.time and self.named.group:
            held_out = Side((*side.cuts, cut), held_out=True)
            keys = self.labelled.map(partial(_keys, self.splitter, held_out))
            cut = replace(cut, groups=np.unique(np.concatenate(list(keys))))
        return Side((*side.cuts, cut))

    def masks(self) -> Callable[[pl.DataFrame], list[Array]]:
        """A function that marks a frame's training rows and, if any are held out, its test rows."""
        return partial(_masks, self.splitter, [side for side in (self.train, self.test) if side])

    def choose(self, side: Side, usable: bool = True) -> Callable[[pl.DataFrame], pl.DataFrame]:
        """A function that keeps a frame's rows on this side: all, or only the `usable` ones."""
        on_side = partial(_on_side, self.splitter, side)
        return chain(self.labelled.usable, on_side) if usable else on_side

    def split_as(self, other: "Dataset") -> None:
        """Puts each row where another Dataset of the table does, so that errors can be paired."""
        self.splitter = other.splitter
        self.places = other.places

    def statistics(self, side: Side) -> ColumnStatistics:
        if side is self.train:
            return self.census.training
        if side is self.every:
            return self.census.training + self.census.others
        count = partial(side_statistics, self.schema, self.splitter, side)
        return reduce(add, self.labelled.map(count, "Counting"))

    def sample(self, side: Side, most: int | None = None) -> pl.DataFrame:
        """The side's rows in the table's sample, or the `most` of them that are wanted."""
        rows = _on_side(self.splitter, side, self.labelled.sample)
        return rows if most is None else rows[evenly(rows.height, most)]

    def rows(self, side: Side, in_blocks: bool = False) -> TableRows:
        """A side, encoded by what is learned from it alone. Folds may be `in_blocks` of time."""
        settings = self.settings
        frame = self.sample(side)
        statistics = self.statistics(side)
        raw = self.schema.gather(frame)
        places = self.splitter.places(frame)
        # Least squares owes its user a coefficient for every level.
        exact = isinstance(self.model, LeastSquares) or self.model.options().get("keep_rows")
        columns = TrainingColumns(
            self.schema,
            statistics,
            raw,
            fewest_rows=1 if exact else FEWEST_ROWS_HELD,
            first=~np.isin(frame[ROW].to_numpy(), self.splitter.copies),
            sparse=self.assisted,
        )
        encoder = Encoder.learn(columns, settings.clip_outliers)
        target = LOGARITHM if settings.log_target or self.relative else IDENTITY
        blocks = block_edges(places.order) if in_blocks else None
        edges = fold_edges(places.key)
        prepare = Preparer(self.splitter, side, encoder, edges, self.named.weight, target, blocks)
        loaded = prepare.batch(frame, places, True, raw)
        layout = encoder.layout(loaded, target)
        loss = "mse"
        if self.median:
            loss = "relative" if target == LOGARITHM else "mae"
        options = FitOptions(
            settings.scale,
            loss,
            settings.screen,
            settings.trend,
            folds_in_time=blocks is not None,
            signs=self._signs(len(layout.center)),
        )
        return TableRows(self.labelled, prepare, layout, options, statistics.rows, loaded)

    def _signs(self, numbers: int) -> tuple[int, ...]:
        """The constraint on each of a Batch's numbers, which begin with the table's own."""
        if not self.named.signs:
            return ()
        own = [self.named.signs.get(name, 0) for name in self.schema.numbers]
        return (*own, *[0] * (numbers - len(own)))


def _masks(splitter: Splitter, sides: list[Side], frame: pl.DataFrame) -> list[Array]:
    places = splitter.places(frame)
    return [side.mask(places) for side in sides]


def _on_side(splitter: Splitter, side: Side, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(side.mask(splitter.places(frame))) if side.cuts else frame


def _keys(splitter: Splitter, side: Side, frame: pl.DataFrame) -> Array:
    places = splitter.places(frame)
    return np.unique(places.key[side.mask(places)])
