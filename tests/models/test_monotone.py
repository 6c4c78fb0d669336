"""--increasing and --decreasing hold for any row and any step."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from samples import fit, homes, rmse
from scipy.optimize import lsq_linear

import ridgepole as rp
from ridgepole.estimators import KernelRegressor, LinearRegressor, RidgeRegressor

SIGNS = {"area": 1, "baths": 1, "age": -1}
HELD = {"increasing": ["area", "baths"], "decreasing": "age"}


def table(rows, seed, obeys=False):
    """Unless it `obeys`, the truth falls with baths and one town's area, and waves with age."""
    random = np.random.default_rng(seed)
    area, baths, age = (
        random.lognormal(5, 0.4, rows),
        random.integers(1, 5, rows),
        random.uniform(0, 90, rows),
    )
    town, view = random.integers(0, 12, rows), random.uniform(-1, 1, rows)
    slope = 0.6 + 0.3 * view + 0.03 * town - (0 if obeys else 1.5) * (town == 0)
    rest = 0.05 * baths - age / 200 if obeys else np.sin(age / 8) / 5 - 0.05 * baths
    truth = 1000 * np.exp(slope * np.log(area / 150) + rest + np.sin(3 * view) / 4 + town / 30)
    return pl.DataFrame(
        {
            "area": area,
            "baths": pl.Series(
                np.where(random.random(rows) < 0.1, np.nan, baths), nan_to_null=True
            ),
            "age": age,
            "view": view,
            "town": [f"t{n}" for n in town],
            "sold": [
                date(2018, 1, 1) + timedelta(int(day)) for day in random.integers(0, 1500, rows)
            ],
            "truth": truth,
            "price": truth * random.lognormal(0, 0.08, rows),
        }
    )


def odd_rows(seed):
    """Usual rows, and rows that are far outside in any column, with gaps and new levels."""
    random, rows = np.random.default_rng(seed), table(60, seed)
    far = [
        pl.col(name)
        * np.where(random.random(60) < 0.25, random.choice([-50, 0, 0.01, 3, 1e6], 60), 1)
        for name in ("area", "baths", "age", "view")
    ]
    return rows.with_columns(
        *far, pl.col("town").replace("t3", "new"), pl.col("sold").dt.offset_by("2y")
    )


def assert_monotone(predict, seed=0):
    random, rows = np.random.default_rng(seed), odd_rows(seed)
    for name, sign in SIGNS.items():
        values = np.append(
            random.uniform(0, 2 * table(99, 0)[name].max(), 40),
            [-1e9, -5, 0, 1, 2, 3, 1e4, 1e12, 1e200],
        )
        values = np.sort(np.concatenate([values, np.nextafter(values, np.inf), values + 1e-6]))
        grid = rows.drop(name).join(
            pl.DataFrame({name: values}), how="cross", maintain_order="left_right"
        )
        curves = sign * predict(grid).reshape(len(rows), -1)
        assert (curves[:, 1:] >= curves[:, :-1]).all(), name
    assert (
        np.ptp(predict(rows.head(1).drop("area").join(rows.select("area"), how="cross"))) > 0
    ).all()


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (rp.Auto(), {"time": "sold"}),
        (rp.Auto(loss="mse"), {}),
        (rp.Auto(loss="mae", keep_rows=True), {"clip_outliers": True}),
        (rp.Deep(), {"screen": False}),
        (rp.Kernel(loss="mse"), {"log_target": True, "time": "sold", "group": "town"}),
        (rp.Linear(), {}),
        (rp.Linear(intercept=False), {}),
        (rp.Ridge(), {"log_target": True, "time": "sold"}),
    ],
    ids=str,
)
def test_it_holds_against_the_data_beyond_the_range_and_after_saving(tmp_path, model, settings):
    runner = fit(model, table(500, 1), drop="truth", **HELD, **settings)
    runner.save(tmp_path / "m")
    loaded, rows = rp.Runner.load(tmp_path / "m"), odd_rows(1)
    assert_monotone(loaded.predict)
    assert (loaded.predict(rows) == runner.predict(rows)).all() and loaded.predict(
        rows[7:8]
    ) == runner.predict(rows)[7]
    assert "never falls with area, baths" in " ".join(str(loaded).split())


