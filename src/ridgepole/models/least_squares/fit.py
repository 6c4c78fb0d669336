"""Summarise the rows, choose the settings, solve, and spend more only where the conditioning asks for it."""

from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.batch import FOLDS, InMemoryRows, Rows
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.models.details import LeastSquaresDetails
from ridgepole.models.least_squares import wide
from ridgepole.models.least_squares.basis import MOST_TERMS, Basis, make_basis
from ridgepole.models.least_squares.choose import Choice, Search, Solution
from ridgepole.models.least_squares.inference import standard_errors
from ridgepole.models.least_squares.predictor import Equation
from ridgepole.models.least_squares.signs import Pinned, to_pin
from ridgepole.models.least_squares.solve import Path, solve
from ridgepole.models.least_squares.statistics import EPS, SufficientStatistics, Summariser, merge_folds, total
from ridgepole.settings import LeastSquares

QR_CONDITION = 1e10  # past this, a Gram matrix cannot tell ill-conditioned terms from dependent ones
SMALL_CELLS = 1_000_000  # up to here another pass costs nothing that anyone notices
# The rounding of this many rows' residuals averages out; and a pilot fit's rows, and its worst condition number.
MANY_ROWS, PILOT_ROWS, PILOT_CONDITION = 100_000, 1000, 1e4
MANY_TERMS = 200  # beyond this each fold's eigendecomposition is felt, so there are half as many folds
# When the degree is chosen: the highest, the most terms, the most for squares alone, and the multiply-adds (a second).
HIGHEST_DEGREE, CHOSEN_TERMS, SQUARE_TERMS, AFFORDABLE = 10, 400, 600, 2e10


def fit_least_squares(model: LeastSquares, rows: Rows, job: Job) -> Fit:
    basis = _basis(model, rows)
    choosing = model.alpha is None or model.degree is None or bool(basis.wide and not model.alpha)
    validating = choosing or not job.lean
    folds = (
        1
        if rows.validation is not None or not validating
        else FOLDS
        if basis.size() <= MANY_TERMS and len(basis.wide) < 2
        else FOLDS // 2
    )
    start = None if validating else _start(model, rows, basis)
    for by_qr in (rows.count < basis.size() and not basis.wide, True):
        problem = _summarise(model, rows, basis, folds, by_qr, job.workers.threads, start)
        choice, fold_fits = _choose(model, rows, problem, validating, job.workers.threads)
        solution, path = _solve(problem, choice, model.intercept)
        if by_qr or basis.wide or not _needs_qr(model, problem, choice, path, bool(fold_fits)):
            break
    if rows.options.signs and choice.degree:
        numbers = slice(1, 1 + len(basis.center))
        pinned = to_pin(solution.weights[numbers], path.whitener(problem.weight)[numbers], np.array(rows.options.signs))
        solution.weights[numbers][(rows.layout.low == 0) & (rows.layout.high == 0)] = 0  # exactly, if pinned before
        if pinned.any():
            return fit_least_squares(model, Pinned(rows, pinned), job)
    basis = basis if choice.degree == basis.degree else replace(basis, degree=choice.degree)
    equation = problem.equation(basis, solution)
    own, errors = basis.in_own_units(equation.weights), None
    if solution.effects is None and choice.alpha == 0:
        whitener = path.whitener(problem.weight)
        if _loses_digits(
            basis, path, problem.whole, equation.weights if start is None else solution.weights, own, rows.count
        ):
            from ridgepole.models.least_squares.refine import refine

            pair = refine(rows, basis, equation.weights, whitener, path.condition(), job.workers.threads)
            equation, own = replace(equation, weights=pair[0]), _exactly_in_own_units(basis, pair)
        elif start is not None:
            own = _exactly_in_own_units(
                basis, np.array([problem.offset * np.eye(1, len(start))[0], start, solution.weights])
            )
        if not job.lean:
            errors = standard_errors(rows, basis, equation.weights, whitener, path.determined(basis))
    shrink = None if solution.effects is None else choice.shrink
    details = LeastSquaresDetails(choice.alpha, choice.degree, shrink, own, errors, rows=rows.count)
    settled: Any = {name: getattr(choice, name) for name in ("alpha", "degree") if name in model.options()}
    if job.lean or not fold_fits:
        return Fit(equation, details, replace(model, **settled))
    validation = rows.sample(VALIDATION_ROWS) if rows.validation is None else rows.validation
    held_out, codes = np.full(len(validation), np.nan), validation.codes.copy()
    for j, levels in enumerate(rows.layout.categories if rows.validation is None else ()):
        places = validation.places[:, j]  # a level that is rare without a row's fold is pooled for it, as for a new row
        codes[levels.pooled(places, levels.outside_fold(places, validation.fold)), j] = levels.own
    as_new = replace(validation, codes=codes)
    for k, fold_fit in fold_fits.items():
        inside = np.flatnonzero(validation.fold % folds == k)
        held_out[inside] = problem.equation(basis, fold_fit).predict(as_new[inside])
    return Fit(equation, details, replace(model, **settled), validation, held_out)


