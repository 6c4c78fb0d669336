"""A small file that stands for a huge table is refused, and one just within the limit is read."""

import io
import struct
import zipfile

import openpyxl
import polars as pl
import pytest
import python_calamine
import xlsxwriter

import ridgepole as rp
from ridgepole.tables import limits

LONG = "ab " * 3000  # longer than one record of an xls file


def zipped(entries):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue()


# Each of these writes "note" over `rows` cells of `text`, in the column at `column`.


def xlsx(text, rows, column=0):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, column, ["note", *[text] * rows])
    return file.getvalue()


def oddly_quoted_xlsx(text, rows, column=0):
    with zipfile.ZipFile(io.BytesIO(xlsx(text, rows, column))) as archive:
        return zipped(
            {name: archive.read(name).replace(b't="s"', b"t='s'") for name in archive.namelist()}
        )


def ods(text, rows, column=0):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    gap = f'<table:table-cell table:number-columns-repeated="{column}"/>' if column else ""
    body = "".join(
        f'<table:table-row table:number-rows-repeated="{count}">{gap}'
        '<table:table-cell office:value-type="string">'
        f"<text:p>{cell}</text:p></table:table-cell></table:table-row>"
        for cell, count in [("note", 1), (text, rows)]
    )
    # A spreadsheet ends each sheet with its empty rows, which count for nothing.
    body += '<table:table-row table:number-rows-repeated="1000000">'
    body += "<table:table-cell/></table:table-row>"
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="S">{body}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped(
        {"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content}
    )


def xlsb(text, rows, column=0):
    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def record(kind, content=b""):
        return number(kind) + number(len(content)) + content

    def wide(string):
        return struct.pack("<I", len(string)) + string.encode("utf-16-le")

    sheet = record(0x81) + record(0x94, struct.pack("<4I", 0, rows, column, column)) + record(0x91)
    for row in range(rows + 1):
        sheet += record(0, struct.pack("<I13x", row)) + record(
            7, struct.pack("<3I", column, 0, row > 0)
        )
    strings = (
        record(0x9F, struct.pack("<2I", 2, 2))
        + record(19, b"\0" + wide("note"))
        + record(19, b"\0" + wide(text))
    )
    book = (
        record(0x9C, bytes(8) + wide("rId1") + wide("S"))
        + record(0x90)
        + record(0x9D, bytes(26))
        + record(0x84)
    )
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    return zipped(
        {
            "_rels/.rels": link.format(f"{types}/officeDocument", "xl/workbook.bin"),
            "xl/workbook.bin": book,
            "xl/_rels/workbook.bin.rels": link.format(
                f"{types}/worksheet", "worksheets/sheet1.bin"
            ),
            "xl/sharedStrings.bin": strings,
            "xl/worksheets/sheet1.bin": sheet + record(0x92) + record(0x82),
        }
    )


def xls(text, rows, column=0):
    def record(kind, content=b""):
        return struct.pack("<HH", kind, len(content)) + content

    def start(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    half = len(text) // 2
    strings = record(
        0xFC, struct.pack("<IIHB4sHB", 2, 2, 4, 0, b"note", len(text), 0) + text[:half].encode()
    )
    strings += record(0x3C, b"\0" + text[half:].encode())
    sheet_at = len(start(5) + strings) + 13 + 4
    stream = (
        start(5)
        + record(0x85, struct.pack("<IHBB1s", sheet_at, 0, 1, 0, b"S"))
        + strings
        + record(0x0A)
    )
    stream += start(0x10)
    stream += b"".join(
        record(0xFD, struct.pack("<3HI", row, column, 0, row > 0)) for row in range(rows + 1)
    )
    return compound(stream + record(0x0A))


def compound(stream):
    """An xls file's container: a header, a sector each of table and directory, and the stream."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    count = max(8, -(-len(stream) // 512))
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10I", 0, 1, 1, 0, 4096, end, 0, end, 0, 0).ljust(472, b"\xff")
    table = struct.pack(f"<{count + 2}I", 0xFFFFFFFD, end, *range(3, count + 2), end).ljust(
        512, b"\xff"
    )
    directory = b"".join(
        struct.pack(
            "<64sHBB3I36xIQ",
            name.encode("utf-16-le"),
            2 * len(name) + 2,
            kind,
            1,
            free,
            free,
            *rest,
        )
        for name, kind, *rest in [
            ("Root Entry", 5, 1, end, 0),
            ("Workbook", 2, free, 2, 512 * count),
        ]
    )
    return header + table + directory.ljust(512, b"\0") + stream.ljust(512 * count, b"\0")


FORMATS = [xlsx, oddly_quoted_xlsx, xlsb, xls, ods]


@pytest.fixture
def one_megabyte(monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "EXPANSION", 10)


def refused_unloaded(path, says):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(rp.RidgepoleError, match=says):
        patch.delattr(python_calamine, "CalamineWorkbook")
        rp.read_table(path)


@pytest.mark.parametrize("write", FORMATS)
def test_a_text_counts_for_each_cell_that_has_it(write, save, one_megabyte):
    assert rp.read_table(save(write(LONG, 50)))["note"].to_list() == [LONG.strip()] * 50
    refused_unloaded(save(write(LONG, 130)), "unpacks to over 1 MB")


@pytest.mark.parametrize("write", FORMATS)
def test_a_far_off_cell_counts_in_every_format(write, save, monkeypatch):
    path = save(write("Ash", 9, column=199))
    monkeypatch.setattr(limits, "SHEET_CELLS", 2000)
    assert rp.read_table(path).height == 9
    monkeypatch.setattr(limits, "SHEET_CELLS", 1999)
    refused_unloaded(path, "spans 10 rows and 200 columns")


def test_one_long_text_does_not_count_against_the_other_cells(tmp_path, one_megabyte):
    pl.DataFrame({"note": [LONG, *["Ash"] * 500]}).write_excel(tmp_path / "t.xlsx")
    assert rp.read_table(tmp_path / "t.xlsx").height == 501


def test_the_sheets_count_together(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        for _ in range(3):
            book.add_worksheet().write("T999999", 1)
    refused_unloaded(tmp_path / "t.xlsx", "span over 50,000,000 cells")


def test_a_merged_text_counts_for_each_row_that_it_fills(tmp_path, one_megabyte):
    book = openpyxl.Workbook()
    for row in [["area", "note"], [80, LONG], *([area] for area in range(200))]:
        book.active.append(row)
    book.active.merge_cells("B2:B200")
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(rp.RidgepoleError, match="unpacks to over 1 MB"):
        rp.read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Binary])
def test_a_text_counts_for_each_row_of_parquet(dtype, tmp_path, one_megabyte):
    table = pl.DataFrame({"note": [LONG] * 130}).cast(dtype)
    table.head(100).write_parquet(tmp_path / "within.parquet")
    assert rp.read_table(tmp_path / "within.parquet").height == 100
    table.write_parquet(tmp_path / "past.parquet")
    with pytest.raises(rp.RidgepoleError, match="over 1 MB of text in 130 rows"):
        rp.read_table(tmp_path / "past.parquet")
