"""The default model beside its peers: error, time and ranges, with defaults on every side.

python benchmarks/accuracy.py DATA [--effort high] [--realmlp] [--only NAME ...]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from protocol import TABLES, load, splits, uci_splits
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import heading, row, seconds

from ridgepole.estimators import RidgepoleRegressor
from ridgepole.settings import EFFORTS, Auto

BEST_PUBLISHED = {
    "bostonHousing": 2.65,
    "concrete": 4.15,
    "energy": 0.42,
    "wine-quality-red": 0.61,
    "yacht": 0.48,
}


def contenders(x: pd.DataFrame, realmlp: bool = False) -> dict:
    """Each model, and the table as it needs it."""
    texts = [name for name in x if not pd.api.types.is_numeric_dtype(x[name])]
    filled = x.fillna(dict.fromkeys(texts, "NA"))
    coded = filled.astype(dict.fromkeys(texts, "category"))
    prepare = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    network = TransformedTargetRegressor(
        make_pipeline(prepare, MLPRegressor(random_state=0)), transformer=StandardScaler()
    )
    found = {
        "CatBoost": (
            lambda: CatBoostRegressor(verbose=0, cat_features=texts, allow_writing_files=False),
            filled,
        ),
        "ridgepole": (RidgepoleRegressor, x),
        "With keep_rows": (lambda: RidgepoleRegressor(keep_rows=True), x),
        "scikit-learn boosting": (lambda: HistGradientBoostingRegressor(random_state=0), coded),
        "scikit-learn MLP": (lambda: network, filled),
    }
    if realmlp:
        from pytabkit import RealMLP_TD_Regressor

        found["RealMLP"] = (RealMLP_TD_Regressor, coded.fillna(x.median(numeric_only=True)))
    return found


def rmse(predicted: np.ndarray, y: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - y) ** 2)))


def interval_score(lower: np.ndarray, upper: np.ndarray, y: np.ndarray) -> float:
    return float(
        np.mean(upper - lower + 20 * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0)))
    )


def conformal(
    model, x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Split-conformal 90% ranges, calibrated on a fifth of the training rows."""
    cut = int(0.8 * len(y))
    errors = np.sort(abs(model.fit(x[:cut], y[:cut]).predict(x[cut:]) - y[cut:]))
    reach = errors[int(np.ceil(0.9 * (len(errors) + 1))) - 1]
    return model.predict(new) - reach, model.predict(new) + reach


def measure(
    models: dict, y: np.ndarray, ranged: tuple[str, ...] = ("ridgepole", "CatBoost")
) -> pd.DataFrame:
    """A column for each model: its means over the splits."""
    found = []
    for train, test in splits(len(y)):
        for name, (make, table) in models.items():
            known, new = table.iloc[train], table.iloc[test]
            started = time.perf_counter()
            model = make().fit(known, y[train])
            result = {
                "model": name,
                "rmse": rmse(model.predict(new), y[test]),
                "time": time.perf_counter() - started,
            }
            if name in ranged:
                lower, upper = (
                    conformal(make(), known, y[train], new)
                    if name == "CatBoost"
                    else model.predict_interval(new)
                )
                result |= {
                    "score": interval_score(lower, upper, y[test]),
                    "held": np.mean((lower <= y[test]) & (y[test] <= upper)),
                }
            found.append(result)
    return pd.DataFrame(found).groupby("model", sort=False).mean().T


def geometric(values) -> float:
    return float(np.exp(np.mean(np.log(values))))


