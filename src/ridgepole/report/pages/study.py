"""The page of a ratio study that has no model: any column of values against a column of prices."""

from collections.abc import Sequence

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.report.pages.html import Report, filled
from ridgepole.report.pages.sections import (
    CHART,
    Pictures,
    map_facts,
    sale_period,
    study_facts,
    worst_facts,
)
from ridgepole.valuation.evidence.points import Scatter
from ridgepole.valuation.ratios.study import RatioStudy


def render_study(
    study: RatioStudy,
    sales: Scored,
    table: str,
    value: str,
    price: str,
    title: str | None,
    notes: Sequence[str],
) -> Report:
    """`value` and `price` name columns of `table`. `notes` are what reading it had to assume."""
    from ridgepole.report.plots import charts
    from ridgepole.report.plots.canvas import styled

    columns = [] if study.by is None or study.by in (value, price) else [study.by]
    facts = {
        "title": title,
        "table": table,
        "value": value,
        "target": price,
        "relative": True,
        "notes": notes,
        "period": sale_period(sales),
        **study_facts(study),
        **worst_facts(sales, True, columns, study.median_ratio),
    }
    points = Scatter.of(sales, price, len(sales.y), relative=True)
    picture = Pictures()
    with styled():
        facts["ratio_picture"] = picture(CHART, charts.ratios, points, "Value")
        facts |= map_facts(sales, True, picture)
    return filled("ratios.html", facts)
