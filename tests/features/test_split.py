"""Test rows are held out honestly, and choose nothing."""

import numpy as np
import polars as pl
import pytest
from samples import every_model, fit, homes, sales

import ridgepole as rp
from ridgepole.features import dataset


def sides(table, **settings):
    """The training and the test rows."""
    table = table.with_row_index("row")
    runner = fit(rp.Ridge(), table, **{"test_size": 0.2, "refit": False} | settings)
    held = pl.col("row").is_in(runner.test_rows["row"].cast(pl.UInt32).to_list())
    return table.filter(~held), table.filter(held), runner


@pytest.mark.parametrize(
    ("rows", "share", "held"),
    [(506, 0.2, 102), (100, 0.2, 20), (100, 0.07, 7), (10, 0.5, 5), (3, 0.2, 1)],
)
def test_the_share_is_exact_and_seeded(rows, share, held):
    first, again = (sides(homes(rows), test_size=share)[1] for _ in range(2))
    assert first.height == held and first.equals(again)
    assert rows < 100 or not first.equals(sides(homes(rows), test_size=share, seed=1)[1])


@every_model
def test_changing_the_test_rows_changes_nothing_learned(model):
    table = homes(80).with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then("area"))
    held = pl.int_range(pl.len()).is_in(sides(table)[1]["row"].to_list())
    changed = table.with_columns(
        pl.when(held).then(pl.col("area") * -50).otherwise("area"),
        price=pl.when(held).then(pl.col("price") * 50).otherwise("price"),
        rooms=pl.when(~held).then("rooms"),
        town=pl.when(held).then(pl.lit("Elm")).otherwise("town"),
    )
    a, b = (fit(model, t, test_size=0.2, refit=False, clip_outliers=True) for t in (table, changed))
    assert a.predict_table(changed).equals(b.predict_table(changed))


def test_the_kept_model_is_refitted_but_the_error_is_the_tested_one():
    train, test, tested = sides(homes(), drop=())
    refitted = fit(rp.Ridge(), homes(), test_size=0.2)
    assert refitted.coefficients == fit(rp.Ridge(), homes()).coefficients
    assert refitted.evaluate().rmse == pytest.approx(
        np.sqrt(np.mean((tested.predict(test) - test["price"].to_numpy()) ** 2))
    )
    assert refitted.evaluate().baseline["mae"] == pytest.approx(
        (test["price"] - train["price"].mean()).abs().mean()
    )
    assert "refitted on all 150 rows" in str(refitted)


def test_test_and_validation_tables_are_never_trained_on():
    other = homes(50, seed=1).with_columns(pl.col("price") + 500)
    runner = rp.Runner(rp.Linear()).train(homes(), "price", test=other, validation=other[:30])
    assert runner.coefficients == pytest.approx(fit(rp.Linear(), homes()).coefficients, rel=1e-12)
    assert runner.summary.to_dict()["rows"] == {"train": 150, "test": 50, "validation": 30}


@pytest.mark.parametrize("exact_rows", [10**6, 10])
@pytest.mark.parametrize(("column", "settings"), [("street", {"group": "street"}), ("id", {})])
def test_groups_and_identifiers_stay_on_one_side(column, settings, exact_rows, monkeypatch):
    monkeypatch.setattr(dataset, "EXACT_ROWS", exact_rows)
    train, test, _ = sides(
        homes(300).with_columns(pl.Series(column, np.random.default_rng(0).integers(0, 90, 300))),
        **settings,
    )
    assert not set(train[column]) & set(test[column])
    assert 50 <= test.height <= 70


@pytest.mark.parametrize("exact_rows", [10**6, 10])
@pytest.mark.parametrize("copies", [270, 400, 600, 4000])
def test_exact_copies_stay_on_one_side_however_many(copies, exact_rows, monkeypatch):
    monkeypatch.setattr(dataset, "EXACT_ROWS", exact_rows)
    train, test, runner = sides(homes(200)[np.arange(copies) % 200])
    assert not set(train["price"]) & set(test["price"])
    assert any("exact copies" in note for note in runner.summary.notes)


def discrete(rows, noise):
    a, b, e = np.random.default_rng(0).integers(0, [[3], [4], [noise + 1]], (3, rows))
    return pl.DataFrame({"a": a, "b": b, "price": 4 * a + b + e})


@pytest.mark.parametrize("table", [discrete(200, 0), discrete(200, 3), pl.concat([homes(5)] * 40)])
def test_copies_that_a_few_discrete_columns_explain_are_split_like_other_rows(table):
    train, test, runner = sides(table)
    assert test.height == 40 and set(train["price"]) >= set(test["price"])
    assert not any("copies" in note for note in runner.summary.notes)


