"""A sheet of an Excel workbook."""

import os
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import polars as pl

from ridgepole.errors import RidgepoleError, suggestion
from ridgepole.tables import extents, limits
from ridgepole.tables.footer import TAIL_ROWS, find_footer
from ridgepole.tables.frames import cut_frame
from ridgepole.tables.layout import HEAD_ROWS, FileLayout, filled, find_layout
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.records import opened
from ridgepole.tables.source import Cut, Source
from ridgepole.tables.table import UntypedPartition
from ridgepole.tables.values.columns import EXACT_INTEGERS, cell_text, from_objects
from ridgepole.tables.words import counted, match_key, quoted
from ridgepole.tables.xlsx import uncalculated

Grid = list[list[Any]]
_OF_A_COLUMN = re.compile(
    r"=(SUM|AVERAGE|SUBTOTAL)\((\d+,)?(\$?([A-Z]+)\$?\d+:\$?\4\$?\d+|\w*\[[^]@]+\])\)", re.IGNORECASE
)


def open_workbook(name: str, file: Path | bytes, options: ReadOptions, expect: Sequence[str]) -> Source:
    import python_calamine

    with opened(name, file) as stream:
        try:
            packed = stream.seek(0, os.SEEK_END)
            archive = _checked_archive(name, stream, packed)
            stream.seek(0)
            book = python_calamine.CalamineWorkbook.from_filelike(stream)
            visible = python_calamine.SheetVisibleEnum.Visible
            titles = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            titles = titles if options.sheet is None else [_stated_sheet(name, book.sheet_names, options.sheet)]
            merges = not archive or "content.xml" not in archive.namelist()  # calamine cannot see those of ODS
            sheet, layout, others = _best_sheet(name, book, titles, options.header, expect, merges, packed)
            grid, formulas = _grid(sheet), uncalculated(archive, sheet.name) if archive else {}
        except (RidgepoleError, MemoryError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # the zip, the XML and calamine each fail in their own ways, with panics too
            raise RidgepoleError(f"Cannot read {name} as a workbook: {error}. Save it again as xlsx or CSV.") from None
    (top, left), title, notes = sheet.start, quoted(sheet.name), []
    formulas = {(row - top, column - left): text for (row, column), text in formulas.items() if row >= top}
    if len(grid) > 5 * HEAD_ROWS and len(layout.kept) < layout.width:  # a column may begin further down
        layout = find_layout(_spanned(sheet, grid), name, options.header, expect)
    totals = {row for (row, _), text in formulas.items() if row >= layout.first and _OF_A_COLUMN.fullmatch(text)}
    totals = totals if 2 * len(totals) <= len(grid) - layout.first else set()  # a running sum is no total
    rows = [at for at in range(layout.first, len(grid)) if at not in totals]
    footer, footnotes = find_footer(_texts([grid[at] for at in rows[-TAIL_ROWS:]]), layout)
    data = [at for at in rows[: len(rows) - footer] if grid[at] != layout.header]
    if totals:
        notes.append(f"Skipped {counted(len(totals), 'row')} of totals, known by the formulas.")
    if repeats := len(rows) - footer - len(data):
        notes.append(f"Skipped {counted(repeats, 'repeated header')}.")
    if others:
        notes.insert(0, f"Read the sheet {title}; --sheet chooses another: {', '.join(others)}.")
    own, unreadable, is_data = dict(zip(layout.kept, layout.names, strict=True)), dict[str, str](), set(data)
    for (row, column), text in sorted(formulas.items()):
        if column in own and row in is_data:
            grid[row][column] = ""
            unreadable.setdefault(
                own[column],
                f"its formulas, such as {quoted(text)} in row {top + row + 1} of sheet {title}, were never calculated. "
                "Open the workbook in a spreadsheet and save it again",
            )

    def cut(how: Cut) -> tuple[list[UntypedPartition], list[str]]:
        kept = [at for at in data if how.keeps_blank_rows or any(str(cell).strip() for cell in grid[at])]
        frame = pl.DataFrame({own[column]: _column([grid[at][column] for at in kept]) for column in own})
        blank = [f"Skipped {counted(len(data) - len(kept), 'empty row')}."] if len(kept) < len(data) else []
        return cut_frame(frame, f"{name}, sheet {title}, ", [top + at + 1 for at in kept]), blank + footnotes

    has_header = layout.header is not None
    form = f"workbook, sheet {title}, {'with a' if has_header else 'no'} header"
    source = Source(
        name, None, layout.names, form, cut, options, layout.unnamed, has_header, notes + layout.notes, True
    )
    source.unreadable = unreadable
    source.sample = [[cell if type(cell := grid[at][c]) is str else "" for c in own] for at in data[:HEAD_ROWS]]
    return source


def _checked_archive(name: str, stream: IO[bytes], packed: int) -> zipfile.ZipFile | None:
    """Refuse a workbook that is past a limit. All formats but xls are zip archives."""
    stream.seek(0)
    if stream.read(2) == b"PK":
        archive = zipfile.ZipFile(stream)
        extents.check_archive(name, archive, packed)
        return archive
    stream.seek(0)
    extents.check_xls(name, stream.read())
    return None


def _column(cells: list[Any]) -> pl.Series:
    values = from_objects([None if cell == "" else cell for cell in cells])
    if values.dtype == pl.Float64 and ((values == values.round()) & (values.abs() < EXACT_INTEGERS)).all():
        return values.cast(pl.Int64)  # a workbook stores every number as a float
    return values


def _merged(sheet: Any, height: int) -> list[tuple[range, range]]:
    """The rows and the columns of each merged cell that begins in the grid."""
    from python_calamine import MergedCellsNotSupported

    top, left = sheet.start
    with suppress(MergedCellsNotSupported):
        return [
            (range(row - top, min(last_row - top + 1, height)), range(column - left, min(last - left + 1, sheet.width)))
            for (row, column), (last_row, last) in sheet.merged_cell_ranges
            if 0 <= row - top < height and 0 <= column - left < sheet.width
        ]
    return []


def _check_merged(name: str, sheet: Any, packed: int) -> None:
    """A merged cell's text is stored once, and counts for each cell that it covers."""
    merged = _merged(sheet, sheet.height)
    if not merged:
        return
    if sum(len(rows) * len(columns) for rows, columns in merged) > limits.SHEET_CELLS:
        raise RidgepoleError(f"{name} has merged cells that overlap. Save it as CSV.")
    # Filling shares one string among the rows, so it takes no memory yet.
    grid = _grid(sheet, max(rows.stop for rows, _ in merged))
    text = 0
    for rows, columns in merged:
        value = grid[rows.start][columns.start]
        text += len(cell_text(value).encode()) * len(rows) * len(columns)
        limits.check_workbook_bytes(name, text, packed)


def _grid(sheet: Any, height: int | None = None) -> Grid:
    """A merged cell's value is on each of its rows."""
    grid = sheet.to_python(nrows=height)
    for rows, columns in _merged(sheet, len(grid)):
        for row in rows[1:]:
            grid[row][columns.start] = grid[rows.start][columns.start]
    return grid


def _spanned(sheet: Any, grid: Grid) -> list[list[str]]:
    """As text, in which a heading is also over each of its columns. A title, alone on its row, is not."""
    texts = _texts(grid)
    spans = [(row, columns) for rows, columns in _merged(sheet, min(len(grid), HEAD_ROWS)) for row in rows]
    for row, columns in [(row, columns) for row, columns in spans if len(filled(texts[row])) > 1]:
        texts[row][columns.start : columns.stop] = [texts[row][columns.start]] * len(columns)
    return texts


def _texts(grid: Grid) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in grid]


