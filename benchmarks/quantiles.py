"""How well the default model's quantiles hold, what --loss mae gains, and how ranges do on counts.

python benchmarks/quantiles.py DATA
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
from protocol import TABLES, load, splits
from timing import heading, row

from ridgepole.estimators import RidgepoleRegressor

SHARES = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95])
SEEDS = 10
COUNTS = {
    "Poisson, mean 0.3": lambda random, rate: random.poisson(0.22 * rate),
    "Poisson, mean 1.4": lambda random, rate: random.poisson(rate),
    "Poisson, mean 10": lambda random, rate: random.poisson(7.4 * rate),
    "Negative binomial, mean 1.4": lambda random, rate: random.poisson(
        rate * random.exponential(size=len(rate))
    ),
}


def on_a_table(data: Path, name: str) -> tuple[np.ndarray, float]:
    """The share of test rows under each quantile, and the MAE of loss="mae" over the default's."""
    (x, y), held, errors = load(data, name), [], []
    for train, test in islice(splits(len(y)), 3):
        mean, median = (
            RidgepoleRegressor(loss=loss).fit(x.iloc[train], y[train]) for loss in (None, "mae")
        )
        held.append((y[test, None] <= mean.predict_quantiles(x.iloc[test], SHARES)).mean(axis=0))
        errors.append(
            [abs(model.predict(x.iloc[test]) - y[test]).mean() for model in (median, mean)]
        )
    return np.mean(held, axis=0), np.divide(*np.mean(errors, axis=0))


def on_counts(draw, rows: int, seed: int) -> tuple[float, float]:
    """The share of new rows inside the 90% range: of all, and of the top fifth by prediction."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows + 5000, 4))
    y = draw(random, np.exp(0.7 * x[:, 0] + 0.4 * x[:, 1]))
    model = RidgepoleRegressor().fit(x[:rows], y[:rows])
    (lower, upper), top = (
        model.predict_interval(x[rows:]),
        model.predict(x[rows:]).argsort()[-1000:],
    )
    inside = (lower <= y[rows:]) & (y[rows:] <= upper)
    return inside.mean(), inside[top].mean()


if __name__ == "__main__":
    held, ratios = map(
        np.array, zip(*(on_a_table(Path(sys.argv[1]), name) for name in TABLES), strict=True)
    )
    heading("Quantile", *map(str, SHARES))
    row("Test rows under it", *(f"{share:.1%}" for share in held.mean(axis=0)))
    row(
        "A table's mean distance from that share, in points",
        *(f"{100 * off:.1f}" for off in abs(held - SHARES).mean(axis=0)),
    )
    heading("MAE of loss=mae over the default's", "Lower on", "Best", "Worst")
    row(
        f"{np.exp(np.log(ratios).mean()):.3f}",
        (ratios < 1).sum(),
        f"{ratios.min():.2f}",
        f"{ratios.max():.2f}",
    )
    heading("Counts", "400 rows: all", "Top fifth", "2,000 rows: all", "Top fifth")
    for name, draw in COUNTS.items():
        shares = [
            np.mean([on_counts(draw, rows, seed) for seed in range(SEEDS)], axis=0)
            for rows in (400, 2000)
        ]
        row(name, *(f"{share:.1%}" for share in np.concatenate(shares)))
