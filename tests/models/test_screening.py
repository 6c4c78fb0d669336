"""No few rows decide a fit, and a true long tail keeps its mean."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from market import houses, log_error, notes, times
from samples import fit
from sklearn.linear_model import Ridge

import ridgepole as rp
from ridgepole.features.encoding.training_range import TrainingRange
from ridgepole.models.additive import backfitting
from ridgepole.models.stages.screen import deciding

TRUTH = houses(1000, 1, noise=0)


@pytest.mark.parametrize(
    "model", [rp.Auto(), rp.Auto(loss="mse"), rp.Deep(loss="mse"), rp.Kernel(loss="mse")], ids=repr
)
@pytest.mark.parametrize("log_target", [False, True])
def test_wild_targets_are_set_aside_and_named(model, log_target):
    clean, wild = (
        fit(model, times(houses(), rows), log_target=log_target)
        for rows in ({}, {7: 1000, 70: 300})
    )
    assert log_error(wild, TRUTH) < log_error(clean, TRUTH) + 0.012
    assert "Set aside 2 rows" in notes(wild) and "row 8 (too high), row 71 (too high)" in notes(
        wild
    )
    assert "Set aside" not in notes(clean)


def test_least_squares_sets_nothing_aside():
    runner = fit(rp.Linear(), times(houses(), {7: 1000}))
    assert runner.predict(TRUTH).mean() > 2 * TRUTH["price"].mean()


def test_sales_that_cannot_be_believed_neither_bend_the_fit_nor_narrow_the_ranges():
    def junk(rows, seed):
        return times(
            houses(rows, seed),
            np.random.default_rng(seed).choice([1, 0.2, 10], rows, p=[0.95, 0.04, 0.01]),
        )

    runner = fit(rp.Auto(), junk(3000, 0))
    assert runner.summary.to_dict()["set_aside"] == pytest.approx(150, rel=0.2)
    assert log_error(runner, TRUTH) < 0.015
    assert runner.evaluate(junk(5000, 2)).coverage == pytest.approx(0.9, abs=0.02)


TAILS = {
    "lognormal": lambda random, n: np.exp(2 * random.normal(size=n)),
    "Pareto": lambda random, n: random.pareto(1.5, n),
    "claims": lambda random, n: (random.random(n) < 0.05) * np.exp(random.normal(8, 1.5, n)),
    "rare counts": lambda random, n: random.poisson(0.01, n).astype(float),
}


@pytest.mark.parametrize("tail", TAILS)
def test_a_true_tail_is_seldom_taken_for_a_slip(tail):
    samples = [TAILS[tail](np.random.default_rng(seed), 2000) for seed in range(200)]
    assert sum(len(deciding(y - np.median(y))) > 0 for y in samples) <= 3


@pytest.mark.parametrize("tail", ["lognormal", "claims", "rare counts"])
@pytest.mark.parametrize("model", [rp.Auto(), rp.Deep()], ids=["auto", "deep"])
def test_a_long_tail_keeps_an_unbiased_mean(tail, model):
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 3))
    y = TAILS[tail](random, 6000) * np.exp(0.5 * x[:, 0])
    assert fit(model, x, y).predict(x).mean() == pytest.approx(y.mean(), rel=0.03)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_wild_feature_neither_bends_the_fit_nor_switches_off_a_warning(factor):
    clean, wild = (fit(rp.Auto(), times(houses(), rows, "area")) for rows in ({}, {7: factor}))
    assert log_error(wild, TRUTH) < log_error(clean, TRUTH) + 0.005
    assert "area that are far from all the others" in notes(wild) and "row 8" in notes(wild)
    odd = TRUTH[:2].with_columns(area=pl.Series([150.0, 9000.0]))
    assert wild.predict_table(odd)["warning"].is_not_null().all()


def test_a_code_for_unknown_is_usual_but_does_not_stretch_the_range():
    years = np.r_[np.zeros(100), np.arange(1900, 2020), np.arange(1950, 2020)][:, None]
    usual = TrainingRange.learn(years, years.min(axis=0), years.max(axis=0))
    assert usual.outside(np.array([[0.0], [1000], [1895], [2021], [2070]]))[:, 0].tolist() == [
        0,
        1,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    "stand_in", [date(9999, 12, 31), date(1900, 1, 1), date(1899, 12, 30), date(1970, 1, 1)]
)
@pytest.mark.parametrize("model", [rp.Ridge(), rp.Auto()], ids=["ridge", "auto"])
def test_a_stand_in_date_is_a_gap(stand_in, model):
    table = houses(index=lambda years: 0.1 * years)
    gaps, marked = (
        table.with_columns(table["sold"].scatter([3, 40, 41], value)) for value in (None, stand_in)
    )
    a, b = (fit(model, t, time="sold", test_size=0.2) for t in (gaps, marked))
    assert a.evaluate().rmse == b.evaluate().rmse and (a.predict(gaps) == b.predict(marked)).all()
    assert f"{stand_in} is far from the other dates" in notes(b)
    assert "not a usable date" in b.predict_table(marked)["warning"][3]


def test_old_dates_that_belong_are_kept():
    built = pl.date(1900 + pl.int_range(pl.len()) % 120, 1, 1)
    assert "far from the other dates" not in notes(
        fit(rp.Ridge(), houses().with_columns(built=built))
    )


def test_backfitting_matches_ridge_without_each_fold(monkeypatch):
    monkeypatch.setattr(backfitting, "PENALTY_LIMITS", (3.0, 3.0))
    random = np.random.default_rng(0)
    x, levels, fold = (
        random.normal(size=(500, 2)),
        random.integers(0, 10, (2, 500)) + np.c_[[0, 10]],
        np.arange(500) % 10,
    )
    y, weight = (
        x[:, 0] + np.sin(levels).sum(axis=0) + random.normal(size=500),
        random.uniform(0.5, 2, 500),
    )
    design = backfitting.Design.of(
        x, np.tile(np.arange(500), 2), levels.ravel(), np.array([0, 10, 20]), fold
    )
    found = y - design.out_of_fold(design.fit(y, weight, relaxed=1, sweeps=400).residuals)
    terms = np.hstack([x, np.eye(20)[levels].sum(axis=0)])
    for own in fold == np.arange(10)[:, None]:
        expected = Ridge(3.0).fit(terms[~own], y[~own], weight[~own]).predict(terms[own])
        np.testing.assert_allclose(found[own], expected, atol=2e-3)


def test_a_relation_that_a_long_tail_has_given_up_is_not_carried_on_past_it():
    table, random = houses(3000), np.random.default_rng(0)
    slips = np.where(
        random.random(3000) < 0.02, np.exp(random.uniform(0, 4, 3000)), 1
    )  # that leave the price as it is
    runner = fit(rp.Auto(), times(table, slips, "area"))
    far = TRUTH[:20].with_columns(area=1e6)
    assert np.median(runner.predict(far)) < 2 * table["price"].max()
    assert runner.predict(far.with_columns(age=100.0)) == pytest.approx(
        runner.predict(far.with_columns(age=99.0)), rel=0.1
    )
