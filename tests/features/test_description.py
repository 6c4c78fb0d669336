"""The one description of a table: its identifiers, deeds, areas and price, and who reads them."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import fit
from town import town

import ridgepole as rp
from ridgepole.estimators import RidgeRegressor

ROWS = 600
PARCELS = 480
TOWN = town(ROWS).drop("parcel")
RANDOM = np.random.default_rng(1)


def roles_of(table, target="price", **settings):
    return fit(rp.Linear(), table, target, **settings).summary.to_dict()["roles"]


def by_parcel(values):
    return pl.Series(values)[np.arange(ROWS) % PARCELS]


def split_by(column, table, **settings):
    """A column's values among the training rows, and among the test rows."""
    runner = fit(rp.Linear(), table, test_size=0.3, **settings)
    tested = pl.col("area").is_in(runner.test_rows["area"].to_list()) & pl.col("price").is_in(
        runner.test_rows["price"].to_list()
    )
    return set(table.filter(~tested)[column]), set(table.filter(tested)[column])


SHUFFLED = RANDOM.permutation(PARCELS)


@pytest.mark.parametrize(
    "values",
    [
        11_000_000_000_000 + 10_000 * SHUFFLED,
        RANDOM.integers(10**9, 10**10, PARCELS),
        500_000 + 13 * SHUFFLED,
        [f"{n % 7:02}-{n:04}-00" for n in SHUFFLED],
        [f"R{n:05}" for n in SHUFFLED],
    ],
)
def test_a_parcel_number_is_known_by_its_resales(values):
    table = TOWN.with_columns(kennung=by_parcel(values))
    found = fit(rp.Linear(), table).summary.to_dict()
    assert found["roles"]["id"] == ["kennung"]
    assert found["left_out"] == {"kennung": "an identifier"}
    train, test = split_by("kennung", table)
    assert not train & test


def test_a_long_assigned_number_is_an_identifier_without_resales():
    block = RANDOM.integers(0, 30, PARCELS) * 7_000_000
    table = TOWN[:PARCELS].with_columns(kennung=17 * 10**12 + block + SHUFFLED)
    assert roles_of(table)["id"] == ["kennung"]


def test_a_rows_own_number_does_not_name_the_property():
    table = TOWN.with_columns(id=np.arange(ROWS), parcel=by_parcel(SHUFFLED))
    found = roles_of(table)
    assert (found["id"], found["references"]) == (["parcel"], ["id"])


AREA = TOWN["area"].to_numpy()
DATES = TOWN["date"]


@pytest.mark.parametrize(
    "values",
    [
        (2500 * AREA + by_parcel(RANDOM.normal(2e5, 2e4, PARCELS)).to_numpy()).round(),
        (3e7 * AREA).round(-5),
        by_parcel(RANDOM.integers(3000, 40_000, PARCELS)),
        RANDOM.integers(10**9, 10**10, ROWS),
        RANDOM.integers(10**5, 10**6, ROWS),
        RANDOM.normal(5e9, 1e9, ROWS).round(),
        RANDOM.lognormal(20, 1, ROWS).round(),
        DATES.dt.strftime("%Y%m%d").cast(int),
        DATES.dt.epoch("ms"),
        1_600_000_000 + 3600 * np.arange(ROWS),
    ],
)
def test_measurements_times_and_noise_are_no_identifiers(values):
    found = fit(rp.Linear(), TOWN.with_columns(z=values)).summary.to_dict()
    assert found["columns"]["z"] == "number"
    assert not (found["roles"]["id"] or found["roles"]["deed"] or found["roles"]["references"])


def with_deeds(name):
    """Each of the first hundred deeds has three properties, at one price on one day."""
    rows = np.arange(PARCELS)
    first = np.where(rows < 300, rows - rows % 3, rows)
    table = TOWN[:PARCELS]
    return table.with_columns(table["date", "price"][first]).with_columns(pl.Series(name, first))


def test_a_deed_is_found_where_its_rows_share_a_price():
    found = fit(rp.Linear(), with_deeds("deed_no")).summary.to_dict()
    assert (found["roles"]["deed"], found["roles"]["id"]) == (["deed_no"], [])
    assert found["left_out"] == {"deed_no": "the deed"}


@pytest.mark.parametrize("option", ["id", "deed"])
def test_a_stated_identifier_is_no_feature_and_keeps_its_rows_together(option):
    table = TOWN.with_columns(k=RANDOM.integers(1, 9, ROWS))
    found = fit(rp.Linear(), table, **{option: "K"}).summary.to_dict()
    assert found["roles"][option] == ["k"] and "k" not in found["columns"]
    train, test = split_by("k", table, **{option: "k"})
    assert not train & test
    with pytest.raises(rp.RidgepoleError, match="cannot be both"):
        fit(rp.Linear(), table, numeric="k", **{option: "k"})


