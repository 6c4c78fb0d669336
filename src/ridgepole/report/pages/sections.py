"""What a board reads, on a model's page and on a ratio study's: the study, the map and the worst rows."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import worst_rows
from ridgepole.analysis.interpretation.probing import as_dates
from ridgepole.features.columns.clock import plausible_days
from ridgepole.features.columns.schema import MICROSECONDS_A_DAY
from ridgepole.features.roles.names import is_sale_date
from ridgepole.features.split import ROW
from ridgepole.report.pages.html import Report, filled
from ridgepole.report.text import ratios as ratio_text
from ridgepole.standard import ACCEPTED
from ridgepole.valuation.evidence.maps import map_of
from ridgepole.valuation.evidence.points import Points
from ridgepole.valuation.market.index import period_name
from ridgepole.valuation.ratios.study import RatioStudy

MOST_GROUPS = 100
CHART = (
    4.5,
    3.7,
    0.75,
    0.85,
)  # inches: the width, the height, and the margins to the left and below
MAP_WIDTH = 4.5


class Pictures:
    """Draws panels as elements of one page. Use it within `canvas.styled`."""

    def __init__(self) -> None:
        self._numbers = count()

    def __call__(self, size: tuple[float, ...], draw: Callable[..., None], *arguments: Any) -> Any:
        from markupsafe import Markup

        from ridgepole.report.plots.canvas import inline_svg, tile

        axes = tile(*size)
        draw(axes, *arguments)
        return Markup(inline_svg(axes.figure, f"f{next(self._numbers)}"))


def period_text(period: tuple[float, float] | None, unit: str = "day") -> str | None:
    if period is None:
        return None
    names = (
        period_name(moment, "day" if unit == "hour" else unit)
        for moment in as_dates(np.array(period))
    )
    return " to ".join(dict.fromkeys(names))


def study_facts(study: RatioStudy | None) -> dict[str, Any]:
    if study is None:
        return {"study": None}
    cells, groups = ratio_text.ratio_cells(study), ratio_text.leading_groups(study, MOST_GROUPS)
    return {
        "study": study,
        "cells": cells,
        "judged": [cells[key] for key in ACCEPTED if cells[key].verdict],
        "bands": [
            (name, band.rows, ratio_text.ratio_cells(band)) for name, band in study.bands.items()
        ],
        "groups": [
            (name, group.rows, ratio_text.ratio_cells(group)) for name, group in groups.items()
        ],
        "groups_line": ratio_text.groups_line(study, len(groups)),
        "interval": ratio_text.INTERVAL,
        "starred": ratio_text.STARRED,
    }


def worst_facts(
    rows: Scored | None, relative: bool, columns: Sequence[str], level: float = 1.0
) -> dict[str, Any]:
    """`columns` are those of the rows' frame to show, beside the identifiers."""
    if rows is None:
        return {"worst": []}
    found: list[Mapping[str, Any]] = []
    for at in worst_rows(rows, relative, level).tolist():
        position, actual, value = rows.frame[ROW][at], float(rows.y[at]), float(rows.predicted[at])
        cells = {name: _plain(rows.frame[name][at]) for name in columns}
        row = {"row": position + 1, "actual": actual, "value": value, "cells": cells}
        found.append(row | {"identifiers": rows.identifiers.get(position, {})})
    names = [
        name
        for name in found[0]["identifiers"]
        if any(row["identifiers"].get(name) for row in found)
    ]
    return {
        "worst": found,
        "identifiers": names,
        "worst_columns": [name for name in columns if name not in names],
    }


def _plain(value: Any) -> Any:
    return str(value).removesuffix(" 00:00:00") if hasattr(value, "isoformat") else value


def map_facts(rows: Scored | None, relative: bool, picture: Pictures) -> dict[str, Any]:
    from ridgepole.report.plots import maps

    if rows is None or (found := map_of(rows, relative)) is None:
        return {"map": None}
    size = (MAP_WIDTH, maps.height_for(found, MAP_WIDTH), 0.6, 0.8)
    return {"map": found, "map_picture": picture(size, maps.draw, found)}


def render_study(
    study: RatioStudy,
    sales: Scored,
    table: str,
    value: str,
    price: str,
    title: str | None,
    notes: Sequence[str],
) -> Report:
    """The page of `ratios`. `notes` are what reading the table skipped or assumed."""
    from ridgepole.report.plots import charts
    from ridgepole.report.plots.canvas import styled

    dates = [
        name
        for name, kind in sales.frame.schema.items()
        if kind == pl.Datetime and is_sale_date(name)
    ][:1]
    columns = [
        name for name in dict.fromkeys([*dates, study.by]) if name and name not in (value, price)
    ]
    found = {
        "title": title,
        "table": table,
        "value": value,
        "target": price,
        "relative": True,
        "notes": notes,
    }
    found |= {"period": period_text(_period(sales.frame[dates[0]])) if dates else None}
    points, picture = Points.of(sales, price, len(sales.y), True), Pictures()
    with styled():
        drawn = {"ratio_picture": picture(CHART, charts.ratios, points, "Value")} | map_facts(
            sales, True, picture
        )
    return filled(
        "ratios.html",
        found | drawn | study_facts(study) | worst_facts(sales, True, columns, study.median_ratio),
    )


def _period(dates: pl.Series) -> tuple[float, float] | None:
    """Without a stand-in such as 1900-01-01."""
    days, (first, last) = (
        dates.drop_nulls().to_physical().to_numpy() / MICROSECONDS_A_DAY,
        plausible_days(dates),
    )
    days = days[(first <= days) & (days <= last)]
    return (days.min(), days.max()) if len(days) else None
