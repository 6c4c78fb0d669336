"""A trained pipeline: raw rows in, predictions and ranges out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Message, Option, Remedy
from ridgepole.features.batch import Batch
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoding.encoder import Encoded, Encoder
from ridgepole.features.encoding.warning import row_warnings
from ridgepole.features.target import TargetTransform
from ridgepole.models.base import SLICE_ROWS, Predictor, in_slices
from ridgepole.models.least_squares.predictor import Equation
from ridgepole.models.stages.market.index import Indexed, Market
from ridgepole.models.stages.trend import Trending
from ridgepole.pipeline.ranges.intervals import Intervals
from ridgepole.pipeline.records import Training
from ridgepole.settings import MLP
from ridgepole.tables.values.shapes import filled_in

OUTPUTS = ("prediction", "lower", "upper", "warning")
LARGEST = 1e300  # stands for a prediction that overflows, so that sums of them do not
SLICE_CELLS = 100_000  # encoded and predicted while still in the cache


def output_names(shares: Sequence[float] = ()) -> list[str]:
    return [*OUTPUTS[:-1], *(f"q{share!r}" for share in shares), OUTPUTS[-1]]


def _slice_size(raw: Raw) -> int | None:
    """None if the rows are best encoded at once: they are few, or have levels, which are looked up once for all."""
    size = max(SLICE_CELLS // (raw.numbers.shape[1] + 1), SLICE_ROWS)
    return size if len(raw) > size and not raw.texts else None


class Answers(NamedTuple):
    names: list[str]  # of the values, and then of the warnings
    values: list[Array]  # NaN for none
    warnings: list[str | None]

    def columns(self) -> list[pl.Series]:
        values = [pl.Series(name, own, nan_to_null=True) for name, own in zip(self.names, self.values, strict=False)]
        return [*values, pl.Series(self.names[-1], self.warnings, pl.String)]


@dataclass(frozen=True)
class Pipeline:
    encoder: Encoder
    target: TargetTransform
    predictor: Predictor
    intervals: Intervals | None
    training: Training
    floor: float = -LARGEST  # of a prediction
    token: float | None = None  # a price up to this is no price, so it is not tested on

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def equation(self) -> Equation | None:
        """Of a least-squares model."""
        inner = self.predictor.inner if isinstance(self.predictor, Trending) else self.predictor
        return inner if isinstance(inner, Equation) else None

    @property
    def market(self) -> Market | None:
        return self.predictor.market if isinstance(self.predictor, Indexed) else None

    @cached_property
    def knows_sale_date(self) -> bool:
        """Whether its clock is surely the time of the sale: it was told so, or the columns' names say so."""
        time = self.schema.roles.time
        return time is not None and time.of_sale

    def predict(self, raw: Raw, threads: int = 1) -> Array:
        if size := _slice_size(raw):
            return in_slices(self.predict, raw, threads, size)
        with np.errstate(over="ignore", invalid="ignore"):
            return self._predict(self.encoder.encode(raw), threads)

    def _predict(self, batch: Batch, threads: int) -> Array:
        predicted = self.target.back(self.predictor.predict(batch, threads))
        return np.maximum(np.minimum(predicted, LARGEST), self.floor)

    def shortfall(self, level: float, what: str = "") -> str | None:
        """Why there are no ranges at this level, or no `what`, if there are none."""
        if self.intervals is None:
            way = Remedy(" An mlp needs ", Option("patience"), " above 0, and 30 rows.")
            return Message(
                "There are no ranges, since training set no rows aside to calibrate them.",
                way if isinstance(self.training.model, MLP) else "",
            )
        return self.intervals.shortfall(level, what)

    def quantile_shortfall(self, shares: Sequence[float]) -> str | None:
        if shares and self.intervals is None:
            return self.shortfall(shares[0])  # the reason is the same for all
        reasons = (self.shortfall(max(share, 1 - share), f"Quantile {share!r}") for share in shares)
        return " ".join(dict.fromkeys(filter(None, reasons))) or None

    def around(
        self,
        raw: Raw,
        predicted: Array,
        level: float | None,
        threads: int = 1,
        shares: Sequence[float] = (),
        encoded: Encoded | None = None,
    ) -> Array:
        """A row for the lower and the upper bound, if there is a `level`, and one for each quantile; NaN for none."""
        intervals, encoder = self.intervals, self.encoder
        if intervals is None or not len(raw):
            return np.full(((0 if level is None else 2) + len(shares), len(raw)), np.nan)
        (known, measured), market = encoded or encoder.encoded(raw), self.market
        batch = Batch(known.numbers, known.codes, predicted, position=np.arange(len(raw)), places=known.places)

        def values(rows: Batch) -> Array:
            beyond, doubt = encoder.usual.beyond(measured[rows.position]), None
            if market:
                doubt = market.doubt(rows) * (rows.y if market.relative and not intervals.logged else 1)
            with np.errstate(over="ignore", invalid="ignore"):
                placed = intervals.place(rows, beyond, doubt, encoder.levels)
                bounds = () if level is None else intervals.bounds(placed, level)
                return np.array([*bounds, *intervals.quantiles(placed, shares)])

        return in_slices(values, batch, threads)

    def _encode_and_predict(self, raw: Raw, threads: int) -> tuple[Encoded, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            encoded = self.encoder.encoded(raw)
            return encoded, self.predict(raw, threads) if _slice_size(raw) else self._predict(encoded.batch, threads)

    def bounds(self, raw: Raw, level: float | None, threads: int = 1, shares: Sequence[float] = ()) -> Array:
        encoded, predicted = self._encode_and_predict(raw, threads)
        return self.around(raw, predicted, level, threads, shares, encoded)

    def answers(
        self,
        raw: Raw,
        level: float,
        threads: int = 1,
        shares: Sequence[float] = (),
        unread: Mapping[str, Array] = MappingProxyType({}),
    ) -> Answers:
        """`unread` has the cells, by column, that became gaps."""
        encoded, predicted = self._encode_and_predict(raw, threads)
        around = self.around(raw, predicted, level, threads, shares, encoded)
        warnings = row_warnings(self.encoder, raw, unread, encoded)
        odd = {"no prediction, since its values overflow the model": np.isnan(predicted)}
        if self.intervals and self.intervals.never_negative:
            odd["below zero, which no training target was"] = predicted < 0
        for says, rows in odd.items():
            for row in rows.nonzero()[0].tolist():
                warnings[row] = "; ".join(filter(None, [warnings[row], says]))
        return Answers(output_names(shares), [predicted, *around], warnings)

    def outputs(
        self,
        frame: pl.DataFrame,
        level: float,
        threads: int,
        written: Mapping[str, pl.Series],
        shares: Sequence[float] = (),
    ) -> pl.DataFrame:
        """The columns of `output_names` for a typed frame, whose cells were `written` so."""
        raw = self.schema.gather(frame)
        gaps = zip(self.schema.kinds, np.isnan(raw.numbers).T, strict=False)
        unread = {name: filled_in(written[name], rows) for name, rows in gaps if name in written and rows.any()}
        return pl.DataFrame(self.answers(raw, level, threads, shares, unread).columns())
