"""A network's forward pass, with each rule's derivative right under it.

A block of data has one row per unit and one column per table row, so every loop runs along the table's rows.
Each layer's inputs end in a unit that is always 1: the last column of its weights is the bias.
"""

from typing import NamedTuple

import numpy as np

from ridgepole.features.matrix import Array
from ridgepole.models.compiled import compiled
from ridgepole.models.network.products import multiply, multiply_transposed

BLOCK = 512  # table rows in one pass
EMBEDDING = 4  # learned values that an embedded column looks up
ONE, HALF, ZERO = np.float32(1), np.float32(0.5), np.float32(0)


class Shape(NamedTuple):
    """Where everything sits in a network's flat parameters and in its block of units."""

    widths: Array  # inputs, hidden…, 1; the inputs are the looked-up values and then the plain ones
    units: Array  # the first unit of each layer
    starts: Array  # the first parameter of each weight matrix; the embedding's come before them all
    series: Array  # (knots, knots): a smooth column's table is its parameters times this
    embedded: int  # columns that look up a table
    smooth: int  # how many of those, the first ones, are numbers and not categories
    relu: bool


class Scratch(NamedTuple):
    values: Array  # (units, BLOCK) each unit's output
    slopes: Array  # its activation's derivative
    deltas: Array  # the loss's derivative by its weighted sum
    places: Array  # (embedded, BLOCK) where each row falls in each column's table
    table: Array  # (embedded × EMBEDDING, knots)
    table_deltas: Array


def make_shape(
    plain: int, hidden: tuple[int, ...], relu: bool, embedded: int = 0, smooth: int = 0, knots: int = 0
) -> Shape:
    widths = np.array([embedded * EMBEDDING + plain, *hidden, 1], np.int64)
    sizes = [embedded * EMBEDDING * knots, *(widths[1:] * (widths[:-1] + 1))]
    # Cosines whose size falls with their frequency, so that smooth shapes are learned before sharp ones.
    frequency = np.arange(1, knots + 1)[:, None]
    series = np.cos(np.pi * frequency * np.linspace(0, 1, knots)) * 0.5 / (1 + frequency)
    units = np.cumsum([0, *(widths + 1)])
    return Shape(widths, units, np.cumsum(sizes), series.astype(np.float32), embedded, smooth, relu)


