"""What a model says of its own columns, for the page and the schema.

A model holds no rows. So its columns are ranked on made-up ones, drawn from the quantiles and
counts that it does hold.
"""

from statistics import NormalDist
from typing import Any

import numpy as np

from ridgepole.analysis.interpretation.effects import importances
from ridgepole.analysis.interpretation.probing import as_dates
from ridgepole.arrays import Array
from ridgepole.features.columns.clock import as_days
from ridgepole.features.columns.schema import Raw, Text
from ridgepole.features.encoders.points import Points
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.ranges.variance import COLUMN_KNOTS
from ridgepole.settings import LEVEL
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.market.index import training_span

ROWS = 500
FEW_VALUES = 12  # a count or a grade with no more is shown whole
# The quantiles that a model knows of each number: its ends, the intervals' knots and the median.
SHARES = (1e-4, *COLUMN_KNOTS[:2], 0.5, *COLUMN_KNOTS[2:], 1 - 1e-4)
LEAST_SPREAD = 0.02  # of the range, for a column whose terciles are one value
# Where no knots are known, how far they are taken to lie from the median towards the ends.
KNOTS = (1, 0.1, 0.1, 1)
# A median that is itself an end is a value that most rows have, as 0 is for the area of a pool.
KNOTS_FROM_AN_END = (0.6, 0, 0, 0.6)
TEST_FIGURES = ("rows", "mae", "median_percent_error", "coverage")


def describe(pipeline: Pipeline, sales: Sales | None) -> dict[str, Any]:
    """The model and its columns as plain values, with the most important column first."""
    schema = pipeline.schema
    training = pipeline.training
    quantiles = _quantiles(pipeline)
    importance = importances(pipeline, _made_up_rows(pipeline, quantiles))
    columns = _columns(pipeline.encoder, quantiles)
    test = training.outcome and training.outcome.test
    return {
        "target": schema.target,
        "model": training.model.name,
        "rows": training.rows,
        "level": LEVEL,
        "test": test and {name: getattr(test, name) for name in TEST_FIGURES},
        "roles": schema.roles.to_dict(),
        **_time_of_sale(pipeline),
        "comparables": None if sales is None else _about(sales),
        "columns": [
            {"name": name, **columns[name], "optional": name in schema.free, "importance": move}
            for name, move in importance.items()
        ],
    }


def _time_of_sale(pipeline: Pipeline) -> dict[str, Any]:
    """The columns that a valuation date stands for, and the days of the first and the last sale."""
    span = training_span(pipeline) if pipeline.knows_sale_date else None
    if span is None:
        return {"clock": [], "since": None, "as_of": None}
    first, last = as_days(np.array(span)).astype(str).tolist()
    return {"clock": list(pipeline.schema.clock), "since": first, "as_of": last}


def _about(sales: Sales) -> dict[str, Any]:
    """`as_of` is the last sale's day, if the sales have dates and the model reads none of them."""
    roles = sales.rows.roles
    return {
        "rows": len(sales),
        "labels": list(roles.address or roles.identifiers[:1]),
        "as_of": str(as_days(sales.rows.days[-1])) if sales.dated_apart else None,
    }


def _columns(encoder: Encoder, quantiles: Array) -> dict[str, dict[str, Any]]:
    """Each column's kind, its typical value, and its range or its levels."""
    schema = encoder.schema
    columns = {
        name: _number_or_date(encoder, place, quantiles[:, place])
        for place, name in enumerate((*schema.numbers, *schema.dates))
    }
    for name, labels in encoder.labels.items():
        columns[name] = {
            "kind": "category" if name in schema.categories else "text",
            "typical": labels[0] or None,
            "levels": [label for label in labels if label],
        }
    return columns


def _number_or_date(encoder: Encoder, place: int, quantiles: Array) -> dict[str, Any]:
    """`range` is that of training, and `span` is the stretch that nearly all rows are in."""
    imputer = encoder.imputer
    whole = _is_whole(quantiles)
    low, high = np.nan_to_num([imputer.low[place], imputer.high[place]])
    span = (quantiles[1], quantiles[-2])
    if span[0] == span[1] or (whole and high - low <= FEW_VALUES):
        span = (low, high)
    values = np.array([imputer.median[place], low, high, *span])
    if place < len(encoder.schema.numbers):
        kind = "number"
        # 12 digits hide the rounding of a median that lies between two values.
        shown = [float(f"{value:.12g}") for value in values]
    else:
        kind = "date"
        unit = "D" if whole else "s"
        shown = as_dates(values).astype(f"datetime64[{unit}]").astype(str).tolist()
    return {
        "kind": kind,
        "typical": shown[0],
        "range": shown[1:3],
        "span": shown[3:],
        "whole": whole,
    }


