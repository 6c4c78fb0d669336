import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from homes import homes
from scipy.stats import binom, linregress, t

import ridgepole as rp
from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.features.splitting.sides import ROW
from ridgepole.standard import ACCEPTED
from ridgepole.valuation.ratios.study import FIGURES, StudyOptions, ratio_figures, ratio_study


def test_a_study_worked_on_paper():
    study = ratio_figures(
        np.array([90.0, 200, 480]), np.array([100.0, 200, 400])
    )  # ratios 0.9, 1, 1.2
    assert (study.median_ratio, study.cod) == pytest.approx((1, 10))
    assert study.prd == pytest.approx((3.1 / 3) / (770 / 700))
    assert (study.median_percent_error, study.within_10_percent) == pytest.approx((10, 2 / 3))
    assert study.accepted("cod") is None


@pytest.mark.parametrize("seed", range(5))
def test_prb_is_the_slope_and_only_the_level_feels_a_factor(seed):
    random = np.random.default_rng(seed)
    price = random.lognormal(12, 0.5, 200)
    predicted = 9 * price**0.8 * random.lognormal(0, 0.1, 200)
    study, scaled = ratio_figures(predicted, price), ratio_figures(3 * predicted, price)
    m = np.median(predicted / price)
    line = linregress(np.log2((predicted / m + price) / 2), (predicted / price - m) / m)
    assert study.prb == pytest.approx(line.slope)
    assert study.accepted("prb") is False
    assert (scaled.median_ratio / 3, scaled.cod, scaled.prd, scaled.prb) == pytest.approx(
        (study.median_ratio, study.cod, study.prd, study.prb)
    )


def fair(rows, random, noise=0.085):
    """Values and prices that are equally noisy readings of the market value."""
    true = random.lognormal(12.5, 0.5, rows)
    return true * random.lognormal(0, noise, rows), true * random.lognormal(0, noise, rows)


@pytest.mark.parametrize(
    ("rows", "bands"), [(19, 0), (20, 2), (50, 2), (52, 4), (500, 4), (510, 10)]
)
def test_vei_compares_the_last_band_with_the_first(rows, bands):
    value, price = fair(rows, np.random.default_rng(rows))
    study = rp.ratios({"v": 0.6 * value, "p": price}, "v", "p")
    ratio = 0.6 * value / price
    ranked = ratio[np.argsort(price + 0.6 * value / np.median(ratio))]
    medians = np.median(ranked.reshape(bands, -1), axis=1) if bands else []
    assert [band.median_ratio for band in study.bands.values()] == pytest.approx(list(medians))
    assert study.vei == (
        pytest.approx(100 * (medians[-1] - medians[0]) / np.median(ratio)) if bands else None
    )


def test_intervals_against_their_definitions():
    value, price = fair(101, np.random.default_rng(0))
    ratio, found = value / price, ratio_figures(value, price).intervals
    ordered = np.sort(ratio)
    assert found["median_ratio"] == (
        ordered[50 - 9],
        ordered[50 + 9],
    )  # 1.645 √101 / 2 = 8.3 ranks, rounded up
    for scatter in (1, abs(np.log(price) - 12.5)):
        uneven = ratio**scatter
        line = sm.OLS(
            uneven / np.median(uneven),
            sm.add_constant(np.log2(price * (1 + uneven / np.median(uneven)))),
        )
        ends = [
            line.fit(cov_type=kind, use_t=True).conf_int(0.1)[1] for kind in ("nonrobust", "HC3")
        ]
        assert ratio_figures(uneven * price, price).intervals["prb"] == pytest.approx(
            max(ends, key=np.ptp)
        )
    without = [
        ratio_figures(np.delete(value, row), np.delete(price, row)).prd for row in range(101)
    ]
    assert np.ptp(found["prd"]) == pytest.approx(2 * t.ppf(0.95, 100) * 10 * np.std(without))
    part = (0.05 - binom.cdf(4, 17, 0.5)) / binom.pmf(5, 17, 0.5)
    assert ratio_figures(np.arange(1.0, 18), np.ones(17)).intervals[
        "median_ratio"
    ] == pytest.approx((5 + part, 13 - part))


@pytest.mark.parametrize("rows", [20, 50, 500])
def test_intervals_hold_the_truth_and_fair_values_pass(rows):
    random = np.random.default_rng(rows)
    truth = ratio_figures(*fair(300_000, random))
    studies = [ratio_figures(*fair(rows, random)) for _ in range(600)]
    for key in FIGURES:
        held = np.mean(
            [s.intervals[key][0] <= getattr(truth, key) <= s.intervals[key][1] for s in studies]
        )
        assert 0.86 <= held <= 0.965, key
    assert all(np.mean([not study.accepted(key) for study in studies]) < 0.02 for key in ACCEPTED)


def test_real_faults_fail_and_the_class_sets_the_cod():
    value, price = fair(2000, np.random.default_rng(0), 0.16)
    table = {"fair": value, "regressive": 9 * value**0.8, "p": price}
    study = rp.ratios(table, "regressive", "p")
    assert [study.accepted(key) for key in ("median_ratio", "prd", "prb", "vei")] == [False] * 4
    classes = ("residential", "multi-unit", "vacant-land-rural")
    assert [rp.ratios(table, "fair", "p", property_class=c).accepted("cod") for c in classes] == [
        False,
        True,
        True,
    ]


def test_bands_of_price_show_no_false_regressivity():
    value, price = fair(20_000, np.random.default_rng(0), 0.15)
    study = rp.ratios({"v": value.round(), "p": price.round()}, "v", "p", by="p")
    assert (len(study.groups), len(study.bands)) == (5, 10)
    assert all(
        abs(band.median_ratio - 1) < 0.02
        for band in [*study.groups.values(), *study.bands.values()]
    )
    assert (
        np.median((value / price)[price < np.quantile(price, 0.2)]) > 1.05
    )  # as banding by price alone would show


