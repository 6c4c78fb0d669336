"""The verbs that say why a row got its prediction, and whether comparable sales support it."""

from collections.abc import Iterable
from typing import Any

from ridgepole.errors import Option, Remedy, UsageError
from ridgepole.features.columns.coordinates import kilometres
from ridgepole.files import PathLike
from ridgepole.report.formats import check_title
from ridgepole.report.pages.appeal import appeal_sheets
from ridgepole.runner.arguments import Date, Reading, as_list, keywords
from ridgepole.runner.context import Context
from ridgepole.settings import require_level, require_whole
from ridgepole.tables import ReadOptions, parse_date
from ridgepole.training.screen import flagged_rows
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.explanation import Explanation, explain


def prepared_sales(context: Context, table: Any, reading: Reading) -> Sales:
    """Read a table of sales, and screen it, so that comparables can be chosen from it."""
    with context.matched(table, reading, scored=True) as rows:
        return Sales.of(context.pipeline, rows, flagged_rows(context.pipeline, rows))


def explain_rows(
    context: Context,
    rows: Any,
    comparables: Any,
    *,
    only: Iterable[int],
    level: float,
    as_of: Date,
    within: str | None,
    report: PathLike | None,
    title: str | None,
    reading: Reading,
) -> Explanation:
    require_level(level)
    row_numbers = as_list(only)
    for number in row_numbers:
        require_whole("each row number", number, 1)
    km = _limit_in_km(within, comparables)
    _check_report(context, report, title, rows, comparables)
    date_format = keywords(ReadOptions, reading).date_format
    forms = context.pipeline.schema.convention.all_forms
    moment = None if as_of is None else parse_date(as_of, date_format, forms)

    sales = _sales_of(context, comparables, reading)
    if sales and sales.dated_apart:
        as_of = None  # the model reads no date, so it concerns only the comparables
    with context.matched(rows, reading, as_of) as subjects:
        explanation = explain(context.pipeline, subjects, level, sales, row_numbers, moment, km)
    if report is not None:
        appeal_sheets(explanation, title).save(report)
    return explanation


def _limit_in_km(within: str | None, comparables: Any) -> float | None:
    """How far away a comparable may be, if there is a limit."""
    if within is None:
        return None
    km = kilometres(within)
    if comparables is None:
        raise UsageError(
            Option("within"),
            " limits the distance to a comparable",
            Remedy(", so it goes with ", Option("comparables", shown="TABLE")),
            ".",
        )
    return km


def _check_report(
    context: Context, report: PathLike | None, title: str | None, rows: Any, comparables: Any
) -> None:
    check_title(title)
    if title is not None and report is None:
        raise UsageError(
            Option("title"),
            " heads the appeal sheet",
            Remedy(", so it goes with ", Option("report", shown="PAGE.html")),
            ".",
        )
    sales_table = comparables.path if isinstance(comparables, Sales) else comparables
    context.check_output(report, rows, sales_table)


def _sales_of(context: Context, comparables: Any, reading: Reading) -> Sales | None:
    """The prepared sales, whether the caller prepared them or gave a table."""
    if comparables is None:
        return None
    if not isinstance(comparables, Sales):
        return prepared_sales(context, comparables, reading)
    if comparables.register.schema != context.pipeline.schema:
        raise UsageError(
            "These comparables were prepared for another model. "
            "Call comparables(table) on this one."
        )
    return comparables
