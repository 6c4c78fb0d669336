import numpy as np
import polars as pl
import pytest
from samples import MODELS, fit, homes, rmse

import ridgepole as rp
from ridgepole.models.blend.weights import choose_weights


def shares(runner):
    return {member["model"]: member["share"] for member in runner.summary.to_dict()["members"]}


@pytest.mark.parametrize(
    ("rows", "noise", "seed"), [(10, 0, 0), (30, 2, 1), (100, 0, 2), (100, 2, 3), (500, 2, 4)]
)
def test_a_straight_line_is_that_line_beyond_the_training_range(rows, noise, seed):
    table = rp.generate("line", rows, noise=noise, seed=seed)
    runner, far = fit(rp.Auto(), table, "y"), np.array([-100.0, 100.0])
    assert shares(runner)["ridge"] == 1
    assert runner.predict({"x": far}) == pytest.approx(
        np.polyval(np.polyfit(table["x"], table["y"], 1), far), rel=0.05 if noise else 1e-6
    )


def test_a_curve_is_left_to_the_curved_members():
    runner = fit(rp.Auto(), rp.generate("sine", 300, noise=0.1), "y")
    assert shares(runner)["ridge"] < 0.1 and sum(shares(runner).values()) == pytest.approx(1)
    assert runner.evaluate(rp.generate("sine", noise=0, seed=1)).rmse < 0.04
    assert all(name in str(runner) for name in ("ridge", "kernel", "deep", "share"))


def test_pure_noise_gives_an_r2_near_zero():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(3000, 8)), random.normal(size=3000)
    assert -0.03 < fit(rp.Auto(), x[:400], y[:400]).evaluate(x[400:], y[400:]).r2 < 0.005


def test_blend_weights_follow_the_errors_of_any_number_of_members():
    a, b, c, d, e = np.random.default_rng(0).normal(size=(5, 50_000))

    def weights(*errors):
        return choose_weights(np.array(errors), np.zeros(len(errors)))

    # Independent errors are best mixed in proportion to their precisions.
    assert weights(30 * c, a, 2 * b) == pytest.approx([0, 0.8, 0.2], abs=0.02)
    assert weights(30 * c, a, 2 * b, 2 * d, 2**0.5 * e) == pytest.approx(
        [0, 0.5, 0.125, 0.125, 0.25], abs=0.02
    )
    assert weights(2 * c, a) == pytest.approx([0.2, 0.8], abs=0.02)
    assert weights(30 * c, a, 1.5 * a + 0.1 * b).tolist() == [0, 1, 0]
    assert weights(c).tolist() == [1]


@pytest.mark.parametrize(
    "model", [m for m in MODELS if m.name != "polynomial"], ids=lambda model: model.name
)
def test_every_level_of_a_large_category_counts(model):
    random = np.random.default_rng(0)
    estate, x = random.integers(0, 600, 3000), random.normal(size=3000)
    y = x + random.normal(size=600)[estate] + 0.2 * random.normal(size=3000)
    table = pl.DataFrame({"estate": [f"e{n}" for n in estate], "x": x, "y": y})
    runner = fit(model, table[:2400], "y")
    errors = runner.evaluate(table[2400:])
    assert errors.rmse < 0.5  # ignoring the estate gives 1
    assert 0.87 < errors.coverage < 0.96


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_weights_decide_between_rows_that_disagree(model):
    good = homes(100).with_columns(w=100.0)
    table = pl.concat([good, homes(100, seed=1).with_columns(pl.col("price") + 100, w=1.0)])
    assert rmse(fit(model, table, weight="w").predict(good), good["price"]) < 20


def test_a_time_limit_that_has_passed_still_gives_a_model():
    for model in (rp.Auto(), rp.Deep(), rp.Kernel(), rp.MLP(epochs=10**9, patience=0)):
        assert np.isfinite(
            fit(model, homes(), time_limit=1e-6, test_size=0.2).predict(homes())
        ).all()


def test_a_refit_on_spare_cores_is_the_same_model():
    table = rp.generate("sine", 400)
    few, many = (rp.Runner(threads=threads).train(table, "y") for threads in (2, 16))
    assert (few.predict(table) == many.predict(table)).all() and str(few) == str(many)
