"""Faults that users of other tools have reported. Each is tried on every model."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import every_model, fit, homes, rmse

import ridgepole as rp

NEW = homes(40, seed=1)


@cache
def trained(model):
    return fit(model, homes().with_columns(flat=0.1, more=pl.col("area") + 2, state=pl.lit("TX")))


def rows(**changes):
    return NEW.with_columns(flat=0.1, more=pl.col("area") + 2, state=pl.lit("TX")).with_columns(
        **changes
    )


@every_model
def test_dependent_columns_are_named_and_the_fit_is_bounded(model):
    assert any(
        "Dependent" in note and "area, more" in note for note in trained(model).summary.notes
    )
    assert rmse(trained(model).predict(rows(more=pl.col("more") + 1e-3)), NEW["price"]) < 15


@every_model
def test_more_columns_than_rows(model):
    x = np.random.default_rng(0).normal(size=(60, 45))
    runner = fit(model, x[:30], x[:30, 0])
    assert abs(runner.predict(x[30:])).max() < 6
    assert any("more columns than rows" in note for note in runner.summary.notes)


@every_model
def test_a_column_constant_in_training_has_no_effect(model):
    assert (
        trained(model).predict(rows(flat=1e6, state=pl.lit("OH"))) == trained(model).predict(rows())
    ).all()


@every_model
def test_columns_of_very_different_sizes_in_float32(model):
    x = np.float32(np.random.default_rng(0).uniform(size=(300, 2)) * [1e7, 1])
    y = x[:, 0] / 1e7 + x[:, 1]
    assert rmse(fit(model, x[:250], y[:250]).predict(x[250:]), y[250:]) < 0.03


@every_model
@pytest.mark.parametrize("value", [0.1, 0.0])
def test_a_constant_target(model, value):
    runner = fit(model, homes(40).with_columns(price=value), test_size=0.2)
    assert (runner.predict(NEW) == value).all()
    assert runner.evaluate().rmse == 0


@every_model
@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"town": pl.lit("Elm")}, 'town "Elm" was not in training'),
        ({"town": pl.lit(None, pl.String)}, "town is missing"),
        ({"rooms": pl.lit(None, pl.Float64)}, "rooms is missing"),
        ({"rooms": 50}, "rooms is far outside the training range"),
        ({"rooms": -1e300}, "rooms is far outside the training range"),
    ],
)
def test_surprises_give_a_finite_prediction_and_a_warning(model, change, warning):
    found = trained(model).predict_table(rows(**change))
    assert np.isfinite(found["prediction", "lower", "upper"].to_numpy()).all()
    assert found["warning"].str.contains(warning).all() and not found["warning"].has_nulls()
    assert trained(model).predict_table(rows())["warning"].is_null().all()


@every_model
def test_columns_match_by_name(model):
    table = rows(town=pl.col("town").str.to_uppercase() + " ", note=pl.lit("see 12"))
    table = table[table.columns[::-1]].rename(lambda name: f" {name.title()}")
    assert (trained(model).predict(table) == trained(model).predict(rows())).all()
    with pytest.raises(rp.RidgepoleError, match='no column "rooms"'):
        trained(model).predict(rows().drop("rooms"))


@every_model
def test_a_row_gets_the_same_prediction_alone_and_in_any_batch(model, tmp_path):
    runner, table = trained(model), rows()
    whole, bounds = runner.predict(table), runner.predict_interval(table)
    assert (runner.predict(pl.concat([table] * 120))[-40:] == whole).all()
    for i in (0, 17, 39):
        for alone in (
            table[i],
            table.row(i, named=True),
            table[i].to_pandas(),
            table.to_pandas().iloc[i],
        ):
            assert runner.predict(alone) == whole[i]
    for i in range(40):
        assert np.array_equal(
            runner.predict_interval(table.row(i, named=True)), np.array(bounds)[:, [i]]
        )
    assert np.array_equal(
        np.array(runner.predict_interval(pl.concat([table] * 120)))[:, -40:], bounds
    )
    table[5].write_csv(
        tmp_path / "one.csv", separator=";", decimal_comma=True, line_terminator="\r\n"
    )
    assert runner.predict(tmp_path / "one.csv") == whole[5]


@every_model
def test_the_seed_decides_the_model_whatever_the_target_shape_or_threads(model):
    x, y = homes(60).drop("price"), homes(60)["price"].to_numpy()
    assert (
        fit(model, x, y, threads=1).predict(NEW)
        == fit(model, x, y[:, None], threads=3).predict(NEW)
    ).all()


@every_model
@pytest.mark.parametrize("count", [2, 3, 10])
def test_very_few_rows(model, count):
    assert np.isfinite(fit(model, homes(count)).predict(NEW)).all()


@every_model
def test_no_usable_column_gives_the_mean(model):
    table = homes(60).select("price", flat=1.0)
    assert fit(model, table).predict(table) == pytest.approx(table["price"].mean(), rel=0.1)


@every_model
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,price\n", "no rows"),
        ("a,price\n1,2\n", "only one row"),
        ("a,price\n1,low\n2,high\n3,low\n", "not a number"),
        ("a,price\n1,2\ninf,3\n3,4\n", "line 3.*inf"),
        ("a,price\n1,\n2,\n", "no row with a value"),
    ],
)
def test_unusable_files_name_the_cause(model, text, cause, tmp_path):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    with pytest.raises(rp.RidgepoleError, match=cause):
        fit(model, tmp_path / "t.csv")


def test_flat_rows_are_taken_and_an_array_of_the_wrong_width_is_not():
    x = np.random.default_rng(0).normal(size=(30, 2))
    both, lone = fit(rp.Linear(), x, x @ [1, 10]), fit(rp.Linear(), x[:, :1], 2 * x[:, 0])
    assert both.predict([2, 3]) == pytest.approx([32]) and lone.predict(
        np.arange(3)
    ) == pytest.approx([0, 2, 4])
    with pytest.raises(rp.RidgepoleError, match="has 3 columns"):
        both.predict(np.ones((4, 3)))


@every_model
def test_a_column_too_large_to_square_still_counts(model):
    table = homes().with_columns(pl.col("area") * 1e200)
    assert fit(model, table).evaluate(table).r2 > 0.95


def test_a_prediction_that_is_not_a_number_is_left_empty_with_a_warning():
    x = np.random.default_rng(0).uniform(size=(400, 1))
    runner = fit(rp.Polynomial(40, 1e-6), x, np.sin(9 * x[:, 0]))
    found = runner.predict_table({"x1": [0.5, 1e12]})
    assert np.isnan(runner.predict([[1e12]])).all()
    assert (
        found["prediction"].is_null().to_list()
        == found["upper"].is_null().to_list()
        == [False, True]
    )
    assert "no prediction" in found["warning"][1]
