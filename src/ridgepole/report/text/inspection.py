"""What a table holds, as text."""

from typing import Any

from ridgepole.analysis.inspection import Inspection
from ridgepole.report.text.layout import WIDTH, bullets, display_width, grid, paragraphs, short
from ridgepole.report.text.roles import roles_lines


def inspection_text(found: Inspection) -> str:
    rows = [
        [
            c.name,
            c.kind if c.levels is None else f"category, {c.levels:,} levels",
            c.missing,
            _plain(c.low),
            _plain(c.high),
            c.outliers,
        ]
        for c in found.columns
    ]
    cells = [
        [short("" if value is None else str(value)) for value in row]
        for row in [found.head.columns, *found.head.rows()]
    ]
    shown = max(
        n
        for n in range(1, min(len(cells[0]), 40) + 1)
        if n == 1 or max(map(display_width, grid(row[:n] for row in cells))) <= WIDTH
    )
    first = grid([*row[:shown], "…"] if shown < len(row) else row for row in cells)
    return paragraphs(
        [f"{found.name}: {found.rows:,} rows and {len(found.columns):,} columns ({found.format})."],
        roles_lines(found.roles),
        first,
        grid([["Column", "kind", "missing", "from", "to", "outliers"], *rows], left=2),
        bullets(found.notes),
    )


def _plain(value: Any) -> Any:
    return f"{value:.10g}" if isinstance(value, float) else value
