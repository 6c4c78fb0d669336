"""Prices as ratios, rows that are no sale, and `--where`."""

import numpy as np
import polars as pl
import pytest
from market import houses, log_error, notes, times
from samples import fit

import ridgepole as rp
from ridgepole.estimators import RidgepoleRegressor
from ridgepole.features.roles.names import is_price
from ridgepole.features.roles.prices import token_amount

ASSISTED = pytest.mark.parametrize("kind", [rp.Auto, rp.Deep, rp.Kernel])


def test_names_of_prices():
    prices = "price, SalePrice, saleprice, PRICE (USD), monthly_rent, median_house_value, "
    prices += "Kaufpreis, Kaltmiete, prix"
    others = "y, value, MEDV, current, parent, rentals, Kreis, log_price, "
    others += "price change, price_index, 评价, charges"
    assert all(
        map(
            is_price, [*prices.split(", "), "valeur_fonciere", "precio", "总价(万)", "租金", "цена"]
        )
    )
    assert not any(map(is_price, others.split(", ")))


@ASSISTED
def test_relative_predicts_the_median_and_mse_the_mean(kind):
    table, truth = houses(2500, noise=0.7), houses(2000, 1, noise=0)
    for loss, factor in ((None, 1), ("mse", np.exp(0.7**2 / 2))):
        runner = fit(kind(loss=loss), table)
        assert runner.predict(truth).sum() / truth["price"].sum() == pytest.approx(factor, rel=0.05)
        assert f"loss {loss or 'relative'}" in str(runner)


def test_the_default_is_mse_unless_the_target_is_named_as_a_price_and_can_be_one():
    table = houses(40)
    tried = [
        fit(rp.Kernel(), table.rename({"price": "yield"}), "yield"),
        fit(rp.Kernel(), table.drop("price"), table["price"]),
        fit(rp.Kernel(), table.with_columns(pl.col("price") - 300_000)),
        fit(rp.Kernel(), table, log_target=True),
    ]
    assert {runner.summary.to_dict()["loss"] for runner in tried} == {"mse"}
    with pytest.raises(rp.RidgepoleError, match="loss='mse'"):
        fit(rp.Kernel(loss="relative"), table.with_columns(pl.col("price") - 300_000))
    with pytest.raises(rp.RidgepoleError, match="loss must be"):
        rp.Auto(loss="huber")


def test_the_summary_leads_with_percentages_that_match_the_test_rows():
    runner = fit(rp.Kernel(), houses(), test_size=0.2, refit=False)
    ratio, found = (
        runner.predict(runner.test_rows) / runner.test_rows["price"].to_numpy(),
        runner.evaluate(),
    )
    expected = 100 * np.median(abs(ratio - 1)), np.mean(abs(ratio - 1) <= 0.1), np.median(ratio)
    assert (
        found.median_percent_error,
        found.within_10_percent,
        found.median_ratio,
    ) == pytest.approx(expected)
    assert str(runner).index("Test: median error") < str(runner).index("RMSE")
    assert "median error was" in runner.report().html


def test_token_prices_are_skipped_and_counted_in_training_and_in_testing(tmp_path):
    table = houses(900)
    junk = table[:400].with_columns(price=pl.Series([0.0, 1.0, 10.0, -1.0] * 100))
    runner = fit(rp.Auto(), pl.concat([junk, table[400:]]), test_size=0.2)
    assert "Skipped 400 rows with no real price" in notes(runner) and runner.evaluate().rows == 100
    assert log_error(runner, houses(500, 1, noise=0)) < 0.03
    runner.save(tmp_path / "m")
    found = rp.Runner.load(tmp_path / "m").evaluate(pl.concat([junk, houses(50, 2)]))
    assert found.rows == 50 and "400 rows" in found.notes[0]


def test_prices_that_really_differ_widely_are_no_tokens():
    y = np.exp(2.5 * np.random.default_rng(0).normal(size=5000))
    assert (y <= token_amount(y)).sum() <= 1


