"""The map, with a kilometre as long from north to south as from east to west."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from ridgepole.features.columns.coordinates import MILE
from ridgepole.report.plots.canvas import INK, legend
from ridgepole.report.text.layout import number
from ridgepole.valuation.evidence.maps import KILOMETRES_A_DEGREE, Map

# Blue and orange stay apart for the colour-blind. From the lowest values to the highest, with grey for no difference.
SHADES = ("#17497c", "#5b97cf", "#b3d3ee", "#e4e6e9", "#fbd0a0", "#ec913f", "#a8480a")
CORNERS = 0.47 * np.array(
    [[-1, -1], [1, -1], [1, 1], [-1, 1]]
)  # which leaves a hairline between squares
MARGINS = 1.0  # inches, around the map itself


def height_for(found: Map, width: float) -> float:
    across, up = np.ptp(found.squares, axis=0) + found.side
    return float((width - MARGINS) * np.clip(1.15 * up / across, 0.6, 1.3) + MARGINS)


def draw(axes: Axes, found: Map) -> None:
    shades = 3 + np.sign(found.differences) * np.minimum(
        np.ceil(abs(found.differences) / found.step), 3
    )
    for shade in np.unique(shades).astype(int):
        squares = found.squares[shades == shade][:, None] + found.side * CORNERS
        path = Path.make_compound_path_from_polys(squares)
        axes.add_artist(PathPatch(path, facecolor=SHADES[shade], linewidth=0))
    low, high = found.squares.min(axis=0) - found.side, found.squares.max(axis=0) + found.side
    extent = (high - low).max()
    bottom = low[1] - 0.1 * extent  # a strip for the scale, which then hides nothing
    _scale_bar(axes, low[0] + found.side / 2, bottom + 0.025 * extent, extent)
    axes.update_datalim([(low[0], bottom), high])
    axes.margins(0.01)
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(False)
    north, east = found.centre
    _degrees(axes.xaxis, east, KILOMETRES_A_DEGREE * np.cos(np.radians(north)), "WE")
    _degrees(axes.yaxis, north, KILOMETRES_A_DEGREE, "SN")
    one, two = (
        f"{n * found.step:.0%}" if found.relative else number(n * found.step) for n in (1, 2)
    )
    sizes = (f"under {one}", f"{one} to {two}", f"over {two}")
    names = [
        *(f"{size} low" for size in sizes[::-1]),
        "no clear difference",
        *(f"{size} high" for size in sizes),
    ]
    order = (0, 1, 2, 6, 5, 4, 3)  # a column for each side
    keys = [Patch(color=SHADES[at], label=names[at]) for at in order]
    legend(axes, [*keys, *[Patch(color="none", label=" ")] * 2], columns=3, below=15)


def _scale_bar(axes: Axes, x: float, y: float, extent: float) -> None:
    power = 10 ** np.floor(np.log10(extent / 4))
    length = max(size * power for size in (1, 2, 5) if size == 1 or size * power <= extent / 4)
    axes.plot([x, x + length], [y, y], color=INK, linewidth=2, solid_capstyle="butt")
    miles = float(f"{length / MILE:.2g}")
    said = f"{length:,g} km ({miles:,g} miles)"
    axes.annotate(said, (x, y), xytext=(0, 4), textcoords="offset points", fontsize=8)


def _degrees(axis: Axis, centre: float, kilometres: float, sides: str) -> None:
    """Ticks at round degrees, on an axis that is in kilometres from the `centre`."""

    class Round(ticker.MaxNLocator):
        def tick_values(self, low: float, high: float) -> list[float]:
            found = super().tick_values(centre + low / kilometres, centre + high / kilometres)
            return [(value - centre) * kilometres for value in found]

    def name(at: float, _: object) -> str:
        value = (centre + at / kilometres + 180) % 360 - 180
        return f"{round(abs(value), 6):.9g}°{sides[bool(value >= 0)]}"

    axis.set_major_locator(Round(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(name)
    axis.set_tick_params(labelsize=7.5)
