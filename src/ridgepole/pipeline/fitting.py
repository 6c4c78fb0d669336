"""From one side of a Dataset to a trained Pipeline."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import evenly, exact_center
from ridgepole.features.dataset import Dataset, Side, TableRows
from ridgepole.features.matrix import Batch
from ridgepole.features.split import LATEST_SHARE
from ridgepole.models import fit_model
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.pipeline.fitted import Pipeline, marks_of
from ridgepole.pipeline.ranges import calibrate
from ridgepole.settings import MLP, Model

MARKS = 256


def fit_pipeline(
    model: Model,
    data: Dataset,
    rows: TableRows,
    job: Job,
    validation: pl.DataFrame | None = None,
    keep: Callable[[Pipeline], None] | None = None,
) -> Pipeline:
    """`keep` receives the best pipeline so far, now and then."""
    side = rows.prepare.side
    early = side
    if validation is not None:
        rows = replace(rows, validation=_as_validation(rows, validation))
    elif data.named.time and not (isinstance(model, MLP) and model.patience == 0):
        early = data.cut(side, LATEST_SHARE)

    def finish(fit: Fit, crossed: bool = validation is None) -> Pipeline:
        return _assemble(model, data, rows, fit, crossed)

    job = replace(job, keep=keep and (lambda fit: keep(finish(fit))))
    earlier = data.rows(early, like=rows) if early is not side else None
    if earlier is None or earlier.count < 2:
        return finish(fit_model(model, rows, job))
    # Choose and calibrate on the latest rows, as the future will test; then learn from them too.
    latest = data.rows(Side(early.cuts, held=True), like=rows).sample(VALIDATION_ROWS)
    trial = fit_model(model, replace(earlier, validation=latest), job.share(0.45))
    if job.stop.asked:
        return finish(trial, crossed=False)
    assert trial.again is not None
    final = trial.again(rows, replace(job, keep=None))
    details = final.details | {key: trial.details[key] for key in ("history", "best_epoch") if key in trial.details}
    if "members" in details:
        seen = {member["model"]: member["rows"] for member in details["members"]}
        details["members"] = [m | {"rows": seen.get(m["model"], m["rows"])} for m in trial.details["members"]]
    return finish(replace(final, checked=trial.checked, held_out=trial.held_out, details=details), crossed=False)


def _as_validation(rows: TableRows, frame: pl.DataFrame) -> Batch:
    return rows.prepare.batch(frame, np.arange(frame.height) / frame.height, training=False)


def _assemble(model: Model, data: Dataset, rows: TableRows, fit: Fit, crossed: bool) -> Pipeline:
    """`crossed` says that the checked rows are training rows, each held out in its turn."""
    encoder, logged = rows.prepare.encoder, data.settings.log_target
    some = rows.held[evenly(len(rows.held), MARKS)]
    about: dict[str, Any] = {
        "model": model.name,
        "options": model.options(),
        "rows": rows.count,
        "details": fit.details,
    }
    about |= {"settings": data.settings.saved(), "left_out": data.roles.left_out}
    about["target_mean"] = float(exact_center(np.exp(rows.held.y) if logged else rows.held.y))
    pipeline = Pipeline(encoder, rows.layout, fit.predictor, marks=marks_of(some, some.y), about=about)
    known = np.zeros(0, int) if fit.held_out is None else np.flatnonzero(np.isfinite(fit.held_out))
    if logged:
        # exp of a mean logarithm is too low. One factor makes the predictions add up to the prices.
        batch = rows.sample(VALIDATION_ROWS) if len(known) < 100 else fit.checked[known]  # type: ignore[index]
        logs = fit.predictor.predict(batch) if len(known) < 100 else fit.held_out[known]  # type: ignore[index]
        logs, weight = np.clip(logs, batch.y.min(), batch.y.max()), batch.weight
        pipeline = replace(
            pipeline,
            log_gain=float(np.average(np.exp(batch.y), weights=weight) / np.average(np.exp(logs), weights=weight)),
        )
    if fit.checked is None or fit.held_out is None or not len(known):
        return pipeline
    checked = replace(fit.checked, y=np.exp(fit.checked.y)) if logged else fit.checked
    positive = bool(data.least_target(rows.prepare.side) > 0)
    return replace(
        pipeline,
        ranges=calibrate(checked, pipeline.in_units(fit.held_out), encoder.levels, positive, int(crossed)),
    )
