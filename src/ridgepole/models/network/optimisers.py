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
    sides: Array  # SOAP: for each weight matrix's two sides, a covariance, a basis and its transpose
    side_starts: Array
    spare: Array


def initial_state(shape: Shape, kind: int) -> OptimiserState:
    count = int(shape.starts[-1])
    sizes = np.column_stack([shape.widths[1:], shape.widths[:-1] + 1]).ravel()
    sizes = np.where((sizes <= WIDEST_BASIS) & (kind == SOAP), sizes, 0)
    sides = np.concatenate(
        [np.stack([np.zeros((n, n)), np.eye(n), np.eye(n)]).ravel() for n in sizes], dtype=np.float32
    )
    spare = np.zeros(max(count, 2 * sizes.max() ** 2) if kind == SOAP else 0, np.float32)
    mean, square = np.zeros((2, count), np.float32)
    return OptimiserState(mean, square, sides, np.cumsum([0, *(3 * sizes**2)]), spare)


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
    """(3, n, n): a covariance, its eigenvectors as rows, and as columns. n is 0 for a side that is not rotated."""
    flat = state.sides[state.side_starts[index] : state.side_starts[index + 1]]
    n = int(np.sqrt(len(flat) / 3) + 0.5)
    return flat.reshape(3, n, n)


@compiled()
def _rotate(matrix: Array, left: Array, right: Array, spare: Array, back: np.bool_) -> None:
    """matrix ← L matrix Rᵀ, or Lᵀ matrix R to go `back`."""
    columns = matrix.shape[1]
    half = spare[: matrix.size].reshape(matrix.shape)
    multiply(left[2 if back else 1], matrix, half, columns)
    if right.size:
        multiply(half, right[1 if back else 2], matrix, columns)
    else:
        for i in range(len(matrix)):
            for j in range(columns):
                matrix[i, j] = half[i, j]


@compiled("reassoc", "contract", "nsz")
def _refresh(side: Array, spare: Array) -> None:
    """Move the basis toward the covariance's eigenvectors: one power iteration, then Gram-Schmidt."""
    covariance, basis, n = side[0], side[1], side.shape[1]
    moved, overlaps = spare[: n * n].reshape(n, n), spare[n * n : n * n + n].reshape(1, n)
    multiply(basis, covariance, moved, n)
    trace = np.float32(1e-25)
    for i in range(n):
        trace += covariance[i, i]
    scale = np.float32(1) / trace
    for i in range(n):
        for k in range(n):  # a little of the old basis settles the directions that no gradient has taken
            basis[i, k] = scale * moved[i, k] + np.float32(1e-4) * basis[i, k]
        for _ in range(2):  # the second pass takes out what rounding left of the earlier rows
            multiply_transposed(basis[i : i + 1], basis[:i], overlaps[:, :i], n)
            multiply(overlaps[:, :i], basis[:i], moved[:1], n)
            for k in range(n):
                basis[i, k] -= moved[0, k]
        length = TINY
        for k in range(n):
            length += basis[i, k] * basis[i, k]
        for k in range(n):
            basis[i, k] /= np.sqrt(length)
        for k in range(n):
            side[2, k, i] = basis[i, k]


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
            _rotate(mean, left, right, state.spare, back=YES)
            _refresh(left, state.spare)
            _refresh(right, state.spare)
            _rotate(mean, left, right, state.spare, back=NO)
        _rotate(g, left, right, state.spare, back)


@compiled(inline=True)
def to_direction(kind: int, shape: Shape, gradient: Array, state: OptimiserState, step: int, beta2: float) -> None:
    """Turn the gradient, in place, into the direction to descend. Plain gradient descent leaves it as it is."""
    for back in (NO, YES):
        if kind == SOAP:
            _rotate_gradient(shape, gradient, state, step, back)
        if kind != GD and not back:
            adam(gradient, state.mean, state.square, step, beta2)