def _stated_sheet(name: str, titles: list[str], sheet: str | int) -> str:
    choices = {str(at): title for at, title in enumerate(titles, 1)}
    if isinstance(sheet, str):
        choices |= {match_key(title): title for title in titles}
    if match_key(str(sheet)) not in choices:
        raise RidgepoleError(
            f"{name} has no sheet {quoted(str(sheet))}.{suggestion(str(sheet), titles)} "
            f"Its sheets are: {', '.join(titles)}."
        )
    return choices[match_key(str(sheet))]


def _best_sheet(
    name: str, book: Any, titles: list[str], header: bool | None, expect: Sequence[str], merges: bool, packed: int
) -> tuple[Any, FileLayout, list[str]]:
    """The first sheet with the most expected names, passing over covers and notes, which are far smaller."""
    wanted = set(map(match_key, expect))
    found, problems = [], []
    for title in titles:
        sheet = book.get_sheet_by_name(title, load_merged_cells=merges)
        if sheet.start is None:
            continue
        _check_merged(name, sheet, packed)
        try:
            layout = find_layout(_spanned(sheet, _grid(sheet, 5 * HEAD_ROWS)), name, header, expect)
        except RidgepoleError as problem:
            problems.append((sheet.height * sheet.width, problem))
            continue
        hits = len(wanted & set(map(match_key, layout.names)))
        found.append((hits, (sheet.height - layout.first) * sheet.width, sheet, layout))
    most, largest = max((entry[:2] for entry in found), default=(0, 0))
    for size, refusal in problems:
        if not most and size > largest:
            raise refusal
    if not found:
        raise RidgepoleError(f"{name} is empty.")
    sheet, layout = next((s, lay) for hits, size, s, lay in found if hits == most and 3 * size >= largest)
    return sheet, layout, [s.name for _, _, s, _ in found if s is not sheet]
