"""Which figures and file formats there are. This imports nothing heavy, for the help's sake."""

from pathlib import Path

from ridgepole.errors import Option, UsageError
from ridgepole.files import PathLike
from ridgepole.settings import require

FORMATS = ("png", "svg", "pdf")
KINDS = (
    "overview",
    "fit",
    "loss",
    "predicted",
    "residuals",
    "importance",
    "effects",
    "ratios",
    "index",
    "map",
)


def figure_format(path: PathLike) -> str:
    """The format that a file's ending asks for."""
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending not in FORMATS:
        raise UsageError(
            f"Cannot tell the figure's format from {path}. End its name in .png, .svg or .pdf."
        )
    return ending


def check_title(title: object, has_page: bool = True) -> None:
    require("title", title, isinstance(title, str | None), "text")
    if title is not None and not has_page:
        raise UsageError(
            Option("title"),
            " is the heading of a report, so it goes with ",
            Option("report", shown="PAGE.html"),
            ".",
        )
