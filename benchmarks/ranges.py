"""How often 90% ranges hold, on made-up tables that tempt a model to flatter itself."""

import numpy as np
import polars as pl
from timing import heading, row

import ridgepole as rp

SEEDS = 40


def noise(random: np.random.Generator, rows: int) -> pl.DataFrame:
    x, y = random.normal(size=(2, rows))
    return pl.DataFrame(
        {"x": x, "level": [f"level {n}" for n in random.integers(0, 200, rows)], "y": y}
    )


def groups(random: np.random.Generator, rows: int, shared: float) -> pl.DataFrame:
    """Groups of 12, each with its own column, and this share of the noise's variance in common."""
    group, (x, own_noise) = np.arange(rows) // 12, random.normal(size=(2, rows))
    trait, common_noise = random.normal(size=(2, rows // 12))[:, group]
    y = x + trait + np.sqrt(shared) * common_noise + np.sqrt(1 - shared) * own_noise
    return pl.DataFrame({"group": group, "x": x, "trait": trait, "y": y})


CASES = {
    "1,000 rows of pure noise, with 200 levels": (noise, 1000, (), {}),
    "60 groups of 12, which share half of their noise": (groups, 720, (0.5,), {"group": "group"}),
    "The same, sharing nine tenths": (groups, 720, (0.9,), {"group": "group"}),
}

if __name__ == "__main__":
    heading("Training table", "New rows held", "Standard error", "Worst seed")
    for name, (make, rows, more, settings) in CASES.items():
        held = []
        for random in map(np.random.default_rng, range(SEEDS)):
            runner = rp.Runner(test_size=0, **settings).train(make(random, rows, *more), "y")
            held.append(runner.evaluate(make(random, 6000, *more)).coverage)
        row(name, f"{np.mean(held):.1%}", f"{np.std(held) / SEEDS**0.5:.1%}", f"{min(held):.1%}")
