"""The command line, used as a person would."""

import io
import os
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from samples import homes, sales

import ridgepole as rp

TRAIN = "train homes.csv --target price --model ridge"
COMMAND = [sys.executable, "-m", "ridgepole"]


@pytest.fixture(autouse=True)
def table(cli):
    homes().write_csv("homes.csv")


def read(result):
    return pl.read_csv(io.BytesIO(result.stdout_bytes))


def test_demo_writes_nothing_and_shows_the_members(cli):
    text = cli("demo").stdout
    assert all(
        word in text
        for word in ("linear", "mlp", "kernel", "deep", "share", "Harrison", "true value")
    )
    assert os.listdir() == ["homes.csv"]


@pytest.mark.parametrize(
    ("name", "target"), [("housing.csv", ""), ("boston_house_prices.csv", "--target medv")]
)
def test_the_boston_files_train_save_reload_and_predict(data, cli, name, target):
    path = data / "boston" / name
    found = cli(f"train {target} -o m --json", path)
    assert (found["model"], found["rows"]) == ("auto", {"train": 404, "test": 102}) and found[
        "test"
    ]["r2"] > 0.8
    predicted = read(cli("predict m", path))
    assert predicted.columns[-4:] == ["prediction", "lower", "upper", "warning"]
    assert (predicted["prediction"] == rp.Runner.load("m").predict(path)).all()
    assert "trained on this table" in cli("evaluate m", path).stderr


def test_json_matches_the_library(cli):
    found = cli("train homes.csv --target price --model linear --seed 2 -o m --json")
    runner = rp.Runner(rp.Linear(), seed=2).train("homes.csv", "price")
    assert (found["intercept"], found["coefficients"]) == (runner.intercept, runner.coefficients)
    assert found["std_errors"].keys() == found["coefficients"].keys()
    assert (
        found["test"]["rmse"] == runner.evaluate().rmse
        and {"mse", "mae", "r2"} <= found["train"].keys()
    )
    assert cli("evaluate m homes.csv --json")["coverage"] == runner.evaluate("homes.csv").coverage
    assert cli("predict m homes.csv --json")["prediction"] == runner.predict("homes.csv").tolist()
    plain = cli(TRAIN + " --test-size 0 --no-intercept --json")
    assert (plain["test"], plain["intercept"], "std_errors" in plain) == (None, 0, False)


def test_the_summary_fits_one_screen(cli):
    pl.DataFrame(np.random.default_rng(0).normal(size=(300, 90))).write_csv("wide.csv")
    lines = cli("train wide.csv --target column_0 --model linear").stdout.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 100
    assert any(line.startswith("Guessing the mean") for line in lines)


def test_test_output_holds_the_rows_behind_the_reported_error(cli):
    found = cli(TRAIN + " --test-output held.csv --json")
    held = pl.read_csv("held.csv")
    assert held.height == found["rows"]["test"] == held.join(homes(), on=homes().columns).height
    assert ((held["prediction"] - held["price"]) ** 2).mean() == pytest.approx(found["test"]["mse"])


def test_predict_keeps_every_row_and_its_text(cli):
    cli(TRAIN + " -o m")
    rows = "zip,area,rooms,town,prediction\n02134,80.50,2,Ash,old\n00501,,3,=1+1,x\n"
    found = pl.read_csv(cli("predict m -", input=rows).stdout_bytes, infer_schema=False)
    assert found[:, :5].rows() == [
        ("02134", "80.50", "2", "Ash", "old"),
        ("00501", None, "3", "'=1+1", "x"),
    ]
    assert found.columns[4:6] == ["prediction (input)", "prediction"]
    assert found["warning"][0] is None and "area is missing" in found["warning"][1]


def test_a_file_without_a_header_is_matched_by_position(cli):
    homes().drop("town").write_csv("bare.csv", include_header=False)
    homes().drop("town", "price").write_csv("new.csv", include_header=False)
    cli("train bare.csv --model linear -o m")
    assert read(cli("predict m new.csv"))["prediction"].equals(
        read(cli("predict m bare.csv"))["prediction"]
    )
    assert "by position" in cli("predict m homes.csv", code=1).stderr


