"""Where to cut a text file's rows into partitions, without reading all of it."""

import os
from collections.abc import Iterator
from dataclasses import replace

from ridgepole.tables import limits
from ridgepole.tables.formats.grid.footer import TAIL_ROWS, find_footer
from ridgepole.tables.formats.streams import opened
from ridgepole.tables.formats.text.lines import (
    LINE,
    row_too_long,
    split_lines,
    unix_lines,
    whole_records,
)
from ridgepole.tables.formats.text.partition import TextPartition

TAIL_BYTES = 1 << 16  # that are searched for a footer
TAIL_BYTES_A_COLUMN = 256  # and as many more
_DOS_END_OF_FILE = "\x1a"


def without_footer(whole: TextPartition) -> tuple[TextPartition, list[str]]:
    """The partition up to the end of the data, and notes on what lies beyond it."""
    with opened(whole.name, whole.file) as stream:
        size = stream.seek(0, os.SEEK_END)
        tail = TAIL_BYTES + TAIL_BYTES_A_COLUMN * whole.layout.width
        begin = stream.seek(max(whole.start, size - tail))
        lines = LINE.findall(stream.read())
    if begin > whole.start:  # the first line may have lost its start
        lines = lines[1:]
    lines = lines[-TAIL_ROWS:]
    count, notes = _footer_among(lines, whole)
    return replace(whole, stop=size - sum(map(len, lines[len(lines) - count :]))), notes


def _footer_among(lines: list[bytes], whole: TextPartition) -> tuple[int, list[str]]:
    texts = [unix_lines(line).decode(whole.encoding, "replace") for line in lines]
    texts = [text.rstrip(_DOS_END_OF_FILE) for text in texts]
    if unpaired := [index for index, text in enumerate(texts) if text.count('"') % 2]:
        # It may be the end of a cell with several lines, so it is data, and so is all above it.
        above = [text for text in texts[: unpaired[-1]] if '"' not in text]
        some_data = whole.sep.join("?" * whole.layout.width)
        texts = [*above, some_data, *texts[unpaired[-1] + 1 :]]
    rows = [row for _, row in split_lines(texts, whole.sep)]
    if len(rows) != len(texts):
        return 0, []
    count, notes = find_footer(rows, whole.layout)
    if whole.layout.width == 1 and not notes:  # "" alone on a line is a missing value
        from_the_end = (at for at, text in enumerate(reversed(texts)) if text.strip())
        count = min(count, next(from_the_end, count))
    return count, notes


def cut_at_lines(whole: TextPartition, step: int) -> Iterator[TextPartition]:
    """Partitions of about `step` bytes that end at the end of a line, outside quotes."""
    start = whole.start
    size = step
    data = bytearray()
    with opened(whole.name, whole.file) as stream:
        while whole.stop - start > size:
            if len(data) != size:
                data = bytearray(size)
            stream.seek(start)
            stream.readinto(data)  # type: ignore[attr-defined]
            if end := _last_record_end(data, whole.sep):
                yield replace(whole, start=start, stop=start + end)
                start += end
                size = step
            elif size > limits.ROW_BYTES:
                raise row_too_long(whole.name)
            else:
                size = min(2 * size, limits.ROW_BYTES + 1)
    if start < whole.stop:
        yield replace(whole, start=start)


def _last_record_end(data: bytearray, sep: str) -> int:
    """0 if no record ends in `data`."""
    end = _last_line_end(data, len(data))
    if b'"' in data and data.count(b'"', 0, end) % 2:
        while end and (closed := whole_records(bytes(data[:end]), sep)) < end:
            end = _last_line_end(data, closed + 1)
    return end


def _last_line_end(data: bytearray, before: int) -> int:
    return data.rfind(b"\n", 0, before) + 1 or data.rstrip(b"\r").rfind(b"\r", 0, before) + 1


def carrying_their_bytes(partitions: list[TextPartition]) -> Iterator[TextPartition]:
    """The same partitions, for machines that cannot see the file."""
    lines = partitions[0].first_line() - 1 if partitions else 0
    for partition in partitions:
        data = partition.raw()
        yield replace(partition, file=data, start=0, stop=len(data), lines_before=lines)
        lines += unix_lines(data).count(b"\n")
