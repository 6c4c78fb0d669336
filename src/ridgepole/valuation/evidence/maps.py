"""Where values run high or low: squares, each with the mean residual of the sales nearest to it."""

from dataclasses import dataclass

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import residuals
from ridgepole.arrays import Array
from ridgepole.features.columns.coordinates import EARTH_RADIUS, Coordinates, kilometres_in

FEWEST_ROWS = 30
SQUARES = (10, 44)  # the fewest and the most, along the longer side
NEIGHBOURS = (10, 300)  # the fewest and the most that a square's mean is of
NEIGHBOUR_SHARE = 0.02  # of all the sales, within those limits
TAIL = 0.05  # the share at each end that may be outliers, both among residuals and among places
STANDARD_ERRORS = 2.6  # chance alone then colours about one square in a hundred
RATIO_STEP = 0.05  # between shades


@dataclass(frozen=True)
class Map:
    """A flat map in kilometres, with north up."""

    coordinates: Coordinates
    centre: Array  # east and north, in the table's own unit
    scale: Array  # the kilometres in one such unit, eastwards and northwards
    squares: Array  # (squares, 2): kilometres east and north of the centre, of each that has a sale
    side: float  # of a square, in kilometres
    # From the mean residual everywhere, as a share for prices; 0 where chance could explain it.
    differences: Array
    step: float  # between shades
    relative: bool
    neighbours: int
    rows: int
    left_off: int  # rows with no coordinates, or with ones far from all the others


def map_of(rows: Scored, relative: bool) -> Map | None:
    """The map of some rows' residuals. None without coordinates, or with too few to average."""
    coordinates = rows.roles.coordinates
    if coordinates is None:
        return None
    positions = coordinates.positions(rows.frame)
    residual = residuals(rows, relative)
    known = np.isfinite(positions).all(axis=1) & np.isfinite(residual)
    if known.sum() < FEWEST_ROWS:
        return None
    points, centre, scale = _projected(coordinates, positions[known])
    near = _near_the_rest(points)
    if not near.any():
        return None
    points = points[near]

    from scipy.spatial import KDTree

    side = float(np.ptp(points, axis=0).max() / np.clip(np.sqrt(len(points)), *SQUARES))
    squares = np.unique(np.round(points / side), axis=0) * side
    neighbours = int(np.clip(NEIGHBOUR_SHARE * len(points), *NEIGHBOURS))
    nearest = KDTree(points).query(squares, neighbours)[1]
    differences, step = _clear_differences(residual[known][near], nearest, relative)
    return Map(
        coordinates=coordinates,
        centre=centre,
        scale=scale,
        squares=squares,
        side=side,
        differences=differences,
        step=step,
        relative=relative,
        neighbours=neighbours,
        rows=len(points),
        left_off=len(rows.y) - len(points),
    )


def _projected(coordinates: Coordinates, positions: Array) -> tuple[Array, Array, Array]:
    """Kilometres east and north of the median position; and a Map's `centre` and `scale`.

    Parallels and meridians stay straight, so that the axes can be marked in degrees.
    """
    east_north = positions[:, ::-1]
    centre = np.quantile(east_north, 0.5, axis=0, method="lower")
    from_centre = east_north - centre
    if not coordinates.on_globe:  # such positions are in kilometres already
        scale = np.full(2, kilometres_in(coordinates.unit))
        return from_centre, centre / scale, scale
    from_centre[:, 0] = (from_centre[:, 0] + 180) % 360 - 180  # the short way over the date line
    scale = np.radians(EARTH_RADIUS) * np.array([np.cos(np.radians(centre[1])), 1])
    return from_centre * scale, centre, scale


def _near_the_rest(points: Array) -> Array:
    """Which points are no further beyond the middle 90% than that is wide. None, if it is a dot."""
    low, high = np.quantile(points, [TAIL, 1 - TAIL], axis=0)
    width = (high - low).max()
    return ((low - width <= points) & (points <= high + width)).all(axis=1) & (width > 0)


def _clear_differences(residual: Array, nearest: Array, relative: bool) -> tuple[Array, float]:
    """A Map's `differences` and `step`, from each square's (squares, neighbours) nearest sales."""
    # Winsorised, so that one outlier cannot colour its surroundings.
    residual = np.clip(residual, *np.quantile(residual, [TAIL, 1 - TAIL]))
    means = (residual - residual.mean())[nearest].mean(axis=1)
    step = RATIO_STEP if relative else (float(f"{residual.std() / 2:.1g}") or 1.0)
    chance = STANDARD_ERRORS * residual.std() / np.sqrt(nearest.shape[1])
    clear = abs(means) > max(chance, step / 2)
    return np.where(clear, np.expm1(means) if relative else means, 0), step
