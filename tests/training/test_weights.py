"""Weights of one change nothing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import fit, homes, sales

import ridgepole as rp
from ridgepole.estimators import LinearRegressor

RANDOM = np.random.default_rng(0)
CODE = RANDOM.integers(0, 4, 80)
AREA = RANDOM.normal(size=80)
Y = AREA + np.array([0, 9, -7, 3])[CODE] + 0.1 * RANDOM.normal(size=80)
TABLES = {
    "integer category": pd.DataFrame({"area": AREA, "kind": pd.Categorical(CODE)}),
    "numbered columns": pd.DataFrame({0: AREA, 1: pd.Categorical(CODE)}),
    "a column named as the weights": pd.DataFrame({"area": AREA, "sample_weight": CODE}),
    "a lone counter": pl.DataFrame({"index": np.arange(80)}),
    "dates and text": sales(80).drop("price"),
    "array": np.c_[AREA, CODE],
    "array with gaps": np.c_[np.where(CODE == 1, np.nan, AREA), CODE],
    "array with text": np.array([AREA, np.array(list("abcd"))[CODE]], object).T,
}


@pytest.mark.parametrize("kind", TABLES)
def test_sample_weights_of_one(kind):
    X = TABLES[kind]
    plain = LinearRegressor().fit(X, Y)
    weighted = LinearRegressor().fit(X, Y, sample_weight=np.ones(80))
    assert weighted.terms_ == plain.terms_
    assert weighted.predict(X) == pytest.approx(plain.predict(X))


def test_sample_weights_count_as_repeated_rows():
    X = TABLES["integer category"]
    weights = np.arange(80) % 3
    rows = np.repeat(np.arange(80), weights)
    weighted = LinearRegressor().fit(X, Y, sample_weight=weights)
    assert weighted.predict(X) == pytest.approx(
        LinearRegressor().fit(X.iloc[rows], Y[rows]).predict(X)
    )


def test_two_kinds_of_weight_are_refused():
    with pytest.raises(rp.RidgepoleError, match="not both"):
        LinearRegressor(weight="area").fit(TABLES["integer category"], Y, sample_weight=np.ones(80))


@pytest.mark.parametrize(
    "model",
    [
        rp.Linear(),
        rp.Ridge(),
        rp.Polynomial(),
        rp.MLP(epochs=20),
        rp.Kernel(),
        rp.Deep(),
        rp.Auto(),
    ],
    ids=lambda model: model.name,
)
def test_a_column_of_ones(model):
    table = sales(120)
    plain = fit(model, table)
    weighted = fit(model, table.with_columns(w=1), weight="w")
    assert np.array(weighted.predict_interval(table)) == pytest.approx(
        np.array(plain.predict_interval(table))
    )
    assert weighted.predict(table) == pytest.approx(plain.predict(table))


def test_a_column_of_weights_does_not_change_the_roles():
    table = homes(50).select(index=pl.int_range(50), price="price")
    weighted = fit(rp.Linear(), table.with_columns(w=1), weight="w")
    assert weighted.coefficients == pytest.approx(fit(rp.Linear(), table).coefficients)
