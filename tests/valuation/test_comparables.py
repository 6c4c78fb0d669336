import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from homes import homes
from town import AREA_POWER, POOL, TREND, town, value

import ridgepole as rp
from ridgepole.features.columns.coordinates import kilometres, offsets
from ridgepole.features.roles.names import label_of

SALES = town()
RECENT = np.flatnonzero(SALES["date"] > date(2021, 1, 1))[:60]


def fit(table, **settings):
    return rp.Runner(rp.Ridge(), test_size=0, log_target=True, **settings).train(table, "price")


@pytest.fixture(scope="module")
def runner():
    return fit(SALES)


@pytest.fixture(scope="module")
def sales(runner):
    return runner.comparables(SALES)


def haversine(here, there):
    (a, b), (c, d) = np.radians(here), np.radians(there)
    return 12742.02 * np.arcsin(
        np.sqrt(np.sin((a - c) / 2) ** 2 + np.cos(a) * np.cos(c) * np.sin((b - d) / 2) ** 2)
    )


def rows_of(why, at=0):
    return [sale.row - 1 for sale in why.comparables[at]]


def test_the_default_rules(runner, sales):
    why = runner.explain(SALES[RECENT], sales)
    for at, own in enumerate(SALES[RECENT].to_dicts()):
        theirs = SALES[rows_of(why, at)]
        assert theirs["parcel"].n_unique() == 5 and own["parcel"] not in theirs["parcel"]
        assert all(0 <= (own["date"] - day).days <= 731 for day in theirs["date"])
        apart = [
            haversine((own["lat"], own["long"]), place) for place in theirs["lat", "long"].rows()
        ]
        assert [sale.distance for sale in why.comparables[at]] == pytest.approx(apart, abs=1e-5)
        assert max(apart) <= 1.61 and why.comparisons[at].widened is None
        assert [(s.price, s.date, s.distance_unit) for s in why.comparables[at]] == [
            (price, str(day), "km") for price, day in theirs["price", "date"].rows()
        ]


def test_adjustments_add_up_and_recover_the_true_rates(runner, sales):
    subjects = SALES[RECENT]
    why, found, true = runner.explain(subjects, sales), [], []
    for own, five in zip(subjects.to_dicts(), why.comparables, strict=True):
        for sale in five:
            assert sale.price + sum(sale.adjustments.values()) == pytest.approx(
                sale.adjusted_price, rel=1e-12
            )
            assert sale.gross_adjustment == pytest.approx(sum(map(abs, sale.adjustments.values())))
            years = (own["date"] - date.fromisoformat(sale.date)).days / 365.25
            pools = (own["pool"] == "yes") - (sale.values["pool"] == "yes")
            found.append([sale.adjustments[name] / sale.price for name in ("date", "area", "pool")])
            true.append(
                [
                    TREND * years,
                    AREA_POWER * np.log(own["area"] / sale.values["area"]),
                    POOL * pools,
                ]
            )
    found, true = np.array(found), np.array(true)
    np.testing.assert_allclose((found * true).sum(axis=0) / (true**2).sum(axis=0), 1, atol=0.2)
    errors = np.log([own.indicated_value for own in why.comparisons] / value(subjects))
    assert errors.std() < 0.04 and abs(errors.mean()) < 0.01  # one sale is 0.05 from its value


@dataclass(frozen=True)
class Scaled:
    inner: object
    factor: float

    def predict(self, batch, threads=1):
        return self.inner.predict(batch, threads) + np.log(self.factor)


@pytest.mark.parametrize("factor", [2, 0.5])
def test_a_wrong_model_is_not_endorsed(runner, sales, factor):
    wrong = pickle.loads(pickle.dumps(runner))
    wrong._pipeline = replace(runner.pipeline, predictor=Scaled(runner.pipeline.predictor, factor))
    right, off = runner.explain(SALES[RECENT], sales), wrong.explain(SALES[RECENT], SALES)
    np.testing.assert_allclose(off.predictions, factor * right.predictions)
    assert off.comparables == right.comparables
    assert not any(off.table()["supported"]) and off.row(0)["verdict"].startswith("Not supported")
    close = abs(np.log(right.predictions / value(SALES[RECENT]))) < 0.04
    assert close.sum() > 10 and right.table()["supported"].filter(close).all()


