"""The page, in a real browser."""

import re
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from browser import CHROMIUM, FLAGS
from samples import fit, homes, sales
from town import town

import ridgepole as rp

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium"),
    pytest.mark.xdist_group("what-if"),
]


@pytest.fixture(scope="module")
def opened():
    """Opens a page. Any error in it, and any request to another place, fails the test."""
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())

        @contextmanager
        def open_page(url, width=1280):
            with browser.new_context(viewport={"width": width, "height": 800}) as context:
                page, faults = context.new_page(), []
                page.on("pageerror", lambda error: faults.append(error))
                page.on(
                    "console",
                    lambda said: "Failed to load resource" in said.text or faults.append(said.text),
                )
                page.on(
                    "request",
                    lambda sent: sent.url.startswith((url, "blob:")) or faults.append(sent.url),
                )
                page.goto(url)
                yield page
                assert not faults

        yield open_page
        browser.close()


@pytest.fixture(scope="module")
def client(serving, runner):
    with serving(runner) as client:
        yield client


def field(page, name):
    return page.locator("#fields").get_by_label(name, exact=True)


def fill(page, house):
    field(page, "area").fill(str(house["area"]))
    field(page, "rooms").fill(str(house["rooms"]))
    field(page, "town").select_option(house["town"])
    field(page, "Valuation date").fill(house["sold"])


def shows(page, runner, row):
    price = runner.predict(row)[0]
    expect(page.locator("#price")).to_have_text(f"{price:,.{1 if price < 1000 else 0}f}")


SOLD = pl.col("sold").dt
CLOCKS = {  # the columns, what they hold on 20 August 2017, and the last period of training
    "quarters": ({"y": SOLD.year(), "q": SOLD.quarter()}, {"y": 2017, "q": 3}, "2018 Q4"),
    "day first": (
        {"day": SOLD.day(), "month": SOLD.month(), "year": SOLD.year()},
        {"day": 20, "month": 8, "year": 2017},
        "2018-12-",
    ),
    "Taiwan's": ({"t": SOLD.strftime("%Y%m%d").cast(int) - 19_110_000}, {"t": 1060820}, "2018-12-"),
}


@pytest.mark.parametrize(("columns", "cells", "last"), CLOCKS.values(), ids=CLOCKS)
def test_one_date_field_stands_for_any_clock(opened, serving, house, columns, cells, last):
    runner = fit(rp.Ridge(), sales().with_columns(**columns).drop("sold"), time=list(columns))
    with serving(runner) as client, opened(client.url) as page:
        expect(page.locator(".field label")).to_have_text(
            ["Valuation date", "area", "town", "rooms"]
        )
        expect(page.locator("#fields")).to_contain_text(f"Trained up to {last}")
        fill(page, house | {"sold": "2017-08-20"})
        shows(page, runner, house | cells)
        page.locator("#along").select_option("Valuation date")
        expect(page.locator("#curve .path")).to_be_visible()
        expect(page.locator("#reasons table")).to_be_visible()


def test_one_cell_of_coordinates_starts_at_a_typical_point(opened, serving):
    random = np.random.default_rng(0)
    north = random.uniform(41.7, 41.9, 400)
    east = random.uniform(-87.9, -87.7, 400)
    points = [f"POINT ({x:.5f} {y:.5f})" for x, y in zip(east, north, strict=True)]
    table = homes(400).with_columns(pl.col("price") + 9000 * (north - 41.7), at=pl.Series(points))
    runner = fit(rp.Ridge(), table)
    with serving(runner) as client, opened(client.url) as page:
        expect(page.locator(".field label").first).to_have_text("at")  # it matters most
        expect(field(page, "at")).to_have_value(re.compile(r"^-87\.[78]\d*, 41\.[78]\d*$"))
        row = {"area": 80, "rooms": 2, "at": "POINT (-87.75 41.88)"}
        for name, value in row.items():
            field(page, name).fill(str(value))
        field(page, "town").select_option("Ash")
        shows(page, runner, row | {"town": "Ash"})
        expect(page.locator("#warning")).to_be_hidden()


