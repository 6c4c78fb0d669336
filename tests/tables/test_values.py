import random
from datetime import UTC, date, datetime
from fractions import Fraction

import polars as pl
import pytest

from ridgepole.errors import RidgepoleError, UsageError
from ridgepole.tables import (
    MISSING_WORDS,
    ReadOptions,
    match_key,
    open_table,
    parse_date,
    read_table,
)


@pytest.fixture(params=["file", "frame"])
def column(request, save):
    """Reads cells as column "v", from a tab-separated file and from a frame of text."""

    def read(cells, kind=None, **options):
        source = {"k": [f"r{i}" for i in range(len(cells))], "v": cells}
        if request.param == "file":
            source = save("k\tv\n" + "".join(f"r{i}\t{cell}\n" for i, cell in enumerate(cells)))
        table = open_table(source, ReadOptions(**options), expect=["v"]).read({"v": kind})
        return table.partitions[0].frame()["v"].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "2", "1,000"], [1234.5, 2, 1000]),
        (["1.234,5", "2", "1.000"], [1234.5, 2, 1000]),
        (["1 234,5", "1\u202f000", "7\xa0000,25"], [1234.5, 1000, 7000.25]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,200", "-$5", "$-6", "($1,300)", "7"], [1200, -5, -6, -1300, 7]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        (["(1,200.5)", "4-", "−3", "+2"], [-1200.5, -4, -3, 2]),
        (["7%", "0.7 %", "0"], [0.07, 0.007, 0]),
        (["1.1万", "2亿", "500", "3万元"], [11000, 2e8, 500, 30000]),
        (["$1.5M", "$300K", "$900"], [1.5e6, 3e5, 900]),
        (["80 m²", "75.5 m2", "60m²"], [80, 75.5, 60]),
        (["89.5平米", "100平米"], [89.5, 100]),
        (["1 year", "2 years"], [1, 2]),
        (["１２３．５", "４"], [123.5, 4]),
        (["1", "#DIV/0!", "NA", "n/a", "-", "", " None ", "NaN", "2"], [1, *[None] * 7, 2]),
        (["1e3", "2.5E-1", ".5", "5."], [1000, 0.25, 0.5, 5]),
        (["1,5E+03", "2,25"], [1500, 2.25]),
        (["6.575", "6.421"], [6.575, 6.421]),
        (["007.5", "010"], [7.5, 10]),
        (["1e20", "3"], [1e20, 3]),
    ],
)
def test_numbers(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize("distinct", [20, 3000])
def test_long_columns(column, distinct):
    """Past a thousand cells, repeats and shapes are grouped by quicker routes."""
    values = [(i % distinct) * 25 / 4 - 30 for i in range(3000)]
    cells = [f"{value:,.2f} €".translate({44: ".", 46: ","}) for value in values]
    assert column(cells) == values
    assert column([*map(str, range(distinct))] * (3000 // distinct) + ["007"])[-2:] == [
        str(distinct - 1),
        "007",
    ]
    assert column([*cells, "ask", "ask"]) == [*values, None, None]


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "98178"],
        ["9007199254740993", "1"],
        ["12", "12A", "B7"],
        ["12", "13", "14", "12A", "B7"],
        ["12A", "13A"],
        ["None", "Brick", "NA"],
        ["1Story", "2Story", "1.5Fin", "SLvl"],
        ["3室1厅", "2室1厅"],
        ["1.2.10", "1.2.11"],
        ["1-5", "6-10"],
        ["12 Main St", "9 Elm Road"],
        ["555-123-4567", "555-999-0000"],
    ],
)
def test_text_stays_text(column, cells):
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "inf", "2.5"], '"inf" is infinite'),
        (["1", "1e999", "2"], "is infinite"),
        (["1,234", "5,678"], "decimal="),
        (["1.5", "2.5", "3,5"], '"3,5" does not fit the decimal point'),
        (["$5", "$6", "€7"], "another currency"),
        (["5%", "6%", "7"], "another scale"),
        (["03/04/2020", "05/06/2020"], "date_format="),
        (
            ["13/04/2020", "14/04/2020", "04/15/2020"],
            '"04/15/2020" has its day and month in another order',
        ),
        (["2020-01-01", "2020-02-30", "2020-03-01"], '"2020-02-30" is not a date'),
    ],
)
def test_doubt_is_a_message(column, cells, message):
    with pytest.raises(RidgepoleError, match=message):
        column(cells)


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2014-10-13",
            "2014/10/13",
            "20141013T000000",
            "13.10.2014",
            "13/10/2014",
            "10/13/2014",
            "10/13/14",
        ),
        *(
            "13 Oct 2014",
            "13-OCT-14",
            "October 13, 2014",
            "Mon, 13 Oct 2014",
            "2014年10月13日",
            "13OCT2014",
        ),
        *(
            "2014-10-13 00:00:00.000",
            "2014-10-13T00:00Z",
            "2014-10-13T05:30:00+05:30",
            "10/13/2014 12:00 AM",
        ),
    ],
)
def test_dates(column, cell):
    assert column([cell, "NA"]) == [datetime(2014, 10, 13), None]
    assert parse_date(cell) == datetime(2014, 10, 13)