def test_neither_the_subjects_own_price_nor_later_ones_reach_the_rates(runner, sales):
    subjects = SALES[RECENT]
    unseen = pl.col("parcel").is_in(subjects["parcel"][:1].implode()) | (
        pl.col("date") > date(2022, 1, 1)
    )
    moved = SALES.with_columns(price=pl.when(unseen).then(1.5 * pl.col("price")).otherwise("price"))
    before, after = (
        runner.explain(subjects, t, as_of="2022-01-01").table()["indicated value"]
        for t in (sales, moved)
    )
    moves = np.log(after / before)  # they may still change which of several like sales are chosen
    assert abs(moves.mean()) < 0.005 and abs(moves[0]) < 0.02


def test_pure_noise_is_hardly_adjusted_for():
    noisy = SALES.with_columns(
        price=500_000 * np.exp(np.random.default_rng(0).normal(0, 0.2, len(SALES)))
    )
    why = fit(noisy).explain(noisy[RECENT], noisy)
    assert (
        np.median([abs(s.net_adjustment) / s.price for five in why.comparables for s in five])
        < 0.03
    )
    assert why.table()["supported"].mean() > 0.9


def test_junk_sales_are_never_comparables(runner, sales):
    subject = SALES[RECENT[:1]]
    best = rows_of(runner.explain(subject, sales))
    prices = SALES["price"].to_numpy().copy()
    prices[best[:4]] *= [1e-6, 10, 0.2, np.nan]
    why = runner.explain(subject, SALES.with_columns(price=pl.Series(prices, nan_to_null=True)))
    assert not set(rows_of(why)) & set(best[:4]) and len(rows_of(why)) == 5
    assert "2 rows with no real price, 2 rows that screen flags" in why.notes[0]


def twins(labels):
    """A subject, and sales that end with rows of its description and place, under these labels."""
    subject = SALES[RECENT[:1]].drop("parcel")
    count, filler = (
        len(next(iter(labels.values()))),
        pl.int_range(pl.len()).add(10**6).cast(pl.String),
    )
    same = pl.concat([subject] * count).with_columns(
        pl.col("date") - pl.duration(days=9 * pl.int_range(count))
    )
    same = same.with_columns(pl.Series(name, cells, pl.String) for name, cells in labels.items())
    others = (
        SALES.drop("parcel")
        .filter(pl.col("lat") != subject["lat"])
        .with_columns(**dict.fromkeys(labels, filler))
    )
    return same[:1], pl.concat([others, same]), len(others)


@pytest.mark.parametrize(
    ("labels", "comparables"),
    [
        ({"parcel": ["17", "0017", "18", "18", "19"]}, [2, 4]),
        ({"Property ID": ["a", None, "b"]}, [2]),
        ({"sale id": ["a", "b", "c"]}, []),
        ({"address": ["1 Oak Street", "1 OAK ST.", "2/1 Oak St"]}, [2]),
        ({"id": ["a", "b", "c"], "address": ["1 Oak St", "1 Oak St", "3 Oak St"]}, [2]),
        ({"parcel": ["a", "b", "a"], "address": ["1 Oak St"] * 3}, [1]),
        ({"address": ["1 Oak St"] * 3, "unit": ["4A", "5A", "4a"]}, [1]),
        ({"地址": ["建国路1号101", "建国路1号201", "建国路1号101"]}, [1]),
        ({"colour": ["red", "red", "red"]}, []),
    ],
)
def test_a_resale_is_the_subject_but_the_flat_upstairs_is_not(runner, labels, comparables):
    subject, table, first = twins(labels)
    assert (
        sorted(row - first for row in rows_of(runner.explain(subject, table)) if row >= first)
        == comparables
    )


def test_a_resale_is_known_after_an_extension_and_without_its_parcel(runner, sales):
    at = next(
        at for at in RECENT if at < 300 and SALES["date"][int(at) + 1200] < SALES["date"][int(at)]
    )
    for subject in (
        SALES[[at]].with_columns(pl.col("area") + 1),
        SALES[[at]].drop("parcel", "price"),
    ):
        assert not {at, at + 1200} & set(rows_of(runner.explain(subject, sales)))


