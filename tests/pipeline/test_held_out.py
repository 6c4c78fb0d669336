"""A row that calibrates ranges or weighs a blend has not reached the fit that predicts it."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from samples import MODELS, every_model, fit, sales

import ridgepole as rp
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.columns.levels import Levels
from ridgepole.models.inputs.target_encoding import TargetEncoder


def noise(rows, seed):
    random = np.random.default_rng(seed)
    levels = [f"level {n}" for n in random.integers(0, 200, rows)]
    return pl.DataFrame(
        {"x": random.normal(size=rows), "c": levels, "price": random.normal(size=rows)}
    )


@pytest.mark.parametrize("model", MODELS[3:], ids=lambda model: model.name)
def test_pure_noise_with_many_levels_is_not_mistaken_for_signal(model):
    runners = [fit(model, noise(1000, seed)) for seed in range(16 if model.name == "mlp" else 6)]
    assert (
        0.885 <= np.mean([runner.evaluate(noise(4000, 99)).coverage for runner in runners]) <= 0.925
    )
    claims = [[member.rmse for member in runner.summary.members] for runner in runners]
    assert (np.mean(claims, axis=0) > 0.98).all()  # 1 is the floor


def test_held_out_targets_reach_no_encoded_value():
    random = np.random.default_rng(0)
    places = np.int32(np.column_stack([random.integers(0, 100, 600), random.integers(0, 4, 600)]))
    categories = tuple(
        Levels(tuple(map(str, range(n))), np.ones(n, int), own, True)
        for n, own in ((100, 70), (4, 4))
    )
    x, fold = random.normal(size=(600, 2)), np.arange(600) % 10
    batch = Batch(x, places, x[:, 0] + np.sin(places[:, 0]), None, fold, places=places)
    layout = Layout(*np.zeros((3, 2)), categories=categories)
    encoder = TargetEncoder.of(batch, x, layout, 3)
    changed = replace(encoder, batch=replace(encoder.batch, y=encoder.batch.y + 100 * (fold == 3)))
    np.testing.assert_allclose(changed.learn(fold == 3)[1], encoder.learn(fold == 3)[1], atol=1e-9)
    assert not np.allclose(changed.learn()[1], encoder.learn()[1], atol=0.1)


def streets(count, seed):
    """Groups of 12, which share most of their error and two columns that tell them apart."""
    random = np.random.default_rng(seed)
    street, own = np.repeat(np.arange(count), 12), random.normal(size=(count, 3))
    x, e = random.normal(size=(2, 12 * count))
    price = x + own[street, 0] + own[street, 2] + 0.4 * e
    return pl.DataFrame(
        {"street": street, "x": x, "a": own[street, 0], "b": own[street, 1], "price": price}
    )


@pytest.mark.parametrize(
    ("model", "seeds"), [(rp.Ridge(), 60), (rp.Kernel(), 20), (rp.Auto(), 20)], ids=str
)
def test_ranges_hold_for_new_groups(model, seeds):
    held = [
        fit(model, streets(60, s), group="street").evaluate(streets(400, 99 + s)).coverage
        for s in range(seeds)
    ]
    assert 0.885 <= np.mean(held) <= 0.925


@pytest.mark.parametrize("model", [rp.Ridge(), rp.Auto()], ids=lambda model: model.name)
def test_the_time_trial_does_not_know_levels_that_first_appear_in_the_latest_rows(model):
    """Half of the sales are on new estates, whose prices nothing foretells. Ranges must say so."""
    random = np.random.default_rng(0)
    day = np.arange(4000)
    estate = np.where(random.random(4000) < 0.5, random.integers(0, 10, 4000), 10 + day // 40)
    table = pl.DataFrame(
        {
            "sold": [date(2010, 1, 1) + timedelta(int(n)) for n in day],
            "estate": [f"e{n}" for n in estate],
            "price": 3 * random.normal(size=110)[estate] + 0.3 * random.normal(size=4000),
        }
    )
    runner, old = fit(model, table[:2400], time="sold"), estate[2400:] < 10
    assert runner.evaluate(table[2400:].filter(~old)).coverage > 0.8
    lower, upper = runner.predict_interval(table[2400:])
    assert (upper - lower)[~old].mean() > 4 * (upper - lower)[old].mean()


@every_model
def test_a_forecast_of_the_logarithm_does_not_depend_on_the_units(model):
    table = sales(300).with_columns(
        price=(pl.col("price") / 100).exp() / 10, estate=pl.format("e{}", pl.int_range(300) % 70)
    )
    future = table[:20].with_columns(pl.col("sold").dt.offset_by("7y"))
    found = [
        fit(model, table.with_columns(pl.col("price") * unit), log_target=True).predict(future)
        / unit
        for unit in (1e-3, 1.0, 1e6)
    ]
    np.testing.assert_allclose(found[1:], found[:1] * 2, rtol=1e-4)
