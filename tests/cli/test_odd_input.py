"""The small files that once read wrongly, and input that once gave a traceback."""

import subprocess
import sys
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from samples import fit, homes, sales

import ridgepole as rp


@pytest.mark.parametrize(
    ("name", "rows", "column", "second"),
    [
        ("autosum.csv", 600, "price", 238006),
        ("total_sales.csv", 600, "price", 238006),
        ("merged.xlsx", 200, "town", "Ash"),
        ("two_headers.xlsx", 60, "Area Plot", 576),
        ("thousands_points.xlsx", 60, "sqft", 1084),
        ("one_column.csv", 3, "sqft", 1300.25),
        ("title_two_columns_pipe.csv", 3, "tax ($)", -56043.87),
        ("title_two_columns_semicolon.csv", 8, "Lot Area", 35542600),
        ("tab_read_as_space.tsv", 20, "beds", 8.73),
        ("pipe_read_as_space.csv", 70, "Größe", 970270),
        ("cp1252_as_gbk.csv", 20, "Größe", 1997),
        ("enc_cp1251.csv", 80, "цена", 340400),
        ("two_digit_year.csv", 30, "built", date(1957, 2, 2)),
        ("date_monthyear.csv", 80, "sold", date(2020, 4, 1)),
    ],
)
def test_reading_cases(shared, name, rows, column, second):
    frame = rp.read_table(shared / "cases" / name)
    assert (frame.height, frame[column][1]) == (rows, second)


@pytest.mark.parametrize("screen", ["", "--no-screen"])
@pytest.mark.parametrize("far", [date(9999, 12, 31), date(100, 1, 1)])
@pytest.mark.parametrize("columns", [["sold", "price"], ["area", "sold", "price"]])
def test_a_far_date_in_a_report(cli, screen, far, columns):
    table = sales(100).select(columns)
    table.with_columns(
        sold=pl.when(pl.int_range(100) % 7 == 0).then(far).otherwise("sold")
    ).write_parquet("t.pq")
    cli(f"train t.pq --target price --model ridge --report page.html --plot fit.png {screen}")
    assert "<svg" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    "line",
    [
        "train t.csv --target price --model linear --report page.html",
        "inspect t.csv",
        "explain m t.csv --rows 1-9 --comparables t.csv",
        "evaluate m t.csv --by town",
    ],
)
def test_a_huge_level_is_shortened(cli, line):
    table = homes(40).with_columns(
        town=pl.when(pl.int_range(40) < 6).then(pl.lit("x" * 200_000)).otherwise("town")
    )
    table.write_csv("t.csv")
    fit(rp.Linear(), table).save("m")
    assert len(cli(line).output) < 30_000
    assert "--report" not in line or "x" * 1000 not in Path("page.html").read_text("utf-8")


def test_month_names_do_not_follow_the_locale():
    script = """
import calendar
calendar.month_abbr = ["", *"Jän Feb Mär Apr Mai Jun Jul Aug Sep Okt Nov Dez".split()]
import ridgepole as rp
table = {"month": ["Mar", "May", "Oct", "Dec"] * 5, "x": list(range(20)), "y": list(range(20))}
assert set(rp.Runner(rp.Ridge(), time="month").train(table, "y").test_rows["month"]) == {12}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
