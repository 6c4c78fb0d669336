"""One fit: from one side of a table to a pipeline with calibrated ranges."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from ridgepole.arrays import exact_center
from ridgepole.features.dataset import Dataset
from ridgepole.features.encoding.profile import PROFILE_ROWS, Profile
from ridgepole.features.prepared import TableRows
from ridgepole.features.splitting.sides import LATEST_SHARE, Side
from ridgepole.features.target import LARGEST_LOG
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.models.dispatch import fit_model
from ridgepole.models.stages.market.index import Indexed, Market
from ridgepole.pipeline.fingerprint import Fingerprint
from ridgepole.pipeline.fitted import LARGEST, Pipeline
from ridgepole.pipeline.records import Training, Trend
from ridgepole.settings import MLP, Model
from ridgepole.training.calibration import calibrated_intervals, calibrated_target

TRIAL_FIT = 0.45  # of the time that is left, for a fit that only chooses and calibrates

Checkpoint = Callable[[Pipeline], None]


def fit_pipeline(
    model: Model,
    data: Dataset,
    rows: TableRows,
    validation: pl.DataFrame | None,
    job: Job,
    checkpoint: Checkpoint | None = None,
) -> tuple[Pipeline, Fit]:
    """Fits the model on `rows`. `validation` is a table to choose settings and calibrate on.

    With a time, that is done on the latest rows, since it is the future that will test the model.
    Folds that are stretches of time do so within one fit. Otherwise a trial is fitted on the
    earlier rows, and what it chose is fitted again on them all.
    """
    trial = rows
    latest = None
    if validation is not None:
        trial = rows.validated_on(validation, own=False)
    elif earlier := _earlier_rows(model, data, rows):
        latest = data.sample(Side(earlier.cuts, held_out=True), VALIDATION_ROWS)
        trial = data.rows(earlier).validated_on(latest)

    if checkpoint:
        job = replace(job, keep=lambda fit: checkpoint(_pipeline(model, data, trial, fit, trial)))
    fit = fit_model(model, trial, job if latest is None else job.share(TRIAL_FIT))
    if latest is None or job.stop.asked:
        return _pipeline(model, data, trial, fit, trial), fit

    final = fit_model(fit.chosen, rows, replace(job, keep=None))
    details = final.details.after(fit.details)
    fit = replace(final, details=details, validation=fit.validation, held_out=fit.held_out)
    return _pipeline(model, data, rows.validated_on(latest), fit, trial), fit


def _earlier_rows(model: Model, data: Dataset, rows: TableRows) -> Side | None:
    """The rows of a trial in time, if one is needed and they are enough."""
    never_validates = isinstance(model, MLP) and model.patience == 0
    if not data.named.time or rows.options.folds_in_time or never_validates:
        return None
    earlier = data.cut(rows.prepare.side, LATEST_SHARE)
    if earlier is rows.prepare.side or data.sample(earlier).height < 2:
        return None
    return earlier


def _pipeline(model: Model, data: Dataset, rows: TableRows, fit: Fit, trial: TableRows) -> Pipeline:
    """The predictor was fitted on `rows`, and its held-out predictions on `trial`."""
    never_negative = data.never_negative(rows.prepare.side)
    floor = 0.0 if data.assisted and never_negative else -LARGEST
    target = calibrated_target(rows, fit)
    return Pipeline(
        rows.prepare.encoder,
        target,
        fit.predictor,
        calibrated_intervals(data, rows, trial, fit, target, floor),
        _record(model, data, rows, fit),
        floor,
        data.labelled.usable.token,
    )


def _record(model: Model, data: Dataset, rows: TableRows, fit: Fit) -> Training:
    prepare = rows.prepare
    return Training(
        model,
        data.saved_settings(),
        rows.count,
        target_mean=float(exact_center(prepare.target.back(rows.loaded.y))),
        left_out=data.columns.left_out,
        details=fit.details,
        fingerprint=Fingerprint.of_sample(rows.loaded, rows.count),
        loss="relative" if data.relative else model.options().get("loss") or "mse",
        set_aside=len(fit.doubts.positions) if fit.doubts else 0,
        trend=_trend(fit.predictor.market) if isinstance(fit.predictor, Indexed) else None,
        profile=Profile.of(prepare.encoder, data.sample(prepare.side, PROFILE_ROWS)),
    )


def _trend(market: Market) -> Trend:
    """The market's forecast, in the user's terms."""
    slope = market.slope * float(market.clock.units[0])
    if market.relative:
        slope = float(np.expm1(min(slope, LARGEST_LOG)))
    return Trend(market.forecast, slope, market.relative)
