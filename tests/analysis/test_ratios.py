from datetime import datetime

import numpy as np
import polars as pl
import pytest
from homes import homes
from scipy.stats import linregress

import ridgepole as rp
from ridgepole.analysis.metrics import Scored
from ridgepole.analysis.ratios import ratio_figures, ratio_study


def test_a_study_worked_on_paper():
    study = ratio_figures(np.array([90.0, 200, 480]), np.array([100.0, 200, 400]))  # ratios 0.9, 1, 1.2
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


def scored(by, y=None):
    y = np.arange(1.0, len(by) + 1) if y is None else np.array(y, float)
    return Scored(pl.DataFrame({"by": by}), y, y * 1.1, y, y)


@pytest.mark.parametrize(
    ("by", "sizes"),
    [
        (["b", "A", None, "a"], {"A": 2, "b": 1, "(missing)": 1}),
        ([98178.0, 2.0, None, 2.0], {"2": 2, "98178": 1, "(missing)": 1}),
        ([datetime(2020, 5, 1), datetime(2020, 1, 1)], {"2020 Q1": 1, "2020 Q2": 1}),
        (np.arange(50) + 0.5, {"up to 9.5": 10, "up to 19.5": 10, "up to 29.5": 10, "up to 39.5": 10, "over 39.5": 10}),
    ],
)
def test_groups(by, sizes):
    groups = ratio_study(scored(by), len(by), "by").groups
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
        assert {name: group.median_ratio for name, group in study.groups.items()} == pytest.approx(medians)
    assert runner.evaluate().ratio_study is None
    with pytest.raises(rp.RidgepoleError, match='Did you mean "district"'):
        runner.evaluate(by="distrct")
