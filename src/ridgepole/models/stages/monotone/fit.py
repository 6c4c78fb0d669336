"""Fitting the monotone block, by non-negative least squares on what an additive model of the free columns leaves."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from ridgepole.arrays import Array, evenly, slices
from ridgepole.features.batch import FOLDS, Batch, InMemoryRows
from ridgepole.features.columns.levels import commonest
from ridgepole.models.additive.backfitting import ALL, Design
from ridgepole.models.additive.terms import Terms
from ridgepole.models.inputs.transform import InputTransform, scaled_numbers
from ridgepole.models.robust import huber_weights
from ridgepole.models.stages.monotone.block import Block, Inputs, Product, Ramps, scaled
from ridgepole.models.stages.winsorise import BASE, ColumnRanges

ROWS = 40_000  # are plenty for a few hundred weights
# The quantiles at which ramps meet: in a column's own curve, beside a free input, and beside another constrained one.
FINE = (0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)
MIDDLING = (0, 0.05, 0.3, 0.7, 0.95, 1)
COARSE = (0.005, 0.25, 0.75, 0.995)
WHOLE, ALWAYS_ONE = (0, 1), (-2.0, -1.0)
TIED = 0.05  # of the rows: the most that one value counts for among those quantiles
MOST_PRODUCTS, MOST_LEVELS, LEVEL_SHARE = (
    600,
    60,
    0.02,
)  # terms; levels that may be in one; and how common they must be
# Ridge penalties, for each unit of the noise's variance. That of the products is chosen by cross-validation.
FREE_PENALTY, STEP_PENALTY, PRODUCT_PENALTIES = 1.0, 8.0, (10.0, 50.0, 250.0, 1250.0)
LEAST_NOISE = 1e-4  # of the target's variance, which keeps the problem well conditioned
SLOPE_ROWS = 500  # that the slopes beyond the range are averaged over
PILOT_TIME = 0.3  # of a time limit
UNIT = 3.0  # the size of a term, as in `scaled_numbers`


def fit_block(rows_: InMemoryRows, control: Array) -> tuple[Block, Array]:
    """The block, and its out-of-fold value for each row."""
    batch, layout, options = rows_.batch, rows_.layout, rows_.options
    signs, reach = (
        np.array(options.signs, float),
        ColumnRanges.learn(batch.numbers, layout, options.screen),
    )
    batch, spread = reach.held(batch), float(batch.y.std()) or 1.0
    y, weight = (batch.y - np.median(batch.y)) / spread, batch.relative_weight()
    free = np.column_stack(
        [scaled_numbers(batch.numbers[:, signs == 0]), UNIT * (control - control.mean()) / spread]
    )
    terms = Terms.of(batch, layout)
    rows, entries = terms.entries(batch)

    # A first additive fit takes out the levels and words, and shows which products are worth a place.
    inputs = Inputs(InputTransform.learn(batch.numbers), signs, _common_levels(batch))
    x, held = inputs(batch), np.flatnonzero(signs[inputs.ranks.columns]).tolist()
    curves = [Product((j, j), (step, ALWAYS_ONE)) for j in held for step in _steps(x[:, j], FINE)]
    first = Design.of(
        np.hstack([free, UNIT * Ramps.of(curves)(x)]), rows, entries, terms.starts(), batch.fold
    )
    fitted = first.fit(y, weight, robust=options.median)
    residuals = first.out_of_fold(fitted.residuals)
    weight = weight * huber_weights(residuals) if options.median else weight
    noise = max(float(np.average(residuals**2, weights=weight)), LEAST_NOISE)
    timed = np.flatnonzero(
        np.isin(inputs.ranks.columns, [*layout.clock, *layout.cycles])
    )  # the market has those
    products = curves + _products(x, held, timed.tolist(), residuals * weight)

    ramps, some = Ramps.of(products), evenly(len(y), ROWS)
    beside = np.hstack(
        [np.ones((len(y), 1))[some], free[some], x[some, len(inputs.ranks.columns) :]]
    )
    target = y - np.bincount(rows, fitted.effects[entries, ALL], len(y))
    grams = _grams(beside, ramps, x[some], target[some], weight[some], batch.fold[some])
    weights = _solve(grams, beside.shape[1], len(curves), noise)
    values = np.concatenate([ramps(x[part]) @ weights for part in slices(len(y), ROWS // 10)])
    centers = values.mean(axis=0)
    values = (values - centers)[np.arange(len(y)), batch.fold]

    levels = Terms(terms.levels, ())
    effects, own = np.zeros((2, levels.starts()[-1])), np.zeros((2, len(y)))
    if effects.size and values.std() > 0:
        others = Design.of(free, rows, entries, terms.starts(), batch.fold)
        left = others.out_of_fold(others.fit(y - values, weight, robust=options.median).residuals)
        effects, own = _by_level(batch, levels, values, left, weight)
    used = np.flatnonzero(weights[:, ALL])
    block = Block(
        inputs,
        Ramps.of([products[at] for at in used]),
        spread * weights[used, ALL],
        levels,
        effects * [[spread], [1]],
        spread * float(centers[ALL]),
        reach.ends,
        np.zeros(reach.ends.shape),
        logged=layout.target.power == 0,
    )
    return replace(
        block, slopes=_slopes(block, batch[evenly(len(y), SLOPE_ROWS)])
    ), spread * scaled(values, *own)


def _common_levels(batch: Batch) -> Array:
    counts = (np.bincount(codes[codes >= 0]) for codes in batch.codes.T)
    return commonest(
        (rows * (rows < len(batch)) for rows in counts), MOST_LEVELS, LEVEL_SHARE * len(batch)
    )


def _steps(ranks: Array, shares: tuple[float, ...]) -> Iterable[tuple[float, float]]:
    """Between quantiles of the rows' ranks, in which no one value counts for more than a few of the rows."""
    values, counts = np.unique(ranks, return_counts=True)
    thinned = values.repeat(np.minimum(counts, 1 + int(TIED * len(ranks))))
    return pairwise(np.unique(np.quantile(thinned, shares, method="nearest")).tolist())


