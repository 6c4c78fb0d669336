"""Training, top to bottom: read, split, encode, fit, calibrate, test, refit.

What the default model does within one fit is in `models/auto.py`.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from ridgepole.analysis.accuracy.metrics import Metric, Scored
from ridgepole.errors import RidgepoleError
from ridgepole.features.findings import findings
from ridgepole.models.base import Fit, Job
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Outcome, SetAside, TableRead
from ridgepole.pipeline.storage import save
from ridgepole.settings import LeastSquares, Model, Settings
from ridgepole.training.fitting import fit_pipeline
from ridgepole.training.notes import model_notes, screening_notes, set_aside, split_notes
from ridgepole.training.reading import Request
from ridgepole.training.refitting import FIRST_FIT, LAST_FIT, start_refit
from ridgepole.training.tables import Tables, open_tables
from ridgepole.training.testing import Scores, score_both_sides, write_test_rows
from ridgepole.valuation.market.index import with_market_levels
from ridgepole.workers import one_blas_thread


@dataclass(frozen=True)
class Trained:
    """All that one run of training leaves."""

    kept: Pipeline
    tested: Pipeline  # the one that `train_rows` and `test_rows` were scored by
    train_rows: Scored
    test_rows: Scored | None
    by: str | None  # the name in `test_rows.frame` of the column to group by
    notes: tuple[
        str, ...
    ]  # what reading skipped or assumed; they may quote cells, so are not saved
    failure: RidgepoleError | None = None  # in writing the test rows, which must not cost the model
    untested: tuple[SetAside, ...] = ()  # the rows of a test table that were skipped


def train(
    model: Model, settings: Settings, request: Request, metrics: Mapping[str, Metric], job: Job
) -> Trained:
    checkpoint = None if settings.checkpoint is None else partial(save, path=settings.checkpoint)
    with one_blas_thread(), ExitStack() as stack:
        # Read the tables, decide what each column is, and hold the test rows out.
        tables = stack.enter_context(open_tables(model, settings, request, job.workers))
        data = tables.data

        # Encode the training rows.
        rows = tables.rows(data.train)
        noticed = findings(rows.prepare.encoder, rows.loaded, rows.layout)

        # Fit, and calibrate the ranges. From here Ctrl-C waits for the best model so far.
        if not isinstance(model, LeastSquares):  # which has none
            job.stop.defer()
        refit = stack.enter_context(start_refit(tables, job))
        first_job = job.share(FIRST_FIT if refit else LAST_FIT)
        tested, fit = fit_pipeline(model, data, rows, tables.validation, first_job, checkpoint)
        job.stop.defer()
        del rows

        # Test.
        scores = score_both_sides(tested, tables, metrics)
        failure = write_test_rows(tested, tables, request.test_output, job.workers)

        # Refit on every row.
        kept = tested
        if refit and not job.stop.asked:
            if checkpoint:
                checkpoint(tested)
            refitted = refit()
            if not job.stop.asked:
                kept, fit = refitted

        # Record what happened, and measure the market index.
        outcome = _outcome(tables, scores, kept, fit, noticed)
        outcome = replace(outcome, refitted=kept is not tested, interrupted=job.stop.asked)
        kept = replace(kept, training=replace(kept.training, outcome=outcome))
        if data.schema.clock:
            learned_from = data.sample(data.every if outcome.refitted else data.train)
            kept = with_market_levels(kept, data.schema.gather(learned_from), job.workers.threads)

    if checkpoint:
        checkpoint(kept)
    return Trained(
        kept,
        tested,
        scores.train_rows,
        scores.test_rows,
        tables.by,
        tuple(data.labelled.table.notes),
        failure,
        tables.untested(),
    )


def _outcome(
    tables: Tables, scores: Scores, kept: Pipeline, fit: Fit, noticed: list[str]
) -> Outcome:
    data = tables.data
    table = data.labelled.table
    notes = (
        *split_notes(data, scores.train, scores.test),
        *screening_notes(data, kept, fit),
        *tables.test_notes(),
        *model_notes(kept, fit),
        *noticed,
    )
    return Outcome(
        TableRead(table.source.short_name, table.source.format, table.rows),
        scores.train,
        scores.test,
        validation_rows=None if tables.validation is None else tables.validation.height,
        refitted=False,
        interrupted=False,
        notes=notes,
        set_aside=set_aside(data, fit),
    )
