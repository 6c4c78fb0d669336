"""Everything that least squares needs to know about some rows, in a form that merges.

With Z = √weight · [terms, y], a Gram holds ZᵀZ, and an RFactor holds any R with RᵀR = ZᵀZ. A Gram
takes one fast pass, but squares the condition number. An RFactor comes from QR and does not, and is
the smaller when rows are few. The two have the same methods, and adding merges either.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np

from ridgepole.arrays import Array, by_column, slices
from ridgepole.features.batch import Batch
from ridgepole.models.least_squares.basis import Basis
from ridgepole.workers import Workers

EPS = float(np.finfo(float).eps)
BLOCK_CELLS = 120_000  # of Z that are built at a time, so that they stay in the cache
BLOCK_ROWS = 1024  # but at least this many rows: BLAS needs a long product to reach its speed
TURN_CELLS = 1_000_000  # that one thread summarises in one turn


@dataclass(frozen=True)
class Gram:
    """Some rows, summarised as ZᵀZ. Wide categories, with their levels as E, add two more parts."""

    matrix: Array
    sums: Any = None  # EᵀZ
    pairs: Any = None  # EᵀE, which is sparse

    def __add__(self, other: "Gram") -> "Gram":
        if self.sums is None:
            return Gram(self.matrix + other.matrix)
        return Gram(self.matrix + other.matrix, self.sums + other.sums, self.pairs + other.pairs)

    def up_to(self, size: int) -> "Gram":
        """Keep only the first `size` terms, and y."""
        if size == len(self.matrix) - 1:
            return self
        keep = np.r_[:size, -1]
        return Gram(self.matrix[np.ix_(keep, keep)])

    def with_ridge(self, penalty: Array) -> "Gram":
        """Add a penalty on each term's squared weight, as if by rows that pull it toward zero."""
        return Gram(self.matrix + np.diag(np.append(penalty, 0)))

    def sums_of_squares(self) -> Array:
        """Return the sum of squares of each term, and last of y."""
        return self.matrix.diagonal()

    def centred(self) -> tuple[Array, "Gram"]:
        """Return each column's mean, and the summary of the columns less their means."""
        mean = self.matrix[0] / self.matrix[0, 0]
        return mean, Gram(self.matrix - mean[:, None] * self.matrix[0])

    def rounding(self) -> float:
        """Return the share of a sum of squares that is lost in rounding."""
        return 16 * EPS * max(len(self.matrix), 16)

    def spectrum(self, terms: Array, scale: Array) -> tuple[Array, Array, Array]:
        """For X = these terms / scale, return XᵀX's eigenvalues, its eigenvectors V, and VᵀXᵀy."""
        values, vectors = np.linalg.eigh(self.matrix[terms][:, terms] / scale / scale[:, None])
        return values, vectors, (self.matrix[terms, -1] / scale) @ vectors

    def squares(self, combinations: Array) -> Array:
        """Return ‖Zv‖² for each column v."""
        return (combinations * (self.matrix @ combinations)).sum(axis=0)


@dataclass(frozen=True)
class RFactor:
    """Some rows, summarised as no more rows than Z has columns, which have the same ZᵀZ."""

    matrix: Array

    def __add__(self, other: "RFactor") -> "RFactor":
        return RFactor.of(np.vstack([self.matrix, other.matrix]))

    @staticmethod
    def of(rows: Array) -> "RFactor":
        if len(rows) <= rows.shape[1]:
            return RFactor(rows.copy())
        return RFactor(np.asarray(np.linalg.qr(rows, mode="r")))

    def up_to(self, size: int) -> "RFactor":
        return RFactor(self.matrix[:, np.r_[:size, -1]])

    def with_ridge(self, penalty: Array) -> "RFactor":
        return RFactor(np.vstack([self.matrix, np.diag(np.sqrt(np.append(penalty, 0)))]))

    def sums_of_squares(self) -> Array:
        return (self.matrix**2).sum(axis=0)

    def centred(self) -> tuple[Array, "RFactor"]:
        constant = self.matrix[:, 0]
        mean = constant @ self.matrix / (constant @ constant)
        return mean, RFactor(self.matrix - constant[:, None] * mean)

    def rounding(self) -> float:
        return (8 * EPS * max(self.matrix.shape[1], 16)) ** 2

    def spectrum(self, terms: Array, scale: Array) -> tuple[Array, Array, Array]:
        scaled = self.matrix[:, terms] / scale
        vectors, singular_values, left = np.linalg.svd(scaled.T, full_matrices=False)
        return singular_values**2, vectors, singular_values * (left @ self.matrix[:, -1])

    def squares(self, combinations: Array) -> Array:
        return ((self.matrix @ combinations) ** 2).sum(axis=0)


