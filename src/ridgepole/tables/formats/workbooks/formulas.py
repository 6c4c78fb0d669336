"""What an xlsx file's own XML says, and calamine does not: its formulas that have no result."""

import html
import posixpath
import re
import zipfile
from collections import defaultdict
from xml.etree import ElementTree

Formulas = dict[tuple[int, int], str]  # by row and column, counted from 0

_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c (?P<attributes>[^>]*)>"
    rb"<(?:\w+:)?f\b[^>]*?(?:/>|>(?P<formula>[^<]*)</[\w:]+>)\s*"
    rb"(?:<(?:\w+:)?v\b[^>]*>(?P<result>[^<]*))?"
)


def column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    digits = (letter - ord("A") + 1 for letter in reversed(letters))
    return sum(digit * 26**power for power, digit in enumerate(digits))


def uncalculated(archive: zipfile.ZipFile, title: str) -> Formulas:
    """A sheet's formulas that no spreadsheet has worked out.

    A program that writes formulas stores no result, or stores 0 and asks for them to be calculated.
    """
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    xml = _sheet_xml(archive, book, title)
    if b"f>" not in xml:
        return {}
    settings = book.iterfind("{*}calcPr")
    asks_for_calculation = any(part.get("fullCalcOnLoad") in ("1", "true") for part in settings)
    found = {}
    zeros_by_column: defaultdict[int, Formulas] = defaultdict(dict)
    calculated_columns = set()
    for attributes, formula, result in _FORMULA_CELL.findall(xml):
        if not (place := re.search(rb'\br="([A-Z]+)(\d+)"', attributes)):
            continue
        row = int(place[2]) - 1
        column = column_number(place[1]) - 1
        text = f"={html.unescape(formula.decode())}"
        may_give_nothing = b't="str"' in attributes and not asks_for_calculation
        if not result and not may_give_nothing:
            found[row, column] = text
        elif result == b"0" and asks_for_calculation:
            zeros_by_column[column][row, column] = text
        else:
            calculated_columns.add(column)
    for column in zeros_by_column.keys() - calculated_columns:
        found |= zeros_by_column[column]
    return found


def _sheet_xml(archive: zipfile.ZipFile, book: ElementTree.Element, title: str) -> bytes:
    sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(other.get("Target", "") for other in links if other.get("Id") == link)
    return archive.read(posixpath.normpath(posixpath.join("/xl", target)).removeprefix("/"))
