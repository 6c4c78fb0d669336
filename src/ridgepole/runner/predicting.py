"""The verbs that predict."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.drift import drift_notes
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.plain_rows import NOT_PLAIN, plain_date, quick_rows
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoding.profile import PROFILE_ROWS
from ridgepole.features.labelled import sample_of
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.pipeline.applying import Annotator, Matched, matched
from ridgepole.pipeline.fitted import Pipeline, output_names
from ridgepole.runner.arguments import distinct_shares, keywords, quantile_shares
from ridgepole.settings import LEVEL, Settings, require, require_level
from ridgepole.tables import ReadOptions, open_table, parse_date, write_table
from ridgepole.tables.columns import joined, unmixed
from ridgepole.tables.source import Cut
from ridgepole.tables.table import Scratch
from ridgepole.tables.words import counted
from ridgepole.tables.writing import beside
from ridgepole.workers import Progress, connect, core_count

THREADED_ROWS = 256  # fewer are done before the cores could be counted
Date = str | date | None


class Predicting:
    """The part of a `Runner` that answers for new rows."""

    settings: Settings
    progress: Progress
    _pipeline: Pipeline | None
    _inputs: list[str]  # the tables that it was trained on, which no output may overwrite
    _files: list[str]  # where it was saved or loaded from, which only `save` may

    @property
    def pipeline(self) -> Pipeline:
        if self._pipeline is None:
            raise RidgepoleError("This Runner has no model yet. Call train first, or use Runner.load.")
        return self._pipeline

    def predict(self, rows: Any, *, as_of: Date = None, **reading: Any) -> Array:
        """One float64 prediction for each row. `as_of` values every row at that date."""
        return self._over_rows(self.pipeline.predict, rows, as_of, reading)

    def predict_interval(
        self, rows: Any, level: float = LEVEL, *, as_of: Date = None, **reading: Any
    ) -> tuple[Array, Array]:
        """Lower and upper bounds that hold about `level` of true values; NaN if `why_no_range` says so."""
        require_level(level)
        if reason := self.why_no_range(level):
            warnings.warn(reason, stacklevel=2)
        lower, upper = self._over_rows(partial(self.pipeline.bounds, level=level), rows, as_of, reading)
        return lower, upper

    def predict_quantiles(self, rows: Any, quantiles: Iterable[float], *, as_of: Date = None, **reading: Any) -> Array:
        """(rows, quantiles): the values that about these shares of true values are under. They never cross."""
        shares = quantile_shares(quantiles)
        require("quantiles", quantiles, bool(shares), "a list such as [0.1, 0.5, 0.9]")
        if reason := self.pipeline.quantile_shortfall(shares):
            warnings.warn(reason, stacklevel=2)
        return self._over_rows(partial(self.pipeline.bounds, level=None, shares=shares), rows, as_of, reading).T

    def why_no_range(self, level: float = LEVEL) -> str | None:
        return self.pipeline.shortfall(level)

    @fork_safe
    def predict_table(
        self, rows: Any, level: float = LEVEL, *, quantiles: Iterable[float] = (), as_of: Date = None, **reading: Any
    ) -> pl.DataFrame:
        """The rows as given, with `prediction`, `lower`, `upper`, any `quantiles` as `q0.1`…, and `warning`."""
        require_level(level)
        shares = distinct_shares(quantiles)
        raw = None if isinstance(rows, np.ndarray) else self._quick(rows, as_of, reading)
        if raw is not None:
            return beside(_as_given(rows), pl.DataFrame(self.pipeline.answers(raw, level, shares=shares).columns()))
        with self._matched(rows, reading, as_of=as_of) as found:
            return joined(self._annotated(found, level, shares))

    def _outputs(
        self, rows: Any, level: float, quantiles: Iterable[float], as_of: Date, reading: Mapping[str, Any]
    ) -> tuple[pl.DataFrame, list[str]]:
        """Only the columns that `predict_table` adds, and the notes of `write_predictions`."""
        require_level(level)
        shares = distinct_shares(quantiles)
        with self._matched(rows, reading, as_of=as_of) as found:
            names = output_names(shares)
            return pl.concat(part[names] for part in self._annotated(found, level, shares)), self._notes(found, shares)

    @fork_safe
    def write_predictions(
        self,
        rows: Any,
        path: PathLike | None,
        level: float = LEVEL,
        *,
        quantiles: Iterable[float] = (),
        as_of: Date = None,
        **reading: Any,
    ) -> list[str]:
        """Stream `predict_table` to a CSV, xlsx or Parquet file, or to stdout for None. Returns any notes."""
        require_level(level)
        shares = distinct_shares(quantiles)
        if path is not None:
            check_output(path, [rows, *self._inputs, *self._files])
        with self._matched(rows, reading, as_of=as_of) as found:
            write_table(self._annotated(found, level, shares), path, found.table.source)
            return self._notes(found, shares)

    def _notes(self, rows: Matched, shares: tuple[float, ...]) -> list[str]:
        sample = pl.concat(rows.map(partial(sample_of, PROFILE_ROWS / rows.table.rows), "Checking for drift"))
        # With no ranges at all, `why_no_range` says so.
        reason = self.pipeline.quantile_shortfall(shares) if self.pipeline.intervals else None
        return [*rows.table.notes, *drift_notes(self.pipeline, sample), *filter(None, [reason])]

    def _annotated(self, rows: Matched, level: float, shares: tuple[float, ...]) -> Iterator[pl.DataFrame]:
        annotate = Annotator(self.pipeline, level, rows.threads, shares=shares)
        return rows.workers.map(annotate, rows.partitions, "Predicting")

    def _quick(self, rows: Any, as_of: Date, reading: Mapping[str, Any]) -> Raw | None:
        """The rows, if they need no reading."""
        pipeline = self.pipeline
        if reading or self.settings.scheduler:
            return None
        if as_of is None:
            return quick_rows(pipeline.schema, rows)
        with suppress(*NOT_PLAIN):
            if pipeline.knows_sale_date and (moment := plain_date(as_of, None)):
                return quick_rows(pipeline.schema, rows, pipeline.schema.at(moment))
        return None

    def _threads_for(self, rows: int) -> int:
        return 1 if rows < THREADED_ROWS else self.settings.threads or core_count()

    def _over_rows(self, run: Callable[..., Array], rows: Any, as_of: Date, reading: Mapping[str, Any]) -> Array:
        if (raw := self._quick(rows, as_of, reading)) is not None:
            return run(raw, threads=self._threads_for(len(raw)))
        return self._over_table(run, rows, as_of, reading)

    @fork_safe
    def _over_table(self, run: Callable[..., Array], rows: Any, as_of: Date, reading: Mapping[str, Any]) -> Array:
        with self._matched(rows, reading, as_of=as_of) as found:
            found.table.warn_of_strays(stacklevel=6)
            schema = self.pipeline.schema
            step = partial(_answered, schema, partial(run, threads=found.threads))
            answers, stand_ins = zip(*found.map(step), strict=True)
            for name, marks in zip(schema.dates, np.concatenate(stand_ins).T, strict=True):
                if marks.any():
                    warnings.warn(
                        f'{found.table.place(int(marks.argmax()))}, column "{name}": '
                        f"{counted(int(marks.sum()), 'date')} far from those in training, read as missing.",
                        stacklevel=5,
                    )
            return np.concatenate(answers, axis=-1)

    @contextmanager
    def _matched(self, table: Any, reading: Mapping[str, Any], as_of: Date = None, **how: Any) -> Iterator[Matched]:
        options, schema = keywords(ReadOptions, reading), self.pipeline.schema
        moment = None if as_of is None else parse_date(as_of, options.date_format)
        with (
            connect(self.settings.threads, self.settings.scheduler, self.progress) as workers,
            matched(
                schema, table, options, workers, as_of=moment, timed=bool(self.pipeline.training.settings.time), **how
            ) as found,
        ):
            yield found


def _answered(schema: Schema, run: Callable[[Raw], Array], frame: pl.DataFrame) -> tuple[Array, Array]:
    """The answers for a frame, and which of its dates were read as missing."""
    raw = schema.gather(frame)
    return run(raw), schema.stand_ins(frame, raw)


def _as_given(rows: Any) -> pl.DataFrame:
    """A few rows in memory as a frame, with no cell read."""
    (partition,), _ = open_table(rows).cut(Cut(Scratch(), remote=False, keeps_blank_rows=True))
    return unmixed(partition.load().frame)
