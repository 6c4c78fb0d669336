import math

import numpy as np
import polars as pl
import pytest
from homes import homes
from scipy.stats import sem

import ridgepole as rp
from ridgepole.analysis.experiments.sweeping import Step, Sweep


def test_errors_match_plain_polynomial_fits():
    train, check, test = (
        rp.generate("sine", rows, seed=seed) for seed, rows in enumerate((15, 40, 50))
    )
    found = rp.sweep(
        train,
        "y",
        over="degree",
        validation=check,
        test=test,
        truth=lambda x: math.sin(2 * math.pi * x),
    )
    assert [step.value for step in found.steps] == list(range(9))
    for step in found.steps:
        curve, grid = (
            np.polynomial.Polynomial.fit(train["x"], train["y"], step.value),
            found.scene.grid,
        )
        for error, rows in ((step.train, train), (step.validation, check), (step.test, test)):
            assert error**2 == pytest.approx(
                np.mean((curve(rows["x"].to_numpy()) - rows["y"].to_numpy()) ** 2)
            )
        assert step.truth**2 == pytest.approx(
            np.mean((curve(grid) - np.sin(2 * np.pi * grid)) ** 2)
        )
    lowest = min(found.steps, key=lambda step: step.validation)
    curve = np.polynomial.Polynomial.fit(train["x"], train["y"], lowest.value)
    squares = (curve(check["x"].to_numpy()) - check["y"].to_numpy()) ** 2
    assert found.lowest == lowest.value and lowest.standard_error == pytest.approx(
        sem(squares) / 2 / lowest.validation
    )
    assert "underfits at 0" in found.verdict and "overfits" in found.verdict


@pytest.mark.parametrize(
    ("over", "errors", "best", "says"),
    [
        (
            "hidden",
            [6, 4.1, 5, 3.9],
            2,
            "underfits at 1. The error is lowest at 4, but 2 is simpler",
        ),
        ("hidden", [7, 6, 5, 3.9], 4, "try beyond it"),
        ("alpha", [3.9, 4, 4.1, 6], 3, "lowest at 1, but 3 is simpler"),
        ("learning-rate", [4, 3.9, 4, 4], 2, "No value clearly"),
    ],
)
def test_the_best_is_the_simplest_within_a_standard_error(over, errors, best, says):
    steps = [Step(at, error - 1, error, standard_error=0.3) for at, error in enumerate(errors, 1)]
    found = Sweep(over, "mlp", "y", steps, {}, "", None)
    assert found.best == best and says in found.verdict


def test_ten_rows_are_left_out_one_at_a_time():
    points = rp.generate("line", 10)
    x, y = points.to_numpy().T
    misses = [
        np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) - y[i] for i in range(10)
    ]
    (step,) = rp.sweep(points, "y", over="degree", values=[1], test_size=0).steps
    assert step.validation**2 == pytest.approx(np.mean(np.square(misses)))


def test_test_rows_choose_nothing():
    train, test = rp.generate("sine", 120), rp.generate("sine", 30, seed=1)
    one, other = (
        rp.sweep(train, "y", over="degree", values=[3, 0], test=rows)
        for rows in (test, test.with_columns(y=0.0))
    )
    assert one.table().drop("test_rmse").equals(other.table().drop("test_rmse"))
    assert other.best == 3 and other.steps[0].test < other.steps[1].test


@pytest.mark.parametrize("settings", [{}, {"time": "age"}, {"group": "age", "weight": "area"}])
def test_a_sweep_holds_out_the_rows_that_train_does(settings):
    (step,) = rp.sweep(homes(), "price", over="alpha", values=[2.0], **settings).steps
    tested = rp.Runner(rp.Ridge(alpha=2.0), **settings).train(homes(), "price").evaluate()
    assert step.test == pytest.approx(tested.rmse)


def test_more_rows_near_the_truth():
    found = rp.sweep(rp.generate("line", 2500), "y", over="rows", values=[10, 2000], truth="line")
    assert found.steps[1].truth < found.steps[0].truth / 2 and "have met" in found.verdict


def test_a_rate_that_diverges_is_a_result():
    model = rp.MLP(hidden=4, optimizer="gd", epochs=30, patience=0)
    found = rp.sweep(
        homes(150), "price", over="learning_rate", values=np.array([0.02, 1e4]), model=model
    )
    assert found.best == 0.02 and "diverged" in found.steps[1].failure
    assert found.table()["validation_rmse"].is_null().to_list() == [False, True]


@pytest.mark.parametrize(
    ("how", "says"),
    [
        ({"over": "degre"}, 'Did you mean "degree"'),
        ({"over": "degree", "values": [1.5]}, "whole number"),
        ({"over": "degree", "values": []}, "one value or more"),
        ({"over": "hidden", "model": rp.Ridge()}, "no hidden"),
        ({"over": "rows", "values": [9999]}, "there are 240"),
        ({"over": "alpha", "truth": "line"}, "one numeric feature"),
        ({"over": "alpha", "sead": 1}, 'Did you mean "seed"'),
    ],
)
def test_mistakes(how, says):
    with pytest.raises(rp.RidgepoleError, match=says):
        rp.sweep(homes(), "price", **how)


def test_generated_outliers_and_functions():
    plain, wild = (rp.generate(np.exp, 200, interval=(1, 2), outliers=share) for share in (0, 0.1))
    assert plain["y"].to_numpy() == pytest.approx(np.exp(plain["x"].to_numpy()))
    assert dict((wild["y"] / plain["y"]).round(9).value_counts().rows()) == {1: 180, 5: 20}
    assert rp.generate(lambda x: 3, 2)["y"].equals(pl.Series([3.0, 3.0]), check_names=False)
    with pytest.raises(rp.RidgepoleError, match="rising"):
        rp.generate("line", interval=(2, 1))
