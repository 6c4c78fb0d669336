"""Points from a known function, with noise: data whose right answer is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ridgepole.features.matrix import Array
from ridgepole.settings import GENERATED_ROWS, is_number, require, require_choice, require_whole

Function = Callable[[Array], Array]


@dataclass(frozen=True)
class Curve:
    function: Function
    interval: tuple[float, float] = (0.0, 1.0)
    noise: float = 0.0


CURVES = {
    "line": Curve(lambda x: 1.2 * x + 0.5, (-10.0, 10.0), 2.0),
    "sine": Curve(lambda x: np.sin(2 * np.pi * x), (0.0, 1.0), 0.5),
}


def curve_of(function: str | Function) -> Curve:
    if callable(function):
        return Curve(function)
    require_choice("function", function, list(CURVES))
    return CURVES[function]


def generate(
    function: str | Function,
    rows: int = GENERATED_ROWS,
    *,
    noise: float | None = None,
    outliers: float = 0.0,
    seed: int = 0,
    interval: tuple[float, float] | None = None,
) -> pl.DataFrame:
    """Columns x, uniform on `interval`, and y = function(x) plus Gaussian noise.

    `function` is "line", "sine" or your own. A share of the rows, `outliers`, has y multiplied by 5.
    """
    curve = curve_of(function)
    noise = curve.noise if noise is None else noise
    require_whole("rows", rows, 1)
    require_whole("seed", seed, 0)
    require("noise", noise, is_number(noise) and noise >= 0, "a standard deviation, 0 or more")
    require("outliers", outliers, is_number(outliers) and 0 <= outliers <= 1, "a share from 0 to 1")
    random = np.random.default_rng(seed)
    x = random.uniform(*(interval or curve.interval), rows)
    y = curve.function(x) + noise * random.standard_normal(rows)
    y[random.choice(rows, round(outliers * rows), replace=False)] *= 5
    return pl.DataFrame({"x": x, "y": y})
