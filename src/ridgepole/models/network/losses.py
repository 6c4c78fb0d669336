"""Each loss, with its derivative by the prediction."""

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled

MSE, MAE, HUBER = range(3)  # the order of settings.LOSSES


@compiled("reassoc", "contract", "nsz", entry=True)
def loss_and_grads(
    kind: int,
    huber_delta: float,
    outputs: Array,
    y: Array,
    weight: Array,
    rows: Array,
    share: float,
    grads: Array,
) -> float:
    """Return the weighted sum of these rows' losses, and set `grads` to `share` of its derivative.

    `outputs` and `grads` have one value for each of `rows`, which index `y` and `weight`.
    """
    total = np.float32(0)
    delta = np.float32(huber_delta)
    scale = np.float32(share)
    for r in range(len(rows)):
        row = np.uint64(rows[r])
        error = outputs[r] - y[row]
        if kind == MSE:
            loss = error * error
            slope = error + error
        elif kind == MAE:
            loss = abs(error)
            slope = np.float32(error > 0) - np.float32(error < 0)
        else:  # Huber's: half the squared error up to delta, and a straight line beyond it
            slope = min(max(error, -delta), delta)
            loss = slope * (error - np.float32(0.5) * slope)
        total += weight[row] * loss
        grads[r] = scale * weight[row] * slope
    return float(total)
