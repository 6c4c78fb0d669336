"""Maps, comparables and the index follow the table's roles, however its columns are written."""

import re
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from town import TREND, town

import ridgepole as rp
from ridgepole.valuation.evidence.maps import map_of

SAVED = Path(__file__).parents[1] / "pipeline" / "saved"
SALES = town().drop("suburb")
RECENT = np.flatnonzero(SALES["date"] > date(2021, 1, 1))[:12]

# The same town on a grid whose origin is far to its south-west.
NORTH = (pl.col("lat") - 47.6) * 111_195 + 560_000
EAST = (pl.col("long") + 122.3) * 111_195 * np.cos(np.radians(47.63)) + 380_000
FOOT = 0.3048
PLACES = {
    "metres": {"easting": EAST, "northing": NORTH},
    "feet": {"x_ft": EAST / FOOT, "y_ft": NORTH / FOOT},
    "degrees as X and Y": {"X": pl.col("long"), "Y": pl.col("lat")},
    "a point": {"geometry": pl.format("POINT ({} {})", "long", "lat")},
    "a pair": {"where": pl.format("({}, {})", "lat", "long")},
    "a point on a grid": {"shape": pl.format("POINT ({} {})", EAST.round(1), NORTH.round(1))},
}


def fit(table, **settings):
    return rp.Runner(rp.Ridge(), log_target=True, **settings).train(table, "price")


def placed(form):
    return SALES.with_columns(**PLACES[form]).drop("lat", "long")


def map_in(evidence):
    return map_of(evidence.shown, evidence.relative)


def kilometres_apart(one, other):
    north = SALES["lat"][one] - SALES["lat"][other]
    east = (SALES["long"][one] - SALES["long"][other]) * np.cos(np.radians(47.63))
    return 111.195 * np.hypot(north, east)


@pytest.mark.parametrize("dropped", [False, True])
@pytest.mark.parametrize("form", PLACES)
def test_any_coordinates_give_true_distances_and_a_map(form, dropped):
    table = placed(form)
    runner = fit(table, drop=list(PLACES[form]) if dropped else [])
    why = runner.explain(table[RECENT], table)
    for subject, five in zip(RECENT.tolist(), why.comparables, strict=True):
        true = [kilometres_apart(subject, sale.row - 1) for sale in five]
        assert [sale.distance for sale in five] == pytest.approx(true, rel=0.005)
        assert len(five) == 5 and max(true) < 1.62

    for evidence in (runner.evidence(), runner.evidence(table)):
        found = map_in(evidence)
        assert found.left_off == 0
        assert np.ptp(found.squares, axis=0) == pytest.approx([6.0, 6.1], rel=0.1)


@pytest.mark.parametrize("form", ["a point", "a pair"])
def test_a_cell_of_coordinates_has_the_same_typical_row_as_two_columns(form):
    in_one_cell = fit(placed(form)).explain(placed(form)[:1])
    in_two_columns = fit(SALES).explain(SALES[:1])
    (name,) = PLACES[form]
    typical = sorted(map(float, in_one_cell.typical[name].split(",")))
    assert typical == pytest.approx([in_two_columns.typical[key] for key in ("long", "lat")])
    assert in_one_cell.baseline == pytest.approx(in_two_columns.baseline, rel=1e-3)


def test_one_subject_takes_the_sales_roles_under_any_spelling():
    table = placed("feet").rename({"date": "sale_date"})
    runner = fit(table, drop=["x_ft", "y_ft", "sale_date", "parcel"])
    sales = runner.comparables(table)
    among_others = runner.explain(table[RECENT], sales).row(0)
    alone = runner.explain(table[RECENT[:1]].rename(str.upper), sales).row(0)
    assert alone["valuation_date"] == str(table["sale_date"][int(RECENT[0])])
    assert alone["comparables"] == among_others["comparables"]


def test_a_lone_subject_is_named_by_an_identifier_that_was_dropped(tmp_path):
    fit(SALES, drop="parcel").explain(SALES[:1], report=tmp_path / "sheet.html")
    sheet = (tmp_path / "sheet.html").read_text(encoding="utf-8")
    assert f"<h1>parcel {SALES['parcel'][0]}</h1>" in sheet


def test_degrees_are_never_measured_against_a_grid():
    table = placed("metres")
    runner = fit(table, drop=["easting", "northing"])
    row = runner.explain(SALES[RECENT], table).row(0)
    assert "It has no coordinates, so distances are not known." in row["cautions"]
    assert {sale["distance_unit"] for sale in row["comparables"]} == {"price"}


def test_an_assumed_unit_is_told_and_can_be_corrected(tmp_path):
    table = placed("feet").rename({"x_ft": "xcoord", "y_ft": "ycoord"})
    sheet = tmp_path / "sheet.html"
    why = fit(table).explain(table[RECENT], table, report=sheet)
    assert any("in metres. If not, train with --coordinate-unit ft" in n for n in why.notes)
    assert "take the coordinates to be in metres.\n" in sheet.read_text(encoding="utf-8")

    why = fit(table, coordinate_unit="ft").explain(table[RECENT], table)
    nearest = why.comparables[0][0]
    true = kilometres_apart(int(RECENT[0]), nearest.row - 1)
    assert nearest.distance == pytest.approx(true, rel=0.005)
    assert not any("to be in" in note for note in why.notes)


