"""Merged cells, two header rows, formulas, and values that pass through."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from samples import fit, homes

import ridgepole as rp


@pytest.fixture
def book(tmp_path):
    def write(rows, *merged):
        made = openpyxl.Workbook()
        for row in rows:
            made.active.append(row)
        for cells in merged:
            made.active.merge_cells(cells)
        made.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return write


def test_a_merged_cell_fills_its_rows_and_a_merged_title_is_a_title(book):
    rows = [
        [],
        [None, "Sales"],
        [None, "town", "price"],
        [None, "Ash", 5],
        [None, None, 7],
        [None, "Elm", 9],
        [None, None, 8],
    ]
    frame = rp.read_table(book(rows, "B2:C2", "B4:B5"))
    assert frame.to_dicts()[1] == {"town": "Ash", "price": 7} and frame["town"].to_list()[2:] == [
        "Elm",
        None,
    ]


BODY = [["Ash", 80, 300, 5], ["Elm", 95, 410, 7], ["Oak", 60, 280, 4]]


@pytest.mark.parametrize(
    ("upper", "lower", "merged", "names"),
    [
        (
            "Town,Area,,Price",
            ",Living,Plot,",
            ["A1:A2", "B1:C1", "D1:D2"],
            "Town,Area Living,Area Plot,Price",
        ),
        ("Town,Area,,Price", ",Living,Plot,", [], "Town,Area Living,Area Plot,Price"),
        (
            "Town,Area,,",
            ",Living,Plot,Loft",
            ["A1:A2", "B1:D1"],
            "Town,Area Living,Area Plot,Area Loft",
        ),
        (
            "Town,Price,,Beds",
            ",2019,2020,",
            ["A1:A2", "B1:C1", "D1:D2"],
            "Town,Price 2019,Price 2020,Beds",
        ),
        (",House,Plot,", "town,area,area,price", [], "town,House area,Plot area,price"),
        ("Where,Size,,", "town,area,lot,price", ["B1:C1"], "town,area,lot,price"),
    ],
)
def test_two_header_rows(book, save, upper, lower, merged, names):
    rows = [[cell or None for cell in row.split(",")] for row in (upper, lower)]
    frame = rp.read_table(book([*rows, *BODY], *merged))
    assert (frame.columns, frame.rows()) == (names.split(","), list(map(tuple, BODY)))
    if not merged:
        assert rp.read_table(
            save("\n".join([upper, lower, *(",".join(map(str, row)) for row in BODY)]))
        ).equals(frame)


def test_text_cells_follow_the_table_and_stored_numbers_do_not(book):
    rows = [
        ["area", "lot", "price"],
        ["1.084", 1.125, "247.856,54"],
        [958, "2,5", "1,5"],
        [2.5, "1.000", 3.25],
    ]
    assert rp.read_table(book(rows)).rows() == [
        (1084, 1.125, 247856.54),
        (958, 2.5, 1.5),
        (2.5, 1000, 3.25),
    ]


def with_formulas(path, library, column, result=None):
    rows = [
        ["area", "rooms", "town", "extra"],
        *([*row, 1] for row in homes(5).drop("price").rows()),
    ]
    if library == "openpyxl":
        made = openpyxl.Workbook()
        for at, row in enumerate(rows):
            made.active.append(
                [f"=2*{at}" if at and j == column else cell for j, cell in enumerate(row)]
            )
        made.active.append([None, "=SUM(B2:B6)", "Total"])
        made.save(path)
        return path
    with xlsxwriter.Workbook(path) as made:
        sheet = made.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
            if at:
                sheet.write_formula(
                    at, column, f"=2*{at}", None, 0 if result is None else result[at - 1]
                )
    return path


@pytest.mark.parametrize("library", ["openpyxl", "xlsxwriter"])
def test_formulas_with_no_result_are_refused_if_they_are_used(tmp_path, library):
    runner = fit(rp.Ridge(), homes())
    with pytest.raises(
        rp.RidgepoleError, match=r'column "area".*"=2\*1" in row 2 .* never calculated'
    ):
        runner.predict(with_formulas(tmp_path / "t.xlsx", library, 0))
    found = runner.predict_table(with_formulas(tmp_path / "t.xlsx", library, 3))
    assert found["prediction"].to_list() == pytest.approx(runner.predict(homes(5)).tolist())
    assert found["extra"].null_count() == 5


def test_formulas_with_results_are_values(tmp_path):
    path = with_formulas(tmp_path / "t.xlsx", "xlsxwriter", 0, [2, 0, 6, 8, 10])
    assert rp.read_table(path)["area"].to_list() == [2, 0, 6, 8, 10]


def passed(rows, path):
    fit(rp.Ridge(), homes().select("area", "price")).write_predictions(rows, path)
    if path.suffix != ".xlsx":
        return (
            pl.read_parquet(path)
            if path.suffix == ".parquet"
            else pl.read_csv(path, infer_schema=False)
        )["kept"].to_list()
    return [row[1] for row in list(openpyxl.load_workbook(path).active.values)[1:]]


@pytest.mark.parametrize(
    ("values", "in_a_sheet"),
    [
        ([Decimal("12345678901234567890"), Decimal(7)], ["12345678901234567890", 7]),
        ([Decimal("1.25"), Decimal("0.1234567890123456789")], [1.25, "0.1234567890123456789"]),
        ([b"Lynn", b"\x00\xff"], ["Lynn", "00ff"]),
        ([date(1900, 1, 1), date(1899, 12, 31)], [datetime(1900, 1, 1), "1899-12-31"]),
        ([datetime(1900, 1, 1), datetime(1900, 3, 1, 6)], None),
        ([time(9, 30), time(0, 1)], None),
        ([timedelta(2), timedelta(hours=3)], None),
    ],
)
def test_values_pass_through(tmp_path, values, in_a_sheet):
    frame = pd.DataFrame({"area": [80, 90], "kept": values})
    frame.to_parquet(tmp_path / "in.parquet")
    assert passed(tmp_path / "in.parquet", tmp_path / "out.parquet") == values
    for rows in (frame, tmp_path / "in.parquet"):
        assert passed(rows, tmp_path / "out.xlsx") == (in_a_sheet or values)
        assert not any("b'" in cell for cell in passed(rows, tmp_path / "out.csv"))


def test_a_word_does_not_turn_numbers_into_text(book, save, tmp_path):
    cells = [1.5, "NA", 3, 4]
    for rows in (
        book([["area", "kept"], *zip([80] * 4, cells, strict=True)]),
        save("area,kept\n80,1.5\n80,NA\n80,3\n80,4\n"),
    ):
        assert passed(rows, tmp_path / "out.xlsx") == cells
        assert passed(rows, tmp_path / "out.parquet") == [1.5, None, 3, 4]
        assert passed(rows, tmp_path / "out.csv") == ["1.5", "NA", "3", "4"]
    cells = ["02134", 98178, datetime(2020, 1, 2), "ask"]
    assert (
        passed(book([["area", "kept"], *zip([80] * 4, cells, strict=True)]), tmp_path / "out.xlsx")
        == cells
    )
