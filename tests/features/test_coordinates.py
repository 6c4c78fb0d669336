"""Coordinates are found by their values, in any usual form, and 0, 0 is a gap."""

import numpy as np
import polars as pl
import pytest
from samples import fit
from town import town

import ridgepole as rp

TOWN = town(400).drop("parcel", "suburb")
LAT, LONG = pl.col("lat"), pl.col("long")
# The town on a flat grid, in metres.
NORTH = (111_195 * (LAT - 47.6) + 230_000).round(1)
EAST = (111_195 * np.cos(np.radians(47.63)) * (LONG + 122.3) + 390_000).round(1)
FOOT = 0.3048
FORMS = {
    "named": ({"latitude": LAT, "longitude": LONG}, "degrees"),
    "swapped names": ({"latitude": LONG, "longitude": LAT}, "degrees"),
    "x and y": ({"X": LONG, "Y": LAT}, "degrees"),
    "x and y, swapped": ({"X": LAT, "Y": LONG}, "degrees"),
    "nameless": ({"a": LONG, "b": LAT}, "degrees"),
    "grid": ({"easting": EAST, "northing": NORTH}, "m"),
    "nameless grid": ({"a": EAST, "b": NORTH}, "m"),
    "feet by name": ({"x_ft": EAST / FOOT, "y_ft": NORTH / FOOT}, "ft"),
    "feet by company": ({"xcoord": EAST / FOOT, "ycoord": NORTH / FOOT, "sqft": "area"}, "ft"),
    "point": ({"shape": pl.format("POINT ({} {})", LONG, LAT)}, "degrees"),
    "point on a grid": ({"shape": pl.format("SRID=27700;POINT({} {})", EAST, NORTH)}, "m"),
    "pair": ({"where": pl.format("({}, {})", LAT, LONG)}, "degrees"),
    "bare pair": ({"where": pl.format("{},{}", LAT, LONG)}, "degrees"),
    "GeoJSON's order": ({"where": pl.format("[{}, {}]", LONG, LAT)}, "degrees"),
    "decimal commas": (
        {"where": pl.format("{}; {}", LAT, LONG).str.replace_all(".", ",", literal=True)},
        "degrees",
    ),
}


def written_as(form, table=TOWN):
    return table.with_columns(**FORMS[form][0]).drop("lat", "long")


def coordinates_in(table, **settings):
    return fit(rp.Linear(), table, **settings).pipeline.schema.roles.coordinates


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_distances_and_the_same_model(form, tmp_path):
    table = written_as(form)
    table.write_csv(tmp_path / "town.csv")
    fit(rp.Linear(), tmp_path / "town.csv").save(tmp_path / "model")
    runner = rp.Runner.load(tmp_path / "model")
    plain = fit(rp.Linear(), TOWN)
    assert runner.predict(table) == pytest.approx(plain.predict(TOWN), rel=1e-3)
    assert runner.predict(table.row(3, named=True)) == pytest.approx(runner.predict(table)[3])

    def offsets(model, rows):
        coordinates = model.pipeline.schema.roles.coordinates
        positions = coordinates.positions(rows)
        return coordinates.offsets(positions[0], positions)

    assert runner.summary.to_dict()["roles"]["coordinate_unit"] == FORMS[form][1]
    assert offsets(runner, table) == pytest.approx(offsets(plain, TOWN), abs=0.02)


RANDOM = np.random.default_rng(0)
SIZE = np.exp(RANDOM.normal(0, 0.4, 400))


