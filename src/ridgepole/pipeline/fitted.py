"""A trained pipeline: raw rows in, predictions and ranges out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array, scramble
from ridgepole.features.columns import Raw, Schema
from ridgepole.features.encoder import Encoder
from ridgepole.features.matrix import Batch, Layout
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
        if len(raw) > height and not raw.texts:  # levels are best looked up once for all rows
            shards = [raw[start : start + height] for start in range(0, len(raw), height)]
            return np.concatenate(list(Workers(threads).map(self.predict, shards)))
        with np.errstate(over="ignore", invalid="ignore"):
            predicted = self.in_units(self.predictor.predict(self.encoder.encode(raw), threads))
        return np.fmax(np.fmin(predicted, LARGEST), -LARGEST)

    def in_units(self, values: Array) -> Array:
        return values if self.log_gain is None else self.log_gain * np.exp(np.minimum(values, 600))

    def shortfall(self, level: float) -> str | None:
        """Why there are no ranges at this level, if there are none."""
        if self.ranges is None:
            way = " An mlp needs --patience above 0, and 30 rows." * (self.about.get("model") == "mlp")
            return f"There are no ranges, since training set no rows aside to calibrate them.{way}"
        return self.ranges.shortfall(level)

    def around(self, raw: Raw, predicted: Array, level: float, threads: int = 1) -> Array:
        """(2, rows): the lower and upper bounds around these rows' predictions; NaN if there is no range."""
        ranges, encoder = self.ranges, self.encoder
        if ranges is None or not len(raw):
            return np.full((2, len(raw)), np.nan)
        batch = encoder.encode(raw)

        def block(rows: slice) -> tuple[Array, Array]:
            with np.errstate(over="ignore"):
                return ranges.around(batch[rows], predicted[rows], encoder.beyond(raw[rows]), encoder.levels, level)

        blocks = [slice(start, start + 2048) for start in range(0, len(raw), 2048)]
        return np.concatenate(list(Workers(threads).map(block, blocks)), axis=1)

    def bounds(self, raw: Raw, level: float, threads: int = 1) -> Array:
        return self.around(raw, self.predict(raw, threads), level, threads)

    def outputs(self, frame: pl.DataFrame, level: float, threads: int = 1) -> pl.DataFrame:
        """The columns `prediction`, `lower`, `upper` and `warning` for a typed frame."""
        raw = self.schema.gather(frame)
        predicted = self.predict(raw, threads)
        values = [predicted, *self.around(raw, predicted, level, threads)]
        warnings = self.encoder.warnings(raw)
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
