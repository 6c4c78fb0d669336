"""A model file names the columns of `--where`, and keeps none of its values."""

import polars as pl
import pytest
from samples import fit, homes

import ridgepole as rp

CONDITION = "owner <> 'Quillfeather' AND parcel NOT IN (7700123)"
TABLE = homes(100).with_columns(
    owner=pl.when(pl.int_range(100) == 5).then(pl.lit("Quillfeather")).otherwise(pl.lit("Other")),
    parcel=7700100 + pl.int_range(100),
)


def test_no_value_is_saved(tmp_path):
    runner = rp.Runner(rp.Ridge(), where=CONDITION, checkpoint=tmp_path / "so-far")
    runner.train(TABLE, "price", test=TABLE).save(tmp_path / "model")
    for name in ("model", "so-far"):
        saved = (tmp_path / name).read_bytes()
        assert b"Quillfeather" not in saved
        assert b"7700123" not in saved
    summary = rp.Runner.load(tmp_path / "model").summary.to_dict()
    assert summary["settings"]["where"] == "(a condition on owner, parcel)"
    assert "Skipped 2 rows not meeting --where (a condition on owner, parcel)." in summary["notes"]


def test_a_loaded_model_answers_alike_but_needs_the_condition_to_train_again(tmp_path):
    runner = fit(rp.Ridge(), TABLE, where=CONDITION)
    runner.save(tmp_path / "model")
    loaded = rp.Runner.load(tmp_path / "model")
    assert loaded.evaluate(TABLE) == runner.evaluate(TABLE)
    assert loaded.explain(TABLE[:2], TABLE).table().equals(runner.explain(TABLE[:2], TABLE).table())
    with pytest.raises(rp.RidgepoleError, match="give the condition again"):
        loaded.train(TABLE, "price")
    again = rp.Runner.load(tmp_path / "model", where=CONDITION).train(TABLE, "price")
    assert again.coefficients == runner.coefficients
