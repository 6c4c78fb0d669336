"""One side of a table's split, encoded as the rows that a model trains on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, FitOptions, Layout, Result
from ridgepole.features.columns.schema import Raw
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.labelled import Labelled, chain, sample_of
from ridgepole.features.splitting.sides import ROW, Places, Side, blocks_of, folds_of, sampled
from ridgepole.features.splitting.splitter import Splitter
from ridgepole.features.target import TargetTransform


@dataclass(frozen=True)
class Preparer:
    """Turns a frame into the Batch of its rows that are on one side, on any worker."""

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

    def batch(
        self, frame: pl.DataFrame, places: Places, training: bool, raw: Raw | None = None
    ) -> Batch:
        """Every row of a frame. `raw` is the same rows, if they have been gathered already."""
        schema = self.encoder.schema
        encoded = self.encoder.encode(schema.gather(frame) if raw is None else raw, training)
        weight = None
        if self.weight is not None:
            weight = frame[self.weight].to_numpy() if training else np.ones(frame.height)
        if self.blocks is None:
            fold = folds_of(places.key, self.edges)
        else:
            fold = blocks_of(places, self.blocks)
        return replace(
            encoded,
            y=self.target.forward(frame[schema.target].to_numpy()),
            weight=weight,
            fold=fold,
            group=places.key if self.splitter.grouped else None,
            position=frame[ROW].to_numpy(),
        )


@dataclass(frozen=True)
class TableRows:
    """One side of a Dataset, as the `Rows` that a model asks for."""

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
        """The same rows, with a frame to validate on.

        If that is of the table's `own` rows, their groups are known. Other rows each stand alone.
        """
        if own:
            key = self.prepare.splitter.places(frame).key
        else:
            key = np.arange(frame.height) / frame.height
        return replace(self, validation=self.prepare.batch(frame, Places(key, key), training=False))

    def sample(self, limit: int) -> Batch:
        share = min(1.0, limit / self.count)
        if share < self.labelled.share:
            return self.loaded[np.flatnonzero(sampled(self.loaded.position, share))]
        if share == self.labelled.share:
            return self.loaded
        batches = self.labelled.map(chain(partial(sample_of, share), self.prepare), "Sampling")
        return Batch.join(list(batches))
