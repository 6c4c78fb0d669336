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
    """The added columns' names, with one for each quantile before the warning."""
    *values, warning = OUTPUTS
    return [*values, *(f"q{share!r}" for share in shares), warning]


def _slice_size(raw: Raw) -> int | None:
    """How many rows to encode at a time; None for all at once.

    That is best if they are few, or have texts, whose levels are then looked up once for all.
    """
    size = max(SLICE_CELLS // (raw.numbers.shape[1] + 1), SLICE_ROWS)
    return size if len(raw) > size and not raw.texts else None


class Answers(NamedTuple):
    """What `predict` adds to some rows."""

    names: list[str]  # of the values, and then of the warnings
    values: list[Array]  # the prediction, its bounds and any quantiles; NaN for none
    warnings: list[str | None]

    def columns(self) -> list[pl.Series]:
        *value_names, warning_name = self.names
        named = zip(value_names, self.values, strict=True)
        values = [pl.Series(name, column, nan_to_null=True) for name, column in named]
        return [*values, pl.Series(warning_name, self.warnings, pl.String)]


@dataclass(frozen=True)
class Pipeline:
    """A trained model with everything around it. It is what a model file holds."""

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
        """The fitted equation, if the model is one of least squares."""
        inner = self.predictor.inner if isinstance(self.predictor, Trending) else self.predictor
        return inner if isinstance(inner, Equation) else None

    @property
    def market(self) -> Market | None:
        return self.predictor.market if isinstance(self.predictor, Indexed) else None

    @cached_property
    def knows_sale_date(self) -> bool:
        """Whether it has a clock that is surely the time of the sale."""
        time = self.schema.roles.time
        return time is not None and time.of_sale

    def predict(self, raw: Raw, threads: int = 1) -> Array:
        size = _slice_size(raw)
        if size:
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
        """Why some of these quantiles cannot be given, if so."""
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
        """The values around each prediction, as an array with a row for each; NaN for none.

        They are the lower and the upper bound, if there is a `level`, and then each quantile.
        """
        intervals = self.intervals
        if intervals is None or not len(raw):
            count = len(shares) + (0 if level is None else 2)
            return np.full((count, len(raw)), np.nan)
        known, measured = encoded or self.encoder.encoded(raw)
        positions = np.arange(len(raw))
        batch = Batch(
            known.numbers, known.codes, predicted, position=positions, places=known.places
        )
        market = self.market

        def values(rows: Batch) -> Array:
            beyond = self.encoder.usual.beyond(measured[rows.position])
            doubt = market.doubt(rows) if market else None
            if market and market.relative and not intervals.logged:
                doubt = doubt * rows.y  # from a share of the prediction to an amount
            with np.errstate(over="ignore", invalid="ignore"):
                placed = intervals.place(rows, beyond, doubt, self.encoder.levels)
                bounds = () if level is None else intervals.bounds(placed, level)
                return np.array([*bounds, *intervals.quantiles(placed, shares)])

        return in_slices(values, batch, threads)

    def _encode_and_predict(self, raw: Raw, threads: int) -> tuple[Encoded, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            encoded = self.encoder.encoded(raw)
            if _slice_size(raw):
                return encoded, self.predict(raw, threads)
            return encoded, self._predict(encoded.batch, threads)

    def bounds(
        self, raw: Raw, level: float | None, threads: int = 1, shares: Sequence[float] = ()
    ) -> Array:
        """What `around` gives, for rows that have not been predicted yet."""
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
        """Predictions, ranges and warnings. `unread` has the cells, by column, that became gaps."""
        encoded, predicted = self._encode_and_predict(raw, threads)
        around = self.around(raw, predicted, level, threads, shares, encoded)
        warnings = row_warnings(self.encoder, raw, unread, encoded)
        complaints = {"no prediction, since its values overflow the model": np.isnan(predicted)}
        if self.intervals and self.intervals.never_negative:
            complaints["below zero, which no training target was"] = predicted < 0
        for complaint, rows in complaints.items():
            for row in rows.nonzero()[0].tolist():
                warnings[row] = "; ".join(filter(None, [warnings[row], complaint]))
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
        unread = {}
        for name, gaps in zip(self.schema.kinds, np.isnan(raw.numbers).T, strict=False):
            if name in written and gaps.any():
                unread[name] = filled_in(written[name], gaps)
        return pl.DataFrame(self.answers(raw, level, threads, shares, unread).columns())
