from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from market import START, houses
from samples import fit, homes, sales

import ridgepole as rp

SAVED = Path(__file__).parents[1] / "pipeline" / "saved" / "version-1"
MARKETS = {
    "boom": lambda years: 0.2 * np.sin(1.4 * years),
    "season": lambda years: 0.04 * years + 0.04 * np.sin(2 * np.pi * years),
}


def years_of(dates):
    return (dates - START).dt.total_days().to_numpy() / 365.2425


@pytest.mark.parametrize("name", MARKETS)
def test_it_finds_the_market_though_ever_larger_houses_sell(name):
    table = houses(10_000, 0, 0.1, MARKETS[name])
    lean = 3 * (years_of(table["sold"]) - 2) * (np.log(table["area"].to_numpy()) - 7.4)
    table = table.filter(np.random.default_rng(1).logistic(size=table.height) < lean)
    runner = fit(rp.Auto(), table)
    found = runner.index()
    assert found.schema == {"date": pl.Date, "index": pl.Float64, "forecast": pl.Boolean}
    assert found.row(0) == (date(2015, 1, 16), 100, False)
    assert (
        found["forecast"].to_list()
        == (found["date"] > table["sold"].max()).to_list()
        == [False] * 48 + [True] * 12
    )
    errors = np.log(found["index"][:48].to_numpy()) - MARKETS[name](years_of(found["date"][:48]))
    assert abs(errors - errors.mean()).max() < 0.015
    # It is what the model does, in the forecast too.
    some = found[::7]
    own = np.array([np.log(runner.predict(table[:200], as_of=day)).mean() for day in some["date"]])
    np.testing.assert_allclose(some["index"], 100 * np.exp(own - own[0]), rtol=0.005)


def test_a_target_that_can_be_negative_has_an_index_of_amounts():
    found = fit(rp.Linear(), sales().with_columns(pl.col("price") - 400)).index()
    years = years_of(found["date"])
    truth = 20 * years - 15 * np.cos(2 * np.pi * years)
    np.testing.assert_allclose(found["index"], truth - truth[0], atol=2.5)


@pytest.mark.parametrize(
    ("time", "first", "known", "ahead"),
    [
        (["month", "year"], date(2015, 7, 16), 33, 12),
        (["year"], date(2015, 7, 2), 4, 2),
        (["when"], date(2015, 7, 16), 33, 12),
    ],
)
def test_clocks_of_years_and_months(time, first, known, ahead, tmp_path):
    table = houses(2000, 0, 0.02, lambda years: 0.1 * years, (0.51, 3.24))
    table = table.with_columns(
        year=table["sold"].dt.year(),
        month=table["sold"].dt.month(),
        when=2015 + years_of(table["sold"]),
    )
    fit(rp.Ridge(), table["area", "town", "age", *time, "price"], time=time, log_target=True).save(
        tmp_path / "m"
    )
    found = rp.Runner.load(tmp_path / "m").index()
    assert (found["date"][0], found["forecast"].to_list()) == (
        first,
        [False] * known + [True] * ahead,
    )
    year = 1 if time == ["year"] else 12
    assert found["index"][2 * year] / found["index"][year] == pytest.approx(
        1.105, abs=0.025 if year == 1 else 0.007
    )


@pytest.mark.parametrize(
    ("hours", "step"), [(48, timedelta(hours=1)), (400, timedelta(1)), (2000, timedelta(7))]
)
def test_a_short_history_has_short_periods(hours, step):
    at = np.linspace(0.5, hours, 200)
    table = {
        "at": [datetime(2024, 3, 1) + timedelta(hours=h) for h in at],
        "load": 50 + 50 * at / hours,
    }
    found = fit(rp.Linear(), table, "load").index()
    assert set(found["date"].diff()[1:]) == {step}
    assert found["index"].is_sorted() and found.filter(~pl.col("forecast"))["index"][
        -1
    ] == pytest.approx(200, rel=0.06)


def test_a_file_of_format_1_has_its_typical_rows_index():
    runner = rp.Runner.load(SAVED / "linear.ridgepole")
    found = runner.index()[::6]
    weeks = [[day + timedelta(step) for step in range(-3, 4)] for day in found["date"]]
    own = [
        runner.predict(
            pl.read_csv(SAVED / "rows.csv")[[0] * 7].with_columns(sold=pl.Series(w))
        ).mean()
        for w in weeks
    ]
    assert np.corrcoef(own, found["index"])[0, 1] > 0.99


def test_models_with_no_index_say_why():
    for table, settings, says in (
        (homes(), {}, "no date of sale"),
        (
            sales().with_columns(built=pl.col("sold").reverse()).rename({"sold": "listed"}),
            {},
            "which date",
        ),
        (homes(), {"time": "area"}, "neither dates nor years"),
        (sales().with_columns(sold=date(2020, 1, 1)), {}, "one date"),
    ):
        with pytest.raises(rp.RidgepoleError, match=says):
            fit(rp.Linear(), table, **settings).index()


def test_the_command_gives_the_same_table(cli):
    runner = fit(rp.Ridge(), sales())
    runner.save("m")
    result = cli("index m")
    assert pl.read_csv(result.stdout.encode(), try_parse_dates=True).equals(runner.index())
    assert "January 2015 = 100" in result.stderr
    assert cli("index m --json")["index"] == runner.index()["index"].to_list()
    assert cli("index m -o index.parquet --plot index.svg").stdout == ""
    assert pl.read_parquet("index.parquet").equals(runner.index()) and "forecast" in Path(
        "index.svg"
    ).read_text("utf-8")
    assert "also an input" in cli("index m -o m", code=1).stderr
