"""Made-up sales whose true prices are known."""

import numpy as np
import polars as pl

DISTRICTS = {"north": 0.0, "south": 40.0, "east": -25.0}


def homes(rows: int = 300, seed: int = 0, noise: float = 5.0) -> pl.DataFrame:
    """`colour` and `noise` have no effect on `price`."""
    random = np.random.default_rng(seed)
    area, age = random.uniform(40, 200, rows).round(1), random.integers(0, 80, rows).astype(float)
    district = random.choice(list(DISTRICTS), rows, p=[0.5, 0.3, 0.2])
    price = 150 + 2 * area - 0.5 * age + np.array([DISTRICTS[name] for name in district])
    return pl.DataFrame(
        {
            "area": area,
            "age": age,
            "district": district,
            "colour": random.choice(["red", "grey"], rows),
            "noise": random.normal(0, 1e6, rows),
            "price": price + noise * random.standard_normal(rows),
        }
    )
