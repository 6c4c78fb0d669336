"""The identifiers of the rows that a report lists."""

from dataclasses import replace

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import worst
from ridgepole.features.split import ROW
from ridgepole.pipeline.applying import as_written, identifier_columns
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Training
from ridgepole.tables import Table
from ridgepole.valuation.ratios.study import real_sales


def token_of(pipeline: Pipeline) -> float | None:
    """The amount up to which a price is no real one; None if the model leaves that to be judged from the prices."""
    return pipeline.token if pipeline.training.settings.screen else 0.0


def identified(
    rows: Scored, table: Table, token: float | None, training: Training | None = None, level: float = 1.0
) -> Scored:
    """With the identifiers of those that a report may list, which can be read only while the table is open."""
    if not (names := identifier_columns(table.source, training)):
        return rows
    sales = real_sales(rows, token)[0]
    positions = {*rows.frame[ROW].gather(worst(rows, False)), *sales.frame[ROW].gather(worst(sales, True, level))}
    return replace(rows, identifiers=as_written(table, names, positions))
