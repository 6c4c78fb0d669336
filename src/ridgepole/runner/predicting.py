"""The verbs that predict.

A few rows of plain values, as a program or a server passes them, skip the table reader: see
`plain_rows`. Everything else is read as a table and predicted one partition at a time.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.drift import drift_notes
from ridgepole.arrays import Array
from ridgepole.errors import PYTHON
from ridgepole.features.columns.plain_rows import NOT_PLAIN, plain_date, quick_rows
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoding.profile import PROFILE_ROWS
from ridgepole.features.labelled import sample_of
from ridgepole.files import PathLike
from ridgepole.pipeline.applying import Annotator, Matched
from ridgepole.pipeline.fitted import Pipeline, output_names
from ridgepole.runner.arguments import Date, Reading, distinct_shares, quantile_shares
from ridgepole.runner.context import Context
from ridgepole.settings import Settings, require, require_level
from ridgepole.tables import open_table, write_table
from ridgepole.tables.scratch import Scratch
from ridgepole.tables.source import Partitioning
from ridgepole.tables.table import Table
from ridgepole.tables.values.columns import joined, unmixed
from ridgepole.tables.words import counted
from ridgepole.tables.writing import beside
from ridgepole.workers import core_count

THREADED_ROWS = 256  # fewer are done before the cores could be counted
Predict = Callable[..., Array]  # (raw rows, threads=) → an array whose last axis is the rows
Shares = tuple[float, ...]


def plain_rows(
    pipeline: Pipeline, settings: Settings, rows: Any, as_of: Date, reading: Reading
) -> Raw | None:
    """The rows as the model takes them, or None if they need the table reader."""
    if reading or settings.scheduler:
        return None
    if as_of is None:
        return quick_rows(pipeline.schema, rows)
    if not pipeline.knows_sale_date:
        return None
    with suppress(*NOT_PLAIN):
        moment = plain_date(as_of, None)
        if moment:
            return quick_rows(pipeline.schema, rows, pipeline.schema.at(moment))
    return None


def threads_for(settings: Settings, rows: int) -> int:
    """How many threads are worth starting for this many rows."""
    if rows < THREADED_ROWS:
        return 1
    return settings.threads or core_count()


def interval_bounds(pipeline: Pipeline, level: float) -> Predict:
    """The function that gives lower and upper bounds. There is a warning if they will be NaN."""
    require_level(level)
    _warn_of(pipeline.shortfall(level))
    return partial(pipeline.bounds, level=level)


def quantile_bounds(pipeline: Pipeline, quantiles: Iterable[float]) -> Predict:
    """The function that gives each of the quantiles. There is a warning if any will be NaN."""
    shares = quantile_shares(quantiles)
    require("quantiles", quantiles, bool(shares), "a list such as [0.1, 0.5, 0.9]")
    _warn_of(pipeline.quantile_shortfall(shares))
    return partial(pipeline.bounds, level=None, shares=shares)


def _warn_of(shortfall: str | None) -> None:
    if shortfall:
        warnings.warn(PYTHON.word(shortfall), stacklevel=4)  # the line that called the Runner


def over_table(
    context: Context, predict: Predict, table: Any, as_of: Date, reading: Reading
) -> Array:
    """Read a table, apply `predict` to each partition, and join the results."""
    with context.matched(table, reading, as_of) as rows:
        rows.table.warn_of_strays(stacklevel=7)  # the line that called the Runner
        schema = context.pipeline.schema
        step = partial(_answered, schema, partial(predict, threads=rows.threads))
        answers, stand_ins = zip(*rows.map(step), strict=True)
        _warn_of_stand_ins(rows.table, schema, np.concatenate(stand_ins))
        return np.concatenate(answers, axis=-1)


def _answered(schema: Schema, predict: Predict, frame: pl.DataFrame) -> tuple[Array, Array]:
    """The answers for a frame, and which of its dates were read as missing."""
    raw = schema.gather(frame)
    return predict(raw), schema.stand_ins(frame, raw)


def _warn_of_stand_ins(table: Table, schema: Schema, stand_ins: Array) -> None:
    """`stand_ins` is (rows, date columns), true for a date that means none, as 1900-01-01 may."""
    for name, marks in zip(schema.dates, stand_ins.T, strict=True):
        if marks.any():
            first = table.place(int(marks.argmax()))
            dates = counted(int(marks.sum()), "date")
            warnings.warn(
                f'{first}, column "{name}": {dates} far from those in training, read as missing.',
                stacklevel=7,  # the line that called the Runner
            )


def predict_table(
    context: Context,
    table: Any,
    level: float,
    quantiles: Iterable[float],
    as_of: Date,
    reading: Reading,
) -> pl.DataFrame:
    require_level(level)
    shares = distinct_shares(quantiles)
    pipeline = context.pipeline
    if not isinstance(table, np.ndarray):
        raw = plain_rows(pipeline, context.settings, table, as_of, reading)
        if raw is not None:
            answers = pipeline.answers(raw, level, shares=shares)
            return beside(_as_given(table), pl.DataFrame(answers.columns()))
    with context.matched(table, reading, as_of) as rows:
        return joined(_annotated(pipeline, rows, level, shares))


def outputs_and_notes(
    context: Context,
    table: Any,
    level: float,
    quantiles: Iterable[float],
    as_of: Date,
    reading: Reading,
) -> tuple[pl.DataFrame, list[str]]:
    """Only the columns that `predict_table` adds, and the notes of `write_predictions`."""
    require_level(level)
    shares = distinct_shares(quantiles)
    names = output_names(shares)
    with context.matched(table, reading, as_of) as rows:
        parts = _annotated(context.pipeline, rows, level, shares)
        outputs = pl.concat(part[names] for part in parts)
        return outputs, _notes(context.pipeline, rows, shares)


def write_predictions(
    context: Context,
    table: Any,
    path: PathLike | None,
    level: float,
    quantiles: Iterable[float],
    as_of: Date,
    reading: Reading,
) -> list[str]:
    require_level(level)
    shares = distinct_shares(quantiles)
    context.check_output(path, table)
    with context.matched(table, reading, as_of) as rows:
        write_table(_annotated(context.pipeline, rows, level, shares), path, rows.table.source)
        return _notes(context.pipeline, rows, shares)


def _annotated(
    pipeline: Pipeline, rows: Matched, level: float, shares: Shares
) -> Iterator[pl.DataFrame]:
    """Each partition as the table holds it, with the model's outputs beside it."""
    annotate = Annotator(pipeline, level, rows.threads, shares=shares)
    return rows.workers.map(annotate, rows.partitions, "Predicting")


def _notes(pipeline: Pipeline, rows: Matched, shares: Shares) -> list[str]:
    """What reading assumed, how the rows have drifted, and which quantiles cannot be given."""
    take_sample = partial(sample_of, PROFILE_ROWS / rows.table.rows)
    sample = pl.concat(rows.map(take_sample, "Checking for drift"))
    notes = [*rows.table.notes, *drift_notes(pipeline, sample)]
    shortfall = pipeline.quantile_shortfall(shares)
    if shortfall and pipeline.intervals:  # with no ranges at all, `why_no_range` says so
        notes.append(shortfall)
    return notes


def _as_given(rows: Any) -> pl.DataFrame:
    """A few rows in memory as a frame, with no cell read."""
    how = Partitioning(Scratch(), remote=False, keeps_blank_rows=True)
    (partition,), _ = open_table(rows).cut(how)
    return unmixed(partition.load().frame)
