"""What a table holds, as text."""

from typing import Any

from ridgepole.analysis.inspection import ColumnFacts, Inspection
from ridgepole.report.text.layout import WIDTH, bullets, display_width, grid, paragraphs, short
from ridgepole.report.text.roles import roles_lines

MOST_COLUMNS = 40  # of the first rows, even if more would fit


def inspection_text(inspection: Inspection) -> str:
    size = f"{inspection.rows:,} rows and {len(inspection.columns):,} columns"
    titles = ["Column", "kind", "missing", "from", "to", "outliers"]
    return paragraphs(
        [f"{inspection.name}: {size} ({inspection.format})."],
        roles_lines(inspection.roles),
        _first_rows(inspection),
        grid([titles, *map(_column_line, inspection.columns)], left=2),
        bullets(inspection.notes),
    )


def _first_rows(inspection: Inspection) -> list[str]:
    """The head of the table, in as many columns as fit a terminal."""
    head = inspection.head
    cells = [
        [short("" if value is None else str(value)) for value in row]
        for row in [head.columns, *head.rows()]
    ]

    def fits(count: int) -> bool:
        return max(map(display_width, grid(row[:count] for row in cells))) <= WIDTH

    shown = max(filter(fits, range(1, min(head.width, MOST_COLUMNS) + 1)), default=1)
    return grid([*row[:shown], "…"] if shown < len(row) else row for row in cells)


def _column_line(column: ColumnFacts) -> list[Any]:
    kind = column.kind if column.levels is None else f"category, {column.levels:,} levels"
    ends = [f"{end:.10g}" if isinstance(end, float) else end for end in (column.low, column.high)]
    return [column.name, kind, column.missing, *ends, column.outliers]
