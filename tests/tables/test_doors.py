"""Frames, Arrow streams, Parquet files and folders give one answer."""

from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pytest
from samples import fit, homes

import ridgepole as rp


class Stream:
    """Offers nothing but Arrow's C stream."""

    def __init__(self, frame):
        self.table = pyarrow.Table.from_pandas(frame)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


@pytest.fixture(params=["pandas", "arrow", "stream", "dask", "parquet"])
def door(request, tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "")  # so that it is put back
    monkeypatch.delenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR")

    def through(frame):
        if request.param == "dask":
            with pytest.importorskip("dask").config.set({"dataframe.convert-string": False}):
                return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)
        if request.param == "parquet":
            frame.to_parquet(tmp_path / "t.parquet")
            return tmp_path / "t.parquet"
        return {"pandas": pd.DataFrame, "arrow": pyarrow.Table.from_pandas, "stream": Stream}[
            request.param
        ](frame)

    return through


def test_columns_match_by_name(door):
    runner, rows = fit(rp.Ridge(), homes()), homes(30).to_pandas()
    assert runner.predict(door(rows[["town", "rooms", "area"]])) == pytest.approx(
        runner.predict(rows)
    )
    assert fit(rp.Ridge(), door(homes().to_pandas())).coefficients == pytest.approx(
        runner.coefficients
    )


def test_an_estimator_takes_each(door):
    estimators, frame = pytest.importorskip("ridgepole.estimators"), homes().to_pandas()
    x, y = frame.drop(columns="price"), frame["price"]
    if not isinstance(given := door(x), Path):
        fitted = estimators.RidgeRegressor().fit(given, y)
        assert list(fitted.feature_names_in_) == list(x.columns)
        assert fitted.predict(door(x[["town", "rooms", "area"]])) == pytest.approx(
            fit(rp.Ridge(), frame).predict(x)
        )


def test_types_read_alike(door):
    frame = pd.DataFrame(
        {
            "digits": pd.Categorical(["1", "2"]),
            "whole": pd.Categorical([10, 20]),
            "listed": [timedelta(1), timedelta(seconds=1.5)],
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            "quarter": pd.period_range("2020-01", periods=2, freq="Q"),
            "band": pd.interval_range(0, 2),
            "zoned": pd.to_datetime(["2020-01-01 05:30+05:30"] * 2),
            "money": [Decimal("1.250"), Decimal("2.125")],
            "comma": ["1,5", "2,5"],
        }
    )
    first = ["1", "10", "86400.0", "2020-01-01", "2020Q1", "(0, 1]", "2020-01-01", "1.25", "1.5"]
    found = rp.read_table(door(frame))
    assert list(map(str, found.row(0))) == first and found.dtypes[:2] == [pl.String] * 2


def test_a_column_that_cannot_be_read_matters_only_if_it_is_used(door):
    frame = (
        homes()
        .to_pandas()
        .assign(wide=Decimal("1" * 50), week=pd.period_range("2020", periods=150, freq="W"))
    )
    runner = fit(rp.Ridge(), door(frame), drop=["wide", "week"])
    found = runner.predict_table(door(frame))
    assert found["prediction"].to_list() == pytest.approx(
        fit(rp.Ridge(), homes()).predict(homes()).tolist()
    )
    assert found["wide"][0] in ("1" * 50, None)


def test_a_zoned_time_passes_through_as_the_same_moment(door):
    frame = homes(20).to_pandas().assign(seen=pd.Timestamp("2020-01-01 05:30+05:30"))
    assert fit(rp.Ridge(), homes()).predict_table(door(frame))["seen"][0] == frame["seen"][0]


def test_a_used_column_that_cannot_be_read_is_named(tmp_path):
    homes().to_pandas().assign(wide=Decimal("1" * 50)).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(rp.RidgepoleError, match=r"column .wide.:.*drop='wide'"):
        fit(rp.Ridge(), tmp_path / "t.parquet")


def test_a_date_out_of_range_is_named(door, tmp_path):
    frame = (
        homes(3)
        .to_pandas()
        .assign(sold=np.array(["2020-01-01", "12000-01-01", "2021-01-01"], "M8[s]"))
    )
    with pytest.raises(rp.RidgepoleError, match=r'row 2, column "sold": "12000-01-01" is outside'):
        rp.read_table(door(frame))
    assert (
        len(fit(rp.Ridge(), homes()).predict(pl.from_pandas(frame.astype({"sold": "M8[us]"})))) == 3
    )
    for ending in ("csv", "xlsx", "parquet"):
        fit(rp.Ridge(), homes()).write_predictions(door(frame), tmp_path / f"out.{ending}")
    assert "12000-01-01" in (tmp_path / "out.csv").read_text()


def test_hive_folders_give_their_columns(tmp_path):
    frame = homes().with_columns(pl.col("town").replace({"Ash": "Old/Ash ü", "Birch": None}))
    frame.to_pandas().to_parquet(tmp_path / "t", partition_cols=["town", "rooms"])
    assert (
        rp.read_table(tmp_path / "t")
        .select(frame.columns)
        .sort("price")
        .equals(frame.sort("price"))
    )
    with pytest.raises(rp.RidgepoleError, match="inside the input folder"):
        fit(rp.Ridge(), frame).write_predictions(
            tmp_path / "t", tmp_path / "t" / "town=Cedar" / "out.csv"
        )


def test_a_delta_table_is_not_read_as_parts(tmp_path):
    homes().to_pandas().to_parquet(tmp_path, partition_cols=["town"])
    (tmp_path / "_delta_log").mkdir()
    for folder in (tmp_path, tmp_path / "town=Ash"):
        with pytest.raises(rp.RidgepoleError, match="Delta Lake"):
            rp.read_table(folder)
