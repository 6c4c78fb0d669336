"""The terms that the monotone block is offered: each column's own curve, and some products."""

from itertools import pairwise, product

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.models.stages.monotone.block import Product, Span

# The quantiles at which ramps meet.
FINE = (0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)  # in a column's own curve
MIDDLING = (0, 0.05, 0.3, 0.7, 0.95, 1)  # beside a free input
COARSE = (0.005, 0.25, 0.75, 0.995)  # beside another constrained one
TIED = 0.05  # of the rows: the most that one value counts for among those quantiles
ALWAYS_ONE = (-2.0, -1.0)  # a ramp that has ended before any input begins
MOST_PRODUCTS = 600
ROWS = 4000  # that their quantiles are taken from


def curves(inputs: Array, constrained: list[int]) -> list[Product]:
    """The ramps that make up each constrained input's own curve."""
    return [
        Product((column, column), (span, ALWAYS_ONE))
        for column in constrained
        for span in _spans(inputs[:, column], FINE)
    ]


def interactions(
    inputs: Array, constrained: list[int], barred: list[int], residuals: Array
) -> list[Product]:
    """Products of a constrained input and another, for the pairs that best fit the residuals."""
    centred = inputs - inputs.mean(axis=0)
    crossed = centred[:, constrained] * residuals[:, None]
    strength = abs(crossed.T @ centred) / np.sqrt(crossed.T**2 @ centred**2 + 1e-300)

    some = inputs[evenly(len(inputs), ROWS)]
    found: list[Product] = []
    for place in np.argsort(-strength, axis=None).tolist():
        if len(found) >= min(MOST_PRODUCTS, len(inputs)):
            break
        which, other = divmod(place, inputs.shape[1])
        column = constrained[which]
        if other in constrained and other <= column:  # two constrained inputs are paired once
            continue
        if other not in barred:
            found += _products_of(some, column, other, other in constrained)
    return found


def _products_of(inputs: Array, column: int, other: int, both_constrained: bool) -> list[Product]:
    own_spans = _spans(inputs[:, column], COARSE if both_constrained else MIDDLING)
    other_spans = _spans(inputs[:, other], COARSE if both_constrained else (0, 1))
    found = []
    for span, other_span, flipped in product(own_spans, other_spans, (False, True)):
        pivot = flipped if both_constrained else np.interp(inputs[:, column], span, (0, 1)).mean()
        found.append(Product((column, other), (span, other_span), flipped, float(pivot)))
    return found


def _spans(ranks: Array, shares: tuple[float, ...]) -> list[Span]:
    """The steps between these quantiles, in which no one value counts for many of the rows."""
    values, counts = np.unique(ranks, return_counts=True)
    thinned = values.repeat(np.minimum(counts, 1 + int(TIED * len(ranks))))
    return list(pairwise(np.unique(np.quantile(thinned, shares, method="nearest")).tolist()))
