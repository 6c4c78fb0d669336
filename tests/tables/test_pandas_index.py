"""A frame that pandas has saved trains the model that the frame itself does."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import fit, homes

import ridgepole as rp


@pytest.fixture
def frame():
    """Sorted by price and then shuffled, so that its index gives the price away."""
    ranked = homes(120).to_pandas().sort_values("price", ignore_index=True)
    return ranked.sample(frac=1, random_state=0)


def assert_same_model(saved, frame):
    found = fit(rp.Ridge(), saved)
    expected = fit(rp.Ridge(), frame)
    assert found.summary.to_dict()["columns"] == expected.summary.to_dict()["columns"]
    assert found.predict(frame) == pytest.approx(expected.predict(frame), rel=1e-9)
    features = frame.drop(columns="price").to_numpy()
    assert found.predict(features) == pytest.approx(expected.predict(features), rel=1e-9)
    return found


INDEXES = {
    "nameless": lambda frame: frame,
    "named": lambda frame: frame.rename_axis("rank"),
    "repeating": lambda frame: frame.set_axis(frame.index // 2),
    "dates": lambda frame: frame.set_axis(pd.to_datetime(frame.index, unit="D")),
    "two levels": lambda frame: frame.set_index((frame.index // 30).rename("band"), append=True),
}


@pytest.mark.parametrize("index", INDEXES)
def test_parquet_and_arrow_leave_the_index_out(frame, index, tmp_path):
    frame = INDEXES[index](frame)
    frame.to_parquet(tmp_path / "t.parquet")
    for saved in (tmp_path / "t.parquet", pa.Table.from_pandas(frame)):
        left_out = assert_same_model(saved, frame).summary.to_dict()["left_out"]
        assert list(left_out.values()) == ["pandas' index"] * frame.index.nlevels


@pytest.mark.parametrize("name", ["__index_level_0__", "__null_dask_index__"])
def test_an_index_is_known_by_its_name_without_the_metadata(frame, name, tmp_path):
    table = pl.from_pandas(frame).with_columns(pl.Series(name, frame.index))
    table.write_parquet(tmp_path / "t.parquet")
    assert_same_model(table, frame)
    assert_same_model(tmp_path / "t.parquet", frame)


def test_an_estimator_leaves_out_the_index_of_an_arrow_table(frame):
    estimators = pytest.importorskip("ridgepole.estimators")
    features = frame[["area", "rooms"]]
    found = estimators.LinearRegressor().fit(pa.Table.from_pandas(features), frame["price"])
    assert list(found.feature_names_in_) == ["area", "rooms"]


@pytest.mark.parametrize("unstored", [None, 0, 1])
def test_a_folder_may_have_the_index_in_any_of_its_parts(frame, unstored, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for at, part in enumerate([frame[:60], frame[60:]]):
        part = part.reset_index(drop=True) if at == unstored else part
        part.to_parquet(folder / f"{at}.parquet")
    runner = assert_same_model(folder, frame)
    runner.write_predictions(folder, tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert written["prediction"].to_numpy() == pytest.approx(runner.predict(frame))


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("index", ["nameless", "repeating"])
def test_the_nameless_first_column_is_left_out_however_often_it_was_saved(
    frame, index, ending, tmp_path
):
    again = frame = INDEXES[index](frame)
    path = tmp_path / f"t.{ending}"
    for _ in range(3):
        again.to_csv(path) if ending == "csv" else again.to_excel(path)
        assert_same_model(path, frame)
        again = pd.read_csv(path) if ending == "csv" else pd.read_excel(path, engine="openpyxl")
        assert_same_model(again, frame)


@pytest.mark.parametrize("labels", [pd.RangeIndex(500, 260, -2), pd.Index([7, 3, 4] * 40)])
def test_predictions_keep_a_named_index(frame, labels, tmp_path, small_parts):
    frame.set_axis(labels.rename("parcel")).to_parquet(tmp_path / "t.parquet")
    found = fit(rp.Ridge(), frame).predict_table(tmp_path / "t.parquet")
    assert found["parcel"].to_list() == list(labels)


def test_the_index_has_no_place_among_columns_that_match_by_position(frame, tmp_path):
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "bare.csv", header=False, index=False)
    for trained, given in [("t.parquet", "bare.csv"), ("bare.csv", "t.parquet")]:
        runner = rp.Runner(rp.Ridge()).train(
            tmp_path / trained, target="price" if "parquet" in trained else None
        )
        assert runner.predict(tmp_path / given) == pytest.approx(runner.predict(tmp_path / trained))


def test_a_model_that_was_given_the_index_still_reads_it(frame, tmp_path):
    frame.to_parquet(tmp_path / "t.parquet")
    runner = fit(rp.Ridge(), tmp_path / "t.parquet", numeric="column 5")
    expected = runner.predict(frame.assign(**{"column 5": frame.index}))
    assert runner.predict(tmp_path / "t.parquet") == pytest.approx(expected)
    with pytest.raises(rp.RidgepoleError, match='no column "column 5"'):
        runner.predict(frame)
