"""The least-squares estimators' `fit`, beside scikit-learn's."""

from functools import partial

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from timing import best_times, heading, row, seconds

from ridgepole.estimators import LinearRegressor, RidgeRegressor

PAIRS = {
    "`LinearRegression`": (LinearRegressor(), LinearRegression()),
    "`Ridge`": (RidgeRegressor(alpha=1.0), Ridge(alpha=1.0)),
    "`RidgeCV`, 50 penalties": (RidgeRegressor(), RidgeCV(np.logspace(-3, 4, 50))),
}

if __name__ == "__main__":
    heading("Table", "Peer", "Its time", "ridgepole", "Faster by")
    for rows, columns in ((500, 13), (100_000, 300), (1_000_000, 50)):
        random = np.random.default_rng(0)
        x = random.normal(size=(rows, columns))
        y = x @ random.normal(size=columns) + random.normal(size=rows)
        for name, pair in PAIRS.items():
            repeats = 300 if rows < 1000 else 2 if "CV" in name else 4
            ours, theirs = best_times(
                *(partial(model.fit, x, y) for model in pair), repeats=repeats
            )
            row(
                f"{rows:,} × {columns}",
                name,
                seconds(theirs),
                seconds(ours),
                f"{theirs / ours:.1f}×",
            )
    for columns in (12, 30, 60):
        x = (
            random.normal(size=(700_000, columns)) + random.uniform(5, 100, columns)
        ) * np.logspace(-2, 5, columns)
        y, (name, pair) = (
            x @ random.normal(size=columns) + random.normal(size=len(x)),
            next(iter(PAIRS.items())),
        )
        ours, theirs = best_times(*(partial(model.fit, x, y) for model in pair))
        row(
            f"700,000 × {columns}, uneven",
            name,
            seconds(theirs),
            seconds(ours),
            f"{theirs / ours:.1f}×",
        )
