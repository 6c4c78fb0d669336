"""Memory, a streamed file, a folder of parts and a cluster all give one answer."""

import os
import tempfile

import numpy as np
import polars as pl
import pytest
from market import houses, times
from samples import fit, sales
from wine import starts_dask

import ridgepole as rp
from ridgepole.features import dataset, labelled
from ridgepole.models import base
from ridgepole.tables import limits

TABLE = sales(6000).with_columns(
    pl.when(pl.int_range(pl.len()) % 11 > 0).then("area"), street=pl.int_range(pl.len()) * 7 % 900
)
TABLE = pl.concat([TABLE, TABLE[:300]])
CASES = [
    (rp.Linear(), {}),
    (rp.Ridge(), {"group": "street", "clip_outliers": True}),
    (rp.Polynomial(), {"time": "sold", "log_target": True}),
    (rp.Ridge(), {"categorical": "street", "weight": "rooms"}),
]


def assert_same(a, b):
    assert a.test_rows.equals(b.test_rows)
    assert a.evaluate().rmse == pytest.approx(b.evaluate().rmse, rel=1e-9)
    assert a.coefficients == pytest.approx(b.coefficients, rel=1e-9, abs=1e-9)
    np.testing.assert_allclose(a.predict_interval(TABLE), b.predict_interval(TABLE), rtol=1e-7)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "parts").mkdir()
    for number, start in enumerate(range(0, TABLE.height, 1300)):
        TABLE[start : start + 1300].write_parquet(tmp_path / "parts" / f"p{number}.parquet")
    return tmp_path / "parts"


@pytest.mark.parametrize("exact_rows", [10**6, 10])
@pytest.mark.parametrize(("model", "settings"), CASES)
def test_results_do_not_depend_on_the_cuts(
    model, settings, exact_rows, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(labelled, "SAMPLE_CELLS", 10_000)  # the sample is no longer the whole table
    monkeypatch.setattr(dataset, "EXACT_ROWS", exact_rows)
    whole = fit(model, TABLE, test_size=0.2, **settings)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(limits, "PARTITION_CELLS", 5000)
    TABLE.write_csv(tmp_path / "t.csv")
    for source in (tmp_path / "t.csv", folder):
        assert_same(fit(model, source, test_size=0.2, **settings), whole)
        assert whole.predict(source) == pytest.approx(whole.predict(TABLE))
        assert whole.evaluate(source).r2 == pytest.approx(whole.evaluate(TABLE).r2)
    assert not os.listdir(scratch)


@pytest.mark.parametrize("model", [rp.MLP(), rp.Deep(), rp.Auto()], ids=lambda model: model.name)
def test_networks_train_on_a_bounded_sample_and_say_so(model, folder, monkeypatch):
    monkeypatch.setattr(labelled, "SAMPLE_CELLS", 10_000)
    monkeypatch.setattr(base, "SAMPLE_CELLS", 20_000)
    runner = fit(model, folder)
    assert runner.evaluate(sales(seed=1).with_columns(street=1)).rmse < 25
    if model.name == "auto":
        seen = {member["model"]: member["rows"] for member in runner.summary.to_dict()["members"]}
        assert seen["ridge"] == seen["deep"] < 2500 and "on a sample of" in str(runner)
    else:
        assert "on a sample of" in str(runner)


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


@pytest.mark.xdist_group("cluster")
@starts_dask
class TestOnACluster:
    @pytest.mark.parametrize(("model", "settings"), CASES[:3])
    def test_least_squares_equals_one_machine(self, model, settings, cluster, folder):
        from distributed import get_task_stream

        with cluster.get_client() as client, get_task_stream(client) as stream:
            spread = fit(
                model, folder, test_size=0.2, scheduler=cluster.scheduler_address, **settings
            )
        assert len(stream.data) >= 5 * 4 and len({task["worker"] for task in stream.data}) == 2
        assert_same(spread, fit(model, folder, test_size=0.2, **settings))

    def test_members_and_predictions_are_spread(self, cluster, folder, cli):
        cli(
            "train --target price --test-size 0 --model deep -o m --scheduler",
            cluster.scheduler_address,
            folder,
        )
        cli("predict m -o out.parquet --scheduler", cluster.scheduler_address, folder)
        assert (
            pl.read_parquet("out.parquet")["prediction"] == fit(rp.Deep(), folder).predict(TABLE)
        ).all()

    def test_losing_a_worker_changes_nothing(self, cluster, folder):
        import psutil

        alive = [worker.pid for worker in cluster.workers.values()][:1]

        def kill(stage, done, remark):
            if stage == "Fitting" and alive:
                psutil.Process(alive.pop()).kill()

        runner = fit(
            rp.Ridge(), folder, test_size=0.2, scheduler=cluster.scheduler_address, progress=kill
        )
        assert not alive
        assert_same(runner, fit(rp.Ridge(), folder, test_size=0.2))


@pytest.mark.parametrize("exact_rows", [10**6, 10])
def test_a_raw_sales_file_gives_the_same_model_when_it_is_streamed(
    exact_rows, tmp_path, monkeypatch
):
    random, table = np.random.default_rng(0), houses(7000, index=lambda years: 0.07 * years)
    pool = random.random(7000) < 0.3
    table = times(
        table, np.where(pool, 1.3, 1) * random.choice([1, 0, 100], 7000, p=[0.9, 0.095, 0.005])
    ).with_columns(
        area=pl.format("{} {}", "area", pl.Series(random.choice(["sqft", "sq feet"], 7000))),
        remarks=pl.format(
            "house number {} with a {}",
            pl.int_range(7000),
            pl.Series(np.where(pool, "pool", "shed")),
        ),
    )
    table.write_csv(tmp_path / "t.csv")
    monkeypatch.setattr(labelled, "SAMPLE_CELLS", 10_000)
    monkeypatch.setattr(dataset, "EXACT_ROWS", exact_rows)
    settings = {"time": "sold", "where": "age > 1", "test_size": 0.2, "refit": False}
    whole = fit(rp.Kernel(), table, **settings)
    monkeypatch.setattr(limits, "PARTITION_CELLS", 5000)
    streamed = fit(rp.Kernel(), tmp_path / "t.csv", **settings)
    assert streamed.predict(tmp_path / "t.csv") == pytest.approx(whole.predict(table), rel=1e-6)
    assert (
        streamed.evaluate().median_percent_error < 11
        and streamed.summary.to_dict()["set_aside"] > 15
    )
