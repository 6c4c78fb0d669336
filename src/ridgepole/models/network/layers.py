"""A network's forward pass, with each rule's derivative right under it.

Start at `forward` and `backward`, near the end. With a for a layer's inputs and L for the loss:

    forward      z = W a                  the next layer's inputs are f(z)
    backward     dL/dW = dL/dz aᵀ         dL/da = Wᵀ dL/dz
                 and for the layer below, dL/dz = dL/da · f′(z)

The code calls a unit's f(z) its value, f′(z) its slope, and dL/dz its grad. Each is an array of
(units, table rows), of which only the first `rows` columns are in use.
"""

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled
from ridgepole.models.network.products import multiply, multiply_transposed
from ridgepole.models.network.shape import (
    BLOCK,
    EMBEDDING_WIDTH,
    Activations,
    Shape,
    units_of,
    weights_of,
)

# Plain literals are float64, and would make the arithmetic around them float64 too.
ONE = np.float32(1)
HALF = np.float32(0.5)


@compiled(inline=True)
def dense(weights: Array, inputs: Array, sums: Array, rows: int) -> None:
    """z = W a"""
    multiply(weights, inputs, sums, rows)


@compiled(inline=True)
def dense_backward(
    weights: Array,
    inputs: Array,
    sum_grads: Array,
    weight_grads: Array,
    input_grads: Array,
    rows: int,
) -> None:
    """dL/dW = dL/dz aᵀ, and dL/da = Wᵀ dL/dz for as many inputs as `input_grads` has room for."""
    multiply_transposed(sum_grads, inputs, weight_grads, rows)
    multiply(weights.T, sum_grads, input_grads, rows)


@compiled()
def activate(values: Array, slopes: Array, rows: int, relu: bool) -> None:
    """Turn weighted sums z into outputs f(z), in place, and note each slope f′(z)."""
    for unit in range(len(values)):
        if relu:
            for r in range(rows):
                z = values[unit, r]
                slope = np.float32(z > np.float32(0))
                values[unit, r] = z * slope
                slopes[unit, r] = slope
        else:  # z times a smooth step from 0 to 1: shaped like GELU, for one square root
            for r in range(rows):
                z = values[unit, r]
                q = ONE / np.sqrt(ONE + z * z)
                step = HALF + HALF * z * q  # whose derivative is q³ / 2
                values[unit, r] = z * step
                slopes[unit, r] = step + HALF * z * q * q * q


@compiled()
def activate_backward(grads: Array, slopes: Array, rows: int) -> None:
    """dL/dz = dL/df · f′(z), in place."""
    for unit in range(len(grads)):
        for r in range(rows):
            grads[unit, r] *= slopes[unit, r]


@compiled(inline=True)
def build_embedding(shape: Shape, parameters: Array, embedding: Array) -> None:
    """Fill in the tables that embedded columns look up, with one value for each knot.

    A number's table is a cosine series whose coefficients are learned. A category's is learned
    as it stands.
    """
    smooth_units = shape.smooth * EMBEDDING_WIDTH
    knots = len(shape.series)
    learned = parameters[: shape.starts[0]].reshape(embedding.shape)
    multiply(learned[:smooth_units], shape.series, embedding[:smooth_units], knots)
    for unit in range(smooth_units, len(embedding)):
        for knot in range(knots):
            embedding[unit, knot] = learned[unit, knot]


@compiled(inline=True)
def build_embedding_backward(shape: Shape, embedding_grads: Array, gradient: Array) -> None:
    """Carry the tables' grads back to the parameters that the tables were built from."""
    smooth_units = shape.smooth * EMBEDDING_WIDTH
    knots = len(shape.series)
    learned = gradient[: shape.starts[0]].reshape(embedding_grads.shape)
    multiply_transposed(embedding_grads[:smooth_units], shape.series, learned[:smooth_units], knots)
    for unit in range(smooth_units, len(embedding_grads)):
        for knot in range(knots):
            learned[unit, knot] = embedding_grads[unit, knot]


