"""The default on the small failing inputs and the raw sales files kept beside the public data."""

import numpy as np
import pytest
from market import notes

import ridgepole as rp


@pytest.mark.parametrize("name", ["clean", "wild_target", "wild_feature"])
@pytest.mark.parametrize("log_target", [False, True])
def test_one_wild_cell_changes_little(shared, name, log_target):
    cases = shared / "cases"
    runner = rp.Runner(log_target=log_target).train(cases / f"{name}.csv", "price")
    assert runner.evaluate(cases / "fresh.csv").rmse < 50_500 and ("line 9" in notes(runner)) == (
        name != "clean"
    )
    assert runner.predict_table(cases / "big_house.csv")["warning"].is_not_null().to_list() == [
        0,
        1,
        1,
        1,
    ]


def test_a_crash(shared):
    runner = rp.Runner(time="date").train(shared / "cases" / "crash_train.csv", "price")
    assert runner.evaluate(shared / "cases" / "crash_last3m.csv").median_ratio == pytest.approx(
        1, abs=0.04
    )


def test_parcels_and_a_leak(shared):
    assert (
        rp.Runner().train(shared / "cases" / "multi_parcel.csv", "price").evaluate().rmse > 150_000
    )
    assert "price_per_m2 is a likely leak" in notes(
        rp.Runner(rp.Ridge()).train(shared / "cases" / "leak_ratio.csv", "price")
    )


@pytest.mark.parametrize(("name", "best_peer"), [("cars", 0.1493), ("bengaluru", 0.2219)])
def test_raw_files_beat_peers_that_were_given_help(shared, name, best_peer):
    table = rp.read_table(shared / "sales" / f"{name}.csv.gz")
    later = np.random.RandomState(0).rand(table.height) < 0.2
    predicted = (
        rp.Runner(test_size=0).train(table.filter(~later), "price").predict(table.filter(later))
    )
    assert (
        abs(np.log(predicted / table.filter(later)["price"].to_numpy())).mean() < 0.97 * best_peer
    )
