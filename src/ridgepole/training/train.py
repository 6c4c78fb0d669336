"""Training, top to bottom: read, split, encode, fit, calibrate, test, refit."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from ridgepole.analysis.metrics import Metric, Scored, score, score_split
from ridgepole.arrays import exact_center
from ridgepole.errors import RidgepoleError
from ridgepole.features.dataset import Dataset, Side, TableRows
from ridgepole.features.findings import findings
from ridgepole.features.split import LATEST_SHARE
from ridgepole.models import fit_model
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.pipeline.applying import Annotator, matched
from ridgepole.pipeline.fingerprint import Fingerprint
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.intervals import calibrate
from ridgepole.pipeline.records import Outcome, TableRead, Training
from ridgepole.pipeline.storage import save
from ridgepole.settings import LEVEL, MLP, LeastSquares, Model, Settings
from ridgepole.tables import write_table
from ridgepole.training.notes import split_notes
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


def train(model: Model, settings: Settings, request: Request, metrics: Mapping[str, Metric], job: Job) -> Trained:
    checkpoint = None if settings.checkpoint is None else partial(save, path=settings.checkpoint)
    with one_blas_thread(), ExitStack() as stack:
        # Read and split. The other tables are read now too, so that a mistake in one is found at once.
        data = stack.enter_context(open_dataset(request, settings, job.workers))
        schema, table = data.schema, data.labelled.table
        other = partial(matched, schema, options=request.options, workers=job.workers, scored=True)
        given = None if request.test is None else stack.enter_context(other(request.test, by=request.by))
        test_table = data.labelled if given is None else given.labelled(schema.target)
        validation = None
        if request.validation is not None:
            validation = stack.enter_context(other(request.validation)).labelled(schema.target).sample
            if settings.log_target and (validation[schema.target] <= 0).any():
                raise RidgepoleError("--log-target needs every target above 0, in the validation table too.")
        refit = settings.refit and data.test is not None

        # Encode, fit and calibrate.
        rows = data.rows(data.train)
        noticed = findings(rows.prepare.encoder, rows.loaded)
        if not isinstance(model, LeastSquares):  # which has no best so far
            job.stop.defer()
        tested = _fit(model, data, rows, validation, job.share(FIRST_FIT if refit else LAST_FIT), checkpoint)
        job.stop.defer()
        del rows

        # Test.
        on_training, *on_test = score_split(tested, data.labelled, metrics, data.masks(), data.test is not None)
        on_test = [score(tested, test_table, LEVEL, metrics)] if given else on_test
        test_errors, test_rows = on_test[0] if on_test else (None, None)
        if request.test_output is not None:
            annotate = Annotator(tested, LEVEL, choose=data.choose(data.test) if data.test else test_table.usable)
            frames = job.workers.map(annotate, test_table.partitions, "Writing")
            write_table(frames, request.test_output, test_table.table.source)

        # Refit on every row.
        kept = tested
        if refit and not job.stop.asked:
            if checkpoint:
                checkpoint(tested)
            refitted = _fit(model, data, data.rows(data.every), validation, job.share(LAST_FIT))
            kept = tested if job.stop.asked else refitted

    outcome = Outcome(
        TableRead(table.source.short_name, table.source.format, table.rows),
        on_training[0],
        test_errors,
        None if validation is None else validation.height,
        refitted=kept is not tested,
        interrupted=job.stop.asked,
        notes=(*split_notes(data, on_training[0], test_errors), *noticed),
    )
    kept = replace(kept, training=replace(kept.training, outcome=outcome))
    if checkpoint:
        checkpoint(kept)
    by = given.by if given else request.by and table.source.find(request.by)
    return Trained(kept, tested, on_training[1], test_rows, by, tuple(table.notes))


def _fit(
    model: Model,
    data: Dataset,
    rows: TableRows,
    validation: pl.DataFrame | None,
    job: Job,
    checkpoint: Checkpoint | None = None,
) -> Pipeline:
    """Under `--time`, choose and calibrate on the latest rows, as the future will test; then learn from them too."""
    trial = rows if validation is None else rows.validated_on(validation)
    if validation is None and data.named.time and not (isinstance(model, MLP) and model.patience == 0):
        early = data.cut(rows.prepare.side, LATEST_SHARE)
        if early is not rows.prepare.side and (earlier := data.rows(early, like=rows)).count >= 2:
            latest = data.rows(Side(early.cuts, held_out=True), like=rows).sample(VALIDATION_ROWS)
            trial = replace(earlier, validation=latest)
    finish = partial(_calibrated, model, data, rows, crossed=trial is rows)
    if checkpoint:
        job = replace(job, keep=lambda fit: checkpoint(finish(fit)))
    if trial.count == rows.count:
        return finish(fit_model(model, trial, job))
    tried = fit_model(model, trial, job.share(TRIAL_FIT))
    if job.stop.asked:
        return finish(tried)
    final = fit_model(tried.chosen, rows, replace(job, keep=None))
    return finish(replace(tried, predictor=final.predictor, details=final.details.after(tried.details)))


def _calibrated(model: Model, data: Dataset, rows: TableRows, fit: Fit, crossed: bool) -> Pipeline:
    encoder, target, intervals = rows.prepare.encoder, rows.prepare.target, None
    mean = float(exact_center(target.back(rows.loaded.y)))
    known = np.zeros(0, int) if fit.held_out is None else np.flatnonzero(np.isfinite(fit.held_out))
    if target.power != 1:
        batch = rows.sample(VALIDATION_ROWS) if len(known) < FEWEST_FOR_A_GAIN else fit.validation[known]  # type: ignore[index]
        logs = fit.predictor.predict(batch) if len(known) < FEWEST_FOR_A_GAIN else fit.held_out[known]  # type: ignore[index]
        target = target.unbiased(np.clip(logs, batch.y.min(), batch.y.max()), target.back(batch.y), batch.weight)
    if fit.validation is not None and fit.held_out is not None and len(known):
        validation = replace(fit.validation, y=rows.prepare.target.back(fit.validation.y))
        positive = bool(data.least_target(rows.prepare.side) > 0)
        intervals = calibrate(validation, target.back(fit.held_out), encoder.levels, positive, int(crossed))
    fingerprint = Fingerprint.of_sample(rows.loaded, rows.count)
    training = Training(
        model, data.settings.portable(), rows.count, mean, data.roles.left_out, fit.details, fingerprint
    )
    return Pipeline(encoder, target, fit.predictor, intervals, training)
