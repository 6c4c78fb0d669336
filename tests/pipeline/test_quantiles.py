"""Quantiles, where the truth is known."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import fit, homes, sales
from scipy.stats import expon

import ridgepole as rp
from ridgepole.estimators import KernelRegressor

SHARES = [0.05, 0.25, 0.5, 0.75, 0.95]


def skewed(rows, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(size=rows)
    return pl.DataFrame({"x": x, "y": 3 * x - 5 + (1 + x) * random.exponential(size=rows)})


def counts(rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    return pl.DataFrame({"x": x, "y": random.poisson(np.exp(0.8 * x - 1.5))})


@pytest.mark.parametrize("model", [rp.Ridge(), rp.Auto()], ids=lambda model: model.name)
def test_each_holds_its_share_and_is_near_the_true_quantile(model):
    runner, new = fit(model, skewed(4000, 0), "y"), skewed(20_000, 1)
    found, x = runner.predict_quantiles(new, SHARES), new["x"].to_numpy()[:, None]
    assert (new["y"].to_numpy()[:, None] <= found).mean(axis=0) == pytest.approx(SHARES, abs=0.02)
    assert abs(found - (3 * x - 5 + (1 + x) * expon.ppf(SHARES))).mean() < 0.1
    assert pytest.approx(np.array(runner.predict_interval(new))) == found[:, [0, -1]].T


@pytest.mark.parametrize(
    ("table", "target", "settings"),
    [
        (homes(30), "price", {}),
        (sales(), "price", {"time": "sold"}),
        (sales().rename({"price": "y"}), "y", {}),
        (counts(900, 0), "y", {}),
    ],
)
def test_they_never_cross_and_do_not_depend_on_the_batch(table, target, settings):
    runner, shares = fit(rp.Kernel(), table, target, **settings), np.linspace(0.04, 0.96, 47)
    far = table.with_columns(pl.col(pl.Float64) * 3, pl.col(pl.Date).dt.offset_by("3y"))
    for rows in (table, far):
        found = runner.predict_quantiles(rows, shares)
        assert found.shape == (table.height, 47) and (np.diff(found) >= 0).all()
        assert (runner.predict_quantiles(rows[3:4], shares[::-1]) == found[3, ::-1]).all()


def test_ranges_hold_among_the_largest_counts(tmp_path):
    held = []
    for seed in range(3):
        fit(rp.Auto(), counts(1000, seed), "y").save(tmp_path / "m")
        found = (
            rp.Runner.load(tmp_path / "m")
            .predict_table(counts(10_000, 9))
            .top_k(2000, by="prediction")
        )
        held.append(found.select(pl.col("y").is_between("lower", "upper").mean()).item())
    assert 0.86 < np.mean(held) < 0.975  # a lower bound of 0 misses nothing, so about 95% is right


def test_too_few_rows_and_bad_shares():
    runner = fit(rp.Ridge(), homes(30))
    with pytest.warns(UserWarning, match="Quantile 0.001 needs 999 rows"):
        assert (
            np.isnan(runner.predict_quantiles(homes(2), [0.001, 0.5])).tolist()
            == [[True, False]] * 2
        )
    for shares in ([10, 50], [], "0.1", [0.0], [None]):
        with pytest.raises(rp.RidgepoleError, match="quantile"):
            runner.predict_quantiles(homes(2), shares)


def test_the_command_and_the_estimator(cli):
    homes().with_columns(pl.lit("mine").alias("q0.5")).write_csv("t.csv")
    cli("train t.csv --target price --model ridge -o m")
    cli("predict m t.csv --quantiles 0.1,0.5,.9 -o out.csv")
    found, names = pl.read_csv(Path("out.csv")), ["q0.1", "q0.5", "q0.9"]
    assert found.columns[-8:] == ["q0.5 (input)", "prediction", "lower", "upper", *names, "warning"]
    assert (
        found[names].to_numpy() == rp.Runner.load("m").predict_quantiles("t.csv", [0.1, 0.5, 0.9])
    ).all()
    assert cli("predict m t.csv --quantiles 0.1 --json")["q0.1"] == found["q0.1"].to_list()
    assert "0.1,0.5,0.9" in cli("predict m t.csv --quantiles low", code=2).stderr
    x = homes().drop("price")
    assert KernelRegressor().fit(x, homes()["price"]).predict_quantiles(x, SHARES).shape == (150, 5)
