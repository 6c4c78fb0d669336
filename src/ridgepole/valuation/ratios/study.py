"""The IAAO ratio study: the level, uniformity and vertical equity of a set of values."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.roles.prices import token_amount
from ridgepole.features.split import ROW
from ridgepole.pipeline.records import SetAside
from ridgepole.settings import require, require_choice
from ridgepole.standard import ACCEPTED, ACCEPTED_COD, CONFIDENCE, PROPERTY_CLASS, TRIM_RANGES
from ridgepole.valuation.ratios.estimates import band_edges, estimates, value_proxy
from ridgepole.valuation.ratios.strata import Strata, fifths, strata_of, value_bands

FIGURES = (*ACCEPTED, "median_percent_error", "within_10_percent")


@dataclass(frozen=True)
class StudyOptions:
    by: str | None = None
    trim: bool = False
    property_class: str = PROPERTY_CLASS

    def __post_init__(self) -> None:
        require("by", self.by, isinstance(self.by, str | None), "a column's name")
        require("trim", self.trim, isinstance(self.trim, bool | np.bool_), "True or False")
        require_choice("property_class", self.property_class, list(ACCEPTED_COD))


@dataclass(frozen=True)
class RatioStudy:
    """With r = value / price. A figure that these rows do not define is None, and so is its interval."""

    rows: int
    median_ratio: float
    cod: float | None
    prd: float | None
    prb: float | None
    vei: float | None
    median_percent_error: float  # the median of 100 |r − 1|
    within_10_percent: float  # a share, from 0 to 1
    intervals: dict[str, tuple[float, float] | None]
    property_class: str = PROPERTY_CLASS
    trimmed: int = 0  # rows, which `rows` does not count
    by: str | None = None
    groups: dict[str, "RatioStudy"] = field(default_factory=dict, repr=False)
    bands: dict[str, "RatioStudy"] = field(default_factory=dict, repr=False)  # of value, the cheapest first
    set_aside: tuple[SetAside, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """What the standard accepts for this class of property."""
        return ACCEPTED | {"cod": ACCEPTED_COD[self.property_class]}

    def accepted(self, figure: str) -> bool | None:
        """False only if the figure's whole interval is outside the standard's range; None if it has no interval."""
        require_choice("figure", figure, list(ACCEPTED))
        interval, (low, high) = self.intervals[figure], self.ranges[figure]
        # Values that are all exactly 110% of their prices must not fail by rounding.
        return None if interval is None else round(interval[0], 12) <= high and round(interval[1], 12) >= low

    def table(self) -> pl.DataFrame:
        """A row for the whole study, whose `group` is null, and one for each group."""
        rows = []
        for name, study in [(None, self), *self.groups.items()]:
            row: dict[str, Any] = {"group": name, "rows": study.rows}
            for key in FIGURES:
                low, high = study.intervals[key] or (None, None)
                row |= {key: getattr(study, key), f"{key}_low": low, f"{key}_high": high}
                row |= {f"{key}_accepted": study.accepted(key)} if key in ACCEPTED else {}
            rows.append(row)
        kinds = {name: pl.Boolean if name.endswith("_accepted") else pl.Float64 for name in rows[0]}
        return pl.DataFrame(rows, kinds | {"group": pl.String, "rows": pl.Int64})

    def to_dict(self) -> dict[str, Any]:
        found = self._figures() | {"confidence": CONFIDENCE, "property_class": self.property_class}
        found["ranges"] = {figure: list(ends) for figure, ends in self.ranges.items()}
        found["bands"] = {name: band._figures() for name, band in self.bands.items()}
        if self.by is not None:
            found |= {"by": self.by, "groups": {name: group._figures() for name, group in self.groups.items()}}
        return found | {"set_aside": [one.to_dict() for one in self.set_aside], "notes": list(self.notes)}

    def _figures(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("rows", *FIGURES, "trimmed")} | {
            "intervals": {figure: ends and list(ends) for figure, ends in self.intervals.items()},
            "accepted": {figure: self.accepted(figure) for figure in ACCEPTED},
        }


def ratio_figures(value: Array, price: Array, property_class: str = PROPERTY_CLASS, trimmed: int = 0) -> RatioStudy:
    """Every price must be above 0."""
    found = estimates(value, price)
    figures: dict[str, Any] = {key: float(e.value) if math.isfinite(e.value) else None for key, e in found.items()}
    intervals = {key: (float(e.low), float(e.high)) if math.isfinite(sum(e)) else None for key, e in found.items()}
    return RatioStudy(len(price), **figures, intervals=intervals, property_class=property_class, trimmed=trimmed)


def real_sales(scored: Scored, token: float | None = None) -> tuple[Scored, list[SetAside]]:
    """The rows that have a ratio, and why the others have none. A price up to `token` is no real price."""
    token = token_amount(scored.y[~np.isnan(scored.y)]) if token is None else token
    reasons = {
        "no price": np.isnan(scored.y),
        f"no real price: {token:,.10g} or less": scored.y <= token,
        "no value": np.isnan(scored.predicted),
    }
    kept, aside = np.ones(len(scored.y), bool), []
    for reason, rows in reasons.items():
        aside += SetAside.of(reason, scored.frame[ROW].to_numpy()[rows & kept])
        kept &= ~rows
    return scored[kept], aside


def ratio_study(
    scored: Scored,
    total: int,
    options: StudyOptions = StudyOptions(),
    token: float | None = None,
    amounts: tuple[str, ...] = (),
    codes: tuple[str, ...] = (),
) -> RatioStudy:
    """`scored` is all of `total` rows, or a sample of them.

    Among its frame's columns, `amounts` hold the price or the value, and `codes` are known to be categories.
    """
    sales, aside = real_sales(scored, token)
    if not len(sales.y):
        why = "".join(f" It has {one}." for one in aside)
        raise RidgepoleError(
            f"A ratio study needs a row with a value and a price above 0, and the table has none.{why}"
        )
    value, price, by = sales.predicted, sales.y, options.by
    kept = np.ones(len(price), bool)
    if options.trim:
        low, high = trim_limits(value / price)
        kept = (low <= value / price) & (value / price <= high)
        reason = f"an outlying ratio, under {low:.3f} or over {high:.3f}"
        aside += SetAside.of(reason, sales.frame[ROW].to_numpy()[~kept])

    def studied(rows: Array) -> RatioStudy:
        inside = rows[kept[rows]]
        return ratio_figures(value[inside], price[inside], options.property_class, len(rows) - len(inside))

    def each(strata: Strata) -> dict[str, RatioStudy]:
        return {name: studied(rows) for name, rows in strata.items() if kept[rows].any()}

    whole = studied(np.arange(len(price)))
    proxy, strata = value_proxy(value, price, whole.median_ratio), Strata()
    notes = [f"The ratio study leaves out {one}." for one in aside]
    if len(scored.y) < total:
        notes.insert(0, f"The ratio study is of a random {len(scored.y):,} of the {total:,} rows.")
    if options.trim and not whole.trimmed:
        notes.append("No ratio was far enough out to be trimmed.")
    if by in amounts:
        strata = value_bands(proxy, fifths(proxy[kept]))
        notes.append(f"The bands of {by} are of the mean of price and value: either alone would show a false bias.")
    elif by is not None:
        strata = strata_of(sales.frame[by], by in codes)
    groups, bands = each(strata), each(value_bands(proxy, band_edges(proxy[kept])))
    if lost := [name for name in strata if name not in groups]:
        notes.append(f"Trimming left no sale in {len(lost):,} of the groups, such as {lost[0]}.")
    return replace(whole, by=by, groups=groups, bands=bands, set_aside=tuple(aside), notes=tuple(notes))


def trim_limits(ratio: Array) -> tuple[float, float]:
    """The standard's quartiles are at ranks (n + 1) / 4. If they are the same, but for rounding, nothing is trimmed."""
    first, third = np.quantile(ratio, [0.25, 0.75], method="weibull").tolist()
    reach = math.inf if math.isclose(first, third) else TRIM_RANGES * (third - first)
    return first - reach, third + reach
