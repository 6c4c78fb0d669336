"""Target encoding: each level's effect on the target, shrunk by its count.

This is how every level counts in a network or a kernel, however many there are. A training row gets the value
that the other folds give its level, so its own target never reaches it as an input.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.matrix import FOLDS, Batch, InMemoryRows, Layout
from ridgepole.models.base import Job
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.settings import Ridge

FEW_LEVELS = 64  # up to here a model tells levels apart by itself
LEAST_PENALTY = 3.0  # in rows, for the fit whose residuals are encoded; more columns need more
SHRINKAGE_LIMITS = (0.5, 50)  # in rows; the estimate is noisy, so no level is wholly trusted or wholly ignored


@dataclass(frozen=True)
class TargetEncoding:
    categories: Annotated[Array, "int64 columns"]  # the category behind each new column
    starts: Annotated[
        Array, "int64 columns"
    ]  # where that column's values start: first an unseen level's, then each level's
    values: Annotated[Array, "float64 values"]

    def __call__(self, codes: Array) -> Array:
        return self.values[self.starts + 1 + codes[:, self.categories]]

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        ends = self.starts + 1 + np.array(levels, np.int64)[self.categories]
        return bool((ends <= len(self.values)).all())


def learn_target_encoding(batch: Batch, numbers: Array, layout: Layout, fewest: int) -> tuple[TargetEncoding, Array]:
    """Columns for the categories with at least `fewest` levels, and their values for the training rows.

    A level's effect is measured on what a ridge fit of `numbers` leaves over, in logarithms for a positive
    target. A category with many levels also gives each level's plain mean, and its count.
    """
    columns: list[tuple[int, Array]] = []  # a category, and (FOLDS + 1, levels): without each fold, then with all
    if any(levels >= fewest for levels in layout.levels):
        y = layout.target.additive(batch.y).forward(batch.y)
        y = (y - y.mean()) / (y.std() or 1.0)
        weight = batch.relative_weight()
        few = [category for category, levels in enumerate(layout.levels) if levels <= FEW_LEVELS]
        residuals = {
            many: _residual(replace(batch, y=y), numbers, layout, few if many else [])
            for many in {levels > FEW_LEVELS for levels in layout.levels}
        }
        for category, levels in enumerate(layout.levels):
            if levels < fewest:
                continue
            cell = batch.fold.astype(np.int64) * levels + batch.codes[:, category]

            def sums(values: Array, cell: Array = cell, levels: int = levels) -> Array:
                by_fold = np.bincount(cell, values, (FOLDS + 1) * levels).reshape(-1, levels)
                return by_fold.sum(axis=0) - by_fold

            counts, many = sums(weight), levels > FEW_LEVELS
            for target in (residuals[many], y) if many else (residuals[many],):
                totals = sums(weight * target)
                columns.append((category, totals / (counts + _shrinkage(counts[-1], totals[-1], weight @ target**2))))
            if many:
                columns.append((category, 1 - 1 / np.sqrt(1 + np.maximum(counts, 0))))
    values = [np.append(0.0, table[-1]) for _, table in columns]
    learned = TargetEncoding(
        np.array([category for category, _ in columns], np.int64),
        np.cumsum([0, *map(len, values)])[:-1],
        np.concatenate([np.zeros(0), *values]),
    )
    out_of_fold = np.zeros((len(batch), len(columns)))
    for j, (category, table) in enumerate(columns):
        out_of_fold[:, j] = table[batch.fold, batch.codes[:, category]]
    return learned, out_of_fold


def _residual(batch: Batch, numbers: Array, layout: Layout, categories: list[int]) -> Array:
    zero = np.zeros(numbers.shape[1])
    plain = Layout("none", zero, zero, zero, levels=tuple(layout.levels[c] for c in categories))
    batch = replace(batch, numbers=numbers, codes=batch.codes[:, categories])
    fit = fit_least_squares(
        Ridge(alpha=max(LEAST_PENALTY, len(zero) ** 2 / len(batch))), InMemoryRows(batch, plain), Job(lean=True)
    )
    return batch.y - fit.predictor.predict(batch)


def _shrinkage(counts: Array, totals: Array, squares: float) -> float:
    """Variance within levels over variance between them: the rows of prior that a level's mean is mixed with."""
    seen = counts > 0
    rows, levels = counts.sum(), seen.sum()
    between = (totals[seen] ** 2 / counts[seen]).sum()
    within = max(squares - between, 1e-12) / max(rows - levels, 1)
    return float(np.clip(within * rows / max(between - levels * within, 1e-12), *SHRINKAGE_LIMITS))
