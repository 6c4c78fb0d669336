"""A time column is dates in any ordinary form, and a model reads one row of it the same way."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from babel.dates import format_date, get_month_names

import ridgepole as rp
from ridgepole.errors import RidgepoleError
from ridgepole.serving.answering.cells import read_rows
from ridgepole.tables import ReadOptions, month_number, open_table, parse_date, read_table
from ridgepole.tables.dates.months import LANGUAGES

DAYS = [datetime(2009, 1, 5) + timedelta(days=17 * step) for step in range(120)]


def seconds(day):
    return int(day.replace(tzinfo=UTC).timestamp())


def serial(day):
    return (day - datetime(1899, 12, 30)).days


def quarter(day):
    return (day.month + 2) // 3


def fiscal_ending(day):
    return day.year + (day.month > 6)


DATED_AT = {
    None: lambda day: day,
    "month": lambda day: day.replace(day=1),
    "quarter": lambda day: datetime(day.year, 3 * quarter(day) - 1, 15),
    "year": lambda day: datetime(fiscal_ending(day), 1, 1),
}
FORMS = {
    "ymd": (lambda day: int(f"{day:%Y%m%d}"), None),
    "ymd as a float": (lambda day: float(f"{day:%Y%m%d}"), None),
    "ymd and a time": (lambda day: int(f"{day:%Y%m%d%H%M%S}"), None),
    "dmy": (lambda day: int(f"{day:%d%m%Y}"), None),
    "short mdy": (lambda day: int(f"{day:%m%d%y}"), None),
    "serial": (serial, None),
    "seconds": (seconds, None),
    "milliseconds": (lambda day: seconds(day) * 1e3, None),
    "microseconds": (lambda day: seconds(day) * 10**6, None),
    "nanoseconds": (lambda day: seconds(day) * 10**9, None),
    "nanoseconds as a float": (lambda day: seconds(day) * 1e9, None),
    "taiwan": (lambda day: int(f"{day.year - 1911}{day:%m%d}"), None),
    "taiwan with slashes": (lambda day: f"{day.year - 1911:03}/{day:%m/%d}", None),
    "french": (lambda day: format_date(day, "long", "fr"), None),
    "year and month": (lambda day: int(f"{day:%Y%m}"), "month"),
    "month and year": (lambda day: int(f"{day:%m%Y}"), "month"),
    "iso month": (lambda day: f"{day:%Y-%m}", "month"),
    "german month": (lambda day: format_date(day, "MMMM y", "de"), "month"),
    "quarter": (lambda day: f"Q{quarter(day)} {day.year}", "quarter"),
    "quarter in digits": (lambda day: 10 * day.year + quarter(day), "quarter"),
    "quarter with no letter": (lambda day: f"{quarter(day)}/{day.year}", "quarter"),
    "fiscal": (lambda day: f"{fiscal_ending(day) - 1}-{fiscal_ending(day) % 100:02}", "year"),
}


def read_time(source, **options):
    table = open_table(source, ReadOptions(**options), expect=["t"]).read({"t": "time"})
    return pl.concat(partition.frame() for partition in table.partitions)["t"].to_list(), table


@pytest.mark.parametrize("door", ["frame", "csv", "parts", "parquet", "xlsx"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_by_every_door(form, door, tmp_path, request):
    write, period = FORMS[form]
    source = frame = pl.DataFrame({"k": "a", "t": [*map(write, DAYS), None]})
    if door == "parts":
        request.getfixturevalue("small_parts")
    if door != "frame":
        writers = {"parquet": frame.write_parquet, "xlsx": frame.write_excel}
        writers.get(door, frame.write_csv)(source := tmp_path / "t.xlsx")
    values, table = read_time(source)
    assert values == [*map(DATED_AT[period], DAYS), None]
    assert table.convention.periods.get("t") == period


@pytest.mark.parametrize("form", FORMS)
def test_a_model_reads_one_row_as_it_read_the_table(form, tmp_path):
    write, period = FORMS[form]
    cells = [write(day) for day in DAYS]
    table = {"t": cells, "y": np.arange(len(DAYS)) + 100.0, "x": np.arange(len(DAYS)) % 7}
    rp.Runner(rp.Ridge(), time="t", test_size=0).train(table, "y").save(tmp_path / "m")
    runner = rp.Runner.load(tmp_path / "m")
    schema = runner.pipeline.schema
    for at in (0, 41, 62):  # some, such as 2011-12 and 120310, are in doubt by themselves
        day = DATED_AT[period](DAYS[at])
        row = {"x": 1, "t": cells[at]}
        expected = runner.predict({"x": 1, "t": f"{day:%Y-%m-%d}"})
        assert runner.predict(row) == expected
        assert runner.predict({"x": 1}, as_of=str(cells[at])) == expected
        assert runner.predict_table(row)["t"].item() == cells[at]
        served, _ = read_rows(schema, [row], {}, ReadOptions().given(schema.convention))
        assert served[0]["t"] == day


@pytest.mark.parametrize(
    ("day", "cells"),
    [
        ("2023-11-15", ["2023Q4", "2023-Q4", "q4/2023", "4Q23", "Q4 '23", "4T2023", "2023-IV"]),
        (
            "2023-11-15",
            ["2023年第４四半期", "令和5年第4四半期", "2023年第四季度", "2023년 4분기", "112Q4"],
        ),
        (
            "2023-11-15",
            ["4th quarter of 2023", "4. Quartal 2023", "IV кв. 2023", "4º trimestre 2023"],
        ),
        ("2023-01-01", ["FY2023", "FY 23", "2022/23", "2022-2023", "FY2022-23", "FY22/23"]),
        ("2022-08-15", ["FY2023 Q1"]),
        ("2023-10-01", ["2023年度", "2023H2"]),
        ("2023-02-02", ["2023-W05"]),
        ("2021-03-01", ["März 2021", "Mrz-21", "2021M03", "03.2021", "110/03", "tháng 3 năm 2021"]),
        ("2021-03-03", ["3 mars 2021", "3 de marzo de 2021", "3 марта 2021 г.", "2021. 3. 3."]),
        ("2021-03-03", ["Mittwoch, 3. März 2021", "民國110年3月3日", "R3.3.3", "2021년 3월 3일"]),
        ("2021-02-01 14:30", ["1er fevr. 2021 14:30", "44228.6041666667", "1612189800.0"]),
    ],
)
def test_spellings(day, cells):
    expected = datetime.fromisoformat(day)
    assert [parse_date(cell) for cell in cells] == [expected] * len(cells)
    for cell in cells:
        assert read_time({"t": [cell, "NA"]})[0] == [expected, None]


@pytest.mark.parametrize(
    "cell", ["Q5 2023", "19-Dec", "31 février 2021", "3 foo 2021", "2020/2023"]
)
def test_phrases_that_are_no_dates(cell):
    with pytest.raises(RidgepoleError, match="is not a date"):
        parse_date(cell)


@pytest.mark.parametrize("language", LANGUAGES)
def test_month_names(language):
    for width in ("wide", "abbreviated"):
        for context in ("format", "stand-alone"):
            names = get_month_names(width, context, language)
            assert [month_number(names[number]) for number in range(1, 13)] == [*range(1, 13)]
    days = [date(2021, month, 9) for month in range(1, 13)]
    assert [parse_date(format_date(day, "d MMMM y", language)).date() for day in days] == days


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [(["Jan", "März", "DÉCEMBRE", "5月"], [1, 3, 12, 5]), (["Q1", "Q3", "Q4", "Q2"], [1, 3, 4, 2])],
)
def test_a_column_of_names_is_their_numbers(cells, numbers):
    assert read_time({"t": cells})[0] == numbers
    assert read_table({"t": cells})["t"].to_list() == cells
    table = {"year": [2020, 2021, 2022] * 8, "t": cells * 6, "y": np.arange(24.0) % 5}
    runner = rp.Runner(rp.Ridge(), time=["year", "t"], test_size=0).train(table, "y")
    named = {"year": 2021, "t": cells[1]}
    assert runner.predict(named) == runner.predict(named | {"t": numbers[1]})
    schema = runner.pipeline.schema
    assert read_rows(schema, [named], {}, ReadOptions().given(schema.convention))[0][0]["t"] == 3


@pytest.mark.parametrize(
    "numbers",
    [
        range(1990, 2024),
        range(1, 13),
        range(701),
        range(1, 60_000, 3),
        range(100_101, 100_600),
        range(1_000_001, 1_000_900),
        range(17_900, 19_700),  # days since 1970
        range(58_000, 60_000),  # modified Julian days
        range(0, 10**8, 86_400),  # seconds since a start
        [2012.917, 2013.083, 2013.5],
        [2019.01, 2019.12, 2020.06],
        [1.234, 12.345, 15_000.125],
    ],
)
def test_plain_numbers_stay_numbers(numbers):
    assert read_time({"t": list(numbers)})[0] == list(numbers)


@pytest.mark.parametrize("form", ["ymd", "serial", "taiwan", "milliseconds"])
@pytest.mark.parametrize(("mark", "decimal"), [(",", "."), (".", ","), ("\xa0", ",")])
def test_thousands_marks(form, mark, decimal):
    write, _ = FORMS[form]
    cells = [f"{int(write(day)):,}".replace(",", mark) for day in DAYS]
    assert read_time({"t": cells}, decimal=decimal)[0] == DAYS


def test_three_decimals_are_no_day_number():
    assert read_time({"t": ["43.466", "44.474"]})[0] == [43.466, 44.474]
    assert read_time({"t": [43.466, 44.474]}, decimal=",")[0] == [43.466, 44.474]
    with pytest.raises(RidgepoleError, match="is not a date"):
        open_table({"t": [43.466]}).read({"t": "date"})


def test_unlikely_dates_say_how_to_read_them():
    _, table = read_time({"t": [20_000, 20_005]})
    assert table.notes[0].endswith("if they are dates, pass --date-format excel.")
    assert read_time({"t": [20_000, 20_005]}, date_format="excel")[0][0] == datetime(1954, 10, 3)


@pytest.mark.parametrize("pattern", ["%y/%m/%d", "%y.%m.%d"])
def test_a_short_year_that_may_be_first(pattern):
    cells = [day.strftime(pattern) for day in DAYS]
    with pytest.raises(RidgepoleError, match="year first or last") as error:
        read_time({"t": cells})
    assert error.value.remedies[0].choices[0] == pattern
    assert read_time({"t": cells}, date_format=pattern)[0] == DAYS


def test_a_short_year_that_is_last():
    firsts = [datetime(year, month, 1) for year in range(2001, 2024) for month in range(1, 13)]
    for days in (DAYS, firsts, [first - timedelta(days=1) for first in firsts[1:]]):
        assert read_time({"t": [f"{day:%d.%m.%y}" for day in days]})[0] == days


def test_a_month_with_a_leading_zero_is_a_number():
    assert read_time({"t": ["01", "09", "12"]})[0] == [1, 9, 12]


@pytest.mark.parametrize(
    ("cells", "choices", "first"),
    [
        (["2010-11", "2011-12"], ["%Y-%m", "fiscal"], datetime(2011, 1, 1)),
        ([1022020, 3042020], ["%d%m%Y", "%m%d%Y"], datetime(2020, 1, 2)),
    ],
)
def test_doubt_offers_the_forms(cells, choices, first):
    with pytest.raises(RidgepoleError, match="may be") as error:
        read_time({"t": cells})
    assert list(error.value.remedies[0].choices) == choices
    assert read_time({"t": cells}, date_format=choices[1])[0][0] == first


def test_a_forms_name_makes_no_other_column_dates():
    assert read_table({"price": [43466]}, date_format="excel")["price"].item() == 43466


@pytest.mark.parametrize("cells", [[20190131, 20190231, 20190301], [1080131, 1080231, 1080301]])
def test_a_slip_is_named_and_a_stand_in_is_a_gap(cells):
    with pytest.raises(RidgepoleError, match=f'row 2, column "t": "{cells[1]}" is not a date'):
        read_time({"t": cells})
    for none in (0, 99999999):
        values, _ = read_time({"t": [cells[0], none, cells[2]]})
        assert values == [datetime(2019, 1, 31), None, datetime(2019, 3, 1)]


@pytest.mark.parametrize("name", ["SALEDATE", "SALE_DT", "SaleDt", "交易年月日", "Kaufdatum"])
@pytest.mark.parametrize("form", ["ymd", "serial", "milliseconds", "taiwan", "quarter"])
def test_a_name_that_says_date_is_enough(name, form):
    write, period = FORMS[form]
    cells = [write(day) for day in DAYS]
    found = read_table({name: cells, "update": cells, "sales_to_date": cells})
    assert found[name].to_list() == [DATED_AT[period](day).date() for day in DAYS]
    assert found["update"].to_list() == found["sales_to_date"].to_list() == cells


def test_english_needs_no_language_data():
    program = (
        "import sys; from ridgepole.tables import open_table;"
        "table = {'a': ['Q1 2020', 'NA'], 'b': ['March', 'sept'], 'c': ['3rd of May 2020', '']};"
        "assert 'text' not in open_table(table).read(dict.fromkeys(table, 'time')).kinds.values();"
        "assert 'babel' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