SufficientStatistics = Gram | RFactor


def total(summaries: Any) -> Any:
    """Merge some summaries, any of which may be None for no rows."""
    present = (statistics for statistics in summaries if statistics is not None)
    first = next(present, None)
    return reduce(add, present, first)


def blocks(
    basis: Basis, offset: float, batch: Batch, pilot: Array | None = None
) -> Iterator[Array]:
    """Yield Z for some rows at a time, with y less `offset` and less the fit of `pilot` weights.

    Each block overwrites the last.
    """
    width = basis.size() + 1
    height = max(BLOCK_CELLS // width, BLOCK_ROWS)
    shape = (min(height, len(batch)), width)
    buffer = np.empty(shape, order="F" if by_column(batch.numbers) else "C")
    for some in slices(len(batch), height):
        rows = batch if len(batch) <= height else batch[some]
        z = basis.expand(rows.numbers, rows.codes, buffer[: len(rows)])
        np.subtract(rows.y, offset, out=z[:, -1])
        if pilot is not None:
            z[:, -1] = z @ np.append(-pilot, 1)
        if rows.weight is not None:
            z *= np.sqrt(rows.weight)[:, None]
        yield z


def rows_in_a_turn(terms: int) -> int:
    """Give a thread enough rows that merging their summary costs far less than making it."""
    return max(TURN_CELLS // terms, 16 * terms)


@dataclass(frozen=True)
class Summariser:
    """Turns a batch into one summary for each fold, or None for a fold with no rows."""

    basis: Basis
    offset: float
    folds: int
    by_qr: bool
    threads: int = 1
    pilot: Array | None = None

    def __call__(self, batch: Batch) -> list[Any]:
        turns = slices(len(batch), rows_in_a_turn(self.basis.size()))
        summaries = Workers(self.threads).map(lambda turn: self._by_fold(batch[turn]), turns)
        return merge_folds(summaries)

    def _by_fold(self, batch: Batch) -> list[Any]:
        if self.folds == 1:
            return [self._summary(batch)]
        fold = batch.fold % self.folds
        ends = np.cumsum([0, *np.bincount(fold, minlength=self.folds)])
        needed = Batch(batch.numbers, batch.codes, batch.y, batch.weight)
        in_fold_order = needed[np.argsort(fold, kind="stable")]
        return [self._summary(in_fold_order[start:stop]) for start, stop in pairwise(ends)]

    def _summary(self, batch: Batch) -> SufficientStatistics | None:
        if not len(batch):
            return None
        z_blocks = blocks(self.basis, self.offset, batch, self.pilot)
        if self.by_qr:
            return total(RFactor.of(z) for z in z_blocks)
        if not (self.basis.wide and self.basis.degree):
            return total(Gram(z.T @ z) for z in z_blocks)
        z = np.vstack([z.copy() for z in z_blocks])
        root_weight = z[:, :1]  # times the constant term
        levels = self.basis.wide_levels(batch).multiply(root_weight).tocsr()
        return Gram(z.T @ z, levels.T @ z, (levels.T @ levels).tocsr())


def merge_folds(parts: Iterator[list[Any]]) -> list[Any]:
    """Merge several batches' summaries, fold by fold."""
    merged = next(parts)
    for part in parts:
        merged = [total(pair) for pair in zip(merged, part, strict=True)]
    return merged
