"""--loss mae predicts the median."""

import numpy as np
import polars as pl
import pytest
from samples import fit

import ridgepole as rp

models = pytest.mark.parametrize("kind", [rp.Auto, rp.Deep, rp.Kernel])


def table(rows, seed, noise):
    random = np.random.default_rng(seed)
    a, b = random.uniform(-1, 1, (2, rows))
    median = np.sin(3 * a) + a * b
    return pl.DataFrame({"a": a, "b": b, "y": median + noise(random, rows)}), median


def skewed(random, rows):
    """Its median is 0, and its mean 0.33."""
    return 0.5 * (random.lognormal(size=rows) - 1)


def wild(random, rows):
    return 0.1 * random.normal(size=rows) + (random.random(rows) < 0.05) * random.uniform(
        5, 50, rows
    )


@models
@pytest.mark.parametrize("noise", [skewed, wild])
def test_it_finds_the_median(kind, noise, tmp_path):
    (rows, _), (new, median) = table(1500, 0, noise), table(5000, 1, noise)
    fit(kind(loss="mae"), rows, "y").save(tmp_path / "m")
    runner = rp.Runner.load(tmp_path / "m")
    predicted = runner.predict(new)
    assert (
        abs(predicted - median).mean() < 0.1
        and 0.45 < (new["y"].to_numpy() < predicted).mean() < 0.55
    )
    assert 0.87 < runner.evaluate(
        new
    ).coverage < 0.93 and "loss mae (predicts the median)" in " ".join(str(runner).split())


@pytest.mark.parametrize("log_target", [False, True])
def test_pure_noise_and_a_price(log_target):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"x": random.normal(size=2000), "price": random.lognormal(5, 1, 2000)})
    predicted = fit(rp.Auto(loss="mae"), rows, log_target=log_target).predict(rows)
    assert np.median(abs(predicted / np.exp(5) - 1)) < 0.1
