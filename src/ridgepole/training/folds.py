"""Dividing a table into turns, each of which holds some rows out; and predicting those rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.validation import HeldOut
from ridgepole.arrays import Array
from ridgepole.errors import Option, Remedy, RidgepoleError, UsageError
from ridgepole.features.columns.clock import PERIOD_DAYS, PERIOD_MONTHS, Clock, as_days
from ridgepole.features.dataset import Dataset
from ridgepole.features.labelled import NamedPartition, chain
from ridgepole.features.splitting.sides import ROW, Cut, Fold, Side, fold_edges
from ridgepole.features.splitting.splitter import Splitter
from ridgepole.models.base import Job
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.settings import PERIODS
from ridgepole.training.fitting import fit_pipeline
from ridgepole.workers import silent

FEWEST_TO_TRAIN = 2
HISTORY = 0.4  # of the rows come before a backtest's first period, unless the user chose periods


@dataclass(frozen=True)
class Turn:
    """One fold of a cross-validation, or one period of a backtest."""

    name: str
    side: Side  # that trains

    @property
    def held_out(self) -> Side:
        return replace(self.side, held_out=True)


def cross_validation(data: Dataset, folds: int) -> list[Turn]:
    """Rows that belong together are held out together. With few groups, each is its own fold."""
    edges = [-np.inf, *fold_edges(data.places.key, folds).tolist(), np.inf]
    turns = [
        Turn(f"fold {number}", Side((Fold(start, end),)))
        for number, (start, end) in enumerate(pairwise(edges), 1)
    ]
    if not all(_can_train(data, turn) for turn in turns):
        raise RidgepoleError(
            f"{data.labelled.table.source.name} has too few rows to cross-validate, "
            "or nearly all of them are one group or copies."
        )
    return turns


def _can_train(data: Dataset, turn: Turn) -> bool:
    return bool(turn.side.mask(data.places).sum() >= FEWEST_TO_TRAIN)


def backtest(data: Dataset, folds: int, every: str | None) -> list[Turn]:
    """The last periods that have rows, each predicted from all the rows before it."""
    timeline = data.splitter.hasher.timeline
    assert timeline is not None
    times = np.sort(data.places.order[~np.isnan(data.places.order)])
    name = timeline.columns[0]
    if every is None:
        starts = _default_periods(timeline.clock, times, folds)
    elif _can_tell(timeline.clock, every):
        starts = _periods(times, every)
    else:
        given = " and ".join(f'"{column}"' for column in timeline.columns)
        raise UsageError(
            Option("every", every),
            " needs a date, or a year and a month, and ",
            Option("time"),
            f" gives only {given}.",
        )
    edges = [start for start in starts if times.searchsorted(start) >= FEWEST_TO_TRAIN][-folds:]
    turns = [
        Turn(starts[start], data.before(data.every, Cut(start, end=end)))
        for start, end in pairwise([*edges, np.inf])
    ]
    turns = [turn for turn in turns if _can_train(data, turn)]
    if not turns:
        can_be_shorter = every is not None and every != PERIODS[0]
        raise RidgepoleError(
            f'No period of "{name}" has earlier rows to learn from, so nothing can be tested.',
            Remedy(" Try a shorter ", Option("every"), ".") if can_be_shorter else "",
        )
    return turns


def _can_tell(clock: Clock | None, period: str) -> bool:
    """Whether a clock tells such periods apart. Any date has a month, but a year alone has not."""
    return clock is not None and (clock.is_date or PERIOD_DAYS[clock.period] <= PERIOD_DAYS[period])


def _default_periods(clock: Clock | None, times: Array, folds: int) -> dict[float, str]:
    """The longest periods that leave enough to learn from; or else equal numbers of rows."""
    if not len(times):
        return {}
    enough_history = times[int(HISTORY * len(times))]
    for period in reversed(PERIODS):
        if _can_tell(clock, period):
            starts = _periods(times, period)
            if len(starts) > folds and list(starts)[-folds] >= enough_history:
                return starts
    # The later half of the rows, in equal parts.
    edges = np.unique(times[(folds + np.arange(folds)) * len(times) // (2 * folds)])
    names = as_days(edges) if clock else [f"{edge:.10g}" for edge in edges]
    return {edge: f"from {name}" for edge, name in zip(edges.tolist(), names, strict=True)}


def _periods(days: Array, period: str) -> dict[float, str]:
    """The first of these sorted days in each month, quarter or year, with that period's name."""
    months = as_days(days).astype("datetime64[M]")
    _, first = np.unique(months.astype(np.int64) // PERIOD_MONTHS[period], return_index=True)
    names = {}
    for start, date in zip(days[first].tolist(), months[first].tolist(), strict=True):
        quarter = (date.month + 2) // 3
        suffixes = {"month": f"-{date.month:02}", "quarter": f" Q{quarter}", "year": ""}
        names[start] = f"{date.year}{suffixes[period]}"
    return names


def held_out_predictions(
    data: Dataset, turns: Sequence[Turn], scored: Dataset | None, level: float | None, job: Job
) -> HeldOut:
    """Each turn's rows, predicted by a model that is fitted without them.

    They are the usable rows of `scored`, whose split `data` must share; or without it, every row.
    """
    partitions = data.labelled.partitions
    threads = job.workers.threads if len(partitions) == 1 else 1
    quiet = replace(job, workers=replace(job.workers, progress=silent))
    found: list[Array] = []
    trained = []
    for done, turn in enumerate(turns):
        job.workers.progress("Validating", done / len(turns), f"{data.model.name}, {turn.name}")
        rows = data.rows(turn.side, data.in_blocks)
        share_of_time = quiet.share(1 / (len(turns) - done))
        pipeline, _ = fit_pipeline(data.model, data, rows, None, share_of_time)
        choose = (scored or data).choose(turn.held_out, usable=scored is not None)
        predict = partial(_predicted, pipeline, data.splitter, done, level, threads)
        found += quiet.workers.map(chain(NamedPartition.frame, choose, predict), partitions)
        trained.append(rows.count)
    table = np.hstack(found)
    position, turn_of_row, key, y, predicted, lower, upper = table[:, np.argsort(table[0])]
    return HeldOut(
        position.astype(np.int64),
        turn_of_row.astype(np.int64),
        key,
        y,
        predicted,
        lower,
        upper,
        trained,
    )


def _predicted(
    pipeline: Pipeline,
    splitter: Splitter,
    turn: int,
    level: float | None,
    threads: int,
    frame: pl.DataFrame,
) -> Array:
    """(7, rows): the arrays of a `HeldOut`, for one frame."""
    raw = pipeline.schema.gather(frame)
    predicted = pipeline.predict(raw, threads) if len(raw) else np.zeros(0)
    lower = upper = np.full(len(raw), np.nan)
    if level:
        lower, upper = pipeline.around(raw, predicted, level, threads)
    turns = np.full(len(raw), turn)
    key = splitter.places(frame).key
    y = frame[pipeline.schema.target]
    return np.array([frame[ROW], turns, key, y, predicted, lower, upper], float)
