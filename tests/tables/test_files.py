import gzip
import io
import random
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

from ridgepole.errors import RidgepoleError
from ridgepole.tables import ReadOptions, limits, open_table, read_table
from ridgepole.tables.formats.streams import BLOCK

DATA = Path(__file__).parents[3] / "shared" / "data"
HEADER = "town,area,price\n"
BODY = "Lynn,80.5,100\nSalem,70.25,200\nLynn,60.0,400\n"
ROWS = [("Lynn", 80.5, 100), ("Salem", 70.25, 200), ("Lynn", 60.0, 400)]
CLEAN = HEADER + BODY


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.rstrip(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        gzip.compress(CLEAN.encode(), mtime=0),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   ").replace("\n", " \n "),
        CLEAN.replace(",", ", ").replace("Lynn", '"Lynn"'),
        CLEAN.replace("\n", ",\n"),
        HEADER + BODY.replace("\n", ",\n"),
        HEADER.replace("\n", ",\n") + BODY,
        "".join(f",{line},,\n" for line in CLEAN.splitlines()),
        "House sales, spring\n\n" + CLEAN,
        "House sales,,\nYear,2020,\n,,\n" + CLEAN,
        "# made by a program\n# on Monday\n" + CLEAN,
        HEADER + ",m²,$\n" + BODY,
        HEADER + "---,---,---\n" + BODY,
        "town,Size,\n,area,price\n" + BODY,
        CLEAN.replace("200\n", "200\n\n,,\n  \n"),
        CLEAN.replace("200\n", "200\n" + HEADER),
        CLEAN + "Total,210.75,700\n",
        CLEAN + "Total,,700\nAverage,70.25,233.33\n\nSource: the county, 2020\n",
        CLEAN + ",210.75,700\n",
        CLEAN + "Prices are in thousands\n",
        CLEAN + "Note: provisional,,\n\x1a",
    ],
)
def test_layouts_give_the_clean_result(save, content):
    frame = read_table(save(content, "sales [1].csv"))
    assert (frame.columns, frame.rows()) == (["town", "area", "price"], ROWS)


@pytest.mark.parametrize(
    "line", ["Old North End,,", "Total,65.0,300", "Notes,,", "#4 Elm,,", "Lynn,NA,NA", ",,5"]
)
def test_rows_with_gaps_are_data(save, line):
    assert read_table(save(f"{CLEAN}{line}\n")).height == 4
    assert read_table(save(f"{HEADER}{line}\n{BODY}")).height == 4
    assert open_table(save(f"{HEADER}{line}\n"), expect=["area"]).read().rows == 1


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2\n3,4\n", ["x1", "x2"], [(1, 2), (3, 4)]),
        ("\ufeff1,,\n3,4,5\n6,7,8\n", ["x1", "x2", "x3"], [(1, None, None), (3, 4, 5), (6, 7, 8)]),
        ("M,1,2\nF,3,4\n", ["x1", "x2", "x3"], [("M", 1, 2), ("F", 3, 4)]),
        ("0,1,2\n1.5,2.5,3.5\n", ["0", "1", "2"], [(1.5, 2.5, 3.5)]),
        ("town,2019,2020\na,5,6\nb,7,8\n", ["town", "2019", "2020"], [("a", 5, 6), ("b", 7, 8)]),
        (",a,a\n0,1,2\n", ["column 1", "a", "a (2)"], [(0, 1, 2)]),
        ('"a","b"\n"1",5,6\n"2",7,8\n', ["column 1", "a", "b"], [(1, 5, 6), (2, 7, 8)]),
        ("x\n1\n\n3\n\n", ["x"], [(1,), (None,), (3,)]),
        ("town\nNew York\nLynn\nSalem\n", ["town"], [("New York",), ("Lynn",), ("Salem",)]),
        ('a,b\n5" pipe,1\n6" pipe,2\n', ["a", "b"], [('5" pipe', 1), ('6" pipe', 2)]),
        ('"a\nb",c\n"x\n\ny, ""z""",1\n', ["a b", "c"], [('x\n\ny, "z"', 1)]),
        ("a,b\nx,y\nz,w\n", ["a", "b"], [("x", "y"), ("z", "w")]),
        ("^a.*$,*\n1,x\n", ["^a.*$", "*"], [(1, "x")]),
    ],
)
def test_headers(save, text, names, rows):
    frame = read_table(save(text))
    assert (frame.columns, frame.rows()) == (names, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "a header but no rows"),
        (CLEAN + "Lynn,1\n" + BODY, "line 5 has 2 cells"),
        (CLEAN + "Lynn,1", "line 5 has 2 cells"),
        (HEADER + "Lynn,1,2,3\n" + BODY, "line 2 has 4 cells"),
        (CLEAN + "Lynn,1,200,\n" + BODY, "line 5 has 4 cells"),
        (CLEAN + '"Lynn,1,2\n' + BODY, "line 5: a quote"),
        ("Title\n\n" + CLEAN + '"a\nb",1,2\n\nLynn,inf,3\n', 'line 10, column "area"'),
        ("1,big,3\n4,5,6\n7,8,9\n", "header=True or header=False"),
        ('[{"a": 1}]', "JSON"),
        (bytes(range(256)) * 4, "not a table"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PK\x03\x04 broken", "as a workbook"),
        (b"PAR1\x15 broken", "as Parquet"),
    ],
)
def test_messages(save, content, message):
    with pytest.raises(RidgepoleError, match=message):
        read_table(save(content))


