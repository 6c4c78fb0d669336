"""Which sheet of a workbook holds the table, and that sheet's cells. A sheet is calamine's."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ridgepole.errors import Option, Remedy, RidgepoleError, suggestion
from ridgepole.tables import limits
from ridgepole.tables.formats.grid.layout import FileLayout, find_layout
from ridgepole.tables.formats.grid.rows import HEAD_ROWS, filled
from ridgepole.tables.values.columns import cell_text
from ridgepole.tables.words import match_key, quoted

Grid = list[list[Any]]
LAYOUT_ROWS = 5 * HEAD_ROWS  # of each sheet, from which one is chosen


class _SheetMatch(NamedTuple):
    expected_names: int
    cells: int
    sheet: Any
    layout: FileLayout


def stated_sheet(name: str, titles: list[str], sheet: str | int) -> str:
    """The title of the sheet that the user gave, by its name or its position."""
    choices = {str(position): title for position, title in enumerate(titles, 1)}
    if isinstance(sheet, str):
        choices |= {match_key(title): title for title in titles}
    if match_key(str(sheet)) not in choices:
        raise RidgepoleError(
            f"{name} has no sheet {quoted(str(sheet))}.{suggestion(str(sheet), titles)} "
            f"Its sheets are: {', '.join(titles)}.",
            Remedy(" Give one to ", Option("sheet", choices=titles, shown=""), "."),
        )
    return choices[match_key(str(sheet))]


def best_sheet(
    name: str, sheets: Iterable[Any], header: bool | None, expect: Sequence[str]
) -> tuple[Any, FileLayout, list[str]]:
    """The first sheet with the most expected names, its layout, and the other tables' titles.

    Covers and notes are passed over, since they are far smaller.
    """
    wanted = set(map(match_key, expect))
    found = []
    refused = []
    for sheet in sheets:
        try:
            layout = layout_of(name, sheet, grid_of(sheet, LAYOUT_ROWS), header, expect)
        except RidgepoleError as refusal:
            refused.append((sheet.height * sheet.width, refusal))
            continue
        hits = len(wanted & set(map(match_key, layout.names)))
        found.append(_SheetMatch(hits, (sheet.height - layout.first) * sheet.width, sheet, layout))
    most, largest = max(((one.expected_names, one.cells) for one in found), default=(0, 0))
    for cells, error in refused:
        if not most and cells > largest:
            raise error
    if not found:
        raise RidgepoleError(f"{name} is empty.")
    best = next(one for one in found if one.expected_names == most and 3 * one.cells >= largest)
    return best.sheet, best.layout, [one.sheet.name for one in found if one is not best]


def grid_of(sheet: Any, height: int | None = None) -> Grid:
    """The sheet's first rows, or all. A merged cell's value is on each of its rows."""
    grid: Grid = sheet.to_python(nrows=height)
    for rows, columns in _merged(sheet, len(grid)):
        for row in rows[1:]:
            grid[row][columns.start] = grid[rows.start][columns.start]
    return grid


def as_texts(grid: Grid) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in grid]


def layout_of(
    name: str, sheet: Any, grid: Grid, header: bool | None, expect: Sequence[str]
) -> FileLayout:
    """A merged heading counts as over each of its columns. A title, alone on its row, does not."""
    texts = as_texts(grid)
    headings = [
        (texts[row], columns)
        for rows, columns in _merged(sheet, min(len(grid), HEAD_ROWS))
        for row in rows
        if len(filled(texts[row])) > 1
    ]
    for cells, columns in headings:
        cells[columns.start : columns.stop] = [cells[columns.start]] * len(columns)
    return find_layout(texts, name, header, expect)


def check_merged(name: str, sheet: Any, packed: int) -> None:
    """A merged cell's text is stored once, and counts to the limit for each cell that it covers."""
    merged = _merged(sheet, sheet.height)
    if not merged:
        return
    if sum(len(rows) * len(columns) for rows, columns in merged) > limits.SHEET_CELLS:
        raise RidgepoleError(f"{name} has merged cells that overlap. Save it as CSV.")
    # Filling shares one string among the rows, so it takes no memory yet.
    grid = grid_of(sheet, max(rows.stop for rows, _ in merged))
    text = 0
    for rows, columns in merged:
        value = grid[rows.start][columns.start]
        text += len(cell_text(value).encode()) * len(rows) * len(columns)
        limits.check_workbook_bytes(name, text, packed)


def _merged(sheet: Any, height: int) -> list[tuple[range, range]]:
    """The rows and the columns of each merged cell that begins in the first `height` rows."""
    from python_calamine import MergedCellsNotSupported

    try:
        corners = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return []
    top, left = sheet.start
    merged = []
    for (first_row, first_column), (last_row, last_column) in corners:
        rows = range(first_row - top, min(last_row - top + 1, height))
        columns = range(first_column - left, min(last_column - left + 1, sheet.width))
        if 0 <= rows.start < height and 0 <= columns.start < sheet.width:
            merged.append((rows, columns))
    return merged
