"""Training, top to bottom: read, split, encode, fit, calibrate, test, refit."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from ridgepole.analysis.metrics import Metric, Scored, score, score_split
from ridgepole.arrays import evenly, exact_center
from ridgepole.errors import RidgepoleError
from ridgepole.features.dataset import Dataset, Side, TableRows
from ridgepole.features.findings import findings
from ridgepole.features.split import LATEST_SHARE
from ridgepole.features.target import IDENTITY, LARGEST_LOG
from ridgepole.models import fit_model
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.models.market import Indexed, Market
from ridgepole.pipeline.applying import Annotator, matched
from ridgepole.pipeline.fingerprint import Fingerprint
from ridgepole.pipeline.fitted import LARGEST, Pipeline
from ridgepole.pipeline.intervals import calibrate
from ridgepole.pipeline.records import Outcome, TableRead, Training, Trend
from ridgepole.pipeline.storage import save
from ridgepole.pipeline.variance import rows_known
from ridgepole.settings import LEVEL, MLP, LeastSquares, Model, Settings
from ridgepole.tables import write_table
from ridgepole.training.notes import model_notes, screening_notes, split_notes
from ridgepole.training.reading import Request, open_dataset
from ridgepole.workers import one_blas_thread

# Shares of the time that is left: for a fit that a larger one follows, and for the last, which leaves some to test in.
FIRST_FIT, TRIAL_FIT, LAST_FIT = 0.42, 0.45, 0.93
FEWEST_FOR_A_GAIN = 100  # held-out rows; with fewer, the training rows' own predictions are the less noisy guide

Checkpoint = Callable[[Pipeline], None]


@dataclass(frozen=True)
class Trained:
    kept: Pipeline
    tested: Pipeline  # the one that `train_rows` and `test_rows` were scored by
    train_rows: Scored
    test_rows: Scored | None
    by: str | None  # the name in `test_rows.frame` of the column to group by
    notes: tuple[str, ...]  # what reading the table skipped or assumed; these may quote cells, so are not saved
    failure: RidgepoleError | None = None  # in writing the test rows, which must not cost the model


def train(model: Model, settings: Settings, request: Request, metrics: Mapping[str, Metric], job: Job) -> Trained:
    checkpoint = None if settings.checkpoint is None else partial(save, path=settings.checkpoint)
    with one_blas_thread(), ExitStack() as stack:
        # Read and split. The other tables are read now too, so that a mistake in one is found at once.
        data = stack.enter_context(open_dataset(model, request, settings, job.workers))
        schema, table, token = data.schema, data.labelled.table, data.labelled.usable.token
        other = partial(
            matched, schema, options=request.options, workers=job.workers, scored=True, where=settings.where
        )
        given = None if request.test is None else stack.enter_context(other(request.test, by=request.by))
        test_table = data.labelled if given is None else given.labelled(schema.target, token)
        validation = None
        if request.validation is not None:
            validation = stack.enter_context(other(request.validation)).labelled(schema.target, token).sample
            if settings.log_target and (validation[schema.target] <= 0).any():
                raise RidgepoleError("--log-target needs every target above 0, in the validation table too.")
        refit = settings.refit and data.test is not None

        # Encode, fit and calibrate. A stretch of time stands for the future, unless that must also be new groups.
        in_blocks = data.assisted and bool(data.named.time) and not data.named.group and validation is None
        rows = data.rows(data.train, in_blocks)
        noticed = findings(rows.prepare.encoder, rows.loaded, rows.layout)
        if not isinstance(model, LeastSquares):  # which has no best so far
            job.stop.defer()
        tested, fit = _fit(model, data, rows, validation, job.share(FIRST_FIT if refit else LAST_FIT), checkpoint)
        job.stop.defer()
        del rows

        # Test.
        on_training, *on_test = score_split(tested, data.labelled, metrics, data.masks(), data.test is not None)
        on_test = [score(tested, test_table, LEVEL, metrics)] if given else on_test
        test_errors, test_rows = on_test[0] if on_test else (None, None)
        failure = None
        if request.test_output is not None:
            annotate = Annotator(tested, LEVEL, choose=data.choose(data.test) if data.test else test_table.usable)
            frames = job.workers.map(annotate, test_table.partitions, "Writing")
            try:
                write_table(frames, request.test_output, test_table.table.source)
            except RidgepoleError as error:
                failure = error
        # Refit on every row.
        kept = tested
        if refit and not job.stop.asked:
            if checkpoint:
                checkpoint(tested)
            refitted = _fit(model, data, data.rows(data.every, in_blocks), validation, job.share(LAST_FIT))
            kept, fit = (tested, fit) if job.stop.asked else refitted
        notes = [*split_notes(data, on_training[0], test_errors), *screening_notes(data, kept, fit)]
        if given:
            notes += [f"In the test table: {note}" for note in test_table.usable.notes(test_table.skipped)]
    outcome = Outcome(
        TableRead(table.source.short_name, table.source.format, table.rows),
        on_training[0],
        test_errors,
        None if validation is None else validation.height,
        refitted=kept is not tested,
        interrupted=job.stop.asked,
        notes=(*notes, *model_notes(kept, fit), *noticed),
    )
    kept = replace(kept, training=replace(kept.training, outcome=outcome))
    if checkpoint:
        checkpoint(kept)
    by = given.by if given else request.by and table.source.find(request.by)
    return Trained(kept, tested, on_training[1], test_rows, by, tuple(table.notes), failure)


def _fit(
    model: Model,
    data: Dataset,
    rows: TableRows,
    validation: pl.DataFrame | None,
    job: Job,
    checkpoint: Checkpoint | None = None,
) -> tuple[Pipeline, Fit]:
    """Under `--time`, choose and calibrate on the latest rows, as the future will test; then learn from them too.

    Folds that are blocks of time do that within one fit.
    """
    trial, latest = rows if validation is None else rows.validated_on(validation, own=False), None
    validates = not (isinstance(model, MLP) and model.patience == 0)
    if validation is None and data.named.time and validates and not rows.layout.blocked:
        early = data.cut(rows.prepare.side, LATEST_SHARE)
        if early is not rows.prepare.side and data.sample(early).height >= 2:
            latest = data.sample(Side(early.cuts, held_out=True))
            latest = latest[evenly(latest.height, VALIDATION_ROWS)]
            trial = data.rows(early).validated_on(latest)
    if checkpoint:
        job = replace(job, keep=lambda fit: checkpoint(_calibrated(model, data, trial, fit)))
    fit = fit_model(model, trial, job if latest is None else job.share(TRIAL_FIT))
    if latest is None or job.stop.asked:
        return _calibrated(model, data, trial, fit), fit
    final = fit_model(fit.chosen, rows, replace(job, keep=None))
    fit = replace(final, details=final.details.after(fit.details), validation=fit.validation, held_out=fit.held_out)
    return _calibrated(model, data, rows.validated_on(latest), fit, trial), fit


def _calibrated(model: Model, data: Dataset, rows: TableRows, fit: Fit, trial: TableRows | None = None) -> Pipeline:
    """The predictor was fitted on `rows`. Its held-out predictions are from a fit on `trial`, if that is given."""
    encoder, learned, side = rows.prepare.encoder, rows.prepare.target, rows.prepare.side
    validation, held_out = fit.validated()
    target, intervals = learned, None
    if data.median:
        if learned.power != 1 and validation is not None and len(validation) >= FEWEST_FOR_A_GAIN:
            target = learned.typical(held_out, learned.back(validation.y), validation.relative_weight())
    elif validation is not None and len(validation) >= FEWEST_FOR_A_GAIN:
        target = learned.unbiased(held_out, learned.back(validation.y), validation.weight)
    elif learned.power != 1:
        some = rows.sample(VALIDATION_ROWS)
        some = some[np.flatnonzero(~np.isin(some.position, fit.doubts.positions if fit.doubts else []))]
        target = learned.unbiased(fit.predictor.predict(some), learned.back(some.y), some.weight)
    floor = 0.0 if data.assisted and data.never_negative(side) else -LARGEST
    if validation is not None:
        level_rows = rows_known((trial or rows).prepare.encoder.levels, validation, left_out=rows.validation is None)
        if rows.validation is not None:  # as the final encoder gives them
            validation = rows.validation.at(validation.position)
        scale = learned if data.relative else IDENTITY  # on which errors are measured
        validation = replace(validation, y=scale.forward(learned.back(validation.y)))
        predicted = scale.forward(np.maximum(target.back(held_out), floor))
        intervals = calibrate(validation, predicted, level_rows, encoder.levels, data.never_negative(side))
        intervals = replace(intervals, logged=data.relative)
    mean, fingerprint = float(exact_center(learned.back(rows.loaded.y))), Fingerprint.of_sample(rows.loaded, rows.count)
    training = Training(
        model,
        data.settings.portable(),
        rows.count,
        mean,
        data.roles.left_out,
        fit.details,
        fingerprint,
        loss="relative" if data.relative else model.options().get("loss") or "mse",
        set_aside=len(fit.doubts.positions) if fit.doubts else 0,
        trend=_trend(fit.predictor.market) if isinstance(fit.predictor, Indexed) else None,
    )
    return Pipeline(encoder, target, fit.predictor, intervals, training, floor, data.labelled.usable.token)


def _trend(market: Market) -> Trend:
    slope = market.slope * float(market.clock.units[0])
    return Trend(
        market.forecast, float(np.expm1(min(slope, LARGEST_LOG))) if market.relative else slope, market.relative
    )
