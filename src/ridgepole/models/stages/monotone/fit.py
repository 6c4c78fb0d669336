"""Fitting the monotone block.

1. An additive fit takes out the levels and words, and shows which products are worth a place.
2. Non-negative least squares weighs the ramps, beside the free columns.
3. Each level of a category gets a multiplier.
4. The slopes beyond the training range are read off the finished block.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ridgepole.arrays import Array, evenly, slices
from ridgepole.features.batch import FOLDS, Batch, InMemoryRows, Layout
from ridgepole.features.columns.levels import commonest
from ridgepole.models.additive.backfitting import ALL, Design
from ridgepole.models.additive.terms import Terms
from ridgepole.models.inputs.transform import BOUND, InputTransform, scaled_numbers
from ridgepole.models.robust import huber_weights
from ridgepole.models.stages.monotone.block import Block, Product, RampInputs, Ramps, multiplied
from ridgepole.models.stages.monotone.products import curves, interactions
from ridgepole.models.stages.monotone.solve import NonNegativeRidge
from ridgepole.models.stages.winsorise import BASE, ColumnRanges

ROWS = 40_000  # are plenty for a few hundred weights
MOST_LEVELS = 60  # that may be in a product
LEVEL_SHARE = 0.02  # of the rows, which each of those must have
LEAST_NOISE = 1e-4  # of the target's variance, which keeps the problem well conditioned
SLOPE_ROWS = 500  # that the slopes beyond the range are averaged over


@dataclass(frozen=True)
class _Problem:
    """The rows, in the forms that the block is fitted from."""

    batch: Batch  # winsorised
    layout: Layout
    robust: bool  # the median is to be predicted
    y: Array  # standardised
    weight: Array
    free: Array  # (rows, terms): the free numbers and the control, scaled
    terms: Terms
    inputs: RampInputs
    x: Array  # (rows, inputs): the rows' values of those

    def additive_design(self, dense: Array) -> Design:
        """These terms, with every level and word."""
        return Design.of(
            dense, *self.terms.entries(self.batch), self.terms.starts(), self.batch.fold
        )


def fit_block(rows: InMemoryRows, control: Array) -> tuple[Block, Array]:
    """The block, and its out-of-fold value for each row. `control` is one more free term."""
    ranges = ColumnRanges.learn(rows.batch.numbers, rows.layout, rows.options.screen)
    spread = float(rows.batch.y.std()) or 1.0
    problem = _problem_of(rows, ranges, control, spread)
    problem, products, weights = _weighed_ramps(problem)

    ramps = Ramps.of(products)
    parts = slices(rows.count, ROWS // FOLDS)
    by_fit = np.concatenate([ramps(problem.x[part]) @ weights for part in parts])
    centers = by_fit.mean(axis=0)
    values = (by_fit - centers)[np.arange(rows.count), rows.batch.fold]
    levels = Terms(problem.terms.levels, ())
    effects, out_of_fold = _level_effects(problem, levels, values)

    used = np.flatnonzero(weights[:, ALL])
    block = Block(
        problem.inputs,
        Ramps.of([products[term] for term in used]),
        weights=spread * weights[used, ALL],
        terms=levels,
        effects=effects * [[spread], [1]],
        center=spread * float(centers[ALL]),
        ends=ranges.ends,
        slopes=np.zeros(ranges.ends.shape),
        logged=rows.layout.target.power == 0,
    )
    slopes = _slopes(block, problem.batch[evenly(rows.count, SLOPE_ROWS)])
    return replace(block, slopes=slopes), spread * multiplied(values, *out_of_fold)


def _problem_of(
    rows: InMemoryRows, ranges: ColumnRanges, control: Array, spread: float
) -> _Problem:
    batch = ranges.held(rows.batch)
    signs = np.array(rows.options.signs, float)
    scaled_control = BOUND * (control - control.mean()) / spread
    inputs = RampInputs(InputTransform.learn(batch.numbers), signs, _common_levels(batch))
    return _Problem(
        batch,
        rows.layout,
        robust=rows.options.median,
        y=(batch.y - np.median(batch.y)) / spread,
        weight=batch.relative_weight(),
        free=np.column_stack([scaled_numbers(batch.numbers[:, signs == 0]), scaled_control]),
        terms=Terms.of(batch, rows.layout),
        inputs=inputs,
        x=inputs(batch),
    )


def _common_levels(batch: Batch) -> Array:
    """The levels that may be in a product. One that every row has would add nothing."""
    counts = (np.bincount(codes[codes >= 0]) for codes in batch.codes.T)
    telling = (rows * (rows < len(batch)) for rows in counts)
    return commonest(telling, MOST_LEVELS, LEVEL_SHARE * len(batch))


def _weighed_ramps(problem: _Problem) -> tuple[_Problem, list[Product], Array]:
    """The problem with its rows' final weights, the ramps, and their (ramps, folds + 1) weights."""
    numbers = problem.inputs.ranks.columns
    constrained = np.flatnonzero(problem.inputs.signs[numbers]).tolist()
    own_curves = curves(problem.x, constrained)

    dense = np.hstack([problem.free, BOUND * Ramps.of(own_curves)(problem.x)])
    design = problem.additive_design(dense)
    additive = design.fit(problem.y, problem.weight, robust=problem.robust)
    residuals = design.out_of_fold(additive.residuals)
    if problem.robust:
        problem = replace(problem, weight=problem.weight * huber_weights(residuals))
    noise = max(float(np.average(residuals**2, weights=problem.weight)), LEAST_NOISE)

    times = [*problem.layout.clock, *problem.layout.cycles]  # the market has those
    barred = np.flatnonzero(np.isin(numbers, times)).tolist()
    products = own_curves + interactions(problem.x, constrained, barred, residuals * problem.weight)

    rows, terms = problem.terms.entries(problem.batch)
    left = problem.y - np.bincount(rows, additive.effects[terms, ALL], len(problem.y))
    free = np.column_stack([np.ones(len(left)), problem.free, problem.x[:, len(numbers) :]])
    grams = _grams(problem, free, Ramps.of(products), left)
    weights = NonNegativeRidge(grams, free.shape[1], len(own_curves), noise).weights()
    return problem, products, weights


