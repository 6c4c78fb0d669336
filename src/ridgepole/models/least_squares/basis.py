"""The terms of a least-squares model: a constant, numbers, levels, and products of numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.features.batch import Batch, Layout

MOST_TERMS = 5000
MOST_DEGREE = 100
MOST_LEVELS = 500  # a category with more is "wide": its levels are solved for apart from the terms
MOST_LEVELS_IN_ALL = 1500
MOST_LEVELS_BESIDE_WIDE = 100  # since each term then costs a solve for the wide levels


@dataclass(frozen=True)
class Basis:
    """The terms, in order: 1, the numbers, the levels, and then products by rising degree.

    So the terms of a lower degree are a prefix. They are built from (x − center) / unit, whose
    powers are far better conditioned than those of x. `unit` is a power of two, so dividing by it
    is exact.
    """

    degree: int
    center: Annotated[Array, "float64 numbers"]
    unit: Annotated[Array, "float64 numbers"]
    flags: int  # the last numbers mark missing values, and enter no product
    levels: tuple[int, ...]  # of each category
    wide: tuple[int, ...]  # the categories that have no terms
    baseline: bool  # whether a category's commonest level is left to the constant

    @cached_property
    def narrow(self) -> list[tuple[int, int, int]]:
        """Each category whose levels are terms, its first level that has one, and that term."""
        found = []
        first_level = int(self.baseline)
        term = 1 + len(self.center)
        for category, levels in enumerate(self.levels):
            if category not in self.wide:
                found.append((category, first_level, term))
                term += levels - first_level
        return found

    @cached_property
    def _narrow_columns(self) -> Array:
        """The three parts of `narrow` as rows of one array, and then each category's size."""
        sizes = [self.levels[category] for category, _, _ in self.narrow]
        return np.column_stack([self.narrow, sizes]).T

    @property
    def wide_sizes(self) -> list[int]:
        return [self.levels[category] for category in self.wide]

    def up_to(self, degree: int) -> "Basis":
        """Keep only the terms of at most this degree."""
        return self if degree == self.degree else replace(self, degree=degree)

    def size(self, degree: int | None = None) -> int:
        """Count the terms up to `degree`, with the constant."""
        degree = self.degree if degree is None else degree
        if degree == 0:
            return 1
        return comb(len(self.center) - self.flags + degree, degree) + self._other_terms

    @cached_property
    def _other_terms(self) -> int:
        """The number of terms that enter no product."""
        level_terms = sum(self.levels[category] - first for category, first, _ in self.narrow)
        return self.flags + level_terms

    @cached_property
    def _has_units(self) -> bool:
        return bool((self.unit != 1).any())

    @cached_property
    def products(self) -> tuple[Array, Array]:
        """Two arrays, such that term t is term parent[t] times number column[t].

        Both are -1 for the constant and for levels.
        """
        parent, column = np.full((2, self.size()), -1)
        if self.degree == 0:
            return parent, column
        numbers = len(self.center)
        parent[1 : 1 + numbers] = 0
        column[1 : 1 + numbers] = np.arange(numbers)

        multiplied = numbers - self.flags
        one_degree_lower = range(1, 1 + multiplied)
        term = self.size(1)
        for _ in range(2, self.degree + 1):
            first = term
            for lower in one_degree_lower:
                # Factors come in order, so that no product appears twice.
                factors = np.arange(column[lower], multiplied)
                parent[term : term + len(factors)] = lower
                column[term : term + len(factors)] = factors
                term += len(factors)
            one_degree_lower = range(first, term)
        return parent, column

    def factors(self) -> list[tuple[int, ...]]:
        """List the numbers that each term multiplies: none for the constant and for levels."""
        found: list[tuple[int, ...]] = []
        parents, columns = self.products
        for parent, column in zip(parents.tolist(), columns.tolist(), strict=True):
            found.append((*found[parent], column) if column >= 0 else ())
        return found

    def over_terms(self, per_number: Array) -> Array:
        """Return, for each term, the product of the values that its factors are given."""
        out = np.ones((1, self.size()))
        if self.degree:
            out[0, 1 : 1 + len(per_number)] = per_number
        return self._multiply(out)[0]

    def _multiply(self, out: Array) -> Array:
        """Fill in the products' columns from the numbers' columns."""
        for degree in range(2, self.degree + 1):
            parent, column = self.products
            span = slice(self.size(degree - 1), self.size(degree))
            np.multiply(out[:, parent[span]], out[:, 1 + column[span]], out=out[:, span])
        return out

    def expand(self, numbers: Array, codes: Array, out: Array | None = None) -> Array:
        """Return (rows, terms), written to the first columns of `out` if that is given."""
        out = np.empty((len(numbers), self.size())) if out is None else out
        out[:, 0] = 1
        if self.degree == 0:
            return out
        shifted = np.subtract(numbers, self.center, out=out[:, 1 : 1 + len(self.center)])
        if self._has_units:
            shifted /= self.unit
        if self.narrow:
            categories, first_levels, first_terms, levels = self._narrow_columns
            codes = codes[:, categories]
            terms = codes + (first_terms - first_levels)
            rows, category = ((first_levels <= codes) & (codes < levels)).nonzero()
            out[:, 1 + len(self.center) : self.size(1)] = 0
            out[rows, terms[rows, category]] = 1
        return self._multiply(out)

    def wide_levels(self, batch: Batch) -> Any:
        """Return a sparse (rows, all wide levels) matrix, with a 1 for each level of each row."""
        from scipy.sparse import csr_array

        starts = np.cumsum([0, *self.wide_sizes])
        codes = batch.codes[:, list(self.wide)]
        rows, category = np.nonzero(codes >= 0)
        columns = codes[rows, category] + starts[category]
        return csr_array((np.ones(len(rows)), (rows, columns)), (len(batch), starts[-1]))

    def in_own_units(self, weights: Array, convert: Any = float) -> Array:
        """Turn weights of these terms, along the first axis, into weights of plain powers of x.

        `convert` turns a float into the weights' own kind of number, which may have more digits.
        """
        out = weights.copy()
        if self.degree == 0:
            return out
        if self._has_units:
            units = np.array([convert(unit) for unit in self.over_terms(self.unit).tolist()])
            out = (out.T / units).T
        center = np.array([convert(value) for value in self.center.tolist()])
        if self.degree == 1:
            out[0] -= center @ out[1 : 1 + len(center)]
        else:
            self._uncentre(out, center)
        return out

    def _uncentre(self, weights: Array, center: Array) -> None:
        """Shift a polynomial in place, by Horner's method for one number at a time."""
        all_factors = list(enumerate(self.factors()))
        term_of = {factors: term for term, factors in all_factors if factors or term == 0}
        for column in np.flatnonzero(self.center).tolist():
            having_it = [(term, factors) for term, factors in all_factors if column in factors]
            for done in range(self.degree):
                for term, factors in reversed(having_it):
                    if factors.count(column) > done:
                        at = factors.index(column)
                        one_power_lower = term_of[factors[:at] + factors[at + 1 :]]
                        weights[one_power_lower] -= center[column] * weights[term]

    def sizes_in_own_units(self, sizes: Array) -> Array:
        """Return how large `in_own_units` could make weights of these sizes if none cancelled."""
        return replace(self, center=-abs(self.center)).in_own_units(sizes)


