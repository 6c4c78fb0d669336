"""Each loss, with its derivative by the prediction."""

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled

MSE, MAE, HUBER = range(3)  # the order of settings.LOSSES


@compiled("reassoc", "contract", "nsz", entry=True)
def loss_and_grads(
    kind: int, huber_delta: float, outputs: Array, y: Array, weight: Array, rows: Array, share: float, grads: Array
) -> float:
    """The weighted sum of these rows' losses. `grads` receives `share` times each one's derivative.

    Huber's loss is half the squared error up to `huber_delta` and a straight line beyond it.
    """
    total = np.float32(0)
    limit, scale = np.float32(huber_delta), np.float32(share)
    for r in range(len(rows)):
        row = np.uint64(rows[r])
        error = outputs[r] - y[row]
        if kind == MSE:
            loss, slope = error * error, error + error
        elif kind == MAE:
            loss, slope = abs(error), np.float32(error > 0) - np.float32(error < 0)
        else:
            slope = min(max(error, -limit), limit)
            loss = slope * (error - np.float32(0.5) * slope)
        total += weight[row] * loss
        grads[r] = scale * weight[row] * slope
    return float(total)
