"""Small tables whose right answers are known, and one quick model of each kind."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import ridgepole as rp

MODELS = [rp.Linear(), rp.Ridge(), rp.Polynomial(), rp.MLP(), rp.Deep(), rp.Kernel(), rp.Auto()]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)


def homes(rows=150, seed=0, noise=5.0):
    """price = 100 + 2 · area + 10 · rooms + the town's effect."""
    random = np.random.default_rng(seed)
    area, rooms = random.uniform(40, 200, rows).round(1), random.integers(1, 6, rows)
    town = random.integers(0, 3, rows)
    price = (
        100
        + 2 * area
        + 10 * rooms
        + np.array([0, 40, -30])[town]
        + noise * random.normal(size=rows)
    )
    return pl.DataFrame(
        {
            "area": area,
            "rooms": rooms,
            "town": np.array(["Ash", "Birch", "Cedar"])[town],
            "price": price,
        }
    )


def sales(rows=400, seed=0, years=4):
    """Homes with dates: prices rise by 20 a year, and by 15 more in midsummer."""
    days = np.sort(np.random.default_rng(seed).integers(0, 365 * years, rows))
    change = 20 * days / 365.2425 - 15 * np.cos(2 * np.pi * days / 365.2425)
    dates = [date(2015, 1, 1) + timedelta(int(day)) for day in days]
    return homes(rows, seed).with_columns(pl.Series("sold", dates), pl.col("price") + change)


def fit(model, table, target="price", **settings):
    return rp.Runner(model, **{"test_size": 0} | settings).train(table, target)


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2)))
