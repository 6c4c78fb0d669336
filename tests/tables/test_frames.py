import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ridgepole.errors import RidgepoleError
from ridgepole.tables import open_table, read_table

COLUMNS = {
    "n": [1.5, None],
    "t": [" a ", None],
    "d": [datetime(2020, 1, 2), None],
    "b": [True, False],
}
ROWS = [(1.5, "a", date(2020, 1, 2), "true"), (None, None, None, "false")]


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype({"t": "category", "n": "float32"}),
        lambda columns: pd.DataFrame(columns).to_numpy(),
        lambda columns: pl.DataFrame(columns).to_dicts(),
        lambda columns: pl.DataFrame(columns).rows(),
    ],
)
def test_every_container_reads_alike(make):
    assert read_table(make(COLUMNS)).rows() == ROWS


def test_one_row():
    row = {name: values[0] for name, values in COLUMNS.items()}
    assert read_table(row).rows() == read_table(pd.Series(row)).rows() == ROWS[:1]


def test_array():
    source = open_table(np.array([[1.0, np.nan], [2.0, 3.0]]))
    assert (source.names, source.has_header) == (["x1", "x2"], False)
    assert source.read().partitions[0].frame().rows() == [(1.0, None), (2.0, 3.0)]


def test_forced_kinds():
    data = {"zip": [98178.0, np.nan], "b": [True, False], "d": [20141013, None], "e": [None, None]}
    table = open_table(data).read({"zip": "text", "b": "number", "d": "date", "e": "date"})
    frame = table.partitions[0].frame()
    assert frame.rows() == [("98178", 1.0, datetime(2014, 10, 13), None), (None, 0.0, None, None)]
    assert frame.dtypes == [pl.String, pl.Float64, pl.Datetime("us"), pl.Datetime("us")]


def test_other_types():
    data = {
        "id": [2**53 + 1, 10**30],
        "long": np.array([2**60, 1]),
        "money": [Decimal("1.250"), Decimal("2.125")],
        "zoned": pd.to_datetime(["2020-01-01 01:30+01:00"] * 2),
        "mixed": [1, "2.5"],
    }
    assert read_table(data).row(0) == (
        str(2**53 + 1),
        str(2**60),
        1.25,
        datetime(2020, 1, 1, 0, 30),
        1,
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": [1.0, np.inf]}, 'row 2, column "a": "inf" is infinite'),
        ({"a": [1, 2], "b": [1]}, '"b" has 1 value'),
        ({"a": []}, "no rows"),
        ([[1, 2], [3]], "Row 2"),
        ([], "empty"),
        (np.zeros(3), "reshape"),
        (np.zeros((2, 2), complex), "real"),
        (None, "not NoneType"),
    ],
)
def test_messages(data, message):
    with pytest.raises(RidgepoleError, match=message):
        read_table(data)


def test_imports_stay_light_and_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
from ridgepole.tables import read_table
read_table("boston")
assert not {"pandas", "scipy", "numba", "arro3", "xlsxwriter"} & set(sys.modules)
import pandas
assert read_table(pandas.DataFrame({"a": ["x", None], "b": [1, 2]})).rows() == [("x", 1), (None, 2)]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
