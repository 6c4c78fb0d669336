"""High effort: more members, under the same rules as the usual ones."""

import signal
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import fit, rmse, sales
from wine import starts_dask

import ridgepole as rp
from ridgepole.models.blend import fit as blend
from ridgepole.models.blend import members, pool
from ridgepole.models.kernel.problem import KernelProblem
from ridgepole.models.recipes import DeepRecipe, KernelRecipe
from ridgepole.report.text.summary import model_line

HIGH = rp.Auto(effort="high")


def waves(rows, seed=0, noise=0.0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 4))
    y = np.sin(4 * x[:, 0] * x[:, 1]) + abs(x[:, 2] + x[:, 3]) + noise * random.normal(size=rows)
    return pl.DataFrame({**dict(zip("abcd", x.T, strict=True)), "y": y})


def names(runner):
    return [member.model for member in runner.summary.members]


@pytest.fixture
def quick(monkeypatch):
    """Two brief candidates in place of the real ones."""
    brief = {
        "kernel, brief": KernelRecipe(directions="rotated"),
        "deep, brief": DeepRecipe(length=0.2, directions="none"),
    }
    monkeypatch.setattr(members, "CANDIDATES", brief)
    return ["ridge", "kernel", "deep", *brief]


def test_it_has_less_error_and_saves_without_rows(tmp_path):
    table, new = waves(200, noise=0.02), waves(2000, 1, noise=0.02)
    usual, high = fit(rp.Auto(), table, "y"), fit(HIGH, table, "y")
    assert high.evaluate(new).rmse < 0.9 * usual.evaluate(new).rmse
    assert high.evaluate(new).coverage > 0.87
    assert names(high) == [*names(usual), *members.CANDIDATES]
    assert "high effort" in model_line(high.summary) and "effort" not in model_line(usual.summary)
    weights = [member.weight for member in high.summary.members]
    assert min(weights) >= 0 and sum(weights) == pytest.approx(1)
    high.save(tmp_path / "m")
    loaded = rp.Runner.load(tmp_path / "m")
    assert loaded.model == HIGH and loaded.pipeline.training.details.rows_held == 0
    np.testing.assert_array_equal(loaded.predict(new[:7]), high.predict(new)[:7])


def test_more_candidates_find_nothing_in_pure_noise():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(3000, 5)), random.normal(size=3000)
    errors = fit(HIGH, x[:150], y[:150]).evaluate(x[150:], y[150:])
    assert errors.r2 > -0.04 and errors.coverage > 0.86


def test_a_straight_line_is_still_that_line(quick):
    runner = fit(HIGH, rp.generate("line", 100, noise=2, seed=3), "y")
    assert [member.weight for member in runner.summary.members] == [1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "settings", [{}, {"time": "sold", "group": "street"}], ids=["one fit", "trial and refit"]
)
def test_kernels_share_their_clusters_since_two_sets_could_give_a_row_away(
    quick, monkeypatch, settings
):
    found, solve = {}, KernelProblem.solve

    def noted(problem, kernel, arrangement, *more):
        found.setdefault(len(problem.y), {})[problem.recipe] = arrangement.labels
        return solve(problem, kernel, arrangement, *more)

    monkeypatch.setattr(KernelProblem, "solve", noted)
    monkeypatch.setattr(
        pool, "weights_by_family", lambda errors, *_: np.full(len(errors), 1 / len(errors))
    )
    fit(HIGH, sales(200).with_columns(street=pl.int_range(200) // 4), **settings)
    assert len(found) == 1 + bool(settings)
    for by_recipe in found.values():
        first, second = by_recipe.values()
        np.testing.assert_array_equal(first, second)


@starts_dask
def test_threads_and_a_cluster_give_the_same_model(quick):
    from distributed import Client, get_task_stream

    table = waves(150, noise=0.3).with_columns(kind=pl.format("k{}", pl.int_range(150) % 4))
    alone = fit(HIGH, table, "y", threads=1).predict(table)
    np.testing.assert_array_equal(fit(HIGH, table, "y", threads=8).predict(table), alone)
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with (
        Client(processes=False, n_workers=2, threads_per_worker=1, **loopback) as client,
        get_task_stream(client) as stream,
    ):
        spread = fit(HIGH, table, "y", scheduler=client).predict(table)
    assert len(stream.data) >= 22  # two kernels and twenty networks
    np.testing.assert_allclose(spread, alone, atol=1e-4)


def test_spare_time_goes_to_longer_runs_of_the_members_that_count(quick, monkeypatch):
    monkeypatch.setattr(blend, "MOST_ROUNDS", 1)
    table = waves(150, noise=0.1)
    counting = [
        member.model for member in fit(HIGH, table, "y").summary.members[1:] if member.weight
    ]
    longer = [
        name.partition(" #")[0]
        for name in names(fit(HIGH, table, "y", time_limit=1e6))
        if "#" in name
    ]
    assert counting and sorted(longer) == sorted(counting)


def test_a_candidate_does_not_start_without_the_time_that_it_needs(quick, monkeypatch):
    monkeypatch.setattr(members, "MARGIN", 1e12)
    monkeypatch.setattr(blend, "MOST_ROUNDS", 0)
    assert names(fit(HIGH, waves(60), "y", time_limit=1e6)) == quick[:3]
    assert names(fit(HIGH, waves(60), "y", time_limit=1e-6)) == ["ridge"]


def test_a_candidate_that_was_cut_short_cannot_cost_the_blend_its_held_out_rows(quick, monkeypatch):
    def cut_short(recipe, *more, whole=members.fit_deep, **shared):
        found = whole(recipe, *more, **shared)
        return replace(
            found,
            held_out=np.where(
                (found.validation.fold == 0) | (recipe.length == 1), found.held_out, np.nan
            ),
        )

    monkeypatch.setattr(members, "fit_deep", cut_short)
    assert names(fit(HIGH, waves(100, noise=0.3), "y")) == quick[:-1]


def test_ctrl_c_keeps_the_best_blend_so_far_which_the_checkpoint_holds(
    quick, monkeypatch, tmp_path, ctrl_c
):
    monkeypatch.setitem(members.CANDIDATES, "deep, endless", DeepRecipe(length=1e6))
    table, shown = waves(200, noise=0.1), []

    def interrupt(stage, done, remark):
        if stage == "Fitting more members":
            shown.append(done)
            if (
                remark == "deep, endless"
                and signal.getsignal(signal.SIGINT) is not signal.default_int_handler
            ):
                assert names(rp.Runner.load(tmp_path / "so-far")) == quick
                signal.raise_signal(signal.SIGINT)

    runner = rp.Runner(HIGH, progress=interrupt, checkpoint=tmp_path / "so-far")
    with pytest.raises(KeyboardInterrupt):
        runner.train(table, "y")
    assert shown == sorted(shown) and 0 < shown[-1] <= 1
    assert runner.evaluate(waves(500, 1)).r2 > 0.8
    assert rmse(rp.Runner.load(tmp_path / "so-far").predict(table), runner.predict(table)) == 0


def test_the_option_is_checked_and_belongs_to_auto(quick, cli):
    with pytest.raises(rp.RidgepoleError, match="normal, high"):
        rp.Auto(effort="hihg")
    waves(60, noise=0.3).write_csv("t.csv")
    assert "--model auto" in cli("train t.csv --target y --model deep --effort high", code=2).stderr
    said = cli("train t.csv --target y --test-size 0 --effort high --json")
    assert [member["model"] for member in said["members"]] == quick
