"""One side of a table → a pipeline with calibrated ranges."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from ridgepole.arrays import exact_center
from ridgepole.features.dataset import Dataset, Side, TableRows
from ridgepole.features.encoding.profile import PROFILE_ROWS, Profile
from ridgepole.features.split import LATEST_SHARE
from ridgepole.features.target import GAIN_ROWS, IDENTITY, LARGEST_LOG, TargetTransform
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.models.dispatch import fit_model
from ridgepole.models.stages.market.index import Indexed, Market
from ridgepole.pipeline.fingerprint import Fingerprint
from ridgepole.pipeline.fitted import LARGEST, Pipeline
from ridgepole.pipeline.intervals import calibrate
from ridgepole.pipeline.records import Training, Trend
from ridgepole.pipeline.variance import rows_known
from ridgepole.settings import MLP, Model

TRIAL_FIT = 0.45  # of the time that is left, for a fit that only chooses and calibrates
FEWEST_FOR_A_GAIN = 100  # held-out rows; with fewer, the training rows' own predictions are the less noisy guide

Checkpoint = Callable[[Pipeline], None]


def fit_pipeline(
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
    if validation is None and data.named.time and validates and not rows.options.folds_in_time:
        early = data.cut(rows.prepare.side, LATEST_SHARE)
        if early is not rows.prepare.side and data.sample(early).height >= 2:
            latest = data.sample(Side(early.cuts, held_out=True), VALIDATION_ROWS)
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
    elif learned.power != 1:
        target = _adding_up(rows, fit)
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
        data.saved_settings(),
        rows.count,
        mean,
        data.columns.left_out,
        fit.details,
        fingerprint,
        loss="relative" if data.relative else model.options().get("loss") or "mse",
        set_aside=len(fit.doubts.positions) if fit.doubts else 0,
        trend=_trend(fit.predictor.market) if isinstance(fit.predictor, Indexed) else None,
        profile=Profile.of(encoder, data.sample(side, PROFILE_ROWS)),
    )
    return Pipeline(encoder, target, fit.predictor, intervals, training, floor, data.labelled.usable.token)


def _adding_up(rows: TableRows, fit: Fit) -> TargetTransform:
    """The target's transform, with the gain that makes predictions add up to the true values."""
    learned = rows.prepare.target
    validation, held_out = fit.validated()
    if validation is not None and len(validation) < FEWEST_FOR_A_GAIN:
        validation = None
    if validation is not None and rows.validation is not None:  # these stand for the rows to come
        return learned.unbiased(held_out, learned.back(validation.y), validation.weight)
    some = rows.sample(GAIN_ROWS)
    some = some[np.flatnonzero(~np.isin(some.position, fit.doubts.positions if fit.doubts else []))]
    fitted, y = fit.predictor.predict(some), learned.back(some.y)
    if validation is None:
        return learned.unbiased(fitted, y, some.weight)
    _, here, there = np.intersect1d(some.position, validation.position, return_indices=True)
    by_row = np.full(len(some), np.nan)
    by_row[here] = held_out[there]
    return learned.unbiased_on_all(fitted, y, some.relative_weight(), by_row)


def _trend(market: Market) -> Trend:
    slope = market.slope * float(market.clock.units[0])
    return Trend(
        market.forecast, float(np.expm1(min(slope, LARGEST_LOG))) if market.relative else slope, market.relative
    )
