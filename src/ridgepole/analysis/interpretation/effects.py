"""Which columns a model relies on, and how its prediction moves along each, at a fixed cost for any table."""

from dataclasses import dataclass

import numpy as np

from ridgepole.analysis.interpretation.probing import as_dates, is_additive, level_name, mixed, taken, varied
from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw
from ridgepole.pipeline.fitted import Pipeline

PREDICTIONS = 5000  # for all the importances together; an additive model affords eight times as many
CELLS = 12_000_000  # and the cells in those rows
CURVE_ROWS, CURVE_POINTS, CURVE_LEVELS = 12, 13, 8


@dataclass(frozen=True)
class Effect:
    """The mean prediction of some rows with one column set to each of `values`: its partial dependence."""

    column: str
    kind: str  # number, date or text
    values: Array
    predicted: Array
    others: int = 0  # rarer levels that are not among `values`


def importances(pipeline: Pipeline, raw: Raw, threads: int = 1) -> dict[str, float]:
    """How far a prediction moves, on average, when a column's value is another row's; largest first."""
    names = list(pipeline.schema.kinds)
    if not names:
        return {}
    budget = min(PREDICTIONS * (8 if is_additive(pipeline) else 1), CELLS // len(names))
    count, random = max(min(budget // len(names), 2000), 4), np.random.default_rng(0)
    picked = np.resize(random.permutation(len(raw)), count)
    # Each row is lent a value by the next in a random order, so both sides are the same rows.
    rows, lenders = taken(raw, picked), taken(raw, np.roll(picked, 1))
    before, moves = pipeline.predict(rows, threads), []
    for block in np.array_split(np.arange(len(names)), -(-len(names) * count // 4096)):
        again, swap = np.tile(np.arange(count), len(block)), block.repeat(count)[:, None] == range(len(names))
        after = pipeline.predict(mixed(rows[again], lenders[again], swap), threads)
        moves += abs(after.reshape(-1, count) - before).mean(axis=1).tolist()
    return dict(sorted(zip(names, moves, strict=True), key=lambda item: -item[1]))


def effect(pipeline: Pipeline, raw: Raw, rows: Raw, column: str, threads: int = 1) -> Effect:
    """On `rows`: along the middle 96% of a number's values in `raw`, or over the commonest levels."""
    encoder = pipeline.encoder
    j, kind = list(pipeline.schema.kinds).index(column), pipeline.schema.kinds[column]
    if kind == "text":
        labels = encoder.labels[column]
        found = varied(pipeline, rows, j, labels[:CURVE_LEVELS], threads).mean(axis=1)
        order, names = np.argsort(-found, kind="stable"), np.array([*map(level_name, labels[: len(found)])])
        return Effect(column, kind, names[order], found[order], len(labels) - len(found))
    known = np.append(raw.numbers[~np.isnan(raw.numbers[:, j]), j], encoder.imputer.median[j])
    values = np.unique(known)
    if len(values) > CURVE_POINTS:
        low, high = np.quantile(known, [0.02, 0.98])
        low, high = (low, high) if low < high else (values[0], values[-1])
        values = np.linspace(low, high, CURVE_POINTS)
        values = np.unique(values if (known % 1).any() else values.round())
    found = varied(pipeline, rows, j, values, threads).mean(axis=1)
    return Effect(column, kind, as_dates(values) if kind == "date" else values, found)