def test_damaged_files_give_only_our_error(save):
    rng = random.Random(0)
    for _ in range(100):
        data = bytearray((CLEAN + BODY).encode())
        for _ in range(rng.randrange(1, 8)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(12)] = rng.choice(
                [b"", b'"', b",", b"\n", b"\r", b" ", b"\xff", b";"]
            )
        try:
            table = open_table(save(bytes(data))).read()
        except RidgepoleError:
            continue
        assert table.partitions[0].original().height == table.rows
        assert "line" in table.place(table.rows - 1)


@pytest.mark.parametrize(
    ("encoding", "word"), [("gbk", "朝阳区二手房"), ("cp1252", "Größe café"), ("utf-16-le", "é")]
)
def test_encodings(save, encoding, word):
    path = save(f"a,b\n{word},1\n".encode(encoding))
    assert read_table(path).row(0) == (word, 1)
    with pytest.raises(RidgepoleError, match="encoding="):
        read_table(path, encoding="utf-8")


def test_source(save, monkeypatch):
    source = open_table(save("Unnamed: 0, Area ,area,bad\n0,1,2,3\n1,1,2,4\n2,1,2,x\n"))
    assert source.format == "UTF-8, comma-separated, with a header"
    assert source.unnamed == {"Unnamed: 0"}
    assert [source.find(name) for name in ("area", "ＡＲＥＡ", "rooms")] == ["area", "Area", None]
    assert source.read({"area": None}).kinds == {"area": "number"}
    assert open_table(source) is source
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert read_table("-").rows() == ROWS


def test_a_file_named_boston_wins(save, monkeypatch):
    assert read_table("boston").height == 506
    monkeypatch.chdir(save(CLEAN, "boston").parent)
    assert read_table("boston").rows() == ROWS
    with pytest.raises(RidgepoleError, match='Did you mean "boston"'):
        read_table("bostn")


def test_expected_names_settle_one_column(save):
    table = open_table(save("price\n1,5\n2,5\n"), expect=["price"]).read()
    assert table.partitions[0].frame()["price"].to_list() == [1.5, 2.5]
    with pytest.raises(RidgepoleError, match="decimal="):
        open_table(save("price\n1,234\n"), expect=["price"]).read()


