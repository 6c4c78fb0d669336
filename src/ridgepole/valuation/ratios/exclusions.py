"""The sales that a ratio study leaves out: those that have no ratio, and outliers if asked."""

import math

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.arrays import Array
from ridgepole.features.roles.prices import token_amount
from ridgepole.features.splitting.sides import ROW
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import SetAside
from ridgepole.standard import TRIM_RANGES


def token_of(pipeline: Pipeline) -> float | None:
    """The amount up to which a model takes a price for a token, such as a sale for $1.

    It is None if the model leaves that to be judged from the prices themselves.
    """
    return pipeline.token if pipeline.training.settings.screen else 0.0


def real_sales(scored: Scored, token: float | None = None) -> tuple[Scored, list[SetAside]]:
    """The rows that have a ratio, and why the others have none. A price up to `token` is none."""
    if token is None:
        token = token_amount(scored.y[~np.isnan(scored.y)])
    faults = {
        "no price": np.isnan(scored.y),
        f"no real price: {token:,.10g} or less": scored.y <= token,
        "no value": np.isnan(scored.predicted),
    }
    positions = scored.frame[ROW].to_numpy()
    kept = np.ones(len(scored.y), bool)
    set_aside = []
    for reason, faulty in faults.items():
        set_aside += SetAside.of(reason, positions[faulty & kept])
        kept &= ~faulty
    return scored[kept], set_aside


def trim_outliers(sales: Scored) -> tuple[Array, list[SetAside]]:
    """A mask of the sales whose ratios are no outliers, and a record of the others."""
    ratio = sales.predicted / sales.y
    low, high = _trim_limits(ratio)
    kept = (low <= ratio) & (ratio <= high)
    reason = f"an outlying ratio, under {low:.3f} or over {high:.3f}"
    return kept, list(SetAside.of(reason, sales.frame[ROW].to_numpy()[~kept]))


def _trim_limits(ratio: Array) -> tuple[float, float]:
    # The standard's quartiles are at ranks (n + 1) / 4, which NumPy calls Weibull's method.
    first, third = np.quantile(ratio, [0.25, 0.75], method="weibull").tolist()
    if math.isclose(first, third):  # every other ratio would be an outlier
        return -math.inf, math.inf
    margin = TRIM_RANGES * (third - first)
    return first - margin, third + margin
