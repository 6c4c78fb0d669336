import json
import tracemalloc
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from samples import fit, homes, rmse
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PolynomialFeatures,
    StandardScaler,
)

import ridgepole as rp
from ridgepole.estimators import LinearRegressor
from ridgepole.models.least_squares import precision

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "none": FunctionTransformer}
NIST = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Filip",
    "Longley",
    *(f"Wampler{n}" for n in range(1, 6)),
]


def problem(seed, rows=80, columns=4):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)) * 10 ** random.uniform(-1, 1, columns) + random.normal(
        size=columns
    )
    return x, x @ random.normal(size=columns) + 3 + random.normal(size=rows)


def weights(runner):
    return np.array([runner.intercept, *runner.coefficients.values()])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("intercept", [True, False])
def test_linear_matches_lstsq(seed, intercept):
    x, y = problem(seed)
    expected = np.linalg.lstsq(np.column_stack([np.full(len(y), float(intercept)), x]), y)[0]
    assert weights(fit(rp.Linear(intercept), x, y)) == pytest.approx(expected, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("scale", SCALERS)
@pytest.mark.parametrize(
    ("degree", "rows", "columns"), [(1, 80, 4), (3, 80, 3), (1, 20, 60), (2, 15, 6)]
)
def test_ridge_and_polynomial_match_scikit_learn(scale, degree, rows, columns):
    x, y = problem(degree, rows, columns)
    oracle = make_pipeline(
        SCALERS[scale](), PolynomialFeatures(degree, include_bias=False), Ridge(0.7, solver="svd")
    )
    runner = fit(rp.Polynomial(degree, 0.7), x, y, scale=scale)
    new = x[:9] * 1.1
    assert runner.predict(new) == pytest.approx(oracle.fit(x, y).predict(new), rel=1e-7)
    # The named weights are that same function, in plain powers of the table's own columns.
    powers = PolynomialFeatures(degree).fit(x)
    assert powers.transform(new) @ weights(runner) == pytest.approx(runner.predict(new), rel=1e-7)
    names = powers.get_feature_names_out([f"x{j + 1}" for j in range(columns)])[1:]
    assert list(runner.coefficients) == [name.replace(" ", "*") for name in names]


def test_degree_zero_and_no_features_are_the_mean():
    table = homes()
    for runner in (fit(rp.Polynomial(0), table), fit(rp.Linear(), table[["price"]])):
        assert runner.coefficients == {}
        assert runner.predict(table) == pytest.approx(table["price"].mean())


@pytest.mark.parametrize("weighted", [False, True])
def test_inference_matches_statsmodels(weighted):
    table = homes().with_columns(w=pl.col("rooms") / 2 if weighted else 1.0)
    found = fit(rp.Linear(), table, weight="w").coefficient_table()
    towns = [table["town"] == term.removeprefix("town=") for term in found["term"][3:]]
    design = sm.add_constant(np.column_stack([table["area"], table["rooms"], *towns]))
    oracle = sm.WLS(table["price"].to_numpy(), design, table["w"].to_numpy()).fit()
    expected = [
        oracle.params,
        oracle.bse,
        oracle.HC1_se,
        oracle.tvalues,
        oracle.pvalues,
        *oracle.conf_int().T,
    ]
    np.testing.assert_allclose(found.drop("term").to_numpy().T, expected, rtol=1e-8)


@pytest.mark.parametrize("name", NIST)
def test_nist(data, cli, name):
    certified = json.loads((data / "nist" / "certified.json").read_text())[name]
    line = "train --target y --model polynomial --alpha 0 --test-size 0 --json"
    line += f" --degree {certified['degree']}"
    found = cli(
        line + " --no-intercept" * (not certified["intercept"]), data / "nist" / f"{name}.csv"
    )
    skip = int(not certified["intercept"])
    values = [found["intercept"], *found["coefficients"].values()][skip:]
    np.testing.assert_allclose(values, np.array(certified["coefficients"], float), rtol=1e-13)
    errors = [found["intercept_std_error"], *found["std_errors"].values()][skip:]
    expected = np.array(certified["std_errors"], float)
    np.testing.assert_allclose(errors, expected, rtol=1e-11, atol=0 if expected.all() else 1e-9)


def exact_solution(rows, y):
    """The normal equations, by elimination in rational arithmetic."""
    n = len(rows[0])
    full = [[*row, Fraction(value)] for row, value in zip(rows, y, strict=True)]
    system = [[sum(row[i] * row[j] for row in full) for j in range(n + 1)] for i in range(n)]
    for i in range(n):
        system[i] = [value / system[i][i] for value in system[i]]
        system = [
            r if k == i else [a - r[i] * b for a, b in zip(r, system[i], strict=True)]
            for k, r in enumerate(system)
        ]
    return [float(row[-1]) for row in system]


@pytest.mark.parametrize("seed", range(12))
def test_ill_conditioned_polynomials_match_exact_arithmetic(seed):
    random = np.random.default_rng(seed)
    degree, intercept = int(random.integers(1, 9)), seed % 3 > 0
    x = random.uniform(0, 1, 40) * 10 ** random.uniform(-2, 3) + (
        2000 * (seed % 2) if intercept else 0
    )
    y = np.cos(x / x.std()) + 0.1 * random.normal(size=40)
    expected = exact_solution(
        [[Fraction(v) ** k for k in range(1 - intercept, degree + 1)] for v in x], y
    )
    found = weights(fit(rp.Polynomial(degree, 0, intercept), {"x": x, "y": y}, "y"))[
        1 - intercept :
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("gap", [1e-3, 1e-7, 1e-10])
def test_nearly_dependent_columns_are_both_kept(gap):
    x, y = problem(1, 50, 2)
    x[:, 1] = x[:, 0] + gap * x[:, 1]
    expected = exact_solution([[Fraction(1), *map(Fraction, row)] for row in x], y)
    np.testing.assert_allclose(weights(fit(rp.Linear(), x, y)), expected, rtol=1e-12)


def test_dependent_terms_have_no_standard_error():
    table = homes().with_columns(more=pl.col("area") + 2)
    runner = fit(rp.Linear(), table)
    errors = dict(runner.coefficient_table()["term", "std_error"].rows())
    assert errors["area"] is None and errors["more"] is None
    assert errors["rooms"] == pytest.approx(
        fit(rp.Linear(), homes()).coefficient_table()["std_error"][2]
    )
    assert runner.coefficients["area"] + runner.coefficients["more"] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("offset", "degree", "identified"), [(1, 1, False), (0, 1, True), (1, 2, False), (0, 2, True)]
)
def test_an_intercept_has_a_standard_error_only_if_it_is_identified(offset, degree, identified):
    a, e = np.random.default_rng(0).uniform(size=(2, 100))
    table = fit(
        rp.Polynomial(degree, 0), {"a": a, "b": offset - a, "price": 5 + a + e}
    ).coefficient_table()
    assert table["p"].is_null().to_list() == [not identified] + [True] * (table.height - 1)
    if identified:
        oracle = sm.OLS(5 + a + e, np.vander(a, degree + 1, increasing=True)).fit()
        assert table["std_error"][0] == pytest.approx(oracle.bse[0])


def test_cross_validation_finds_the_degree_and_the_penalty():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 300)
    cubic = fit(rp.Polynomial(), {"x": x, "y": x**3 - x + 0.3 * random.normal(size=300)}, "y")
    assert cubic.summary.to_dict()["degree"] == 3
    # With N(0, 1) weights on unit columns, the best penalty is the noise's variance.
    x = random.normal(size=(300, 150))
    ridge = fit(rp.Ridge(), x, x @ random.normal(size=150) + 6 * random.normal(size=300))
    assert 15 < ridge.summary.to_dict()["alpha"] < 90