@pytest.mark.parametrize("last", ["07,1", "1,07", '"07",1', "1, 007"])
def test_a_late_leading_zero_makes_a_code(save, last):
    assert pl.String in read_table(save("a,b\n" + "1,2\n" * 65534 + last)).dtypes


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Sales")
    rows = [
        ["Sales"],
        [],
        ["zip", "sold", "price"],
        ["02134", date(2020, 1, 2), 1.5],
        [98178, "2020-01-03", "2.5"],
    ]
    for row in [*rows, [], [10001, date(2020, 1, 4), "#N/A"], ["Total", None, 4]]:
        sheet.append([None, *row])
    book.create_sheet("Rates").append(["rate"])
    book["Rates"].append([0.5])
    book.save(path := tmp_path / "t.xlsx")
    expected = [
        ("02134", date(2020, 1, 2), 1.5),
        ("98178", date(2020, 1, 3), 2.5),
        ("10001", date(2020, 1, 4), None),
    ]
    assert read_table(path).rows() == expected
    assert open_table(path).read().place(2).endswith('sheet "Sales", row 7')
    assert (
        open_table(path, expect=["rate"]).names
        == open_table(path, ReadOptions(sheet="3")).names
        == ["rate"]
    )
    with pytest.raises(RidgepoleError, match='Did you mean "Sales"'):
        read_table(path, sheet="sale")


def test_limits(save, tmp_path, monkeypatch):
    with pytest.raises(RidgepoleError, match="25,001 columns"):
        read_table(save("1," * 25_000 + "1\n"))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(RidgepoleError, match="far-off"):
        read_table(tmp_path / "far.xlsx")
    for name in ("ROW_BYTES", "EXPANSION_FREE_BYTES", "WORKBOOK_BYTES"):
        monkeypatch.setattr(limits, name, 1 << 20)
    with pytest.raises(RidgepoleError, match="a row of over"):
        read_table(save("a,b\n" + "x" * (3 << 20)))
    with pytest.raises(RidgepoleError, match="unpacks"):
        read_table(save(gzip.compress(b"1,2\n" * 1_000_000)))
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (2 << 20))
    with pytest.raises(RidgepoleError, match="unpacks"):
        read_table(tmp_path / "big.xlsx")


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not beside the checkout")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("boston/housing.csv", {"sep": r"\s+", "header": None}),
        ("boston/boston_sklearn_titled.csv", {"skiprows": 1}),
        ("nist/Filip.csv", {}),
        ("tables/ames.csv", {"dtype": {"PID": str, "MS SubClass": str}}),
        ("tables/beijing_gbk.csv.gz", {"encoding": "gbk"}),
        ("tables/king_county.csv.gz", {"dtype": {"id": str}}),
    ],
)
def test_public_tables_match_pandas(name, settings):
    expected = pd.read_csv(DATA / name, **settings)
    frame = read_table(DATA / name)
    assert frame.shape == expected.shape
    for ours, (_, theirs) in zip(frame, expected.items(), strict=True):
        assert ours.dtype.is_numeric() == (theirs.dtype.kind in "if")
        if ours.dtype.is_numeric():
            assert ours.drop_nulls().to_list() == theirs.dropna().tolist()


@pytest.mark.parametrize("plain_rows", [10, 60_000, 400_000])
def test_the_first_chinese_text_may_come_late(save, plain_rows):
    content = "town,price\n" + "Lynn,12\n" * plain_rows + "朝阳区育慧里,7\n海淀区中关村,8\n" * 20
    assert read_table(save(content.encode("gbk")))["town"][-1] == "海淀区中关村"


@pytest.mark.parametrize("header", ["town,area", None])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", "区域 朝阳 海淀 丰台 东城"),
        ("big5", "區域 大安區 信義區 中山區 住宅大樓"),
        ("euc-kr", "지역 강남구 서초구 송파구"),
        ("cp932", "地域 新宿区 中古マンション さいたま市"),
        ("cp1251", "район Заречье Восток Север"),
        ("cp1250", "dzielnica Łódź Kraków Gdańsk Wrocław Białystok Częstochowa"),
        ("cp1252", "Größe Lynn Salem"),
        ("cp1252", "m² £a O’Hara €"),
    ],
)
def test_code_pages(save, header, encoding, words):
    name, *words = words.split()
    text = (
        (header or f"{name},area")
        + "\n"
        + "".join(f"{word},{at}\n" for at, word in enumerate(words * 20))
    )
    frame = read_table(save(text.encode(encoding)))
    assert frame.columns[0] in ("town", name) and frame.to_series().to_list() == words * 20