def test_no_screen_believes_every_positive_price():
    runner = fit(rp.Kernel(), times(houses(200), {0: 1e-5, 1: 0, 2: 1000}), screen=False)
    assert (
        runner.summary.to_dict()["set_aside"] == 0 and runner.summary.to_dict()["trained_on"] == 199
    )


def test_a_few_unreadable_targets_are_skipped_and_many_are_an_error():
    table = houses(100).with_columns(pl.col("price").round().cast(pl.Int64).cast(pl.String))
    few, many = (
        table.with_columns(table["price"].scatter(range(n), "on request")) for n in (3, 30)
    )
    assert "Skipped 3 rows with no target" in notes(
        runner := fit(rp.Ridge(), few)
    ) and "on request" in notes(runner)
    with pytest.raises(
        rp.RidgepoleError,
        match='row 1, column "price": "on request" is not a number, and 30 of 100',
    ):
        fit(rp.Ridge(), many)


def test_the_estimators_take_the_loss():
    table, truth = times(houses(), {5: 0, 6: 1000}), houses(300, 1, noise=0)
    model = RidgepoleRegressor(loss="relative").fit(table.drop("price"), table["price"])
    assert model.predict(truth.drop("price")) == pytest.approx(truth["price"].to_numpy(), rel=0.12)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("AREA > 1500 and town <> 'Ash'", (pl.col("area") > 1500) & (pl.col("town") != "Ash")),
        ("sold >= '2017-01-01'", pl.col("sold").dt.year() >= 2017),
        (
            "town IN ('Ash', 'Dale') OR price < 2e5",
            pl.col("town").is_in(["Ash", "Dale"]) | (pl.col("price") < 2e5),
        ),
    ],
)
def test_where_gives_the_model_of_the_rows_that_meet_it(condition, expected):
    table = houses(300, index=np.sin)
    chosen, alone = (
        fit(rp.Linear(), t, drop="town", where=w)
        for t, w in ((table, condition), (table.filter(expected), None))
    )
    assert chosen.coefficients == pytest.approx(alone.coefficients)
    assert f"Skipped {table.height - table.filter(expected).height} rows not meeting" in notes(
        chosen
    )
    assert chosen.evaluate(table, where=condition).rows == table.filter(expected).height
    assert len(chosen.predict(table)) == chosen.evaluate(table).rows == 300


@pytest.mark.parametrize(
    ("condition", "code", "message"),
    [
        ("area >", 2, "not a condition in SQL"),
        ("aera > 3", 1, 'Did you mean "area"'),
        ("area + 1", 2, "not true or false"),
        ("town > 3", 1, "does not fit the table"),
        ("area < 0", 1, "Skipped 50 rows not meeting"),
        ("area > 1) AS met FROM self --", 2, "not a condition in SQL"),
    ],
)
def test_a_bad_condition_is_a_message(cli, condition, code, message):
    houses(50).write_csv("t.csv")
    assert message in " ".join(
        cli("train t.csv --target price --model ridge --where", condition, code=code).stderr.split()
    )


@pytest.mark.parametrize("how", ["validation", "groups"])
def test_prices_can_be_validated_on_a_table_or_on_later_groups(how):
    table, later = (
        houses(900, seed, index=lambda years: 0.07 * years, years=span)
        for seed, span in enumerate([(0, 4), (4, 5)])
    )
    if how == "validation":
        runner = rp.Runner(test_size=0).train(table, "price", validation=times(later[:400], {0: 0}))
    else:
        runner = fit(
            rp.Auto(), table.with_columns(owner=pl.int_range(900) // 2), time="sold", group="owner"
        )
    found = runner.evaluate(later[400:])
    assert found.median_ratio == pytest.approx(1, abs=0.04) and 0.86 < found.coverage < 0.97


def test_one_wild_price_does_not_make_tokens_of_a_few_others():
    assert token_amount(np.array([200.0, 300.0, 250.0, 3e9])) < 200
