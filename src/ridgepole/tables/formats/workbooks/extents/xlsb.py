"""The sheets of an xlsb file, whose records are described in Microsoft's [MS-XLSB]."""

import re
import struct
import zipfile
from collections.abc import Iterator

from ridgepole.tables.formats.workbooks.extents.extent import Extent

ROW = 0  # BrtRowHdr
CELLS = range(2, 12)  # those with a value; each starts with its column
SHARED_CELL = 7  # BrtCellIsst
SHARED_STRING = 19  # BrtSSTItem


def extents(archive: zipfile.ZipFile) -> Iterator[Extent]:
    lengths = [
        2 * struct.unpack_from("<xI", record)[0]  # characters of UTF-16
        for entry in archive.namelist()
        if entry.lower().endswith("sharedstrings.bin")
        for kind, record in _records(archive.read(entry))
        if kind == SHARED_STRING
    ]
    for entry in archive.namelist():
        if re.search(r"sheets/(?!binaryIndex)[^/]+\.bin$", entry, re.IGNORECASE):
            yield _extent(archive.read(entry), lengths)


def _extent(sheet: bytes, lengths: list[int]) -> Extent:
    extent = Extent()
    row = 0
    for kind, record in _records(sheet):
        if kind == ROW:
            (row,) = struct.unpack_from("<I", record)
        elif kind in CELLS:
            extent.include(row, struct.unpack_from("<I", record)[0])
            if kind == SHARED_CELL:
                extent.text += lengths[struct.unpack_from("<8xI", record)[0]]
    return extent


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each record's type and contents."""
    at = 0
    while at < len(data):
        kind, at = _number(data, at)
        size, at = _number(data, at)
        yield kind, data[at : at + size]
        at += size


def _number(data: bytes, start: int) -> tuple[int, int]:
    """A number and its end. It has seven bits to a byte, whose eighth says that another follows."""
    number = 0
    for count, byte in enumerate(data[start : start + 4], 1):
        number |= (byte & 0x7F) << 7 * (count - 1)
        if byte < 0x80:
            return number, start + count
    raise ValueError("a record is damaged")
