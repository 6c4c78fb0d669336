import io
import json
import os
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import every_model, fit, homes, sales

import ridgepole as rp
from ridgepole.analysis.summary import summary_of_file
from ridgepole.pipeline import storage
from ridgepole.report.text.contents import model_text

SAVED = Path(__file__).parent / "saved"


@every_model
def test_a_loaded_model_is_the_trained_one(model, tmp_path):
    table = sales(120).with_columns(
        pl.when(pl.int_range(pl.len()) % 7 > 0).then("area"), pl.col("price") ** 3
    )
    runner = fit(model, table, test_size=0.2, log_target=model.name == "ridge", clip_outliers=True)
    runner.save(tmp_path / "m")
    loaded = rp.Runner.load(tmp_path / "m")
    assert loaded.predict_table(sales(50, 1, 6)).equals(runner.predict_table(sales(50, 1, 6)))
    assert (loaded.model, loaded.settings, str(loaded)) == (
        runner.model,
        runner.settings,
        str(runner),
    )
    assert loaded.evaluate() == runner.evaluate()
    assert os.listdir(tmp_path) == ["m"]
    assert {Path(name).suffix for name in zipfile.ZipFile(tmp_path / "m").namelist()} == {
        ".json",
        ".npy",
    }


@every_model
@pytest.mark.parametrize("version", range(1, storage.VERSION + 1))
def test_models_saved_by_each_release_still_predict_the_same(model, version):
    """These files are never regenerated. A new format version adds a folder."""
    folder = SAVED / f"version-{version}"
    runner = rp.Runner.load(folder / f"{model.name}.ridgepole")
    expected = json.loads((folder / "expected.json").read_text("utf-8"))[model.name]
    found = runner.predict_table(folder / "rows.csv")["prediction", "lower", "upper"]
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-4)
    assert model.name in str(runner) and runner.evaluate().rows > 0


