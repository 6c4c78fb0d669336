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
from protocol import FIRST_SALES, NEWER_SALES, log_error, split_sales
from timing import heading, row, seconds

import ridgepole as rp
from ridgepole.settings import EFFORTS

BEST_PEER = FIRST_SALES | NEWER_SALES


def ridgepole(train: pd.DataFrame, test: pd.DataFrame, effort: str) -> tuple[float, float, float]:
    """Its error, its seconds to train, and the share of prices inside its 90% ranges."""
    started = time.perf_counter()
    runner = rp.Runner(
        rp.Auto(effort=effort), test_size=0, time="date" if "date" in train else None
    )
    runner.train(train, "price")
    spent = time.perf_counter() - started
    held = test["price"].between(*runner.predict_interval(test)).mean()
    return log_error(runner.predict(test), test), spent, float(held)


def catboost(train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    """Its error, and its seconds to train."""
    numeric = train.select_dtypes(["number", "bool"]).columns
    texts = [name for name in train if name != "date" and name not in numeric]

    def features(table: pd.DataFrame) -> pd.DataFrame:
        if "date" in table:
            table = table.assign(date=(pd.to_datetime(table["date"]) - pd.Timestamp(0)).dt.days)
        return table.drop(columns="price").fillna(dict.fromkeys(texts, "NA"))

    known = features(train)
    started = time.perf_counter()
    model = CatBoostRegressor(verbose=0, cat_features=texts, allow_writing_files=False)
    model.fit(known, np.log(train["price"]))
    spent = time.perf_counter() - started
    return log_error(np.exp(model.predict(features(test))), test), spent


def compare(sales: Path, names: list[str], effort: str, title: str) -> None:
    """A row for each table, and one for them all."""
    found = []
    for name in names:
        train, test, cleaned = split_sales(sales / f"{name}.csv.gz")
        error, spent, held = ridgepole(train, test, effort)
        peer, allowed = catboost(cleaned, test)
        ratio = error / BEST_PEER[name]
        ours = f"{error:.4f}", f"{ratio:.3f}", f"{held:.1%}", seconds(spent)
        row(name, *ours, f"{peer:.4f}", f"{spent / allowed:.2f}")
        found.append((ratio, held, spent, allowed))
    ratios, held, spent, allowed = np.array(found).T
    ours = f"{np.exp(np.log(ratios).mean()):.3f}", f"{held.mean():.1%}", seconds(spent.sum())
    row(title, "", *ours, "", f"{spent.sum() / allowed.sum():.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sales", type=Path)
    parser.add_argument("--effort", choices=EFFORTS, default=rp.Auto.effort)
    parser.add_argument("--only", nargs="+", choices=list(BEST_PEER), default=list(BEST_PEER))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    ridgepole(*split_sales(arguments.sales / "rentals.csv.gz")[:2], rp.Auto.effort)  # compile
    ours = "Error", "Over the best peer", "90% ranges held", "Time"
    heading("Table", *ours, "CatBoost's error", "Over its time")
    for title, group in (("The first ten", FIRST_SALES), ("The seven newer", NEWER_SALES)):
        if names := [name for name in group if name in arguments.only]:
            compare(arguments.sales, names, arguments.effort, f"**{title}**")