@pytest.mark.parametrize(
    "table",
    [
        discrete(200, 3),
        discrete(200, 0).with_columns(price=homes(200)["price"]),
        rp.generate("sine", 15).rename({"y": "price"}),
    ],
)
def test_few_columns_do_not_excuse_a_table_that_was_pasted_twice(table):
    train, test, _ = sides(pl.concat([table] * 2))
    assert not set(train.drop("row").rows()) & set(test.drop("row").rows())


def test_a_table_pasted_twice_reports_its_true_error_and_keeps_its_roles():
    table = homes(400, noise=30).with_columns(
        address=pl.format("{} High Street", pl.int_range(400))
    )
    runner = fit(rp.Kernel(keep_rows=True), pl.concat([table] * 2), test_size=0.2)
    assert runner.evaluate().rmse == pytest.approx(30, rel=0.2)
    assert runner.summary.to_dict()["left_out"] == {} and runner.pipeline.schema.categories == (
        "town",
    )


def test_time_tests_on_the_latest_rows():
    train, test, _ = sides(sales().sample(fraction=1, shuffle=True, seed=0), time="sold")
    assert train["sold"].max() < test["sold"].min() and abs(test.height - 80) <= 2


@pytest.mark.parametrize("time", [("year", "month"), "month,year"])
def test_time_takes_year_and_month_columns(time):
    table = sales().with_columns(year=pl.col("sold").dt.year(), month=pl.col("sold").dt.month())
    train, test, runner = sides(table, time=time, drop="sold")
    assert train["sold"].max() < test["sold"].min().replace(day=1)
    assert runner.predict(homes(1), as_of="2017-03-09") == runner.predict(
        homes(1).with_columns(year=2017, month=3)
    )


def test_with_time_and_group_earlier_rows_of_a_tested_group_are_left_out():
    table = sales().with_columns(parcel=np.random.default_rng(0).integers(0, 300, 400))
    earlier, test, _ = sides(table, time="sold", group="parcel")
    runner = fit(rp.Linear(), table, time="sold", group="parcel", test_size=0.2, refit=False)
    clean = earlier.filter(~pl.col("parcel").is_in(test["parcel"].to_list())).drop("row", "parcel")
    assert runner.summary.to_dict()["rows"]["train"] == clean.height < earlier.height
    assert runner.predict(test) == pytest.approx(fit(rp.Linear(), clean).predict(test))


@every_model
def test_inner_validation_keeps_groups_together(model):
    """Each house appears four times. Ranges calibrated on its other sales are far too narrow."""
    random = np.random.default_rng(0)
    x, own = random.normal(size=(2000, 3)), random.normal(size=2000)
    house = np.repeat(np.arange(2000), 4)
    table = pl.DataFrame(x[house], ["a", "b", "c"]).with_columns(
        house=house, price=(x[:, 0] + own)[house] + 0.01 * random.normal(size=8000)
    )
    runners = [
        fit(model, table[:1000], group="house", seed=seed)
        for seed in range(8 if model.name == "mlp" else 1)
    ]
    assert np.mean([runner.evaluate(table[1000:]).coverage for runner in runners]) == pytest.approx(
        0.9, abs=0.04
    )


def test_clipping_uses_training_fences_and_spares_flags_and_the_target():
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "x": random.standard_t(2, 200),
            "flag": random.random(200) < 0.1,
            "price": random.standard_t(2, 200),
        }
    ).cast(pl.Float64)
    first, third = np.quantile(table["x"], [0.25, 0.75])
    clipped = table.with_columns(
        pl.col("x").clip(first - 1.5 * (third - first), third + 1.5 * (third - first))
    )
    assert fit(rp.Linear(), table, clip_outliers=True).predict(table) == pytest.approx(
        fit(rp.Linear(), clipped).predict(clipped)
    )


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"w": -1.0}, {"weight": "w"}, 'column "w": a weight must'),
        ({"price": 0.0}, {"log_target": True}, "every target above 0"),
        ({"g": 1}, {"group": "g", "test_size": 0.2}, "No rows can be held out"),
        ({}, {"time": "town", "test_size": 0.2}, "needs dates or numbers"),
        ({}, {"test_size": 0.999}, "needs at least 2"),
        ({}, {"test_size": 20}, "test_size must be"),
        ({}, {"sed": 1}, 'Did you mean "seed"'),
    ],
)
def test_impossible_settings_name_the_cause(change, settings, message):
    with pytest.raises(rp.RidgepoleError, match=message):
        fit(rp.Ridge(), homes().with_columns(**change), **settings)
