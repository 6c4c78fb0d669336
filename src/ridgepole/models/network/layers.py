"""A network's forward pass, with each rule's derivative right under it.

A block of data has one row per unit and one column per table row, so every loop runs along the table's rows.
Each layer's inputs end in a unit that is always 1: the last column of its weights is the bias.
A unit's `grad` is the loss's derivative by that unit's weighted sum.
"""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled
from ridgepole.models.network.products import multiply, multiply_transposed

BLOCK = 512  # table rows in one pass
EMBEDDING_WIDTH = 4  # learned values that an embedded column looks up
ONE, HALF, ZERO = np.float32(1), np.float32(0.5), np.float32(0)


class Shape(NamedTuple):
    """Where everything sits in a network's flat parameters and in its block of units."""

    widths: Array  # inputs, hidden…, 1; the inputs are the looked-up values and then the plain ones
    units: Array  # the first unit of each layer
    starts: Array  # the first parameter of each weight matrix; the embedding's come before them all
    series: Array  # (knots, knots): a smooth column's embedding is its parameters times this
    embedded: int  # columns that look up an embedding
    smooth: int  # how many of those, the first ones, are numbers and not categories
    relu: bool


class Activations(NamedTuple):
    values: Array  # (units, BLOCK) each unit's output
    slopes: Array  # its activation's derivative
    grads: Array  # the loss's derivative by its weighted sum
    places: Array  # (embedded, BLOCK) where each row falls in each column's embedding
    embedding: Array  # (embedded × EMBEDDING_WIDTH, knots)
    embedding_grads: Array


def make_shape(
    plain: int, hidden: tuple[int, ...], relu: bool, embedded: int = 0, smooth: int = 0, knots: int = 0
) -> Shape:
    widths = np.array([embedded * EMBEDDING_WIDTH + plain, *hidden, 1], np.int64)
    sizes = [embedded * EMBEDDING_WIDTH * knots, *(widths[1:] * (widths[:-1] + 1))]
    # Cosines whose size falls with their frequency, so that smooth shapes are learned before sharp ones.
    frequency = np.arange(1, knots + 1)[:, None]
    series = np.cos(np.pi * frequency * np.linspace(0, 1, knots)) * 0.5 / (1 + frequency)
    units = np.cumsum([0, *(widths + 1)])
    return Shape(widths, units, np.cumsum(sizes), series.astype(np.float32), embedded, smooth, relu)


