"""Lines, records and quotes in the bytes of a text file. A record is a row, on one line or more."""

import csv
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits

LINE = re.compile(rb"[^\r\n]++(?:\r{0,2}\n|\r|\Z)|\r{0,2}\n|\r")  # with its end, of any system
_INSIDE_QUOTES = rb'"(?:[^"]++|"")*+"'


def unix_lines(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    data = data.replace(b"\r\n", b"\n")
    if b"\r" in data:  # Python on Windows can double it, and old Macs wrote it alone
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def split_lines(lines: Sequence[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, after the number of lines that it and those before it take up."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.ROW_BYTES))
    if sep == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    # Spaces are part of a cell as written, unless a quote follows them.
    padded = sep == " " or f'{sep} "' in "".join(lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=padded)
    return ((reader.line_num, row) for row in reader)


def whole_records(data: bytes, sep: str) -> int:
    """The length of the start of `data` that ends before a quoted cell which is never closed."""
    edge = re.escape(sep).encode() + rb"\n\r"
    quoted_cell = rb"(?:(?<![^%b])|(?<=[%b] ))" % (edge, edge) + _INSIDE_QUOTES
    stray_quote = rb'(?<=[^%b])(?<![%b] )"' % (edge, edge)
    found = re.match(rb'(?:[^"]++|%b|%b)*+' % (quoted_cell, stray_quote), data)
    return found.end() if found else 0


def is_well_quoted(data: bytes, sep: str) -> bool:
    """Whether every quote belongs to a quoted cell, unlike the one in: 5" pipe."""
    edge = re.escape(sep).encode() + rb"\n"
    quoted_cell = rb"(?<![^%b])%b(?![^%b])" % (edge, _INSIDE_QUOTES, edge)
    return bool(re.fullmatch(rb'(?:[^"]++|%b)*+' % quoted_cell, data))


def has_leading_zero(data: bytes, sep: str) -> bool:
    """Whether any cell may be a code such as 007, which parsing would turn into 7."""
    marks_of_dates = [mark for mark in b"/:.-" if mark != ord(sep)]  # 08:30, 01/02/2020
    step = 1 << 18  # stays in the cache
    for at in range(0, len(data), step):
        # Each place is seen with the byte before it and the two after it.
        block = data[at - 1 : at + step + 2] if at else b"\n" + data[: step + 2]
        text = np.frombuffer(block.ljust(min(step, len(data) - at) + 3), np.uint8)
        starts_cell = text[:-3] <= ord(",")  # after a comma, tab, line end, space or quote
        if sep > ",":
            starts_cell |= text[:-3] == ord(sep)
        zeros = np.flatnonzero(starts_cell & (text[1:-2] == ord("0")))
        before_digits = zeros[text[zeros + 2] - np.uint8(ord("0")) < 10]
        if len(before_digits) and not np.isin(text[before_digits + 3], marks_of_dates).all():
            return True
    return False


def row_too_long(name: str) -> RidgepoleError:
    return RidgepoleError(
        f"{name} has a row of over {limits.ROW_BYTES >> 20} MB, which is the limit. "
        "Look for a quote that is never closed."
    )
