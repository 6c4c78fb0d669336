"""A trained pipeline: raw rows in, predictions and ranges out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ridgepole.features.columns import Raw, Schema
from ridgepole.features.encoder import Encoder
from ridgepole.features.matrix import Array, Batch, Layout
from ridgepole.features.split import scramble
from ridgepole.models.base import Predictor
from ridgepole.pipeline.ranges import Ranges
from ridgepole.workers import Workers

OUTPUTS = ("prediction", "lower", "upper", "warning")
LARGEST = 1e300
SHARD_CELLS = 100_000  # encoded and predicted while still in the cache


@dataclass(frozen=True)
class Pipeline:
    encoder: Encoder
    layout: Layout
    predictor: Predictor
    ranges: Ranges | None = None
    log_gain: float | None = None  # with a log target: the factor that makes exp(prediction) unbiased
    marks: Array = field(default_factory=lambda: np.zeros(0))  # of some training rows, to recognise them later
    about: dict[str, Any] = field(default_factory=dict)  # how it was trained and what was found, as plain values

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    def predict(self, raw: Raw, threads: int = 1) -> Array:
        height = max(SHARD_CELLS // (raw.numbers.shape[1] + 1), 2048)
        if len(raw) <= height or raw.texts:  # levels are looked up once for all rows
            return self._predict(self.encoder.encode(raw), threads)
        shards = [raw[start : start + height] for start in range(0, len(raw), height)]
        return np.concatenate(list(Workers(threads).map(self.predict, shards)))

    def _predict(self, batch: Batch, threads: int) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            predicted = self.in_units(self.predictor.predict(batch, threads))
        return np.fmax(np.fmin(predicted, LARGEST), -LARGEST)

    def in_units(self, values: Array) -> Array:
        return values if self.log_gain is None else self.log_gain * np.exp(np.minimum(values, 600))

    def shortfall(self, level: float) -> str | None:
        """Why there are no ranges at this level, if there are none."""
        if self.ranges is None:
            way = " An mlp needs --patience above 0, and 30 rows." * (self.about.get("model") == "mlp")
            return f"There are no ranges, since training set no rows aside to calibrate them.{way}"
        return self.ranges.shortfall(level)

    def with_range(self, raw: Raw, level: float, threads: int = 1) -> tuple[Batch, Array, Array, Array]:
        """The encoded rows, their predictions, and lower and upper bounds, which are NaN if there is no range."""
        batch = self.encoder.encode(raw)
        predicted = self._predict(batch, threads)
        if self.ranges is None:
            return batch, predicted, np.full(len(raw), np.nan), np.full(len(raw), np.nan)
        bounds = np.empty((2, len(raw)))
        for start in range(0, len(raw), 4096):  # in blocks, since each row's signs are many
            rows = slice(start, start + 4096)
            with np.errstate(over="ignore"):
                bounds[:, rows] = self.ranges.around(
                    batch[rows], predicted[rows], self.encoder.beyond(raw[rows]), self.encoder.levels, level
                )
        return batch, predicted, bounds[0], bounds[1]

    def bounds(self, raw: Raw, level: float, threads: int = 1) -> Array:
        return np.array(self.with_range(raw, level, threads)[2:])

    def outputs(self, frame: pl.DataFrame, level: float, threads: int = 1) -> pl.DataFrame:
        """The columns `prediction`, `lower`, `upper` and `warning` for a typed frame."""
        raw = self.schema.gather(frame)
        batch, *values = self.with_range(raw, level, threads)
        warnings = self.encoder.warnings(raw, batch)
        if self.ranges and self.ranges.positive:
            for row in np.flatnonzero(values[0] < 0):
                warnings[row] = "; ".join(filter(None, [warnings[row], "below zero, which no training target was"]))
        columns = [pl.Series(name, column, nan_to_null=True) for name, column in zip(OUTPUTS, values, strict=False)]
        return pl.DataFrame([*columns, pl.Series(OUTPUTS[-1], warnings, pl.String)])


def marks_of(batch: Batch, y: Array) -> Array:
    """A number for each row, which is equal for equal rows and from which no value can be read back."""
    cells = np.column_stack([batch.numbers, batch.codes, y]) + 0.0
    bits = cells.view(np.uint64) >> np.uint64(12)  # the last digits may differ from one file format to another
    factors = (scramble(np.arange(cells.shape[1]), 1) * 2**53).astype(np.uint64) | np.uint64(1)
    return scramble(((bits ^ (bits >> np.uint64(26))) * factors).sum(axis=1), 2)
