import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import fit, homes, sales
from sklearn import linear_model
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info
from wine import JOBLIB_PROCESSES

import ridgepole as rp
from ridgepole import estimators
from ridgepole.arrays import evenly
from ridgepole.estimators import (
    LinearRegressor,
    PolynomialRegressor,
    RidgepoleRegressor,
    RidgeRegressor,
)
from ridgepole.features import labelled

every_estimator = pytest.mark.parametrize(
    "kind", [getattr(estimators, name) for name in estimators.__all__]
)
X = np.random.default_rng(0).normal(size=(120, 3)) * [1, 10, 100]
Y = X @ [1, 0.2, 0.03] + np.sin(2 * X[:, 0])


@every_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(), on_fail=None)
    assert len(results) > 40 and [r["check_name"] for r in results if r["status"] == "failed"] == []


@every_estimator
def test_an_estimator_is_a_runner_on_every_row(kind):
    estimator = kind(seed=3).fit(X, Y)
    runner = fit(kind._kind(), X, Y, seed=3)
    gappy = np.where(np.eye(120, 3) > 0, np.nan, X)
    assert estimator.predict(gappy) == pytest.approx(runner.predict(gappy), rel=1e-9)


@pytest.mark.parametrize("rows", [40, 1500, 9000])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (LinearRegressor, {}),
        (RidgeRegressor, {"alpha": 2.0, "intercept": False}),
        (RidgeRegressor, {"scale": "minmax"}),
        (PolynomialRegressor, {"degree": 2, "alpha": 0.5}),
    ],
)
def test_the_array_short_cut_is_the_ordinary_path(kind, options, rows, monkeypatch):
    monkeypatch.setattr(labelled, "SAMPLE_CELLS", 25_000)
    x = np.random.default_rng(rows).lognormal(size=(rows, 4))
    x[:, 2], x[1:, 3] = 1.0, 0.0  # a constant, and a column that a sample would take for one
    y = x @ [1, 2, 5, 3] + np.sin(9 * x[:, 0])
    new = np.array([[np.nan, 1, 1, 0], [1, np.nan, 3, 0], [1, 1, 1, 2], [1e308, 1, np.nan, 0]])
    quick, ordinary = (
        kind(**options).fit(table, y) for table in (x, pl.DataFrame(x, ["x1", "x2", "x3", "x4"]))
    )
    assert not quick._runner.summary.evaluation("train") and ordinary._runner.summary.evaluation(
        "train"
    )
    np.testing.assert_allclose(quick.predict(new), ordinary.predict(new), rtol=1e-7)


@every_estimator
@pytest.mark.parametrize("frame", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_frames_with_text_dates_and_gaps_in_parallel_cross_validation(kind, frame):
    table = sales(200).sample(fraction=1, shuffle=True, seed=0)
    table = table.with_columns(
        pl.when(pl.int_range(pl.len()) % 20 > 0).then(pl.col("rooms", "town"))
    )
    scores = cross_val_score(
        kind(), frame(table.drop("price")), table["price"].to_numpy(), cv=2, n_jobs=JOBLIB_PROCESSES
    )
    assert scores.min() > 0.9


def test_pipelines_and_grid_search_agree_with_scikit_learn():
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), model),
            {f"{type(model).__name__.lower()}__alpha": [0.1, 30]},
            n_jobs=JOBLIB_PROCESSES,
        ).fit(X, Y)
        for model in (RidgeRegressor(), linear_model.Ridge())
    )
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )


def test_coefficients():
    weight = np.arange(120) % 3
    for frame in (X, pl.DataFrame(X)):
        ours, theirs = (
            LinearRegressor().fit(frame, Y, weight),
            linear_model.LinearRegression().fit(X, Y, weight),
        )
        assert ours.coef_ == pytest.approx(theirs.coef_) and ours.intercept_ == pytest.approx(
            theirs.intercept_
        )
    square = PolynomialRegressor(2, alpha=0).fit(X[:, :1], 3 + X[:, 0] ** 2)
    assert dict(zip(square.terms_, square.coef_, strict=True)) == pytest.approx(
        {"x1": 0, "x1^2": 1}, abs=1e-12
    )


