"""Far-off dates, lone groups, constant targets and tables of text get the truth or a refusal."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from market import houses, notes
from samples import fit, homes, sales

import ridgepole as rp


@pytest.mark.parametrize("as_of", ["2070-01-01", date(1915, 1, 1)])
@pytest.mark.parametrize("verb", ["predict", "predict_interval", "predict_table", "explain"])
@pytest.mark.parametrize("rows", [1, 50])
def test_a_far_valuation_date_is_refused(verb, rows, as_of):
    runner = fit(rp.Ridge(), sales(100), time="sold")
    with pytest.raises(rp.RidgepoleError, match=f"{as_of} is decades from"):
        getattr(runner, verb)(homes(rows), as_of=as_of)


def test_a_far_date_in_a_row_is_warned_of():
    runner = fit(rp.Ridge(), sales(100), time="sold")
    rows = homes(3).with_columns(sold=pl.Series([None, date(2070, 1, 1), date(2018, 1, 1)]))
    with pytest.warns(UserWarning, match='row 2, column "sold": 1 date far from') as caught:
        runner.predict(rows)
    assert caught[0].filename == __file__
    assert "not a usable date" in runner.predict_table(rows)["warning"][1]


@pytest.mark.parametrize(
    "line", ["screen", "screen --model ridge", "validate", "sweep --over alpha --test-size 0"]
)
def test_one_group_cannot_be_held_out_from_itself(cli, line):
    houses(60).with_columns(county=pl.lit("King")).write_csv("t.csv")
    assert "one group" in " ".join(
        cli(line, "t.csv", "--target", "price", "--group", "county", code=1).stderr.split()
    )


def test_training_on_one_group_says_so_and_still_finds_a_slip():
    table = houses(200, noise=0.05).with_columns(county=pl.lit("King"))
    cheapest = table["price"].arg_min()
    table[cheapest, "price"] *= 4  # which is an ordinary price, for another house
    said = notes(fit(rp.Kernel(), table, group="county"))
    assert 'all have one "county"' in said
    assert "Set aside 1 row" in said
    assert f"row {cheapest + 1} (too high)" in said


def test_two_groups_predict_each_other():
    table = houses(200).with_columns(county=pl.int_range(200) % 2)
    found = rp.screen(table, "price", group="county")
    assert np.corrcoef(found["prediction"], table["price"])[0, 1] > 0.85


@pytest.mark.parametrize("price", [300.0, 0.1])
def test_r_squared_is_undefined_where_the_targets_are_all_the_same(cli, price):
    homes(60).write_csv("t.csv")
    homes(7, 1).with_columns(price=price).write_csv("same.csv")
    found = cli(
        "train t.csv --target price --model ridge --test same.csv -o m --report page.html --json"
    )
    assert found["test"]["r2"] is None
    assert found["test"]["baseline"]["r2"] is None
    assert "<td>undefined</td>" in Path("page.html").read_text(encoding="utf-8")
    assert cli("evaluate m same.csv").stdout.count("undefined") == 2


def test_a_long_table_with_no_number_or_date(cli):
    towns = np.array(["Ash", "Birch", "Cedar"])[np.arange(15_000) % 3]
    table = pl.DataFrame({"town": towns, "street": np.sort(towns)})
    table.write_csv("t.csv")
    assert [column["levels"] for column in cli("inspect t.csv --json")["columns"]] == [3, 3]
    priced = table.with_columns(
        y=np.arange(15_000) % 3 + np.random.default_rng(0).normal(0, 0.01, 15_000)
    )
    assert fit(rp.Linear(), priced, "y").predict(table[:3]) == pytest.approx([0, 1, 2], abs=0.01)
