"""Target encoding: each level's effect on the target, shrunk by its count.

This is how every level counts in a network or a kernel, however many there are. A training row gets the value
that the other folds give its level, so its own target never reaches it as an input. It does reach the
other rows' inputs, so a row that validates a fit must be held out of the encoding too.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import FOLDS, Batch, InMemoryRows, Layout
from ridgepole.features.columns.levels import POOL_ROWS, Levels
from ridgepole.models.base import Job
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.settings import Ridge

FEW_LEVELS = 64  # up to here a model tells levels apart by itself
TELLING_SHRINKAGE = 3.0  # under this, levels account for over a quarter of what the numbers leave
LEAST_PENALTY = 3.0  # in rows, for the fit whose residuals are encoded; more columns need more
COMMON_ROWS = 200
SHRINKAGE_LIMITS = (
    0.5,
    50,
)  # in rows; the estimate is noisy, so no level is wholly trusted or wholly ignored


@dataclass(frozen=True)
class TargetEncoding:
    categories: Annotated[Array, "int64 columns"]  # the category behind each new column
    starts: Annotated[
        Array, "int64 columns"
    ]  # where that column's values start: first an unseen level's, then each level's
    values: Annotated[Array, "float64 values"]

    def __call__(self, batch: Batch) -> Array:
        return self.values.take(self.starts + 1 + batch.places[:, self.categories], mode="clip")


NO_ENCODING = TargetEncoding(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


@dataclass(frozen=True)
class TargetEncoder:
    """Learns the encoding of the categories with at least `fewest` levels.

    A level's effect is measured on what a ridge fit of the numbers leaves over. A category with many levels also
    gives each level's plain mean, and its count.
    """

    batch: Batch  # with scaled numbers, and a standardised target on which effects add
    categories: tuple[Levels, ...]
    fewest: int

    @staticmethod
    def of(batch: Batch, scaled: Array, layout: Layout, fewest: int) -> "TargetEncoder":
        y = layout.target.additive(batch.y).scaled(batch.y).forward(batch.y)
        return TargetEncoder(
            replace(batch, numbers=scaled, y=y, weight=batch.relative_weight()),
            layout.categories,
            fewest,
        )

    def learn(self, held_out: Array | None = None) -> tuple[TargetEncoding, Array]:
        """The encoding, and its out-of-fold values for the rows. No `held_out` row's target reaches either."""
        batch = (
            self.batch
            if held_out is None
            else replace(self.batch, weight=self.batch.weight * ~held_out)
        )
        weight: Any = batch.weight
        wanted = {
            j: len(levels.labels)
            for j, levels in enumerate(self.categories)
            if len(levels.labels) >= self.fewest
        }
        residuals = {
            many: self._residual(batch, many) for many in {n > FEW_LEVELS for n in wanted.values()}
        }
        columns: list[
            tuple[int, Array]
        ] = []  # a category, and (FOLDS + 1, levels): without each fold, then with all
        for category, levels in wanted.items():
            cell = batch.fold.astype(np.int64) * levels + batch.places[:, category]
            counts, many, tables = _without_each_fold(cell, weight, levels), levels > FEW_LEVELS, []
            shrinkages = []
            for target in (residuals[many], batch.y) if many else (residuals[many],):
                totals = _without_each_fold(cell, weight * target, levels)
                shrinkages.append(_shrinkage(counts[-1], totals[-1], weight @ target**2))
                tables.append(totals / (counts + shrinkages[-1]))
            if self.categories[category].pool:
                rows = _without_each_fold(cell, weight > 0, levels)
                rare = (rows > 0) & self.categories[category].pooled(np.arange(levels), rows)
                _keep_signs_only(tables, rare, matters=shrinkages[0] < TELLING_SHRINKAGE)
            if many:
                tables.append(1 - 1 / np.sqrt(1 + np.maximum(counts, 0) / (weight.mean() or 1)))
            # One row hardly moves a common level's values. Out of fold they would only gain a jitter, which
            # would pass for the column's spread if most rows had that level.
            common = self.categories[category].counts >= COMMON_ROWS
            columns += [(category, np.where(common, table[-1], table)) for table in tables]
        values = [np.append(0.0, table[-1]) for _, table in columns]
        categories = np.array([category for category, _ in columns], np.int64)
        encoding = TargetEncoding(
            categories, np.cumsum([0, *map(len, values)])[:-1], np.concatenate(values)
        )
        return encoding, np.column_stack(
            [table[batch.fold, batch.places[:, category]] for category, table in columns]
        )

    def _residual(self, batch: Batch, many: bool) -> Array:
        """For a category with `many` levels, the small categories' effects are taken out too."""
        few = [
            category
            for category, levels in enumerate(self.categories)
            if many and len(levels.labels) <= FEW_LEVELS
        ]
        zero, batch = np.zeros(batch.numbers.shape[1]), replace(batch, codes=batch.codes[:, few])
        rows = InMemoryRows(
            batch, Layout(zero, zero, zero, levels=tuple(self.categories[c].size for c in few))
        )
        fit = fit_least_squares(
            Ridge(alpha=max(LEAST_PENALTY, len(zero) ** 2 / len(batch))), rows, Job(lean=True)
        )
        return batch.y - fit.predictor.predict(batch)


def _keep_signs_only(tables: list[Array], rare: Array, matters: bool) -> None:
    """A rare level's own values would give back its targets. It takes the mean of all those whose effect has its sign.

    That one bit is most of what it has to tell. Where the category hardly matters, it does not get even that.
    """
    for side in (rare & (tables[0] > 0), rare & (tables[0] <= 0)):
        for table in tables:
            table[side] = (
                table[-1, side[-1]].mean() if matters and side[-1].sum() >= POOL_ROWS else 0
            )


def _without_each_fold(cell: Array, values: Array, levels: int) -> Array:
    by_fold = np.bincount(cell, values, (FOLDS + 1) * levels).reshape(-1, levels)
    return by_fold.sum(axis=0) - by_fold


def _shrinkage(counts: Array, totals: Array, squares: float) -> float:
    """Variance within levels over variance between them: the rows of prior that a level's mean is mixed with."""
    seen = counts > 0
    rows, levels = counts.sum(), seen.sum()
    between = (totals[seen] ** 2 / counts[seen]).sum()
    within = max(squares - between, 1e-12) / max(rows - levels, 1)
    return float(np.clip(within * rows / max(between - levels * within, 1e-12), *SHRINKAGE_LIMITS))
