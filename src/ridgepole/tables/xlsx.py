"""What an xlsx file's own XML says, and calamine does not: its formulas that have no result."""

import html
import posixpath
import re
import zipfile
from collections import defaultdict
from xml.etree import ElementTree

_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^>]*)><(?:\w+:)?f\b[^>]*?(?:/>|>([^<]*)</[\w:]+>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def uncalculated(archive: zipfile.ZipFile, title: str) -> dict[tuple[int, int], str]:
    """A sheet's formulas that no spreadsheet has worked out, by row and column, counted from 0.

    A program that writes formulas stores no result, or else stores 0 and asks for a calculation on opening.
    """
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(other.get("Target", "") for other in links if other.get("Id") == link)
    xml = archive.read(posixpath.normpath(posixpath.join("/xl", target))[1:])
    asks = any(part.get("fullCalcOnLoad") in ("1", "true") for part in book.iterfind("{*}calcPr"))
    found, zeros, worked_out = {}, defaultdict[int, dict[tuple[int, int], str]](dict), set()
    for attributes, formula, result in _FORMULA.findall(xml) if b"f>" in xml else ():
        if place := re.search(rb'\br="([A-Z]+)(\d+)"', attributes):
            row, column, text = int(place[2]) - 1, column_number(place[1]) - 1, f"={html.unescape(formula.decode())}"
            if not result and (asks or b't="str"' not in attributes):  # a formula may well give ""
                found[row, column] = text
            elif result == b"0" and asks:
                zeros[column][row, column] = text
            else:
                worked_out.add(column)
    return found | {
        at: text for column, cells in zeros.items() if column not in worked_out for at, text in cells.items()
    }
