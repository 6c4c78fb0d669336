"""The mistakes that the usual tutorials make, each as a test."""

import zipfile

import numpy as np
import polars as pl
import pytest
from samples import fit, homes

import ridgepole as rp


def test_the_target_is_never_clipped_and_clipping_is_off_by_default():
    table = rp.read_table("boston")
    runner = fit(rp.Linear(), table, "MEDV", clip_outliers=True, test_size=0.2, refit=False)
    test = runner.test_rows
    assert test["MEDV"].max() == 50
    assert runner.evaluate().mse == pytest.approx(
        ((runner.predict(test) - test["MEDV"].to_numpy()) ** 2).mean()
    )
    design = np.column_stack([np.ones(506), table.drop("MEDV")])
    assert fit(rp.Linear(), table, "MEDV").predict(table) == pytest.approx(
        design @ np.linalg.lstsq(design, table["MEDV"])[0]
    )


def test_a_degree_8_fit_of_float32_points_is_right():
    x, y = rp.generate("sine", 15).cast(pl.Float32).to_numpy().T
    expected = np.polynomial.Polynomial.fit(x.astype(float), y.astype(float), 8)(x.astype(float))
    assert fit(rp.Polynomial(8, 0), x[:, None], y, scale="none").predict(
        x[:, None]
    ) == pytest.approx(expected, abs=1e-6)


def test_a_column_shaped_target_does_not_broadcast():
    x = np.arange(20.0)[:, None]
    assert fit(rp.Linear(), x, 2 * x).evaluate(x, 2 * x).mse < 1e-20


@pytest.mark.parametrize("model", [rp.Ridge(), rp.MLP(epochs=5)])
def test_a_constant_column_survives_min_max_scaling(model):
    runner = fit(model, homes().with_columns(flat=3.0), scale="minmax")
    assert (
        runner.predict(homes().with_columns(flat=4.0))
        == runner.predict(homes().with_columns(flat=3.0))
    ).all()


def test_the_degree_and_penalty_ignore_the_test_rows():
    train = rp.generate("sine", 60)
    a, b = (
        rp.Runner(rp.Polynomial()).train(train, "y", test=rp.generate(curve)).summary
        for curve in ("sine", "line")
    )
    assert (a.to_dict()["degree"], a.to_dict()["alpha"]) == (
        b.to_dict()["degree"],
        b.to_dict()["alpha"],
    )


def test_the_saved_file_takes_raw_rows_and_holds_no_pickle(tmp_path):
    fit(rp.Linear(), homes(noise=0), scale="minmax").save(tmp_path / "m")
    assert rp.Runner.load(tmp_path / "m").predict(
        {"area": 100, "rooms": 3, "town": "Birch"}
    ) == pytest.approx(370)
    with zipfile.ZipFile(tmp_path / "m") as archive:
        assert all(
            np.load(archive.open(name), allow_pickle=False).dtype.kind in "fi"
            for name in archive.namelist()[1:]
        )


@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_weights_are_in_the_tables_own_units(scale):
    found = fit(rp.Linear(), homes(noise=0), scale=scale).coefficients
    assert (found["area"], found["rooms"]) == pytest.approx((2, 10))


def test_training_stops_by_itself_and_notices_divergence():
    assert fit(rp.MLP(epochs=100_000), homes(noise=50)).history.height < 2000
    with pytest.raises(rp.RidgepoleError, match="diverged"):
        fit(rp.MLP(optimizer="gd"), homes(), scale="none")
