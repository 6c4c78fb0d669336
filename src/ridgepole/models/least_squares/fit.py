"""Fitting by least squares: summarise the rows, choose the settings, and solve.

More is spent only where the problem's conditioning asks for it.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.features.batch import FOLDS, Batch, Layout, Rows
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.models.details import LeastSquaresDetails
from ridgepole.models.least_squares.basis import MOST_TERMS, Basis, make_basis
from ridgepole.models.least_squares.choose import choose
from ridgepole.models.least_squares.inference import standard_errors
from ridgepole.models.least_squares.precision import needs_qr, pilot_weights, to_full_precision
from ridgepole.models.least_squares.problem import Hyperparameters, LeastSquaresProblem, Solution
from ridgepole.models.least_squares.signs import Pinned, to_pin
from ridgepole.models.least_squares.solve import Factorisation
from ridgepole.settings import LeastSquares

MANY_TERMS = 200  # beyond this each fold's eigendecomposition is felt, so the folds are halved

# Limits on the degrees that are tried, when the user gives none.
HIGHEST_DEGREE = 10
CHOSEN_TERMS = 400
SQUARE_TERMS = 600  # the squares are tried even with this many
AFFORDABLE = 2e10  # multiply-adds: about a second


class _Solved(NamedTuple):
    """A problem, the settings that were chosen for it, and its solution at those."""

    problem: LeastSquaresProblem
    chosen: Hyperparameters
    solution: Solution
    factors: Factorisation
    without_fold: dict[int, Solution]  # empty if nothing was validated


def fit_least_squares(model: LeastSquares, rows: Rows, job: Job) -> Fit:
    """Fit `linear`, `ridge` or `polynomial`."""
    solved = _choose_and_solve(model, rows, job)
    problem, chosen, solution, factors, without_fold = solved
    if rows.options.signs and chosen.degree:
        pinned = _enforce_signs(solved, rows)
        if pinned.any():
            return fit_least_squares(model, Pinned(rows, pinned), job)

    basis = problem.basis.up_to(chosen.degree)
    equation = problem.equation(basis, solution)
    errors = None
    if chosen.alpha == 0 and solution.effects is None:  # ordinary least squares
        equation, coefficients = to_full_precision(
            rows, problem, equation, solution, factors, job.workers.threads
        )
        if not job.lean:
            whitener = factors.whitener(problem.weight)
            determined = factors.determined(basis)
            errors = standard_errors(rows, basis, equation.weights, whitener, determined)
    else:
        coefficients = basis.in_own_units(equation.weights)

    shrink = None if solution.effects is None else chosen.shrink
    details = LeastSquaresDetails(
        chosen.alpha, chosen.degree, shrink, coefficients, errors, rows=rows.count
    )
    settled = _with_settings(model, chosen)
    if job.lean or not without_fold:
        return Fit(equation, details, settled)
    return Fit(equation, details, settled, *_held_out_predictions(rows, solved, basis))


def _choose_and_solve(model: LeastSquares, rows: Rows, job: Job) -> _Solved:
    """Work from the Gram matrix, and start again by QR if that turns out to lose too much."""
    threads = job.workers.threads
    basis = _largest_basis(model, rows)
    chooses_shrink = bool(basis.wide) and not model.alpha
    validating = model.alpha is None or model.degree is None or chooses_shrink or not job.lean
    folds = _fold_count(basis) if validating and rows.validation is None else 1
    pilot = None if validating else pilot_weights(model, rows, basis)

    by_qr = rows.count < basis.size() and not basis.wide  # R is then the smaller summary
    while True:
        problem = LeastSquaresProblem.of(model, rows, basis, folds, by_qr, threads, pilot)
        chosen, without_fold = choose(model, problem, validating, threads)
        solution, factors = problem.solve(chosen)
        if by_qr or basis.wide or not needs_qr(model, problem, chosen, factors, bool(without_fold)):
            return _Solved(problem, chosen, solution, factors, without_fold)
        by_qr = True


def _largest_basis(model: LeastSquares, rows: Rows) -> Basis:
    """Return the terms of the model's degree, or of the highest degree that is worth trying."""
    penalised = model.alpha != 0
    degree = model.degree
    if degree is None:
        line = make_basis(rows.layout, rows.options.scale, 1, model.intercept, penalised)
        degree = _highest_degree(line, rows.count)
    basis = make_basis(rows.layout, rows.options.scale, degree, model.intercept, penalised)
    if min(rows.count, basis.size()) > MOST_TERMS:
        raise RidgepoleError(
            f"This table gives {basis.size():,} terms. "
            f"With as many rows as it has, the limit is {MOST_TERMS:,}.",
            Remedy(" ", Option("drop"), " some columns, or use ", Option("model", "mlp"), "."),
        )
    return basis


def _highest_degree(line: Basis, rows: int) -> int:
    """Allow as many terms as the rows and the time support, but the squares if at all possible."""
    most_terms = min(rows, CHOSEN_TERMS, (AFFORDABLE / rows) ** 0.5)
    if line.size(2) <= SQUARE_TERMS:
        most_terms = max(most_terms, line.size(2))
    fitting = [degree for degree in range(2, HIGHEST_DEGREE + 1) if line.size(degree) <= most_terms]
    return max(fitting, default=1)


def _fold_count(basis: Basis) -> int:
    cheap_to_solve = basis.size() <= MANY_TERMS and len(basis.wide) < 2
    return FOLDS if cheap_to_solve else FOLDS // 2


def _enforce_signs(solved: _Solved, rows: Rows) -> Array:
    """Mark the numbers that must be pinned at 0, and make those already pinned exactly 0."""
    layout = rows.layout
    numbers = slice(1, 1 + len(layout.center))
    weights = solved.solution.weights[numbers]
    whitener = solved.factors.whitener(solved.problem.weight)[numbers]
    pinned = to_pin(weights, whitener, np.array(rows.options.signs))
    weights[(layout.low == 0) & (layout.high == 0)] = 0
    return pinned


def _with_settings(model: LeastSquares, chosen: Hyperparameters) -> LeastSquares:
    """Fill in the penalty and the degree, where this kind of model has them as options."""
    found = {"alpha": chosen.alpha, "degree": chosen.degree}
    options: Any = {name: value for name, value in found.items() if name in model.options()}
    return replace(model, **options)


def _held_out_predictions(rows: Rows, solved: _Solved, basis: Basis) -> tuple[Batch, Array]:
    """Return some rows, and each one's prediction by the fit without its fold."""
    if rows.validation is None:
        validation = rows.sample(VALIDATION_ROWS)
        as_new = _as_new_rows(validation, rows.layout)
    else:
        validation = as_new = rows.validation
    held_out = np.full(len(validation), np.nan)
    for fold, solution in solved.without_fold.items():
        inside = np.flatnonzero(validation.fold % solved.problem.folds == fold)
        held_out[inside] = solved.problem.equation(basis, solution).predict(as_new[inside])
    return validation, held_out


def _as_new_rows(batch: Batch, layout: Layout) -> Batch:
    """Pool each row's level if it is rare without the row's fold, as it would be for a new row."""
    codes = batch.codes.copy()
    for category, levels in enumerate(layout.categories):
        places = batch.places[:, category]
        pooled = levels.pooled(places, levels.outside_fold(places, batch.fold))
        codes[pooled, category] = levels.own
    return replace(batch, codes=codes)
