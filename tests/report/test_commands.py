import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import markdown_blocks
import polars as pl
import pytest
from click.testing import CliRunner
from homes import homes

import ridgepole as rp
from ridgepole.cli import main
from ridgepole.training import testing

TRAIN = "train homes.csv --target price --model linear"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    homes().write_csv("homes.csv")


def run(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def test_both_commands_give_the_same_ratio_study():
    homes(80, seed=1).write_csv("new.csv")
    trained = json.loads(run(f"{TRAIN} --test new.csv --by district --json -o m").stdout)[
        "ratio_study"
    ]
    result = run("evaluate m new.csv --ratio-study --by district --json --plot ratios=r.svg")
    assert json.loads(result.stdout)["ratio_study"] == trained
    assert sum(group["rows"] for group in trained["groups"].values()) == trained["rows"] == 80
    assert "Prediction ÷ price" in Path("r.svg").read_text("utf-8")
    assert "ratio_study" not in json.loads(run("evaluate m new.csv --json").stdout)


def test_ratios_as_text_json_and_a_table():
    homes().with_columns(assessed=homes(noise=0)["price"] * 1.3).write_csv("roll.csv")
    line = "ratios roll.csv --value assessed --price price --by district --trim --where age>9"
    result = run(f"{line} --json -o study.csv")
    found, written = json.loads(result.stdout), pl.read_csv("study.csv")
    assert (
        found["rows"] + found["trimmed"] == (homes()["age"] > 9).sum()
        and "--where age>9" in result.stderr
    )
    assert all(
        found["intervals"][key][0] <= found[key] <= found["intervals"][key][1]
        for key in found["accepted"]
    )
    assert (
        written["group"].to_list() == [None, *found["groups"]] and written["vei"][0] == found["vei"]
    )
    text = run(line).stdout
    assert "too high" in text and f"{found['groups']['east']['median_ratio']:.3f}*" in text


def test_trim_and_class_go_with_a_models_study():
    found = json.loads(
        run(f"{TRAIN} --trim --property-class vacant-land --by price --json").stdout
    )["ratio_study"]
    assert (found["ranges"]["cod"], found["rows"] + found["trimmed"], len(found["groups"])) == (
        [10, 20],
        60,
        5,
    )


def test_explain_as_text_json_and_a_table():
    homes().with_columns(pl.col("district").replace({"east": "=1+1"})).write_csv("homes.csv")
    run(f"{TRAIN} -o m")
    rows = json.loads(
        run("explain m homes.csv --rows 2,5-6 --comparables homes.csv --json").stdout
    )["rows"]
    assert [(row["row"], len(row["comparables"])) for row in rows] == [(2, 5), (5, 5), (6, 5)]
    assert rows[0]["baseline"] + sum(rows[0]["contributions"].values()) == pytest.approx(
        rows[0]["prediction"]
    )
    assert f"Row 2: {rows[0]['prediction']:.1f}" in run("explain m homes.csv --rows 2").stdout
    assert run("explain m homes.csv -o why.csv").stdout == ""
    written = pl.read_csv("why.csv")
    assert written["area contribution"][1] == pytest.approx(rows[0]["contributions"]["area"])
    assert "'=1+1" in written["district"]


@pytest.mark.parametrize("values", ["1,0", "0 1", "0 --values 1"])
def test_sweep_values(values):
    found = json.loads(
        run(f"sweep --over degree --values {values} homes.csv --target price --json").stdout
    )
    assert [step["value"] for step in found["results"]] == [0, 1] and found["best"] == 1


@pytest.mark.parametrize(
    ("line", "code", "says"),
    [
        (f"{TRAIN} -o m --report homes.csv", 1, "also an input"),
        (f"{TRAIN} -o m --report no/page.html", 1, "does not exist"),
        (f"{TRAIN} -o m --report m", 2, "two different outputs"),
        (f"{TRAIN} -o m --plot f.jpg", 2, ".png"),
        (f"{TRAIN} -o m --plot residual=f.png", 2, 'Did you mean "residuals"'),
        (f"{TRAIN} -o m --plot loss=f.png", 2, "mlp"),
        (f"{TRAIN} -o m --by distrct", 1, 'Did you mean "district"'),
        (f"{TRAIN} -o m --ratio-study --test-size 0", 2, "leaves none"),
        (f"{TRAIN} -o m --title Roll", 2, "goes with --report"),
        ("ratios homes.csv --value price --price price", 2, "both"),
        ("ratios homes.csv --value aera --price price", 1, 'Did you mean "area"'),
        ("ratios homes.csv --value area --price price --report homes.csv", 1, "also an input"),
        ("ratios homes.csv --value area --price price --where age<0", 1, "no row that meets"),
        ("ratios homes.csv --value colour --price price", 1, "not a number"),
        ("sweep homes.csv --target price --over degree --degree 2", 2, "--values"),
        ("sweep homes.csv --target price --over degree --hidden 2", 2, "does not use --hidden"),
        ("sweep homes.csv --target price --over alpha --values a", 2, '"a"'),
        ("explain m homes.csv --rows 3-1", 2, "1,4-6"),
    ],
)
def test_mistakes_stop_before_any_work(line, code, says):
    assert says in run(line, code).stderr
    assert os.listdir() == ["homes.csv"]


def test_a_figure_or_study_that_fails_costs_nothing_else():
    assert (
        "f.png was not written"
        in run(f"{TRAIN} -o m --plot fit=f.png --plot effects=e.svg", 1).stderr
    )
    homes().with_columns(-pl.col("price")).write_csv("homes.csv")
    assert "Test RMSE" in run(f"{TRAIN} -o m2 --ratio-study", 1).stdout
    assert sorted(os.listdir()) == ["e.svg", "homes.csv", "m", "m2"]


def test_ctrl_c_after_the_fit_still_saves(monkeypatch, ctrl_c):
    score, pending = testing.score_split, [signal.SIGINT]

    def interrupted(*arguments, **keywords):
        if pending:
            signal.raise_signal(pending.pop())
        return score(*arguments, **keywords)

    monkeypatch.setattr(testing, "score_split", interrupted)
    run(f"{TRAIN} -o m", 130)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert rp.Runner.load("m").coefficients["area"] == pytest.approx(2, abs=0.05)


def test_each_help_has_an_example_in_ascii():
    for name in main.commands:
        text = run(f"{name} --help").stdout
        assert f"ridgepole {name}" in text.partition("Example")[2] and text.isascii()


def test_a_code_page_and_light_imports():
    homes().rename({"area": "面积"}).write_csv("homes.csv")
    script = f"""
import sys
from ridgepole.cli import main
main(["sweep", "--help"], standalone_mode=False)
assert not {{"numpy", "polars"}} & set(sys.modules)
main("{TRAIN.replace("linear", "ridge")} --ratio-study -o m".split(), standalone_mode=False)
main("explain m homes.csv --rows 1".split(), standalone_mode=False)
assert not {{"matplotlib", "jinja2", "numba"}} & set(sys.modules)
"""
    environment = os.environ | {"PYTHONIOENCODING": "cp1251"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"R2" in done.stdout and rb"\u9762\u79ef" in done.stdout


def test_the_guide_to_ratios_runs():
    ran = markdown_blocks.run(Path(__file__).parents[2] / "docs" / "ratios.md", Path.cwd())
    assert "Band of value" in ran[-1].stdout and "Ratios by RAD" in Path("ratios.html").read_text(
        "utf-8"
    )
