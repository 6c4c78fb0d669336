"""Comparables for held-out sales: their rules, their value's error, and what their flag catches.

python benchmarks/comparables.py SALES [--only NAME ...] [--subjects 1000]

The comparables come from the whole table, so each subject's own sale and all later ones are
there to be avoided.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_times, heading, row, seconds

import ridgepole as rp

TABLES = {  # each one's coordinates, and the columns that name a property
    "king_2015": (["lat", "long"], ["id"]),
    "melbourne": (["Lattitude", "Longtitude"], ["Suburb", "Address"]),
    "rentals": (["latitude", "longitude"], []),
    "queens": ([], ["BLOCK", "LOT", "ADDRESS", "APARTMENT NUMBER"]),
    "beijing": ([], []),
    "king_2006": ([], ["PropertyID"]),
}
CHEAP = 0.05  # of the median price: such rows are no subjects
LARGE_MISS = 1.5  # times the price, or the price over it
EARTH_MILES = 3958.76


def miles(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """By the haversine formula."""
    (north, east), (other_north, other_east) = np.radians(here).T, np.radians(there).T
    across = np.cos(north) * np.cos(other_north) * np.sin((east - other_east) / 2) ** 2
    return 2 * EARTH_MILES * np.arcsin(np.sqrt(np.sin((north - other_north) / 2) ** 2 + across))


def share(marks: np.ndarray) -> str:
    return f"{marks.mean():.1%}" if len(marks) else ""


def measure(path: Path, place: list[str], identity: list[str], most: int) -> list[list[object]]:
    table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
    days = table["date"].cast(pl.Date).to_physical().to_numpy() if "date" in table else None
    held = (
        np.random.RandomState(0).rand(len(table)) < 0.2
        if days is None
        else days > np.quantile(days, 0.85)
    )
    prices = table["price"].to_numpy()
    chosen = np.flatnonzero(held & (prices > CHEAP * np.median(prices[prices > 0])))
    chosen = np.random.default_rng(0).permutation(chosen)[:most]
    runner = rp.Runner(test_size=0, time=None if days is None else "date").train(
        table.filter(~held), "price"
    )
    subjects, truth = table[chosen].drop("price"), prices[chosen]

    started = time.perf_counter()
    sales = runner.comparables(table)
    prepared = time.perf_counter()
    why = runner.explain(subjects, sales)
    explained = time.perf_counter()
    [one] = best_times(lambda: runner.explain(subjects.row(0, named=True), sales))

    own, other = np.array(
        [(at, c.row - 1) for at, five in zip(chosen, why.comparables, strict=True) for c in five]
    ).T
    keys = table[identity].hash_rows().to_numpy() if identity else np.arange(len(table))
    near = (
        share(miles(table[place].to_numpy()[own], table[place].to_numpy()[other]) <= 1)
        if place
        else ""
    )
    ages = np.zeros(0) if days is None else days[own] - days[other]
    widened = share(np.array([found.widened is not None for found in why.comparisons]))
    rules = [
        f"{len(own) / len(chosen):.2f}",
        near,
        (keys[own] == keys[other]).sum(),
        (ages < 0).sum(),
    ]
    rules += [
        share(ages <= 731),
        widened,
        *map(seconds, (prepared - started, explained - prepared, one)),
    ]

    indicated = np.array([found.indicated_value or np.nan for found in why.comparisons])
    low, high = np.array(
        [found.supported_range or (-np.inf, np.inf) for found in why.comparisons]
    ).T
    flagged = np.array([found.supported is False for found in why.comparisons])
    misses, errors = abs(np.log(why.predictions / truth)), abs(np.log(indicated / truth))
    large = misses > np.log(LARGE_MISS)
    value = [f"{np.nanmean(errors):.3f}", f"{misses.mean():.3f}", share(flagged)]
    value += [
        f"{misses[flagged].mean():.3f} / {misses[~flagged].mean():.3f}",
        large.sum(),
        share(flagged[large]),
    ]
    value += [share((factor * truth < low) | (factor * truth > high)) for factor in (2, 0.5)]
    return [rules, value]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sales", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--subjects", type=int, default=1000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    found = {
        n: measure(arguments.sales / f"{n}.csv.gz", *TABLES[n], arguments.subjects)
        for n in arguments.only
    }
    counts = (
        "Comparables each",
        "Within a mile",
        "Own sales",
        "Later sales",
        "Within two years",
        "Widened",
    )
    heading("Table", *counts, "Preparing", "All subjects", "One subject")
    for name, (rules, _) in found.items():
        row(name, *rules)
    errors = ("Indicated value's error", "Model's error", "Flagged", "Model's error, flagged / not")
    heading(
        "Table",
        *errors,
        "Large misses",
        "Of those, flagged",
        "Twice the price, flagged",
        "Half, flagged",
    )
    for name, (_, value) in found.items():
        row(name, *value)
