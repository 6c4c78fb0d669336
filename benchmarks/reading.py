"""Time reading beside Polars: python benchmarks/reading.py [--megabytes 100]

The targets: a clean CSV in at most 1.5 times Polars' own time, and a messy one at 20 MB/s or more.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import ridgepole.tables as tables

ROWS = 20_000
TOWNS = ["Lynn", "Salem", "North End", "Beverly"]


def decimals(rng: np.random.Generator) -> str:
    return pl.DataFrame(rng.normal(size=(ROWS, 20)).round(6)).write_csv()


def sales(rng: np.random.Generator) -> pl.DataFrame:
    columns = {f"size{i}": rng.uniform(10, 5000, ROWS).round(2) for i in range(6)}
    columns |= {f"count{i}": rng.integers(0, 3000, ROWS) for i in range(4)}
    days = np.datetime64("2015-01-01") + rng.integers(0, 3000, ROWS)
    return pl.DataFrame(columns | {"town": rng.choice(TOWNS, ROWS), "sold": days})


def mixed(rng: np.random.Generator) -> str:
    return sales(rng).write_csv()


def messy(rng: np.random.Generator) -> str:
    """Semicolons, 1.234,50, a currency, a unit, words for missing and day-first dates."""
    frame = sales(rng)
    swap = str.maketrans(",.", ".,")
    for index, dress in enumerate(["{} €", "{} m²", "{}", "{}", "{}", "{}"]):
        cells = [dress.format(f"{value:,.2f}".translate(swap)) for value in frame[f"size{index}"]]
        cells[::97] = ["n/a"] * len(cells[::97])
        frame = frame.with_columns(pl.Series(f"size{index}", cells))
    return frame.write_csv(separator=";", date_format="%d/%m/%Y", line_terminator="\r\n")


def best_time(task: Callable[[Path], object], path: Path, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        task(path)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| File | MB | read_table | MB/s | Polars | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for make in (decimals, mixed, messy):
            header, body = make(np.random.default_rng(0)).encode().split(b"\n", 1)
            path = Path(folder, f"{make.__name__}.csv")
            path.write_bytes(
                header + b"\n" + body * max(1, round(args.megabytes * 1e6 / len(body)))
            )
            size = path.stat().st_size / 1e6
            ours = best_time(tables.read_table, path, args.repeats)
            peer = "cannot type it | "
            if make is not messy:
                theirs = best_time(
                    lambda file: pl.read_csv(file, try_parse_dates=True), path, args.repeats
                )
                peer = f"{theirs:.2f} s | {ours / theirs:.2f}"
            print(
                f"| {make.__name__} | {size:.0f} | {ours:.2f} s | {size / ours:.0f} | {peer} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
