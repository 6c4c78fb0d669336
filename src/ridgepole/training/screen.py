"""Every row of a table, with what the other rows expect of it and any reason to doubt it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Message, Option, Remedy, RidgepoleError
from ridgepole.features.dataset import Dataset
from ridgepole.features.encoding.outliers import outlying_rows
from ridgepole.features.labelled import NamedPartition
from ridgepole.features.splitting.deeds import shared_sales
from ridgepole.features.splitting.sides import ROW
from ridgepole.models.base import Doubts, Job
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
    """A table's rows, each with what was expected of it and its flags."""

    frames: list[pl.DataFrame]  # the rows as the table holds them, and then ADDED
    source: Source
    reasons: dict[str, int]  # how many rows have each
    notes: list[str]


@dataclass(frozen=True)
class _Judgement:
    """What the other rows make of each row of a table."""

    y: Array
    expected: Array
    reasons: dict[str, Array]  # the rows that have each


def run_screen(
    judge: Model, model: Model | None, settings: Settings, request: Request, job: Job
) -> Screened:
    """Flags the rows that training the `judge` would skip or doubt.

    The predictions are the pilot fit's, unless a `model` is given to cross-validate.
    """
    models = [judge] if model is None or model is judge else [judge, model]
    with one_blas_thread(), open_datasets(models, request, settings, job.workers) as datasets:
        data = datasets[0]
        table = data.labelled.table
        if data.named.group and data.is_one_group(data.every):
            raise RidgepoleError(
                f'The rows of {table.source.name} are all one group by "{data.named.group}", '
                "so there is no other to judge them by.",
                Remedy(" Leave out ", Option("group"), ", or name a column with more values."),
            )
        judgement = _judge(data)
        predicted = judgement.expected
        if model is not None:
            turns = cross_validation(datasets[-1], VALIDATION_FOLDS)
            predicted = held_out_predictions(datasets[-1], turns, None, None, job).predicted
        added = _added_columns(judgement, predicted)
        frames = [
            beside(part.untyped.load().frame, added.slice(part.start, part.rows))
            for part in table.partitions
        ]
        notes = [*table.notes, *data.columns.notes(), *_limits(data)]
    counts = {reason: len(rows) for reason, rows in judgement.reasons.items()}
    return Screened(frames, table.source, counts, notes)


def _added_columns(judgement: _Judgement, predicted: Array) -> pl.DataFrame:
    flags = np.full(len(predicted), "", object)
    for reason, rows in judgement.reasons.items():
        flags[rows] += f"; {reason}"
    flag = pl.Series([text[2:] or None for text in flags], dtype=pl.String)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = np.where(judgement.y > 0, predicted / judgement.y, np.nan)
    return pl.DataFrame(dict(zip(ADDED, (predicted, ratio, flag), strict=True)), nan_to_null=True)


def flagged_rows(pipeline: Pipeline, sales: Matched) -> Array:
    """The positions of the rows that `screen` flags, if it reads them as the pipeline does."""
    schema = pipeline.schema
    none = np.zeros(0, np.int64)
    if sales.labelled(schema.target, pipeline.token).count < 2:
        return none
    source = sales.table.source
    theirs = {our: their for their, our in sales.partitions[0].renames.items()}
    if schema.target not in theirs:  # it was given apart, so is no column of the source
        source = open_table(pl.concat(part.frame() for part in sales.partitions).drop(ROW))
        theirs = {}
    for name in (*schema.table, schema.target):
        if name not in theirs and (found := source.find(name)):
            theirs[name] = found
    judge = Auto(loss="relative" if pipeline.training.loss == "relative" else None)
    request = Request(source, theirs[schema.target])
    settings = _settings_like(pipeline, source, theirs)
    with one_blas_thread(), open_dataset(judge, request, settings, sales.workers) as data:
        return np.unique(np.concatenate([none, *_judge(data).reasons.values()]))


def _settings_like(pipeline: Pipeline, source: Source, theirs: dict[str, str]) -> Settings:
    """Settings that read a table as the pipeline does. `theirs` has its name for each column."""
    schema = pipeline.schema
    given = pipeline.training.settings

    def present(names: Collection[str]) -> list[str]:
        return [theirs[name] for name in schema.table if name in theirs and name in names]

    used = {theirs[schema.target], *present({*schema.kinds, *schema.roles.identifiers})}
    time = schema.clock if given.time else ()
    return Settings(
        test_size=0,
        seed=given.seed,
        time=present(time),
        id=next(iter(present(schema.roles.id)), None) if given.id else None,
        deed=next(iter(present(schema.roles.deed)), None) if given.deed else None,
        drop=[name for name in source.names if name not in used],
        categorical=present({*schema.categories} - {*schema.worded}),
        numeric=present({*schema.numbers} - {*time}),
    )