def _in_child(thing, queue):
    frame = pl.DataFrame(X, ["x1", "x2", "x3"])
    queue.put(
        (thing.predict(X), thing.predict(frame), RidgepoleRegressor().fit(frame, Y).predict(X))
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pickling_threads_and_forking():
    estimator, runner = RidgepoleRegressor().fit(X, Y), fit(rp.Auto(), homes(), test_size=0.2)
    expected = estimator.predict(X)
    assert (pickle.loads(pickle.dumps(estimator)).predict(X) == expected).all()
    assert (
        pickle.loads(pickle.dumps(runner))
        .predict_table(homes())
        .equals(runner.predict_table(homes()))
    )
    with ThreadPoolExecutor(4) as pool:
        assert all((found == expected).all() for found in pool.map(estimator.predict, [X] * 40))
    if sys.platform == "linux":
        context = multiprocessing.get_context("fork")
        child = context.Process(
            target=_in_child, args=(estimator, queue := context.Queue()), daemon=True
        )
        child.start()
        assert (np.array(queue.get(timeout=60)) == expected).all()


def test_the_library_is_quiet_and_leaves_global_settings_alone(capfd):
    fit(rp.Auto(), homes(30))
    threads, random = threadpool_info(), pickle.dumps(np.random.get_state())
    fit(rp.Auto(), homes(), threads=1, test_size=0.2).predict(homes(5000))
    assert (threadpool_info(), pickle.dumps(np.random.get_state())) == (threads, random)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("odd", [np.nan, np.inf, 5.0])
def test_the_array_short_cut_sees_a_value_that_its_sample_misses(odd):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(9000, 3)), random.normal(size=9000)
    x[:, 2] = 1.0 if odd == 5 else x[:, 2]
    x[np.setdiff1d(np.arange(9000), evenly(9000, 2001))[7], 2] = odd
    if odd == np.inf:
        with pytest.raises(rp.RidgepoleError, match="infinite"):
            RidgeRegressor(1.0).fit(x, y)
    else:
        expected = rp.Runner(rp.Ridge(1.0), test_size=0).train(x, y).predict(x)
        assert RidgeRegressor(1.0).fit(x, y).predict(x) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("kind", [LinearRegressor, RidgeRegressor])
def test_coef_has_an_entry_for_each_numeric_column(kind):
    random = np.random.default_rng(0)
    x = pd.DataFrame(
        {"id": np.arange(300), "noise": random.normal(size=300), "area": random.normal(size=300)}
    )
    x = x.assign(constant=1.0, zip=random.choice([98001, 98002], 300))
    y = 3 * x["area"] + 2 * (x["zip"] == 98001) + 0.01 * random.normal(size=300)
    x.loc[7, "noise"] = np.nan
    fitted = kind().fit(x, y)
    assert fitted.terms_ == list(x.columns) and fitted.coef_ == pytest.approx(
        [0, 0, 3, 0, 1], abs=0.02
    )
    assert any(name.startswith("zip=") for name in fitted.coefficients_)
    assert list(SelectFromModel(kind(), max_features=1).fit(x, y).get_feature_names_out()) == [
        "area"
    ]
    assert list(RFE(kind(), n_features_to_select=2).fit(x, y).get_feature_names_out()) == [
        "area",
        "zip",
    ]


def test_an_object_array_with_pandas_gaps():
    gappy, plain = X.astype(object), X.copy()
    gappy[3, 0], plain[3, 0] = pd.NA, np.nan
    assert RidgeRegressor().fit(gappy, Y).predict(gappy) == pytest.approx(
        RidgeRegressor().fit(plain, Y).predict(plain)
    )
    with pytest.raises(ValueError, match="NaN"):
        RidgeRegressor().fit(X, gappy[:, 0])
