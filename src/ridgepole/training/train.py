"""Training, top to bottom: read, split, encode, fit, calibrate, test, refit."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from ridgepole.analysis.metrics import Metric, Scored, score, score_split
from ridgepole.arrays import evenly, exact_center
from ridgepole.errors import RidgepoleError
from ridgepole.features.dataset import Dataset, Side, TableRows
from ridgepole.features.findings import findings
from ridgepole.features.split import LATEST_SHARE
from ridgepole.models import fit_model
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.pipeline.applying import Annotator, matched
from ridgepole.pipeline.fingerprint import Fingerprint
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.intervals import calibrate, rows_known
from ridgepole.pipeline.records import Outcome, TableRead, Training
from ridgepole.pipeline.storage import save
from ridgepole.settings import FEWEST_ROWS_HELD, LEVEL, MLP, LeastSquares, Model, Settings
from ridgepole.tables import write_table
from ridgepole.training.notes import rare_level_notes, split_notes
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
        rows = data.rows(data.train, _fewest_rows(model))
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
            refitted = _fit(model, data, data.rows(data.every, _fewest_rows(model)), validation, job.share(LAST_FIT))
            kept = tested if job.stop.asked else refitted

    outcome = Outcome(
        TableRead(table.source.short_name, table.source.format, table.rows),
        on_training[0],
        test_errors,
        None if validation is None else validation.height,
        refitted=kept is not tested,
        interrupted=job.stop.asked,
        notes=(*split_notes(data, on_training[0], test_errors), *rare_level_notes(kept), *noticed),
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
    trial, latest = rows if validation is None else rows.validated_on(validation, own=False), None
    if validation is None and data.named.time and not (isinstance(model, MLP) and model.patience == 0):
        early = data.cut(rows.prepare.side, LATEST_SHARE)
        if early is not rows.prepare.side and data.sample(early).height >= 2:
            latest = data.sample(Side(early.cuts, held_out=True))
            latest = latest[evenly(latest.height, VALIDATION_ROWS)]
            trial = data.rows(early, _fewest_rows(model)).validated_on(latest)
    if checkpoint:
        job = replace(job, keep=lambda fit: checkpoint(_calibrated(model, data, trial, fit)))
    fit = fit_model(model, trial, job if latest is None else job.share(TRIAL_FIT))
    if latest is None or job.stop.asked:
        return _calibrated(model, data, trial, fit)
    final = fit_model(fit.chosen, rows, replace(job, keep=None))
    fit = replace(fit, predictor=final.predictor, details=final.details.after(fit.details))
    return _calibrated(model, data, rows.validated_on(latest), fit, trial)


def _fewest_rows(model: Model) -> int:
    """That a level needs for a number of its own. Least squares owes its user a coefficient for every level."""
    return 1 if isinstance(model, LeastSquares) or model.options().get("keep_rows") else FEWEST_ROWS_HELD


def _calibrated(model: Model, data: Dataset, rows: TableRows, fit: Fit, trial: TableRows | None = None) -> Pipeline:
    """The predictor was fitted on `rows`. Its held-out predictions are from a fit on `trial`, if that is given."""
    encoder, learned, side = rows.prepare.encoder, rows.prepare.target, rows.prepare.side
    validation, held_out = fit.validated()
    target, intervals = learned, None
    if validation is not None and len(validation) >= FEWEST_FOR_A_GAIN:
        target = learned.unbiased(held_out, learned.back(validation.y), validation.weight)
    elif learned.power != 1:
        some = rows.sample(VALIDATION_ROWS)
        target = learned.unbiased(fit.predictor.predict(some), learned.back(some.y), some.weight)
    if validation is not None:
        level_rows = rows_known((trial or rows).prepare.encoder.levels, validation, left_out=rows.validation is None)
        if rows.validation is not None:  # as the final encoder gives them
            validation = rows.validation.at(validation.position)
        validation = replace(validation, y=learned.back(validation.y))
        intervals = calibrate(validation, target.back(held_out), level_rows, encoder.levels, data.positive(side))
    mean, fingerprint = float(exact_center(learned.back(rows.loaded.y))), Fingerprint.of_sample(rows.loaded, rows.count)
    settings, left_out = data.settings.portable(), data.roles.left_out
    training = Training(model, settings, rows.count, mean, left_out, fit.details, fingerprint)
    return Pipeline(encoder, target, fit.predictor, intervals, training)
