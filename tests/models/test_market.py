"""The market index, its forecast, and predictions beyond the training range."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from market import houses, log_error
from samples import fit

import ridgepole as rp

MARKETS = {
    "flat": lambda years: 0 * years,
    "rising": lambda years: 0.07 * years,
    "crash": lambda years: 0.1 * np.minimum(years, 3.2) - 0.35 * np.clip((years - 3.2) / 0.4, 0, 1),
    "seasons": lambda years: 0.05 * years + 0.06 * np.sin(2 * np.pi * years),
}


def median_ratio(runner, table):
    return np.median(runner.predict(table) / table["price"].to_numpy())


@pytest.mark.parametrize("name", MARKETS)
@pytest.mark.parametrize("time", ["sold", None])
def test_each_quarter_is_valued_at_its_own_level(name, time):
    runner = fit(rp.Auto(), houses(3000, index=MARKETS[name]), time=time)
    for start in np.arange(0, 4, 0.25):
        quarter = houses(200, 1, 0, MARKETS[name], (start, start + 0.25))
        assert median_ratio(runner, quarter) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("name", "slope"), [("flat", 0), ("rising", 0.0725), ("seasons", 0.051)])
@pytest.mark.parametrize("loss", ["relative", "mse"])
def test_the_trend_is_stated_and_carried_on(name, slope, loss):
    runner = fit(rp.Auto(loss=loss), houses(3000, index=MARKETS[name]), time="sold")
    assert runner.summary.to_dict()["trend"]["slope"] == pytest.approx(slope, abs=0.015)
    assert "Trend after the last sold" in str(runner)
    assert median_ratio(runner, houses(500, 1, 0, MARKETS[name], (4.5, 5))) == pytest.approx(
        1, abs=0.04
    )


def test_a_later_valuation_date_raises_values_in_a_rising_market_and_widens_ranges():
    runner, new = fit(rp.Auto(), houses(2000, index=MARKETS["rising"]), time="sold"), houses(100, 1)
    dates = [date(year, 1, 1) for year in (2019, 2020, 2022)]
    assert (np.diff([runner.predict(new, as_of=day) for day in dates], axis=0) > 0).all()
    widths = [np.divide(*runner.predict_interval(new, as_of=day)[::-1]) for day in dates]
    assert (np.diff(widths, axis=0) > 0).all()


def test_ranges_hold_in_markets_that_wander():
    held = []
    for seed in range(12):
        walk = np.random.default_rng(seed).normal(0.003, 0.02, 61).cumsum()

        def index(years, walk=walk):
            return np.interp(12 * years, np.arange(61), walk)

        runner = fit(rp.Kernel(), houses(800, seed, 0.1, index), time="sold")
        held.append(runner.evaluate(houses(500, 99, 0.1, index, (4, 5))).coverage)
    assert 0.87 < np.mean(held) < 0.97


def test_a_year_and_a_month_column_are_a_clock():
    def split(table):
        return table.with_columns(
            year=pl.col("sold").dt.year(), month=pl.col("sold").dt.month()
        ).drop("sold")

    runner = fit(rp.Auto(), split(houses(2000, index=MARKETS["rising"])), time=["year", "month"])
    assert log_error(runner, split(houses(500, 1, 0, MARKETS["rising"], (4, 5)))) < 0.03


def test_a_target_of_either_sign_moves_by_amounts():
    random = np.random.default_rng(0)
    day, x = random.uniform(0, 1000, 1500), random.normal(size=1500)
    table = pl.DataFrame(
        {"day": day, "x": x, "y": np.sin(2 * x) + 0.01 * day - 5 + 0.2 * random.normal(size=1500)}
    )
    runner = fit(rp.Auto(), table, "y", time="day")
    assert runner.predict({"day": 1200.0, "x": 0.0})[0] == pytest.approx(7, abs=0.2)
    assert runner.summary.to_dict()["trend"]["slope"] == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("day", [pl.col("sold").dt.month_start(), pl.col("sold").dt.month_end()])
def test_dates_that_stand_for_months_get_no_weekly_cycle(day):
    table = houses(index=MARKETS["flat"])
    assert "sold (sin of week)" in fit(rp.Ridge(), table).coefficients
    assert [
        name for name in fit(rp.Ridge(), table.with_columns(day)).coefficients if "week" in name
    ] == []


@pytest.mark.parametrize("kind", [rp.Auto, rp.Deep, rp.Kernel])
@pytest.mark.parametrize("loss", ["relative", "mse"])
def test_a_house_larger_than_any_follows_the_relation_inside_its_range_and_is_warned_of(kind, loss):
    table, usual = houses(1500), houses(40, 1, noise=0)
    runner = fit(kind(loss=loss), table)
    for factor in (1.4, 2.0):
        area = factor * table["area"].max()
        truth = (usual["price"] * (area / usual["area"]) ** 0.95).to_numpy()
        found = runner.predict_table(usual.with_columns(area=area))
        assert np.median(found["prediction"].to_numpy() / truth) == pytest.approx(1, abs=0.15)
        assert (found["lower"] < truth).all() and (found["upper"] > truth).all()
        assert found["warning"].str.contains("area is far outside").all()


def test_predictions_do_not_jump_at_the_end_of_the_range():
    table = houses()
    runner, edge = fit(rp.Kernel(), table), table["area"].max()
    inside, outside = (
        runner.predict(table[:20].with_columns(area=edge + step)) for step in (0, 0.01)
    )
    assert outside == pytest.approx(inside, rel=1e-3)


def test_a_far_value_that_its_twin_contradicts_is_taken_for_a_slip():
    table = houses().with_columns(rooms=(pl.col("area") / 300 + pl.int_range(pl.len()) % 2 / 4))
    runner, row = fit(rp.Kernel(), table), table[:1].with_columns(area=1600.0, rooms=5.3)
    slip, mansion = (
        runner.predict(row.with_columns(area=160_000.0)),
        runner.predict(row.with_columns(area=16_000.0, rooms=53.0)),
    )
    assert slip < 4 * runner.predict(row) < mansion


@pytest.mark.parametrize("model", [rp.Ridge(), rp.Auto()], ids=["ridge", "auto"])
def test_values_clearly_outside_training_are_warned_of_and_fresh_rows_are_not(model):
    def built(table):
        return table.with_columns(built=2020 - pl.col("age")).drop("age")

    runner, new = fit(model, built(houses(2000))), built(houses(1000, 1))
    assert runner.predict_table(new)["warning"].is_not_null().mean() < 0.005
    for change in (-pl.col("area"), pl.col("area") / 10.764, pl.lit(2070).alias("built")):
        assert runner.predict_table(new.with_columns(change))["warning"].is_not_null().mean() > 0.99


def test_a_target_that_is_never_negative_gets_no_negative_prediction_or_bound():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 2))
    y = random.poisson(np.maximum(1 + x[:, 0], 0)).astype(float)
    found = fit(rp.Auto(), x[:1000], y[:1000]).predict_table(3 * x[1000:])
    assert (
        found["lower"].min() == 0
        and found["prediction"].is_between(found["lower"], found["upper"]).all()
    )


def test_a_given_trend_replaces_the_forecast():
    table, new = houses(index=MARKETS["rising"]), houses(5, 1)
    runner = fit(rp.Kernel(), table, trend=-0.1)
    change = runner.predict(new, as_of="2020-12-30") / runner.predict(new, as_of="2020-01-01")
    assert change == pytest.approx(0.9, abs=0.01) and "-10.0% a year (as given)" in str(runner)
    for model, rows, trend in (
        (rp.Ridge(), table, 0.1),
        (rp.Kernel(), houses(), 0.1),
        (rp.Kernel(), table, -3),
    ):
        with pytest.raises(rp.RidgepoleError, match="trend"):
            fit(model, rows, trend=trend)
