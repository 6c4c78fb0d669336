import re
from html import unescape
from pathlib import Path

import markdown_blocks
import numpy as np
import polars as pl
import pytest
from browser import CHROMIUM, browse
from town import town

import ridgepole as rp

ADDRESS = (
    "<b>北京市朝阳区建国门外大街一号院</b> Flat 12, The Very Long Name Mansions, "
    "1234 North-West Boulevard " * 2
)


@pytest.fixture
def explain(cli):
    table = town(400).with_columns(address=pl.format("{} <i>Oak</i> St", "parcel"))
    table.write_csv("sales.csv")
    rp.Runner(rp.Ridge(), log_target=True, drop="address").train(table, "price").save("m")
    return lambda line, *more, **how: cli(
        f"explain m sales.csv --as-of 2022-06-30 {line}", *more, **how
    )


def lines_of(table):
    """Each row of a table of the page, as its cells' last words."""
    rows = [
        re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row, re.S)
        for row in re.findall(r"<tr.*?</tr>", table, re.S)
    ]
    return {
        re.sub("<.*?>", "", row[0]): [re.sub("<.*?>", " ", cell).split() for cell in row[2:]]
        for row in rows
    }


def test_the_sheet_agrees_with_the_json_and_adds_up_as_printed(explain):
    rows = explain(
        "--rows 2,7 --comparables sales.csv --report a.html --json --title", "Smith & <Co>"
    )["rows"]
    page = Path("a.html").read_text("utf-8")
    assert not re.search(r"<script|<i>Oak|<Co>|https?:|src=", page) and "Smith & <Co>" in unescape(
        page
    )
    for row, sheet in zip(rows, page.split("<article>")[1:], strict=True):
        for said in (
            f"{row['prediction']:,.0f}",
            f"{row['upper']:,.0f}",
            "2022-06-30",
            row["verdict"],
            row["rules"],
        ):
            assert said in unescape(sheet)
        assert "<svg" in sheet and "Oak&lt;/i&gt; St</h1>" in sheet
        lines = lines_of(sheet.split('class="grid"')[1])
        names = list(lines)[
            list(lines).index("Sale price") : list(lines).index("Adjusted price") + 1
        ]
        amounts = np.array(
            [[int(cell[-1].replace(",", "")) for cell in lines[name]] for name in names]
        )
        assert amounts[:-1].sum(axis=0).tolist() == [
            round(sale["adjusted_price"]) for sale in row["comparables"]
        ]
        assert amounts[:-1].sum(axis=0).tolist() == amounts[-1].tolist() and "area" in names


def test_the_text_and_the_table_carry_the_verdict(explain):
    [row] = explain("--rows 2 --comparables sales.csv --within 2km --json")["rows"]
    text = explain("--rows 2 --comparables sales.csv --within 2km").stdout
    assert (
        row["verdict"] in text
        and f"{row['comparables'][0]['distance']:.2f} km" in text
        and "within 2 km" in text
    )
    explain("--rows 2 --comparables sales.csv --within 2km -o why.csv")
    [written] = pl.read_csv("why.csv").to_dicts()
    assert (written["supported"], written["distance unit"]) == (row["supported"], "km")
    assert written["indicated value"] == pytest.approx(row["indicated_value"])


def test_a_sheet_needs_no_comparables_and_overwrites_no_input(explain):
    assert "Wrote a.html" in explain("--rows 1 --report a.html").stderr
    assert "Prediction" in (page := Path("a.html").read_text("utf-8")) and "Comparable" not in page
    assert "also an input" in explain("--report sales.csv", code=1).stderr
    assert "goes with --comparables" in explain("--within 1mi", code=2).stderr
    assert "goes with --report" in explain("--title x", code=2).stderr
    assert "with its unit" in explain("--comparables sales.csv --within 5", code=2).stderr
    runner = rp.Runner.load("m")
    with pytest.raises(rp.RidgepoleError, match="also an input"):
        runner.explain(town(5), runner.comparables("sales.csv"), report="sales.csv")


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_fullest_sheet_prints_on_one_page(tmp_path):
    wide = np.random.default_rng(0).uniform(1, 1e5, (300, 72))
    table = town(300).hstack(
        pl.DataFrame(wide, [f"很长的中文列名用来测试页面是否溢出第{j}列" for j in range(72)])
    )
    table = table.with_columns(
        pl.col("price") * 9999, 地址=pl.format("{} {}", "parcel", pl.lit(ADDRESS))
    )
    runner, page = rp.Runner(rp.Ridge(), log_target=True).train(table, "price"), tmp_path / "a.html"
    subjects = table[:2].with_columns(pl.col("^很.*1.*$") * 9, lat=48)
    runner.explain(subjects, table, as_of="2031-01-01", report=page, title=ADDRESS)
    html = page.read_text("utf-8")
    for size in ("A4", "letter"):
        page.write_text(html.replace("@page {", f"@page {{ size: {size};"), "utf-8")
        browse(page, f"--print-to-pdf={tmp_path / 'a.pdf'}")
        assert len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "a.pdf").read_bytes())) == 2


def test_the_guide_runs(tmp_path):
    town(400).write_csv(tmp_path / "sales.csv")
    ran = markdown_blocks.run(Path(__file__).parents[2] / "docs" / "explaining.md", tmp_path)
    assert ran[-1].stdout.count(" km ") == 5
    assert {"appeal.html", "one.html", "reasons.xlsx"} <= {path.name for path in tmp_path.iterdir()}
