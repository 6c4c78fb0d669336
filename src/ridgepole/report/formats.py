"""Which sweeps, figures and file formats there are. This imports nothing heavy, so `--help` can read it."""

from pathlib import Path

from ridgepole.errors import UsageError
from ridgepole.files import PathLike
from ridgepole.settings import MLP, Model, Polynomial, Ridge

SWEEPS: dict[str, Model] = {  # the model that each implies; no penalty hides a degree's overfitting
    "degree": Polynomial(alpha=0.0),
    "alpha": Ridge(),
    "rows": Ridge(),
    "hidden": MLP(),
    "learning-rate": MLP(),
}
FORMATS = ("png", "svg", "pdf")
KINDS = ("overview", "fit", "loss", "predicted", "residuals", "importance", "effects", "ratios")


def figure_format(path: PathLike) -> str:
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending not in FORMATS:
        raise UsageError(f"Cannot tell the figure's format from {path}. End its name in .png, .svg or .pdf.")
    return ending
