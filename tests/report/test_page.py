import html
import re
import zipfile
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from browser import CHROMIUM, browse
from homes import homes
from market import houses, times

import ridgepole as rp

NAMES = {
    "area": "面积 $a^{2$",
    "age": "<b>age</b> & more",
    "district": '"><i>',
    "price": "价格 <$>",
}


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


def test_it_opens_with_the_answer_and_lists_the_worst_row():
    runner = rp.Runner(rp.Linear()).train(homes().rename({"price": "y"}), "y")
    errors, text, rows = runner.evaluate(), Page(runner.report().html).text, runner.evidence().rows
    opening = text[text.index("Model report") : text.index("The worst rows")]
    for said in (
        f"{errors.mae:.4g}",
        f"{1 - errors.mae / errors.baseline['mae']:.0%} better",
        "60 rows",
    ):
        assert said in opening
    at = np.argmax(abs(rows.y - rows.predicted))
    row, actual, predicted = (
        homes()["price"].to_list().index(rows.y[at]) + 1,
        rows.y[at],
        rows.predicted[at],
    )
    assert (
        f"{row} {predicted - actual:+.4g} {actual:.4g} {predicted:.4g}"
        in text.partition("The worst rows")[2]
    )
    assert "Ratio study" not in text


def roll(seed=0):
    """Sales with identifiers and places. Row 8's price is a token, and row 21's a fifth of fair."""
    random = np.random.default_rng(seed)
    table = times(houses(400, seed, 0.05, lambda years: 0.05 * years), {7: 0.0, 20: 0.2})
    places = {"lat": random.uniform(47, 47.2, 400), "lon": random.uniform(8, 8.3, 400)}
    return table.with_columns(parcel=pl.Series([f"{seed}{row:05}" for row in range(400)]), **places)


@pytest.mark.parametrize("dropped", [(), ("parcel", "lat", "lon")])
def test_a_board_gets_its_parts_first(dropped, tmp_path):
    roll().write_csv(tmp_path / "roll.csv")
    runner = rp.Runner(rp.Ridge(), log_target=True, where="price > 0", drop=dropped, test_size=0)
    runner.train(tmp_path / "roll.csv", "price").save(tmp_path / "model")
    assert "21 000020 " in Page(runner.report().html).text
    page = (
        rp.Runner.load(tmp_path / "model")
        .report(None, new := roll(1), title="<i>Roll</i>", by="town")
        .html
    )
    assert re.findall("<h2>(.*?)</h2>", page)[:7] == [
        "Ratio study", "Where predictions run high or low", "The market index",
        "Ratios by town", "The worst rows",
        "What was set aside", "What was read",
    ]  # fmt: skip
    text, first = Page(page).text, new["sold"].min()
    assert text.startswith("<i>Roll</i>") and f"from {first.day} {first:%B %Y} to" in text
    assert (
        "the median error was "
        f"{rp.ratios(runner.predict_table(new), 'prediction', 'price').median_percent_error:.1f}%"
        in text
    )
    assert re.search(r"Row parcel Ratio Actual Predicted \D* 21 100020 [45]\.", text)
    assert re.search(
        r"Training 1 values that do not meet --where \(a condition on price\) "
        r"The ratio study 1 no real price.*? row 8",
        text,
    )
    with zipfile.ZipFile(tmp_path / "model") as saved:
        assert not any(
            b"000020" in saved.read(name).replace(b".000020", b"") for name in saved.namelist()
        )


def test_the_page_of_any_values(tmp_path):
    table = roll().with_columns(
        assessed=0.5 * houses(400, 0, 0.0, lambda years: 0.05 * years)["price"]
    )
    table.write_excel(tmp_path / "roll.xlsx")
    rp.ratios(
        tmp_path / "roll.xlsx",
        "assessed",
        "price",
        report=tmp_path / "page.html",
        title="A & <u>B</u>",
    )
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert page.text.startswith("A & <u>B</u>") and not page.tags & {"script", "u", "img"}
    for said in (
        "Median ratio too low",
        "Where values run",
        "sold 21 000020 2.",
        "January 2015 to",
        "row 8",
    ):
        assert said in page.text


def test_names_stay_text_and_nothing_is_fetched(report):
    page = Page(report.html)
    assert not page.tags & {"script", "i", "u", "img", "iframe"}
    assert {*list(NAMES.values())[:3], "<u>$e$</u>", f"Actual {NAMES['price']}"} <= {
        t.strip() for t in page.texts
    }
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
        (
            {"x": [f"2020-01-{day:02}" for day in range(1, 29)], "y": np.arange(28.0) % 5},
            {},
            "fitted curve",
        ),
        ({"x": [None, 1.5, 2.5, 9] * 5, "z": [None] * 20, "y": np.arange(20) * 1e-9}, {}, "matter"),
    ],
)
def test_awkward_tables(columns, settings, says):
    text = Page(rp.Runner(rp.Linear(), **settings).train(columns, "y").report().html).text
    assert says in text and not re.search(r"\b(nan|None|inf)\b", text)


def test_a_large_table_with_thousands_of_levels_makes_a_small_page(data):
    runner = rp.Runner(rp.Ridge(alpha=1), refit=False).train(
        data / "tables/beijing_gbk.csv.gz", "价格(万元)"
    )
    page = runner.report(by="小区").html
    assert len(page.encode()) < 1_000_000 and "海淀" in page


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_it_fits_a_phone_and_a_desktop(report, tmp_path):
    frames = "".join(
        f'<iframe width="{w}" srcdoc="{html.escape(report.html)}"></iframe>' for w in (360, 1200)
    )
    measure = """onload = () => {
        document.body.textContent = [...document.querySelectorAll("iframe")].map(f => {
        const page = f.contentDocument;
        const widths = [...page.querySelectorAll("svg")].map(s => s.clientWidth);
        return `[${page.documentElement.scrollWidth} ${Math.min(...widths)}]`; }).join(""); }"""
    (tmp_path / "frames.html").write_text(
        f"<meta charset=utf-8><script>{measure}</script>{frames}", "utf-8"
    )
    sizes = re.findall(r"\[(\d+) (\d+)\]", browse(tmp_path / "frames.html", "--dump-dom"))
    assert [int(page) for page, _ in sizes] == [360, 1200]
    assert all(int(figure) >= 280 for _, figure in sizes)