@pytest.mark.parametrize(
    "columns",
    [
        {"x": RANDOM.normal(size=400), "y": RANDOM.normal(size=400)},
        {"x": RANDOM.random(400), "y": RANDOM.random(400)},
        {"x": (5 * SIZE).round(2), "y": (5 * SIZE + RANDOM.normal(0, 0.05, 400)).round(2)},
        {"x_coord": RANDOM.uniform(0, 150, 400), "y_coord": RANDOM.uniform(0, 150, 400)},
        {"land": 200_000 * SIZE, "building": 300_000 * RANDOM.permutation(SIZE)},
        {"x": (2e5 * SIZE).round(-3), "y": (3e5 * RANDOM.permutation(SIZE)).round(-3)},
        {"a": RANDOM.normal(20, 3, 400), "b": RANDOM.normal(50, 8, 400)},
        {"ages": [f"{n}, {n + 2}" for n in RANDOM.integers(1, 60, 400)]},
    ],
)
def test_other_numbers_are_no_coordinates(columns):
    table = TOWN.drop("lat", "long").hstack(pl.DataFrame(columns))
    assert coordinates_in(table) is None


def test_an_assumed_unit_is_named_and_can_be_corrected():
    table = written_as("grid")
    assumed = fit(rp.Linear(), table)
    assert any("assume metres" in n and "--coordinate-unit ft" in n for n in assumed.summary.notes)
    assert "northing and easting, in metres (assumed)" in " ".join(str(assumed).split())
    stated = fit(rp.Linear(), table, coordinate_unit="ft")
    assert stated.pipeline.schema.roles.coordinates.unit == "ft"
    assert not any("assume" in note for note in stated.summary.notes)


def test_the_option_names_coordinates_that_values_would_not_show():
    table = TOWN.with_columns(u=EAST - 390_000, v=NORTH - 230_000).drop("lat", "long")
    assert coordinates_in(table) is None
    assert coordinates_in(table, coordinates="u,v").columns == ("v", "u")
    assert coordinates_in(table, coordinates=["u", "v"], drop="u,v").unit == "m"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"coordinates": "pool"}, 'no row has a position in "pool"'),
        ({"coordinates": "easting,northing,area"}, "takes two columns"),
        ({"coordinate_unit": "degrees"}, "too large to be degrees"),
        ({"coordinate_unit": "km"}, "must be one of degrees, m, ft"),
        ({"coordinate_unit": "m", "drop": "easting"}, "none were found"),
    ],
)
def test_wrong_options_name_the_cause(settings, message):
    with pytest.raises(rp.RidgepoleError, match=message):
        coordinates_in(written_as("grid"), **settings)


def moved(rows, value):
    """The town with the first rows' coordinates set to one value."""
    return TOWN.with_columns(
        pl.when(pl.int_range(pl.len()) < rows).then(value).otherwise(name).alias(name)
        for name in ("lat", "long")
    )


@pytest.mark.parametrize("form", ["named", "x and y", "point"])
def test_zero_zero_is_a_gap_in_training(form):
    zeros = fit(rp.Linear(), written_as(form, moved(30, 0.0)))
    gaps = fit(rp.Linear(), written_as(form, moved(30, None)))
    assert zeros.coefficients == pytest.approx(gaps.coefficients)
    assert any("0, 0" in note and "and 25 more" in note for note in zeros.summary.notes)
    believed = fit(rp.Linear(), written_as(form, moved(30, 0.0)), screen=False)
    assert not any("missing" in term for term in believed.coefficients)


@pytest.mark.parametrize("form", ["named", "x and y", "point"])
@pytest.mark.parametrize("value", [0.0, -999.0])
def test_zero_zero_is_a_gap_in_prediction_with_a_warning(form, value):
    runner = fit(rp.Linear(), written_as(form))
    rows = written_as(form, moved(1, value))
    expected = runner.predict(written_as(form, moved(1, None)))[0]
    for given in (rows, rows[:1], rows.row(0, named=True)):
        assert runner.predict(given)[0] == pytest.approx(expected)
        assert "is not a usable" in runner.predict_table(given)["warning"][0]
    assert runner.predict_table(rows)["warning"][1:].is_null().all()


def test_zero_zero_is_a_gap_in_an_array():
    runner = fit(rp.Linear(), TOWN["lat", "long", "area", "price"])
    rows = np.array([[0, 0, 150], [np.nan, np.nan, 150]])
    at_zero, unknown = runner.predict(rows)
    assert at_zero == unknown and not rows[0, :2].any()