@compiled("contract")
def look_up(places: Array, embedding: Array, values: Array, rows: int) -> None:
    """Interpolate each column's tables at each row's place. A category's is a whole number."""
    last = np.uint32(embedding.shape[1] - 2)
    for column in range(len(places)):
        for r in range(rows):
            knot = min(np.uint32(places[column, r]), last)
            beyond = places[column, r] - np.float32(knot)  # from 0 at this knot to 1 at the next
            for table in range(EMBEDDING_WIDTH):
                unit = np.uint64(column * EMBEDDING_WIDTH + table)
                from_below = (ONE - beyond) * embedding[unit, knot]
                from_above = beyond * embedding[unit, knot + np.uint32(1)]
                values[unit, r] = from_below + from_above


@compiled("contract")
def look_up_backward(places: Array, embedding_grads: Array, grads: Array, rows: int) -> None:
    """Share each row's grad between the two knots that its value was interpolated from."""
    last = np.uint32(embedding_grads.shape[1] - 2)
    embedding_grads.fill(0)
    for column in range(len(places)):
        for r in range(rows):
            knot = min(np.uint32(places[column, r]), last)
            beyond = places[column, r] - np.float32(knot)
            for table in range(EMBEDDING_WIDTH):
                unit = np.uint64(column * EMBEDDING_WIDTH + table)
                grad = grads[unit, r]
                embedding_grads[unit, knot] += (ONE - beyond) * grad
                embedding_grads[unit, knot + np.uint32(1)] += beyond * grad


@compiled(inline=True)
def forward(shape: Shape, parameters: Array, activations: Activations, rows: int) -> None:
    """Go from the loaded rows to the output unit. Training and prediction both come this way."""
    values = activations.values
    slopes = activations.slopes
    layers = len(shape.widths) - 1
    look_up(activations.places, activations.embedding, values, rows)
    for layer in range(layers):
        inputs, outputs = units_of(shape, layer)
        dense(weights_of(shape, parameters, layer), values[inputs], values[outputs], rows)
        if layer < layers - 1:  # the output stays linear
            activate(values[outputs], slopes[outputs], rows, shape.relu)


@compiled(inline=True)
def backward(
    shape: Shape, parameters: Array, activations: Activations, rows: int, gradient: Array
) -> None:
    """Backpropagate from the output's grad, which the loss has set, to the whole `gradient`."""
    values = activations.values
    slopes = activations.slopes
    grads = activations.grads
    for layer in range(len(shape.widths) - 2, -1, -1):  # from the last to the first
        inputs, outputs = units_of(shape, layer)
        # Only learned inputs need a grad: not the constant 1, nor the table's plain values.
        end = inputs.stop - 1 if layer > 0 else shape.embedded * EMBEDDING_WIDTH
        learned = slice(inputs.start, end)
        weights = weights_of(shape, parameters, layer)
        weight_grads = weights_of(shape, gradient, layer)
        dense_backward(weights, values[inputs], grads[outputs], weight_grads, grads[learned], rows)
        if layer > 0:
            activate_backward(grads[learned], slopes[learned], rows)
    if shape.embedded:
        look_up_backward(activations.places, activations.embedding_grads, grads, rows)
        build_embedding_backward(shape, activations.embedding_grads, gradient)


@compiled()
def load(shape: Shape, activations: Activations, inputs: Array, rows: Array) -> None:
    """Copy in these rows of `inputs`, whose columns are the embedded ones, then the plain ones."""
    places = activations.places
    values = activations.values
    embedded = shape.embedded
    for r in range(len(rows)):
        row = np.uint64(rows[r])  # unsigned, to spare each look-up the test for a negative index
        for j in range(embedded):
            places[j, r] = inputs[row, j]
        for j in range(inputs.shape[1] - embedded):
            unit = np.uint64(embedded * EMBEDDING_WIDTH + j)
            values[unit, r] = inputs[row, np.uint64(embedded + j)]


@compiled(entry=True)
def predict(
    shape: Shape, members: Array, activations: Activations, inputs: Array, out: Array
) -> None:
    """Set out[m, r] to the output for row r of the network whose parameters are members[m]."""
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
