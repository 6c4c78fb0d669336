"""The terms of a least-squares model: a constant, the numbers, category levels, and products of numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.batch import Batch, Layout

MOST_TERMS = 5000
MOST_DEGREE = 100
MOST_LEVELS = 500  # a category with more is "wide": its levels are solved for apart from the terms
MOST_LEVELS_IN_ALL = 1500
MOST_LEVELS_BESIDE_WIDE = 100  # each term costs a solve for the wide levels, and a penalty shrinks levels either way


@dataclass(frozen=True)
class Basis:
    """Terms in the order 1, numbers, levels, then products by rising degree, so a lower degree is a prefix.

    Terms are built from (x − center) / unit. Powers of that are far better conditioned than powers of x, and
    `unit` is a power of two, so dividing by it is exact.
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
        """For each category with terms: its index, its first level with a term, and that level's term."""
        found, term = [], 1 + len(self.center)
        for category, levels in enumerate(self.levels):
            if category not in self.wide:
                found.append((category, int(self.baseline), term))
                term += levels - int(self.baseline)
        return found

    @cached_property
    def _narrow_columns(self) -> Array:
        """`narrow` as rows of an array, with each category's number of levels after its first."""
        return np.array([(category, first, self.levels[category], term) for category, first, term in self.narrow]).T

    @property
    def wide_sizes(self) -> list[int]:
        return [self.levels[category] for category in self.wide]

    def size(self, degree: int | None = None) -> int:
        """The number of terms up to `degree`, counting the constant."""
        degree = self.degree if degree is None else degree
        return comb(len(self.center) - self.flags + degree, degree) + self._other_terms if degree else 1

    @cached_property
    def _other_terms(self) -> int:
        return self.flags + sum(self.levels[category] - first for category, first, _ in self.narrow)

    @cached_property
    def _has_units(self) -> bool:
        return bool((self.unit != 1).any())

    @cached_property
    def products(self) -> tuple[Array, Array]:
        """Term t is term parent[t] times number column[t]. Both are -1 for the constant and for levels."""
        p, linear = len(self.center), self.size(min(self.degree, 1))
        parent, column = np.full((2, self.size()), -1)
        if self.degree:
            parent[1 : 1 + p], column[1 : 1 + p] = 0, np.arange(p)
        previous, term = range(1, 1 + p - self.flags), linear
        for _ in range(1, self.degree):
            first = term
            for lower in previous:
                factors = np.arange(column[lower], p - self.flags)
                parent[term : term + len(factors)], column[term : term + len(factors)] = lower, factors
                term += len(factors)
            previous = range(first, term)
        return parent, column

    def factors(self) -> list[tuple[int, ...]]:
        """The numbers that each term multiplies, in order; empty for the constant and for levels."""
        found: list[tuple[int, ...]] = []
        for parent, column in zip(*(part.tolist() for part in self.products), strict=True):
            found.append((*found[parent], column) if column >= 0 else ())
        return found

    def over_terms(self, per_number: Array) -> Array:
        """For each term, the product of its factors' values."""
        out = np.ones((1, self.size()))
        if self.degree:
            out[0, 1 : 1 + len(per_number)] = per_number
        return self._multiply(out)[0]

    def _multiply(self, out: Array) -> Array:
        for degree in range(2, self.degree + 1):
            parent, column = self.products
            span = slice(self.size(degree - 1), self.size(degree))
            np.multiply(out[:, parent[span]], out[:, 1 + column[span]], out=out[:, span])
        return out

    def expand(self, numbers: Array, codes: Array, out: Array | None = None) -> Array:
        """(rows, terms), written to the first columns of `out` if that is given."""
        out = np.empty((len(numbers), self.size())) if out is None else out
        out[:, 0] = 1
        if self.degree == 0:
            return out
        shifted = np.subtract(numbers, self.center, out=out[:, 1 : 1 + len(self.center)])
        if self._has_units:
            shifted /= self.unit
        if self.narrow:
            categories, firsts, ends, terms = self._narrow_columns
            codes, start = codes[:, categories], 1 + len(self.center)
            rows, own = ((firsts <= codes) & (codes < ends)).nonzero()
            out[:, start : self.size(1)] = 0
            out[rows, (codes + (terms - firsts))[rows, own]] = 1
        return self._multiply(out)

    def wide_levels(self, batch: Batch) -> Any:
        """A sparse (rows, all wide levels) matrix of ones."""
        from scipy.sparse import csr_array

        starts = np.cumsum([0, *self.wide_sizes])
        codes = batch.codes[:, list(self.wide)]
        rows, which = np.nonzero(codes >= 0)
        return csr_array((np.ones(len(rows)), (rows, codes[rows, which] + starts[which])), (len(batch), starts[-1]))

    def in_own_units(self, weights: Array, convert: Any = float) -> Array:
        """Weights of these terms, along the first axis, as weights of plain powers of x.

        `convert` turns a float into the weights' own kind of number, so this can run in extra precision.
        """
        if self.degree == 0:
            return weights.copy()
        out = weights.copy()
        if self._has_units:
            out = (out.T / np.array([convert(unit) for unit in self.over_terms(self.unit).tolist()])).T
        center = np.array([convert(value) for value in self.center.tolist()])
        if self.degree == 1:
            out[0] -= center @ out[1 : 1 + len(center)]
            return out
        # Horner's shift of a polynomial, one number at a time, from the highest power down.
        factors = self.factors()
        term_of = {term: t for t, term in enumerate(factors) if term or t == 0}
        for column in np.flatnonzero(self.center).tolist():
            having = [(t, term) for t, term in enumerate(factors) if column in term][::-1]
            for done in range(self.degree):
                for t, term in having:
                    if term.count(column) > done:
                        at = term.index(column)
                        out[term_of[term[:at] + term[at + 1 :]]] -= center[column] * out[t]
        return out

    def sizes_in_own_units(self, sizes: Array) -> Array:
        """How large `in_own_units` could make weights of these sizes, if nothing cancelled."""
        return replace(self, center=-abs(self.center)).in_own_units(sizes)


def make_basis(layout: Layout, scale: str, degree: int, intercept: bool, penalised: bool) -> Basis:
    center = layout.center
    if not intercept or (penalised and degree > 1 and scale == "none"):
        center = np.zeros_like(center)
    elif penalised and degree > 1 and scale == "minmax":  # the penalty is on powers of the scaled number
        center = layout.low
    exponent = np.frexp(np.maximum(abs(layout.high - center), abs(layout.low - center)))[1]
    unit = np.ldexp(1.0, exponent * ((degree > 1) | (abs(exponent) > 100)))
    wide, total, most = [], 0, MOST_LEVELS_IN_ALL
    if sum(size > MOST_LEVELS for size in layout.levels) > (0 if penalised else 1) or (
        penalised and sum(layout.levels) > most
    ):
        most = MOST_LEVELS_BESIDE_WIDE
    for category in sorted(range(len(layout.levels)), key=layout.levels.__getitem__):
        total += layout.levels[category]
        if layout.levels[category] > MOST_LEVELS or total > most:
            wide.append(category)
    basis = Basis(degree, center, unit, layout.flags, layout.levels, tuple(sorted(wide)), intercept and not penalised)
    if degree > MOST_DEGREE or (degree > 1 and basis.size() > MOST_TERMS):
        raise RidgepoleError(
            f"Degree {degree} on {len(center) - layout.flags} numeric columns is past the limit of "
            f"{MOST_TERMS:,} terms and degree {MOST_DEGREE}. Lower --degree, or --drop some columns."
        )
    return basis
