"""The container of an xls file: a small file system, described in Microsoft's [MS-CFB].

A stream is a chain of sectors, and a table gives each sector's next.
"""

import struct
from collections.abc import Collection, Iterator

import numpy as np

LAST_SECTOR = 0xFFFFFFFA  # higher numbers are marks, such as the end of a chain
SMALL_STREAM = 4096  # one below this size is kept in small sectors, inside the root's stream
SMALL_SECTOR = 64
ENTRY = struct.Struct("<64s52xII4x")  # of the directory: a name, a first sector and a size


def streams(file: bytes, names: Collection[str]) -> Iterator[bytes]:
    """The streams that have one of these names, in lower case."""
    shift, first_directory, first_small_table = struct.unpack_from("<30xH16xI8xI", file)
    size = 1 << shift
    sectors = file[size:]
    table = _table(file, sectors, size)
    entries = list(ENTRY.iter_unpack(_chain(sectors, size, table, first_directory)))
    for name, first, length in entries:
        if name.decode("utf-16-le", "replace").partition("\0")[0].lower() not in names:
            continue
        if length >= SMALL_STREAM:
            yield _chain(sectors, size, table, first)[:length]
        else:
            small_sectors = _chain(sectors, size, table, entries[0][1])
            small_table = _numbers(_chain(sectors, size, table, first_small_table))
            yield _chain(small_sectors, SMALL_SECTOR, small_table, first)[:length]


def _table(file: bytes, sectors: bytes, size: int) -> list[int]:
    """The header lists the table's first sectors, and starts a chain of further such lists."""
    count = len(sectors) // size + 1
    places = _numbers(file[76:512])
    (further,) = struct.unpack_from("<68xI", file)
    while further < count and len(places) < count:
        *listed, further = _numbers(sectors[further * size : (further + 1) * size])
        places += listed
    return _numbers(b"".join(sectors[at * size : (at + 1) * size] for at in places[:count]))


def _chain(sectors: bytes, size: int, table: list[int], at: int) -> bytes:
    parts = {}
    while at <= LAST_SECTOR and at not in parts:  # a damaged chain may run in a circle
        parts[at] = sectors[at * size : (at + 1) * size]
        at = table[at]
    return b"".join(parts.values())


def _numbers(data: bytes) -> list[int]:
    return np.frombuffer(data, "<u4", len(data) // 4).tolist()
