"""From a gradient to a step: gradient descent, Adam and SOAP.

Gradient descent steps along the gradient. Adam (Kingma and Ba 2015) steps along its running mean,
divided by its running size. SOAP (Vyas et al. 2024) is Adam in rotated coordinates: for a weight
matrix with gradient G, the left side is turned to the eigenvectors of the running GGᵀ, and the
right side to those of GᵀG. Correlated units then no longer hold each other back.
"""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import NO, YES, compiled
from ridgepole.models.network.products import multiply, multiply_transposed
from ridgepole.models.network.shape import Shape, weights_of

GD, ADAM, SOAP = range(3)  # the first two in the order of settings.OPTIMIZERS

MOMENTUM = 0.9  # Adam's usual first decay; SOAP's covariances forget at the same rate
WARM_UP = 20  # steps in which the averages are new: each updates the covariances, at a rising rate
WIDEST_BASIS = 256  # a side with more units is not rotated, since the cost grows with their cube
TRACK_EVERY = 4  # steps between updates of a covariance, which moves slowly
REFRESH_EVERY = 40  # steps between updates of its eigenvectors, which cost more than a step
TINY = np.float32(1e-30)  # keeps values out of the subnormal range, where arithmetic is very slow


class OptimiserState(NamedTuple):
    """What an optimiser carries from step to step."""

    mean: Array  # the running mean of each parameter's gradient
    square: Array  # the running mean of its square
    sides: Array  # for SOAP, each weight matrix's left and right side, end to end: see `_side`
    side_starts: Array
    spare: Array  # room for one intermediate product


def initial_state(shape: Shape, kind: int) -> OptimiserState:
    """Start with averages of zero, and bases that rotate nothing."""
    count = int(shape.starts[-1])
    sizes = np.column_stack([shape.widths[1:], shape.widths[:-1] + 1]).ravel()
    sizes = np.where((sizes <= WIDEST_BASIS) & (kind == SOAP), sizes, 0)
    sides = [np.stack([np.zeros((n, n)), np.eye(n), np.eye(n)]).ravel() for n in sizes]
    spare = max(count, 2 * sizes.max() ** 2) if kind == SOAP else 0
    return OptimiserState(
        mean=np.zeros(count, np.float32),
        square=np.zeros(count, np.float32),
        sides=np.concatenate(sides, dtype=np.float32),
        side_starts=np.cumsum([0, *map(len, sides)]),
        spare=np.zeros(spare, np.float32),
    )


@compiled("contract")
def descend(parameters: Array, direction: Array, rate: float, decay: float) -> None:
    """parameters ← (1 − rate · decay) parameters − rate · direction"""
    step = np.float32(rate)
    keep = np.float32(1 - rate * decay)
    for i in range(len(parameters)):
        parameters[i] = keep * parameters[i] - step * direction[i]


@compiled("contract")
def adam(gradient: Array, mean: Array, square: Array, step: int, beta2: float) -> None:
    """Replace the gradient by its running mean over its running size."""
    mean_rate = np.float32(1 - MOMENTUM)
    square_rate = np.float32(1 - beta2)
    # Both averages start at zero, which these factors undo.
    unbias_mean = np.float32(1 / (1 - MOMENTUM ** float(step)))
    unbias_square = np.float32(1 / (1 - beta2 ** float(step)))
    for i in range(len(gradient)):
        g = gradient[i]
        m = mean[i] + mean_rate * (g - mean[i]) + TINY  # or a dead unit's would decay without end
        v = square[i] + square_rate * (g * g - square[i]) + TINY
        mean[i] = m
        square[i] = v
        gradient[i] = m * unbias_mean / (np.sqrt(v * unbias_square) + np.float32(1e-8))


@compiled(inline=True)
def _side(state: OptimiserState, index: int) -> Array:
    """Return a (3, n, n) view: a covariance, its eigenvectors as rows, and the same as columns.

    n is 0 for a side that is not rotated.
    """
    flat = state.sides[state.side_starts[index] : state.side_starts[index + 1]]
    n = int(np.sqrt(len(flat) / 3) + 0.5)
    return flat.reshape(3, n, n)


