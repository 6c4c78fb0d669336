"""Where values run high or low: a grid of squares, each with the mean miss of the sales nearest to it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import residuals
from ridgepole.arrays import Array
from ridgepole.features.roles.labels import coordinate_columns, degrees

KILOMETRES_A_DEGREE = 111.195
FEWEST_ROWS = 30
FEWEST_SQUARES, MOST_SQUARES = 10, 44  # along the longer side
FEWEST_NEIGHBOURS, MOST_NEIGHBOURS, NEIGHBOUR_SHARE = 10, 300, 0.02
WINSORISED = 0.05  # of the misses at each end, so that one wild sale cannot colour its surroundings
STANDARD_ERRORS = 2.6  # chance alone then colours about one square in a hundred
CORE, STRAY = (
    0.05,
    1.0,
)  # a stray is beyond the middle 90% of the sales by this many times their extent
RATIO_STEP, SMALLEST_STEP = (
    0.05,
    0.5,
)  # between shades; a difference under this part of a step is not worth one


@dataclass(frozen=True)
class Map:
    centre: tuple[float, float]  # latitude and longitude
    squares: Array  # (squares, 2): kilometres east and north of it, of each one that has a sale
    side: float  # of a square, in kilometres
    differences: Array  # from the mean miss everywhere, as a share for prices; 0 where chance could explain it
    step: float
    relative: bool
    neighbours: int
    rows: int
    left_off: int  # rows with no coordinates, or with ones far from all the others


def map_of(rows: Scored, relative: bool) -> Map | None:
    """None without coordinates, or with too few to average."""
    if not (columns := coordinate_columns(rows.frame.columns)):
        return None
    frame = rows.frame[list(columns)].with_columns(
        pl.col(pl.String).str.strip_chars().str.replace(",", ".")
    )
    places, miss = degrees(frame, columns), residuals(rows, relative)
    known = np.isfinite(places).all(axis=1) & np.isfinite(miss)
    if known.sum() < FEWEST_ROWS:
        return None
    north, east = np.quantile(places[known], 0.5, axis=0, method="lower").tolist()
    eastward = ((places[known, 1] - east + 180) % 360 - 180) * np.cos(np.radians(north))
    at = KILOMETRES_A_DEGREE * np.column_stack([eastward, places[known, 0] - north])
    low, high = np.quantile(at, [CORE, 1 - CORE], axis=0)
    if not (reach := STRAY * (high - low).max()) > 0:
        return None
    near = ((low - reach <= at) & (at <= high + reach)).all(axis=1)
    at, miss = at[near], miss[known][near]

    from scipy.spatial import KDTree

    side = float(np.ptp(at, axis=0).max() / np.clip(np.sqrt(len(at)), FEWEST_SQUARES, MOST_SQUARES))
    squares = np.unique(np.round(at / side), axis=0) * side
    count = int(np.clip(NEIGHBOUR_SHARE * len(at), FEWEST_NEIGHBOURS, MOST_NEIGHBOURS))
    held = np.clip(miss, *np.quantile(miss, [WINSORISED, 1 - WINSORISED]))
    mean = (held - held.mean())[KDTree(at).query(squares, count)[1]].mean(axis=1)
    step = RATIO_STEP if relative else float(f"{held.std() / 2:.1g}") or 1.0
    clear = abs(mean) > max(STANDARD_ERRORS * held.std() / np.sqrt(count), SMALLEST_STEP * step)
    differences = np.where(clear, np.expm1(mean) if relative else mean, 0)
    return Map(
        (north, east),
        squares,
        side,
        differences,
        step,
        relative,
        count,
        len(at),
        len(rows.y) - len(at),
    )