def test_options_settle_doubt(column):
    assert column(["1,234"], decimal=",") == [1.234]
    assert column(["1,234"], decimal=".") == [1234]
    assert column(["1.234"], decimal=",") == [1234]
    assert column(["03/04/2020"], date_format="%d/%m/%Y") == [datetime(2020, 4, 3)]
    assert column(["03/04/2020 10:30"], date_format="%m/%d/%Y") == [datetime(2020, 3, 4, 10, 30)]
    assert column(["03日04月2020年"], date_format="%d日%m月%Y年") == [datetime(2020, 4, 3)]
    assert column(["2020|03"], date_format="%Y|%m") == [datetime(2020, 3, 1)]
    assert column(["5", "6"], date_format="%d/%m/%Y") == [5, 6]
    assert column(["0.5", "1.250"], decimal=",") == [0.5, 1.25]
    assert column(["03/04/20"], date_format="%d/%m/%Y") == [datetime(2020, 4, 3)]


@pytest.mark.parametrize("word", ["on request", "about 80", "12O", "80 approx"])
def test_a_few_words_among_numbers_are_gaps(column, word):
    assert column(["1", word, "3", "4"]) == [1, None, 3, 4]


@pytest.mark.parametrize("word", ["soon", "0000-00-00", "0001-01-01", "9999-99-99"])
def test_a_few_words_among_dates_are_gaps(column, word):
    assert column(["2020-01-01", word, "2020-03-01"]) == [
        datetime(2020, 1, 1),
        None,
        datetime(2020, 3, 1),
    ]


@pytest.mark.parametrize("odd", [["900 sqft"], ["20 - 28"] * 10, ["Studio"] * 120])
def test_cells_that_mix_numbers_and_words_stay_text(column, odd):
    cells = [f"{n} m2" for n in range(1, 300)] + odd
    assert column(cells) == cells


def test_forced_kinds(column):
    assert column(["007", "TRUE"], "number") == [7, 1]
    assert column([" 1.50 ", "#N/A", "NA"], "text") == ["1.50", None, "NA"]
    assert column(["20141013", "41925"], "date") == [datetime(2014, 10, 13)] * 2
    assert column(["NA", ""], "date") == column(["NA", ""], "number") == [None, None]
    assert column(["TRUE", "False"]) == ["true", "false"]
    with pytest.raises(RidgepoleError, match='"big" is not a number'):
        column(["big"] * 5, "number")
    with pytest.raises(RidgepoleError, match='"900 sqft" has another unit'):
        column(["80 m2", "70 m2", "900 sqft"], "number")
    with pytest.raises(RidgepoleError, match='"7" is not a date'):
        column(["7"], "date")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a;b\n1,234;x\n", 1.234),
        ("a;b\n1.234;2,5\n", 1234),
        ("a;b\n1.234;2.5\n", 1.234),
        ('a,b\n"1,234",x\n', 1234),
        ('a,b\n"1,234","2,5"\n', 1.234),
        ("a,b\n03/04/2020,25/04/2020\n", datetime(2020, 4, 3)),
    ],
)
def test_one_row_is_settled_by_columns_that_are_not_read(save, text, value):
    assert open_table(save(text)).read({"a": None}).partitions[0].frame().item() == value


