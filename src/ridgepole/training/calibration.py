"""What held-out predictions settle after a fit: the gain on a logarithm, and the ranges."""

from dataclasses import replace

import numpy as np

from ridgepole.features.dataset import Dataset
from ridgepole.features.prepared import TableRows
from ridgepole.features.target import GAIN_ROWS, IDENTITY, TargetTransform
from ridgepole.models.base import Fit
from ridgepole.pipeline.ranges.calibrate import calibrate
from ridgepole.pipeline.ranges.intervals import Intervals
from ridgepole.pipeline.ranges.variance import rows_known

FEWEST_FOR_A_GAIN = 100  # held-out rows; with fewer, fitted values are the less noisy guide


def calibrated_target(rows: TableRows, fit: Fit) -> TargetTransform:
    """The target's transform, with the gain that makes predictions the mean or the median."""
    learned = rows.prepare.target
    if learned.power == 1:
        return learned
    validation, held_out = fit.validated()
    if validation is None or len(validation) < FEWEST_FOR_A_GAIN:
        return learned if rows.options.median else _adding_up(rows, replace(fit, held_out=None))
    y = learned.back(validation.y)
    if rows.options.median:
        return learned.typical(held_out, y, validation.relative_weight())
    if rows.validation is not None:  # these stand for the rows to come
        return learned.unbiased(held_out, y, validation.weight)
    return _adding_up(rows, fit)


def _adding_up(rows: TableRows, fit: Fit) -> TargetTransform:
    """The transform under which predictions add up to the training rows' targets."""
    learned = rows.prepare.target
    some = rows.sample(GAIN_ROWS)
    if fit.doubts:
        some = some[np.flatnonzero(~np.isin(some.position, fit.doubts.positions))]
    fitted = fit.predictor.predict(some)
    y = learned.back(some.y)
    validation, held_out = fit.validated()
    if validation is None:
        return learned.unbiased(fitted, y, some.weight)
    _, here, there = np.intersect1d(some.position, validation.position, return_indices=True)
    by_row = np.full(len(some), np.nan)
    by_row[here] = held_out[there]
    return learned.unbiased_on_all(fitted, y, some.relative_weight(), by_row)


def calibrated_intervals(
    data: Dataset,
    rows: TableRows,
    trial: TableRows,
    fit: Fit,
    target: TargetTransform,
    floor: float,
) -> Intervals | None:
    """Ranges from the held-out errors of the fit on `trial`, for a predictor fitted on `rows`."""
    validation, held_out = fit.validated()
    if validation is None:
        return None
    in_folds = rows.validation is None
    level_rows = rows_known(trial.prepare.encoder.levels, validation, left_out=in_folds)
    if rows.validation is not None:  # the same rows, as the final encoder gives them
        validation = rows.validation.at(validation.position)

    learned = rows.prepare.target
    error_scale = learned if data.relative else IDENTITY
    validation = replace(validation, y=error_scale.forward(learned.back(validation.y)))
    predicted = error_scale.forward(np.maximum(target.back(held_out), floor))
    never_negative = data.never_negative(rows.prepare.side)
    levels = rows.prepare.encoder.levels
    intervals = calibrate(validation, predicted, level_rows, levels, never_negative)
    return replace(intervals, logged=data.relative)