def test_typing_shows_the_librarys_price_reasons_and_curve(opened, client, runner, house):
    with opened(client.url) as page:
        expect(page.locator(".field label")).to_have_text(
            ["Valuation date", "area", "town", "rooms"]
        )
        shows(page, runner, runner.explain(house).typical | {"sold": sales()["sold"].max()})
        fill(page, house)
        shows(page, runner, house)
        (lower,), (upper,) = runner.predict_interval(house)
        expect(page.locator("#range")).to_have_text(f"{lower:.1f} to {upper:.1f}")
        share = runner.explain(house).contributions["town"][0]
        expect(page.locator("#reasons tr", has_text="town")).to_contain_text(f"{share:+.1f}")
        expect(page.locator("#curve .readout")).to_have_text(
            f"{runner.predict(house)[0]:.1f} at 120.5"
        )

        page.click("#pin")
        field(page, "area").fill("1,200")
        gap = runner.predict(house | {"area": 1200})[0] - runner.predict(house)[0]
        expect(page.locator("#difference")).to_have_text(f"{gap:+,.0f}")
        expect(page.locator("#warning")).to_contain_text("area is far outside")
        expect(page.get_by_text("Read as 1200")).to_be_visible()

        field(page, "area").fill("about 80")
        expect(page.locator("#warning")).to_contain_text('"about 80" is not a number')
        expect(field(page, "area")).to_have_attribute("aria-invalid", "true")
        expect(page.locator("#price")).to_have_text("–")

        fill(page, house)
        page.select_option("#along", "town")
        page.locator("#curve svg").get_by_text("Cedar").click()
        shows(page, runner, house | {"town": "Cedar"})
        page.select_option("#along", "Valuation date")
        expect(page.locator("#curve .readout")).to_contain_text("at 2018-03-04")


def test_a_slow_answer_never_stands_for_a_newer_question(opened, client, runner, house):
    with opened(client.url) as page:
        fill(page, house)
        shows(page, runner, house)
        expect(page.locator("#desk .waiting")).to_have_count(0)
        page.evaluate("""() => {
            const [send, price] = [fetch, document.querySelector("#price")];
            window.shown = [];
            new MutationObserver(() => shown.push(price.textContent))
              .observe(price, { childList: true });
            const held = new Promise((resolve) => (window.release = resolve));
            window.fetch = async (path, how) =>
              (await (how.body.includes(":55,") && held), send(path, how));
        }""")
        field(page, "area").fill("55")
        field(page, "area").fill("190")
        page.evaluate("release()")
        shows(page, runner, house | {"area": 190})
        expect(page.locator("#desk .waiting")).to_have_count(0)
        assert page.evaluate("shown") == [page.inner_text("#price")]


def test_odd_names_stay_text_and_a_large_category_works_by_keyboard_on_a_phone(opened, serving):
    markup, long = "<img src=x onerror=console.log(1)>", "W" * 150
    estates = np.array([f"</script>花园{n}号" for n in range(60)])[np.arange(600) % 60]
    names = {"area": markup, "rooms": "__proto__", "town": long, "price": "<b>price</b>"}
    table = homes(600).with_columns(
        pl.col("town") + markup, 小区=pl.Series(estates), constructor=pl.int_range(600) % 2
    )
    runner = fit(rp.Ridge(), table.rename(names), names["price"], categorical=["小区"])
    with serving(runner) as client, opened(client.url, width=360) as page:
        expect(page.locator("h1")).to_have_text("Predicting <b>price</b>")
        row = runner.explain(table.rename(names).head(1)).typical
        shows(page, runner, row)
        visited = []
        for _ in range(7):
            page.keyboard.press("Tab")
            visited.append(
                page.evaluate(
                    "(document.activeElement.labels?.[0] ?? document.activeElement).textContent"
                )
            )
        assert visited[:3] == ["Pin this case", "Typical values", markup] and set(
            visited[2:]
        ) == set(row)
        field(page, "小区").focus()
        page.keyboard.type("花园5")
        expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(11)
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(field(page, "小区")).to_have_value(chosen := "</script>花园51号")
        field(page, "__proto__").press("ArrowUp")
        shows(page, runner, row | {"小区": chosen, "__proto__": row["__proto__"] + 1})
        expect(page.locator("#reasons")).to_contain_text("__proto__")
        field(page, "小区").fill(markup)
        expect(page.locator("#warning")).to_contain_text(markup)
        page.select_option("#along", index=visited[2:].index(long))
        expect(page.locator("#curve svg")).to_contain_text("Ash<img")
        assert (
            page.locator("img, h1 b").count() == 0
            and page.evaluate("document.documentElement.scrollWidth") <= 360
        )


