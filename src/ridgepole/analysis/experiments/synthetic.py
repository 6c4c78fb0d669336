"""Points from a known function, with noise: data whose right answer is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.settings import GENERATED_ROWS, is_number, require, require_choice, require_whole

Function = Callable[[Array], Array]
OUTLIER_FACTOR = 5


@dataclass(frozen=True)
class Curve:
    """A true function, with the interval of x and the noise that it has by default."""

    function: Function
    interval: tuple[float, float] = (0.0, 1.0)
    noise: float = 0.0


CURVES = {
    "line": Curve(lambda x: 1.2 * x + 0.5, (-10.0, 10.0), 2.0),
    "sine": Curve(lambda x: np.sin(2 * np.pi * x), (0.0, 1.0), 0.5),
}


def curve_of(function: str | Function) -> Curve:
    """The curve that has this name, or that a user's own function gives."""
    if callable(function):
        return Curve(function)
    require_choice("function", function, list(CURVES))
    return CURVES[function]


def values_of(function: Function, x: Array) -> Array:
    """`function` of each x, whether it takes an array or only one number at a time."""
    try:
        y = function(x)
    except (TypeError, ValueError):
        y = np.array([function(value) for value in x.tolist()])
    values = np.array(y, float).reshape(-1)
    if len(values) not in (1, len(x)) or not np.isfinite(values).all():
        raise RidgepoleError(
            f"The function must give one finite number for each x from {x.min():g} to {x.max():g}."
        )
    return np.broadcast_to(values, x.shape)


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

    `function` is "line", "sine" or your own. A share of the rows, `outliers`, has its y
    multiplied by 5.
    """
    curve = curve_of(function)
    noise = curve.noise if noise is None else noise
    require_whole("rows", rows, 1)
    require_whole("seed", seed, 0)
    require("noise", noise, is_number(noise) and noise >= 0, "a standard deviation, 0 or more")
    require("outliers", outliers, is_number(outliers) and 0 <= outliers <= 1, "a share from 0 to 1")
    ends = curve.interval if interval is None else interval
    ordered = np.shape(ends) == (2,) and all(map(is_number, ends)) and ends[0] < ends[1]
    require("interval", interval, ordered, "two rising numbers, such as (0, 1)")

    random = np.random.default_rng(seed)
    x = random.uniform(ends[0], ends[1], rows)
    y = values_of(curve.function, x) + noise * random.standard_normal(rows)
    y[random.choice(rows, round(outliers * rows), replace=False)] *= OUTLIER_FACTOR
    return pl.DataFrame({"x": x, "y": y})
