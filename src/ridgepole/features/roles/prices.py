"""Whether a target is a price, and the amount up to which it is only a token."""

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.roles.names import is_price

TOKEN = 0.01  # of the median price, at most
DEVIATIONS = 4  # of the logarithm below the median, at least, where prices differ that widely
FIRST_GUESS = 1e-4  # of the 80th percentile: left out, so that tokens cannot drag the median down
MOST_NEGATIVE = 0.01  # of the rows
NINETIETH = 1.2816  # percentile of a normal distribution, in standard deviations


def holds_prices(name: str, values: Array) -> bool:
    """The one rule for a price: a column that is named as one, and whose values can be prices."""
    return is_price(name) and can_be_prices(values[~np.isnan(values)])


def can_be_prices(y: Array) -> bool:
    """Whether amounts are positive, but for zeros, a stray refund or a stand-in such as -1."""
    return bool((y > 0).sum() >= 2 and (y < -token_amount(y)).mean() <= MOST_NEGATIVE)


def token_amount(y: Array) -> float:
    """The amount up to which a price is no real one, such as the $1 or $10 of a gift."""
    if not (y > 0).any():
        return 0.0
    surely_tokens = FIRST_GUESS * np.quantile(y[y > 0], 0.8, method="lower")
    median, high = np.quantile(np.log(y[y > surely_tokens]), [0.5, 0.9])
    deviation = (high - median) / NINETIETH
    amount = np.exp(median + min(np.log(TOKEN), -DEVIATIONS * deviation))
    return float(f"{amount:.2g}")
