"""Dividing a table into turns, each of which holds some rows out; and predicting those rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.validation import HeldOut
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError, UsageError
from ridgepole.features.dataset import Dataset, Side
from ridgepole.features.labelled import NamedPartition, chain
from ridgepole.features.split import ROW, Cut, Fold, Splitter, fold_edges
from ridgepole.models.base import Job
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.settings import PERIODS
from ridgepole.training.fitting import fit_pipeline
from ridgepole.workers import silent

FEWEST_TO_TRAIN = 2
HISTORY = 0.4  # of the rows, which the first fit of a backtest must have, unless the user chose the periods


@dataclass(frozen=True)
class Turn:
    name: str
    side: Side  # that trains

    @property
    def held_out(self) -> Side:
        return replace(self.side, held_out=True)


def cross_validation(data: Dataset, folds: int) -> list[Turn]:
    """Rows that belong together are held out together. With few groups, each is its own fold."""
    edges = [-np.inf, *fold_edges(data.places.key, folds).tolist(), np.inf]
    turns = [Turn(f"fold {at}", Side((Fold(*ends),))) for at, ends in enumerate(pairwise(edges), 1)]
    if any(turn.side.mask(data.places).sum() < FEWEST_TO_TRAIN for turn in turns):
        raise RidgepoleError(
            f"{data.labelled.table.source.name} has too few rows to cross-validate, "
            "or nearly all of them are one group or copies."
        )
    return turns


def backtest(data: Dataset, folds: int, every: str | None) -> list[Turn]:
    """The last periods that have rows, each predicted from all the rows before it."""
    times, name = np.sort(data.places.order[~np.isnan(data.places.order)]), data.named.time[0]
    calendars = {unit: found for unit in PERIODS if len(times) and (found := _periods(data, times, unit))}
    if every is not None and every not in calendars:
        raise UsageError(f'--every {every} needs a date, or a year and a month, and --time gives only "{name}".')
    history = times[int(HISTORY * len(times))] if len(times) else np.inf
    if every is None:  # the longest periods that leave enough to learn from; or else equal numbers of rows
        roomy = [own for own in calendars.values() if len(own) > folds and list(own)[-folds] >= history]
        starts = roomy[-1] if roomy else _stretches(data, times, folds)
    else:
        starts = calendars[every]
    edges = [start for start in starts if times.searchsorted(start) >= FEWEST_TO_TRAIN][-folds:]
    turns = [Turn(starts[a], data.before(data.every, Cut(a, end=b))) for a, b in pairwise([*edges, np.inf])]
    if not (turns := [turn for turn in turns if turn.side.mask(data.places).sum() >= FEWEST_TO_TRAIN]):
        way = " Try a shorter --every." if every and every != PERIODS[0] else ""
        raise RidgepoleError(f'No period of "{name}" has earlier rows to learn from, so nothing can be tested.{way}')
    return turns


def _days(data: Dataset, times: Array) -> Array | None:
    """The day of each of the split's times, if those are a calendar's."""
    schema, columns = data.schema, len(data.splitter.hasher.time)
    if data.splitter.hasher.time[0] in schema.dates:
        return times.astype("datetime64[us]").astype("datetime64[D]") if columns == 1 else None
    if not schema.clock:
        return None
    whole = (times * 100.0 ** (3 - columns)).astype(np.int64)  # such as 20150300
    months = (whole // 10_000 - 1970) * 12 + np.clip(whole // 100 % 100, 1, 12) - 1
    return months.astype("datetime64[M]") + np.maximum(whole % 100 - 1, 0).astype("timedelta64[D]")


def _periods(data: Dataset, times: Array, unit: str) -> dict[float, str]:
    """Each period's first time, and its name; none if the times cannot tell such periods apart."""
    only_years = len(data.splitter.hasher.time) == 1 and data.splitter.hasher.time[0] not in data.schema.dates
    if (days := _days(data, times)) is None or (only_years and unit != "year"):
        return {}
    months = days.astype("datetime64[M]").astype(np.int64) + 1970 * 12
    _, first = np.unique(months // {"month": 1, "quarter": 3, "year": 12}[unit], return_index=True)
    form = {"month": "{0}-{1:02}", "quarter": "{0} Q{2}", "year": "{0}"}[unit]
    named = zip(times[first].tolist(), months[first].tolist(), strict=True)
    return {start: form.format(month // 12, month % 12 + 1, month % 12 // 3 + 1) for start, month in named}


def _stretches(data: Dataset, times: Array, folds: int) -> dict[float, str]:
    """The later half of the rows, in equal parts."""
    starts = np.unique(times[(folds + np.arange(folds)) * len(times) // (2 * folds)] if len(times) else times)
    days = _days(data, starts) if data.splitter.hasher.time[0] in data.schema.dates else None
    names = [f"{start:.10g}" for start in starts] if days is None else days
    return {start: f"from {name}" for start, name in zip(starts.tolist(), names, strict=True)}


def held_out_predictions(
    data: Dataset, turns: Sequence[Turn], scored: Dataset | None, level: float | None, job: Job
) -> HeldOut:
    """Each turn's rows, by a model that is fitted without them.

    They are of the usable rows of `scored`, whose split `data` must share; or without it, of every row.
    """
    found, trained, labelled = list[Array](), [], data.labelled
    quiet = replace(job, workers=replace(job.workers, progress=silent))
    for done, turn in enumerate(turns):
        job.workers.progress("Validating", done / len(turns), f"{data.model.name}, {turn.name}")
        rows = data.rows(turn.side, data.in_blocks)
        pipeline, _ = fit_pipeline(data.model, data, rows, None, quiet.share(1 / (len(turns) - done)))
        choose = (scored or data).choose(turn.held_out, usable=scored is not None)
        threads = job.workers.threads if len(labelled.partitions) == 1 else 1
        predict = partial(_predicted, pipeline, data.splitter, done, level, threads)
        found += quiet.workers.map(chain(NamedPartition.frame, choose, predict), labelled.partitions)
        trained.append(rows.count)
    table = np.hstack(found)
    position, turn_of, key, y, predicted, lower, upper = table[:, np.argsort(table[0])]
    return HeldOut(position.astype(np.int64), turn_of.astype(np.int64), key, y, predicted, lower, upper, trained)


def _predicted(
    pipeline: Pipeline, splitter: Splitter, turn: int, level: float | None, threads: int, frame: pl.DataFrame
) -> Array:
    raw = pipeline.schema.gather(frame)
    predicted = pipeline.predict(raw, threads) if len(raw) else np.zeros(0)
    bounds = pipeline.around(raw, predicted, level, threads) if level else np.full((2, len(raw)), np.nan)
    known = [frame[ROW], np.full(len(raw), turn), splitter.places(frame).key, frame[pipeline.schema.target]]
    return np.array([*known, predicted, *bounds], float)
