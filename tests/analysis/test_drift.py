"""Drift is reported where it was planted, and not of fresh rows from the same source."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from market import houses

import ridgepole as rp


def table(rows, seed):
    random = np.random.default_rng(seed)
    return houses(
        rows, seed, index=lambda years: 0.05 * years, years=(0, 4) if seed == 0 else (4, 5)
    ).with_columns(
        pl.when(pl.Series(random.random(rows) > 0.1)).then("age"),
        cellar=pl.Series(random.exponential(50, rows) * (random.random(rows) < 0.5)),
        city=pl.Series(random.choice(["Berlin", "Hamburg", "Köln"], rows, p=[0.5, 0.45, 0.05])),
        street=pl.Series([f"street {n}" for n in random.zipf(1.3, rows)]),
    )


@pytest.fixture(scope="module")
def runner():
    return rp.Runner(rp.Ridge(alpha=1), test_size=0, categorical="street").train(
        table(2000, 0), "price"
    )


def moved(runner, rows):
    return [note for note in runner.evaluate(rows).notes if "has moved" in note]


@pytest.mark.parametrize("rows", [1, 5, 30, 300, 20_000])
def test_later_rows_from_the_same_source_are_quiet(runner, rows):
    assert [
        note
        for seed in range(1, 3 if rows > 300 else 12)
        for note in moved(runner, table(rows, seed))
    ] == []


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (pl.col("area") / 10.76, "times less than"),
        (pl.col("area") * 1.61, "Are the units the same?"),
        (pl.col("cellar") * 10.76, "90th percentile"),
        (-pl.col("age") + 2020, "times more than"),
        (-pl.col("age"), "most values are from -"),
        (pl.when(pl.col("age") < 50).then("age"), "have no value, against 10%"),
        (pl.when(pl.col("age") < 50).then("town"), "have no value, against 0%"),
        (pl.col("town").str.head(1), "a level that it never saw"),
        (pl.lit("Dale").alias("town"), '100% of these rows are "Dale"'),
        (pl.col("city").replace("Köln", "KÃ¶ln"), '"KÃ¶ln" looks like "Köln"'),
        (pl.col("city").replace("Köln", "K\ufffdln"), "another encoding"),
    ],
)
def test_a_change_is_named(runner, change, says):
    (note,) = moved(runner, table(1000, 1).with_columns(change))
    assert f'"{change.meta.output_name()}"' in note and says in note


@pytest.mark.parametrize("more", ["", "--json", "-o out.csv"])
def test_predict_says_so_on_stderr(runner, cli, more):
    runner.save("model")
    for factor in (1, 0.093):
        table(20, 1).with_columns(pl.col("area") * factor).write_csv("new.csv")
        said = cli(f"predict model new.csv {more} --level 0.8", text=True)
        assert ('"area" has moved' in said.stderr) == (
            factor != 1
        ) and "has moved" not in said.stdout


def test_a_model_of_the_first_format_notices_other_units():
    folder = Path(__file__).parents[1] / "pipeline" / "saved" / "version-1"
    runner, rows = (
        rp.Runner.load(folder / "ridge.ridgepole"),
        rp.read_table(folder / "rows.csv").with_columns(price=1.0),
    )
    assert moved(runner, rows) == []
    assert '"area"' in moved(runner, pl.concat([rows] * 5).with_columns(pl.col("area") * 10.76))[0]
