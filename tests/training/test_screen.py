"""`screen` finds what was planted, says why, and is the judgement that `train` uses."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from market import houses, times

import ridgepole as rp
from ridgepole.training.screen import flagged_rows


def sales(rows=1500, seed=0):
    return houses(rows, seed, noise=0.1, index=lambda years: 0.08 * years).with_columns(
        pl.col("price") // 1000 * 1000
    )


def with_cells(table, column, cells):
    return table.with_columns(table[column].clone().scatter(list(cells), list(cells.values())))


def flags(found):
    return {row: flag for row, flag in enumerate(found["flag"]) if flag}


@pytest.fixture(scope="module")
def junk():
    table = times(sales(), {5: 10, 6: 0.1, 7: 0.25, 8: 4, 9: 100})
    table = with_cells(
        table,
        "price",
        {1: None, 2: 0.0, 3: 1.0} | dict.fromkeys((20, 21), table["price"][20:22].sum()),
    )
    table = with_cells(table, "sold", {21: table["sold"][20], 31: date(9999, 12, 31)})
    return pl.concat([with_cells(table, "age", {30: 19_870.0}), table[40]])


def test_each_fault_gets_its_reason(junk):
    found = flags(rp.screen(junk, "price"))
    assert all("one sale on several rows" in found.pop(row) for row in (20, 21))
    assert found == {
        1: "no price",
        2: "no price",
        3: "no price: only a token",
        5: "far too high: likely a zero too many",
        6: "far too low: likely a zero missing",
        7: "far too low",
        8: "far too high",
        9: "far too high: likely a zero too many",
        30: "wild age",
        31: "wild sold",
        1500: "one sale on several rows: a copy of an earlier row",
    }


def test_every_row_keeps_its_place_and_is_valued_at_its_worth(junk):
    found, worth = (
        rp.screen(junk, "price"),
        houses(1500, 0, noise=0, index=lambda years: 0.08 * years)["price"],
    )
    assert found[junk.columns].equals(junk) and found.columns[-3:] == [
        "prediction",
        "ratio",
        "flag",
    ]
    np.testing.assert_allclose(found["prediction"][:20], worth[:20], rtol=0.1)
    assert found["ratio"][:3].to_list() == [
        pytest.approx(found["prediction"][0] / junk["price"][0]),
        None,
        None,
    ]


@pytest.mark.parametrize("how", [{}, {"time": "sold", "seed": 3}])
def test_it_flags_the_rows_that_train_sets_aside(how):
    table = times(
        sales(), np.exp(0.3 * np.random.default_rng(0).standard_t(2, 1500).clip(-9, 9))
    )  # many near the line
    doubted = rp.screen(table, "price", **how)["flag"].str.contains("far too").sum()
    runner = rp.Runner(rp.Kernel(), test_size=0, **how).train(table, "price")
    assert runner.summary.to_dict()["set_aside"] == doubted > 20
    with runner._context.matched(table, {}, scored=True) as rows:
        assert flagged_rows(runner.pipeline, rows).tolist() == list(
            flags(rp.screen(table, "price", **how))
        )


@pytest.mark.parametrize("seed", range(3))
def test_clean_sales_at_round_prices_on_few_days_are_left_alone(seed):
    table = sales(3000, seed).with_columns(
        pl.col("price") // 1e4 * 1e4, pl.col("sold").dt.truncate("1w")
    )
    assert len(flags(rp.screen(table, "price"))) <= 3


@pytest.mark.parametrize("model", [None, rp.Linear()])
def test_a_prediction_has_not_seen_its_own_row(model):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(200, 61))).rename({"column_60": "y"})
    found = rp.screen(with_cells(table, "y", {0: None}), "y", model=model)
    assert (
        abs(np.corrcoef(found["prediction"], table["y"])[0, 1]) < 0.25
    )  # in the fit, it would be 0.55
    assert flags(found) == {0: "no y"}


def test_another_target_is_doubted_only_where_it_would_decide_the_fit():
    table = times(houses(), {7: 1000, 8: 4}).rename({"price": "load"})
    assert flags(rp.screen(table, "load")) == {7: "far too high"}
    assert list(flags(rp.screen(table, "load", loss="relative"))) == [7, 8]


def test_the_command(cli, junk):
    junk.with_columns(flag=pl.lit("=1+1")).write_csv("sales.csv")
    found = cli(
        "screen sales.csv --target price --json -o out.csv --where", "age <> 50 or age is null"
    )
    written = pl.read_csv("out.csv")
    assert found["rows"] == written.height == 1501 and found["flag"] == written["flag"].to_list()
    assert found["reasons"]["left out by --where"] == (junk["age"] == 50).sum()
    assert written["flag (input)"][0] == "'=1+1"
    piped = cli("screen sales.csv --target price")
    assert (
        pl.read_csv(piped.stdout.encode()).height == 1501
        and "Flagged 13 of 1,501 rows" in piped.stderr
    )
    assert "under 20 rows" in cli("screen - --target price", input=junk[:6].write_csv()).stderr


@pytest.mark.parametrize(
    ("more", "code", "says"),
    [
        ("--no-screen", 2, "nothing to do"),
        ("--effort high", 2, "--effort only for the predictions of a --model"),
        ("--trend 0.1", 2, "--trend only"),
        ("--test-size 0.3", 2, "drop --test-size"),
        ("-o sales.csv", 1, "sales.csv"),
    ],
)
def test_refusals(cli, more, code, says):
    sales(50).write_csv("sales.csv")
    assert says in cli(f"screen sales.csv --target price {more}", code=code).stderr


@pytest.mark.parametrize("name", ["king_2015", "melbourne", "beijing"])
def test_junk_planted_in_real_sales(shared, name):
    table, random = rp.read_table(shared / "sales" / f"{name}.csv.gz"), np.random.default_rng(1)
    price, kind = (
        table["price"].to_numpy(),
        random.choice(4, table.height, p=[0.99, *[0.01 / 3] * 3]),
    )
    planted = np.choose(kind, [price, 10 * price, 1, price / 4])
    flagged = rp.screen(table.with_columns(price=planted), "price")["flag"].is_not_null().to_numpy()
    assert flagged[kind > 0].mean() >= 0.95 and flagged[kind == 0].mean() <= 0.015
