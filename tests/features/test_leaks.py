"""One sale on several rows, and columns that give the target away."""

import numpy as np
import polars as pl
import pytest
from market import houses, notes, times
from samples import fit

import ridgepole as rp


def parcels(sales=400):
    """A tenth of the sales are of four parcels, which differ a little."""
    table = (
        houses(sales, index=np.sin)
        .with_columns((pl.col("price") / 1000).round() * 1000)
        .with_row_index("sale")
    )
    return pl.concat(
        [table, *(table[: sales // 10].with_columns(pl.col("age") + n / 10) for n in (1, 2, 3))]
    )


def test_the_rows_of_one_sale_stay_on_one_side():
    table = parcels()
    runner = fit(rp.Ridge(), table.drop("sale"), test_size=0.3)
    tested = table.join(
        runner.test_rows.cast({"sold": pl.Date}), on=["sold", "price", "area", "age"]
    )
    assert tested.height == table.filter(pl.col("sale").is_in(tested["sale"].implode())).height
    assert "one sale on several rows" in notes(runner)


def test_one_sale_on_several_rows_does_not_pass_for_a_target_without_noise():
    runner = fit(rp.Kernel(), parcels(1000).rename({"sale": "deed"}), test_size=0.2)
    assert runner.evaluate().median_percent_error < 13


@pytest.mark.parametrize("every", ["1d", "1mo"])
def test_round_prices_that_meet_by_chance_are_not_one_sale(every):
    table = houses(5000, index=lambda years: 0.05 * years).with_columns(
        (pl.col("price") / 10_000).round() * 10_000, pl.col("sold").dt.truncate(every)
    )
    assert "one sale" not in notes(fit(rp.Ridge(), table, test_size=0.2))


@pytest.mark.parametrize(
    "leak",
    [
        (pl.col("price") / pl.col("area")).round(1),
        pl.when(pl.int_range(pl.len()) % 10 > 0).then(pl.col("price") / pl.col("area")),
        pl.col("price") - 3000 * pl.col("age"),
        pl.col("price").log(),
        pl.format("band {}", (pl.col("price").rank() // 20).cast(pl.Int64)),
    ],
)
@pytest.mark.parametrize("model", [rp.Ridge(), rp.Kernel()], ids=["ridge", "kernel"])
def test_a_leak_is_named_even_beside_a_slip(leak, model):
    said = notes(fit(model, times(houses().with_columns(extra=leak), {7: 10})))
    assert "extra is a likely leak" in said or "extra predicts the target almost perfectly" in said


@pytest.mark.parametrize("noise", [0.05, 5.0])
def test_honest_columns_are_no_leak(noise):
    assert "leak" not in notes(fit(rp.Ridge(), houses(noise=noise)))
