"""Summarise the rows, choose the settings, solve, and spend more only where the conditioning asks for it."""

from dataclasses import replace
from decimal import Decimal, localcontext
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.matrix import FOLDS, Batch, Rows
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job
from ridgepole.models.least_squares import wide
from ridgepole.models.least_squares.basis import MOST_TERMS, Basis, make_basis
from ridgepole.models.least_squares.choose import Choice, FoldFit, Search
from ridgepole.models.least_squares.inference import standard_errors
from ridgepole.models.least_squares.predictor import Equation
from ridgepole.models.least_squares.solve import Path, solve
from ridgepole.models.least_squares.statistics import EPS, SufficientStatistics, Summariser, merge_folds, total
from ridgepole.settings import LeastSquares

QR_CONDITION = 1e10  # past this, a Gram matrix cannot tell ill-conditioned terms from dependent ones
SMALL_CELLS = 1_000_000  # up to here another pass costs nothing that anyone notices


def fit_least_squares(model: LeastSquares, rows: Rows, job: Job, checked: Batch | None = None) -> Fit:
    """`checked` names the training rows whose held-out predictions are wanted; by default, a sample."""
    problem = _Problem(model, rows, job)
    if not problem.by_qr and not problem.basis.wide and problem.needs_qr():
        problem = _Problem(model, rows, job, by_qr=True)
    return problem.finish(checked)


