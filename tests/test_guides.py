"""The guides run as written, and make the pictures that they show."""

from pathlib import Path

import markdown_blocks
import numpy as np
import polars as pl
import pytest
from homes import homes

DOCS = Path(__file__).parents[1] / "docs"


def run(name, folder):
    ran = markdown_blocks.run(DOCS / name, folder)
    for image in markdown_blocks.images(DOCS / name):
        assert image.exists() and ((folder / image.name).exists() or image.name == "report.png")
    return lambda words: next(step.stdout for step in ran if words in step.source)


def test_the_textbook_shows_what_it_says(tmp_path):
    output = run("textbook.md", tmp_path)
    assert "underfits at 0, 1; overfits at 8" in output("--values 0,1,3,8")
    assert "overfits at 0" in output("--values 0,1e-4")
    assert "fails at 5" in output("--over learning-rate")
    assert "lowest at 4, but 3 is simpler" in output("degree-errors.png")
    by_hand, library = (list(map(float, half.split())) for half in output("centred.T").split("against"))
    assert by_hand == pytest.approx(library, rel=1e-12)
    squares, median = (float(line.split()[1]) for line in output("wild =").splitlines())
    assert median < squares / 3
    commanded = output("--test-output tested.csv").split("Test RMSE ")[1].split()
    assert float(output("d_out").split()[-1]) == pytest.approx(float(commanded[0]), rel=0.1) and commanded[2] == "0.92"


def test_valuing(tmp_path):
    """On made-up sales with the columns that the guide names."""
    days = np.datetime64("2014-05-01") + np.random.default_rng(0).integers(0, 380, 200)
    homes(200).drop("district").with_columns(
        id=pl.Series(np.random.default_rng(1).permutation(200) * 7919 + 10**9),
        date=pl.Series(days),
        zipcode=pl.Series(98001 + np.arange(200) % 4),
    ).write_csv(tmp_path / "sales.csv")
    output = run("valuing.md", tmp_path)
    assert "latest by date" in output("train sales.csv") and "98004" in output("train sales.csv")
    total, prediction = output("why.baseline").splitlines()[0].split(" = ")
    assert float(total) == pytest.approx(float(prediction), rel=1e-12)


def test_constraints(tmp_path):
    assert "never falls with RM" in " ".join(run("constraints.md", tmp_path)("train boston").split())


def test_the_reference(tmp_path):
    assert "Best alpha" in run("figures.md", tmp_path)("sweep")
    assert {"boston.html", "alpha.svg", "reasons.xlsx"} <= {path.name for path in tmp_path.iterdir()}
