"""The README and the reference pages run, and say what the code does."""

import re
import runpy
from dataclasses import fields
from pathlib import Path

import markdown_blocks
import pytest

import ridgepole as rp
from ridgepole import estimators
from ridgepole.settings import MODELS, Settings

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_the_readme_runs(tmp_path):
    ran = markdown_blocks.run(ROOT / "README.md", tmp_path)
    assert any("Guessing the mean" in step.stdout for step in ran)
    assert (
        "prediction,lower,upper" in (tmp_path / "valued.csv").read_text()
        and (tmp_path / "boston.html").exists()
    )


def test_the_python_reference_runs_and_names_everything(tmp_path):
    assert "degree" in markdown_blocks.run(DOCS / "api.md", tmp_path)[-1].stdout
    text = (DOCS / "api.md").read_text("utf-8")
    names = [f"rp.{name}" for name in rp.__all__] + [f"`{name}" for name in estimators.__all__]
    names += [f"`{name}" for name in dir(rp.Runner) if not name.startswith("_")]
    names += [
        f"`{item.name}={item.default!r}`"
        for kind in (Settings, *MODELS.values())
        for item in fields(kind)
    ]
    assert [name for name in names if name not in text] == []


def test_the_command_reference_is_current():
    assert runpy.run_path(str(DOCS / "commands.py"))["page"]() == (DOCS / "commands.md").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