@compiled()
def _rotate(matrix: Array, left: Array, right: Array, spare: Array, back: np.bool_) -> None:
    """matrix ← L matrix Rᵀ, or Lᵀ matrix R to go `back`. L and R have eigenvectors as rows."""
    columns = matrix.shape[1]
    half_turned = spare[: matrix.size].reshape(matrix.shape)
    multiply(left[2 if back else 1], matrix, half_turned, columns)
    if right.size:
        multiply(half_turned, right[1 if back else 2], matrix, columns)
    else:
        for i in range(len(matrix)):
            for j in range(columns):
                matrix[i, j] = half_turned[i, j]


@compiled("reassoc", "contract", "nsz")
def _refresh_basis(side: Array, spare: Array) -> None:
    """Move a basis toward its covariance's eigenvectors: one power iteration, then Gram-Schmidt."""
    covariance = side[0]
    basis = side[1]
    n = side.shape[1]
    moved = spare[: n * n].reshape(n, n)
    overlaps = spare[n * n : n * n + n].reshape(1, n)

    multiply(basis, covariance, moved, n)
    trace = np.float32(1e-25)
    for i in range(n):
        trace += covariance[i, i]
    scale = np.float32(1) / trace

    for i in range(n):
        # A little of the old vector settles the directions that no gradient has taken.
        for k in range(n):
            basis[i, k] = scale * moved[i, k] + np.float32(1e-4) * basis[i, k]
        # Take out its overlap with the earlier vectors, and then what rounding left of that.
        for _ in range(2):
            multiply_transposed(basis[i : i + 1], basis[:i], overlaps[:, :i], n)
            multiply(overlaps[:, :i], basis[:i], moved[:1], n)
            for k in range(n):
                basis[i, k] -= moved[0, k]
        # Give it a length of 1, and copy it to the transpose.
        squared_length = TINY
        for k in range(n):
            squared_length += basis[i, k] * basis[i, k]
        for k in range(n):
            basis[i, k] /= np.sqrt(squared_length)
        for k in range(n):
            side[2, k, i] = basis[i, k]


@compiled(inline=True)
def _track_covariances(g: Array, left: Array, right: Array, spare: Array) -> None:
    """Move the running GGᵀ and GᵀG toward this gradient's.

    With these arguments, `descend` gives MOMENTUM · old + (1 − MOMENTUM) · new.
    """
    multiply_transposed(g, g, spare[: left[0].size].reshape(left[0].shape), g.shape[1])
    descend(left[0].reshape(left[0].size), spare, MOMENTUM - 1, -1.0)
    multiply(g.T, g, spare[: right[0].size].reshape(right[0].shape), right.shape[1])
    descend(right[0].reshape(right[0].size), spare, MOMENTUM - 1, -1.0)


@compiled(inline=True)
def _rotate_gradient(
    shape: Shape, gradient: Array, state: OptimiserState, step: int, back: np.bool_
) -> None:
    """Bring SOAP's bases up to date and turn the gradient into them; or turn it `back`."""
    for layer in range(len(shape.widths) - 1):
        g = weights_of(shape, gradient, layer)
        left = _side(state, 2 * layer)
        right = _side(state, 2 * layer + 1)
        if not back and (step <= WARM_UP or step % TRACK_EVERY == 0):
            _track_covariances(g, left, right, state.spare)
        # Before their first regular turn, the bases are refreshed at each power of two.
        if not back and (
            step % REFRESH_EVERY == 0 or (step < REFRESH_EVERY and step & (step - 1) == 0)
        ):
            mean = weights_of(shape, state.mean, layer)  # moves from the old bases to the new
            _rotate(mean, left, right, state.spare, back=YES)
            _refresh_basis(left, state.spare)
            _refresh_basis(right, state.spare)
            _rotate(mean, left, right, state.spare, back=NO)
        _rotate(g, left, right, state.spare, back)


@compiled(inline=True)
def to_direction(
    kind: int, shape: Shape, gradient: Array, state: OptimiserState, step: int, beta2: float
) -> None:
    """Turn the gradient, in place, into the direction to descend.

    SOAP rotates, applies Adam and rotates back. That is a loop so that the rotation is compiled
    once. Plain gradient descent leaves the gradient as it is.
    """
    for back in (NO, YES):
        if kind == SOAP:
            _rotate_gradient(shape, gradient, state, step, back)
        if kind != GD and not back:
            adam(gradient, state.mean, state.square, step, beta2)
