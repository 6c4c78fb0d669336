"""What `screen` finds of junk that is planted in real sales.

python benchmarks/screening.py SALES
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from protocol import CHEAP, FIRST_SALES
from timing import heading, row, seconds

import ridgepole as rp

PLANTED, SEEDS = 0.01, 3

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    heading(
        "Table",
        "Planted rows found",
        "Quarter prices found",
        "Others flagged",
        "As too high or low",
        "Time",
    )
    rp.screen("boston", "MEDV")  # compile
    for name in FIRST_SALES:
        table, found = rp.read_table(Path(sys.argv[1], f"{name}.csv.gz")), []
        price = table["price"].to_numpy()
        real = price > CHEAP * np.median(price[price > 0])
        for seed in range(SEEDS):
            kind = (
                np.random.default_rng(seed).choice(
                    4, len(price), p=[1 - PLANTED, *[PLANTED / 3] * 3]
                )
                * real
            )
            started = time.perf_counter()
            flag = rp.screen(
                table.with_columns(price=np.choose(kind, [price, 10 * price, 1, price / 4])),
                "price",
            )["flag"]
            spent, flagged, rest = (
                time.perf_counter() - started,
                flag.is_not_null().to_numpy(),
                real & (kind == 0),
            )
            far = flag.str.contains("far too").fill_null(False).to_numpy()
            found.append(
                [
                    flagged[kind > 0].mean(),
                    flagged[kind == 3].mean(),
                    flagged[rest].mean(),
                    far[rest].mean(),
                ]
            )
        row(name, *(f"{share:.1%}" for share in np.mean(found, axis=0)), seconds(spent))