@pytest.mark.parametrize("categories", [1, 2])
def test_wide_categories_equal_ridge_on_their_indicator_columns(categories):
    random = np.random.default_rng(0)
    codes, x = random.integers(0, 600, (categories, 2400)), random.normal(size=2400)
    y = x + random.normal(size=600)[codes].sum(axis=0) + 0.3 * random.normal(size=2400)
    table = {"x": x, "y": y} | {
        f"c{j}": [f"level {c}" for c in column] for j, column in enumerate(codes)
    }
    design = np.column_stack([x, *(np.eye(600)[column] for column in codes)])
    runner = fit(rp.Ridge(2.0), table, "y", scale="none")
    assert "shrink" in runner.summary.to_dict()
    assert rmse(runner.predict(table), Ridge(2.0).fit(design, y).predict(design)) < 1e-8


def test_weights_equal_repeated_rows():
    table = homes(40).with_columns(n=pl.col("rooms") - 1)
    repeated = table[np.repeat(np.arange(40), table["n"])].drop("n")
    assert fit(rp.Ridge(3.0), table, weight="n").coefficients == pytest.approx(
        fit(rp.Ridge(3.0), repeated).coefficients
    )


def test_too_many_terms_are_refused():
    with pytest.raises(rp.RidgepoleError, match="limit of 5,000 terms"):
        fit(rp.Polynomial(9), *problem(0, 20, 30))


def test_arrays_are_not_copied():
    x, y = problem(0, 100_000, 40)
    LinearRegressor().fit(x, y)
    tracemalloc.start()
    LinearRegressor().fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 5


@pytest.mark.parametrize("crossed", [False, True])
def test_large_overlapping_categories_match_a_direct_solve(crossed):
    random = np.random.default_rng(0)
    owner, x = random.integers(0, 900, 2500), random.normal(size=2500)
    codes = [
        owner,
        owner // 3 * 2 + (owner % 3 > 0),
        random.permutation(900)[owner] % 700,
        owner % 150,
    ]
    codes += [random.integers(0, 600, 2500)] if crossed else []
    y = x + np.sin(owner) + random.normal(size=2500)
    table = {f"c{j}": [f"v{n}" for n in own] for j, own in enumerate(codes)} | {"x": x, "y": y}
    found = (
        rp.Runner(rp.Ridge(alpha=0.5), test_size=0, scale="none").train(table, "y").predict(table)
    )
    terms = np.column_stack([x, *(np.eye(900)[own] for own in codes)])
    terms -= terms.mean(axis=0)
    gram = terms @ terms.T
    np.testing.assert_allclose(
        found, y.mean() + gram @ np.linalg.solve(gram + 0.5 * np.eye(2500), y - y.mean()), atol=1e-7
    )


def test_many_rows_far_from_zero_and_of_unequal_sizes_keep_their_digits(monkeypatch):
    random = np.random.default_rng(0)
    x = (random.normal(size=(120_000, 4)) + 80) * [1e-2, 1, 1e3, 1e6]
    y = x @ [1.0, -2, 3, 0.5] + random.normal(size=len(x))
    quick = LinearRegressor().fit(x, y)
    # With no pilot fit, it is refined in double-double arithmetic, which NIST's problems check.
    monkeypatch.setattr(precision, "MANY_ROWS", np.inf)
    exact = LinearRegressor().fit(x, y)
    np.testing.assert_allclose(quick.coef_, exact.coef_, rtol=1e-9)
    assert quick.intercept_ == pytest.approx(exact.intercept_, abs=1e-6)