def open_tables(data: Path, names: list[str], realmlp: bool) -> None:
    results = []
    for name in names:
        x, y = load(data, name)
        found = measure(contenders(x, realmlp), y)
        ratios, others = found.div(found["CatBoost"], axis=0), list(found)[1:]
        if not results:
            heading("Table", "CatBoost", *others, "90% ranges held", "Interval score")
        cells = [f"{ratios[m]['rmse']:.2f}, {found[m]['time']:.1f} s" for m in others]
        peer = f"{found['CatBoost']['rmse']:.6g}, {found['CatBoost']['time']:.1f} s"
        row(
            name,
            peer,
            *cells,
            f"{found['ridgepole']['held']:.1%}",
            f"{ratios['ridgepole']['score']:.2f}",
        )
        results.append((found, ratios))
    found, ratios = (pd.concat(frames) for frames in zip(*results, strict=True))
    found, ratios = (
        {key: frame.loc[[key]] for key in frame.index.unique()} for frame in (found, ratios)
    )
    cells = [
        f"{geometric(ratios['rmse'][m]):.3f}, {found['time'][m].sum():.0f} s"
        for m in list(found["time"])
    ]
    held, errors, times = (
        found["held"]["ridgepole"],
        ratios["rmse"]["ridgepole"],
        found["time"].sum(),
    )
    row(
        "Geometric mean, total",
        *cells,
        f"{held.mean():.1%}",
        f"{geometric(ratios['score']['ridgepole']):.2f}",
    )
    print(
        f"\nWins: {(errors < 1).sum()} of {len(names)}. Median RMSE ratio: {errors.median():.3f}."
    )
    print(f"Time over CatBoost's: {times['ridgepole'] / times['CatBoost']:.2f} in total,", end=" ")
    print(f"{geometric(ratios['time']['ridgepole']):.2f} as a geometric mean,", end=" ")
    print(f"{ratios['time']['ridgepole'].max():.2f} at worst. Worst coverage: {held.min():.1%}.")


def high_effort(data: Path, names: list[str]) -> None:
    heading(
        "Table", "CatBoost", "With keep_rows", "And high effort", "Times as long", "90% ranges held"
    )
    results = []
    for name in names:
        x, y = load(data, name)
        models = {key: contenders(x)[key] for key in ("CatBoost", "With keep_rows")}
        models["high"] = (lambda: RidgepoleRegressor(keep_rows=True, effort="high"), x)
        found = measure(models, y, ranged=("high",))
        (peer, *errors), (allowed, usual, spent), held = (
            found.loc["rmse"],
            found.loc["time"],
            found["high"]["held"],
        )
        cells = [
            f"{error / peer:.3f}, {own:.1f} s"
            for error, own in zip(errors, (usual, spent), strict=True)
        ]
        row(name, f"{peer:.6g}, {allowed:.1f} s", *cells, f"{spent / usual:.0f}", f"{held:.1%}")
        results.append((errors[0] / peer, errors[1] / peer, allowed, usual, spent, held))
    normal, high, allowed, usual, spent, held = np.array(results).T
    pairs = (([1], allowed), (normal, usual), (high, spent))
    cells = [f"{geometric(errors):.3f}, {times.sum():.0f} s" for errors, times in pairs]
    row("Geometric mean, total", *cells, f"{spent.sum() / usual.sum():.0f}", f"{held.mean():.1%}")
    print(f"\nWins: {(high < 1).sum()} of {len(names)}. Median RMSE ratio: {np.median(high):.3f}.")
    print(f"Time over CatBoost's: {spent.sum() / allowed.sum():.1f} in total.")


def standard_splits(data: Path, names: list[str]) -> None:
    heading("UCI table, 20 standard splits", "ridgepole", "Best published", "Time for each")
    for name in names:
        (x, y), started = load(data, name), time.perf_counter()
        errors = [
            rmse(RidgepoleRegressor().fit(x.iloc[train], y[train]).predict(x.iloc[test]), y[test])
            for train, test in uci_splits(data, name, len(y))
        ]
        each = (time.perf_counter() - started) / len(errors)
        row(
            name,
            f"{np.mean(errors):.3f} ± {np.std(errors) / len(errors) ** 0.5:.3f}",
            BEST_PUBLISHED[name],
            seconds(each),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--effort", choices=EFFORTS, default=Auto.effort, help="high: with keep_rows, beside normal"
    )
    parser.add_argument("--realmlp", action="store_true", help="needs pytabkit")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    RidgepoleRegressor().fit(*load(arguments.data, "yacht")).predict(
        load(arguments.data, "yacht")[0]
    )  # compile
    if arguments.effort == "high":
        high_effort(arguments.data, arguments.only)
    else:
        open_tables(arguments.data, arguments.only, arguments.realmlp)
        standard_splits(arguments.data, [name for name in BEST_PUBLISHED if name in arguments.only])
