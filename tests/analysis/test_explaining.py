from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from homes import homes

import ridgepole as rp
from ridgepole.analysis.interpretation.effects import importances


@dataclass(frozen=True)
class Formula:
    function: object

    def predict(self, batch, threads=1):
        return self.function(batch.numbers)


def with_formula(function, columns):
    """A Runner whose model is exactly `function`, and its table."""
    x = np.random.default_rng(0).uniform(-1, 1, (200, columns))
    table = pl.DataFrame(x, [f"c{j}" for j in range(columns)]).with_columns(y=function(x))
    runner = rp.Runner(rp.Linear(), test_size=0).train(table, "y")
    runner._pipeline = replace(runner.pipeline, predictor=Formula(function))
    return runner, table, x


def test_a_linear_model_gives_weight_times_difference():
    table = homes()
    runner = rp.Runner(rp.Linear(), test_size=0).train(table, "price")
    why, weights = runner.explain(table), runner.coefficients
    expected = weights["area"] * (table["area"] - table["area"].median())
    np.testing.assert_allclose(why.contributions["area"], expected, atol=1e-9)
    expected = [weights.get(f"district={name}", 0) for name in table["district"]]
    np.testing.assert_allclose(why.contributions["district"], expected, atol=1e-9)
    assert why.baseline == pytest.approx(
        runner.predict({k: [v] for k, v in why.typical.items()})[0]
    )


def test_few_columns_get_the_average_over_every_order():
    def function(x):
        return np.exp(x[:, 0] * x[:, 1] * x[:, 2]) + np.maximum(x[:, 3], x[:, 0])

    runner, table, x = with_formula(function, 4)
    expected = np.zeros(4)
    for order in permutations(range(4)):
        row = np.median(x, axis=0)[None]
        for j in order:
            before, row[0, j] = function(row)[0], x[0, j]
            expected[j] += (function(row)[0] - before) / 24
    np.testing.assert_allclose(runner.explain(table[:1]).contributions.row(0), expected, atol=1e-12)


def test_many_columns_split_a_pairs_effect_evenly_and_ignore_the_rest():
    runner, table, x = with_formula(lambda x: x[:, 0] * x[:, 1] + np.sin(x[:, 2]), 30)
    found, mid = runner.explain(table[:20]).contributions.to_numpy(), np.median(x, axis=0)
    np.testing.assert_allclose(
        found[:, 0], (x[:20, 0] - mid[0]) * (x[:20, 1] + mid[1]) / 2, atol=1e-12
    )
    assert not found[:, 3:].any()


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (rp.Ridge(), {}),
        (rp.Ridge(), {"log_target": True}),
        (rp.MLP(epochs=5), {}),
        (rp.Kernel(), {}),
    ],
)
def test_contributions_add_up_whatever_the_batch(model, settings, tmp_path):
    days = np.random.default_rng(1).integers(0, 1500, 150).tolist()
    table = homes(150).with_columns(
        sold=pl.Series([datetime(2020, 1, 1) + timedelta(day) for day in days]),
        age=pl.when(pl.col("age") > 10).then("age"),
    )
    runner = rp.Runner(model, test_size=0, **settings).train(table, "price")
    rows = table[:12].with_columns(pl.col("district").replace({"east": "new"}))
    why = runner.explain(rows)
    assert set(why.contributions.columns) == set(table.columns) - {"price"}
    np.testing.assert_allclose(
        why.baseline + why.contributions.sum_horizontal(), runner.predict(rows), 1e-12
    )
    runner.save(tmp_path / "model")
    alone = rp.Runner.load(tmp_path / "model").explain(rows, only=[7])
    assert alone.contributions.row(0) == why.contributions.row(6)


def test_equal_predictions_on_opposite_slopes_are_not_alike():
    runner, table, _ = with_formula(lambda x: x[:, 0] ** 2, 1)
    assert all(
        sale.values["c0"] > 0 for sale in runner.explain({"c0": [0.7]}, table).comparables[0]
    )


def test_comparables_have_prices_and_keep_their_other_cells():
    runner = rp.Runner(rp.Linear()).train(homes(), "price")
    sales = homes(4, seed=1).with_columns(
        price=pl.Series([300.0, None, 310, 290]), lot=pl.Series(list("abcd"))
    )
    why = runner.explain(homes(2).with_columns(baseline=1), sales)
    assert sorted((sale.row, sale.others["lot"]) for sale in why.comparables[0]) == [
        (1, "a"),
        (3, "c"),
        (4, "d"),
    ]
    assert {"baseline (input)", "area contribution", "comparable 3 price"} < set(
        why.table().columns
    )
    with pytest.raises(rp.RidgepoleError, match="no row 9"):
        runner.explain(sales, only=[9])


def test_importance_is_the_mean_move_and_an_effect_follows_the_truth():
    runner, table, _ = with_formula(lambda x: 3 * x[:, 1] + x[:, 0] ** 2, 3)
    moves = importances(runner.pipeline, runner.pipeline.schema.gather(table))
    assert list(moves) == ["c1", "c0", "c2"] and moves["c2"] == 0
    assert moves["c1"] == pytest.approx(3 * 2 / 3, rel=0.15)  # E|U − V| is a third of the width
    _, curve = runner.evidence(table).effects(5)
    assert np.ptp(curve.predicted - curve.values**2) < 1e-12
