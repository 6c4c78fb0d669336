"""Pairs of categories. A cell is one level of each, such as block 12 of one street."""

from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch, Layout
from ridgepole.settings import FEWEST_ROWS_HELD

LARGE = 10  # levels, from which a category is tried in pairs
MOST_TRIED = 8  # categories, the largest
MOST_PAIRS = 5  # that are kept, the strongest
ROWS = 100_000  # that pairs are judged on
NESTED = 1.1  # cells for each level, up to which one category lies within the other
SIGNIFICANT = 4.0  # standard deviations by which cells must differ more than chance makes them


@dataclass(frozen=True)
class Pair:
    categories: tuple[int, int]
    cells: Annotated[Array, "int64 cells"]  # those of three rows or more, sorted

    @staticmethod
    def of(batch: Batch, categories: tuple[int, int]) -> "Pair":
        places = batch.places[_independent_rows(batch)]
        cells, rows = np.unique(_cells(places, categories), return_counts=True)
        return Pair(categories, cells[rows >= FEWEST_ROWS_HELD])

    def places(self, batch: Batch) -> Array:
        """Each row's place among the cells, or -1."""
        cell = _cells(batch.places, self.categories)
        nearest = np.minimum(self.cells.searchsorted(cell), len(self.cells) - 1)
        return np.where(self.cells[nearest] == cell, nearest, -1)


def find_pairs(batch: Batch, layout: Layout, residuals: Array) -> tuple[tuple[int, int], ...]:
    """The pairs whose cells differ in what the categories, each by itself, leave unexplained."""
    sizes = [len(levels.labels) for levels in layout.categories]
    largest_first = sorted(range(len(sizes)), key=lambda category: -sizes[category])
    tried = sorted(category for category in largest_first[:MOST_TRIED] if sizes[category] >= LARGE)

    rows = _independent_rows(batch)
    rows = rows[evenly(len(rows), ROWS)]
    places = batch.places[rows]
    ranks = residuals[rows].argsort().argsort() - (len(rows) - 1) / 2
    levels = {category: len(np.unique(places[:, category])) for category in tried}

    strengths = {
        (first, second): _strength(
            _cells(places, (first, second)), ranks, max(levels[first], levels[second])
        )
        for first, second in combinations(tried, 2)
    }
    strongest = sorted(strengths, key=strengths.__getitem__, reverse=True)[:MOST_PAIRS]
    return tuple(pair for pair in strongest if strengths[pair] > SIGNIFICANT)


def _strength(cells: Array, ranks: Array, levels: int) -> float:
    """How alike the centred ranks within each cell are, in standard deviations of chance.

    `levels` is the size of the larger category. A pair with hardly more cells adds nothing to it.
    """
    _, cell, rows = np.unique(cells, return_inverse=True, return_counts=True)
    kept = rows >= FEWEST_ROWS_HELD
    if not kept.any() or len(rows) <= NESTED * levels:
        return -np.inf
    cross_products = np.bincount(cell, ranks) ** 2 - np.bincount(cell, ranks**2)
    by_chance = np.sqrt(2 * (1 - 1 / rows[kept]).sum())
    return float((cross_products / rows)[kept].sum() / ranks.var() / by_chance)


def _independent_rows(batch: Batch) -> Array:
    """One row of each group. A group's rows are alike, whatever a pair says."""
    if batch.group is None:
        return np.arange(len(batch))
    return np.unique(batch.group, return_index=True)[1]


def _cells(places: Array, categories: tuple[int, int]) -> Array:
    """One number for each row's two levels. Each counts from 1, so that an unseen level is 0."""
    first, second = categories
    return places[:, first] * np.int64(2**31) + places[:, second] + (2**31 + 1)
