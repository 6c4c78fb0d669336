"""Ways in which a table, a model or a column could be lost."""

import subprocess
import sys
from pathlib import Path

import numba
import pytest
from samples import fit, homes, sales

import ridgepole as rp


def test_an_input_named_from_home_is_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if sys.platform == "win32" else "HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    homes().write_csv("mine.csv")
    runner = fit(rp.Ridge(), "~/mine.csv")
    for write in (
        runner.save,
        runner.report,
        lambda path: fit(rp.Ridge(), homes()).write_predictions("~/mine.csv", path),
    ):
        for path in ("mine.csv", "~/mine.csv"):
            with pytest.raises(rp.RidgepoleError, match="also an input"):
                write(path)
    runner.save("~/m")
    assert rp.Runner.load("~/m").trained and rp.read_table("mine.csv").equals(homes())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no /dev/fd")
@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1"])
def test_writing_to_standard_output_by_name_appends(cli, path):
    homes(20).write_csv("t.csv")
    cli("train t.csv --target price --model ridge -o m")
    Path("all.csv").write_text("earlier\n")
    with open("all.csv", "a") as stream:
        subprocess.run(
            [sys.executable, "-m", "ridgepole", "predict", "m", "t.csv", "-o", path],
            stdout=stream,
            check=True,
        )
    lines = Path("all.csv").read_text().splitlines()
    assert lines[0] == "earlier" and len(lines) == 22


def test_a_failure_in_writing_the_test_rows_keeps_the_model(cli):
    homes().with_columns(note=rp.read_table({"note": ["x" * 40_000] * 150})["note"]).write_csv(
        "t.csv"
    )
    found = cli(
        "train t.csv --target price --model ridge --drop note --test-output t.xlsx -o m", code=1
    )
    assert "characters in a cell" in found.stderr and not Path("t.xlsx").exists()
    assert rp.Runner.load("m").summary.to_dict()["refitted"]


def test_as_of_replaces_only_a_date_of_sale():
    table = sales().rename({"sold": "built"})
    with pytest.raises(rp.RidgepoleError, match=r'replace "built".*time='):
        fit(rp.Ridge(), table).predict(table, as_of="2020-01-01")
    expected = fit(rp.Ridge(), sales()).predict(sales(), as_of="2020-01-01")
    assert fit(rp.Ridge(), table).predict(table.drop("built"), as_of="2020-01-01") == pytest.approx(
        expected
    )
    assert fit(rp.Ridge(), table, time="built").predict(table, as_of="2020-01-01") == pytest.approx(
        expected, rel=0.01
    )


def test_other_code_can_still_compile_a_function_with_no_module():
    fit(rp.Kernel(), homes(20))
    made = {}
    exec("def double(x): return 2 * x", made)
    assert made["double"].__module__ is None and numba.njit(made["double"])(2) == 4
