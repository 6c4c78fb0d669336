"""Made-up sales in a town, with parcels, places and dates, whose true values are known."""

import numpy as np
import polars as pl

FIRST_DAY, DAYS = np.datetime64("2019-01-01"), 4 * 365
AREA_POWER, POOL, TREND = 0.7, 0.15, 0.08  # on the logarithm of the price; the last is for a year


def value(table: pl.DataFrame) -> np.ndarray:
    years = (table["date"].to_numpy() - FIRST_DAY).astype(int) / 365.25
    place = 0.25 * np.sin(80 * (table["lat"].to_numpy() - 47.6))
    own = (
        AREA_POWER * np.log(table["area"].to_numpy() / 150)
        + POOL * (table["pool"] == "yes").to_numpy()
    )
    return 500_000 * np.exp(own + place + TREND * years)


def town(rows: int = 1500, seed: int = 0, noise: float = 0.05) -> pl.DataFrame:
    """About 6 km across. The last fifth of the rows are resales of the first fifth."""
    random, parcels = np.random.default_rng(seed), rows - rows // 5
    north, east = random.random((2, parcels))
    table = pl.DataFrame(
        {
            "parcel": random.permutation(parcels) * 7919 + 10**9,
            "lat": (47.6 + 0.055 * north).round(5),
            "long": (-122.3 + 0.08 * east).round(5),
            "suburb": np.array(["Ash", "Elm", "Fir", "Oak"])[2 * (north > 0.5) + (east > 0.5)],
            "area": (150 * np.exp(random.normal(0, 0.35, parcels))).round(1),
            "pool": random.choice(["no", "yes"], parcels, p=[0.7, 0.3]),
        }
    )[np.arange(rows) % parcels].with_columns(date=FIRST_DAY + random.integers(0, DAYS, rows))
    return table.with_columns(price=(value(table) * np.exp(random.normal(0, noise, rows))).round())