def _basis(model: LeastSquares, rows: Rows) -> Basis:
    degree = model.degree
    if degree is None:  # as many terms as the rows can support and the time allows, but the squares if at all possible
        line = make_basis(rows.layout, rows.options.scale, 1, model.intercept, model.alpha != 0)
        terms = min(rows.count, CHOSEN_TERMS, (AFFORDABLE / rows.count) ** 0.5)
        terms = max(terms, line.size(2)) if line.size(2) <= SQUARE_TERMS else terms
        degree = max(d for d in range(1, HIGHEST_DEGREE + 1) if d == 1 or line.size(d) <= terms)
    basis = make_basis(rows.layout, rows.options.scale, degree, model.intercept, model.alpha != 0)
    if min(rows.count, basis.size()) > MOST_TERMS:
        raise RidgepoleError(
            f"This table gives {basis.size():,} terms. With as many rows as it has, the limit is {MOST_TERMS:,}. "
            "--drop some columns, or use --model mlp."
        )
    return basis


def _start(model: LeastSquares, rows: Rows, basis: Basis) -> Array | None:
    """A sample's weights, where a large fit would lose digits. Fitting what they leave saves a pass of refinement."""
    plain = model.alpha == 0 and not basis.wide and not rows.options.signs
    if not plain or rows.count < max(MANY_ROWS, 100 * basis.size()):
        return None
    sample = InMemoryRows(rows.sample(max(PILOT_ROWS, 5 * basis.size())), rows.layout, rows.options)
    problem = _summarise(model, sample, basis, 1, False, 1)
    solution, path = _solve(problem, Choice(basis.degree, 0.0, 0.0), model.intercept)
    if path.condition() > PILOT_CONDITION or len(path.terms) < basis.size() - 1:
        return None
    weights = problem.equation(basis, solution).weights
    loses = _loses_digits(basis, path, problem.whole, weights, basis.in_own_units(weights), rows.count, margin=10)
    return solution.weights if loses else None


@dataclass(frozen=True)
class _Problem:
    """All that one pass over the rows leaves."""

    basis: Basis
    offset: float  # taken from y
    whole: Any
    splits: dict[int, tuple[Any, Any]]  # for each fold: the statistics of the rows to train on, and to validate on
    weight: float  # of all the rows
    scale: Array  # multiplying a term's weight by this gives its weight on scaled numbers
    start: Array | None  # weights whose fit was taken from y too

    def equation(self, basis: Basis, solution: Solution) -> Equation:
        weights = solution.weights + (0 if self.start is None else self.start)
        weights[0] += self.offset
        unseen = np.zeros(len(basis.levels))
        if basis.degree and basis.narrow:
            shares = self.whole.sums_of_squares()[: len(weights)] / self.weight
            for category, first, term in basis.narrow:
                span = slice(term, term + basis.levels[category] - first)
                unseen[category] = shares[span] @ weights[span]
        return Equation(basis, weights, np.zeros(0) if solution.effects is None else solution.effects, unseen)


def _summarise(
    model: LeastSquares, rows: Rows, basis: Basis, folds: int, by_qr: bool, threads: int, start: Array | None = None
) -> _Problem:
    layout = rows.layout
    offset = layout.target_center if model.intercept else 0.0
    summarise = Summariser(basis, offset, folds, by_qr, threads if rows.whole else 1, start)
    with np.errstate(over="ignore", invalid="ignore"):
        parts = merge_folds(rows.map(summarise))
    whole = total(parts)
    if not np.isfinite(whole.matrix).all():
        raise RidgepoleError("Some values are too large to square. Give those columns in larger units.")
    if rows.validation is not None:
        splits = {0: (whole, replace(summarise, threads=1)(rows.validation)[0])}
    else:
        others = {k: total(parts[:k] + parts[k + 1 :]) for k, part in enumerate(parts) if part is not None}
        splits = {k: (train, parts[k]) for k, train in others.items() if train is not None}
    weight, spread = float(whole.sums_of_squares()[0]), np.ones(len(basis.center))
    if rows.options.scale == "minmax":
        spread = layout.high - layout.low
    elif rows.options.scale == "standard" and basis.degree:
        squares = whole.centred()[1].sums_of_squares()[1 : 1 + len(spread)]
        varies = squares > whole.noise() * whole.sums_of_squares()[1 : 1 + len(spread)]
        spread = np.sqrt(squares * varies / weight) * basis.unit
    spread = np.where(spread > 0, spread, 1.0)
    spread[len(spread) - basis.flags :] = 1
    return _Problem(basis, offset, whole, splits, weight, basis.over_terms(spread / basis.unit), start)