def make_activations(shape: Shape, rows: int = BLOCK) -> Activations:
    # An odd number of cache lines to a unit, or the units of a layer would evict each other from the cache.
    stride = 16 * (-(-min(rows, BLOCK) // 16) | 1)
    units = int(shape.units[-1])
    memory = np.zeros((3 * units + shape.embedded) * stride + 16, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    block = memory[skip : skip + len(memory) - 16].reshape(-1, stride)
    block[shape.units[1:] - 1] = 1
    embeddings = np.zeros((2, shape.embedded * EMBEDDING_WIDTH, len(shape.series)), np.float32)
    return Activations(
        block[:units], block[units : 2 * units], block[2 * units : 3 * units], block[3 * units :], *embeddings
    )


@compiled(inline=True)
def weights_of(shape: Shape, flat: Array, layer: int) -> Array:
    """(outputs, inputs + 1), a view of parameters or of their gradient."""
    return flat[shape.starts[layer] : shape.starts[layer + 1]].reshape(shape.widths[layer + 1], shape.widths[layer] + 1)


@compiled(inline=True)
def units_of(shape: Shape, layer: int) -> tuple[slice, slice]:
    """A layer's inputs, with their constant 1, and its outputs."""
    units = shape.units
    return slice(units[layer], units[layer + 1]), slice(units[layer + 1], units[layer + 2] - 1)


@compiled()
def load(shape: Shape, activations: Activations, inputs: Array, rows: Array) -> None:
    """Copy in these rows of `inputs`, whose columns are the embedding places and then the plain values."""
    places, values, embedded = activations.places, activations.values, shape.embedded
    for r in range(len(rows)):
        row = np.uint64(rows[r])  # unsigned, to spare each look-up the test for a negative index
        for j in range(embedded):
            places[j, r] = inputs[row, j]
        for j in range(inputs.shape[1] - embedded):
            values[np.uint64(embedded * EMBEDDING_WIDTH + j), r] = inputs[row, np.uint64(embedded + j)]


@compiled(inline=True)
def build_embedding(shape: Shape, parameters: Array, embedding: Array) -> None:
    smooth, knots = shape.smooth * EMBEDDING_WIDTH, len(shape.series)
    learned = parameters[: shape.starts[0]].reshape(embedding.shape)
    multiply(learned[:smooth], shape.series, embedding[:smooth], knots)
    for unit in range(smooth, len(embedding)):
        for knot in range(knots):
            embedding[unit, knot] = learned[unit, knot]


@compiled(inline=True)
def build_embedding_backward(shape: Shape, embedding_grads: Array, gradient: Array) -> None:
    smooth, knots = shape.smooth * EMBEDDING_WIDTH, len(shape.series)
    learned = gradient[: shape.starts[0]].reshape(embedding_grads.shape)
    multiply_transposed(embedding_grads[:smooth], shape.series, learned[:smooth], knots)
    for unit in range(smooth, len(embedding_grads)):
        for knot in range(knots):
            learned[unit, knot] = embedding_grads[unit, knot]


@compiled("contract")
def look_up(places: Array, embedding: Array, values: Array, rows: int) -> None:
    """Interpolate each column's embedding at the row's place. A category's place is a whole number."""
    last = np.uint32(embedding.shape[1] - 2)
    for j in range(len(places)):
        for r in range(rows):
            knot = min(np.uint32(places[j, r]), last)
            beyond = places[j, r] - np.float32(knot)
            for e in range(EMBEDDING_WIDTH):
                unit = np.uint64(j * EMBEDDING_WIDTH + e)
                values[unit, r] = (ONE - beyond) * embedding[unit, knot] + beyond * embedding[unit, knot + np.uint32(1)]


@compiled("contract")
def look_up_backward(places: Array, embedding_grads: Array, grads: Array, rows: int) -> None:
    last = np.uint32(embedding_grads.shape[1] - 2)
    embedding_grads.fill(0)
    for j in range(len(places)):
        for r in range(rows):
            knot = min(np.uint32(places[j, r]), last)
            beyond = places[j, r] - np.float32(knot)
            for e in range(EMBEDDING_WIDTH):
                unit = np.uint64(j * EMBEDDING_WIDTH + e)
                grad = grads[unit, r]
                embedding_grads[unit, knot] += (ONE - beyond) * grad
                embedding_grads[unit, knot + np.uint32(1)] += beyond * grad


@compiled()
def activate(values: Array, slopes: Array, rows: int, relu: bool) -> None:
    """Turn weighted sums z into outputs, in place, and note each output's derivative by z."""
    for unit in range(len(values)):
        if relu:
            for r in range(rows):
                z = values[unit, r]
                slope = np.float32(z > ZERO)
                values[unit, r] = z * slope
                slopes[unit, r] = slope
        else:  # z times a smooth step: shaped like GELU, for one square root
            for r in range(rows):
                z = values[unit, r]
                q = ONE / np.sqrt(ONE + z * z)
                step = HALF + HALF * z * q
                values[unit, r] = z * step
                slopes[unit, r] = step + HALF * z * q * q * q


@compiled()
def activate_backward(grads: Array, slopes: Array, rows: int) -> None:
    for unit in range(len(grads)):
        for r in range(rows):
            grads[unit, r] *= slopes[unit, r]


@compiled(inline=True)
def dense(weights: Array, inputs: Array, sums: Array, rows: int) -> None:
    """z = W a"""
    multiply(weights, inputs, sums, rows)


@compiled(inline=True)
def dense_backward(
    weights: Array, inputs: Array, sum_grads: Array, weight_grads: Array, input_grads: Array, rows: int
) -> None:
    """dL/dW = dL/dz aᵀ, and dL/da = Wᵀ dL/dz for as many of the inputs as `input_grads` has room for."""
    multiply_transposed(sum_grads, inputs, weight_grads, rows)
    multiply(weights.T, sum_grads, input_grads, rows)


@compiled(inline=True)
def forward(shape: Shape, parameters: Array, activations: Activations, rows: int) -> None:
    """From the loaded rows to the output unit. Training and prediction both come through here."""
    values, slopes, layers = activations.values, activations.slopes, len(shape.widths) - 1
    look_up(activations.places, activations.embedding, values, rows)
    for layer in range(layers):
        inputs, outputs = units_of(shape, layer)
        dense(weights_of(shape, parameters, layer), values[inputs], values[outputs], rows)
        if layer < layers - 1:  # the output stays linear
            activate(values[outputs], slopes[outputs], rows, shape.relu)


@compiled(inline=True)
def backward(shape: Shape, parameters: Array, activations: Activations, rows: int, gradient: Array) -> None:
    """Backpropagation: from the output's grad, which the loss has set, to every parameter's gradient."""
    values, slopes, grads = activations.values, activations.slopes, activations.grads
    for layer in range(len(shape.widths) - 2, -1, -1):
        inputs, outputs = units_of(shape, layer)
        # No grad is needed for the constant 1, nor for the table's plain values.
        learned = slice(inputs.start, inputs.stop - 1 if layer > 0 else shape.embedded * EMBEDDING_WIDTH)
        weights, weight_grads = weights_of(shape, parameters, layer), weights_of(shape, gradient, layer)
        dense_backward(weights, values[inputs], grads[outputs], weight_grads, grads[learned], rows)
        if layer > 0:
            activate_backward(grads[learned], slopes[learned], rows)
    if shape.embedded:
        look_up_backward(activations.places, activations.embedding_grads, grads, rows)
        build_embedding_backward(shape, activations.embedding_grads, gradient)


@compiled(entry=True)
def predict(shape: Shape, members: Array, activations: Activations, inputs: Array, out: Array) -> None:
    """out[m, r] is the output for row r of the network whose parameters are members[m]."""
    block = min(activations.values.shape[1], BLOCK)
    rows = np.arange(block)
    for m in range(len(members)):
        build_embedding(shape, members[m], activations.embedding)
        for start in range(0, len(inputs), block):
            count = min(block, len(inputs) - start)
            load(shape, activations, inputs[start:], rows[:count])
            forward(shape, members[m], activations, count)
            for r in range(count):
                out[m, start + r] = activations.values[shape.units[-2], r]
