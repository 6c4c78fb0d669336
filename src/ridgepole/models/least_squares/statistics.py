"""Everything that least squares needs to know about some rows, in a form that merges.

With Z = √weight · [terms, y], a Gram holds ZᵀZ and an RFactor holds any R with RᵀR = ZᵀZ. A Gram takes one fast pass
but squares the condition number. An RFactor comes from QR, keeps it, and is the smaller when rows are few.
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
BLOCK_CELLS = 120_000  # stays in the cache
BLOCK_ROWS = 1024  # however wide: BLAS needs a long product to reach its speed
TURN_CELLS = 1_000_000  # one thread's turn


@dataclass(frozen=True)
class Gram:
    matrix: Array
    sums: Any = None  # with E the rows' wide levels: EᵀZ
    pairs: Any = None  # and the sparse EᵀE

    def __add__(self, other: "Gram") -> "Gram":
        if self.sums is None:
            return Gram(self.matrix + other.matrix)
        return Gram(self.matrix + other.matrix, self.sums + other.sums, self.pairs + other.pairs)

    def up_to(self, size: int) -> "Gram":
        """The first `size` terms, and y."""
        if size == len(self.matrix) - 1:
            return self
        keep = np.r_[:size, -1]
        return Gram(self.matrix[np.ix_(keep, keep)])

    def with_ridge(self, penalty: Array) -> "Gram":
        return Gram(self.matrix + np.diag(np.append(penalty, 0)))

    def sums_of_squares(self) -> Array:
        return self.matrix.diagonal()

    def centred(self) -> tuple[Array, "Gram"]:
        """Each column's mean, and the summary of the columns less their means."""
        mean = self.matrix[0] / self.matrix[0, 0]
        return mean, Gram(self.matrix - mean[:, None] * self.matrix[0])

    def noise(self) -> float:
        """The share of a sum of squares that is lost in rounding."""
        return 16 * EPS * max(len(self.matrix), 16)

    def spectrum(self, terms: Array, scale: Array) -> tuple[Array, Array, Array]:
        """For X = these terms / scale: XᵀX's eigenvalues, its eigenvectors V, and VᵀXᵀy."""
        values, vectors = np.linalg.eigh(self.matrix[terms][:, terms] / scale / scale[:, None])
        return values, vectors, (self.matrix[terms, -1] / scale) @ vectors

    def squares(self, combinations: Array) -> Array:
        """‖Zv‖² for each column v."""
        return (combinations * (self.matrix @ combinations)).sum(axis=0)


@dataclass(frozen=True)
class RFactor:
    matrix: Array

    def __add__(self, other: "RFactor") -> "RFactor":
        return RFactor.of(np.vstack([self.matrix, other.matrix]))

    @staticmethod
    def of(rows: Array) -> "RFactor":
        return RFactor(np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > rows.shape[1] else rows.copy())

    def up_to(self, size: int) -> "RFactor":
        return RFactor(self.matrix[:, np.r_[:size, -1]])

    def with_ridge(self, penalty: Array) -> "RFactor":
        return RFactor(np.vstack([self.matrix, np.diag(np.sqrt(np.append(penalty, 0)))]))

    def sums_of_squares(self) -> Array:
        return (self.matrix**2).sum(axis=0)

    def centred(self) -> tuple[Array, "RFactor"]:
        ones = self.matrix[:, 0]
        mean = ones @ self.matrix / (ones @ ones)
        return mean, RFactor(self.matrix - ones[:, None] * mean)

    def noise(self) -> float:
        return (8 * EPS * max(self.matrix.shape[1], 16)) ** 2

    def spectrum(self, terms: Array, scale: Array) -> tuple[Array, Array, Array]:
        vectors, roots, left = np.linalg.svd((self.matrix[:, terms] / scale).T, full_matrices=False)
        return roots**2, vectors, roots * (left @ self.matrix[:, -1])

    def squares(self, combinations: Array) -> Array:
        return ((self.matrix @ combinations) ** 2).sum(axis=0)


SufficientStatistics = Gram | RFactor


def total(summaries: Any) -> Any:
    """The merge of some summaries, any of which may be None for no rows."""
    present = (statistics for statistics in summaries if statistics is not None)
    return reduce(add, present, next(present, None))


def blocks(basis: Basis, offset: float, batch: Batch, start: Array | None = None) -> Iterator[tuple[Batch, Array]]:
    """Some rows at a time, with their Z, in which y is less `offset` and the fit of `start`. Z's memory is reused."""
    width = basis.size() + 1
    height = max(BLOCK_CELLS // width, BLOCK_ROWS)
    buffer = np.empty((min(height, len(batch)), width), order="F" if by_column(batch.numbers) else "C")
    for some in slices(len(batch), height):
        rows = batch if len(batch) <= height else batch[some]
        z = basis.expand(rows.numbers, rows.codes, buffer[: len(rows)])
        np.subtract(rows.y, offset, out=z[:, -1])
        if start is not None:
            z[:, -1] = z @ np.append(-start, 1)
        if rows.weight is not None:
            z *= np.sqrt(rows.weight)[:, None]
        yield rows, z


def rows_in_a_turn(terms: int) -> int:
    return max(TURN_CELLS // terms, 16 * terms)  # so that merging a summary costs far less than making it


@dataclass(frozen=True)
class Summariser:
    """A batch → one summary for each fold."""

    basis: Basis
    offset: float
    folds: int
    by_qr: bool
    threads: int = 1
    start: Array | None = None

    def __call__(self, batch: Batch) -> list[Any]:
        turns = slices(len(batch), rows_in_a_turn(self.basis.size()))
        return merge_folds(Workers(self.threads).map(lambda some: self._by_fold(batch[some]), turns))

    def _by_fold(self, batch: Batch) -> list[Any]:
        if self.folds == 1:
            return [self._summary(batch)]
        fold = batch.fold % self.folds
        ends = np.cumsum([0, *np.bincount(fold, minlength=self.folds)])
        batch = Batch(batch.numbers, batch.codes, batch.y, batch.weight)[np.argsort(fold, kind="stable")]
        return [self._summary(batch[start:stop]) for start, stop in pairwise(ends)]

    def _summary(self, batch: Batch) -> SufficientStatistics | None:
        if not len(batch):
            return None
        if self.by_qr:
            return total(RFactor.of(z) for _, z in blocks(self.basis, self.offset, batch, self.start))
        if not (self.basis.wide and self.basis.degree):
            return total(Gram(z.T @ z) for _, z in blocks(self.basis, self.offset, batch, self.start))
        z = np.vstack([z.copy() for _, z in blocks(self.basis, self.offset, batch)])
        levels = self.basis.wide_levels(batch).multiply(z[:, :1]).tocsr()
        return Gram(z.T @ z, levels.T @ z, (levels.T @ levels).tocsr())


def merge_folds(parts: Iterator[list[Any]]) -> list[Any]:
    return reduce(lambda a, b: [total(pair) for pair in zip(a, b, strict=True)], parts)
