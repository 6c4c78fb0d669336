"""A sheet of an Excel workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ridgepole.errors import RidgepoleError, suggestion
from ridgepole.tables import limits
from ridgepole.tables.footer import TAIL_ROWS, find_footer
from ridgepole.tables.frames import cell_text, cut_frame, from_objects
from ridgepole.tables.layout import HEAD_ROWS, FileLayout, find_layout
from ridgepole.tables.options import ReadOptions
from ridgepole.tables.source import Source
from ridgepole.tables.survey import EXACT_INTEGERS
from ridgepole.tables.table import Scratch, UntypedPartition
from ridgepole.tables.words import counted, match_key, quoted

Grid = list[list[Any]]


def open_workbook(name: str, file: Path | bytes, options: ReadOptions, expect: Sequence[str]) -> Source:
    import python_calamine

    try:
        with io.BytesIO(file) if isinstance(file, bytes) else open(file, "rb") as stream:
            _check_size(name, stream)
            stream.seek(0)
            book = python_calamine.CalamineWorkbook.from_filelike(stream)
        visible = python_calamine.SheetVisibleEnum.Visible
        titles = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        titles = titles if options.sheet is None else [_stated_sheet(name, book.sheet_names, options.sheet)]
        title, top, grid, layout, others = _best_sheet(name, book, titles, options.header, expect)
    except RidgepoleError:
        raise
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error, OverflowError, ValueError) as error:
        raise RidgepoleError(f"Cannot read {name} as a workbook: {error}. Save it again as xlsx or CSV.") from None
    body = grid[layout.first :]
    footer, footnotes = find_footer(_texts(body[-TAIL_ROWS:]), layout)
    body = body[: len(body) - footer]
    kept = [at for at, row in enumerate(body) if row != layout.header and any(str(c).strip() for c in row)]
    notes = list(layout.notes)
    if skipped := len(body) - len(kept):
        notes.append(f"Skipped {counted(skipped, 'empty or repeated header row')}.")
    if others:
        notes.insert(0, f"Read the sheet {quoted(title)}; --sheet chooses another: {', '.join(others)}.")
    frame = pl.DataFrame(
        {
            own: _column([body[at][column] for at in kept], options.decimal)
            for own, column in zip(layout.names, layout.kept, strict=True)
        }
    )
    numbers = [top + layout.first + at + 1 for at in kept]

    def cut(scratch: Scratch, remote: bool) -> tuple[list[UntypedPartition], list[str]]:
        return cut_frame(frame, f"{name}, sheet {quoted(title)}, ", numbers), footnotes

    has_header = layout.header is not None
    form = f"workbook, sheet {quoted(title)}, {'with a' if has_header else 'no'} header"
    return Source(name, None, layout.names, form, cut, options, layout.unnamed, has_header, notes, True)


def _column(cells: list[Any], decimal: str | None) -> pl.Series:
    values = from_objects([None if cell == "" else cell for cell in cells], decimal)
    if values.dtype == pl.Float64 and ((values == values.round()) & (values.abs() < EXACT_INTEGERS)).all():
        return values.cast(pl.Int64)  # a workbook stores every number as a float
    return values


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
    name: str, book: Any, titles: list[str], header: bool | None, expect: Sequence[str]
) -> tuple[str, int, Grid, FileLayout, list[str]]:
    """The first sheet with the most expected names, passing over covers and notes, which are far smaller."""
    wanted = set(map(match_key, expect))
    found, problems = [], []
    for title in titles:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        if sheet.start is None:
            continue
        try:
            layout = find_layout(_texts(sheet.to_python(nrows=5 * HEAD_ROWS)), name, header, expect)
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
    grid = sheet.to_python()
    if len(grid) > 5 * HEAD_ROWS and len(layout.kept) < layout.width:  # a column may begin further down
        layout = find_layout(_texts(grid), name, header, expect)
    return sheet.name, sheet.start[0], grid, layout, [s.name for _, _, s, _ in found if s is not sheet]


def _check_size(name: str, stream: Any) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell in a tiny file could exhaust memory."""
    if not zipfile.is_zipfile(stream):
        return
    with zipfile.ZipFile(stream) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise RidgepoleError(f"{name} unpacks to over {limits.WORKBOOK_BYTES >> 20:,} MB. Save it as CSV.")
        for entry in archive.namelist():
            if not re.search(r"worksheets/[^/]+\.xml$", entry):
                continue
            rows = columns = 0
            with archive.open(entry) as sheet:
                while block := sheet.read(1 << 22):
                    if cells := re.findall(rb' r="([A-Z]{1,3})(\d+)"[^>/]*>', block):
                        rows = max(rows, int(cells[-1][1]))
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
            if rows * columns > limits.SHEET_CELLS:
                raise RidgepoleError(
                    f"{name} has a sheet that spans {rows:,} rows and {columns:,} columns, and the limit is "
                    f"{limits.SHEET_CELLS:,} cells. Delete stray far-off cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
