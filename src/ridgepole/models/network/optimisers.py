"""From a gradient to a step: gradient descent, Adam and SOAP."""

from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import NO, YES, compiled
from ridgepole.models.network.layers import Shape, weights_of
from ridgepole.models.network.products import multiply, multiply_transposed

GD, ADAM, SOAP = range(3)  # the first two in the order of settings.OPTIMIZERS
WIDEST_BASIS = 400  # SOAP leaves a side with more units unrotated, since its cost grows with their cube
MOMENTUM = 0.9  # Adam's usual first decay; SOAP's covariances forget at the same rate
TRACK_EVERY, REFRESH_EVERY = 4, 40  # steps; a covariance moves slowly, and its eigenvectors cost more than a step
EARLY_STEPS = 20  # in which the covariances are new, and so are tracked at every step
TINY = np.float32(1e-30)


class OptimiserState(NamedTuple):
    """What an optimiser carries from step to step."""

    mean: Array  # running mean of each gradient
    square: Array  # running mean of its square
    sides: Array  # SOAP: for each weight matrix's two sides, a covariance and a basis
    side_starts: Array
    spare: Array


def initial_state(shape: Shape, kind: int) -> OptimiserState:
    count = int(shape.starts[-1])
    sizes = np.column_stack([shape.widths[1:], shape.widths[:-1] + 1]).ravel()
    sizes = np.where((sizes <= WIDEST_BASIS) & (kind == SOAP), sizes, 0)
    sides = np.concatenate([np.stack([np.zeros((n, n)), np.eye(n)]).ravel() for n in sizes], dtype=np.float32)
    spare = np.zeros(max(count, 2 * sizes.max() ** 2) if kind == SOAP else 0, np.float32)
    mean, square = np.zeros((2, count), np.float32)
    return OptimiserState(mean, square, sides, np.cumsum([0, *(2 * sizes**2)]), spare)


@compiled("contract")
def descend(parameters: Array, direction: Array, rate: float, decay: float) -> None:
    step, keep = np.float32(rate), np.float32(1 - rate * decay)
    for i in range(len(parameters)):
        parameters[i] = keep * parameters[i] - step * direction[i]


@compiled("contract")
def adam(gradient: Array, mean: Array, square: Array, step: int, beta2: float) -> None:
    """Replace the gradient by its running mean over its running size (Kingma and Ba 2015)."""
    fast, slow = np.float32(1 - MOMENTUM), np.float32(1 - beta2)
    # Both averages start at zero, which these factors undo.
    unbias_mean, unbias_square = (
        np.float32(1 / (1 - MOMENTUM ** float(step))),
        np.float32(1 / (1 - beta2 ** float(step))),
    )
    for i in range(len(gradient)):
        g = gradient[i]
        # TINY keeps a dead unit's averages out of the subnormal range, where arithmetic is very slow.
        m = mean[i] + fast * (g - mean[i]) + TINY
        v = square[i] + slow * (g * g - square[i]) + TINY
        mean[i], square[i] = m, v
        gradient[i] = m * unbias_mean / (np.sqrt(v * unbias_square) + np.float32(1e-8))


@compiled(inline=True)
def _side(state: OptimiserState, index: int) -> Array:
    """(2, n, n): a covariance, and its eigenvectors as rows. n is 0 for a side that is not rotated."""
    flat = state.sides[state.side_starts[index] : state.side_starts[index + 1]]
    n = int(np.sqrt(len(flat) / 2) + 0.5)
    return flat.reshape(2, n, n)


@compiled()
def _rotate(matrix: Array, left: Array, right: Array, spare: Array, back: np.bool_) -> None:
    """matrix ← L matrix Rᵀ, or Lᵀ matrix R to go `back`."""
    columns = matrix.shape[1]
    half = spare[: matrix.size].reshape(matrix.shape)
    if back:
        multiply(left.T, matrix, half, columns)
    else:
        multiply(left, matrix, half, columns)
    if not len(right):
        for i in range(len(matrix)):
            for j in range(columns):
                matrix[i, j] = half[i, j]
    elif back:
        multiply(half, right, matrix, columns)
    else:
        multiply_transposed(half, right, matrix, columns)


@compiled("reassoc", "contract", "nsz")
def _refresh(side: Array, spare: Array) -> None:
    """Move the basis toward the covariance's eigenvectors: one power iteration, then Gram-Schmidt."""
    covariance, basis, n = side[0], side[1], side.shape[1]
    moved = spare[: n * n].reshape(n, n)
    multiply(basis, covariance, moved, n)
    trace = np.float32(1e-25)
    for i in range(n):
        trace += covariance[i, i]
    scale = np.float32(1) / trace
    for i in range(n):
        for k in range(n):  # a little of the old basis settles the directions that no gradient has taken
            basis[i, k] = scale * moved[i, k] + np.float32(1e-4) * basis[i, k]
        for j in range(i):
            overlap = np.float32(0)
            for k in range(n):
                overlap += basis[i, k] * basis[j, k]
            for k in range(n):
                moved[i, k] = basis[i, k] - overlap * basis[j, k]
            for k in range(n):
                basis[i, k] = moved[i, k]
        length = TINY
        for k in range(n):
            length += basis[i, k] * basis[i, k]
        for k in range(n):
            basis[i, k] /= np.sqrt(length)


@compiled(inline=True)
def _track(g: Array, left: Array, right: Array, spare: Array) -> None:
    """Move the running GGᵀ and GᵀG a tenth of the way to this gradient's."""
    multiply_transposed(g, g, spare[: left[0].size].reshape(left[0].shape), g.shape[1])
    descend(left[0].reshape(left[0].size), spare, MOMENTUM - 1, -1.0)
    multiply(g.T, g, spare[: right[0].size].reshape(right[0].shape), right.shape[1])
    descend(right[0].reshape(right[0].size), spare, MOMENTUM - 1, -1.0)


@compiled(inline=True)
def _rotate_gradient(shape: Shape, gradient: Array, state: OptimiserState, step: int, back: np.bool_) -> None:
    """SOAP is Adam in the eigenbases of each weight matrix's running GGᵀ and GᵀG (Vyas et al. 2024).

    This turns the gradient into those bases, and turns Adam's answer `back`.
    """
    for layer in range(len(shape.widths) - 1):
        g = weights_of(shape, gradient, layer)
        left, right = _side(state, 2 * layer), _side(state, 2 * layer + 1)
        if not back and (step <= EARLY_STEPS or step % TRACK_EVERY == 0):
            _track(g, left, right, state.spare)
        if not back and (step % REFRESH_EVERY == 0 or (step < REFRESH_EVERY and step & (step - 1) == 0)):
            mean = weights_of(shape, state.mean, layer)
            _rotate(mean, left[1], right[1], state.spare, back=YES)
            _refresh(left, state.spare)
            _refresh(right, state.spare)
            _rotate(mean, left[1], right[1], state.spare, back=NO)
        _rotate(g, left[1], right[1], state.spare, back)


@compiled(inline=True)
def to_direction(kind: int, shape: Shape, gradient: Array, state: OptimiserState, step: int, beta2: float) -> None:
    """Turn the gradient, in place, into the direction to descend. Plain gradient descent leaves it as it is."""
    for back in (NO, YES):
        if kind == SOAP:
            _rotate_gradient(shape, gradient, state, step, back)
        if kind != GD and not back:
            adam(gradient, state.mean, state.square, step, beta2)