def test_a_description_that_fits_many_is_no_identity():
    table = homes().select("district", "price", rooms=pl.col("area") // 50)
    why = fit(table).explain(table[:20], table)
    for at, own in enumerate(table[:20].to_dicts()):
        assert at not in rows_of(why, at)
        assert (
            table[rows_of(why, at)]["district", "rooms"].rows()
            == [(own["district"], own["rooms"])] * 5
        )


def test_widening_is_by_steps_and_is_told(runner, sales):
    edge = SALES[RECENT[:1]].with_columns(lat=47.6 - 0.02)  # 2.2 km out of town
    why = runner.explain(edge, sales)
    assert (
        "No other sale is within 1.61 km" in why.row(0)["widened"]
        and "3.22 km (2 mi)" in why.table()["widened"][0]
    )
    assert all(2.2 < sale.distance < 3.22 for sale in why.comparables[0])
    late = runner.explain(SALES[:1], sales, as_of="2025-06-30")
    assert (
        "last 3 years" in late.row(0)["widened"]
        and "for time only to 2023" in late.row(0)["cautions"][0]
    )
    assert all(sale.date >= "2022-06-30" for sale in late.comparables[0])


def test_some_rules_never_widen(runner, sales):
    early = runner.explain(SALES[:1], sales, as_of="2018-12-31").row(0)
    assert (early["comparables"], early["supported"], early["indicated_value"]) == ([], None, None)
    why = runner.explain(SALES[RECENT], sales, within="250 m")
    counts = [len(five) for five in why.comparables]
    assert min(counts) < 3 < max(counts) and all(
        s.distance <= 0.25 for five in why.comparables for s in five
    )
    assert why.table()["supported"].is_null().to_list() == [count < 3 for count in counts]
    assert [bool(found.cautions) for found in why.comparisons] == [count < 5 for count in counts]


def test_dates_and_coordinates_count_where_the_model_has_none(tmp_path):
    SALES.write_csv(
        tmp_path / "sales.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y"
    )
    runner = fit(SALES, drop=["lat", "long", "date"])
    why = runner.explain(
        tmp_path / "sales.csv", tmp_path / "sales.csv", only=[3], as_of="2021-03-01", within="1km"
    )
    assert why.row(0)["valuation_date"] == "2021-03-01" and len(why.comparables[0]) == 5
    assert all(
        "2019-03-01" <= sale.date <= "2021-03-01" and sale.distance < 1
        for sale in why.comparables[0]
    )


def test_without_coordinates_the_neighbourhood_rules():
    table = SALES.drop("lat", "long").with_columns(year=pl.col("date").dt.year()).drop("date")
    runner = fit(table, drop="suburb", time="year")
    why = runner.explain(table[RECENT], table)
    for own, five in zip(table[RECENT].to_dicts(), why.comparables, strict=True):
        assert {(sale.others["suburb"], sale.distance_unit) for sale in five} == {
            (own["suburb"], "price")
        }
        assert all(0 <= own["year"] - int(sale.date) <= 2 for sale in five)
    assert (
        "anywhere"
        in runner.explain(table[:1].with_columns(suburb=pl.lit("New")), table).row(0)["widened"]
    )
    with pytest.raises(rp.RidgepoleError, match="no coordinates, which within= needs"):
        runner.explain(table[:1], table, within="1mi")


def test_a_year_and_month_of_sale_are_a_date_and_a_sale_amount_is_not():
    table = (
        SALES[:400]
        .with_columns(YrSold=pl.col("date").dt.year(), MoSold=pl.col("date").dt.month())
        .drop("date")
    )
    runner, table = fit(table), table.with_columns(pl.lit(43_000).alias("prior sale"))
    for row in runner.explain(table[:20], table).to_dict()["rows"]:
        assert row["valuation_date"] == "{YrSold:.0f}-{MoSold:02.0f}".format(**row["values"])
        assert all(sale["date"] <= row["valuation_date"] for sale in row["comparables"])
    row = runner.explain(table[:1], table, as_of="2022-01-01").row(0)
    assert row["valuation_date"] == "2022-01"
    assert (row["values"]["YrSold"], row["values"]["MoSold"]) == (2022, 1)


def test_dates_that_cannot_be_read_are_told_of():
    table = SALES[:100].with_columns(date=pl.lit("03/04/2020"))
    assert (
        'No dates could be read in "date"'
        in fit(table, drop="date").explain(table[:1], table).notes[-1]
    )


def test_sales_may_be_a_pair_of_arrays():
    x, y = SALES["area", "lat"].to_numpy(), SALES["price"].to_numpy()
    why = rp.Runner(rp.Ridge()).train(x, y).explain(x[:1], (x, y))
    assert [sale.price for sale in why.comparables[0]] == y[
        rows_of(why)
    ].tolist() and 0 not in rows_of(why)


def test_any_target_is_adjusted_by_amounts():
    x = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    table = pl.DataFrame(x, ["a", "b", "c"]).with_columns(y=10 * x[:, 0] - x[:, 1])
    why = rp.Runner(rp.Linear()).train(table, "y").explain(table[:9], table)
    for own, five in zip(table[:9].to_dicts(), why.comparables, strict=True):
        for sale in five:
            assert sale.adjustments["a"] == pytest.approx(
                10 * (own["a"] - sale.values["a"]), abs=0.01
            )
            assert (
                sale.adjusted_price == pytest.approx(own["y"], abs=0.01)
                and abs(sale.adjustments["a"]) < 2
            )
    assert why.table()["supported"].all()


def test_prepared_sales_give_the_same_answers_alone_and_from_threads(runner, sales):
    together = runner.explain(SALES[:12], SALES)
    with ThreadPoolExecutor(4) as pool:
        alone = list(
            pool.map(lambda row: runner.explain(row, sales).comparables[0], SALES[:12].to_dicts())
        )
    assert alone == together.comparables
    assert runner.explain(SALES[:12], pickle.loads(pickle.dumps(sales))).comparables == alone
    with pytest.raises(rp.RidgepoleError, match="another model"):
        fit(SALES, drop="pool").explain(SALES[:1], sales)


@pytest.mark.parametrize("seed", range(12))
def test_odd_tables_give_finite_answers(runner, seed, tmp_path):
    random = np.random.default_rng(seed)
    table = SALES[: [1, 2, 3, 8, 40, 200][seed % 6]]
    for name in random.choice(table.columns[:-1], 3):
        gap = pl.Series(random.random(len(table)) < random.choice([0.3, 1]))
        table = table.with_columns(pl.when(gap).then(None).otherwise(name).alias(name))
    table = table.with_columns(price=250_000.0) if seed % 4 == 0 else table
    subjects = pl.concat(
        [table[:2], SALES[500:502], SALES[:1].with_columns(area=1e30), SALES.clear(1)]
    )
    why = runner.explain(subjects, table, report=tmp_path / "sheet.html")
    assert len(why.table()) == len(subjects) and any(why.comparables) | (len(table) < 3)
    assert np.isfinite([sale.adjusted_price for five in why.comparables for sale in five]).all()


@pytest.mark.parametrize("name", ["ridge", "auto"])
def test_a_model_of_format_1(name):
    folder = Path(__file__).parents[1] / "pipeline" / "saved" / "version-1"
    runner = rp.Runner.load(folder / f"{name}.ridgepole")
    rows = pl.read_csv(folder / "rows.csv")
    table = rows.with_columns(pl.Series(runner.pipeline.schema.target, runner.predict(rows)))
    why = runner.explain(rows, table)
    assert any(why.comparables) and all(at not in rows_of(why, at) for at in range(len(rows)))


def test_distances_as_people_write_them():
    written = {
        "1mi": 1.609344,
        "1.5 km": 1.5,
        "800m": 0.8,
        "1,5 KM": 1.5,
        "1,000 ft": 0.3048,
        "1/2 mile": 0.804672,
    }
    assert {text: kilometres(text) for text in written} == pytest.approx(written)
    for wrong in ("1", 1, "0km", "-1mi", "far", "2 leagues", "1/0 mi", ""):
        with pytest.raises(rp.RidgepoleError, match="with its unit"):
            kilometres(wrong)


def test_offsets_keep_distance_anywhere_on_the_globe():
    places = np.random.default_rng(0).uniform([-90, -180], [90, 180], (50, 2))
    np.testing.assert_allclose(
        np.hypot(*offsets(places[0], places).T), haversine(places[0], places.T), 1e-6, 1e-6
    )
    east, north = offsets(np.array([0, 179.99]), np.array([[0.01, -179.99]]))[0]
    assert (east, north) == pytest.approx((2.224, 1.112), abs=1e-3)


def test_labels_are_known_by_name():
    names = {
        "APN": "parcel",
        "MLS number": "deal",
        "id": "id",
        "SitusAddress": "address",
        "小区": "area",
    }
    names |= dict.fromkeys(
        ["lot area", "owner address", "distance to city", "row", "total units", "area"]
    )
    assert {name: label_of(name) for name in names} == names
