"""Where a network's parameters and units sit in memory.

All of a network's parameters are one flat array: the embedding's, then each layer's weights.
A block of data has one row for each unit and one column for each table row, so that every loop
runs along the table's rows. Each layer's inputs end in a unit that is always 1, which makes the
last column of its weights the bias.
"""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import CACHE_LINE, aligned_zeros, compiled

BLOCK = 512  # table rows in one pass
EMBEDDING_WIDTH = 4  # learned values that an embedded column looks up


class Shape(NamedTuple):
    """A network's architecture, as offsets into its parameters and into its block of units."""

    widths: Array  # inputs, hidden…, 1; the inputs are the looked-up values, then the plain ones
    units: Array  # the first unit of each layer
    starts: Array  # the first parameter of each weight matrix, and then the number of parameters
    series: Array  # (knots, knots): a smooth column's embedding is its parameters times this
    embedded: int  # columns that look up an embedding
    smooth: int  # how many of those, the first ones, are numbers and not categories
    relu: bool  # or else the smooth activation


class Activations(NamedTuple):
    """The working memory of a forward and a backward pass over one block of rows."""

    values: Array  # (units, rows): each unit's output
    slopes: Array  # (units, rows): the derivative of its output by its weighted sum
    grads: Array  # (units, rows): the derivative of the loss by its weighted sum
    places: Array  # (embedded, rows): where each row falls in each column's embedding
    embedding: Array  # (embedded × EMBEDDING_WIDTH, knots)
    embedding_grads: Array  # the derivative of the loss by `embedding`


def make_shape(
    plain: int,
    hidden: tuple[int, ...],
    relu: bool,
    embedded: int = 0,
    smooth: int = 0,
    knots: int = 0,
) -> Shape:
    """Lay out a network with `plain` ordinary inputs, and `embedded` ones of `knots` knots each."""
    looked_up = embedded * EMBEDDING_WIDTH
    widths = np.array([looked_up + plain, *hidden, 1], np.int64)
    units = np.cumsum([0, *(widths + 1)])
    matrix_sizes = widths[1:] * (widths[:-1] + 1)
    starts = np.cumsum([looked_up * knots, *matrix_sizes])
    return Shape(widths, units, starts, _cosine_series(knots), embedded, smooth, relu)


def _cosine_series(knots: int) -> Array:
    """Return cosines that shrink with their frequency, so that smooth shapes are learned first."""
    frequency = np.arange(1, knots + 1)[:, None]
    series = np.cos(np.pi * frequency * np.linspace(0, 1, knots)) * 0.5 / (1 + frequency)
    return series.astype(np.float32)


def make_activations(shape: Shape, rows: int = BLOCK) -> Activations:
    """Allocate the working memory for passes over at most `rows` rows at a time."""
    # A unit gets an odd number of cache lines, or a layer's units would evict each other.
    floats_in_a_line = CACHE_LINE // 4
    lines = -(-min(rows, BLOCK) // floats_in_a_line) | 1
    units = int(shape.units[-1])
    block = aligned_zeros((3 * units + shape.embedded, lines * floats_in_a_line), np.float32)
    block[shape.units[1:] - 1] = 1  # each layer's constant unit
    embeddings = np.zeros((2, shape.embedded * EMBEDDING_WIDTH, len(shape.series)), np.float32)
    return Activations(
        values=block[:units],
        slopes=block[units : 2 * units],
        grads=block[2 * units : 3 * units],
        places=block[3 * units :],
        embedding=embeddings[0],
        embedding_grads=embeddings[1],
    )


@compiled(inline=True)
def weights_of(shape: Shape, flat: Array, layer: int) -> Array:
    """Return one layer's (outputs, inputs + 1) view of the parameters, or of their gradient."""
    weights = flat[shape.starts[layer] : shape.starts[layer + 1]]
    return weights.reshape(shape.widths[layer + 1], shape.widths[layer] + 1)


@compiled(inline=True)
def units_of(shape: Shape, layer: int) -> tuple[slice, slice]:
    """Return the units that are a layer's inputs, with their constant 1, and its outputs."""
    units = shape.units
    return slice(units[layer], units[layer + 1]), slice(units[layer + 1], units[layer + 2] - 1)
