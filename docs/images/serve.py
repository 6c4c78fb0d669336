"""Remake serve.png from the King County sales: python docs/images/serve.py SALES.csv"""

import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from regenerate import HERE  # which also puts the tests' helpers on the path

import ridgepole as rp

WIDTH = 1200
PINNED = {
    "sqft_living": "2150",
    "sqft_above": "1750",
    "sqft_basement": "400",
    "zipcode": "98115",
    "lat": "47.685",
}
PINNED |= {"long": "-122.295", "sqft_lot": "5200", "sqft_lot15": "5100", "yr_built": "1948"}
CHANGED = {"grade": "8", "condition": "4"}


def photograph(url: str) -> Image.Image:
    from browser import CHROMIUM, FLAGS

    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split()) as browser,
    ):
        page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, device_scale_factor=1.5)
        page.goto(url)
        for values in (PINNED, CHANGED):
            for name, value in values.items():
                page.locator("#fields").get_by_label(name, exact=True).fill(value)
            page.click("#pin" if values is PINNED else "h1")
        page.select_option("#along", "sqft_living")
        page.wait_for_selector("#desk .waiting", state="detached")
        box = page.locator("#desk").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 16}
        return Image.open(io.BytesIO(page.screenshot(clip=clip, animations="disabled")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rp.Runner(time="date").train(sys.argv[1], "price").save(
            model := Path(folder, "homes.ridgepole")
        )
        command = [sys.executable, "-m", "ridgepole", "serve", model, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next(
                    found[0] for line in server.stderr if (found := re.search(r"http://\S+", line))
                )
                photograph(url).save(
                    HERE / "serve.png", optimize=True
                )  # a palette would lose the pale tints
            finally:
                server.terminate()