def _grams(problem: _Problem, free: Array, ramps: Ramps, y: Array) -> Array:
    """Each fold's Gram matrix of the free terms, the ramps and y."""
    some = np.arange(len(y))[evenly(len(y), ROWS)]
    grams = []
    for fold in range(FOLDS):
        rows = some[problem.batch.fold[some] == fold]
        design = np.hstack([free[rows], ramps(problem.x[rows]), y[rows, None]])
        design *= np.sqrt(problem.weight[rows, None])
        grams.append(design.T @ design)
    return np.array(grams)


def _level_effects(problem: _Problem, levels: Terms, values: Array) -> tuple[Array, Array]:
    """Each level's part in the block's typical value and in its multiplier.

    They are (2, levels); and then (2, rows), the sums of each row's, out of fold.
    """
    batch, weight = problem.batch, problem.weight
    count = levels.starts()[-1]
    if not count or not values.std() > 0:
        return np.zeros((2, count)), np.zeros((2, len(values)))
    free_design = problem.additive_design(problem.free)
    free_fit = free_design.fit(problem.y - values, weight, robust=problem.robust)
    residuals = free_design.out_of_fold(free_fit.residuals)

    rows, terms = levels.entries_of_levels(batch)
    design = Design.of(batch.numbers[:, :0], rows, terms, levels.starts(), batch.fold)

    def fit_levels(y: Array, weight: Array) -> tuple[Array, Array]:
        size = np.sqrt(np.average(y**2, weights=weight)) or 1.0
        effects = design.fit(y / size, weight / weight.mean(), relaxed=1.0).effects
        effects = size * effects.astype(float)
        return effects[:, ALL], np.bincount(rows, effects[terms, batch.fold[rows]], len(y))

    typical, row_typical = fit_levels(values, weight)
    apart = values - row_typical
    apart = np.where(abs(apart) > 1e-6, apart, 1e-6)
    more, row_more = fit_levels(residuals / apart, weight * apart**2)
    # Only as much of the multipliers is kept as helps the rows that they were not fitted on.
    gain = row_more * apart
    kept = np.clip((weight * gain) @ residuals / ((weight * gain) @ gain or 1), 0, 1)
    return np.array([typical, kept * more]), np.array([row_typical, kept * row_more])


def _slopes(block: Block, rows: Batch) -> Array:
    """At each end of each constrained column: that of the line from a point well inside."""
    bases = np.quantile(rows.numbers, [BASE, 1 - BASE], axis=0)
    bases = np.where(bases == block.ends, block.ends[::-1], bases)
    distances = abs(block.ends - bases)
    slopes = np.zeros(block.ends.shape)
    for side, column in product((0, 1), np.flatnonzero(block.inputs.signs).tolist()):
        marked = np.arange(len(block.inputs.signs)) == column
        at_end = block(rows.holding(marked, block.ends[side]))
        at_base = block(rows.holding(marked, bases[side]))
        change = abs(np.mean(at_end - at_base))
        if block.logged:
            change = -np.expm1(-change)
        slopes[side, column] = change / (distances[side, column] or 1)
    return slopes
