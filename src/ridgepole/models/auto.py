"""What an expert does around a fit: tame wild values, screen the rows, take the market out, and put it back."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ridgepole.arrays import Array, extremes
from ridgepole.errors import RidgepoleError
from ridgepole.features.batch import Batch, InMemoryRows, Layout, Rows
from ridgepole.features.target import LOGARITHM
from ridgepole.models.additive.terms import LARGE, Pair, find_pairs, is_sparse
from ridgepole.models.base import Fit, Job, sample_limit
from ridgepole.models.network.deep import fit_deep
from ridgepole.models.recipes import DeepRecipe
from ridgepole.models.stages.correct import corrected
from ridgepole.models.stages.extrapolate import Extrapolating, Tamed
from ridgepole.models.stages.market import Indexed, fit_market
from ridgepole.models.stages.monotone.fit import with_monotone_block
from ridgepole.models.stages.screen import Screening

ROWS_A_SECOND, FEWEST_WHEN_HURRIED = 12_000, 20_000  # at that rate, they take about a third of a time limit
OVERSHOOT = 1.0  # by which a logarithm may pass the training targets: a factor of 2.7


def fit_assisted(fit: Callable[[Rows, Job], Fit], rows: Rows, job: Job) -> Fit:
    layout, limit = rows.layout, sample_limit(rows.layout)
    if layout.clock or layout.relative or any(layout.signs) or is_sparse(layout):  # additive fits cannot be cut short
        limit = int(min(limit, max(ROWS_A_SECOND * job.seconds_left(), FEWEST_WHEN_HURRIED)))

    # Screen the rows, find the pairs, and take the market out.
    screening = Screening.of(rows.sample(limit), layout)
    given, tamed, clock, years = screening.batch, screening.tamed, screening.clock, screening.years
    batch, market, pairs = screening.weighted(), None, tuple[Pair, ...]()
    if layout.trend is not None and not clock:
        raise RidgepoleError("--trend needs dates of sale that differ. Name their column with --time.")
    if clock or layout.relative or sum(len(levels.labels) >= LARGE for levels in layout.categories) > 1:
        look = screening.look
        pairs = find_pairs(given, layout, look.residuals)
        if clock and years is not None:
            weight = batch.relative_weight() * look.huber_weights()
            relative = LOGARITHM in (layout.target.additive(given.y), layout.target)
            market = fit_market(clock, years, look.unexplained, weight, layout, relative)
            batch = replace(batch, y=market.move(batch.y, given, -1))

    # Fit on those rows, and then put back what was taken out.
    if (validation := rows.validation) is not None:
        y = market.move(validation.y, validation, -1) if market else validation.y
        validation = replace(validation, y=y, weight=None if batch.weight is None else validation.relative_weight())

    def finished(found: Fit) -> Fit:
        checked, held_out = found.validated()
        if checked is not None:
            checked = (given if rows.validation is None else rows.validation).at(checked.position)
            held_out = market.move(held_out, checked) if market else held_out
        predictor = Indexed(found.predictor, market) if market else found.predictor
        found = replace(found, predictor=predictor, validation=checked, held_out=held_out)
        return replace(found, doubts=screening.doubts, pairs=tuple(pair.categories for pair in pairs))

    fit = partial(_fit_within_reach, fit, tamed, years)
    if any(layout.signs):
        fit = partial(
            with_monotone_block, fit, partial(_fit_within_reach, partial(fit_deep, DeepRecipe()), tamed, years)
        )
    return finished(fit(InMemoryRows(batch, layout, validation), replace(job, pairs=pairs).keeping(finished)))


def _fit_within_reach(fit: Callable[[Rows, Job], Fit], tamed: Tamed, years: Array | None, rows: Rows, job: Job) -> Fit:
    layout, batch = rows.layout, tamed(rows.sample(rows.count))
    low, high = batch.target_range()
    logged, limits = layout.target.power == 0, (low - OVERSHOOT, high + OVERSHOOT)

    def carried_on(found: Fit) -> Fit:
        held_out = np.clip(found.held_out, *limits) if logged and found.held_out is not None else found.held_out
        predictor = Extrapolating(found.predictor, tamed.reach, tamed.logarithms, logged, limits)
        return replace(found, predictor=predictor, held_out=held_out)

    job, validation = job.keeping(carried_on), None if rows.validation is None else tamed(rows.validation)
    found = fit(InMemoryRows(batch, _as_seen(layout, batch), validation), job)
    return carried_on(replace(found, predictor=corrected(found.predictor, batch, layout, years, job)))


def _as_seen(layout: Layout, batch: Batch) -> Layout:
    """Without the wild values and rows."""
    low, high = extremes(batch.numbers)
    center = np.where(low == high, low, batch.numbers.mean(axis=0))
    return replace(layout, center=center, low=low, high=high, target_center=float(np.median(batch.y)))