def make_scratch(shape: Shape, rows: int = BLOCK) -> Scratch:
    # An odd number of cache lines to a unit, or the units of a layer would evict each other from the cache.
    stride = 16 * (-(-min(rows, BLOCK) // 16) | 1)
    units = int(shape.units[-1])
    memory = np.zeros((3 * units + shape.embedded) * stride + 16, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    block = memory[skip : skip + len(memory) - 16].reshape(-1, stride)
    block[shape.units[1:] - 1] = 1
    tables = np.zeros((2, shape.embedded * EMBEDDING, len(shape.series)), np.float32)
    return Scratch(block[:units], block[units : 2 * units], block[2 * units : 3 * units], block[3 * units :], *tables)


@compiled(inline=True)
def weights_of(shape: Shape, flat: Array, layer: int) -> Array:
    """(outputs, inputs + 1), a view of parameters or of their gradient."""
    return flat[shape.starts[layer] : shape.starts[layer + 1]].reshape(shape.widths[layer + 1], shape.widths[layer] + 1)


@compiled()
def load(shape: Shape, scratch: Scratch, inputs: Array, rows: Array) -> None:
    """Copy in these rows of `inputs`, whose columns are the table places and then the plain values."""
    places, values, embedded = scratch.places, scratch.values, shape.embedded
    for r in range(len(rows)):
        row = np.uint64(rows[r])  # unsigned, to spare each look-up the test for a negative index
        for j in range(embedded):
            places[j, r] = inputs[row, j]
        for j in range(inputs.shape[1] - embedded):
            values[np.uint64(embedded * EMBEDDING + j), r] = inputs[row, np.uint64(embedded + j)]


@compiled(inline=True)
def build_table(shape: Shape, parameters: Array, table: Array) -> None:
    smooth, knots = shape.smooth * EMBEDDING, len(shape.series)
    learned = parameters[: shape.starts[0]].reshape(table.shape)
    multiply(learned[:smooth], shape.series, table[:smooth], knots)
    for unit in range(smooth, len(table)):
        for knot in range(knots):
            table[unit, knot] = learned[unit, knot]


@compiled(inline=True)
def build_table_backward(shape: Shape, table_deltas: Array, gradient: Array) -> None:
    smooth, knots = shape.smooth * EMBEDDING, len(shape.series)
    learned = gradient[: shape.starts[0]].reshape(table_deltas.shape)
    multiply_transposed(table_deltas[:smooth], shape.series, learned[:smooth], knots)
    for unit in range(smooth, len(table_deltas)):
        for knot in range(knots):
            learned[unit, knot] = table_deltas[unit, knot]


@compiled("contract")
def look_up(places: Array, table: Array, values: Array, rows: int) -> None:
    """Interpolate each column's table at the row's place. A category's place is a whole number."""
    last = np.uint32(table.shape[1] - 2)
    for j in range(len(places)):
        for r in range(rows):
            knot = min(np.uint32(places[j, r]), last)
            beyond = places[j, r] - np.float32(knot)
            for e in range(EMBEDDING):
                unit = np.uint64(j * EMBEDDING + e)
                values[unit, r] = (ONE - beyond) * table[unit, knot] + beyond * table[unit, knot + np.uint32(1)]


@compiled("contract")
def look_up_backward(places: Array, table_deltas: Array, deltas: Array, rows: int) -> None:
    last = np.uint32(table_deltas.shape[1] - 2)
    table_deltas.fill(0)
    for j in range(len(places)):
        for r in range(rows):
            knot = min(np.uint32(places[j, r]), last)
            beyond = places[j, r] - np.float32(knot)
            for e in range(EMBEDDING):
                unit = np.uint64(j * EMBEDDING + e)
                delta = deltas[unit, r]
                table_deltas[unit, knot] += (ONE - beyond) * delta
                table_deltas[unit, knot + np.uint32(1)] += beyond * delta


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
def activate_backward(deltas: Array, slopes: Array, rows: int) -> None:
    for unit in range(len(deltas)):
        for r in range(rows):
            deltas[unit, r] *= slopes[unit, r]


@compiled(inline=True)
def forward(shape: Shape, parameters: Array, scratch: Scratch, rows: int) -> None:
    """From the loaded rows to the output unit. Training and prediction both come through here."""
    values, units, layers = scratch.values, shape.units, len(shape.widths) - 1
    look_up(scratch.places, scratch.table, values, rows)
    for layer in range(layers):
        below, first, last = units[layer], units[layer + 1], units[layer + 2] - 1
        # z = W a
        multiply(weights_of(shape, parameters, layer), values[below:first], values[first:last], rows)
        if layer < layers - 1:  # the output stays linear
            activate(values[first:last], scratch.slopes[first:last], rows, shape.relu)


@compiled(inline=True)
def backward(shape: Shape, parameters: Array, scratch: Scratch, rows: int, gradient: Array) -> None:
    """Backpropagation: from the output's delta, which the loss has set, to every parameter's gradient."""
    values, deltas, units = scratch.values, scratch.deltas, shape.units
    for layer in range(len(shape.widths) - 2, -1, -1):
        below, first, last = units[layer], units[layer + 1], units[layer + 2] - 1
        # z = W a, so dL/dW = delta aᵀ and dL/da = Wᵀ delta
        multiply_transposed(deltas[first:last], values[below:first], weights_of(shape, gradient, layer), rows)
        wanted = first - 1 if layer > 0 else shape.embedded * EMBEDDING  # plain inputs have nothing to learn
        multiply(weights_of(shape, parameters, layer).T, deltas[first:last], deltas[below:wanted], rows)
        if layer > 0:
            activate_backward(deltas[below:wanted], scratch.slopes[below:wanted], rows)
    if shape.embedded:
        look_up_backward(scratch.places, scratch.table_deltas, deltas, rows)
        build_table_backward(shape, scratch.table_deltas, gradient)


@compiled(entry=True)
def predict(shape: Shape, members: Array, scratch: Scratch, inputs: Array, out: Array) -> None:
    """out[m, r] is the output for row r of the network whose parameters are members[m]."""
    block = min(scratch.values.shape[1], BLOCK)
    rows = np.arange(block)
    for m in range(len(members)):
        build_table(shape, members[m], scratch.table)
        for start in range(0, len(inputs), block):
            count = min(block, len(inputs) - start)
            load(shape, scratch, inputs[start:], rows[:count])
            forward(shape, members[m], scratch, count)
            for r in range(count):
                out[m, start + r] = scratch.values[shape.units[-2], r]
