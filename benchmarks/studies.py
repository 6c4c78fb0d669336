"""The market index against known truths, a ratio study's coverage, and what both cost.

python benchmarks/studies.py DATA [index] [coverage] [postcodes] [speed]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from timing import heading, row

import ridgepole as rp
from ridgepole.standard import ACCEPTED
from ridgepole.valuation.ratios.study import FIGURES, ratio_figures

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from market import START, houses

SEEDS, SAMPLES = 5, 2000
MARKETS = {
    "Steady growth": lambda years: 0.05 * years,
    "Boom and bust": lambda years: np.interp(years, [0, 2, 3, 4], [0, 0.35, 0.05, 0.1]),
    "A season": lambda years: 0.04 * years + 0.04 * np.sin(2 * np.pi * years),
    "Ever larger houses": lambda years: 0.05 * years,
    "No change": lambda years: 0 * years,
}
NOISES = {
    "normal": lambda random, size: 0.12 * random.normal(size=len(size)),
    "heavy-tailed": lambda random, size: 0.09 * random.standard_t(5, len(size)),
    "larger at the ends": lambda random, size: (
        0.08 * np.sqrt(1 + size**2) * random.normal(size=len(size))
    ),
}


def years_of(dates: pl.Series) -> np.ndarray:
    return (dates - START).dt.total_days().to_numpy() / 365.2425


def sales(name: str, seed: int, noise: float) -> pl.DataFrame:
    if name != "Ever larger houses":
        return houses(5000, seed, noise, MARKETS[name])
    table = houses(10_000, seed, noise, MARKETS[name])
    lean = 3 * (years_of(table["sold"]) - 2) * (np.log(table["area"].to_numpy()) - 7.4)
    return table.filter(np.random.default_rng(seed + 99).logistic(size=table.height) < lean)


def index_errors(name: str, seed: int, noise: float) -> np.ndarray:
    """Each month's, in percent, with the index and the truth scaled to the same mean."""
    found = (
        rp.Runner(test_size=0, time="sold")
        .train(sales(name, seed, noise), "price")
        .index()
        .filter(~pl.col("forecast"))
    )
    errors = np.log(found["index"].to_numpy()) - MARKETS[name](years_of(found["date"]))
    return 100 * abs(errors - errors.mean())


def index() -> None:
    heading(
        "Market",
        "Noise",
        "Mean error, %",
        "Worst seed's mean",
        "Worst month, mean of seeds",
        "Worst of all",
    )
    for noise in (0.1, 0.15):
        for name in MARKETS:
            errors = [index_errors(name, seed, noise) for seed in range(SEEDS)]
            means, tops = [e.mean() for e in errors], [e.max() for e in errors]
            row(
                name,
                noise,
                *(f"{x:.2f}" for x in (np.mean(means), max(means), np.mean(tops), max(tops))),
            )


def fair(random: np.random.Generator, rows: int, noise) -> tuple[np.ndarray, np.ndarray]:
    """Values and prices that are equally noisy readings of the market value."""
    size = random.normal(size=rows)
    return tuple(np.exp(12.5 + 0.5 * size + noise(random, size) / np.sqrt(2)) for _ in range(2))


def coverage() -> None:
    heading(
        "Errors",
        "Sales",
        *(f"{key} held" for key in FIGURES),
        *(f"{key} failed" for key in ACCEPTED),
    )
    random = np.random.default_rng(0)
    for name, noise in NOISES.items():
        truth = ratio_figures(*fair(random, 2_000_000, noise))
        for rows in (20, 50, 500):
            studies = [ratio_figures(*fair(random, rows, noise)) for _ in range(SAMPLES)]
            held = [
                [
                    s.intervals[key][0] <= getattr(truth, key) <= s.intervals[key][1]
                    for key in FIGURES
                ]
                for s in studies
            ]
            failed = [[not study.accepted(key) for key in ACCEPTED] for study in studies]
            row(name, rows, *(f"{share:.1%}" for share in np.hstack([held, failed]).mean(axis=0)))


def postcodes() -> None:
    runner = rp.Runner(refit=False).train(
        Path(sys.argv[1]).parent / "sales" / "king_2015.csv.gz", "price"
    )
    groups = runner.evaluate(by="zipcode").ratio_study.groups.values()
    outside = [
        any(
            getattr(g, key) is not None and not low <= getattr(g, key) <= high
            for key, (low, high) in ACCEPTED.items()
        )
        for g in groups
    ]
    heading("Postcodes", "With an estimate outside its range", "Starred")
    row(
        len(groups),
        sum(outside),
        sum(any(g.accepted(key) is False for key in ACCEPTED) for g in groups),
    )


def speed() -> None:
    random, rows = np.random.default_rng(0), 100_000
    table = houses(rows, index=MARKETS["Boom and bust"]).with_columns(
        parcel=np.arange(rows),
        lat=random.normal(47.5, 0.1, rows),
        lon=random.normal(-122, 0.1, rows),
    )
    roll = table.with_columns(
        assessed=table["price"] * random.lognormal(0, 0.1, rows),
        zipcode=random.integers(1500, size=rows),
    )
    runner = rp.Runner(test_size=0).train(table, "price")
    with tempfile.TemporaryDirectory() as folder:
        roll.write_csv(path := Path(folder, "roll.csv"))
        jobs = {
            "ratios": lambda: rp.ratios(path, "assessed", "price"),
            "ratios in 1,500 groups": lambda: rp.ratios(path, "assessed", "price", by="zipcode"),
            "and its page": lambda: rp.ratios(
                path, "assessed", "price", by="zipcode", report=Path(folder, "r.html")
            ),
            "index": runner.index,
            "A model's report": lambda: runner.report(None, path),
        }
        heading("On 100,000 sales", "Seconds")
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            row(name, f"{time.perf_counter() - started:.2f}")


if __name__ == "__main__":
    for part in (index, coverage, postcodes, speed):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part()
