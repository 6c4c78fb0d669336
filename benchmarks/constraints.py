"""What --increasing costs on raw sales, beside LightGBM's monotone constraints.

python benchmarks/constraints.py SALES [--only NAME ...]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from protocol import log_error, split_sales
from timing import heading, row

import ridgepole as rp

SEEDS = 3
CASES = {
    "king_2015": ["sqft_living", "sqft_lot", "grade", "bathrooms", "condition"],
    "king_2006": ["SqFtTotLiving", "SqFtLot", "BldgGrade", "Bathrooms"],
    "beijing": ["面积(㎡)"],
    "singapore_hdb": ["floor_area_sqm", "remaining_lease"],
    "rentals": ["accommodates", "bedrooms", "beds"],
    "melbourne": ["BuildingArea", "Landsize", "Rooms", "Bathroom", "Car"],
}


def ridgepole(
    train: pd.DataFrame, test: pd.DataFrame, columns: list[str], held: bool
) -> np.ndarray:
    """Its error, its seconds, and the largest share of values that enlarging one column lowers."""
    found = []
    for seed in range(SEEDS):
        started, dated = time.perf_counter(), "date" if "date" in train else None
        runner = rp.Runner(
            test_size=0, seed=seed, time=dated, increasing=columns if held else ()
        ).train(train, "price")
        spent, predicted = time.perf_counter() - started, runner.predict(test)
        lowered = max(
            (runner.predict(test.assign(**{name: 1.1 * test[name]})) < predicted).mean()
            for name in columns
        )
        found.append((log_error(predicted, test), spent, lowered))
    return np.mean(found, axis=0)


def lightgbm(train: pd.DataFrame, test: pd.DataFrame, columns: list[str]) -> float:
    x = pd.concat([train, test]).drop(columns="price")
    if "date" in x:
        x["date"] = (pd.to_datetime(x["date"]) - pd.Timestamp(0)).dt.days
    signs = [int(name in columns) for name in x]
    x = x.astype({name: "category" for name in x if not pd.api.types.is_numeric_dtype(x[name])})
    x.columns = [f"x{at}" for at in range(x.shape[1])]
    model = LGBMRegressor(
        n_estimators=1000,
        learning_rate=0.03,
        monotone_constraints=signs,
        monotone_constraints_method="advanced",
        verbose=-1,
    )
    return log_error(
        np.exp(model.fit(x[: len(train)], np.log(train["price"])).predict(x[len(train) :])), test
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sales", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    ridgepole(
        *(part[:300] for part in split_sales(arguments.sales / "rentals.csv.gz")[:2]),
        ["beds"],
        held=True,
    )  # compile
    heading(
        "Table",
        "Free",
        "Values lowered",
        "Constrained",
        "Values lowered",
        "Cost",
        "Times as long",
        "LightGBM",
        "Constrained",
    )
    for name in arguments.only:
        (train, test, cleaned), columns = (
            split_sales(arguments.sales / f"{name}.csv.gz"),
            CASES[name],
        )
        free, held = (ridgepole(train, test, columns, held) for held in (False, True))
        own = [
            f"{free[0]:.4f}",
            f"{free[2]:.1%}",
            f"{held[0]:.4f}",
            f"{held[2]:.1%}",
            f"{held[0] / free[0] - 1:+.1%}",
        ]
        row(
            name,
            *own,
            f"{held[1] / free[1]:.1f}",
            *(f"{lightgbm(cleaned, test, c):.4f}" for c in ([], columns)),
        )
