"""The map, with a kilometre as long from north to south as from east to west."""

from collections.abc import Callable

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from ridgepole.features.columns.coordinates import MILE
from ridgepole.report.plots.canvas import INK, legend
from ridgepole.report.text.layout import number
from ridgepole.valuation.evidence.maps import Map

# From the lowest values to the highest. Blue and orange stay apart for the colour-blind.
SHADES = ("#17497c", "#5b97cf", "#b3d3ee", "#e4e6e9", "#fbd0a0", "#ec913f", "#a8480a")
NEUTRAL = 3  # the grey one, for no difference
CORNERS = 0.47 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])  # with a hairline between squares
MARGINS = 1.0  # inches, around the map itself


def height_for(area: Map, width: float) -> float:
    """The height in inches that suits a map's shape."""
    across, up = np.ptp(area.squares, axis=0) + area.side
    return float((width - MARGINS) * np.clip(1.15 * up / across, 0.6, 1.3) + MARGINS)


def draw(axes: Axes, area: Map) -> None:
    steps = np.minimum(np.ceil(abs(area.differences) / area.step), NEUTRAL)
    shades = NEUTRAL + np.sign(area.differences) * steps
    for shade in np.unique(shades).astype(int):
        corners = area.squares[shades == shade][:, None] + area.side * CORNERS
        path = Path.make_compound_path_from_polys(corners)
        axes.add_artist(PathPatch(path, facecolor=SHADES[shade], linewidth=0))

    low = area.squares.min(axis=0) - area.side
    high = area.squares.max(axis=0) + area.side
    extent = (high - low).max()
    bottom = low[1] - 0.1 * extent  # a strip for the scale, which then hides nothing
    _scale_bar(axes, low[0] + area.side / 2, bottom + 0.025 * extent, extent)
    axes.update_datalim([(low[0], bottom), high])
    axes.margins(0.01)
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(False)

    on_globe = area.coordinates.on_globe
    _ticks(axes.xaxis, area.centre[0], area.scale[0], _longitude if on_globe else _on_a_grid)
    _ticks(axes.yaxis, area.centre[1], area.scale[1], _latitude if on_globe else _on_a_grid)
    _legend(axes, area)


def _scale_bar(axes: Axes, x: float, y: float, extent: float) -> None:
    """A bar of a round length, at most a quarter of the map's extent."""
    longest = extent / 4
    power = 10 ** np.floor(np.log10(longest))
    length = max((size * power for size in (2, 5) if size * power <= longest), default=power)
    axes.plot([x, x + length], [y, y], color=INK, linewidth=2, solid_capstyle="butt")
    miles = float(f"{length / MILE:.2g}")
    said = f"{length:,g} km ({miles:,g} miles)"
    axes.annotate(said, (x, y), xytext=(0, 4), textcoords="offset points", fontsize=8)


def _ticks(axis: Axis, centre: float, scale: float, write: Callable[[float], str]) -> None:
    """Ticks at round coordinates, on an axis that is itself in kilometres from the `centre`."""

    class RoundCoordinates(ticker.MaxNLocator):
        def tick_values(self, low: float, high: float) -> list[float]:
            coordinates = super().tick_values(centre + low / scale, centre + high / scale)
            return [(coordinate - centre) * scale for coordinate in coordinates]

    axis.set_major_locator(RoundCoordinates(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda km, _: write(centre + km / scale))
    axis.set_tick_params(labelsize=7.5)


def _latitude(degrees: float) -> str:
    return f"{round(abs(degrees), 6):.9g}°{'N' if degrees >= 0 else 'S'}"


def _longitude(degrees: float) -> str:
    degrees = (degrees + 180) % 360 - 180
    return f"{round(abs(degrees), 6):.9g}°{'E' if degrees >= 0 else 'W'}"


def _on_a_grid(coordinate: float) -> str:
    return f"{round(coordinate, 2):z,.10g}"


def _legend(axes: Axes, area: Map) -> None:
    """A column of keys for low values, one for high values, and one for the grey."""
    one, two = (f"{n * area.step:.0%}" if area.relative else number(n * area.step) for n in (1, 2))
    sizes = {3: f"over {two}", 2: f"{one} to {two}", 1: f"under {one}"}
    keys = [
        Patch(color=SHADES[NEUTRAL + sign * steps], label=f"{size} {side}")
        for sign, side in ((-1, "low"), (1, "high"))
        for steps, size in sizes.items()
    ]
    keys.append(Patch(color=SHADES[NEUTRAL], label="no clear difference"))
    keys += [Patch(color="none", label=" ")] * 2
    legend(axes, keys, columns=3, below=15)
