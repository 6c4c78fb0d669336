import zipfile
from datetime import date

import numpy as np
import polars as pl
import pytest
from samples import every_model, fit, homes, sales

import ridgepole as rp

N = 150
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("id", RANDOM.permutation(N) + 9000, "an identifier"),
        ("ParcelID", RANDOM.integers(0, 60, N), "an identifier"),
        ("Order", np.arange(N) + 1, "a row number"),
        ("address", [f"{n} High Street" for n in range(N)], "an identifier"),
        (
            "remarks",
            [f"a fine old house with a view, number {n % 100}" for n in range(N)],
            "free text",
        ),
        ("x", np.arange(N), "number"),
        ("grid", RANDOM.permutation(N), "number"),
        ("humid", RANDOM.permutation(N), "number"),
        ("index", RANDOM.normal(size=N), "number"),
        ("order", RANDOM.integers(0, 4, N), "number"),
        ("zip_population", RANDOM.integers(0, 5, N), "number"),
        ("Zip Code", 98000 + RANDOM.integers(0, 5, N), "text"),
        ("postcode", RANDOM.integers(0, 5, N), "text"),
        ("district_id", RANDOM.integers(0, 5, N), "text"),
        ("estate", [f"e{n % 75}" for n in range(N)], "text"),
    ],
)
def test_roles(name, values, role):
    found = fit(rp.Ridge(), homes(N).with_columns(pl.Series(name, values))).summary.to_dict()
    assert (found["columns"] | found["left_out"])[name] == role
    assert (name in found["left_out"]) == any(
        note.startswith("Left out") and name in note for note in found["notes"]
    )


def test_an_unnamed_counting_first_column_is_left_out(tmp_path):
    homes().to_pandas().to_csv(tmp_path / "t.csv")
    assert fit(rp.Ridge(), tmp_path / "t.csv").summary.to_dict()["left_out"] == {
        "column 1": "a row number"
    }


def test_options_override_roles():
    table = homes().with_columns(zip=pl.col("rooms") * 3 % 4)
    found = fit(
        rp.Ridge(), table, numeric="ZIP", categorical=["rooms"], drop="area,town"
    ).summary.to_dict()
    assert found["columns"] == {"zip": "number", "rooms": "text"}
    with pytest.raises(rp.RidgepoleError, match='Did you mean "rooms"'):
        fit(rp.Ridge(), table, drop="room")


@every_model
def test_identifiers_and_free_text_never_enter_the_model_file(model, tmp_path):
    table = homes(60).with_columns(owner=pl.Series([f"SECRET-{n}" for n in range(60)]))
    fit(model, table, test_size=0.2).save(tmp_path / "m")
    assert zipfile.is_zipfile(tmp_path / "m") and b"SECRET" not in (tmp_path / "m").read_bytes()


def test_codes_match_however_they_were_saved():
    table = (
        homes()
        .with_columns(
            zip=pl.col("town").replace({"Ash": "02134", "Birch": "10001", "Cedar": "94110"})
        )
        .drop("town")
    )
    runner = fit(rp.Linear(), table)
    for kind in (pl.Int64, pl.Float64):
        assert (runner.predict(table.cast({"zip": kind})) == runner.predict(table)).all()
    assert runner.predict({"area": 90, "rooms": 2, "zip": "2134.0"}) == runner.predict(
        {"area": 90, "rooms": 2, "zip": 2134}
    )


def test_gaps_are_filled_with_the_median_and_flagged():
    table = homes(noise=0).with_columns(
        pl.when(pl.int_range(pl.len()) % 5 > 0).then("area"), price=pl.col("price").shift(0)
    )
    runner = fit(rp.Linear(), table)
    assert runner.pipeline.encoder.imputer.median[0] == table["area"].median()
    assert "area (missing)" in runner.coefficients
    assert runner.predict_table(table)["warning"].is_null().all()


def test_rows_without_a_target_are_skipped_and_counted():
    table = homes().with_columns(pl.when(pl.int_range(pl.len()) >= 7).then("price"))
    runner = fit(rp.Linear(), table)
    assert runner.coefficients == pytest.approx(fit(rp.Linear(), table[7:]).coefficients)
    assert "Skipped 7 rows with no target." in runner.summary.notes
    assert runner.evaluate(table).rows == 143 and len(runner.predict(table)) == 150


def test_a_column_that_gives_the_target_away_is_pointed_out_and_kept():
    runner = fit(rp.Linear(), homes(noise=40).with_columns(tax=pl.col("price").log()))
    assert any(note.startswith("tax predicts the target almost") for note in runner.summary.notes)
    assert "tax" in runner.coefficients


def test_dates_become_trend_and_season():
    runner = fit(rp.Linear(), sales())
    assert runner.coefficients["sold (year)"] == pytest.approx(20, abs=1)
    house = homes(1)
    summer, winter = (
        runner.predict(house, as_of=day)[0] for day in ("2017-07-02", date(2017, 1, 1))
    )
    assert summer - winter == pytest.approx(30 + 10, abs=4)
    assert runner.predict(house.with_columns(sold=date(2017, 7, 2))) == summer
    with pytest.raises(rp.RidgepoleError, match="as_of="):
        runner.predict(house)
    with pytest.raises(rp.RidgepoleError, match="no date"):
        fit(rp.Linear(), homes()).predict(house, as_of="2020-01-01")


@every_model
def test_the_trend_carries_on_past_the_last_sale(model):
    table = sales(600, years=6)
    past = table.filter(pl.col("sold") < date(2019, 1, 1))
    future = table.filter(pl.col("sold") >= date(2020, 1, 1))  # standing still would give 0.91
    assert np.median(fit(model, past).predict(future) / future["price"]) == pytest.approx(
        1, abs=0.04
    )


def test_king_county(data):
    path = data / "tables" / "king_county.csv.gz"
    as_code, as_number = (
        fit(rp.Linear(), path, test_size=0.2, numeric=names).evaluate().rmse
        for names in ([], ["zipcode"])
    )
    assert as_code < 0.85 * as_number
    for model in (rp.Ridge(), rp.Auto()):
        runner = fit(model, path, time="date", test_size=0.2, refit=False)
        assert 0.95 < np.median(runner.predict(runner.test_rows) / runner.test_rows["price"]) < 1.05


def test_every_public_table_trains_with_only_its_target(data):
    for path in sorted(data.glob("*/*.csv*")):
        names = rp.read_table(path).columns
        runner = rp.Runner(rp.Ridge(), refit=False).train(
            path, names[8] if "beijing" in path.name else names[-1]
        )
        errors = runner.summary.evaluation("train")  # R² itself is undefined for equal targets
        assert errors.mse <= (1 + 1e-9) * errors.baseline["mse"], path.name


def test_one_row_with_a_date_and_a_code_gets_its_batch_prediction():
    table = sales().with_columns(zip=98000 + pl.col("rooms"))
    runner = fit(rp.Kernel(), table)
    for alone in (
        table[7],
        table.row(7, named=True),
        table[7].to_pandas(),
        table[7].cast({"zip": pl.Float64}),
    ):
        assert runner.predict(alone) == runner.predict(table)[7]


def test_a_frames_own_category_type_is_kept():
    table = homes().cast({"rooms": pl.String}).cast({"rooms": pl.Categorical})
    for frame in (table, homes().to_pandas().astype({"rooms": "category"})):
        assert fit(rp.Ridge(), frame).summary.to_dict()["columns"]["rooms"] == "text"