def _choose(
    model: LeastSquares, rows: Rows, problem: _Problem, validating: bool, threads: int
) -> tuple[Choice, dict[int, Solution]]:
    """The settings that are left open, and the solution without each fold."""
    basis, shrinks = problem.basis, [0.0]
    if basis.wide:
        shrinks = [model.alpha] if model.alpha else [shrink * problem.weight / rows.count for shrink in wide.SHRINKS]
    if not (validating and problem.splits):  # with nothing to validate on (a single group): a line, lightly penalised
        degree = min(basis.degree, 1) if model.degree is None else model.degree
        return Choice(degree, 1.0 if model.alpha is None else model.alpha, shrinks[len(shrinks) // 2]), {}
    scale = None if model.alpha == 0 else problem.scale
    search = Search(basis, model.intercept, scale, list(problem.splits.values()), threads)
    degrees = range(0 if model.degree is None else model.degree, basis.degree + 1)
    choice, solutions = search.best(problem.whole, degrees, model.alpha, shrinks)
    return choice, dict(zip(problem.splits, solutions, strict=True))


def _solve(problem: _Problem, choice: Choice, intercept: bool) -> tuple[Solution, Path]:
    statistics, solved, size = problem.whole, None, problem.basis.size(choice.degree)
    if choice.degree and problem.basis.wide:
        statistics, solved = wide.eliminate(statistics, choice.shrink, problem.basis.wide_sizes)
    weights, path = solve(statistics.up_to(size), intercept, choice.alpha, problem.scale[:size])
    return Solution(weights, None if solved is None else solved[:, np.r_[:size, -1]] @ np.append(-weights, 1)), path


def _needs_qr(model: LeastSquares, problem: _Problem, choice: Choice, path: Path, validated: bool) -> bool:
    if path.condition() > QR_CONDITION:
        if choice.alpha == 0 or model.alpha is not None:
            return True
    elif not validated or model.alpha == 0:
        return False
    # The penalty may see terms of such different sizes that a Gram matrix's path loses the small ones.
    sizes = (problem.whole.sums_of_squares()[:-1] / problem.scale**2)[1:]
    return bool(sizes.max(initial=0) > QR_CONDITION * sizes[sizes > 0].min(initial=np.inf))


def _loses_digits(
    basis: Basis, path: Path, whole: SufficientStatistics, weights: Array, own: Array, count: int, margin: float = 1
) -> bool:
    """Whether rounding may have moved some coefficient in its 14th digit; on a large table, in its 10th.

    In a well-conditioned problem, a coefficient that is smaller than its sampling error is judged against that.
    """
    if not len(path.values):
        return False
    squares = whole.sums_of_squares()
    reach = np.sqrt(squares[-1])  # the size of y
    sizes = np.zeros(len(weights))
    sizes[path.terms] = reach / path.scale  # the weight at which one term alone would make up y
    sizes[0] = reach / np.sqrt(squares[0])
    spread = basis.sizes_in_own_units(sizes)
    spread[0] += abs(weights[0])
    condition = path.values.max() / path.values.min()
    left = max(squares[-1] - squares[0] * path.mean[-1] ** 2 - (path.projected**2 / path.values).sum(), 0)
    sampling = sizes * np.sqrt(left / count) / (reach or 1) * (condition < 100 and basis.degree == 1)
    allowed = 1e-13 if count * len(weights) <= SMALL_CELLS else 1e-10
    return bool(
        (margin * EPS * condition * spread > allowed * np.maximum(abs(own), sampling))[path.determined(basis)].any()
    )


def _exactly_in_own_units(basis: Basis, parts: Array) -> Array:
    """The weights are the sum of these rows."""
    with localcontext(prec=80):
        exact = np.array([sum(map(Decimal, own)) for own in parts.T.tolist()])
        return basis.in_own_units(exact, Decimal).astype(float)
