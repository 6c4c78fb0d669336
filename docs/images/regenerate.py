"""Remake the pictures here by running the guides.

python docs/images/regenerate.py              # those of textbook.md
python docs/images/regenerate.py SALES.csv    # and, from the King County sales, those of valuing.md
"""

import gzip
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

import markdown_blocks  # noqa: E402
from browser import browse  # noqa: E402

WIDTH, HEIGHT = 940, 915  # of each half of the report's picture


def keep(image: Image.Image, path: Path, width: int = 900) -> None:
    image = image.convert("RGB")
    image.thumbnail((width, 4000), Image.Resampling.LANCZOS)
    image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


def photograph(page: Path) -> Image.Image:
    """The page's opening beside its figures."""
    html, picture = page.read_text("utf-8"), Image.new("RGB", (2 * WIDTH + 2, HEIGHT), "#dde2e8")
    head = (
        html[: html.index("<header>")] + "<style>h2{margin-top:0}h2:first-of-type{border:0}</style>"
    )
    halves = (html, head + html[html.index("<h2>Where") :])
    for at, half in enumerate(halves):
        page.write_text(half, "utf-8")
        browse(
            page,
            f"--window-size={WIDTH},{HEIGHT + 200}",
            f"--screenshot={page.with_suffix('.png')}",
        )
        picture.paste(
            Image.open(page.with_suffix(".png")).crop((0, 0, WIDTH, HEIGHT)), (at * (WIDTH + 2), 0)
        )
    return picture


def remake(guide: Path, folder: Path) -> None:
    for ran in markdown_blocks.run(guide, folder):
        print(f"$ {ran.source}\n{ran.stdout}")
    for image in markdown_blocks.images(guide):
        if (folder / image.name).exists():
            keep(Image.open(folder / image.name), image)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        remake(HERE.parent / "textbook.md", Path(name))
        for sales in map(Path, sys.argv[1:2]):
            content = sales.read_bytes()
            Path(name, "county.csv").write_bytes(
                gzip.decompress(content) if sales.suffix == ".gz" else content
            )
            remake(HERE.parent / "valuing.md", Path(name))
            keep(photograph(Path(name, "sales.html")), HERE / "report.png", 1600)
            browse(
                sheet := Path(name, "appeal.html"),
                "--window-size=900,1400",
                f"--screenshot={sheet}.png",
            )
            shot = Image.open(f"{sheet}.png").convert("RGB")
            keep(
                shot.crop((0, 0, 900, ImageOps.invert(shot).getbbox()[3] + 24)), HERE / "appeal.png"
            )