def test_it_holds_in_every_member_and_for_a_target_of_either_sign():
    rows = table(500, 2).with_columns(pl.col("price") - 1200).rename({"price": "gain"})
    runner = fit(rp.Auto(), rows, "gain", drop=["truth", "sold"], **HELD)
    pipeline = runner.pipeline
    blend = pipeline.predictor.inner.inner
    assert len(blend.members) > 1
    for member in (*blend.members, blend):
        runner._pipeline = replace(
            pipeline,
            predictor=replace(
                pipeline.predictor, inner=replace(pipeline.predictor.inner, inner=member)
            ),
        )
        assert_monotone(runner.predict)


def test_true_constraints_cost_little_where_columns_interact_and_the_ranges_stay_honest():
    rows, new = table(2000, 3, obeys=True), table(4000, 4, obeys=True)
    free, held = (fit(rp.Auto(), rows, drop="truth", **more) for more in ({}, HELD))
    errors = [rmse(np.log(runner.predict(new)), np.log(new["price"])) for runner in (free, held)]
    assert errors[1] < 1.08 * errors[0] and 0.875 < held.evaluate(new).coverage < 0.93
    larger = new.with_columns(area=2 * rows["area"].max())
    assert (
        1.2
        < np.median(held.predict(larger) / held.predict(new.with_columns(area=rows["area"].max())))
        < 2
    )


@pytest.mark.parametrize("rows", [2, 5, 30, 400])
def test_one_column_few_rows_and_pure_noise(rows):
    x, y = np.random.default_rng(rows).normal(size=(2, rows))
    runner, grid = fit(rp.Auto(), {"x": x, "y": y}, "y", increasing="x"), np.linspace(-9, 9, 200)
    assert (np.diff(runner.predict({"x": grid})) >= 0).all()
    assert rows < 400 or runner.predict({"x": x}).std() < 0.15


def test_a_constant_constrained_column_and_a_checkpoint(tmp_path):
    rows = table(300, 5).with_columns(age=1.0)
    fit(rp.Auto(), rows, drop="truth", checkpoint=tmp_path / "m", **HELD)
    assert_monotone(rp.Runner.load(tmp_path / "m").predict)
    alone = fit(rp.Kernel(), rows, drop="truth", decreasing="age")
    assert (alone.predict(rows) == alone.predict(rows.with_columns(age=50.0))).all()


def test_with_a_validation_table_and_a_time_limit():
    runner = rp.Runner(rp.Auto(loss="mae"), test_size=0, drop="truth", time_limit=1e-3, **HELD)
    assert_monotone(runner.train(table(300, 7), "price", validation=table(100, 8)).predict)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("alpha", [0.0, 30.0])
def test_a_line_matches_bounded_least_squares(seed, alpha):
    random = np.random.default_rng(seed)
    x = random.normal(size=(80, 6)) @ random.normal(size=(6, 6))
    y = x @ random.normal(size=6) + random.normal(size=80)
    held = {"increasing": ["x1", "x2", "x3"], "decreasing": ["x4"], "scale": "none"}
    found = (RidgeRegressor(alpha, **held) if alpha else LinearRegressor(**held)).fit(x, y)
    design = np.vstack([x - x.mean(axis=0), np.sqrt(alpha) * np.eye(6)])
    bounds = [0, 0, 0, *[-np.inf] * 3], [*[np.inf] * 3, 0, np.inf, np.inf]
    assert found.coef_ == pytest.approx(
        lsq_linear(design, np.append(y - y.mean(), [0] * 6), bounds, "bvls").x, abs=1e-8
    )


def test_dependent_columns_in_a_line():
    rows = homes().with_columns(twice=-2 * pl.col("area"))
    runner = fit(rp.Linear(), rows, increasing=["area", "twice"])
    assert runner.coefficients["twice"] == 0 and runner.coefficients["area"] == pytest.approx(
        2, abs=0.05
    )


def test_the_estimators_and_the_command(cli):
    rows = table(200, 6).drop("truth")
    assert_monotone(KernelRegressor(**HELD).fit(rows.drop("price"), rows["price"]).predict)
    rows.write_csv("t.csv")
    cli("train t.csv --target price --model ridge --increasing area,BATHS --decreasing age -o m")
    assert_monotone(rp.Runner.load("m").predict)
    for more, code, message in [
        ("--model mlp --increasing area", 2, "mlp cannot keep"),
        ("--model polynomial --decreasing age", 2, "polynomial cannot keep"),
        ("--increasing area --decreasing area", 2, "both --decreasing and --increasing"),
        ("--increasing sold --time sold", 2, "both --increasing and --time"),
        ("--increasing town", 1, "is not a number"),
        ("--increasing sold", 1, "is not a number"),
        ("--increasing aera", 1, 'Did you mean "area"'),
    ]:
        assert message in cli(f"train t.csv --target price {more}", code=code).stderr