def _judge(data: Dataset) -> _Judgement:
    # These load Numba.
    from ridgepole.models.stages.pilot import PilotedRows
    from ridgepole.models.stages.screen import ScreenStage, slipped_prices

    labelled = data.labelled
    frame = pl.concat(labelled.workers.map(NamedPartition.frame, labelled.partitions, "Screening"))
    rows = data.rows(data.every, data.in_blocks)
    in_memory = PilotedRows.of(rows, rows.count)
    screening = ScreenStage.learn(in_memory, Job())
    pilot = (screening or in_memory).pilot

    # The pilot fit has predicted its own rows out of fold. The skipped rows are new to it.
    fitted = pilot.batch.position
    expected = np.empty(frame.height)
    expected[fitted] = pilot.expected()
    others = np.setdiff1d(np.arange(frame.height), fitted, assume_unique=True)
    if len(others):
        places = data.splitter.places(frame[others])
        batch = rows.prepare.batch(frame[others], places, training=False)
        expected[others] = pilot.expected_of(batch)
    expected = rows.prepare.target.back(expected)

    reasons = dict(_skipped(data, frame))
    if screening and screening.doubts:
        slipped = fitted[slipped_prices(pilot.fit)] if data.relative else fitted[:0]
        reasons.update(_doubted(screening.doubts, slipped))
    usable = in_memory.batch.position
    shared = shared_sales(data.schema, frame[usable], expected[usable])
    reasons["one sale on several rows"] = usable[shared]
    if data.schema.clock:  # without dates, like flats at one price are as likely
        reasons["one sale on several rows: a copy of an earlier row"] = data.splitter.copies
    for name, outlying in outlying_rows(rows.prepare.encoder, frame[usable]).items():
        reasons[f"wild {name}"] = usable[outlying]
    reasons = {reason: positions for reason, positions in reasons.items() if len(positions)}
    return _Judgement(frame[data.schema.target].to_numpy(), expected, reasons)


def _doubted(doubts: Doubts, slipped: Array) -> Iterator[tuple[str, Array]]:
    """The rows that training sets aside. Those that `slipped` are off by a factor of ten."""
    has_slipped = np.isin(doubts.positions, slipped)
    for way, rows, slip in (
        ("low", ~doubts.too_high, "a zero missing"),
        ("high", doubts.too_high, "a zero too many"),
    ):
        yield f"far too {way}", doubts.positions[rows & ~has_slipped]
        yield f"far too {way}: likely {slip}", doubts.positions[rows & has_slipped]


def _skipped(data: Dataset, frame: pl.DataFrame) -> Iterator[tuple[str, Array]]:
    """The rows that training skips, each under the first reason that it meets."""
    usable = data.labelled.usable
    met = usable.where(frame) if usable.where else frame
    unmet = np.setdiff1d(frame[ROW], met[ROW], assume_unique=True)
    yield Message("left out by ", Option("where")), unmet

    kept = replace(usable, where=None)(met)
    skipped = met.filter(~np.isin(met[ROW], kept[ROW]))
    y = skipped[usable.target].to_numpy()
    rows = skipped[ROW].to_numpy()
    is_token = y <= (-np.inf if usable.token is None else usable.token)
    no_target = "no price" if data.relative else f"no {usable.target}"
    yield no_target, rows[np.isnan(y) | (is_token & (y <= 0))]
    yield f"{no_target}: only a token", rows[is_token & (y > 0)]
    yield "no weight", rows[~np.isnan(y) & ~is_token]


def _limits(data: Dataset) -> Iterator[str]:
    """Why fewer rows may be flagged than the user expects."""
    from ridgepole.models.stages.screen import FEWEST_ROWS

    assert isinstance(data.model, Assisted)
    if data.labelled.count < FEWEST_ROWS:
        yield (
            f"With under {FEWEST_ROWS} rows, none can be judged too high or too low by the others."
        )
    elif data.model.loss is None and not data.relative and data.never_negative(data.every):
        yield Message(
            f"{data.schema.target} is not taken for a price, "
            "so it is doubted only where one row would decide a fit.",
            Remedy(" To judge it by ratios, pass ", Option("loss", "relative"), "."),
        )
