"""The 15 open tables and their splits."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

TABLES = [
    *("bostonHousing", "concrete", "energy", "yacht", "wine-quality-red", "airfoil", "insurance", "ames"),
    *("abalone", "kin8nm", "power-plant", "california", "king_county", "bike_hour", "diamonds"),
]


def load(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Features and target, less identifiers, with King County's date as days."""
    frame = pd.read_csv(next(data.glob(f"*/{name}.csv*")))
    frame = frame.drop(columns=["id", "Order", "PID", "instant", "dteday"], errors="ignore")
    if "date" in frame:
        dates = pd.to_datetime(frame["date"])
        frame["date"] = (dates - dates.min()).dt.days
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(float)


def splits(rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for seed in range(5 if rows < 2000 else 2 if rows < 6000 else 1):
        order = np.random.RandomState(seed).permutation(rows)
        yield order[: int(0.8 * rows)], order[int(0.8 * rows) :]


def uci_splits(data: Path, name: str, rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for line in (data / "uci" / f"{name}.test-rows.txt").read_text().splitlines():
        test = np.array(line.replace(",", " ").split(), int)
        yield np.setdiff1d(np.arange(rows), test), test
