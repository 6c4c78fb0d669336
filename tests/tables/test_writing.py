import codecs
import csv
import gzip
import io

import openpyxl
import polars as pl
import pyarrow.parquet
import pytest

from ridgepole.errors import RidgepoleError
from ridgepole.tables import open_table, read_table, write_table

THIRD = 0.1 + 0.2  # needs 17 digits


def predictions(path):
    source = open_table(path)
    extra = {"prediction": THIRD, "warning": pl.lit(None, pl.String)}
    return [part.original().with_columns(**extra) for part in source.read({}).partitions], source


def test_formulas_are_defused_and_numbers_are_not(capsys):
    formulas = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "\t=1", "-cmd|x"]
    harmless = ["-5", "-1.234,5", "-1e-3", "-$1,200", "+7%", "-", "a=b", "北京"]
    write_table([pl.DataFrame({"=h": formulas + harmless, "n": -1.5})], None)
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out)))
    assert rows == [["'=h", "n"]] + [
        [cell, "-1.5"] for cell in ["'" + f for f in formulas] + harmless
    ]


def test_a_mark_only_when_excel_needs_one(tmp_path):
    path = tmp_path / "out.csv"
    write_table([pl.DataFrame({"a": ["x"]})], path)
    assert path.read_bytes() == b"a\nx\n"
    write_table([pl.DataFrame({"a": [cell]}) for cell in ("x", "北京", "y")], path)
    assert path.read_bytes() == codecs.BOM_UTF8 + "a\nx\n北京\ny\n".encode()


def test_the_source_sets_the_convention(save, tmp_path):
    frames, source = predictions(save("zip;area\n02134;-1.200,5\n"))
    write_table(frames, tmp_path / "out.csv", source)
    assert (
        tmp_path / "out.csv"
    ).read_text() == "zip;area;prediction;warning\n02134;-1.200,5;0,30000000000000004;\n"
    write_table(frames, tmp_path / "out.TSV.gz", source)
    assert gzip.decompress((tmp_path / "out.TSV.gz").read_bytes()).startswith(b"zip\tarea\t")
    assert read_table(tmp_path / "out.TSV.gz").row(0) == ("02134", -1200.5, THIRD, None)


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_typed_formats(save, tmp_path, small_parts, ending):
    lines = ["98178,9007199254740993,1,=1+1,5%"] * 30 + ["02134,1,2.5,x,6%"]
    frames, source = predictions(save("zip,id,area,note,rate\n" + "\n".join(lines)))
    write_table(iter(frames), path := tmp_path / f"out.{ending}", source)
    if ending == "xlsx":
        sheet = openpyxl.load_workbook(path).active
        assert sheet["D2"].data_type == "s"
        rows = list(sheet.values)[1:]
    else:
        rows = [tuple(row.values()) for row in pyarrow.parquet.read_table(path).to_pylist()]
    first = ("98178", "9007199254740993", 1, "=1+1", "5%", THIRD, None)
    assert rows == [first] * 30 + [("02134", "1", 2.5, "x", "6%", THIRD, None)]


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "xlsx", "parquet"])
def test_a_failure_leaves_nothing(tmp_path, temporary, ending):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise RidgepoleError("stop")

    with pytest.raises(RidgepoleError, match="stop"):
        write_table(frames(), tmp_path / f"out.{ending}")
    assert list(tmp_path.rglob("*")) == [temporary]


def test_too_many_rows_for_a_sheet(tmp_path):
    with pytest.raises(RidgepoleError, match="CSV or Parquet"):
        write_table([pl.DataFrame({"a": range(2**20)})], tmp_path / "out.xlsx")
