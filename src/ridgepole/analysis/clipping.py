"""What clipping outliers would do to each numeric column, as box plots before and after."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.encoding.imputer import fences

WHISKER = 1.5  # interquartile ranges from the box, as Tukey drew it
MOST_OUTLIERS = 100  # that are drawn


@dataclass(frozen=True)
class Box:
    """A box plot of some values."""

    quartiles: tuple[float, float, float]
    whiskers: tuple[float, float]  # the farthest values that are no outliers
    beyond: Array  # the distinct values past them, thinned if they are many

    @staticmethod
    def of(values: Array) -> "Box":
        first, median, third = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
        whisker = WHISKER * (third - first)
        inside = (first - whisker <= values) & (values <= third + whisker)
        lowest = float(min(values[inside].min(), first))
        highest = float(max(values[inside].max(), third))
        outliers = np.unique(values[~inside])
        drawn = np.linspace(0, len(outliers) - 1, min(len(outliers), MOST_OUTLIERS))
        return Box((first, median, third), (lowest, highest), outliers[drawn.round().astype(int)])


@dataclass(frozen=True)
class Clipping:
    """One column, before and after its outliers are clipped."""

    column: str
    before: Box
    after: Box
    share: float  # of the values, that clipping moves


def clippings(
    frame: pl.DataFrame, columns: Iterable[str], target: str | None = None
) -> list[Clipping]:
    """A Clipping for each of `columns` that has any value. Clipping spares the target."""
    found = []
    for name in columns:
        values = frame[name].drop_nulls().to_numpy()
        if not len(values):
            continue
        clipped = values if name == target else np.clip(values, *fences(values))
        share = float((clipped != values).mean())
        found.append(Clipping(name, Box.of(values), Box.of(clipped), share))
    return found
