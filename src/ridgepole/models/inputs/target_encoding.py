"""Target encoding: each level's effect on the target, shrunk by its count.

This is how every level counts in a network or a kernel, however many there are. A training row gets
the value that the other folds give its level, so its own target never reaches it as an input. It
does reach the other rows' inputs, so a row that validates a fit is held out of the encoding too.

A "table" here is (FOLDS + 1, levels): each level's value without each fold, and then with all.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import FOLDS, Batch, InMemoryRows, Layout
from ridgepole.features.columns.levels import POOL_ROWS, Levels
from ridgepole.models.base import Job
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.settings import Ridge

FEW_LEVELS = 64  # up to here a model tells levels apart by itself
LEAST_PENALTY = 3.0  # in rows, for the fit whose residuals are encoded; more columns need more
COMMON_ROWS = 200  # of a level, whose values one row then hardly moves
# Shrinkage is in rows. Its estimate is noisy, so no level is wholly trusted or wholly ignored.
SHRINKAGE_LIMITS = (0.5, 50)
TELLING_SHRINKAGE = 3.0  # under this, levels account for over a quarter of what the numbers leave


@dataclass(frozen=True)
class TargetEncoding:
    categories: Annotated[Array, "int64 columns"]  # the category behind each new column
    starts: Annotated[Array, "int64 columns"]  # of that column's values
    values: Annotated[
        Array, "float64 values"
    ]  # for each column: an unseen level's, then each one's

    def __call__(self, batch: Batch) -> Array:
        return self.values.take(self.starts + 1 + batch.places[:, self.categories], mode="clip")


NO_ENCODING = TargetEncoding(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


@dataclass(frozen=True)
class TargetEncoder:
    """Learns the encoding of the categories with at least `fewest` levels.

    A level's effect is measured on what a ridge fit of the numbers leaves over. A category with
    many levels also gives each level's plain mean, and its count.
    """

    batch: Batch  # with scaled numbers, and a standardised target on which effects add
    categories: tuple[Levels, ...]
    fewest: int

    @staticmethod
    def of(batch: Batch, scaled: Array, layout: Layout, fewest: int) -> "TargetEncoder":
        y = layout.target.additive(batch.y).scaled(batch.y).forward(batch.y)
        prepared = replace(batch, numbers=scaled, y=y, weight=batch.relative_weight())
        return TargetEncoder(prepared, layout.categories, fewest)

    def learn(self, held_out: Array | None = None) -> tuple[TargetEncoding, Array]:
        """The encoding, and the rows' out-of-fold values. No `held_out` target reaches either."""
        batch = self.batch
        if held_out is not None:
            batch = replace(batch, weight=batch.weight * ~held_out)
        residuals: dict[bool, Array] = {}
        columns: list[tuple[int, Array]] = []  # a category, and a table of it
        for category, levels in enumerate(self.categories):
            if len(levels.labels) < self.fewest:
                continue
            many = len(levels.labels) > FEW_LEVELS
            if many not in residuals:
                residuals[many] = self._residuals(batch, many)
            tables = _tables(batch, batch.places[:, category], levels, residuals[many])
            columns += [(category, table) for table in tables]

        values = [np.append(0.0, table[-1]) for _, table in columns]
        encoding = TargetEncoding(
            categories=np.array([category for category, _ in columns], np.int64),
            starts=np.cumsum([0, *map(len, values)])[:-1],
            values=np.concatenate(values),
        )
        out_of_fold = [table[batch.fold, batch.places[:, category]] for category, table in columns]
        return encoding, np.column_stack(out_of_fold)

    def _residuals(self, batch: Batch, for_many_levels: bool) -> Array:
        """What a line leaves. For a large category, the small ones' effects are taken out too."""
        small = [
            category
            for category, levels in enumerate(self.categories)
            if for_many_levels and len(levels.labels) <= FEW_LEVELS
        ]
        batch = replace(batch, codes=batch.codes[:, small])
        zeros = np.zeros(batch.numbers.shape[1])
        sizes = tuple(self.categories[category].size for category in small)
        rows = InMemoryRows(batch, Layout(zeros, zeros, zeros, levels=sizes))
        ridge = Ridge(alpha=max(LEAST_PENALTY, len(zeros) ** 2 / len(batch)))
        return batch.y - fit_least_squares(ridge, rows, Job(lean=True)).predictor.predict(batch)


def _tables(batch: Batch, places: Array, levels: Levels, residuals: Array) -> list[Array]:
    """One category's tables. `places` are the rows' levels in it."""
    weight = batch.weight
    assert weight is not None
    count = len(levels.labels)
    cell = batch.fold.astype(np.int64) * count + places
    level_weights = _without_each_fold(cell, weight, count)

    def shrunk_means(values: Array) -> tuple[Array, float]:
        totals = _without_each_fold(cell, weight * values, count)
        shrinkage = _shrinkage(level_weights[-1], totals[-1], weight @ values**2)
        return totals / (level_weights + shrinkage), shrinkage

    effects, shrinkage = shrunk_means(residuals)
    tables = [effects]
    if count > FEW_LEVELS:
        tables.append(shrunk_means(batch.y)[0])
    if levels.pool:
        rows = _without_each_fold(cell, weight > 0, count)
        rare = (rows > 0) & levels.pooled(np.arange(count), rows)
        _keep_signs_only(tables, rare, matters=shrinkage < TELLING_SHRINKAGE)
    if count > FEW_LEVELS:
        tables.append(1 - 1 / np.sqrt(1 + np.maximum(level_weights, 0) / (weight.mean() or 1)))
    # Out of fold, a common level's values would only gain a jitter. That would pass for the
    # column's spread if most rows had that level.
    common = levels.counts >= COMMON_ROWS
    return [np.where(common, table[-1], table) for table in tables]


def _keep_signs_only(tables: list[Array], rare: Array, matters: bool) -> None:
    """Gives each rare level the mean of all those whose effect has its sign.

    Its own values would give back its targets, and that one bit is most of what it has to tell.
    Where the category hardly matters, it does not get even that.
    """
    for side in (rare & (tables[0] > 0), rare & (tables[0] <= 0)):
        shared = matters and side[-1].sum() >= POOL_ROWS
        for table in tables:
            table[side] = table[-1, side[-1]].mean() if shared else 0


def _without_each_fold(cell: Array, values: Array, levels: int) -> Array:
    """A table of the sums of these values. `cell` is each row's fold and level, as one number."""
    by_fold = np.bincount(cell, values, (FOLDS + 1) * levels).reshape(-1, levels)
    return by_fold.sum(axis=0) - by_fold


def _shrinkage(counts: Array, totals: Array, squares: float) -> float:
    """The variance within levels over that between them: the rows of prior that a mean gets."""
    seen = counts > 0
    rows = counts.sum()
    levels = seen.sum()
    between = (totals[seen] ** 2 / counts[seen]).sum()
    within = max(squares - between, 1e-12) / max(rows - levels, 1)
    ratio = within * rows / max(between - levels * within, 1e-12)
    return float(np.clip(ratio, *SHRINKAGE_LIMITS))
