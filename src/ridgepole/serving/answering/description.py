"""What a model says of its own columns, for the page and the schema.

A model holds no rows. So its columns are ranked on made-up ones, drawn from the quantiles and counts that it does hold.
"""

from datetime import date
from statistics import NormalDist
from typing import Any

import numpy as np

from ridgepole.analysis.interpretation.effects import importances
from ridgepole.analysis.interpretation.probing import as_dates
from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw, Text
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.ranges.variance import COLUMN_KNOTS
from ridgepole.settings import LEVEL
from ridgepole.valuation.comparables.sales import Sales

ROWS = 500
FEW_VALUES = 12  # a count or a grade with no more is shown whole
SHARES = (1e-4, *COLUMN_KNOTS[:2], 0.5, *COLUMN_KNOTS[2:], 1 - 1e-4)  # the ends, the intervals' knots and the median
LEAST_SPREAD = 0.02  # of the range, for a column whose terciles are one value
# Where no knots are known, how far they lie from the median towards the ends. A median that is itself an end is a
# value that most rows have, as 0 is for the area of a pool.
REACH, REACH_FROM_AN_END = (1, 0.1, 0.1, 1), (0.6, 0, 0, 0.6)


def describe(pipeline: Pipeline, sales: Sales | None) -> dict[str, Any]:
    """Plain values. The columns come with the most important first."""
    schema, training, quantiles = pipeline.schema, pipeline.training, _quantiles(pipeline)
    moves = importances(pipeline, _made_up(pipeline, quantiles))
    columns = {name: _measure(pipeline, j, own) for j, (name, own) in enumerate(zip(schema.kinds, quantiles.T))}  # noqa: B905
    for name, labels in pipeline.encoder.labels.items():
        kind = "category" if name in schema.categories else "text"
        columns[name] = {"kind": kind, "typical": labels[0] or None, "levels": [label for label in labels if label]}
    test = training.outcome and training.outcome.test
    return {
        "target": schema.target,
        "model": training.model.name,
        "rows": training.rows,
        "level": LEVEL,
        "test": test and {name: getattr(test, name) for name in ("rows", "mae", "median_percent_error", "coverage")},
        "clock": list(schema.clock) if pipeline.knows_sale_date else [],
        "as_of": _latest(pipeline),
        "comparables": None if sales is None else _about(sales),
        "columns": [
            {"name": name, **columns[name], "optional": name in schema.free, "importance": move}
            for name, move in moves.items()
        ],
    }


def _about(sales: Sales) -> dict[str, Any]:
    """`as_of` is the last sale's day, if the sales have dates and the model reads none of them."""
    roles = sales.rows.roles
    return {
        "rows": len(sales),
        "labels": list(roles.address or roles.identifiers[:1]),
        "as_of": str(as_dates(sales.rows.days[-1]))[:10] if sales.dated_apart else None,
    }


def _quantiles(pipeline: Pipeline) -> Array:
    """(SHARES, numbers and dates)."""
    encoder, count = pipeline.encoder, len(pipeline.schema.numbers)
    median = encoder.imputer.median
    low, high = (np.where(np.isnan(end), median, end) for end in encoder.usual.ends[:, : len(median)])
    reach = np.where((median == low) | (median == high), np.c_[[*REACH_FROM_AN_END]], np.c_[[*REACH]])
    knots = median + reach * (np.array([low, low, high, high]) - median)
    whole = (low % 1 == 0) & (high % 1 == 0) & (median % 0.5 == 0)
    if pipeline.intervals:
        features = pipeline.intervals.features
        own = features.columns < count  # the other features are not in the table's own units
        knots[:, features.columns[own]] = features.column_knots[:, own]
        whole[features.columns[own]] &= ~(features.column_knots[:, own] % 1).any(axis=0)
    first, lower, upper, last = np.clip(knots, low, high)
    found = np.sort([low, first, lower, median, upper, last, high], axis=0)
    return np.where(whole, found.round(), found)


def _is_whole(quantiles: Array) -> bool:
    return not (quantiles % 1).any()


def _made_up(pipeline: Pipeline, quantiles: Array) -> Raw:
    random, encoder = np.random.default_rng(0), pipeline.encoder
    shares, numbers = (np.arange(ROWS) + 0.5) / ROWS, np.empty((ROWS, quantiles.shape[1]))
    scores, known = (np.array([NormalDist().inv_cdf(share) for share in own]) for own in (shares, SHARES))
    for j, own in enumerate(quantiles.T):
        # Johnson's S_U transform, on which even a long tail is nearly normal, so that a line joins its quantiles.
        low, _, lower, median, upper, _, high = own
        spread = upper - lower or LEAST_SPREAD * (high - low) or 1
        normal = np.interp(random.permutation(scores), known, np.arcsinh((own - median) / spread))
        values = median + spread * np.sinh(normal)
        numbers[:, j] = values.round() if _is_whole(own) else values
    counts = {name: levels.counts for name, levels in zip(pipeline.schema.categories, encoder.levels, strict=False)}
    texts = []
    for name, labels in encoder.labels.items():
        ends = np.cumsum(counts.get(name, np.ones(len(labels))))
        texts.append(Text(labels, ends.searchsorted(random.permutation(shares) * ends[-1])))
    return Raw(numbers, tuple(texts))


def _measure(pipeline: Pipeline, j: int, quantiles: Array) -> dict[str, Any]:
    """A number's or a date's typical value, its range in training, and the stretch that nearly all rows are in."""
    imputer, first, last = pipeline.encoder.imputer, quantiles[1], quantiles[-2]
    low, high = np.nan_to_num([imputer.low[j], imputer.high[j]])
    is_short = first == last or (_is_whole(quantiles) and high - low <= FEW_VALUES)
    values = np.array([imputer.median[j], low, high, *((low, high) if is_short else (first, last))])
    if j >= len(pipeline.schema.numbers):
        unit = "D" if _is_whole(quantiles) else "s"
        kind, shown = "date", as_dates(values).astype(f"datetime64[{unit}]").astype(str).tolist()
    else:  # 12 digits hide the rounding of a median that lies between two values
        kind, shown = "number", [float(f"{value:.12g}") for value in values]
    return {"kind": kind, "typical": shown[0], "range": shown[1:3], "span": shown[3:], "whole": _is_whole(quantiles)}


def _latest(pipeline: Pipeline) -> str | None:
    """The day of the last sale, as nearly as the model knows it."""
    if not pipeline.knows_sale_date:
        return None
    schema, imputer = pipeline.schema, pipeline.encoder.imputer
    first, *finer = schema.clock_places
    if schema.clock[0] in schema.dates:
        return str(as_dates(imputer.high[first]))[:10]
    year, month, day = [int(imputer.high[first]), *(int(imputer.median[j]) for j in finer), 1, 1][:3]
    return date(min(max(year, 1), 9999), min(max(month, 1), 12), min(max(day, 1), 28)).isoformat()