def rewritten(source, target, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(source) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    change(entries)
    with zipfile.ZipFile(target, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return target


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def in_index(old, new):
    return lambda entries: entries.update({"model.json": entries["model.json"].replace(old, new)})


class Trap:
    def __reduce__(self):
        return (os.mkdir, ("sprung",))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (in_index(b'"version": 1', b'"version": 99'), "newer ridgepole"),
        (in_index(b'"format": "ridgepole"', b'"format": "other"'), "not a ridgepole model"),
        (in_index(b'"class": "DeepEnsemble"', b'"class": "Path"'), "damaged"),
        (in_index(b'"knots": ', b'"knots": 99999'), "damaged"),
        (in_index(b'"hidden": [', b'"hidden": [4000000000, '), "damaged"),
        (lambda entries: entries.pop("arrays/3.npy"), "damaged"),
        (lambda entries: entries.update({"model.json": b"[" * 100_000}), "damaged"),
        (
            lambda entries: entries.update({"arrays/0.npy": npy(np.array([Trap()]))}),
            "not a plain array",
        ),
        (
            lambda entries: entries.update(
                {"arrays/0.npy": npy(np.zeros(3)).replace(b"(3,), }        ", b"(99999999999,)}")}
            ),
            "damaged",
        ),
        (
            lambda entries: entries.update({"arrays/0.npy": bytes(30_000_000)}),
            "unpacks to far more",
        ),
    ],
)
def test_bad_files_are_refused(change, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = rewritten(SAVED / "version-1" / "deep.ridgepole", "bad", change, zipfile.ZIP_DEFLATED)
    with pytest.raises(rp.RidgepoleError, match=message):
        rp.Runner.load(path)
    assert not os.path.exists("sprung")


@pytest.mark.parametrize("kind", ["auto", "mlp", "polynomial"])
@pytest.mark.parametrize("version", ["version-1", "version-2", "version-3"])
def test_no_array_of_the_wrong_shape_or_value_gets_past_loading_to_crash(kind, version, tmp_path):
    source, rows = (
        SAVED / version / f"{kind}.ridgepole",
        rp.read_table(SAVED / version / "rows.csv"),
    )
    refused = 0
    with zipfile.ZipFile(source) as archive:
        arrays = {name: np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()[1:]}
    for name, array in arrays.items():
        for wrong in (array[..., :-1], array + 10**6, -array - 10**6):
            path = rewritten(
                source,
                tmp_path / "bad",
                lambda entries, n=name, w=wrong: entries.update({n: npy(w)}),
            )
            try:
                with np.errstate(all="ignore"):
                    assert len(rp.Runner.load(path).predict_table(rows)) == len(rows)
            except rp.RidgepoleError:
                refused += 1
    assert refused > len(arrays) / 2


def edits(tree):
    """Each node of a JSON tree in turn, removed or replaced by a wrong value, and then restored."""
    for key in list(tree) if isinstance(tree, dict) else range(min(len(tree), 4)):
        before, value = tree.copy(), tree[key]
        for wrong in (
            "removed",
            None,
            True,
            0,
            -1,
            3,
            10**30,
            0.5,
            "x",
            "nan",
            "kernel",
            "arrays/1.npy",
            [],
            [0],
            {},
        ):
            tree[key] = wrong
            if wrong == "removed":
                del tree[key]
            yield key, wrong
            tree.clear()
            tree.update(before) if isinstance(tree, dict) else tree.extend(before)
        if isinstance(value, dict | list):
            yield from edits(value)


@pytest.mark.parametrize("kind", ["auto", "kernel", "mlp", "linear"])
@pytest.mark.parametrize("version", ["version-1", "version-2", "version-3"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_edit_to_the_index_gives_a_traceback(kind, version, cli):
    """A seeded twentieth of the edits, or with RIDGEPOLE_EVERY_EDIT set, all of them."""
    source, rows = (
        SAVED / version / f"{kind}.ridgepole",
        rp.read_table(SAVED / version / "rows.csv"),
    )
    index, random, outcomes = (
        json.loads(zipfile.ZipFile(source).read("model.json")),
        np.random.default_rng(0),
        set(),
    )
    for edit in edits(index):
        if random.random() > 0.05 and "RIDGEPOLE_EVERY_EDIT" not in os.environ:
            continue
        rewritten(source, "bad", lambda entries: entries.update({"model.json": json.dumps(index)}))
        with suppress(rp.RidgepoleError):
            model_text(summary := summary_of_file("bad")), summary.to_dict()
        try:
            runner = rp.Runner.load("bad")
            outcomes.add("used")
            assert len(runner.predict_table(rows)) == len(rows), edit
            (
                str(runner),
                runner.explain(rows[:1]),
                runner.evaluate(rows.with_columns(price=1.0)),
                runner.evaluate(),
            )
            runner.predict(rows, as_of="2020-01-01"), runner.save("again")
        except rp.RidgepoleError:
            outcomes.add("refused")
    assert outcomes == {"used", "refused"}


@every_model
def test_a_migrated_model_is_saved_whole(model, tmp_path):
    old, rows = (
        rp.Runner.load(SAVED / "version-1" / f"{model.name}.ridgepole"),
        SAVED / "version-1" / "rows.csv",
    )
    old.save(tmp_path / "m")
    new = rp.Runner.load(tmp_path / "m")
    assert (
        new.predict_table(rows).equals(old.predict_table(rows))
        and new.summary.to_dict() == old.summary.to_dict()
    )
    assert b'"class"' not in (tmp_path / "m").read_bytes()


def test_an_old_file_opens_with_a_switch_that_was_given_as_a_number(tmp_path):
    old, rows = SAVED / "version-1" / "ridge.ridgepole", SAVED / "version-1" / "rows.csv"
    edited = rewritten(old, tmp_path / "m", in_index(b'"baseline": false', b'"baseline": 0'))
    assert b'"baseline": 0' in edited.read_bytes()
    assert (rp.Runner.load(edited).predict(rows) == rp.Runner.load(old).predict(rows)).all()


def test_settings_given_as_other_types_are_saved(tmp_path):
    runner = fit(
        rp.Ridge(np.float32(2), 1),
        homes(),
        log_target=np.True_,
        refit=0,
        seed=np.int64(3),
        metrics={"kind": lambda y, p: np.nan},
    )
    runner.save(tmp_path / "m")
    assert str(rp.Runner.load(tmp_path / "m")) == str(runner)


def test_foreign_and_cut_files_are_refused(tmp_path):
    whole = (SAVED / "version-1" / "ridge.ridgepole").read_bytes()
    flipped = bytearray(whole)
    flipped[200] ^= 1
    for content in (
        b"",
        b"a,b\n1,2\n",
        pickle.dumps(Trap()),
        whole[: len(whole) // 2],
        bytes(flipped),
    ):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(rp.RidgepoleError, match="not a ridgepole model"):
            rp.Runner.load(tmp_path / "bad")
    with pytest.raises(rp.RidgepoleError, match="Cannot read the model"):
        rp.Runner.load(tmp_path / "absent")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "m").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(rp.RidgepoleError, match="No space left"):
        fit(rp.Ridge(), homes()).save(tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
