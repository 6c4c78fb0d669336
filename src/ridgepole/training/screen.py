"""Every row of a table, with what the other rows expect of it and any reason to doubt it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.dataset import Dataset
from ridgepole.features.encoding.outliers import wild_values
from ridgepole.features.labelled import NamedPartition
from ridgepole.features.split import ROW
from ridgepole.features.splitting.deeds import shared_sales
from ridgepole.models.base import Job
from ridgepole.pipeline.applying import Matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.settings import VALIDATION_FOLDS, Assisted, Auto, Model, Settings
from ridgepole.tables import Source, open_table
from ridgepole.tables.writing import beside
from ridgepole.training.folds import cross_validation, held_out_predictions
from ridgepole.training.reading import Request, open_dataset, open_datasets
from ridgepole.workers import one_blas_thread

ADDED = ("prediction", "ratio", "flag")


@dataclass(frozen=True)
class Screened:
    frames: list[pl.DataFrame]  # the rows as the table holds them, and then ADDED
    source: Source
    reasons: dict[str, int]  # how many rows have each
    notes: list[str]


@dataclass(frozen=True)
class _Judgement:
    """Of every row of the table."""

    y: Array
    expected: Array
    reasons: dict[str, Array]  # the rows that have each


def run_screen(judge: Model, model: Model | None, settings: Settings, request: Request, job: Job) -> Screened:
    """The flags are those of `judge`'s training. A `model` gives the predictions, in place of the first look."""
    models = [judge] if model is None or model is judge else [judge, model]
    with one_blas_thread(), open_datasets(models, request, settings, job.workers) as datasets:
        data, table = datasets[0], datasets[0].labelled.table
        if data.named.group and data.is_one_group(data.every):
            raise RidgepoleError(
                f'The rows of {table.source.name} are all one group by "{data.named.group}", so there is '
                "no other to judge them by. Leave out --group, or name a column with more values."
            )
        found = _judge(data)
        predicted = found.expected
        if model is not None:
            turns = cross_validation(datasets[-1], VALIDATION_FOLDS)
            predicted = held_out_predictions(datasets[-1], turns, None, None, job).predicted
        flags = np.full(table.rows, "", object)
        for reason, rows in found.reasons.items():
            flags[rows] += f"; {reason}"
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            ratio = np.where(found.y > 0, predicted / found.y, np.nan)
        columns = [predicted, ratio, pl.Series([flag[2:] or None for flag in flags], dtype=pl.String)]
        added = pl.DataFrame(dict(zip(ADDED, columns, strict=True)), nan_to_null=True)
        frames = [beside(part.untyped.load().frame, added.slice(part.start, part.rows)) for part in table.partitions]
        notes = [*table.notes, *data.columns.notes(), *_limits(data)]
    return Screened(frames, table.source, {reason: len(rows) for reason, rows in found.reasons.items()}, notes)


def flagged_rows(pipeline: Pipeline, sales: Matched) -> Array:
    """The positions of the rows that `screen` flags, given the options that the pipeline was trained with."""
    source, training, schema = sales.table.source, pipeline.training, pipeline.schema
    own = {ours: theirs for theirs, ours in sales.partitions[0].renames.items()}
    if schema.target not in own:  # it was given apart, so is no column of the source
        source, own = open_table(pl.concat(part.frame() for part in sales.partitions).drop(ROW)), {}
    own |= {name: found for name in (*schema.table, schema.target) if name not in own and (found := source.find(name))}

    def present(names: object) -> list[str]:
        return [own[name] for name in schema.table if name in own and name in names]  # type: ignore[operator]

    used, given = present({*schema.kinds, *schema.roles.identifiers}), training.settings
    settings = Settings(
        test_size=0,
        seed=given.seed,
        time=present(schema.clock) if given.time else (),
        drop=[name for name in source.names if name not in (*used, own[schema.target])],
        categorical=present({*schema.categories} - {*schema.worded}),
        numeric=present({*schema.numbers} - {*schema.clock}),
    )
    judge = Auto(loss="relative" if training.loss == "relative" else None)
    if sales.labelled(schema.target, pipeline.token).count < 2:
        return np.zeros(0, np.int64)
    request = Request(source, own[schema.target])
    with one_blas_thread(), open_dataset(judge, request, settings, sales.workers) as data:
        return np.unique(np.concatenate([np.zeros(0, np.int64), *_judge(data).reasons.values()]))


