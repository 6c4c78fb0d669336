"""Made-up sales whose true values are known.

A price is a power law of area, with a town, a market and noise as factors.
"""

from datetime import date, timedelta

import numpy as np
import polars as pl

START = date(2015, 1, 1)


def houses(rows=600, seed=0, noise=0.15, index=None, years=(0, 4)):
    """`index` gives the market's log level by years since START, and adds a column `sold`."""
    random = np.random.default_rng(seed)
    area, age = (
        np.exp(random.normal(7.4, 0.35, rows)).round(),
        random.integers(0, 100, rows).astype(float),
    )
    town = random.integers(0, 4, rows)
    log_price = 5.5 + 0.95 * np.log(area) - 0.003 * age + np.array([0, 0.3, -0.2, 0.1])[town]
    table = pl.DataFrame(
        {"area": area, "age": age, "town": np.array(["Ash", "Birch", "Cedar", "Dale"])[town]}
    )
    if index:
        days = random.integers(int(365 * years[0]), int(365 * years[1]), rows)
        table = table.with_columns(sold=pl.Series([START + timedelta(int(day)) for day in days]))
        log_price = log_price + index(days / 365.2425)
    return table.with_columns(price=np.exp(log_price + noise * random.normal(size=rows)))


def times(table, factor, column="price"):
    """With a column multiplied by a factor for each row, or for some rows by their place."""
    if isinstance(factor, dict):
        factor = np.array([factor.get(row, 1.0) for row in range(table.height)])
    return table.with_columns(pl.col(column) * factor)


def log_error(runner, table):
    return float(abs(np.log(runner.predict(table) / table["price"].to_numpy())).mean())


def notes(runner):
    return " ".join(runner.summary.notes)
