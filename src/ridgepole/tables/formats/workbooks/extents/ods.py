"""The sheets of an OpenDocument file, in which one row, cell or space can stand for any number."""

import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from ridgepole.tables.formats.workbooks.extents.extent import Extent

OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


def extents(archive: zipfile.ZipFile) -> Iterator[Extent]:
    if "content.xml" not in archive.namelist():
        return
    extent = Extent()
    rows = 0
    with archive.open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == f"{TABLE}table-row":
                height = _count(element, f"{TABLE}number-rows-repeated")
                rows += height
                _add_row(extent, element, rows - 1, height)
                element.clear()
            elif element.tag == f"{TABLE}table":
                yield extent
                extent = Extent()
                rows = 0


def _add_row(extent: Extent, row: Element, last: int, height: int) -> None:
    """`row` stands for `height` rows, down to the row `last`."""
    columns = 0
    for cell in row:
        width = _count(cell, f"{TABLE}number-columns-repeated")
        columns += width
        if any(name.startswith(OFFICE) or name == f"{TABLE}formula" for name in cell.attrib):
            extent.include(last, columns - 1)
            extent.text += height * width * _text_bytes(cell)


def _text_bytes(cell: Element) -> int:
    texts = list(cell.itertext())
    texts += [cell.get(f"{OFFICE}string-value", ""), cell.get(f"{TABLE}formula", "")]
    spaces = sum(_count(run, f"{TEXT}c") for run in cell.iter(f"{TEXT}s"))
    return len("".join(texts).encode()) + spaces


def _count(element: Element, attribute: str) -> int:
    return max(1, int(element.get(attribute, 1)))