def test_a_point_in_a_semicolon_file_is_in_doubt(save):
    with pytest.raises(RidgepoleError, match=r'line 2, column "a": "1\.234"'):
        read_table(save("a;b\n1.234;x\n"))


def test_parsing_is_correctly_rounded(column):
    rng = random.Random(0)
    cells = [f"{rng.randrange(10**9)}.{rng.randrange(10**20):020}" for _ in range(300)]
    assert column(cells) == [float(cell) for cell in cells]
    assert column([cell.replace(".", ",") + "%" for cell in cells]) == [
        float(Fraction(c) / 100) for c in cells
    ]


def test_compact_dates_need_a_name_that_says_date(save):
    frame = read_table(save("sale_date,parcel\n20141013,20141013\n"))
    assert frame.row(0) == (date(2014, 10, 13), 20141013)
    assert frame.dtypes == [pl.Date, pl.Int64]


def test_parse_date():
    assert (
        parse_date(date(2020, 4, 3)) == parse_date("03/04/2020", "%d/%m/%Y") == datetime(2020, 4, 3)
    )
    assert parse_date(datetime(2020, 4, 3, tzinfo=UTC)).tzinfo is None
    for text in ("03/04/2020", "soon", "2020-13-01"):
        with pytest.raises(UsageError):
            parse_date(text)


def test_match_key():
    assert match_key(" Ｃafe\u0301\xa0") == match_key("CAFÉ")
    assert all(match_key(word) == word for word in MISSING_WORDS)


@pytest.mark.parametrize(
    "bad",
    [
        {"encoding": "hex"},
        {"sep": "ab"},
        {"decimal": ";"},
        {"date_format": "dd/mm"},
        {"header": "x"},
    ],
)
def test_bad_options(bad):
    with pytest.raises(UsageError):
        ReadOptions(**bad)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["1/1/55", "2/13/20"], datetime(1955, 1, 1)),
        (["13-Oct-62", "1-Jan-05"], datetime(1962, 10, 13)),
        (["06-2021", "11-2019"], datetime(2021, 6, 1)),
        (["3 Sept 2020", "4 Oct 2020"], datetime(2020, 9, 3)),
        (["Sept. 3rd, 2020", "August 21st, 2020"], datetime(2020, 9, 3)),
        (["3 September 2020", "1st May 2020"], datetime(2020, 9, 3)),
    ],
)
def test_more_spellings_of_dates(column, cells, first):
    found = column(cells)
    assert found[0] == first and isinstance(found[1], datetime)


def test_two_digits_are_never_a_year_far_ahead():
    year = date.today().year
    assert [parse_date(f"1 Jan {y % 100:02}").year for y in (year + 1, year + 2)] == [
        year + 1,
        year - 98,
    ]


@pytest.mark.parametrize("pattern", ["%y%m%d", "%d%m%y", "%m%d%y", "%Y%m"])
@pytest.mark.parametrize("year", [1993, 2011, 2019])
def test_six_digits_in_a_column_named_as_a_date(pattern, year):
    days = [
        date(year + at % 2, 1 + at % 12, 1 if pattern == "%Y%m" else 1 + at % 28)
        for at in range(90)
    ]
    cells = [day.strftime(pattern) for day in days]
    assert read_table({"sale_date": cells})["sale_date"].to_list() == days
    assert (
        read_table({"sale_date": list(map(int, cells))}, date_format=pattern)["sale_date"].to_list()
        == days
    )
    assert not read_table({"code": cells})["code"].dtype.is_temporal()


def test_dates_that_cannot_be(column):
    assert column(["12-3456", "10-9999"]) == ["12-3456", "10-9999"]
    with pytest.raises(RidgepoleError, match='"-2021-03-04" is outside the years'):
        column(["2021-03-04", "-2021-03-04"])
    with pytest.raises(RidgepoleError, match="date_format='%d%m%y'"):
        read_table({"date": ["120304", "110506"]})