def test_comparables_are_shown_with_the_verdict_and_any_widening(opened, serving):
    table = town(300)
    runner = fit(rp.Ridge(), table, drop=["date"])
    with serving(runner, comparables=table) as client, opened(client.url) as page:
        page.get_by_label("as of").fill("2019-01-25")
        found = runner.explain(runner.explain(table[:1]).typical, table, as_of="2019-01-25").row(0)
        expect(page.locator("#comparables .caution").first).to_have_text(found["widened"])
        expect(page.locator(".verdict")).to_have_text(found["verdict"])
        for line, sale in zip(
            page.locator(".sale").all_inner_texts(), found["comparables"], strict=True
        ):
            assert sale["date"] in line and f"{sale['distance']:.2f} km" in line
            assert f"{sale['adjusted_price']:,.0f}" in line


def test_a_dropped_table_comes_back_valued(opened, client, runner, tmp_path):
    table = sales(5, seed=1)
    with opened(client.url) as page:
        field(page, "Valuation date").fill("2019-02-03")
        make = """(text) => {
            const held = new DataTransfer();
            held.items.add(new File([text], 'a.csv'));
            return held;
        }"""
        with page.expect_download() as download:
            page.dispatch_event(
                "#drop", "drop", {"dataTransfer": page.evaluate_handle(make, table.write_csv())}
            )
        assert download.value.suggested_filename == "a-valued.csv"
        assert (
            rp.read_table(download.value.path())["prediction"].to_list()
            == runner.predict(table).tolist()
        )
        table.drop("sold").write_excel(tmp_path / "b.xlsx")
        with page.expect_download() as download:
            page.set_input_files("#file", tmp_path / "b.xlsx")
        expected = runner.predict(table, as_of="2019-02-03").tolist()
        assert rp.read_table(download.value.path())["prediction"].to_list() == expected
        expect(page.locator("#file-result")).to_contain_text("Valued at 2019-02-03: b-valued.xlsx")
        page.set_input_files(
            "#file", {"name": "c.csv", "mimeType": "text/csv", "buffer": b"area,town\n80,Ash\n"}
        )
        expect(page.locator("#file-result")).to_contain_text('no column "rooms"')


def test_it_works_mounted_behind_a_token_and_follows_a_new_model(
    opened, serving, runner, house, tmp_path
):
    from starlette.applications import Starlette
    from starlette.routing import Mount

    parts = {"year": pl.col("sold").dt.year(), "month": pl.col("sold").dt.month()}
    monthly = fit(rp.Ridge(), sales().with_columns(**parts).drop("sold"), time=["year", "month"])
    runner.save(tmp_path / "model")

    def mounted(app):
        return Starlette(routes=[Mount("/homes/value", app)])

    with (
        serving(tmp_path / "model", mounted, token="secret") as client,
        opened(client.url + "homes/value") as page,
    ):
        page.get_by_label("needs its token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("not its token")).to_be_visible()
        page.keyboard.type("secret\n")
        fill(page, house)
        shows(page, runner, house)
        assert "secret" not in page.url
        version = client.send("/homes/value/health").json["model"]
        monthly.save(tmp_path / "model")
        while client.send("/homes/value/health").json["model"] == version:
            page.wait_for_timeout(100)
        field(page, "rooms").fill("5")
        expect(page.locator("#fields")).to_contain_text(re.compile("Trained up to 2018-12(?!-)"))
        field(page, "Valuation date").fill("2017-07-01")
        shows(page, monthly, house | {"rooms": 5, "year": 2017, "month": 7})
