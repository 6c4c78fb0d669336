"""The IAAO ratio study: the level, uniformity and vertical equity of a set of values."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.pipeline.records import SetAside
from ridgepole.settings import require, require_choice
from ridgepole.standard import ACCEPTED, ACCEPTED_COD, CONFIDENCE, PROPERTY_CLASS
from ridgepole.valuation.ratios.estimates import band_edges, estimates, value_proxy
from ridgepole.valuation.ratios.exclusions import real_sales, trim_outliers
from ridgepole.valuation.ratios.strata import Strata, fifths, strata_of, value_bands

FIGURES = (*ACCEPTED, "median_percent_error", "within_10_percent")


@dataclass(frozen=True)
class StudyOptions:
    """What a user can ask of a study: groups by a column, trimming, and the class of property."""

    by: str | None = None
    trim: bool = False
    property_class: str = PROPERTY_CLASS

    def __post_init__(self) -> None:
        require("by", self.by, isinstance(self.by, str | None), "a column's name")
        require("trim", self.trim, isinstance(self.trim, bool | np.bool_), "True or False")
        require_choice("property_class", self.property_class, list(ACCEPTED_COD))


@dataclass(frozen=True)
class RatioStudy:
    """The figures of a study, in which each sale's ratio r is its value divided by its price.

    A figure that these rows do not define is None, and so is its interval.
    """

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
    # The bands of value, the cheapest first.
    bands: dict[str, "RatioStudy"] = field(default_factory=dict, repr=False)
    set_aside: tuple[SetAside, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """What the standard accepts for this class of property."""
        return ACCEPTED | {"cod": ACCEPTED_COD[self.property_class]}

    def accepted(self, figure: str) -> bool | None:
        """Whether a figure meets the standard, or None if it has no interval to judge by.

        It fails only if its whole interval is outside the standard's range.
        """
        require_choice("figure", figure, list(ACCEPTED))
        interval = self.intervals[figure]
        if interval is None:
            return None
        lowest, highest = self.ranges[figure]
        # Values that are all exactly 110% of their prices must not fail by rounding.
        return round(interval[0], 12) <= highest and round(interval[1], 12) >= lowest

    def table(self) -> pl.DataFrame:
        """A row for the whole study, whose `group` is null, and one for each group."""
        rows = [{"group": name} | one._row() for name, one in [(None, self), *self.groups.items()]]
        kinds = {name: pl.Boolean if name.endswith("_accepted") else pl.Float64 for name in rows[0]}
        return pl.DataFrame(rows, kinds | {"group": pl.String, "rows": pl.Int64})

    def _row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"rows": self.rows}
        for figure in FIGURES:
            row[figure] = getattr(self, figure)
            row[f"{figure}_low"], row[f"{figure}_high"] = self.intervals[figure] or (None, None)
            if figure in ACCEPTED:
                row[f"{figure}_accepted"] = self.accepted(figure)
        return row

    def to_dict(self) -> dict[str, Any]:
        study = self._figures() | {
            "confidence": CONFIDENCE,
            "property_class": self.property_class,
            "ranges": {figure: list(ends) for figure, ends in self.ranges.items()},
            "bands": {name: band._figures() for name, band in self.bands.items()},
        }
        if self.by is not None:
            study["by"] = self.by
            study["groups"] = {name: group._figures() for name, group in self.groups.items()}
        study["set_aside"] = [one.to_dict() for one in self.set_aside]
        study["notes"] = list(self.notes)
        return study

    def _figures(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("rows", *FIGURES, "trimmed")} | {
            "intervals": {figure: ends and list(ends) for figure, ends in self.intervals.items()},
            "accepted": {figure: self.accepted(figure) for figure in ACCEPTED},
        }


def ratio_figures(
    value: Array, price: Array, property_class: str = PROPERTY_CLASS, trimmed: int = 0
) -> RatioStudy:
    """The study of exactly these sales, with no groups. Every price must be above 0."""
    figures: dict[str, Any] = {}
    intervals = {}
    for name, estimate in estimates(value, price).items():
        figures[name] = float(estimate.value) if math.isfinite(estimate.value) else None
        has_interval = all(map(math.isfinite, estimate))
        intervals[name] = (float(estimate.low), float(estimate.high)) if has_interval else None
    return RatioStudy(
        len(price), **figures, intervals=intervals, property_class=property_class, trimmed=trimmed
    )


def ratio_study(
    scored: Scored,
    total: int,
    options: StudyOptions = StudyOptions(),
    token: float | None = None,
    amounts: tuple[str, ...] = (),
    codes: tuple[str, ...] = (),
) -> RatioStudy:
    """The whole study of `scored`, which is all of `total` rows or a sample of them.

    A price up to `token` is no real price. Among the rows' columns, `amounts` hold the price or
    the value, and `codes` are known to be categories.
    """
    sales, set_aside = real_sales(scored, token)
    if not len(sales.y):
        raise RidgepoleError(
            "A ratio study needs a row with a value and a price above 0, and the table has none.",
            *(f" It has {one}." for one in set_aside),
        )
    value = sales.predicted
    price = sales.y
    kept = np.ones(len(price), bool)
    if options.trim:
        kept, outliers = trim_outliers(sales)
        set_aside += outliers

    def study_of(rows: Array) -> RatioStudy:
        inside = rows[kept[rows]]
        trimmed = len(rows) - len(inside)
        return ratio_figures(value[inside], price[inside], options.property_class, trimmed)

    def study_of_each(strata: Strata) -> dict[str, RatioStudy]:
        return {name: study_of(rows) for name, rows in strata.items() if kept[rows].any()}

    whole = study_of(np.arange(len(price)))
    notes = []
    if len(scored.y) < total:
        notes.append(f"The ratio study is of a random {len(scored.y):,} of the {total:,} rows.")
    notes += [f"The ratio study leaves out {one}." for one in set_aside]
    if options.trim and not whole.trimmed:
        notes.append("No ratio was far enough out to be trimmed.")

    proxy = value_proxy(value, price, whole.median_ratio)
    strata = Strata()
    if options.by in amounts:
        strata = value_bands(proxy, fifths(proxy[kept]))
        notes.append(
            f"The bands of {options.by} are of the mean of price and value: "
            "either alone would show a false bias."
        )
    elif options.by is not None:
        strata = strata_of(sales.frame[options.by], options.by in codes)
    groups = study_of_each(strata)
    if lost := [name for name in strata if name not in groups]:
        notes.append(f"Trimming left no sale in {len(lost):,} of the groups, such as {lost[0]}.")

    return replace(
        whole,
        by=options.by,
        groups=groups,
        bands=study_of_each(value_bands(proxy, band_edges(proxy[kept]))),
        set_aside=tuple(set_aside),
        notes=tuple(notes),
    )