@pytest.mark.parametrize("word", ["Zürich", "北京", "Север", "m²"])
@pytest.mark.parametrize("bad", [b"\xe9", b"\x92", b"\xff"])
def test_one_bad_byte_in_utf_8_is_refused(save, word, bad):
    with pytest.raises(RidgepoleError, match="encoding="):
        read_table(save((HEADER + f"{word},1,2\n" * 30).encode() + b"Caf" + bad + b",3,4\n"))


@pytest.mark.parametrize(
    ("text", "names", "last"),
    [
        ("area\n1200,5\n900,75\n", ["area"], (900.75,)),
        ("Report\n\narea|rate\n1.200,5|5,5\n900,75|6,5\n", ["area", "rate"], (900.75, 6.5)),
        ("1,5;2,5\n3,5;4,5\n", ["x1", "x2"], (3.5, 4.5)),
        (
            "sold at\tlot\n2020-01-02 10:30\t5\n2020-01-03 11:30\t6\n",
            ["sold at", "lot"],
            (datetime(2020, 1, 3, 11, 30), 6),
        ),
        ("tags,price\na|b,1\nc|d,2\n", ["tags", "price"], ("c|d", 2)),
        ("address\n12 Main St\n9 Elm Road\n", ["address"], ("9 Elm Road",)),
        (
            'id\tnote\n1\t"big, old, red\nnew, dry, far\nlow, wet, dim"\n',
            ["id", "note"],
            (1, "big, old, red\nnew, dry, far\nlow, wet, dim"),
        ),
        ("f,y\nx^2,1\nx^3,2\n", ["f", "y"], ("x^3", 2)),
    ],
)
def test_separators(save, text, names, last):
    frame = read_table(save(text))
    assert (frame.columns, frame.row(-1)) == (names, last)


@pytest.mark.parametrize("first", ["H100", "7129300520", "1", "a1-b2"])
@pytest.mark.parametrize(
    "day", ["2020-01-13", "13/01/2020", "20200113T000000", "13 Jan 2020", "20200113"]
)
@pytest.mark.parametrize("price", ["221900", '"$221,900"', "2000"])
def test_an_identifier_a_price_and_a_date_are_no_header(save, first, day, price):
    for rows in (1, 2, 9):
        frame = read_table(save("".join(f"{first}{at},{price},{day}\n" for at in range(rows))))
        assert (frame.columns, frame.height) == (["x1", "x2", "x3"], rows)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + BODY,
        "a,b\n" + "1,2\n" * 9,
        "x,y,z\n" + "1.5,2.5,3.5\n" * 9,
        "id,a,b,c\n" + "H1,2,3,4\n" * 70,
    ],
)
@pytest.mark.parametrize("expect", [False, True])
def test_a_header_that_runs_into_the_first_row_is_blamed(save, text, expect):
    with pytest.raises(RidgepoleError, match=r"line 1 has \d cells"):
        open_table(
            save(text.replace("\n", "", 1)), expect=[text.split(",")[0]] if expect else []
        ).read()


@pytest.mark.parametrize("first", ["12A", "H100", "3f9a-77"])
@pytest.mark.parametrize("day", ["2020-01-13", "2020Q1"])
def test_a_first_row_with_the_only_odd_identifier_is_no_header(save, first, day):
    assert (
        open_table(save(f"{first},221900,{day}\n13,538000,{day}\n14,180000,{day}\n")).read().rows
        == 3
    )


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("utf-8", "一樓公寓"), ("big5", "一樓公寓 大安區 信義區"), ("gbk", "朝阳区 海淀区")],
)
@pytest.mark.parametrize("shift", range(3))
def test_a_character_may_span_two_blocks(save, encoding, word, shift):
    line = f"{word},1\n".encode(encoding)
    count, spare = divmod(BLOCK - len("a,b\n") - 1 - shift, len(line))
    content = b"a" * (1 + spare) + b",b\n" + line * (count + 5)
    assert read_table(save(content)).to_series().unique().to_list() == [word]


def test_a_cell_of_two_lines_does_not_make_the_last_row_a_footer(save):
    assert read_table(save('state,n\n"Two\nlines",1\n"Two\nlines",2\nAverage,3\n')).height == 3
