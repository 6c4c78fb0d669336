"""The verbs that judge a trained model. Each starts from `Evidence`: rows, and the errors on them.

The rows are those of a new table or, without one, those that training held out.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from ridgepole.analysis.accuracy.baseline import BaselineSource
from ridgepole.analysis.accuracy.metrics import MANY_SEEN, score
from ridgepole.analysis.drift import drift_notes
from ridgepole.arrays import Array
from ridgepole.errors import Option, Remedy, RidgepoleError, UsageError, suggestion
from ridgepole.features.splitting.sides import ROW
from ridgepole.pipeline import storage
from ridgepole.pipeline.applying import skipped_rows
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation
from ridgepole.runner.arguments import Reading, keywords
from ridgepole.runner.context import Context
from ridgepole.runner.describing import summary
from ridgepole.settings import LEVEL, Settings, require, require_level
from ridgepole.standard import PROPERTY_CLASS
from ridgepole.tables import ReadOptions, match_key
from ridgepole.valuation.evidence.evidence import Evidence
from ridgepole.valuation.evidence.listing import for_a_report
from ridgepole.valuation.ratios.study import StudyOptions

TOO_GOOD = (
    "The model was trained on this table, or on many of its rows, so these errors are too good."
)


def honest_errors(evidence: Evidence) -> Evaluation:
    """The evidence's errors, unless they are only those of the training rows."""
    if evidence.errors is None or evidence.origin == "training":
        raise RidgepoleError(
            "Training held no rows out. Pass evaluate a table, or train with a test_size above 0."
        )
    return evidence.errors


def gather_evidence(
    context: Context,
    table: Any,
    target: Any,
    *,
    level: float,
    ratio_study: bool,
    by: str | None,
    trim: bool,
    property_class: str | None,
    against: Any,
    reading: Reading,
) -> Evidence:
    require_level(level)
    study = StudyOptions(by, trim, PROPERTY_CLASS if property_class is None else property_class)
    wants_study = bool(ratio_study or by or trim or property_class)
    baseline = None if against is None else _baseline(against)
    if table is not None:
        evidence, by = _on_table(context, table, target, level, by, baseline, reading)
    elif level != LEVEL:
        raise UsageError(
            f"The held-out rows were scored at level {LEVEL}. Pass a table to use another."
        )
    else:
        keywords(ReadOptions, reading)  # nothing is read, but a misspelt keyword is still an error
        evidence, by = _on_own_rows(context, by, baseline)
    evidence = replace(evidence, threads=context.threads)
    return evidence.with_ratio_study(replace(study, by=by)) if wants_study else evidence


def _baseline(against: Any) -> BaselineSource:
    """What the model is compared with: a pipeline, a model's file, or a column of values."""
    if isinstance(against, Pipeline):
        return BaselineSource(f"the other model ({against.training.model.name})", against)
    is_name = isinstance(against, str | os.PathLike)
    require("against", against, is_name, "a Runner, a model's file or a column")
    name = os.fspath(against)
    looks_like_file = name.endswith(".ridgepole") or os.path.isfile(os.path.expanduser(name))
    if isinstance(against, os.PathLike) or looks_like_file:
        return BaselineSource(os.path.basename(name), storage.load(name))
    return BaselineSource(name)


def _on_table(
    context: Context,
    table: Any,
    target: Any,
    level: float,
    by: str | None,
    baseline: BaselineSource | None,
    reading: Reading,
) -> tuple[Evidence, str | None]:
    """The evidence from a new table, and its rows' name for the column `by`."""
    pipeline = context.pipeline
    reading = dict(reading)
    where = Settings(where=reading.pop("where", None)).where
    with context.matched(table, reading, scored=True, target=target, by=by, where=where) as rows:
        labelled = rows.labelled(pipeline.schema.target, pipeline.token)
        errors, scored = score(pipeline, labelled, level, context.metrics)
        scored = for_a_report(scored, rows.table, pipeline)

    notes = [
        *rows.table.notes,
        *labelled.usable.notes(labelled.skipped),
        TOO_GOOD if errors.seen_share > MANY_SEEN else None,
        *drift_notes(pipeline, scored.frame),
        pipeline.shortfall(level),
    ]
    errors = replace(errors, notes=tuple(filter(None, notes)))
    source = rows.table.source
    skipped = tuple(skipped_rows(labelled.usable, labelled.skipped))
    evidence = Evidence(
        pipeline,
        summary(context),
        "table",
        errors,
        scored,
        table=source.short_name,
        skipped=skipped,
    )
    if baseline:
        if isinstance(table, tuple) and len(table) == 2 and source.is_frame:
            _, target = table
        positions = scored.frame[ROW].to_numpy()
        # The baseline reads the source and not the table, since a stream can be opened only once.
        evidence = _compared(context, evidence, baseline, source, target, reading, positions)
    return evidence, rows.by


def _on_own_rows(
    context: Context, by: str | None, baseline: BaselineSource | None
) -> tuple[Evidence, str | None]:
    """The evidence from training, and its rows' name for the column to group them by."""
    evidence = _from_training(context)
    if baseline:
        if baseline.pipeline is None:
            baseline = replace(baseline, name=_kept_column(evidence, baseline.name))
        frame = evidence.rows.frame.drop(ROW)
        positions = np.arange(len(evidence.rows.y))
        evidence = _compared(context, evidence, baseline, frame, None, {}, positions)
    if by:
        return evidence, _kept_column(evidence, by)
    return evidence, context.trained.by if context.trained else None


def _from_training(context: Context) -> Evidence:
    """The held-out rows with the model that was tested on them, or failing those the training rows.

    A model from a file has the errors, but no rows.
    """
    found = summary(context)
    test_errors = found.evaluation("test")
    origin = "test" if test_errors else "training"
    errors = test_errors or found.evaluation("train")
    trained = context.trained
    if trained is None:
        return Evidence(context.pipeline, found, origin, errors, None)
    rows = trained.test_rows or trained.train_rows
    evidence = Evidence(trained.tested, found, origin, errors, rows, trained.train_rows)
    return replace(evidence, kept=trained.kept, skipped=trained.untested)


def _compared(
    context: Context,
    evidence: Evidence,
    baseline: BaselineSource,
    table: Any,
    target: Any,
    reading: Reading,
    positions: Array,
) -> Evidence:
    """The evidence with the baseline's errors beside it. Its rows are at `positions` in `table`."""
    options = keywords(ReadOptions, reading)
    with context.workers() as workers:
        values, notes = baseline.values(evidence.pipeline, table, target, options, workers)
    is_column = baseline.pipeline is None
    return evidence.beside(baseline.name, values[positions], notes, existing=is_column)


def _kept_column(evidence: Evidence, name: str) -> str:
    """The held-out rows' own spelling of a column's name."""
    columns = [column for column in evidence.rows.frame.columns if column != ROW]
    if name in columns:
        return name
    by_key = {match_key(column): column for column in columns}
    if match_key(name) not in by_key:
        raise RidgepoleError(
            f'The held-out rows have no column "{name}".{suggestion(name, columns)}',
            Remedy(
                " For a column that the model does not read, pass ",
                Option("by", name),
                " to train.",
            ),
        )
    return by_key[match_key(name)]
