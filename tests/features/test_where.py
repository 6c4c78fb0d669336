"""`--where` is about one row, and compares like with like."""

from datetime import date

import polars as pl
import pytest
from samples import fit, sales

import ridgepole as rp
from ridgepole.features.where import Where
from ridgepole.tables import open_table

TABLE = rp.read_table(
    pl.DataFrame(
        {
            "n": [1, 2, 3],
            "town": ["Ash", "Birch", "select"],
            "zip": ["02134", "02135", None],
            "pool": ["TRUE", "false", None],
            "sold": [date(2020, 1, 1), date(2021, 1, 1), date(2022, 1, 1)],
        }
    )
)


def kept(condition):
    return Where.of(condition, open_table(TABLE))(TABLE)["n"].to_list()


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("sold >= '2021-01-01'", [2, 3]),
        ("sold BETWEEN '2020-06-01' AND DATE '2021-06-01'", [2]),
        ("sold IN ('2021-01-01') OR n IN (-1, 3)", [2, 3]),
        ("year(sold) = 2021 AND extract(month FROM sold) = 1", [2]),
        ("sold - TIMESTAMP '2020-01-01 00:00:00' > INTERVAL '400 days'", [3]),
        ("sold::date + 1 > '2021-01-01'", [2, 3]),
        ("CASE WHEN sold > '2020-06-01' THEN n ELSE 0 END > 1.5", [2, 3]),
        ("coalesce(zip, '') = '' OR left(lower(town), 1) = 'a'", [1, 3]),
        ("town = 'select' -- not (select 1)", [3]),
        ("zip LIKE '021%' AND zip <> '02135'", [1]),
        ("zip = 2134", [1]),
        ("zip IN (2135, 7)", [2]),
        ("pool = true", [1]),
        pytest.param(" OR ".join(f"n = {n}" for n in range(2, 50)), [2, 3], id="some terms"),
        pytest.param(f"n IN {tuple(range(-5000, 2))}", [1], id="a long list"),
    ],
)
def test_a_condition_on_one_row_picks_its_rows(condition, rows):
    assert kept(condition) == rows


@pytest.mark.parametrize(
    "condition",
    [
        "sold >= 2021-01-01",
        "sold >= 1/1/2021",
        "n > 0 AND NOT 2021 < sold",
        "sold > n",
        "sold BETWEEN '2020-01-01' AND 2022",
        "sold IN (2021-01-01, 2022-01-01)",
        "sold IS DISTINCT FROM 2021",
        "CASE sold WHEN 2021 THEN true ELSE false END",
        "CASE WHEN n > 1 THEN sold ELSE 2020 END > '2021-01-01'",
        "CASE WHEN n > 1 THEN 'x' ELSE 2 END = 'x'",
        "coalesce(n, '0') = '1'",
        "sold - sold > 30",
        "sold > '1/2/2021'",
        "n IN ('1', '2')",
        "town = 1",
        "town = true",
    ],
)
def test_unlike_things_are_not_compared(condition):
    with pytest.raises(rp.RidgepoleError, match="sold >= '2023-01-01'"):
        kept(condition)


@pytest.mark.parametrize(
    "condition",
    [
        "n > avg(n)",
        "sold > '2020-01-01' AND n < count(*)",
        "n > avg(n) OVER (PARTITION BY town)",
        "row_number() OVER (ORDER BY n) < 3",
        "sum(CASE WHEN sold > '2020-01-01' THEN 1 END) OVER () > 1",
        # Polars would fail to find these files, had it looked.
        "n IN (SELECT n FROM read_csv('absent.csv'))",
        "n IN ( /* it's */ FROM read_csv('absent.csv'))",
        "town = 'it''s' OR EXISTS (sElEcT 1 FROM read_parquet('absent.parquet'))",
    ],
)
def test_other_rows_are_not_consulted(condition):
    with pytest.raises(rp.RidgepoleError, match="about one row"):
        kept(condition)


def test_a_long_chain_is_refused_for_a_list():
    with pytest.raises(rp.RidgepoleError, match=r"999 operators.* IN \("):
        kept(" OR ".join(f"n = {n}" for n in range(1000)))


@pytest.mark.parametrize(
    "line",
    [
        "train t.csv --target price --model ridge",
        "validate t.csv --target price --model ridge",
        "sweep t.csv --target price --over alpha",
        "screen t.csv --target price",
        "evaluate m t.csv",
        "ratios t.csv --value area --price price",
    ],
)
def test_every_command_refuses_a_date_without_quotes(cli, line):
    sales(60).write_csv("t.csv")
    fit(rp.Ridge(), "t.csv").save("m")
    assert "a date with a number" in " ".join(
        cli(line, "--where", "sold >= 2017-01-01", code=1).stderr.split()
    )


def test_a_code_is_compared_alike_in_training_and_in_testing():
    table = sales(90).with_columns(zipcode=98001 + pl.int_range(90) % 3)
    runner = rp.Runner(rp.Ridge(), where="zipcode > 98001").train(table, "price", test=table)
    assert runner.evaluate().rows == 60