class _Problem:
    """One pass over the rows, and the float64 solution that follows from it."""

    def __init__(self, model: LeastSquares, rows: Rows, job: Job, by_qr: bool = False) -> None:
        self.model, self.rows, self.job = model, rows, job
        self.basis = basis = self._basis()
        if min(rows.count, basis.size()) > MOST_TERMS:
            raise RidgepoleError(
                f"This table gives {basis.size():,} terms. With as many rows as it has, the limit is {MOST_TERMS:,}. "
                "--drop some columns, or use --model mlp."
            )
        self.by_qr = by_qr or (rows.count < basis.size() and not basis.wide)
        shrinks = [model.alpha] if model.alpha and basis.wide else [0.0]
        choosing = model.alpha is None or model.degree is None or bool(basis.wide and not model.alpha)
        crossing = rows.validation is None and (choosing or not job.lean)
        self.folds = 1 if not crossing else FOLDS if basis.size() <= 200 else FOLDS // 2
        self.offset = rows.layout.target_center if model.intercept else 0.0
        summarise = Summariser(basis, self.offset, self.folds, self.by_qr, job.workers.threads if rows.whole else 1)
        with np.errstate(over="ignore", invalid="ignore"):
            parts = merge_folds(rows.map(summarise))
        self.whole: Any = total(parts)
        if not np.isfinite(self.whole.matrix).all():
            raise RidgepoleError("Some values are too large to square. Give those columns in larger units.")
        self.weight = float(self.whole.sums_of_squares()[0])
        self.scale = self._penalty_scale()
        if basis.wide and not model.alpha:
            shrinks = [shrink * self.weight / rows.count for shrink in wide.SHRINKS]

        if rows.validation is not None:
            splits = {0: (self.whole, replace(summarise, threads=1)(rows.validation)[0])}
        else:
            others = {k: total(parts[:k] + parts[k + 1 :]) for k, part in enumerate(parts) if part is not None}
            splits = {k: (train, parts[k]) for k, train in others.items() if train is not None}
        self.fold_fits: dict[int, FoldFit] = {}
        # With nothing to check on (a single group), fall back on a line with a light penalty.
        fallback = min(basis.degree, 1) if model.degree is None else model.degree
        self.choice = Choice(fallback, 1.0 if model.alpha is None else model.alpha, shrinks[len(shrinks) // 2])
        if splits and (choosing or not job.lean):
            search = Search(
                basis,
                model.intercept,
                None if model.alpha == 0 else self.scale,
                list(splits.values()),
                job.workers.threads,
            )
            degrees = range(0 if model.degree is None else model.degree, basis.degree + 1)
            self.choice, fold_fits = search.best(self.whole, degrees, model.alpha, shrinks)
            self.fold_fits = dict(zip(splits, fold_fits, strict=True))
        self._solve()

    def _basis(self) -> Basis:
        model, rows = self.model, self.rows
        if model.degree is not None:
            return make_basis(rows.layout, model.degree, model.intercept, model.alpha != 0)
        line = make_basis(rows.layout, 1, model.intercept, model.alpha != 0)
        # As many terms as the rows can support and as cost about a second, but the squares if at all possible.
        affordable = min(rows.count, 400, (2e10 / rows.count) ** 0.5)
        affordable = max(affordable, line.size(2)) if line.size(2) <= 600 else affordable
        degree = max(d for d in range(1, 11) if d == 1 or line.size(d) <= affordable)
        return make_basis(rows.layout, degree, model.intercept, model.alpha != 0)

    def _penalty_scale(self) -> Array:
        """Multiplying a term's weight by this gives its weight on scaled numbers."""
        basis, layout = self.basis, self.rows.layout
        spread = np.ones(len(basis.center))
        if layout.scale == "minmax":
            spread = layout.high - layout.low
        elif layout.scale == "standard" and basis.degree:
            squares = self.whole.centred()[1].sums_of_squares()[1 : 1 + len(spread)]
            varies = squares > self.whole.noise() * self.whole.sums_of_squares()[1 : 1 + len(spread)]
            spread = np.sqrt(squares * varies / self.weight) * basis.unit
        spread = np.where(spread > 0, spread, 1.0)
        spread[len(spread) - basis.flags :] = 1
        return basis.over_terms(spread / basis.unit)

    def _solve(self) -> None:
        choice, statistics, solved = self.choice, self.whole, None
        size = self.basis.size(choice.degree)
        if choice.degree and self.basis.wide:
            statistics, solved = wide.eliminate(statistics, choice.shrink)
        self.weights, self.path = solve(statistics.up_to(size), self.model.intercept, choice.alpha, self.scale[:size])
        self.effects = None if solved is None else solved[:, np.r_[:size, -1]] @ np.append(-self.weights, 1)

    def needs_qr(self) -> bool:
        if self.path.condition() > QR_CONDITION:
            return self.choice.alpha == 0 or self.model.alpha is not None or self._graded()
        return bool(self.fold_fits) and self.model.alpha != 0 and self._graded()

    def _graded(self) -> bool:
        """Whether the penalty sees terms of such different sizes that a Gram matrix's path loses the small ones."""
        sizes = (self.whole.sums_of_squares()[:-1] / self.scale**2)[1:]
        return bool(sizes.max(initial=0) > QR_CONDITION * sizes[sizes > 0].min(initial=np.inf))

    def _equation(self, basis: Basis, fold_fit: FoldFit) -> Equation:
        weights = fold_fit.weights.copy()
        weights[0] += self.offset
        unseen = np.zeros(len(basis.levels))
        if basis.degree and basis.narrow:
            shares = self.whole.sums_of_squares()[: len(weights)] / self.weight
            for category, first, term in basis.narrow:
                span = slice(term, term + basis.levels[category] - first)
                unseen[category] = shares[span] @ weights[span]
        return Equation(basis, weights, np.zeros(0) if fold_fit.effects is None else fold_fit.effects, unseen)

    def finish(self, checked: Batch | None) -> Fit:
        model, rows, choice = self.model, self.rows, self.choice
        basis = self.basis if choice.degree == self.basis.degree else replace(self.basis, degree=choice.degree)
        equation = self._equation(basis, FoldFit(self.weights, self.effects))
        own = basis.in_own_units(equation.weights)
        details: dict[str, Any] = {"alpha": choice.alpha, "degree": choice.degree}
        if self.effects is not None:
            details["shrink"] = choice.shrink
        elif choice.alpha == 0:
            whitener = self.path.whitener(self.weight)
            if _loses_digits(basis, self.path, self.whole, equation.weights, own, rows.count):
                from ridgepole.models.least_squares.refine import refine

                pair = refine(rows, basis, equation.weights, whitener, self.path.condition())
                equation, own = replace(equation, weights=pair[0]), _exactly_in_own_units(basis, pair)
            if not self.job.lean:
                classical, robust, degrees_of_freedom = standard_errors(rows, basis, 0.0, equation.weights, whitener)
                known = np.where(self.path.determined(), 1.0, np.nan)
                details |= {
                    "std_errors": classical * known,
                    "robust_std_errors": robust * known,
                    "freedom": degrees_of_freedom,
                }
        details["weights"] = own
        settled: Any = {name: getattr(choice, name) for name in ("alpha", "degree") if name in model.options()}

        def again(rows: Rows, job: Job) -> Fit:
            return fit_least_squares(replace(model, **settled), rows, job)

        return Fit(equation, *self._held_out(basis, checked), details, again)

    def _held_out(self, basis: Basis, checked: Batch | None) -> tuple[Batch | None, Array | None]:
        if self.job.lean or not self.fold_fits:
            return None, None
        if self.rows.validation is not None:
            return self.rows.validation, self._equation(basis, self.fold_fits[0]).predict(self.rows.validation)
        checked = self.rows.sample(VALIDATION_ROWS) if checked is None else checked
        held_out = np.full(len(checked), np.nan)
        for k, fold_fit in self.fold_fits.items():
            inside = np.flatnonzero(checked.fold % self.folds == k)
            held_out[inside] = self._equation(basis, fold_fit).predict(checked[inside])
        return checked, held_out


def _loses_digits(
    basis: Basis, path: Path, whole: SufficientStatistics, weights: Array, own: Array, count: int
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
    spread = replace(basis, center=-abs(basis.center)).in_own_units(sizes)  # no cancellation
    spread[0] += abs(weights[0])
    condition = path.values.max() / path.values.min()
    left = max(squares[-1] - squares[0] * path.mean[-1] ** 2 - (path.projected**2 / path.values).sum(), 0)
    sampling = sizes * np.sqrt(left / count) / (reach or 1) * (condition < 100 and basis.degree == 1)
    allowed = 1e-13 if count * len(weights) <= SMALL_CELLS else 1e-10
    return bool((EPS * condition * spread > allowed * np.maximum(abs(own), sampling))[path.determined()].any())


def _exactly_in_own_units(basis: Basis, pair: Array) -> Array:
    with localcontext(prec=80):
        exact = np.array([Decimal(high) + Decimal(low) for high, low in pair.T.tolist()])
        return basis.in_own_units(exact, Decimal).astype(float)