def test_a_study_with_no_model_finds_its_place_time_and_identifier(tmp_path):
    table = placed("a pair").with_columns(
        YrSold=pl.col("date").dt.year(),
        MoSold=pl.col("date").dt.month(),
        assessed=pl.col("price").shuffle(0),
    )
    rp.ratios(table.drop("date"), "assessed", "price", report=tmp_path / "roll.html")
    page = (tmp_path / "roll.html").read_text(encoding="utf-8")
    assert "run high or low" in page and "47.62°N" in page
    assert "January 2019 to December 2022" in page
    assert re.search(r'<th class="words">parcel</th>', page)


def test_an_identifier_is_known_by_its_values():
    """Each resale has been extended since, so only the key can tell that it is the subject."""
    extended = pl.col("area") + (pl.int_range(pl.len()) >= 1200)
    table = SALES.rename({"parcel": "meta_k"}).with_columns(
        extended, built=1900 + pl.col("lat").hash(0) % 120, lot=300 + pl.col("lat").hash(1) % 900
    )
    subjects = table[1200:1260]
    why = fit(table).explain(subjects, table, as_of="2023-01-01")
    for key, five in zip(subjects["meta_k"], why.comparables, strict=True):
        assert len({key, *(sale.others["meta_k"] for sale in five)}) == 6


QUARTERS = {
    "one cell": {
        "sold": pl.format("Q{} {}", pl.col("date").dt.quarter(), pl.col("date").dt.year())
    },
    "two columns": {"quarter": pl.col("date").dt.quarter(), "year": pl.col("date").dt.year()},
}


@pytest.mark.parametrize("form", QUARTERS)
def test_quarters_give_a_quarterly_index_and_dates(form, tmp_path):
    table = SALES.with_columns(**QUARTERS[form]).drop("date")
    runner = fit(table, time=list(QUARTERS[form]))
    index = runner.index()
    assert index["date"][:2].to_list() == [date(2019, 2, 15), date(2019, 5, 16)]
    assert index["forecast"].to_list() == [False] * 16 + [True] * 4
    errors = np.log(index["index"][:16].to_numpy()) - TREND * np.arange(16) / 4
    assert abs(errors - errors.mean()).max() < 0.025
    page = runner.report().html
    assert "Q1 2019 to Q4 2022" in page and "Q1 2019 = 100" in page
    five = runner.explain(table[RECENT], table, report=tmp_path / "sheet.html").comparables[0]
    assert not re.search(r"20\d\d-\d\d", (tmp_path / "sheet.html").read_text(encoding="utf-8"))
    assert all(re.fullmatch(r"Q[1-4] 20\d\d", sale.date) for sale in five)


def test_the_last_month_of_sales_dated_on_the_first_is_no_forecast():
    runner = fit(SALES.with_columns(pl.col("date").dt.truncate("1mo")))
    index = runner.index()
    assert index["forecast"].to_list() == [False] * 48 + [True] * 12
    firsts = index["date"].dt.truncate("1mo")[::9]
    own = np.array([np.log(runner.predict(SALES[:200], as_of=day)).mean() for day in firsts])
    assert index["index"][::9].to_numpy() == pytest.approx(100 * np.exp(own - own[0]), rel=1e-3)


@pytest.mark.parametrize("version", [1, 2])
def test_older_models_have_maps_comparables_and_indexes(version):
    folder = SAVED / f"version-{version}"
    runner = rp.Runner.load(folder / "ridge.ridgepole")
    rows = pl.read_csv(folder / "rows.csv")
    table = rows[np.arange(300) % rows.height].hstack(SALES["parcel", "lat", "long"][:300])
    table = table.with_columns(price=runner.predict(table) * np.linspace(0.9, 1.1, 300))
    assert map_in(runner.evidence(table)).rows == 300
    why = runner.explain(table[:3], table, as_of="2024-01-01")
    assert [five[0].distance_unit for five in why.comparables] == ["km"] * 3
    assert all(at + 1 not in [sale.row for sale in why.comparables[at]] for at in range(3))
    index = runner.index()
    assert index["index"][0] == 100 and index["forecast"].sum() == 12


@pytest.mark.parametrize("name", ["place_feet", "place_wkt", "house_number_xy"])
def test_the_recorded_places(shared, name):
    table = shared / "cases" / "records" / f"{name}.csv"
    runner = fit(table)
    assert map_in(runner.evidence()).rows > 100
    last = rp.read_table(table).height
    why = runner.explain(table, table, only=range(last - 29, last + 1))
    sales = [sale for five in why.comparables for sale in five]
    assert {sale.distance_unit for sale in sales} == {"km"}
    assert 0.3 < np.median([sale.distance for sale in sales]) < 1.3


def test_the_recorded_resales(shared):
    path = shared / "cases" / "records" / "resales.csv"
    table = pl.read_csv(path)
    subjects = table.filter(~pl.col("meta_pin").is_first_distinct()).tail(60)
    why = fit(path).explain(subjects, path)
    for pin, five in zip(subjects["meta_pin"], why.comparables, strict=True):
        assert len(five) == 5 and pin not in table["meta_pin"][[sale.row - 1 for sale in five]]