def test_trimming_uses_the_standards_quartiles_and_counts():
    ratio = np.array(
        [0.5, 0.9, 0.95, 1, 1.05, 1.1, 1.39]
    )  # quartiles 0.9 and 1.1, so limits 0.6 and 1.4
    table = {"v": 100 * ratio, "p": [100.0] * 7, "town": list("aabbbbb")}
    study = rp.ratios(table, "v", "p", trim=True, by="town")
    assert (study.rows, study.trimmed, study.set_aside[0].first) == (6, 1, (1,))
    assert [(group.rows, group.trimmed) for group in study.groups.values()] == [(1, 1), (5, 0)]
    assert rp.ratios({"v": [9.0] * 8 + [10], "p": [10.0] * 9}, "v", "p", trim=True).trimmed == 0


def test_junk_is_skipped_counted_and_named():
    value, price = (values.tolist() for values in fair(40, np.random.default_rng(0)))
    table = {"v": [5e5, 5e5, 5e5, None, 0, *value], "p": [None, 0, 1, 5e5, 5e5, *price]}
    study = rp.ratios(table, "v", "p")
    assert [(one.rows, one.first) for one in study.set_aside] == [
        (1, (1,)),
        (2, (2, 3)),
        (2, (4, 5)),
    ]
    assert study.intervals == ratio_figures(np.array(value), np.array(price)).intervals
    assert rp.ratios(table, "v", "p", screen=False).rows == 41


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 2, 5, 30])
@pytest.mark.parametrize("factor", [1.1, 0, -1])
def test_values_with_no_scatter(rows, factor):
    for price in (np.full(rows, 7.0), np.arange(1.0, rows + 1)):
        study = ratio_figures(factor * price, price)
        assert study.median_ratio == pytest.approx(factor)
        assert study.accepted("median_ratio") is (None if rows < 5 else factor > 0)
        json.dumps(study.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("name", "first", "groups"),
    [
        ("area", 900, 5),
        ("year built", 1950, 5),
        ("Postcode", 3000, 60),
        ("NBHD", 1, 60),
        ("sector", 98001, 60),
    ],
)
def test_measurements_give_bands_and_codes_give_groups(name, first, groups):
    table = {name: first + np.arange(120) % 60, "v": np.arange(1.0, 121), "p": np.arange(2.0, 122)}
    assert len(rp.ratios(table, "v", "p", by=name).groups) == groups
    assert len(rp.ratios(table, "v", "p", by=name, categorical=name).groups) == 60


def test_any_values_get_the_study_that_a_model_gets(tmp_path):
    runner = rp.Runner(rp.Linear(), refit=False).train(
        homes(noise=30), "price", test_output=tmp_path / "test.parquet"
    )
    for by in ("district", "price", "area"):
        how = {"by": by, "trim": True, "property_class": "vacant-land"}
        found = runner.evaluate(tmp_path / "test.parquet", **how).ratio_study
        assert (
            rp.ratios(tmp_path / "test.parquet", value="prediction", price="price", **how) == found
        )
        assert runner.evaluate(**how).ratio_study.groups == found.groups


def scored(by, y=None):
    y = np.arange(1.0, len(by) + 1) if y is None else np.array(y, float)
    return Scored(pl.DataFrame({"by": by, ROW: range(len(y))}), y, y * 1.1, y, y)


@pytest.mark.parametrize(
    ("by", "sizes"),
    [
        (["b", "A", None, "a"], {"A": 2, "b": 1, "(missing)": 1}),
        ([98178.0, 2.0, None, 2.0], {"2": 2, "98178": 1, "(missing)": 1}),
        ([datetime(2020, 5, 1), datetime(2020, 1, 1)], {"2020 Q1": 1, "2020 Q2": 1}),
        (
            np.arange(50) + 0.5,
            {
                "up to 9.5": 10,
                "up to 19.5": 10,
                "up to 29.5": 10,
                "up to 39.5": 10,
                "over 39.5": 10,
            },
        ),
    ],
)
def test_groups(by, sizes):
    groups = ratio_study(scored(by), len(by), StudyOptions("by")).groups
    assert [(name, group.rows) for name, group in groups.items()] == list(sizes.items())


def test_prices_that_cannot_be_divided_by():
    study = ratio_study(scored(["a"] * 3, [0, -1, 5]), 3)
    assert (study.rows, study.prb) == (1, None) and "leaves out 2" in study.notes[0]
    with pytest.raises(rp.RidgepoleError, match="above 0"):
        ratio_study(scored(["a"], [0]), 1)


def test_held_out_rows_are_valued_by_the_tested_model(tmp_path):
    runner = rp.Runner(rp.Linear(), drop="colour").train(
        homes(), "price", by="colour", test_output=tmp_path / "test.csv"
    )
    rows = pl.read_csv(tmp_path / "test.csv").with_columns(r=pl.col("prediction") / pl.col("price"))
    for by, study in (
        ("colour", runner.evaluate(ratio_study=True).ratio_study),
        ("district", runner.evaluate(by="District").ratio_study),
    ):
        assert study.median_ratio == pytest.approx(rows["r"].median(), rel=1e-9)
        medians = dict(rows.group_by(by).agg(pl.col("r").median()).rows())
        assert {name: group.median_ratio for name, group in study.groups.items()} == pytest.approx(
            medians
        )
    assert runner.evaluate().ratio_study is None
    with pytest.raises(rp.RidgepoleError, match='Did you mean "district"'):
        runner.evaluate(by="distrct")
