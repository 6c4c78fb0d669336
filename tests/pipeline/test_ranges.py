import numpy as np
import polars as pl
import pytest
from samples import every_model, fit, homes
from sklearn import metrics

import ridgepole as rp


def dear(rows, seed):
    """The noise is a share of the price."""
    random = np.random.default_rng(seed)
    area = random.uniform(1, 10, rows)
    return pl.DataFrame(
        {
            "area": area,
            "age": random.normal(size=rows),
            "price": area * np.exp(0.3 * random.normal(size=rows)),
        }
    )


@every_model
def test_ranges_hold_their_level_and_widen_for_dear_houses(model):
    runner, new = (
        fit(model, dear({"mlp": 15_000, "deep": 3000}.get(model.name, 1500), 0)),
        dear(4000, 1),
    )  # those two calibrate on only some of the rows
    for level in (0.5, 0.9):
        lower, upper = runner.predict_interval(new, level)
        held = new["price"].is_between(pl.Series(lower), pl.Series(upper)).mean()
        assert held == pytest.approx(level, abs=0.035)
        assert held == runner.evaluate(new, level=level).coverage
    width, area = upper - lower, new["area"].to_numpy()
    assert width[area > 9].mean() > 2 * width[area < 2].mean()
    odd = runner.predict_table({"area": -20.0, "age": 0.0}).row(0, named=True)
    assert (
        lower.min() >= 0
        and min(odd["prediction"], 0) <= odd["lower"] <= odd["prediction"] <= odd["upper"]
    )


def test_small_tables_are_covered_on_average():
    held = [
        fit(rp.Ridge(), homes(25, seed)).evaluate(homes(100, 999 - seed)).coverage
        for seed in range(60)
    ]
    assert 0.89 < np.mean(held) < 0.95


def test_ranges_widen_beyond_the_training_range():
    lower, upper = fit(rp.Linear(), rp.generate("line"), "y").predict_interval({"x": [0.0, 60.0]})
    assert upper[1] - lower[1] > 1.5 * (upper[0] - lower[0])


@pytest.mark.parametrize(
    ("model", "rows", "level", "reason"),
    [
        (rp.Ridge(), 8, 0.9, "needs 9 rows"),
        (rp.Ridge(), 50, 0.99, "needs 99 rows"),
        (rp.MLP(patience=0, epochs=5), 100, 0.9, "patience"),
    ],
)
def test_too_few_rows_give_empty_bounds_and_the_reason(model, rows, level, reason):
    runner = fit(model, homes(rows))
    with pytest.warns(UserWarning, match=reason):
        assert np.isnan(runner.predict_interval(homes(3), level)).all()
    assert runner.evaluate(homes(), level=level).coverage is None


@every_model
def test_a_log_target_stays_unbiased(model):
    random = np.random.default_rng(0)
    x = random.normal(size=(8000, 1))
    y = np.exp(
        0.5 * x[:, 0] + 0.7 * random.normal(size=8000)
    )  # exp of the mean logarithm is 22% low
    predicted = fit(model, x[:2000], y[:2000], log_target=True).predict(x[2000:])
    assert predicted.mean() == pytest.approx(y[2000:].mean(), rel=0.09)


def test_metrics_match_scikit_learn_and_the_bootstrap():
    new = homes(500, seed=1)
    runner = fit(rp.Ridge(), homes(), metrics=[metrics.max_error], test_size=0.2)
    found, y, predicted = runner.evaluate(new), new["price"].to_numpy(), runner.predict(new)
    assert found.mse == pytest.approx(metrics.mean_squared_error(y, predicted))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(y, predicted))
    assert found.r2 == pytest.approx(metrics.r2_score(y, predicted))
    assert found.metrics == {"max_error": metrics.max_error(y, predicted)} and "max_error" in str(
        runner
    )
    resampled = np.random.default_rng(0).choice((y - predicted) ** 2, (2000, 500))
    assert found.rmse_error == pytest.approx(np.sqrt(resampled.mean(axis=1)).std(), rel=0.1)


def test_evaluate_knows_the_rows_that_it_trained_on():
    runner = fit(rp.Ridge(), homes(2000), test_size=0.2)
    for table, seen in (
        (homes(2000).reverse(), True),
        (runner.test_rows, True),
        (homes(2000, seed=1), False),
    ):
        assert any("trained on this table" in note for note in runner.evaluate(table).notes) == seen
