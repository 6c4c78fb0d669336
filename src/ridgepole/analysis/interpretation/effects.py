"""Which columns a model relies on, and how its prediction moves along each.

Both are measured on samples, so they cost the same for a table of any size.
"""

import math
from dataclasses import dataclass

import numpy as np

from ridgepole.analysis.interpretation.probing import (
    as_dates,
    is_additive,
    predict_along,
    swap_cells,
    take_rows,
)
from ridgepole.arrays import Array
from ridgepole.features.columns.levels import BLANK
from ridgepole.features.columns.schema import Raw
from ridgepole.pipeline.fitted import Pipeline

# What all the importances together may cost. An additive model's predictions are cheaper.
PREDICTIONS = 5000
ADDITIVE_PREDICTIONS = 40_000
CELLS = 12_000_000
BATCH_ROWS = 4096

CURVE_ROWS = 12  # that a curve is averaged over
CURVE_POINTS = 13
CURVE_LEVELS = 8


@dataclass(frozen=True)
class Effect:
    """A partial dependence: some rows' mean prediction with one column set to each of `values`."""

    column: str
    kind: str  # number, date or text
    values: Array
    predicted: Array
    others: int = 0  # rarer levels that are not among `values`


def importances(pipeline: Pipeline, raw: Raw, threads: int = 1) -> dict[str, float]:
    """Each column's permutation importance, the largest first.

    That is how far a prediction moves, on average, when the column's value is another row's.
    """
    names = list(pipeline.schema.kinds)
    if not names:
        return {}
    count = _rows_to_permute(pipeline)
    picked = np.resize(np.random.default_rng(0).permutation(len(raw)), count)
    rows = take_rows(raw, picked)
    # Each row is lent a value by its neighbour in a random order, so both sides are the same rows.
    lenders = take_rows(raw, np.roll(picked, 1))
    before = pipeline.predict(rows, threads)

    moves = []
    columns = np.arange(len(names))
    for batch in np.array_split(columns, math.ceil(len(names) * count / BATCH_ROWS)):
        copies = np.tile(np.arange(count), len(batch))
        swap = batch.repeat(count)[:, None] == columns
        after = pipeline.predict(swap_cells(rows[copies], lenders[copies], swap), threads)
        moves += abs(after.reshape(-1, count) - before).mean(axis=1).tolist()
    return dict(sorted(zip(names, moves, strict=True), key=lambda item: -item[1]))


def _rows_to_permute(pipeline: Pipeline, fewest: int = 4, most: int = 2000) -> int:
    columns = len(pipeline.schema.kinds)
    predictions = ADDITIVE_PREDICTIONS if is_additive(pipeline) else PREDICTIONS
    affordable = min(predictions, CELLS // columns) // columns
    return max(min(affordable, most), fewest)


def effect(pipeline: Pipeline, raw: Raw, rows: Raw, column: str, threads: int = 1) -> Effect:
    """The effect of a column on `rows`, along its values in `raw` or over its commonest levels."""
    place = list(pipeline.schema.kinds).index(column)
    kind = pipeline.schema.kinds[column]
    if kind == "text":
        labels = pipeline.encoder.labels[column]
        commonest = labels[:CURVE_LEVELS]
        predicted = predict_along(pipeline, rows, place, commonest, threads).mean(axis=1)
        order = np.argsort(-predicted, kind="stable")
        names = np.array([label or BLANK for label in commonest])
        return Effect(column, kind, names[order], predicted[order], len(labels) - len(commonest))

    numbers = raw.numbers[:, place]
    # With the training median, a column of gaps still has one value.
    values = _grid(np.append(numbers[~np.isnan(numbers)], pipeline.encoder.imputer.median[place]))
    predicted = predict_along(pipeline, rows, place, values, threads).mean(axis=1)
    return Effect(column, kind, as_dates(values) if kind == "date" else values, predicted)


def _grid(numbers: Array) -> Array:
    """Each distinct number if they are few, or else even steps through the middle 96% of them."""
    distinct = np.unique(numbers)
    if len(distinct) <= CURVE_POINTS:
        return distinct
    low, high = np.quantile(numbers, [0.02, 0.98])
    if low >= high:
        low, high = distinct[[0, -1]]
    steps = np.linspace(low, high, CURVE_POINTS)
    has_fractions = (numbers % 1).any()
    return np.unique(steps if has_fractions else steps.round())