def _judge(data: Dataset) -> _Judgement:
    # These load Numba.
    from ridgepole.models.stages.pilot import PilotedRows
    from ridgepole.models.stages.screen import ScreenStage, slipped_prices

    labelled, schema = data.labelled, data.schema
    frame = pl.concat(labelled.workers.map(NamedPartition.frame, labelled.partitions, "Screening"))
    y, rows = frame[schema.target].to_numpy(), data.rows(data.every, data.in_blocks)
    in_memory = PilotedRows.of(rows, rows.count)
    prepare, usable = rows.prepare, in_memory.batch
    screening = ScreenStage.learn(in_memory, Job())
    pilot = (screening or in_memory).pilot
    judged, expected = pilot.batch.position, np.empty(len(y))
    expected[judged] = pilot.expected()
    if len(rest := np.setdiff1d(np.arange(len(y)), judged, assume_unique=True)):
        others = prepare.batch(frame[rest], data.splitter.places(frame[rest]), training=False)
        expected[rest] = pilot.expected_of(others)
    expected = prepare.target.back(expected)

    reasons = dict(_skipped(data, frame))
    if screening and (doubts := screening.doubts):
        slipped = np.isin(doubts.positions, judged[slipped_prices(pilot.fit)] if data.relative else [])
        for high, way, zero in ((False, "low", "a zero missing"), (True, "high", "a zero too many")):
            reasons[f"far too {way}"] = doubts.positions[(doubts.too_high == high) & ~slipped]
            reasons[f"far too {way}: likely {zero}"] = doubts.positions[(doubts.too_high == high) & slipped]
    shared = shared_sales(schema, frame[usable.position], expected[usable.position])
    reasons["one sale on several rows"] = usable.position[shared]
    if schema.clock:  # without dates, like flats at one price are as likely
        reasons["one sale on several rows: a copy of an earlier row"] = data.splitter.copies
    for name, wild in wild_values(prepare.encoder, frame[usable.position]).items():
        reasons[f"wild {name}"] = usable.position[wild]
    return _Judgement(y, expected, {reason: own for reason, own in reasons.items() if len(own)})


def _skipped(data: Dataset, frame: pl.DataFrame) -> Iterator[tuple[str, Array]]:
    """The rows that training skips, each under the first reason that it meets."""
    usable, target = data.labelled.usable, data.schema.target
    none = "no price" if data.relative else f"no {target}"
    met = usable.where(frame) if usable.where else frame
    yield "left out by --where", np.setdiff1d(frame[ROW], met[ROW], assume_unique=True)
    rest = met[np.flatnonzero(~np.isin(met[ROW], replace(usable, where=None)(met)[ROW]))]
    y, rows = rest[target].to_numpy(), rest[ROW].to_numpy()
    token = y <= (-np.inf if usable.token is None else usable.token)
    yield none, rows[np.isnan(y) | (token & (y <= 0))]
    yield f"{none}: only a token", rows[token & (y > 0)]
    yield "no weight", rows[~np.isnan(y) & ~token]


def _limits(data: Dataset) -> Iterator[str]:
    from ridgepole.models.stages.screen import FEWEST_ROWS

    assert isinstance(data.model, Assisted)
    if data.labelled.count < FEWEST_ROWS:
        yield f"With under {FEWEST_ROWS} rows, none can be judged too high or too low by the others."
    elif data.model.loss is None and not data.relative and data.census.least_target >= 0:
        yield (
            f"{data.schema.target} is not taken for a price, so it is doubted only where one row would decide a fit. "
            "To judge it by ratios, pass --loss relative."
        )
