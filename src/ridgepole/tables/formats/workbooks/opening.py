"""A sheet of a workbook as a table."""

import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import polars as pl

from ridgepole.errors import Message, Option, Remedy, RidgepoleError
from ridgepole.tables.formats.frames import cut_frame
from ridgepole.tables.formats.grid.footer import TAIL_ROWS, find_footer
from ridgepole.tables.formats.grid.layout import FileLayout
from ridgepole.tables.formats.grid.rows import HEAD_ROWS
from ridgepole.tables.formats.streams import opened
from ridgepole.tables.formats.workbooks import extents, sheets
from ridgepole.tables.formats.workbooks.formulas import Formulas, uncalculated
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.source import Partitioning, Source
from ridgepole.tables.table import UntypedPartition
from ridgepole.tables.values.columns import EXACT_INTEGERS, from_objects
from ridgepole.tables.words import counted, quoted

_TOTAL_OF_A_COLUMN = re.compile(
    r"=(SUM|AVERAGE|SUBTOTAL)\((\d+,)?(\$?([A-Z]+)\$?\d+:\$?\4\$?\d+|\w*\[[^]@]+\])\)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Sheet:
    title: str
    top: int  # the sheet's rows above the grid
    grid: sheets.Grid
    layout: FileLayout
    formulas: Formulas  # those with no result, by their place in the grid
    others: list[str]  # the titles of the workbook's other tables


def open_workbook(
    name: str, file: Path | bytes, options: ReadOptions, expect: Sequence[str]
) -> Source:
    with opened(name, file) as stream:
        try:
            sheet = _load_sheet(name, stream, options, expect)
        except (RidgepoleError, MemoryError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # the zip, the XML and calamine each fail in their own way
            raise RidgepoleError(
                f"Cannot read {name} as a workbook: {error}. Save it again as xlsx or CSV."
            ) from None
    grid = sheet.grid
    layout = sheet.layout
    title = quoted(sheet.title)
    data, notes, footnotes = _rows_of_data(sheet)
    if sheet.others:
        option = Option("sheet", choices=sheet.others, shown="")
        choice = Remedy("; ", option, f" chooses another: {', '.join(sheet.others)}")
        notes.insert(0, Message(f"Read the sheet {title}", choice, "."))
    unreadable = _blank_uncalculated(sheet, data)

    def cut(how: Partitioning) -> tuple[list[UntypedPartition], list[str]]:
        kept = [at for at in data if how.keeps_blank_rows or not _is_blank(grid[at])]
        columns = (_column([grid[at][column] for at in kept]) for column in layout.kept)
        frame = pl.DataFrame(dict(zip(layout.names, columns, strict=True)))
        blank = len(data) - len(kept)
        skipped = [f"Skipped {counted(blank, 'empty row')}."] if blank else []
        row_numbers = [sheet.top + at + 1 for at in kept]
        return cut_frame(frame, f"{name}, sheet {title}, ", row_numbers), skipped + footnotes

    header = "no header" if layout.header is None else "with a header"
    first_rows = ([grid[at][column] for column in layout.kept] for at in data[:HEAD_ROWS])
    return Source(
        name,
        layout.names,
        f"workbook, sheet {title}, {header}",
        cut,
        options,
        unnamed=layout.unnamed,
        has_header=layout.header is not None,
        notes=notes + layout.notes,
        in_memory=True,
        sample=[[cell if type(cell) is str else "" for cell in row] for row in first_rows],
        unreadable=unreadable,
    )


def _load_sheet(
    name: str, stream: IO[bytes], options: ReadOptions, expect: Sequence[str]
) -> _Sheet:
    import python_calamine

    packed = stream.seek(0, os.SEEK_END)
    archive = _checked_archive(name, stream, packed)
    stream.seek(0)
    book = python_calamine.CalamineWorkbook.from_filelike(stream)
    visible = python_calamine.SheetVisibleEnum.Visible
    titles = [one.name for one in book.sheets_metadata if one.visible == visible]
    if options.sheet is not None:
        titles = [sheets.stated_sheet(name, book.sheet_names, options.sheet)]
    is_ods = archive and "content.xml" in archive.namelist()  # calamine cannot see its merges

    def filled_sheets() -> Iterator[Any]:
        for title in titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=not is_ods)
            if sheet.start is not None:
                sheets.check_merged(name, sheet, packed)
                yield sheet

    sheet, layout, others = sheets.best_sheet(name, filled_sheets(), options.header, expect)
    grid = sheets.grid_of(sheet)
    if len(grid) > sheets.LAYOUT_ROWS and len(layout.kept) < layout.width:
        # A column that seemed empty may begin further down.
        layout = sheets.layout_of(name, sheet, grid, options.header, expect)
    top, left = sheet.start
    in_sheet = uncalculated(archive, sheet.name) if archive else {}
    formulas = {(row - top, at - left): text for (row, at), text in in_sheet.items() if row >= top}
    return _Sheet(sheet.name, top, grid, layout, formulas, others)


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


def _rows_of_data(sheet: _Sheet) -> tuple[list[int], list[str], list[str]]:
    """Their places in the grid, notes on the rows skipped among them, and notes on the footer."""
    grid = sheet.grid
    layout = sheet.layout
    totals = {
        row
        for (row, _), formula in sheet.formulas.items()
        if row >= layout.first and _TOTAL_OF_A_COLUMN.fullmatch(formula)
    }
    if 2 * len(totals) > len(grid) - layout.first:  # a running sum is no total
        totals = set()
    rows = [at for at in range(layout.first, len(grid)) if at not in totals]
    footer, footnotes = find_footer(sheets.as_texts([grid[at] for at in rows[-TAIL_ROWS:]]), layout)
    rows = rows[: len(rows) - footer]
    data = [at for at in rows if grid[at] != layout.header]
    notes = []
    if totals:
        notes.append(f"Skipped {counted(len(totals), 'row')} of totals, known by the formulas.")
    if repeats := len(rows) - len(data):
        notes.append(f"Skipped {counted(repeats, 'repeated header')}.")
    return data, notes, footnotes


def _blank_uncalculated(sheet: _Sheet, data: Sequence[int]) -> dict[str, str]:
    """Blank the data's formulas that have no result, and say why their columns cannot be read."""
    names = dict(zip(sheet.layout.kept, sheet.layout.names, strict=True))
    rows = set(data)
    unreadable: dict[str, str] = {}
    for (row, column), formula in sorted(sheet.formulas.items()):
        if column in names and row in rows:
            sheet.grid[row][column] = ""
            unreadable.setdefault(
                names[column],
                f"its formulas, such as {quoted(formula)} in row {sheet.top + row + 1} of sheet "
                f"{quoted(sheet.title)}, were never calculated. "
                "Open the workbook in a spreadsheet and save it again",
            )
    return unreadable


def _is_blank(row: Sequence[Any]) -> bool:
    return not any(str(cell).strip() for cell in row)


def _column(cells: list[Any]) -> pl.Series:
    """A workbook stores every number as a float, so whole ones become integers again."""
    values = from_objects([None if cell == "" else cell for cell in cells])
    if values.dtype != pl.Float64:
        return values
    whole = (values == values.round()) & (values.abs() < EXACT_INTEGERS)
    return values.cast(pl.Int64) if whole.all() else values
