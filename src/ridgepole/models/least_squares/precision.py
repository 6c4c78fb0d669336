"""Deciding when float64's rounding matters to a fit, and what to spend on it.

There are three remedies, each used only where it is needed. QR tells ill-conditioned terms from
dependent ones. Refinement makes more passes, with residuals of 32 digits. And a pilot fit leaves so
little of a large table's target that the one pass seldom needs refining.
"""

from dataclasses import replace
from decimal import Decimal, localcontext

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import InMemoryRows, Rows
from ridgepole.models.least_squares.basis import Basis
from ridgepole.models.least_squares.predictor import Equation
from ridgepole.models.least_squares.problem import Hyperparameters, LeastSquaresProblem, Solution
from ridgepole.models.least_squares.solve import WELL_CONDITIONED, Factorisation
from ridgepole.models.least_squares.statistics import EPS, SufficientStatistics
from ridgepole.settings import LeastSquares

QR_CONDITION = 1e10  # past this, a Gram matrix cannot tell ill-conditioned from dependent
SMALL_CELLS = 1_000_000  # up to here, another pass costs nothing that anyone notices
MANY_ROWS = 100_000  # from here, the rounding of what a pilot fit leaves averages out
PILOT_ROWS = 1000


def needs_qr(
    model: LeastSquares,
    problem: LeastSquaresProblem,
    chosen: Hyperparameters,
    factors: Factorisation,
    validated: bool,
) -> bool:
    """Say whether a Gram matrix has lost too much for this solution, or for choosing a penalty."""
    ill_conditioned = factors.condition() > QR_CONDITION
    if ill_conditioned and (chosen.alpha == 0 or model.alpha is not None):
        return True
    if not ill_conditioned and (not validated or model.alpha == 0):
        return False
    # The penalty may see terms of such different sizes that the small ones are lost in its path.
    sizes = (problem.whole.sums_of_squares()[:-1] / problem.scale**2)[1:]
    return bool(sizes.max(initial=0) > QR_CONDITION * sizes[sizes > 0].min(initial=np.inf))


def pilot_weights(model: LeastSquares, rows: Rows, basis: Basis) -> Array | None:
    """Fit a sample of a large table, and return its weights if the whole fit would lose digits."""
    ordinary = model.alpha == 0 and not basis.wide and not rows.options.signs
    if not ordinary or rows.count < max(MANY_ROWS, 100 * basis.size()):
        return None
    sample = rows.sample(max(PILOT_ROWS, 5 * basis.size()))
    problem = LeastSquaresProblem.of(model, InMemoryRows(sample, rows.layout, rows.options), basis)
    solution, factors = problem.solve(Hyperparameters(basis.degree, alpha=0.0, shrink=0.0))
    every_term_varies = len(factors.terms) == basis.size() - 1
    if factors.condition() > WELL_CONDITIONED or not every_term_varies:
        return None
    weights = problem.equation(basis, solution).weights
    coefficients = basis.in_own_units(weights)
    at_risk = _loses_digits(
        basis, factors, problem.whole, weights[0], coefficients, rows.count, margin=10
    )
    return solution.weights if at_risk else None


def to_full_precision(
    rows: Rows,
    problem: LeastSquaresProblem,
    equation: Equation,
    solution: Solution,
    factors: Factorisation,
    threads: int,
) -> tuple[Equation, Array]:
    """Return an unpenalised equation, refined if need be, and its coefficients in own units."""
    basis = equation.basis
    coefficients = basis.in_own_units(equation.weights)
    constant = equation.weights[0] if problem.pilot is None else solution.weights[0]
    if _loses_digits(basis, factors, problem.whole, constant, coefficients, rows.count):
        from ridgepole.models.least_squares.refine import refine  # which loads Numba

        whitener = factors.whitener(problem.weight)
        parts = refine(rows, basis, equation.weights, whitener, factors.condition(), threads)
        return replace(equation, weights=parts[0]), _exactly_in_own_units(basis, parts)
    if problem.pilot is None:
        return equation, coefficients
    offset = np.zeros_like(problem.pilot)
    offset[0] = problem.offset
    parts = np.array([offset, problem.pilot, solution.weights])
    return equation, _exactly_in_own_units(basis, parts)


def _loses_digits(
    basis: Basis,
    factors: Factorisation,
    whole: SufficientStatistics,
    constant: float,
    coefficients: Array,
    rows: int,
    margin: float = 1,
) -> bool:
    """Say whether rounding may have moved a coefficient's 14th digit; on a large table, its 10th.

    `constant` is the weight of the constant term, and `margin` multiplies the bound on rounding.
    In a well-conditioned line, a coefficient within its sampling error is judged against that.
    """
    if not len(factors.values):
        return False
    squares = whole.sums_of_squares()
    size_of_y = np.sqrt(squares[-1])
    alone = np.zeros(len(coefficients))  # the weight at which each term alone would make up y
    alone[factors.terms] = size_of_y / factors.scale
    alone[0] = size_of_y / np.sqrt(squares[0])
    sizes = basis.sizes_in_own_units(alone)
    sizes[0] += abs(constant)
    condition = factors.values.max() / factors.values.min()
    rounding = margin * EPS * condition * sizes

    judged_against = abs(coefficients)
    if condition < 100 and basis.degree == 1:
        about_mean = squares[-1] - squares[0] * factors.mean[-1] ** 2
        unexplained = max(about_mean - (factors.projected**2 / factors.values).sum(), 0)
        sampling_error = alone * np.sqrt(unexplained / rows) / (size_of_y or 1)
        judged_against = np.maximum(judged_against, sampling_error)
    allowed = 1e-13 if rows * len(coefficients) <= SMALL_CELLS else 1e-10
    return bool((rounding > allowed * judged_against)[factors.determined(basis)].any())


def _exactly_in_own_units(basis: Basis, parts: Array) -> Array:
    """Convert weights that are the sum of the rows of `parts`, and round only at the end."""
    with localcontext(prec=80):
        weights = np.array([sum(map(Decimal, of_term)) for of_term in parts.T.tolist()])
        return basis.in_own_units(weights, Decimal).astype(float)
