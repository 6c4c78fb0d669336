"""The 15 tidy tables and the 17 tables of raw sales, and how each is split."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

TABLES = [
    *("bostonHousing", "concrete", "energy", "yacht", "wine-quality-red", "airfoil", "insurance"),
    *("ames", "abalone", "kin8nm", "power-plant", "california", "king_county", "bike_hour"),
    "diamonds",
]
# Each table of sales, with the least error of CatBoost, LightGBM and AutoGluon from its README.
FIRST_SALES = {
    "queens": 0.2766,
    "wimbledon": 0.2713,
    "rentals": 0.2522,
    "bengaluru": 0.2219,
    "cars": 0.1493,
    "singapore_hdb": 0.0404,
    "king_2006": 0.1968,
    "king_2015": 0.1189,
    "melbourne": 0.1467,
    "beijing": 0.1061,
}
NEWER_SALES = {
    "hartford": 0.3190,
    "nashville": 0.2110,
    "charlottesville": 0.3775,
    "poland": 0.0743,
    "taiwan": 0.4182,
    "kyoto": 0.1722,
    "ireland": 0.2494,
}
REGISTERS = ("hartford", "nashville", "charlottesville")  # one deed's price may be on many rows
CHEAP = 0.05  # of the median price: such rows are not scored, and the peers do not train on them


def load(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """A tidy table's features and target, less identifiers, with King County's date as days."""
    frame = pd.read_csv(next(data.glob(f"*/{name}.csv*")))
    frame = frame.drop(columns=["id", "Order", "PID", "instant", "dteday"], errors="ignore")
    if "date" in frame:
        dates = pd.to_datetime(frame["date"])
        frame["date"] = (dates - dates.min()).dt.days
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(float)


def splits(rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for seed in range(5 if rows < 2000 else 2 if rows < 6000 else 1):
        yield split(rows, seed)


def split(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.random.RandomState(seed).permutation(rows)
    return order[: int(0.8 * rows)], order[int(0.8 * rows) :]


def uci_splits(data: Path, name: str, rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for line in (data / "uci" / f"{name}.test-rows.txt").read_text("utf-8").splitlines():
        test = np.array(line.replace(",", " ").split(), int)
        yield np.setdiff1d(np.arange(rows), test), test


def split_sales(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The rows to train on, those to score, and the cleaned training rows that peers get."""
    table = pd.read_csv(path, low_memory=False)
    if "date" in table:
        dates = pd.to_datetime(table["date"])
        later = dates > dates.quantile(0.85)
        if not later.any():
            later = dates == dates.max()
    else:
        later = np.random.RandomState(0).rand(len(table)) < 0.2
    train = table[~later]
    clean = table["price"] > CHEAP * train["price"][train["price"] > 0].median()
    if path.name.startswith(REGISTERS):
        clean &= ~table.duplicated(["date", "price"], keep=False)
    return train, table[later & clean], table[~later & clean]


def log_error(predicted: np.ndarray, test: pd.DataFrame) -> float:
    return float(abs(np.log(predicted / test["price"].to_numpy())).mean())
