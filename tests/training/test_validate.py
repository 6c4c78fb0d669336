"""Cross-validation and backtests, against fits by hand."""

import numpy as np
import polars as pl
import pytest
from homes import homes
from market import houses, times
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import ridgepole as rp
from ridgepole.features import labelled

NUMBERS = ["area", "age"]
SALES = houses(900, index=lambda years: 0.1 * years, years=(0, 8))


def test_it_matches_scikit_learn_on_the_same_folds():
    table = homes(203)[[*NUMBERS, "price"]]
    found = rp.validate(table, "price", model=rp.Linear(), folds=4)
    rows, y = found.predictions, table["price"].to_numpy()
    fold = rows["fold"].str.tail(1).cast(int).to_numpy()
    expected = cross_val_predict(
        LinearRegression(), table[NUMBERS].to_numpy(), y, cv=PredefinedSplit(fold)
    )
    assert rows["row"].to_list() == list(range(1, 204)) and sorted(f.rows for f in found.folds) == [
        50,
        51,
        51,
        51,
    ]
    np.testing.assert_allclose(rows["linear"], expected, rtol=1e-10)
    for at, own in enumerate(found.folds, 1):
        misses, ratios = (expected - y)[fold == at], (expected / y)[fold == at]
        wanted = (
            np.sqrt((misses**2).mean()),
            abs(misses).mean(),
            np.median(ratios),
            203 - own.rows,
        )
        assert (own.rmse, own.mae, own.median_ratio, own.trained_on) == pytest.approx(wanted)
    assert found.overall.coverage == pytest.approx(0.9, abs=0.05) and found.table().height == 4


@pytest.mark.parametrize("how", ["group", "identifier", "copies"])
def test_rows_that_belong_together_are_held_out_together(how):
    random = np.random.default_rng(0)
    table = (
        pl.DataFrame(random.normal(size=(60, 41))).rename({"column_40": "y"}).with_row_index("id")
    )
    table = pl.concat([table] * 3)
    table = (
        table.drop("id")
        if how == "copies"
        else table.with_columns(pl.col("y") + random.normal(0, 0.01, 180))
    )
    found = rp.validate(table, "y", model=rp.Linear(), group="id" if how == "group" else None)
    assert found.predictions["fold"].to_list() == 3 * found.predictions["fold"][:60].to_list()
    assert (
        found.overall.rmse > 1 and found.overall.median_ratio is None
    )  # pure noise, which a leak would fit


def test_a_backtest_learns_only_from_earlier_rows():
    table = SALES.drop("town")
    found = rp.validate(table, "price", model=rp.Linear(), time="sold", every="year", folds=3)
    assert [fold.name for fold in found.folds] == ["2020", "2021", "2022"]
    for fold in found.folds:
        year = table["sold"].dt.year()
        past, then = table.filter(year < int(fold.name)), table.filter(year == int(fold.name))
        expected = (
            rp.Runner(rp.Linear(), test_size=0, time="sold").train(past, "price").evaluate(then)
        )
        assert (fold.trained_on, fold.rows) == (past.height, then.height)
        assert fold.rmse == pytest.approx(expected.rmse) and fold.coverage == pytest.approx(
            expected.coverage, abs=0.04
        )


def test_a_crash_shows_in_its_own_year_and_no_earlier():
    table = times(SALES, np.where(SALES["sold"].dt.year() == 2022, 0.7, 1))
    found = rp.validate(table, "price", model=rp.Kernel(), time="sold", folds=2, every="year")
    assert [fold.median_ratio for fold in found.folds] == pytest.approx([1, 1 / 0.7], rel=0.05)
    assert found.folds[0].coverage > 0.8 > found.folds[1].coverage


YEAR, MONTH = pl.col("sold").dt.year(), pl.col("sold").dt.month()


@pytest.mark.parametrize(
    ("table", "time", "every", "names"),
    [
        (SALES, "sold", None, ["2021", "2022"]),
        (SALES, "sold", "month", ["2022-11", "2022-12"]),
        (SALES.filter(YEAR > 2020), "sold", None, ["2022 Q3", "2022 Q4"]),
        (
            SALES.with_columns(y=YEAR, m=MONTH).drop("sold"),
            ["m", "y"],
            "quarter",
            ["2022 Q3", "2022 Q4"],
        ),
        (SALES.with_columns(sold=YEAR), "sold", None, ["2021", "2022"]),
        (SALES.with_columns(sold=pl.int_range(900) / 1), "sold", None, ["from 450", "from 675"]),
        (
            SALES.with_columns(sold=pl.date(2020, 3, 1 + pl.int_range(900) // 45)),
            "sold",
            None,
            ["from 2020-03-11", "from 2020-03-16"],
        ),
    ],
)
def test_periods(table, time, every, names):
    found = rp.validate(table, "price", model=rp.Linear(), time=time, every=every, folds=2)
    assert [fold.name for fold in found.folds] == names


def test_models_share_their_test_rows_though_one_skips_tokens(cli):
    times(houses(300), dict.fromkeys(range(30), 0)).write_csv("sales.csv")
    found = cli(
        "validate sales.csv --target price --model ridge --model kernel --alpha 1 "
        "--folds 3 --json -o o.csv"
    )
    ridge, kernel = (found["models"][name]["folds"] for name in ("ridge", "kernel"))
    assert (
        found["folds"] == ridge
        and [f["rows"] for f in ridge] == [f["rows"] for f in kernel] == [90] * 3
    )
    assert ridge[0]["trained_on"] > kernel[0]["trained_on"] == 180
    assert {"rows", "rmse", "mae", "median_ratio", "coverage"} <= ridge[0].keys()
    assert found["comparisons"][0]["better"] == "kernel" and pl.read_csv("o.csv")["row"].min() == 31


def test_a_sampled_table_is_still_tested_on_every_row(monkeypatch):
    table = homes(6000)
    whole = rp.validate(table, "price", model=rp.Linear())
    monkeypatch.setattr(labelled, "SAMPLE_CELLS", 10)
    np.testing.assert_allclose(
        rp.validate(table, "price", model=rp.Linear()).predictions["linear"],
        whole.predictions["linear"],
        rtol=1e-9,
    )


def test_the_text_and_too_few_periods(cli):
    SALES.write_csv("sales.csv")
    text = cli(
        "validate sales.csv --target price --time sold --every year --folds 9 "
        "--model linear --model linear"
    )
    assert (
        "so there are 7" in text.stdout
        and "linear and linear 2 have the same errors" in text.stdout
    )


@pytest.mark.parametrize(
    ("more", "code", "says"),
    [
        ("--every year", 2, "needs --time"),
        ("--folds 1", 2, "2 or more"),
        ("--time age --every month", 2, 'gives only "age"'),
        ("--time sold --every year --where sold<'2016-01-01'", 1, "shorter --every"),
        ("--group town --where town='Ash'", 1, "one group"),
        ("--hidden 3", 2, "--model mlp"),
        ("--trend 0.1", 2, "no market index"),
    ],
)
def test_refusals(cli, more, code, says):
    SALES.write_csv("sales.csv")
    assert says in cli(f"validate sales.csv --target price --model linear {more}", code=code).stderr
