"""A model file gives nobody's row or target away, unless it was asked to keep rows."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import MODELS, fit, homes

import ridgepole as rp
from ridgepole.models.kernel.parameters import features_of
from ridgepole.pipeline.fingerprint import row_hashes

CURVED = pytest.mark.parametrize("model", MODELS[3:], ids=lambda model: model.name)


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(1, 3, (rows, 3))
    charges = np.sin(3 * x[:, 0]) * x[:, 1] + x[:, 2] + 0.3 * random.normal(size=rows)
    return pl.DataFrame(x, ["a", "b", "c"]).with_columns(price=charges - 2)


def rows_in_the_kernel(runner, table):
    """How many of the table's rows are among the kernel's points, and how many points it has."""
    predictor = runner.pipeline.predictor.inner
    kernel = next(
        member for member in getattr(predictor, "members", [predictor]) if hasattr(member, "duals")
    )
    batch = runner.pipeline.encoder.encode(runner.pipeline.schema.gather(table))
    own = kernel.kernel.points(features_of(kernel.transform(batch), batch.codes))
    stored = np.unique(kernel.columns.swapaxes(1, 2)[kernel.duals != 0], axis=0)
    return sum(np.isclose(stored, row, rtol=1e-5, atol=1e-6).all(axis=1).any() for row in own), len(
        stored
    )


@pytest.mark.parametrize("kind", [rp.Auto, rp.Kernel])
@pytest.mark.parametrize(("rows", "pasted"), [(300, 1), (200, 3), (3000, 1)])
def test_only_keep_rows_puts_rows_in_the_file(kind, rows, pasted, cli):
    table = people(rows)
    fit(kind(), pl.concat([table] * pasted)).save("m")
    found, points = rows_in_the_kernel(rp.Runner.load("m"), table)
    assert found == 0 and points <= rows // 3
    said = cli("inspect m --json")
    assert not said["holds_training_rows"] and said["holds"]["centres"] == points
    assert f"holds {points:,} centres" in cli("inspect m").stdout


@pytest.mark.parametrize("model", ["auto", "kernel"])
def test_keep_rows_does_and_says_so(model, cli):
    people(300).write_csv("t.csv")
    cli(f"train t.csv --target price --model {model} --keep-rows -o m")
    assert rows_in_the_kernel(rp.Runner.load("m"), people(300)) == (300, 300)
    assert "holds the features of 300 training rows" in cli("inspect m").stdout
    assert (
        "does not use --keep-rows"
        in cli("train t.csv --target price --model ridge --keep-rows", code=2).stderr
    )


def estates(effect, pasted=1):
    """60 estates of eight sales, and 100 of one sale each, which come first."""
    random = np.random.default_rng(0)
    estate = np.r_[:100, 100 + np.arange(480) % 60]
    price = 50 + effect * random.normal(size=160)[estate] + random.normal(size=580)
    table = pl.DataFrame(
        {"estate": [f"e{n}" for n in estate], "x": random.normal(size=580), "price": price}
    )
    return pl.concat([table] * pasted)


@CURVED
@pytest.mark.parametrize(("effect", "pasted", "answers"), [(5, 1, 2), (5, 3, 2), (0, 1, 1)])
def test_a_level_of_one_row_keeps_at_most_a_sign(model, effect, pasted, answers):
    table = estates(effect, pasted)
    runner = fit(model, table)
    found = len(np.unique(runner.predict(table[:100].with_columns(x=0.0))))
    assert found == (
        1 if runner.summary.members and runner.summary.members[0].weight == 1 else answers
    )
    assert any("pooled" in note and "estate (100)" in note for note in runner.summary.notes)
    assert (
        runner.summary.contents.small_levels == {}
        and runner.predict_table(table)["warning"].is_null().all()
    )


@CURVED
def test_no_array_in_the_file_follows_the_targets_of_lone_rows(model, tmp_path):
    table = estates(5)
    runner = fit(model, table)
    runner.save(tmp_path / "m")
    labels = runner.pipeline.encoder.levels[0].labels[60:]
    truth = np.array([table["price"][int(label[1:])] for label in labels])
    with zipfile.ZipFile(tmp_path / "m") as archive:
        arrays = [
            np.load(io.BytesIO(archive.read(name))).ravel() for name in archive.namelist()[1:]
        ]
    runs = np.vstack(
        [np.lib.stride_tricks.sliding_window_view(a, 100) for a in arrays if len(a) >= 100]
    ).astype(float)
    runs -= runs.mean(axis=1, keepdims=True)
    correlations = (
        runs
        @ (truth - truth.mean())
        / np.maximum(np.linalg.norm(runs, axis=1), 1e-12)
        / (10 * truth.std())
    )
    assert abs(correlations).max() < 0.85  # a sign alone has 0.8


@CURVED
def test_a_lone_rare_level_is_taken_for_the_commonest(model):
    table = homes().with_columns(
        town=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("Elm")).otherwise("town")
    )
    runner = fit(model, table.with_columns(pl.col("price") + 300 * (pl.col("town") == "Elm")))
    elm, commonest = (
        table[0].with_columns(town=pl.lit(town))
        for town in ("Elm", runner.pipeline.encoder.levels[0].labels[0])
    )
    assert runner.predict(elm) == runner.predict(commonest)


def test_inspect_names_the_levels_that_least_squares_fits_exactly(cli):
    fit(rp.Ridge(), estates(5)).save("m")
    assert cli("inspect m --json")["holds"]["small_levels"] == {"estate": 100}
    assert "can give back those rows' targets: estate (100)" in " ".join(
        cli("inspect m").stdout.split()
    )


@pytest.mark.parametrize(
    ("model", "rows"), [("auto", 60), ("kernel", 60), ("deep", 0), ("ridge", 0)]
)
def test_inspect_says_what_an_old_file_holds_even_once_saved_again(model, rows, cli):
    old = Path(__file__).parent / "saved" / "version-1" / f"{model}.ridgepole"
    rp.Runner.load(old).save("again")
    for path in (old, "again"):
        holds = cli("inspect --json", path)["holds"]
        assert (holds["rows"], holds["centres"], holds["row_hashes"]) == (rows, 0, 60)
        text = cli("inspect", path).stdout
        assert ("holds no training rows" in text) == (
            not rows
        ) and "hashes of 60 training rows" in text


def test_the_fingerprint_cannot_confirm_a_guess_at_a_target():
    table = homes(400)
    pipeline = fit(rp.Ridge(), table).pipeline
    fingerprint, ranks = pipeline.training.fingerprint, []
    for row in range(20):
        guesses = table["price"][row] + np.arange(-50, 51)
        hashes = row_hashes(
            pipeline.encoder.encode(
                pipeline.schema.gather(table[[row] * 101].cast({"rooms": pl.Float64}))
            ),
            guesses,
        )
        votes = np.array([fingerprint.agreement(hashes[[guess]])[0] for guess in range(101)])
        ranks.append((votes >= votes[50]).sum())
    assert np.median(ranks) > 20 and sum(rank == 1 for rank in ranks) <= 2


def with_a_tower(column, towers=1, pasted=1):
    """The first few houses have something that no other has, and cost 60 more."""
    tower = pl.int_range(pl.len()) < towers
    columns = {
        "0/1": tower.cast(pl.Int8),
        "number": pl.when(tower).then(35.5 + pl.int_range(pl.len())).otherwise(0),
        "only value": pl.when(tower).then(35.5),
        "only gap": pl.when(~tower).then(pl.col("rooms")),
        "in a cell": pl.when(tower).then(pl.lit("9 floors")).otherwise(pl.lit("2 floors")),
    }
    table = homes(300).with_columns(tower=columns[column], price=pl.col("price") + 60 * tower)
    return pl.concat([table] * pasted)


@CURVED
@pytest.mark.parametrize(
    ("column", "pasted"),
    [("0/1", 1), ("0/1", 3), ("number", 1), ("only value", 1), ("only gap", 1), ("in a cell", 1)],
)
def test_a_value_that_one_house_has_does_not_give_back_its_price(model, column, pasted):
    table = with_a_tower(column, pasted=pasted)
    runner = fit(model, table, screen=False)
    usual = table["tower"].median() if column == "only gap" else table["tower"][1]
    assert runner.predict(table[0]) == runner.predict(table[0].with_columns(tower=pl.lit(usual)))
    if model.name != "mlp":  # which can learn any odd row by heart, from its other columns
        assert table["price"][0] - runner.predict(table[0]) > 40


def test_a_few_houses_with_their_own_values_share_one_effect():
    table = with_a_tower("number", towers=5)
    runner = fit(rp.Auto(), table)
    predicted = runner.predict(table[[9] * 6].with_columns(tower=table["tower"][:6]))
    assert np.ptp(predicted[:5]) == 0 and predicted[0] - predicted[5] > 40
    assert any("pooled" in note and "tower" in note for note in runner.summary.notes)


@pytest.mark.parametrize(
    "model", [rp.Linear(), rp.Auto(keep_rows=True, loss="mse")], ids=["linear", "keep_rows"]
)
def test_a_model_that_fits_every_level_fits_a_lone_value_too(model):
    table = with_a_tower("0/1")
    assert fit(model, table, screen=False).predict(table[0]) == pytest.approx(
        table["price"][0], abs=15
    )


def numbers_in(path):
    """Every number of a model file, from its index and its arrays."""
    found = []
    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("model.json"), parse_float=lambda text: found.append(float(text)))
        arrays = [
            np.load(io.BytesIO(archive.read(name))).ravel() for name in archive.namelist()[1:]
        ]
    return np.concatenate([found, *arrays])


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *((model, {}) for model in MODELS[3:]),
        (rp.Auto(loss="mse"), {}),
        (rp.Deep(loss="mse"), {}),
        (rp.MLP(), {"scale": "minmax"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("pasted", [1, 3])
def test_the_file_holds_neither_the_highest_price_nor_the_lowest(model, settings, pasted, tmp_path):
    table = people(200).with_columns(price=(pl.col("price") + 12).exp())
    fit(model, pl.concat([table] * pasted), **settings).save(tmp_path / "m")
    saved = numbers_in(tmp_path / "m")
    ends = np.array([table["price"].min(), table["price"].max()])
    # A limit may lie a tenth of the range beyond an end, or one beyond its logarithm.
    for values in (ends, np.log(ends)):
        outward = np.array([-1, 1])
        for secret in (
            *values,
            *(values + 0.1 * np.ptp(values) * outward),
            *(values + outward),
            np.ptp(values),
        ):
            assert not np.isclose(saved, secret, rtol=1e-9, atol=0).any()