def _quantiles(pipeline: Pipeline) -> Array:
    """(SHARES, numbers and dates): each column's quantiles, as nearly as the model knows them."""
    encoder = pipeline.encoder
    median = encoder.imputer.median
    ends = encoder.usual.ends[:, : len(median)]
    low, high = np.where(np.isnan(ends), median, ends)
    is_an_end = (median == low) | (median == high)
    distances = np.where(is_an_end, np.c_[[*KNOTS_FROM_AN_END]], np.c_[[*KNOTS]])
    knots = median + distances * (np.array([low, low, high, high]) - median)
    whole = (low % 1 == 0) & (high % 1 == 0) & (median % 0.5 == 0)
    if pipeline.intervals:
        features = pipeline.intervals.features
        # The intervals' other features are not in the table's own units.
        own = features.columns < len(pipeline.schema.numbers)
        places = features.columns[own]
        knots[:, places] = features.column_knots[:, own]
        whole[places] &= ~(knots[:, places] % 1).any(axis=0)
    first, lower, upper, last = np.clip(knots, low, high)
    quantiles = np.sort([low, first, lower, median, upper, last, high], axis=0)
    return np.where(whole, quantiles.round(), quantiles)


def _is_whole(quantiles: Array) -> bool:
    return not (quantiles % 1).any()


def _made_up_rows(pipeline: Pipeline, quantiles: Array) -> Raw:
    """Rows whose columns are each spread as in training, but have nothing to do with each other."""
    encoder = pipeline.encoder
    schema = pipeline.schema
    random = np.random.default_rng(0)
    shares = (np.arange(ROWS) + 0.5) / ROWS
    scores = _normal_scores(shares)
    numbers = np.empty((ROWS, quantiles.shape[1]))
    for place, own in enumerate(quantiles.T):
        numbers[:, place] = _values_at(random.permutation(scores), own)

    categories = zip(schema.categories, encoder.levels, strict=False)
    counts = {name: levels.counts for name, levels in categories}
    texts = []
    for name, labels in encoder.labels.items():
        if name in schema.points:
            texts.append(Text(_points(encoder, random.random((ROWS, 2))), np.arange(ROWS)))
        else:
            ends = np.cumsum(counts.get(name, np.ones(len(labels))))
            texts.append(Text(labels, ends.searchsorted(random.permutation(shares) * ends[-1])))
    return Raw(numbers, tuple(texts))


def _normal_scores(shares: Any) -> Array:
    return np.array([NormalDist().inv_cdf(share) for share in shares])


def _values_at(scores: Array, quantiles: Array) -> Array:
    """A column's values at these normal scores, from its quantiles at SHARES.

    On Johnson's S_U transform even a long tail is nearly normal, so there a line joins them.
    """
    low, _, lower, median, upper, _, high = quantiles
    spread = upper - lower or LEAST_SPREAD * (high - low) or 1
    transformed = np.arcsinh((quantiles - median) / spread)
    values = median + spread * np.sinh(np.interp(scores, _normal_scores(SHARES), transformed))
    return values.round() if _is_whole(quantiles) else values


def _points(encoder: Encoder, shares: Array) -> list[str]:
    """Made-up cells for a column that holds both coordinates.

    `shares` is (cells, 2): how far north and east each is, with 0.5 for training's median, and 0
    and 1 for its ends.
    """
    coordinates = encoder.schema.roles.coordinates
    assert coordinates is not None
    (points,) = (own for own in encoder.encoders if isinstance(own, Points))
    is_coordinate = np.isin(encoder.measured_columns, encoder.schema.points)
    low, high = np.nan_to_num(encoder.usual.ends[:, is_coordinate])
    knots = np.array([low, points.medians, high])
    north, east = (np.interp(shares[:, axis], (0, 0.5, 1), knots[:, axis]) for axis in (0, 1))
    firsts, seconds = (east, north) if coordinates.east_first else (north, east)
    return [f"{first}, {second}" for first, second in zip(firsts, seconds, strict=True)]
