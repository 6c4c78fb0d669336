"""What a report needs from a table, which can be read only while that table is open."""

from dataclasses import replace
from typing import Any

import numpy as np

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.analysis.accuracy.residuals import worst_rows
from ridgepole.features.splitting.sides import ROW
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.tables import Table
from ridgepole.valuation.describing import described, written_cells
from ridgepole.valuation.ratios.exclusions import real_sales, token_of

MOST_IDENTIFIERS = 3


def for_a_report(rows: Scored, table: Table, pipeline: Pipeline) -> Scored:
    """The rows that a model scored, with their table's roles and the worst rows' identifiers."""
    rows = described(rows, table, pipeline.schema.roles, pipeline.schema.target)
    return identified(rows, table, token_of(pipeline))


def identified(rows: Scored, table: Table, token: float | None, aim: float = 1.0) -> Scored:
    """Described rows, with the identifiers of the worst as the table spells them.

    A report may rank rows by amount or by their ratio's distance from `aim`, so both are covered.
    """
    source = table.source
    identifiers = list(filter(None, map(source.find, rows.roles.identifiers)))
    address = list(filter(None, map(source.find, rows.roles.address)))
    if not identifiers and not address:
        return rows
    sales, _ = real_sales(rows, token)
    by_amount = rows.frame[ROW].to_numpy()[worst_rows(rows, relative=False)]
    by_ratio = sales.frame[ROW].to_numpy()[worst_rows(sales, relative=True, aim=aim)]
    positions = np.union1d(by_amount, by_ratio)

    cells = written_cells(table, list(dict.fromkeys([*identifiers, *address])), positions)
    texts = {column.name: [_spelled(cell) for cell in column] for column in cells}
    address.sort(key=lambda name: -len("".join(texts[name])))  # the longest part is the street's
    shown = list(dict.fromkeys([*identifiers, *address]))[:MOST_IDENTIFIERS]
    by_position = {
        position: {name: texts[name][at] for name in shown}
        for at, position in enumerate(positions.tolist())
    }
    return replace(rows, identifiers=by_position)


def _spelled(cell: Any) -> str:
    if isinstance(cell, float):  # a workbook holds every number as one
        return f"{cell:.15g}"
    return "" if cell is None else str(cell).strip()