def test_rows_with_no_deed_are_not_one_deed():
    table = TOWN.with_columns(k=pl.Series(["0", "n/a", None] * (ROWS // 3)))
    train, test = split_by("k", table, deed="k")
    assert train == test


def test_an_estimator_takes_the_roles():
    table = TOWN.with_columns(k=RANDOM.integers(1, 9, ROWS)).drop("date")
    features = table.drop("price")
    model = RidgeRegressor(id="k").fit(features, table["price"])
    assert (model.predict(features) == model.predict(features.with_columns(k=0))).all()


def test_areas_are_found_from_the_map_and_from_each_other():
    def grid(cells):
        north = ((pl.col("lat") - 47.6) / 0.0551 * cells).floor()
        east = ((pl.col("long") + 122.3) / 0.0801 * cells).floor()
        return pl.format(
            "{}/{}", *(axis.cast(int).replace_strict(letters) for axis in (north, east))
        )

    letters = dict(enumerate("abcdefgh"))
    table = TOWN.drop("suburb").with_columns(
        large=grid(2), small=grid(8), middle=grid(4), roof=RANDOM.choice(list("ABCDE"), ROWS)
    )
    by_name = table.drop("lat", "long").rename({"middle": "ward"})
    for rows, middle in ((table, "middle"), (by_name, "ward")):
        found = roles_of(rows)
        assert found["areas"] == ["small", middle, "large"]
        assert found["within"] == {"small": middle, middle: "large"}


@pytest.mark.parametrize(
    "name", ["거래금액(만원)", "成交金额", "slutpris", "Fiyat", "valor de venda"]
)
def test_a_price_is_a_price_to_every_model(name):
    assert roles_of(TOWN.rename({"price": name}), name)["price"]


def test_a_korean_price_is_learned_by_ratios():
    table = TOWN[:100].rename({"price": "거래금액(만원)"})
    assert fit(rp.Kernel(), table, "거래금액(만원)").summary.to_dict()["loss"] == "relative"


def test_a_signed_amount_is_no_price():
    assert not roles_of(TOWN.with_columns(pl.col("price") - 600_000))["price"]


@pytest.mark.parametrize("token", [0, 1, -1])
def test_one_token_price_changes_no_measure(token):
    table = TOWN.clone()
    table[7, "price"] = token
    found = rp.validate(table, "price", model=[rp.Linear(), rp.Ridge()], folds=2)
    evaluated = fit(rp.Linear(), table).evaluate(table, against=fit(rp.Ridge(), table)).comparison
    (validated,) = found.comparisons
    assert validated.to_dict()["measure"] == evaluated.to_dict()["measure"] == "percent_error"
    assert validated.rows == evaluated.rows == ROWS - 1
    assert found.overall.median_percent_error is not None


def test_the_roles_lead_the_summary_and_inspect_shows_them(cli):
    with_deeds("k").with_columns(j=np.arange(PARCELS)).write_csv("sales.csv")
    options = "--id j --deed k --coordinates long,lat --coordinate-unit degrees"
    train = f"train sales.csv --target price --model linear --time date {options}"
    expected = {"id": ["j"], "time": ["date"], "coordinates": ["lat", "long"], "deed": ["k"]}
    words = "Time of sale: date. Property: j. Deed: k. Coordinates: lat and long, in degrees."
    for command in (train, f"inspect sales.csv {options}"):
        assert cli(command, "--json")["roles"].items() >= expected.items()
        assert words in " ".join(cli(command).stdout[:400].split())


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_model_has_roles(version):
    folder = Path(__file__).parents[1] / "pipeline" / "saved" / f"version-{version}"
    roles = rp.Runner.load(folder / "linear.ridgepole").pipeline.schema.roles
    assert roles.price and roles.time.columns == ("sold",) and roles.time.of_sale


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("place_feet", {"coordinates": ["ycoord", "xcoord"], "coordinate_unit": "ft"}),
        ("place_wkt", {"coordinates": ["geometry"], "coordinate_unit": "degrees"}),
        ("house_number_xy", {"coordinates": ["Y", "X"], "id": ["parcel"]}),
        ("resales", {"id": ["meta_pin"]}),
        ("korean_price", {"price": True}),
    ],
)
def test_published_records(shared, file, expected):
    path = shared / "cases" / "records" / f"{file}.csv"
    target = "거래금액(만원)" if file == "korean_price" else "price"
    assert roles_of(path, target).items() >= expected.items()


@pytest.mark.parametrize(
    "file", ["roc", "ymd_int", "epoch_ms", "excel_serial", "quarter", "jp_quarter"]
)
def test_published_records_give_one_model_however_their_dates_are_written(shared, file):
    def values(name):
        path = shared / "cases" / "records" / f"date_{name}.csv"
        rows = pl.read_csv(path)
        runner = fit(rp.Linear(), path, time=rows.columns[-1], log_target=True)
        assert len(runner.index()) >= 20
        return runner.predict(rows[:50].drop(rows.columns[-1]), as_of="2022-05-15")

    assert values(file) == pytest.approx(values("iso"), rel=0.02 if "quarter" in file else 1e-9)
