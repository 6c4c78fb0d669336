"""How large a workbook would be in memory, found before it is loaded.

calamine loads a sheet as a full rectangle, with a copy of its text in each cell, and has no limit
of its own. So one far-off cell, or one long text on every row, lets a tiny file exhaust memory.
There is a module here for each format that it reads.
"""

import zipfile
from collections.abc import Iterable
from itertools import chain

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.formats.workbooks.extents import ods, xls, xlsb, xlsx
from ridgepole.tables.formats.workbooks.extents.extent import Extent


def check_archive(name: str, archive: zipfile.ZipFile, packed: int) -> None:
    """Refuse an xlsx, xlsb or ods file of `packed` bytes that is past a limit."""
    unpacked = sum(entry.file_size for entry in archive.infolist())
    limits.check_workbook_bytes(name, unpacked, packed)
    sheets = chain(xlsx.extents(archive), xlsb.extents(archive), ods.extents(archive))
    _check(name, sheets, unpacked, packed)


def check_xls(name: str, data: bytes) -> None:
    _check(name, xls.extents(data), len(data), len(data))


def _check(name: str, sheets: Iterable[Extent], unpacked: int, packed: int) -> None:
    cells = 0
    for sheet in sheets:
        if sheet.rows * sheet.columns > limits.SHEET_CELLS:
            raise RidgepoleError(
                f"{name} has a sheet that spans {sheet.rows:,} rows and {sheet.columns:,} columns, "
                f"and the limit is {limits.SHEET_CELLS:,} cells. "
                "Delete stray far-off cells, or save it as CSV."
            )
        cells += sheet.rows * sheet.columns
        if cells > limits.WORKBOOK_CELLS:
            raise RidgepoleError(
                f"The sheets of {name} span over {limits.WORKBOOK_CELLS:,} cells, the limit. "
                "Save the sheet that you need by itself."
            )
        unpacked += sheet.text
        limits.check_workbook_bytes(name, unpacked, packed)
