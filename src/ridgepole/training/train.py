"""Training, top to bottom: read, split, encode, fit, calibrate, test, refit."""

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ridgepole.analysis.accuracy.metrics import Metric, Scored, score, score_split
from ridgepole.errors import RidgepoleError
from ridgepole.features.findings import findings
from ridgepole.models.base import Fit, Job
from ridgepole.pipeline.applying import Annotator, matched, skipped_rows
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Outcome, SetAside, TableRead
from ridgepole.pipeline.storage import save
from ridgepole.settings import LEVEL, LeastSquares, Model, Settings
from ridgepole.tables import write_table
from ridgepole.training.fitting import fit_pipeline
from ridgepole.training.notes import model_notes, screening_notes, set_aside, split_notes
from ridgepole.training.reading import Request, open_dataset
from ridgepole.valuation.evidence.listing import for_a_report
from ridgepole.valuation.market.index import with_market_levels
from ridgepole.workers import load_scipy, one_blas_thread, result_of, silent

# Shares of the time that is left: for a fit that a larger one follows, and for the last, which leaves some to test in.
FIRST_FIT, LAST_FIT = 0.42, 0.93
SPARE_CORES = 8  # one fit's six networks and kernel leave some of these idle, so the refit runs beside it


@dataclass(frozen=True)
class Trained:
    kept: Pipeline
    tested: Pipeline  # the one that `train_rows` and `test_rows` were scored by
    train_rows: Scored
    test_rows: Scored | None
    by: str | None  # the name in `test_rows.frame` of the column to group by
    notes: tuple[str, ...]  # what reading the table skipped or assumed; these may quote cells, so are not saved
    failure: RidgepoleError | None = None  # in writing the test rows, which must not cost the model
    untested: tuple[SetAside, ...] = ()  # the rows of a test table that were skipped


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

        # Encode, fit and calibrate.
        in_blocks = data.in_blocks and validation is None
        rows = data.rows(data.train, in_blocks)
        noticed = findings(rows.prepare.encoder, rows.loaded, rows.layout)
        if not isinstance(model, LeastSquares):  # which has no best so far
            job.stop.defer()

        def fit_every_row(job: Job) -> tuple[Pipeline, Fit]:
            return fit_pipeline(model, data, data.rows(data.every, in_blocks), validation, job.share(LAST_FIT))

        spare = data.assisted and job.workers.cores >= SPARE_CORES and job.deadline == math.inf and not checkpoint
        early = stack.enter_context(_meanwhile(fit_every_row, job)) if refit and spare else None
        tested, fit = fit_pipeline(
            model, data, rows, validation, job.share(FIRST_FIT if refit else LAST_FIT), checkpoint
        )
        job.stop.defer()
        del rows

        # Test.
        on_training, *on_test = score_split(tested, data.labelled, metrics, data.masks(), data.test is not None)
        on_test = [score(tested, test_table, LEVEL, metrics)] if given else on_test
        test_errors, test_rows = on_test[0] if on_test else (None, None)
        # A report lists the worst of the test rows, or without any, of the training rows.
        shown = for_a_report(test_rows or on_training[1], test_table.table, tested)
        train_rows, test_rows = (on_training[1], shown) if test_rows else (shown, None)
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
        if early or (refit and not job.stop.asked):
            if checkpoint:
                checkpoint(tested)
            refitted = result_of(early) if early else fit_every_row(job)
            kept, fit = (tested, fit) if job.stop.asked else refitted
        notes = [*split_notes(data, on_training[0], test_errors), *screening_notes(data, kept, fit)]
        if given:
            skipped = test_table.usable.withheld().notes(test_table.skipped)
            notes += [f"In the test table: {note}" for note in skipped]
        timed = schema.gather(data.sample(data.train if kept is tested else data.every)) if schema.clock else None
    outcome = Outcome(
        TableRead(table.source.short_name, table.source.format, table.rows),
        on_training[0],
        test_errors,
        None if validation is None else validation.height,
        refitted=kept is not tested,
        interrupted=job.stop.asked,
        notes=(*notes, *model_notes(kept, fit), *noticed),
        set_aside=set_aside(data, fit),
    )
    kept = replace(kept, training=replace(kept.training, outcome=outcome))
    if timed is not None:
        with one_blas_thread():
            kept = with_market_levels(kept, timed, job.workers.threads)
    if checkpoint:
        checkpoint(kept)
    by = given.by if given else request.by and table.source.find(request.by)
    untested = tuple(skipped_rows(test_table.usable, test_table.skipped)) if given else ()
    return Trained(kept, tested, train_rows, test_rows, by, tuple(table.notes), failure, untested)


@contextmanager
def _meanwhile(task: Callable[[Job], Any], job: Job) -> Iterator[Future[Any]]:
    load_scipy()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(task, replace(job, workers=replace(job.workers, progress=silent)))
        try:
            yield future
        finally:
            if not future.done():  # an error or a signal: the pool would otherwise wait for the whole fit
                job.stop.asked = True