def _products(x: Array, held: list[int], barred: list[int], residuals: Array) -> list[Product]:
    """Of a constrained input and another, for the pairs that go most with the residuals."""
    some, centred = x[evenly(len(x), ROWS // 10)], x - x.mean(axis=0)
    crossed = centred[:, held] * residuals[:, None]
    strength = abs(crossed.T @ centred) / np.sqrt(crossed.T**2 @ centred**2 + 1e-300)
    found: list[Product] = []
    for place in np.argsort(-strength, axis=None).tolist():
        j, other = held[place // x.shape[1]], place % x.shape[1]
        if len(found) >= min(MOST_PRODUCTS, len(x)):
            break
        if other in barred or (other in held and other <= j):
            continue
        shares = (COARSE, COARSE) if other in held else (MIDDLING, WHOLE)
        for a, b, flipped in product(
            _steps(some[:, j], shares[0]), _steps(some[:, other], shares[1]), (False, True)
        ):
            pivot = flipped if other in held else np.interp(some[:, j], a, (0, 1)).mean()
            found.append(Product((j, other), (a, b), flipped, float(pivot)))
    return found


def _grams(free: Array, ramps: Ramps, x: Array, y: Array, weight: Array, fold: Array) -> Array:
    """Each fold's, of the free columns, the ramps and y."""
    grams = []
    for rows in (np.flatnonzero(fold == k) for k in range(FOLDS)):
        design = np.hstack([free[rows], ramps(x[rows]), y[rows, None]]) * np.sqrt(
            weight[rows, None]
        )
        grams.append(design.T @ design)
    return np.array(grams)


def _solve(grams: Array, width: int, curves: int, noise: float) -> Array:
    """(terms, FOLDS + 1): the ramps' weights without each fold, and then with all. The first `width` terms are free."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    def solved(gram: Array, penalty: float) -> Array:
        """The free weights, the ramps', and −1 for y."""
        counts = (1, width - 1, curves, len(gram) - width - curves - 1, 1)
        penalties = noise * np.repeat([1e-6, FREE_PENALTY, STEP_PENALTY, penalty, 1], counts)
        root = np.linalg.cholesky(gram + np.diag(penalties)).T
        # The R factor's rows below the free columns are the problem that is left once those are fitted.
        own = (
            nnls(root[width:-1, width:-1], root[width:-1, -1], maxiter=50 * len(root))[0]
            if curves
            else np.zeros(0)
        )
        own = np.append(own, -1)
        return np.append(solve_triangular(root[:width, :width], -root[:width, width:] @ own), own)

    def error(penalty: float) -> float:
        halves = grams[::2].sum(axis=0), grams[1::2].sum(axis=0)
        return sum(
            (fit := solved(train, penalty)) @ check @ fit for train, check in (halves, halves[::-1])
        )

    whole, penalty = grams.sum(axis=0), min(PRODUCT_PENALTIES, key=error)
    return np.array([solved(whole - gram, penalty)[width:-1] for gram in (*grams, 0)]).T


def _by_level(
    batch: Batch, levels: Terms, values: Array, residuals: Array, weight: Array
) -> tuple[Array, Array]:
    """(2, levels): each one's part in the block's typical value and in its multiplier; and (2, rows), out of fold."""
    rows, entries = levels.entries_of_levels(batch)
    design = Design.of(batch.numbers[:, :0], rows, entries, levels.starts(), batch.fold)

    def fit(y: Array, weight: Array) -> tuple[Array, Array]:
        size = np.sqrt(np.average(y**2, weights=weight)) or 1.0
        effects = size * design.fit(y / size, weight / weight.mean(), relaxed=1.0).effects.astype(
            float
        )
        return effects[:, ALL], np.bincount(rows, effects[entries, batch.fold[rows]], len(y))

    typical, own_typical = fit(values, weight)
    apart = values - own_typical
    apart = np.where(abs(apart) > 1e-6, apart, 1e-6)
    more, own_more = fit(residuals / apart, weight * apart**2)
    gain = own_more * apart  # only as much of it is kept as helps rows that it was not fitted on
    kept = np.clip((weight * gain) @ residuals / ((weight * gain) @ gain or 1), 0, 1)
    return np.array([typical, kept * more]), np.array([own_typical, kept * own_more])


def _slopes(block: Block, some: Batch) -> Array:
    """Each end's is that of the line from a point well inside the range, as in `extrapolation`."""
    slopes, bases = np.zeros(block.ends.shape), np.quantile(some.numbers, [BASE, 1 - BASE], axis=0)
    bases = np.where(bases == block.ends, block.ends[::-1], bases)
    for side, j in product((0, 1), np.flatnonzero(block.inputs.signs).tolist()):
        column = np.arange(len(block.inputs.signs)) == j
        change = abs(
            np.mean(
                block(some.holding(column, block.ends[side]))
                - block(some.holding(column, bases[side]))
            )
        )
        slopes[side, j] = (-np.expm1(-change) if block.logged else change) / (
            abs(block.ends - bases)[side, j] or 1
        )
    return slopes
