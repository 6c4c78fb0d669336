"""Calibrating ranges on errors from rows that the fit did not see: conformal prediction.

A log-linear model predicts each error's size, and so says where the model is less sure. An error
over its predicted size is a score. A new row's score is as likely as any of these to be the
largest, so their quantiles give its range.
"""

import numpy as np

from ridgepole.arrays import Array, evenly, scramble
from ridgepole.features.batch import Batch
from ridgepole.features.columns.levels import Levels
from ridgepole.features.splitting.sides import fold_edges, folds_of
from ridgepole.pipeline.ranges.intervals import Intervals, Strata
from ridgepole.pipeline.ranges.variance import VarianceFeatures, choose_features

MOST_ROWS = 10_000  # fix a 90% interval's coverage to a third of a point
FEWEST_FOR_SIZES = 40  # with fewer rows, every interval has one width
LEAST_SIZE = 0.02  # of the typical error, added to each
MOST_SURPRISE = 10.0  # times its predicted size: the most that an error counts for
SCORING_STEPS = 12
DAMPING = 0.8  # full steps would overshoot


def calibrate(
    rows: Batch,
    predicted: Array,
    level_rows: Array,
    levels: tuple[Levels, ...],
    never_negative: bool,
) -> Intervals:
    """Ranges from these rows' held-out predictions.

    `level_rows` is how many rows of each one's levels the fit that predicted it had seen.
    """
    some = evenly(len(rows), MOST_ROWS)
    rows = rows[some]
    predicted = predicted[some]
    errors = rows.y - predicted
    independent = _effective_rows(errors, rows)
    typical = float(abs(errors).mean())
    if len(errors) < FEWEST_FOR_SIZES or typical == 0:
        features = VarianceFeatures.none(predicted)
        weights = np.zeros(1 + len(levels))
        return Intervals(features, weights, np.sort(errors), independent, never_negative)

    sizes = abs(errors) / typical + LEAST_SIZE
    features = choose_features(rows, predicted, sizes, levels)
    design = features(rows, predicted, level_rows[some])
    penalty = features.penalties(design.shape[1]) * len(errors) / independent
    weights, out_of_fold = _fit_sizes(design, sizes, penalty, _folds(rows))

    scores = errors * np.exp(-out_of_fold)
    independent = _effective_rows(scores, rows)
    strata = Strata.of(scores, predicted, independent)
    return Intervals(features, weights, np.sort(scores), independent, never_negative, strata=strata)


def _folds(rows: Batch) -> list[Array]:
    """Each fold's rows. They are drawn afresh, since all may be from one of the training folds."""
    key = scramble(rows.position, 0) if rows.group is None else rows.group
    fold = folds_of(key, fold_edges(key))
    return [np.flatnonzero(fold == k) for k in range(fold.max() + 1)]


def _fit_sizes(
    design: Array, sizes: Array, penalty: Array, folds: list[Array]
) -> tuple[Array, Array]:
    """The weights of the log-linear model, and each row's log size as fitted without its fold.

    This is Fisher scoring for the scale of a Laplace distribution, whose information matrix never
    changes. So leaving a fold out is one more step, with that fold's information taken away.
    """
    by_fold = [design[rows].T @ design[rows] for rows in folds]
    information = sum(by_fold) + np.diag(penalty)
    inverse = np.linalg.inv(information)
    weights = np.zeros(design.shape[1])
    for _ in range(SCORING_STEPS):
        surprise = np.minimum(sizes * np.exp(-(design @ weights)), MOST_SURPRISE) - 1
        weights += DAMPING * inverse @ (surprise @ design - penalty * weights)

    log_sizes = design @ weights
    if len(folds) > 1:
        for rows, own in zip(folds, by_fold, strict=True):
            pull = np.linalg.solve(information - own, surprise[rows] @ design[rows])
            log_sizes[rows] -= design[rows] @ pull
    return weights, log_sizes


def _effective_rows(errors: Array, rows: Batch) -> float:
    """The sample size for a quantile of the errors' size: the rows over their design effect."""
    if rows.group is None:
        return float(len(errors))
    _, group, counts = np.unique(rows.group, return_inverse=True, return_counts=True)
    ranks = abs(errors).argsort().argsort() - (len(errors) - 1) / 2
    effect = (np.bincount(group, ranks) ** 2).sum() / (ranks @ ranks or 1)
    return float(len(errors) / np.clip(effect, 1, counts @ counts / len(errors)))
