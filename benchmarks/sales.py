"""The default model on raw sales files, unaided, beside peers that are given an expert's help.

python benchmarks/sales.py SALES [--effort high] [--only NAME ...]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from timing import heading, row, seconds

import ridgepole as rp
from ridgepole.settings import EFFORTS

BEST_PEER = {  # the least error of CatBoost, LightGBM and AutoGluon, from the folder's README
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
CHEAP = 0.05  # of the median price: such test rows are not scored, and such training rows are kept from the peers


def split(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """The rows to train on, those to score, and the price that makes a row cheap."""
    table = pd.read_csv(path, low_memory=False)
    if "date" in table:
        dates = pd.to_datetime(table["date"])
        later = dates > dates.quantile(0.85)
    else:
        later = np.random.RandomState(0).rand(len(table)) < 0.2
    train, test = table[~later], table[later]
    cheap = CHEAP * train["price"][train["price"] > 0].median()
    return train, test[test["price"] > cheap], cheap


def error(predicted: np.ndarray, test: pd.DataFrame) -> float:
    return float(abs(np.log(predicted / test["price"].to_numpy())).mean())


def ridgepole(train: pd.DataFrame, test: pd.DataFrame, effort: str = rp.Auto.effort) -> tuple[float, float, float]:
    """Its error, its seconds to train, and the share of prices inside its 90% ranges."""
    started = time.perf_counter()
    runner = rp.Runner(rp.Auto(effort=effort), test_size=0, time="date" if "date" in train else None)
    runner.train(train, "price")
    spent, (lower, upper) = time.perf_counter() - started, runner.predict_interval(test)
    return error(runner.predict(test), test), spent, float(test["price"].between(lower, upper).mean())


def catboost(train: pd.DataFrame, test: pd.DataFrame, cheap: float) -> tuple[float, float]:
    def features(table: pd.DataFrame) -> pd.DataFrame:
        if "date" in table:
            table = table.assign(date=(pd.to_datetime(table["date"]) - pd.Timestamp(0)).dt.days)
        return table.drop(columns="price").fillna(dict.fromkeys(texts, "NA"))

    texts = [name for name in train if name != "date" and not pd.api.types.is_numeric_dtype(train[name])]
    train = train[train["price"] > cheap]
    known, started = features(train), time.perf_counter()
    model = CatBoostRegressor(verbose=0, cat_features=texts, allow_writing_files=False)
    model.fit(known, np.log(train["price"]))
    spent = time.perf_counter() - started
    return error(np.exp(model.predict(features(test))), test), spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sales", type=Path)
    parser.add_argument("--effort", choices=EFFORTS, default=rp.Auto.effort)
    parser.add_argument("--only", nargs="+", choices=list(BEST_PEER), default=list(BEST_PEER))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    ridgepole(*split(arguments.sales / "cars.csv.gz")[:2])  # compile
    heading("Table", "Error", "Over the best peer", "90% ranges held", "Time", "CatBoost's error", "Over its time")
    found = []
    for name in arguments.only:
        train, test, cheap = split(arguments.sales / f"{name}.csv.gz")
        (own, spent, held), (peer, allowed) = ridgepole(train, test, arguments.effort), catboost(train, test, cheap)
        ratio = own / BEST_PEER[name]
        row(name, f"{own:.4f}", f"{ratio:.3f}", f"{held:.1%}", seconds(spent), f"{peer:.4f}", f"{spent / allowed:.2f}")
        found.append((ratio, held, spent, allowed))
    ratios, held, spent, allowed = np.array(found).T
    geometric, total = np.exp(np.log(ratios).mean()), spent.sum() / allowed.sum()
    row("All", "", f"{geometric:.3f}", f"{held.mean():.1%}", seconds(spent.sum()), "", f"{total:.2f}")
