"""The identifiers of the rows that a report lists."""

from dataclasses import replace

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import worst_rows
from ridgepole.features.split import ROW
from ridgepole.pipeline.applying import as_written, identifier_columns
from ridgepole.pipeline.records import Training
from ridgepole.tables import Table
from ridgepole.valuation.ratios.exclusions import real_sales


def identified(
    rows: Scored,
    table: Table,
    token: float | None,
    training: Training | None = None,
    level: float = 1.0,
) -> Scored:
    """`rows`, with the identifiers of the worst, which can be read only while `table` is open.

    A report may rank rows by amount or by their ratio's distance from `level`, so both are covered.
    """
    names = identifier_columns(table.source, training)
    if not names:
        return rows
    sales, _ = real_sales(rows, token)
    by_amount = rows.frame[ROW].gather(worst_rows(rows, relative=False))
    by_ratio = sales.frame[ROW].gather(worst_rows(sales, relative=True, aim=level))
    return replace(rows, identifiers=as_written(table, names, {*by_amount, *by_ratio}))