def make_basis(layout: Layout, scale: str, degree: int, intercept: bool, penalised: bool) -> Basis:
    """Choose the terms of a model of these columns, or refuse if they would be too many."""
    center = _center(layout, scale, intercept, penalises_powers=penalised and degree > 1)
    _, exponent = np.frexp(np.maximum(abs(layout.high - center), abs(layout.low - center)))
    # A line needs a unit only for a number whose square might overflow or vanish.
    needs_unit = (degree > 1) | (abs(exponent) > 100)
    basis = Basis(
        degree,
        center,
        unit=np.ldexp(1.0, exponent * needs_unit),
        flags=layout.flags,
        levels=layout.levels,
        wide=_wide_categories(layout.levels, penalised),
        baseline=intercept and not penalised,
    )
    if degree > MOST_DEGREE or (degree > 1 and basis.size() > MOST_TERMS):
        raise RidgepoleError(
            f"Degree {degree} on {len(center) - layout.flags} numeric columns is past the limit of "
            f"{MOST_TERMS:,} terms and degree {MOST_DEGREE}.",
            Remedy(" Lower ", Option("degree"), ", or ", Option("drop"), " some columns."),
        )
    return basis


def _center(layout: Layout, scale: str, intercept: bool, penalises_powers: bool) -> Array:
    """Centre on the mean, unless a penalty falls on powers of a number that is scaled otherwise."""
    if not intercept or (penalises_powers and scale == "none"):
        return np.zeros_like(layout.center)
    if penalises_powers and scale == "minmax":
        return layout.low
    return layout.center


def _wide_categories(levels: tuple[int, ...], penalised: bool) -> tuple[int, ...]:
    """Give terms to the smallest categories while there is room, and return the others.

    A penalty shrinks levels either way, so a penalised model gives up terms more readily.
    """
    large = sum(size > MOST_LEVELS for size in levels)
    crowded = large > 1 or (penalised and (large > 0 or sum(levels) > MOST_LEVELS_IN_ALL))
    room = MOST_LEVELS_BESIDE_WIDE if crowded else MOST_LEVELS_IN_ALL
    wide = []
    for category in sorted(range(len(levels)), key=levels.__getitem__):
        room -= levels[category]
        if levels[category] > MOST_LEVELS or room < 0:
            wide.append(category)
    return tuple(sorted(wide))
