"""The IAAO ratio study: the level, uniformity and price bias of a set of valuations."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.metrics import Scored, percent_errors
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns import Text, level_key
from ridgepole.features.levels import BLANK

ACCEPTED = {"median_ratio": (0.90, 1.10), "cod": (5.0, 15.0), "prd": (0.98, 1.03), "prb": (-0.05, 0.05)}
FEWEST_SALES = 5  # a smaller group has figures, but no verdict
MOST_VALUES = 30  # a measurement with more is grouped into fifths


@dataclass(frozen=True)
class RatioStudy:
    """With r = prediction / price. A figure that these rows do not define is None."""

    rows: int
    median_ratio: float
    cod: float | None
    prd: float | None
    prb: float | None
    median_percent_error: float  # the median of 100 |r − 1|
    within_10_percent: float  # a share, from 0 to 1
    by: str | None = None
    groups: dict[str, "RatioStudy"] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def accepted(self, figure: str) -> bool | None:
        """Whether a figure is in the standard's range; None if there is too little to judge."""
        value, (low, high) = getattr(self, figure), ACCEPTED[figure]
        return None if value is None or self.rows < FEWEST_SALES else bool(low <= value <= high)

    def to_dict(self) -> dict[str, Any]:
        keys = ("rows", *ACCEPTED, "median_percent_error", "within_10_percent")
        found = {key: getattr(self, key) for key in keys}
        found["accepted"] = {figure: self.accepted(figure) for figure in ACCEPTED}
        if self.by is not None:
            found |= {"by": self.by, "groups": {name: group.to_dict() for name, group in self.groups.items()}}
        return found


def ratio_figures(predicted: Array, price: Array) -> RatioStudy:
    """Every price must be above 0."""
    ratio = predicted / price
    error, within, median = percent_errors(predicted, price)
    cod = prd = prb = None
    if median > 0:
        cod = float(100 * abs(ratio - median).mean() / median)
        value = (predicted / median + price) / 2
        doublings, off = np.log2(value[value > 0]), (ratio[value > 0] - median) / median
        if np.ptp(doublings) > 0:
            doublings -= doublings.mean()
            prb = float(doublings @ (off - off.mean()) / (doublings @ doublings))
    if predicted.sum() > 0:
        prd = float(ratio.mean() / (predicted.sum() / price.sum()))
    return RatioStudy(len(price), median, cod, prd, prb, error, within)


def ratio_study(scored: Scored, total: int, by: str | None = None) -> RatioStudy:
    """`scored` is all of `total` rows, or a sample of them. `by` is a column of its frame."""
    priced = scored.y > 0
    if not priced.any():
        raise RidgepoleError(
            "A ratio study divides by the price, and no row's target is above 0. Leave out --ratio-study."
        )
    predicted, price, notes = scored.predicted[priced], scored.y[priced], []
    if len(priced) < total:
        notes.append(f"The ratio study is of a random {len(priced):,} of the {total:,} rows.")
    if skipped := int((~priced).sum()):
        notes.append(f"The ratio study leaves out {skipped:,} of the rows, whose target is 0 or less.")
    groups = {} if by is None else _groups(scored.frame[by].filter(priced))
    studies = {name: ratio_figures(predicted[rows], price[rows]) for name, rows in groups.items()}
    return replace(ratio_figures(predicted, price), by=by, groups=studies, notes=tuple(notes))


def _groups(column: pl.Series) -> dict[str, Array]:
    """Each group's rows, in the order of the column's values."""
    if column.dtype.is_temporal():
        years = column.dt.year()
        quarters = years.cast(pl.String) + " Q" + column.dt.quarter().cast(pl.String)
        column = quarters if years.n_unique() <= 3 else years.cast(pl.String)
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64).to_numpy()
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) > MOST_VALUES and (distinct % 1).any():
            edges = np.unique(np.nanquantile(values, [0.2, 0.4, 0.6, 0.8], method="lower"))
            index = np.searchsorted(edges, values)
            names = [f"up to {edge:.15g}" for edge in edges] + [f"over {edges[-1]:.15g}"]
        else:
            index, names = np.searchsorted(distinct, values), [f"{value:.15g}" for value in distinct]
        index, names = np.where(np.isnan(values), len(names), index), [*names, BLANK]
    else:
        text, spelling = Text.of(column.cast(pl.String)), dict[str, str]()
        for value in sorted(filter(None, text.values)):  # levels match here as they do in the model
            spelling.setdefault(level_key(value), value)
        place = {key: at for at, key in enumerate(spelling)}
        index = np.array([place.get(level_key(value), len(place)) for value in text.values])[text.index]
        names = [*spelling.values(), BLANK]
    members = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    return {name: rows for name, rows in zip(names, members, strict=False) if len(rows)}
