"""Regression for tables: a tested model, an honest error and a range around each prediction."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ridgepole import forked as forked  # it must be watching before any fork
from ridgepole.errors import RidgepoleError
from ridgepole.settings import MLP, Auto, Deep, Kernel, Linear, Polynomial, Ridge
from ridgepole.version import __version__ as __version__

if TYPE_CHECKING:
    from ridgepole import figures
    from ridgepole.analysis.experiments.synthetic import generate
    from ridgepole.runner import Runner, inspect, ratios, screen, sweep, validate
    from ridgepole.serving import serve
    from ridgepole.tables import read_table

__all__ = [
    "MLP",
    "Auto",
    "Deep",
    "Kernel",
    "Linear",
    "Polynomial",
    "Ridge",
    "RidgepoleError",
    "Runner",
    "figures",
    "generate",
    "inspect",
    "ratios",
    "read_table",
    "screen",
    "serve",
    "sweep",
    "validate",
]

# These load NumPy and Polars, so each is imported on first use, and `--help` stays quick.
_HOMES = {
    "Runner": "runner",
    "inspect": "runner",
    "ratios": "runner",
    "screen": "runner",
    "sweep": "runner",
    "validate": "runner",
    "serve": "serving",
    "generate": "analysis.experiments.synthetic",
    "read_table": "tables",
}


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("ridgepole.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'ridgepole' has no attribute {name!r}")
    return getattr(import_module(f"ridgepole.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
