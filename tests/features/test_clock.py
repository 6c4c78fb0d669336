"""However a table tells the time, the split, the folds, the market and a valuation date agree."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from samples import fit, homes, sales

import ridgepole as rp
from ridgepole.features.columns.clock import Clock, as_days

SOLD = pl.col("sold")
MONTHS = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
PARTS = {
    "year": SOLD.dt.year(),
    "quarter": SOLD.dt.quarter(),
    "month": SOLD.dt.month(),
    "day": SOLD.dt.day(),
    "week": (SOLD.dt.ordinal_day() - 1) // 7 + 1,
    "yearday": SOLD.dt.ordinal_day(),
    "period": SOLD.dt.strftime("%Y-%m"),
    "yyyymm": 100 * SOLD.dt.year() + SOLD.dt.month(),
    "Monat": SOLD.dt.month().replace_strict(dict(enumerate(MONTHS.split(), 1))),
}
# The columns as they are given, and the units that they must be found to have.
CLOCKS = {
    "day,month,year": ("year", "month", "day"),
    "month,day,year": ("year", "month", "day"),
    "quarter,year": ("year", "quarter"),
    "month,year,quarter": ("year", "quarter", "month"),
    "week,year": ("year", "week"),
    "yearday,year": ("year", "day"),
    "day,period": ("date", "day"),
    "yyyymm,day": ("date", "day"),
    "day,Monat,year": ("year", "month", "day"),
}
TABLE = sales().sample(fraction=1, shuffle=True, seed=0)


def with_parts(table, given):
    return table.with_columns(**{name: PARTS[name] for name in given.split(",")})


@pytest.mark.parametrize("nameless", [False, True])
@pytest.mark.parametrize("given", CLOCKS)
def test_time_columns_come_in_any_order_and_under_any_name(given, nameless):
    names = given.split(",")
    renames = {name: f"c{at}" if nameless else name for at, name in enumerate(names)}
    table = with_parts(TABLE, given).rename(renames)
    runner = fit(rp.Linear(), table, time=[*renames.values()], drop="sold", test_size=0.2)
    assert runner.pipeline.schema.roles.time.units == CLOCKS[given]

    tested = table["area", "price"].is_duplicated() | table["price"].is_in(
        runner.test_rows["price"].to_list()
    )
    assert table.filter(~tested)["sold"].max() < table.filter(tested)["sold"].min()

    then = with_parts(homes(1).with_columns(sold=date(2017, 8, 19)), given).rename(renames)
    assert runner.predict(homes(1), as_of="2017-08-19") == pytest.approx(runner.predict(then))


@pytest.mark.parametrize("given", CLOCKS)
def test_a_backtest_tests_whole_periods(given):
    table = with_parts(TABLE, given)
    found = rp.validate(
        table, "price", model=rp.Linear(), time=given, drop="sold", every="year", folds=2
    )
    years = table["sold"].dt.year()
    expected = [(str(year), (years == year).sum(), (years < year).sum()) for year in (2017, 2018)]
    assert [(fold.name, fold.rows, fold.trained_on) for fold in found.folds] == expected


def test_a_backtest_by_quarters_names_them_and_has_no_months():
    table = with_parts(TABLE, "quarter,year").drop("sold")
    how = {"model": rp.Linear(), "time": "quarter,year", "folds": 2}
    found = rp.validate(table, "price", every="quarter", **how)
    assert [fold.name for fold in found.folds] == ["2018 Q3", "2018 Q4"]
    with pytest.raises(rp.RidgepoleError, match='gives only "year" and "quarter"'):
        rp.validate(table, "price", every="month", **how)


def test_a_year_and_a_quarter_give_a_smooth_market():
    random = np.random.default_rng(0)
    quarters = random.integers(0, 16, 800)
    area = random.uniform(50, 200, 800)
    table = pl.DataFrame(
        {
            "year": 2018 + quarters // 4,
            "quarter": 1 + quarters % 4,
            "area": area,
            "price": 2000 * area * np.exp(0.05 * quarters + random.normal(0, 0.03, 800)),
        }
    )
    runner = fit(rp.Kernel(), table, time="year,quarter")
    dates = [date(year, month, 15) for year in range(2018, 2023) for month in (2, 5, 8, 11)]
    values = [runner.predict({"area": 100.0}, as_of=day)[0] for day in dates]
    assert values == pytest.approx(200_000 * np.exp(0.05 * np.arange(20)), rel=0.04)


@pytest.mark.parametrize("units", [*CLOCKS.values(), ("year",), ("date",)])
def test_a_time_comes_back_from_its_columns(units):
    period = "day" if units == ("date",) else units[-1]
    clock = Clock(units, units, period, of_sale=True)
    days = np.arange(-800.0, 20_000, 13)
    starts = clock.days(clock.values(days))
    longest = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}[period]
    assert ((starts <= days) & (days < starts + longest)).all()


def test_a_decimal_year_counts_months_in_twelfths():
    clock = Clock(("when",), ("year",), "month", of_sale=True)
    days = clock.days({"when": np.array([2012.917, 2013.0, 2013.083, 2013.25])})
    assert [str(day)[:7] for day in as_days(days)] == ["2012-12", "2013-01", "2013-02", "2013-04"]
    assert clock.at(datetime(2013, 4, 1)) == {"when": pytest.approx(2013.25)}


def test_an_impossible_month_is_no_time():
    table = with_parts(TABLE, "month,year").drop("sold")
    table[5, "month"] = 13
    notes = fit(rp.Linear(), table, time="month,year", test_size=0.2).summary.notes
    assert any("left out of the tested fit: they have no time" in note for note in notes)


def test_plain_counters_order_the_split_and_are_no_calendar():
    random = np.random.default_rng(0)
    table = homes(300).with_columns(
        batch=random.integers(40, 44, 300), step=random.integers(0, 500, 300)
    )
    runner = fit(rp.Linear(), table, time="batch,step", test_size=0.1)
    latest = table.sort("batch", "step")["price"][-30:]
    assert set(runner.test_rows["price"]) == set(latest)
    assert runner.pipeline.schema.roles.time is None
    assert runner.summary.to_dict()["roles"]["time"] == ["batch", "step"]
    with pytest.raises(rp.RidgepoleError, match="no date of sale"):
        runner.predict(table, as_of="2020-01-01")


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"YrSold": PARTS["year"], "MoSold": PARTS["month"]}, ["YrSold", "MoSold"]),
        ({"year": PARTS["year"], "month_built": PARTS["month"]}, []),
        ({"prior_sale_date": SOLD.dt.offset_by("-3y"), "sale_date": SOLD}, ["sale_date"]),
        ({"sale_year": PARTS["year"], "sale_day_of_week": SOLD.dt.weekday()}, ["sale_year"]),
        ({"listed": SOLD, "built": SOLD.dt.offset_by("-30y")}, []),
    ],
)
def test_the_time_of_sale_is_found_unasked(columns, time):
    table = TABLE.with_columns(**columns).drop("sold")
    assert fit(rp.Linear(), table).summary.to_dict()["roles"]["time"] == time


@pytest.mark.parametrize("every", ["1d", "1mo", "1q", "1y"])
def test_the_period_of_dates_is_known_by_their_values(every):
    table = sales(years=6).with_columns(SOLD.dt.truncate(every))
    periods = {"1d": "day", "1mo": "month", "1q": "quarter", "1y": "year"}
    assert fit(rp.Linear(), table).pipeline.schema.roles.time.period == periods[every]