def test_as_of_and_inspect(cli):
    sales().write_csv("sales.csv")
    cli("train sales.csv --target price --model kernel --time sold -o m")
    early, late = (
        read(cli(f"predict m homes.csv --as-of {year}-06-01"))["prediction"]
        for year in (2016, 2018)
    )
    assert (late - early).mean() == pytest.approx(40, abs=6)
    assert "holds no training rows" in " ".join(cli("inspect m").stdout.split())
    columns = {column["name"]: column for column in cli("inspect sales.csv --json")["columns"]}
    assert (columns["sold"]["kind"], columns["town"]["levels"], columns["rooms"]["high"]) == (
        "date",
        3,
        5,
    )


def test_generate(cli):
    points = read(cli("generate line --rows 4000 --seed 1"))
    assert np.polyfit(points["x"], points["y"], 1) == pytest.approx([1.2, 0.5], abs=0.1)
    assert (points["y"] - 1.2 * points["x"]).std() == pytest.approx(2, rel=0.05)
    assert cli("generate line --rows 4000 --seed 1 --json")["y"] == points["y"].to_list()
    points = read(cli("generate sine --noise 0 --outliers 0.1"))
    assert sorted((points["y"] / np.sin(2 * np.pi * points["x"])).round(6)) == [1] * 90 + [5] * 10


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("train homes.csv", 2, "area, rooms, price"),
        ("train homes.csv --target prise", 1, 'Did you mean "price"'),
        ("train homes.csv --targte price", 2, "--target"),
        ("trian", 2, "train"),
        ("train home.csv --target price", 1, "homes.csv"),
        (TRAIN + " --hidden 20", 2, "--model mlp"),
        (TRAIN + " --degree 3", 2, "--model polynomial"),
        ("train homes.csv --target price --alpha 1", 2, "auto model does not use --alpha"),
        (TRAIN + " --alpha -1", 2, "0 or more"),
        (TRAIN + " --test-size 1", 2, "share"),
        (TRAIN + " -o homes.csv", 1, "also an input"),
        (TRAIN + " -o nowhere/m", 1, "does not exist"),
        (TRAIN + " -o m --test-output m", 2, "two different outputs"),
        ("predict homes.csv homes.csv", 1, "not a ridgepole model"),
        ("evaluate absent homes.csv", 1, "Cannot read the model"),
    ],
)
def test_mistakes_get_a_message_and_change_no_file(cli, line, code, message):
    result = cli(line, code=code)
    assert message in result.stderr and not result.stdout
    assert os.listdir() == ["homes.csv"] and pl.read_csv("homes.csv").equals(homes())


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("--help", "numpy"),
        ("train --help", "numpy"),
        ("inspect m", "numba"),
        ("predict m homes.csv", "numba"),
        (TRAIN, "scipy"),
    ],
)
def test_light_commands_load_little(cli, line, absent):
    cli(TRAIN + " -o m")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split()],
        capture_output=True,
        check=True,
    )
    loaded = {entry.split()[-1] for entry in done.stderr.decode().splitlines()}
    assert "click" in loaded and not loaded & {absent, "matplotlib", "sklearn", "pandas"}


def test_a_closed_pipe_is_quiet():
    with subprocess.Popen(
        [*COMMAND, "generate", "line", "--rows", "200000"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as child:
        assert child.stdout.readline() == b"x,y\n"
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_saves_the_best_model_so_far(ctrl_c):
    line = (
        "train homes.csv --target price --model mlp --epochs 999999999 --patience 0 "
        "--checkpoint so-far -o m"
    )
    with subprocess.Popen(
        [*COMMAND, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        while not os.path.exists("so-far") and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        out, errors = child.communicate()
    assert child.returncode == 130 and "interrupted" in out and "Traceback" not in errors
    assert rp.Runner.load("m").evaluate("homes.csv").r2 > 0.9


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="elsewhere a hidden draft stays behind")
def test_a_kill_while_writing_leaves_nothing():
    script = "import os; from ridgepole.files import atomic_write\n"
    script += "with atomic_write('out') as s: s.write(bytes(10**6)); os._exit(9)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert os.listdir() == ["homes.csv"]
