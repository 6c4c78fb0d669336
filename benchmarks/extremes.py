"""The default at the edges: many rows, columns or levels, few rows, pure noise, time limits."""

import resource
import subprocess
import sys
import time

import numpy as np
from timing import heading, row, seconds

import ridgepole as rp

# Rows, columns, levels of one category, the signal's size, and a time limit.
# The noise is N(0, 0.3²).
CASES = {
    "1,000,000 × 20": (1_000_000, 20, 0, 1, None),
    "200 × 2,000": (200, 2000, 0, 1, None),
    "40 × 20,000": (40, 20_000, 0, 1, None),
    "50,000 rows with 10,000 levels": (50_000, 5, 10_000, 1, None),
    "The same, with keep_rows": (50_000, 5, 10_000, 1, None),
    "10 rows": (10, 3, 0, 1, None),
    "2,000 × 20 of pure noise": (2000, 20, 0, 0, None),
    "50,000 × 20 with a 3 s limit": (50_000, 20, 0, 1, 3),
    "1,000,000 × 20 with a 20 s limit": (1_000_000, 20, 0, 1, 20),
}


def run(name: str) -> None:
    rows, columns, levels, signal, limit = CASES[name]
    random = np.random.default_rng(0)
    x = random.normal(size=(columns, rows))
    table = {f"x{j}": column for j, column in enumerate(x)}
    table["y"] = signal * (x[0] + np.sin(2 * x[1]) * x[2]) + 0.3 * random.normal(size=rows)
    if levels:
        level = random.integers(0, levels, rows)
        table |= {
            "estate": np.char.add("e", level.astype(str)),
            "y": table["y"] + random.normal(size=levels)[level],
        }
    rp.Runner(test_size=0).train(rp.generate("sine"), "y")  # load the compiled code
    started = time.perf_counter()
    errors = (
        rp.Runner(rp.Auto(keep_rows="keep_rows" in name), time_limit=limit)
        .train(table, "y")
        .evaluate()
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    row(
        name,
        seconds(time.perf_counter() - started),
        f"{peak:,.0f} MB",
        f"{errors.rmse:.3f}",
        f"{errors.r2:.3f}",
    )


if __name__ == "__main__" and sys.argv[1:]:
    run(sys.argv[1])
elif __name__ == "__main__":
    heading("Table", "Train, test and refit", "Peak memory", "Test RMSE", "Test R²")
    for case in CASES:
        subprocess.run([sys.executable, __file__, case], check=True)
