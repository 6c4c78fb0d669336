"""Whether a target is a price, and the amount up to which it is only a token."""

import numpy as np

from ridgepole.arrays import Array

TOKEN = 0.01  # of the median price, at most
DEVIATIONS = 4  # and this many standard deviations of the logarithm below it, where prices differ that widely
FIRST_GUESS = 1e-4  # of the price at the 80th percentile, so that many tokens cannot drag the median down
MATERIAL = 0.01  # of the rows
NINETIETH = 1.2816  # percentile of a normal distribution, in standard deviations


def token_amount(y: Array) -> float:
    if not (y > 0).any():
        return 0.0
    logs = np.log(y[y > FIRST_GUESS * np.quantile(y[y > 0], 0.8, method="lower")])
    median, high = np.quantile(logs, [0.5, 0.9])
    amount = np.exp(median + min(np.log(TOKEN), -DEVIATIONS * (high - median) / NINETIETH))
    return float(f"{amount:.2g}")


def can_be_prices(y: Array) -> bool:
    """A stray refund or a stand-in such as -1 does not make a price a signed amount."""
    return bool((y > 0).sum() >= 2 and (y < -token_amount(y)).mean() <= MATERIAL)
