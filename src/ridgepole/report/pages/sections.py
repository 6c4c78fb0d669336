"""The sections that a model's page and a ratio study's share: the study, the map, the worst rows.

Each `…_facts` function gives the values that one part of `templates/sections.html` shows.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import worst_rows
from ridgepole.analysis.interpretation.probing import as_dates
from ridgepole.features.columns.clock import Clock, numbers_of, plausible_days
from ridgepole.features.splitting.sides import ROW
from ridgepole.report.text import ratios
from ridgepole.standard import ACCEPTED
from ridgepole.valuation.evidence.maps import map_of
from ridgepole.valuation.market.periods import Span, period_name, short_date, span_of
from ridgepole.valuation.ratios.study import RatioStudy


class Size(NamedTuple):
    """A picture's size, and its margins to the left and below, in inches."""

    width: float
    height: float
    left: float
    bottom: float


MOST_GROUPS = 100
CHART = Size(4.5, 3.7, left=0.75, bottom=0.85)


class Pictures:
    """Draws panels as elements of one page. Use it within `canvas.styled`."""

    def __init__(self) -> None:
        self._numbers = count()

    def __call__(self, size: Size, draw: Callable[..., None], *arguments: Any) -> Any:
        from markupsafe import Markup

        from ridgepole.report.plots.canvas import inline_svg, tile

        axes = tile(*size)
        draw(axes, *arguments)
        return Markup(inline_svg(axes.figure, f"f{next(self._numbers)}"))


def span_text(span: Span | None, clock: Clock | None) -> str | None:
    """Such as "March 2019 to May 2021", as exactly as the clock tells, but without hours."""
    if span is None or clock is None:
        return None
    period = "day" if clock.period == "hour" else clock.period
    names = (period_name(moment, period) for moment in as_dates(np.array(span)))
    return " to ".join(dict.fromkeys(names))


def sale_period(rows: Scored | None) -> str | None:
    """When some rows sold, without any stand-in such as 1900-01-01."""
    if rows is None or rows.roles.time is None:
        return None
    days = rows.roles.time.days(rows.frame)
    first, last = plausible_days(pl.Series(days, nan_to_null=True))
    return span_text(span_of(days[(first <= days) & (days <= last)]), rows.roles.time)


def study_facts(study: RatioStudy | None) -> dict[str, Any]:
    if study is None:
        return {"study": None}

    def lines(parts: Mapping[str, RatioStudy]) -> list[tuple[str, int, Any]]:
        return [(name, part.rows, ratios.ratio_cells(part)) for name, part in parts.items()]

    cells = ratios.ratio_cells(study)
    groups = ratios.leading_groups(study, MOST_GROUPS)
    return {
        "study": study,
        "cells": cells,
        "judged": [cells[figure] for figure in ACCEPTED if cells[figure].verdict],
        "bands": lines(study.bands),
        "groups": lines(groups),
        "groups_line": ratios.groups_line(study, len(groups)),
        "interval": ratios.INTERVAL,
        "starred": ratios.STARRED,
    }


def worst_facts(
    rows: Scored | None, relative: bool, columns: Sequence[str], aim: float = 1.0
) -> dict[str, Any]:
    """The worst rows, with their identifiers, their time, and these other `columns`."""
    if rows is None:
        return {"worst": []}
    time = rows.roles.time.columns if rows.roles.time else ()
    columns = list(dict.fromkeys([*time, *columns]))
    worst: list[dict[str, Any]] = []
    for at in worst_rows(rows, relative, aim).tolist():
        position = rows.frame[ROW][at]
        worst.append(
            {
                "row": position + 1,
                "actual": float(rows.y[at]),
                "value": float(rows.predicted[at]),
                "cells": {name: _cell(rows, name, at) for name in columns},
                "identifiers": rows.identifiers.get(position, {}),
            }
        )
    identifiers = [
        name
        for name in worst[0]["identifiers"]
        if any(row["identifiers"].get(name) for row in worst)
    ]
    others = [name for name in columns if name not in identifiers]
    return {"worst": worst, "identifiers": identifiers, "worst_columns": others}


def _cell(rows: Scored, name: str, at: int) -> Any:
    """One cell. A date is text, and one that stands for a month or a quarter is written as such."""
    column = rows.frame[name]
    if column.dtype != pl.Datetime or column[at] is None:
        return column[at]
    clock = rows.roles.time
    if clock and clock.columns == (name,) and clock.period != "hour":
        return short_date(numbers_of(column[at : at + 1])[0], clock.period)
    return str(column[at]).removesuffix(" 00:00:00")


def map_facts(rows: Scored | None, relative: bool, picture: Pictures) -> dict[str, Any]:
    from ridgepole.report.plots import maps

    area = None if rows is None else map_of(rows, relative)
    if area is None:
        return {"map": None}
    left = 0.6 if area.coordinates.on_globe else 0.7  # a grid's numbers are longer
    size = Size(CHART.width, maps.height_for(area, CHART.width), left, bottom=0.8)
    return {"map": area, "map_picture": picture(size, maps.draw, area)}
