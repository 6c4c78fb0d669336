"""The sheets of an xls file, whose records are described in Microsoft's [MS-XLS]."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from ridgepole.tables.formats.workbooks.extents.compound import streams
from ridgepole.tables.formats.workbooks.extents.extent import Extent

END = 0x000A  # EOF, of a sheet or of the part that all sheets share
SHARED_STRINGS = 0x00FC  # SST
CONTINUE = 0x003C
ENCRYPTED = 0x002F  # FilePass
SHARED_CELL = 0x00FD  # LabelSst
RUN_OF_CELLS = 0x00BD  # MulRk, which ends with its last column
# Formula, RString, Number, Label, BoolErr and RK too. Each starts with its row and its column.
CELLS = {SHARED_CELL, RUN_OF_CELLS, 0x0006, 0x00D6, 0x0203, 0x0204, 0x0205, 0x027E}
WIDE, PHONETIC, RICH = 0x01, 0x04, 0x08  # a string's flags


def extents(data: bytes) -> Iterator[Extent]:
    for stream in streams(data, ("workbook", "book")):
        extent = Extent()
        lengths: list[int] = []
        for kind, parts in _records(stream):
            if kind == SHARED_STRINGS:
                lengths = _string_lengths(parts)
            elif kind in CELLS:
                _add_cell(extent, kind, parts[0], lengths)
            elif kind == END:
                yield extent
                extent = Extent()
        yield extent


def _add_cell(extent: Extent, kind: int, record: bytes, lengths: list[int]) -> None:
    row, column = struct.unpack_from("<HH", record)
    if kind == RUN_OF_CELLS:
        (column,) = struct.unpack("<H", record[-2:])
    extent.include(row, column)
    if kind == SHARED_CELL and (at := struct.unpack_from("<6xI", record)[0]) < len(lengths):
        extent.text += lengths[at]


def _records(stream: bytes) -> Iterator[tuple[int, list[bytes]]]:
    """Each record's type and contents, followed by those of the records that continue it."""
    current: tuple[int, list[bytes]] = (0, [])
    at = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        if kind == ENCRYPTED:  # which calamine refuses
            return
        if kind != CONTINUE:
            yield current
            current = (kind, [])
        current[1].append(stream[at + 4 : at + 4 + size])
        at += 4 + size
    yield current


def _string_lengths(parts: list[bytes]) -> list[int]:
    """The bytes of each shared string."""
    data = b"".join(parts)
    ends = list(accumulate(map(len, parts)))
    lengths = []
    at = 8  # past two counts
    while at + 3 <= len(data):
        characters, flags = struct.unpack_from("<HB", data, at)
        at += 3
        trailer = 0  # bytes of formatting, after the characters
        if flags & RICH:
            trailer += 4 * int.from_bytes(data[at : at + 2], "little")
            at += 2
        if flags & PHONETIC:
            trailer += int.from_bytes(data[at : at + 4], "little")
            at += 4
        start = at
        at = _past_characters(data, ends, at, characters, flags)
        lengths.append(at - start)
        at += trailer
    return lengths


def _past_characters(data: bytes, ends: list[int], at: int, characters: int, flags: int) -> int:
    """Where a string ends. Each part that it runs into starts with new flags."""
    part = min(bisect_right(ends, at - 1), len(ends) - 1)
    while True:
        width = 2 if flags & WIDE else 1
        room = (ends[part] - at) // width
        if characters <= room or ends[part] == len(data):
            return at + characters * width
        characters -= room
        flags = data[ends[part]]
        at = ends[part] + 1
        part += 1
