"""What an expert does around a fit: tame wild values, screen the rows, take the market out, and put it back."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ridgepole.arrays import Array, extremes
from ridgepole.errors import RidgepoleError
from ridgepole.features.matrix import Batch, InMemoryRows, Layout, Rows
from ridgepole.features.target import IDENTITY, LOGARITHM
from ridgepole.features.usual import SURPRISE
from ridgepole.models.base import Doubts, Fit, Job, Predictor, sample_limit
from ridgepole.models.correction import corrected
from ridgepole.models.extrapolation import Extrapolating, Logarithms, Reach
from ridgepole.models.market import Clock, Indexed, fit_market, periods_of
from ridgepole.models.screening import ASIDE, FEWEST_ROWS, FirstLook, deciding
from ridgepole.models.terms import LARGE, Pair, find_pairs, is_sparse

ROWS_A_SECOND, FEWEST_WHEN_HURRIED = 12_000, 20_000  # at that rate, they take about a third of a time limit
OVERSHOOT = 1.0  # by which a logarithm may pass the training targets: a factor of 2.7


def fit_assisted(fit: Callable[[Rows, Job], Fit], rows: Rows, job: Job) -> Fit:
    layout, limit = rows.layout, sample_limit(rows.layout)
    if layout.clock or layout.median or is_sparse(layout):  # the additive fits cannot be cut short
        limit = int(min(limit, max(ROWS_A_SECOND * job.seconds_left(), FEWEST_WHEN_HURRIED)))
    given = rows.sample(limit)
    reach = Reach.learn(given.numbers, layout)
    batch = reach.held(given)
    logarithms = Logarithms.learn(batch.numbers, layout)
    batch, screens = logarithms(batch), layout.screen and len(given) >= FEWEST_ROWS

    # Screen the rows, find the pairs, and take the market out.
    doubts = None
    if screens and not layout.median and len((wild := _wild_rows(batch, layout))[0]):
        doubts, kept = _doubts(batch, *wild), np.delete(np.arange(len(batch)), wild[0])
        given, batch = given[kept], batch[kept]

    additive, clock = layout.target.additive(batch.y), Clock.of(given, layout)
    years, market, pairs = clock(given) if clock else None, None, tuple[Pair, ...]()
    if layout.trend is not None and not clock:
        raise RidgepoleError("--trend needs dates of sale that differ. Name their column with --time.")
    if clock or layout.median or sum(len(levels.labels) >= LARGE for levels in layout.categories) > 1:
        look = FirstLook.of(batch, additive.forward(batch.y), layout, None if years is None else periods_of(years))
        pairs = find_pairs(batch, layout, look.residuals)
        if layout.median and screens:
            incredible = look.incredible()
            doubts = _doubts(batch, np.flatnonzero(incredible), look.residuals)
            weight = batch.relative_weight() * look.precision() * np.where(incredible, ASIDE, 1)
            batch = replace(batch, weight=weight)
        if clock and years is not None:
            weight, relative = batch.relative_weight() * look.huber_weights(), LOGARITHM in (additive, layout.target)
            market = fit_market(clock, years, look.unexplained, weight, layout, relative)
            batch = replace(batch, y=market.move(batch.y, given, -1))

    # Fit on those rows, and then put back what was taken out.
    if (validation := rows.validation) is not None:
        y = market.move(validation.y, validation, -1) if market else validation.y
        validation = logarithms(reach.held(validation))
        validation = replace(validation, y=y, weight=None if batch.weight is None else validation.relative_weight())

    logged = layout.target.power == 0
    limits = float(batch.y.min()) - OVERSHOOT, float(batch.y.max()) + OVERSHOOT

    def finished(found: Fit) -> Fit:
        predictor: Predictor = Extrapolating(found.predictor, reach, logarithms, logged, limits)
        checked, held_out = found.validated()
        held_out = np.clip(held_out, *limits) if logged else held_out
        if checked is not None:
            checked = (given if rows.validation is None else rows.validation).at(checked.position)
            held_out = market.move(held_out, checked) if market else held_out
        predictor = Indexed(predictor, market) if market else predictor
        found = replace(found, predictor=predictor, validation=checked, held_out=held_out)
        return replace(found, doubts=doubts, pairs=tuple(pair.categories for pair in pairs))

    keep = job.keep
    job = replace(job, pairs=pairs, keep=keep and (lambda found: keep(finished(found))))
    found = fit(InMemoryRows(batch, _as_seen(layout, batch), validation), job)
    return finished(replace(found, predictor=corrected(found.predictor, batch, layout, years, job)))


def _doubts(batch: Batch, rows: Array, errors: Array) -> Doubts:
    rows = rows[np.argsort(-abs(errors[rows]), kind="stable")]
    return Doubts(batch.position[rows], errors[rows] > 0)


def _wild_rows(batch: Batch, layout: Layout) -> tuple[Array, Array]:
    """Those that alone would decide a least-squares fit, and every row's error. Most tables need no fit to tell."""
    scales = (IDENTITY,) if layout.target == IDENTITY else (IDENTITY, layout.target)
    if not any(len(deciding(scale.back(batch.y) - np.median(scale.back(batch.y)), SURPRISE)) for scale in scales):
        return np.zeros(0, int), np.zeros(len(batch))
    additive = layout.target.additive(batch.y)
    y = additive.forward(batch.y)
    expected = additive.back(y - FirstLook.of(batch, y, layout).residuals)
    found = [deciding(scale.back(batch.y) - scale.back(expected)) for scale in scales]
    return np.unique(np.concatenate(found)), batch.y - expected


def _as_seen(layout: Layout, batch: Batch) -> Layout:
    """Without the wild values and rows."""
    low, high = extremes(batch.numbers)
    center = np.where(low == high, low, batch.numbers.mean(axis=0))
    return replace(layout, center=center, low=low, high=high, target_center=float(np.median(batch.y)))
