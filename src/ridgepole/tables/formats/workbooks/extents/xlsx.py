"""The sheets of an xlsx file. Their XML is searched, as parsing it is slower than loading it."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

from ridgepole.tables.formats.workbooks.extents.extent import Extent
from ridgepole.tables.formats.workbooks.formulas import column_number

BLOCK = 1 << 22
_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^<>/]{0,200}>')
# As in <c r="B2" t="s"><v>7</v></c>, which holds the shared string number 7.
_SHARED = re.compile(rb'"s"[^<]{0,200}<(?:\w+:)?v>(\d{1,10})</(?:\w+:)?v>\s*</')


def extents(archive: zipfile.ZipFile) -> Iterator[Extent]:
    lengths = _shared_lengths(archive)
    longest = max(lengths, default=0)
    for entry in archive.namelist():
        if not re.search(r"(sheets/|sheet)[^/]*\.xml$", entry, re.IGNORECASE):
            continue
        extent = Extent()
        with archive.open(entry) as sheet:
            while block := sheet.read(BLOCK):
                if cells := _CELL.findall(block):
                    columns = map(column_number, {letters for letters, _ in cells})
                    extent.include(int(cells[-1][1]) - 1, max(columns) - 1)
                extent.text += _shared_text(block, lengths, longest)
        yield extent


def _shared_text(block: bytes, lengths: list[int], longest: int) -> int:
    """A cell that is written in a way that the pattern misses counts as the `longest` string."""
    uses = Counter(map(int, _SHARED.findall(block)))
    missed = block.count(b'"s"') + block.count(b"'s'") - uses.total()
    known = sum(lengths[at] * count for at, count in uses.items() if at < len(lengths))
    return known + missed * longest


def _shared_lengths(archive: zipfile.ZipFile) -> list[int]:
    """The bytes of each shared string."""
    lengths = []
    for entry in archive.namelist():
        if entry.lower().endswith("sharedstrings.xml") and archive.getinfo(entry).file_size:
            with archive.open(entry) as strings:
                for _, element in ElementTree.iterparse(strings):
                    if element.tag.rpartition("}")[2] == "si":
                        lengths.append(len("".join(element.itertext()).encode()))
                        element.clear()
    return lengths
