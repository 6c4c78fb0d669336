"""The guides run as written, and make the pictures that they show."""

import re
from pathlib import Path

import markdown_blocks
import numpy as np
import polars as pl
import pytest
from market import houses

DOCS = Path(__file__).parents[1] / "docs"


def run(name, folder):
    ran = markdown_blocks.run(DOCS / name, folder)
    for image in markdown_blocks.images(DOCS / name):
        assert image.exists() and (
            (folder / image.name).exists() or image.name in ("report.png", "appeal.png")
        )
    return lambda words: next(step.stdout for step in ran if words in step.source)


def test_the_textbook_shows_what_it_says(tmp_path):
    output = run("textbook.md", tmp_path)
    assert "underfits at 0, 1; overfits at 8" in output("--values 0,1,3,8")
    assert "overfits at 0" in output("--values 0,1e-4")
    assert "fails at 5" in output("--over learning-rate")
    assert "lowest at 4, but 3 is simpler" in output("degree-errors.png")
    by_hand, library = (
        list(map(float, half.split())) for half in output("centred.T").split("against")
    )
    assert by_hand == pytest.approx(library, rel=1e-12)
    squares, median = (float(line.split()[1]) for line in output("wild =").splitlines())
    assert median < squares / 3
    commanded = output("--test-output tested.csv").split("Test RMSE ")[1].split()
    assert (
        float(output("d_out").split()[-1]) == pytest.approx(float(commanded[0]), rel=0.1)
        and commanded[2] == "0.92"
    )


def test_valuing(tmp_path):
    """On made-up sales with the columns that the guide names."""
    random = np.random.default_rng(
        1
    )  # not the guide's seed, or its roll's errors would be these houses' areas
    houses(700, seed=2, noise=0.05).with_columns(
        price=pl.col("price") ** 2 / 250_000,  # spread as widely as a county's
        id=pl.Series(random.permutation(700) * 7919 + 10**9),
        date=pl.Series(np.datetime64("2014-05-01") + random.integers(0, 390, 700)),
        zipcode=pl.Series(98001 + np.arange(700) % 4),
        lat=pl.Series(random.uniform(47.5, 47.53, 700)),
        long=pl.Series(random.uniform(-122.3, -122.26, 700)),
    ).write_csv(tmp_path / "county.csv")
    output = run("valuing.md", tmp_path)
    assert all(
        flag in output("screen sales.csv")
        for flag in ("only a token", "a zero too many", "far too low")
    )
    assert "2015-05" in output("validate sales.csv") and "98004" in output("--title")
    assert "The model is clearly better than assessed" in output("--against assessed")
    assert "King County, 2015" in (tmp_path / "sales.html").read_text("utf-8")
    assert re.search("PRD.*too high", output("ratios sales.csv"))
    sums, verdict, *sales = output("why.baseline").splitlines()
    total, prediction = map(float, sums.split(" = "))
    assert (
        total == pytest.approx(prediction, rel=1e-12)
        and len(sales) == 5
        and verdict.startswith("Supported")
    )


def test_checking(tmp_path):
    assert "polynomial is clearly better than ridge" in run("checking.md", tmp_path)("rp.validate")


def test_constraints(tmp_path):
    assert "never falls with RM" in " ".join(
        run("constraints.md", tmp_path)("train boston").split()
    )


def test_the_reference(tmp_path):
    assert "Best alpha" in run("figures.md", tmp_path)("sweep")
    assert {"boston.html", "alpha.svg"} <= {path.name for path in tmp_path.iterdir()}
