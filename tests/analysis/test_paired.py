import numpy as np
import polars as pl
import pytest
from market import houses
from scipy.stats import ttest_rel

import ridgepole as rp
from ridgepole.analysis.accuracy.paired import compare


def test_it_is_the_paired_t_interval():
    random = np.random.default_rng(0)
    y, hard = random.normal(100, 10, 300), 10 * random.standard_t(3, 300)
    a, b = y + hard, y + 1.06 * hard + random.normal(0, 0.5, 300)
    found = compare(("a", "b"), y, a, b)
    assert found.differences["mae"].interval == pytest.approx(
        ttest_rel(abs(a - y), abs(b - y)).confidence_interval()
    )
    rmse = [np.sqrt(np.mean((values - y) ** 2)) for values in (a, b)]
    assert found.differences["rmse"].difference == pytest.approx(rmse[0] - rmse[1])
    assert (
        found.better == compare(("b", "a"), y, b, a).better == "a"
        and "a is clearly better than b" in found.verdict
    )
    assert found.closer == pytest.approx((abs(a - y) < abs(b - y)).mean())


@pytest.mark.parametrize(("rows", "size"), [(20, 1), (400, 1), (400, 20)])
def test_equals_are_told_apart_one_time_in_twenty(rows, size):
    random, groups, called = np.random.default_rng(0), np.arange(rows) // size, 0
    for _ in range(400):
        a, b = (
            100
            + random.normal(size=(2, rows // size))[:, groups]
            + random.normal(0, 0.2, (2, rows))
        )
        called += (
            compare(("a", "b"), np.full(rows, 100), a, b, prices=True, groups=groups).better
            is not None
        )
    assert 8 <= called <= 34


def test_one_lucky_period_is_no_verdict():
    folds = np.arange(5000) % 5
    y, a, b = np.zeros(5000), np.ones(5000), np.where(folds == 0, 2.0, 0.95)
    assert (
        compare(("a", "b"), y, a, b).better == "a"
        and compare(("a", "b"), y, a, b, folds=folds).better is None
    )


def test_one_row_decides_nothing():
    assert "too few" in compare(("a", "b"), np.ones(1), np.ones(1), np.zeros(1)).verdict


@pytest.fixture(scope="module")
def models():
    return [
        rp.Runner(model, log_target=True).train(houses(400), "price")
        for model in (rp.Linear(), rp.Ridge(alpha=400))
    ]


def test_against_a_model_pairs_the_same_rows(models, cli):
    good, poor, new = *models, houses(300, 1)
    misses = [abs(runner.predict(new) - new["price"].to_numpy()) for runner in models]
    found = good.evaluate(new, against=poor).comparison
    assert found.differences["mae"].interval == pytest.approx(
        ttest_rel(*misses).confidence_interval()
    )
    assert good.evaluate((new.drop("price"), new["price"]), against=poor).comparison == found
    good.save("good"), poor.save("poor")
    said = cli("evaluate poor - --against good", input=new.write_csv())
    assert "good is clearly better than the model" in said.stdout and "unfair" not in said.stderr
    assert any("unfair" in note for note in good.evaluate(houses(400), against=poor).notes)
    assert good.evaluate(against=poor).comparison.rows == 80


def test_against_existing_values_leaves_out_the_rows_that_have_none(models, cli):
    new = houses(300, 1)
    roll = (
        (new["price"] * np.random.default_rng(0).lognormal(0, 0.3, 300))
        .scatter([0, 1], 0)
        .scatter(2, None)
    )
    new.with_columns(roll=roll).write_csv("new.csv")
    models[0].save("model")
    found = cli("evaluate model new.csv --against Roll --json --where age<90")["comparison"]
    kept = new.with_columns(roll=roll).filter(pl.col("roll") > 0, pl.col("age") < 90)
    assert found["rows"] == kept.height and found["better"] == "the model"
    assert found["differences"]["mae"]["other"] == pytest.approx(
        (kept["roll"] - kept["price"]).abs().mean()
    )
    assert 'Did you mean "roll"' in cli("evaluate model new.csv --against rol", code=1).stderr
    assert (
        "other values than the target"
        in cli("evaluate model new.csv --against price", code=2).stderr
    )
    assert (
        "Cannot read the model"
        in cli("evaluate model new.csv --against old.ridgepole", code=1).stderr
    )
    assert (
        "no value for any row"
        in cli("evaluate model new.csv --against roll --where roll=0", code=1).stderr
    )
