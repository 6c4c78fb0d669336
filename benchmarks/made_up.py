"""Made-up tables for timing, which nothing was tuned on."""

import numpy as np
import pandas as pd


def houses(rows: int, seed: int = 0, text: bool = True) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    x, town = random.normal(size=(rows, 12)), random.integers(0, 25, rows)
    log_price = (
        12
        + 0.3 * x[:, 0]
        + 0.2 * np.sin(2 * x[:, 1]) * x[:, 2]
        + 0.03 * x.sum(axis=1)
        + 0.2 * np.cos(town) * text
    )
    frame = pd.DataFrame(x.round(4)).add_prefix("measure ")
    frame = frame.assign(town=[f"town {n}" for n in town]) if text else frame
    return frame.assign(price=np.exp(log_price + 0.1 * random.normal(size=rows)).round())


def sales(rows: int, seed: int = 0, estates: int = 200, words: int = 0) -> pd.DataFrame:
    """Eight years of sales, with ids, coordinates, assessed values, 1% of junk and perhaps text."""
    random = np.random.default_rng(seed)
    estate, days = random.integers(0, estates, rows), random.integers(0, 2922, rows)
    north, east, worth = np.random.default_rng(0).normal(size=(3, estates))[:, estate]
    area, age = np.exp(random.normal(4.7, 0.35, rows)).round(), random.integers(0, 120, rows)
    value = np.exp(
        8 + 0.9 * np.log(area) - 0.002 * age + 0.2 * worth + 0.1 * north + 0.05 * days / 365
    )
    table = {
        "parcel_id": random.permutation(rows) + 10**8,
        "date": np.datetime64("2017-01-01") + days,
        "estate": np.char.add("estate ", estate.astype(str)),
        "latitude": (52 + 0.04 * north + random.normal(0, 0.002, rows)).round(5),
        "longitude": (0.06 * east + random.normal(0, 0.003, rows)).round(5),
        "area": area,
        "rooms": np.maximum(area // 25 + random.integers(-1, 2, rows), 1),
        "age": age,
        "assessed": (value * random.lognormal(-0.05, 0.1, rows)).round(-2),
    }
    if words:
        drawn = random.zipf(1.3, (rows, words)) % 17_576
        letters = np.array(list("abcdefghijklmnopqrstuvwxyz"), object)
        table["description"] = list(
            map(" ".join, letters[drawn % 26] + letters[drawn // 26 % 26] + letters[drawn // 676])
        )
        value = value * 1.1 ** (drawn == 30).any(axis=1)
    junk = random.choice([1, 0, 0.25, 10], rows, p=[0.99, 0.004, 0.003, 0.003])
    return pd.DataFrame(
        table | {"price": (value * junk * random.lognormal(0, 0.1, rows)).round(-2)}
    )
