"""A large CSV to a tested ridge model, as a whole process, beside pandas with scikit-learn.

python benchmarks/streaming.py [GIGABYTES]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import RIDGEPOLE, heading, process, row, seconds

PEER = """
import sys, pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
x = pd.read_csv(sys.argv[1])
y = x.pop(sys.argv[2])
x, x_test, y, y_test = train_test_split(x, y, test_size=0.2)
print(Ridge().fit(x, y).score(x_test, y_test))
"""


def write(path: Path, gigabytes: float, decimals: int | None, columns: int = 30) -> None:
    random = np.random.default_rng(0)
    weights = random.normal(size=columns)
    with open(path, "wb") as stream:
        while stream.tell() < gigabytes * 1e9:
            x = random.normal(size=(50_000, columns))
            frame = pl.DataFrame(x).with_columns(y=x @ weights + random.normal(size=len(x)))
            frame.write_csv(stream, include_header=stream.tell() == 0, float_precision=decimals)


def main(gigabytes: float, decimals: int | None) -> None:
    heading(f"{gigabytes:g} GB, 31 columns, {decimals or 'all'} decimals", "Time", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "large.csv"), Path(folder, "model")
        write(table, gigabytes, decimals)
        commands = {
            "`train --model ridge`": (
                RIDGEPOLE,
                "train",
                table,
                "--target",
                "y",
                "--model",
                "ridge",
                "-o",
                model,
            ),
            "pandas and scikit-learn": (sys.executable, "-c", PEER, table, "y"),
            "`evaluate`": (RIDGEPOLE, "evaluate", model, table),
            "`inspect`": (RIDGEPOLE, "inspect", table),
            "`predict`": (RIDGEPOLE, "predict", model, table),
        }
        small = (
            gigabytes <= 2
        )  # beyond that the peer needs too much memory, and only `train` is run, once
        for name, command in list(commands.items())[: None if small else 1]:
            time, peak = min(process(*command) for _ in range(1 + small))
            row(name, seconds(time), f"{peak:,.0f} MB")


if __name__ == "__main__":
    size = float(sys.argv[1]) if sys.argv[1:] else 1
    for decimals in (6, None) if size <= 2 else (6,):
        main(size, decimals)
