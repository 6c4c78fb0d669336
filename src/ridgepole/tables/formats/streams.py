"""A file's bytes, whether it is on disk, packed with gzip, or in memory."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits
from ridgepole.tables.scratch import Scratch, disk_errors

BLOCK = 1 << 20  # bytes that are read at a time
BLOCKS_IN_MEMORY = 8


@contextmanager
def opened(name: str, file: Path | bytes) -> Iterator[BinaryIO]:
    try:
        with io.BytesIO(file) if isinstance(file, bytes) else open(file, "rb") as stream:
            yield stream
    except OSError as error:
        raise RidgepoleError(f"Cannot read {name}: {error.strerror or error}.") from None


def blocks(name: str, file: Path | bytes, zipped: bool) -> Iterator[bytes]:
    """The file's bytes, unpacked if it is `zipped`."""
    with opened(name, file) as packed:
        stream: Any = gzip.GzipFile(fileobj=packed) if zipped else packed
        size = 0
        try:
            while block := stream.read(BLOCK):
                size += len(block)
                if size > limits.most_unpacked(packed.tell()):
                    raise RidgepoleError(
                        f"{name} unpacks to over {limits.EXPANSION} times its size, "
                        "which is the limit. If it really is a table, unpack it first."
                    )
                yield block
        except (EOFError, zlib.error) as error:
            raise RidgepoleError(f"{name} is damaged or cut short: {error}.") from None


def store(byte_blocks: Iterable[bytes], scratch: Scratch) -> Path | bytes:
    """Bytes that can be read many times: in memory when few, else in a temporary file."""
    byte_blocks = iter(byte_blocks)
    first = list(islice(byte_blocks, BLOCKS_IN_MEMORY))
    if len(first) < BLOCKS_IN_MEMORY:
        return b"".join(first)
    path = scratch.new_file()
    with disk_errors(), open(path, "wb") as stream:
        stream.writelines(chain(first, byte_blocks))
    return path
