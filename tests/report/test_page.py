import html
import re
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from browser import CHROMIUM, browse
from homes import homes

import ridgepole as rp

NAMES = {"area": "面积 $a^{2$", "age": "<b>age</b> & more", "district": '"><i>', "price": "价格 <$>"}


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(source)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def runner():
    table = homes().with_columns(pl.col("district").replace({"east": "<u>$e$</u>"})).rename(NAMES)
    return rp.Runner(rp.Linear()).train(table, NAMES["price"])


@pytest.fixture(scope="module")
def report(runner):
    return runner.report(by=NAMES["district"])


def test_it_opens_with_the_answer_and_lists_the_worst_row(runner, report):
    errors, text, rows = runner.evaluate(), Page(report.html).text, runner.evidence().rows
    opening = text[text.index("Model report") : text.index("What was read")]
    for said in (f"{errors.mae:.4g}", f"{1 - errors.mae / errors.baseline['mae']:.0%} better", "60 rows"):
        assert said in opening
    worst = np.argmax(abs(rows.y - rows.predicted))
    row = homes()["price"].to_list().index(rows.y[worst]) + 1
    assert f"{row} {rows.y[worst]:.4g} {rows.predicted[worst]:.4g}" in text.partition("The worst rows")[2]
    assert re.findall("<h2>(.*?)</h2>", report.html) == [
        "What was read", "The models compared", "The fit", "Ratio study", "Which columns matter",
        "Coefficients", "The worst rows",
    ]  # fmt: skip


def test_names_stay_text_and_nothing_is_fetched(report):
    page = Page(report.html)
    assert not page.tags & {"script", "i", "u", "img", "iframe"}
    assert {*list(NAMES.values())[:3], "<u>$e$</u>", f"Actual {NAMES['price']}"} <= {t.strip() for t in page.texts}
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids)) and all(link == "data:," or link[1:] in ids for link in links)
    assert "http" not in report.html.replace("http-equiv", "")


def test_a_notebook_gets_a_frame_and_the_page_repeats(runner, report):
    framed = Page(report._repr_html_())
    assert framed.tags == {"iframe"} and dict(framed.attributes)["srcdoc"] == report.html
    assert runner.report(by=NAMES["district"]).html == report.html


def test_a_loaded_model_reports_with_or_without_rows(tmp_path):
    model, table = tmp_path / "model", tmp_path / "new.csv"
    rp.Runner(rp.Ridge()).train(homes(), "price").save(model)
    homes(50, seed=1).write_csv(table)
    loaded = rp.Runner.load(model)
    assert "holds no test rows" in loaded.report().html
    loaded.report(tmp_path / "page.html", table)
    assert "On 50 rows of new.csv" in Page((tmp_path / "page.html").read_text("utf-8")).text
    for path in (model, table):
        with pytest.raises(rp.RidgepoleError, match="also an input"):
            loaded.report(path, table)


@pytest.mark.parametrize(
    ("columns", "settings", "says"),
    [
        ({"x": [1.0, 2, 4], "y": [1.0, 3, 2]}, {"test_size": 0}, "No rows were held out"),
        ({"x": [1.5, 2, 4, 7, 3], "y": [2.0] * 5}, {}, "No gain"),
        ({"y": [1.0, -3, 2, 8, 5]}, {}, "On 1 row that"),
        ({"x": [f"2020-01-{day:02}" for day in range(1, 29)], "y": np.arange(28.0) % 5}, {}, "fitted curve"),
        ({"x": [None, 1.5, 2.5, 9] * 5, "z": [None] * 20, "y": np.arange(20) * 1e-9}, {}, "matter"),
    ],
)
def test_awkward_tables(columns, settings, says):
    text = Page(rp.Runner(rp.Linear(), **settings).train(columns, "y").report().html).text
    assert says in text and not re.search(r"\b(nan|None|inf)\b", text)


def test_a_large_table_with_thousands_of_levels_makes_a_small_page(data):
    runner = rp.Runner(rp.Ridge(alpha=1), refit=False).train(data / "tables/beijing_gbk.csv.gz", "价格(万元)")
    page = runner.report(by="小区").html
    assert len(page.encode()) < 1_000_000 and "海淀" in page


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_it_fits_a_phone_and_a_desktop(report, tmp_path):
    frames = "".join(f'<iframe width="{w}" srcdoc="{html.escape(report.html)}"></iframe>' for w in (360, 1200))
    measure = """onload = () => {
        document.body.textContent = [...document.querySelectorAll("iframe")].map(f => {
        const page = f.contentDocument, widths = [...page.querySelectorAll("svg")].map(s => s.clientWidth);
        return `[${page.documentElement.scrollWidth} ${Math.min(...widths)}]`; }).join(""); }"""
    (tmp_path / "frames.html").write_text(f"<meta charset=utf-8><script>{measure}</script>{frames}", "utf-8")
    sizes = re.findall(r"\[(\d+) (\d+)\]", browse(tmp_path / "frames.html", "--dump-dom"))
    assert [int(page) for page, _ in sizes] == [360, 1200]
    assert all(int(figure) >= 280 for _, figure in sizes)
