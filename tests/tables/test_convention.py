"""A model remembers how its table was written."""

from datetime import date

import polars as pl
import pytest
from samples import fit, sales

import ridgepole as rp

TABLE = sales(120).with_columns(pl.col("area") * 10 + 0.5)
ROW = {"area": 1500.0, "rooms": 3, "town": "Ash", "sold": date(2016, 4, 3)}


def trained(tmp_path, table=TABLE, reading={}, **how):  # noqa: B006
    table.write_csv(tmp_path / "t.csv", **how)
    rp.Runner(rp.Ridge(), test_size=0).train(tmp_path / "t.csv", "price", **reading).save(
        tmp_path / "m"
    )
    return rp.Runner.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("comma", "cell", "other"), [(True, "1.500", "1.200,5"), (False, "1,500", "1,200.5")]
)
def test_the_decimal_mark(tmp_path, save, comma, cell, other):
    runner = trained(tmp_path, separator=";", decimal_comma=comma)
    expected, row = runner.predict(ROW)[0], ROW | {"area": cell}
    text = f'AREA,rooms,town,sold\n"{cell}",3,Ash,2016-04-03\n'
    for rows in (
        row,
        [row, ROW | {"area": other}],
        [row, ROW | {"area": 1.125}],
        save(text),
        save(f"{cell};3;Ash;2016-04-03", "u"),
    ):
        assert runner.predict(rows)[0] == pytest.approx(expected)
    assert runner.predict(ROW | {"rooms": cell})[0] == pytest.approx(
        runner.predict(ROW | {"rooms": 1500})[0]
    )


def test_rows_that_show_another_way_are_believed(tmp_path, save):
    runner = trained(tmp_path)
    expected = runner.predict(ROW | {"area": 1.5, "rooms": 2.5})
    assert runner.predict(ROW | {"area": "1,500", "rooms": "2,5"}) == pytest.approx(expected)
    assert runner.predict(ROW | {"area": "1,500", "rooms": 2.5}, decimal=",") == pytest.approx(
        expected
    )
    found = runner.predict(save("area;rooms;town;sold\n1,500;3;Ash;2016-04-03\n"))
    assert found == pytest.approx(runner.predict(ROW | {"area": 1.5}))


@pytest.mark.parametrize(
    ("pattern", "stated"),
    [
        ("%d/%m/%Y", False),
        ("%m/%d/%y", False),
        ("%m/%d/%Y", True),
        ("%d%m%y", True),
        ("%d_%m_%Y", True),
    ],
)
def test_the_order_of_a_date(tmp_path, pattern, stated):
    table = TABLE.with_columns(pl.col("sold").dt.to_string(pattern))
    runner = trained(tmp_path, table, {"date_format": pattern} if stated else {})
    assert runner.predict(ROW | {"sold": ROW["sold"].strftime(pattern)}) == pytest.approx(
        runner.predict(ROW)
    )
    assert runner.predict(ROW | {"sold": "2016-04-03"}) == pytest.approx(runner.predict(ROW))


def in_six_digits(tmp_path, pattern):
    runner = trained(
        tmp_path, TABLE.with_columns(date=pl.col("sold").dt.to_string(pattern)).drop("sold")
    )
    assert runner.pipeline.schema.dates == ("date",)
    return runner


def test_six_digits_that_lost_their_zero(tmp_path):
    runner = in_six_digits(tmp_path, "%d%m%y")
    assert runner.predict(ROW | {"date": 30416}) == pytest.approx(
        runner.predict(ROW | {"date": ROW["sold"]})
    )


def test_year_first_does_not_settle_the_day_and_the_month(tmp_path):
    with pytest.raises(rp.RidgepoleError, match="day or the month first"):
        in_six_digits(tmp_path, "%y%m%d").predict(ROW | {"date": "03/04/2016"})


def test_the_encoding(save):
    text = TABLE.write_csv().replace("Ash", "Děčín")
    runner = rp.Runner(rp.Ridge(), test_size=0).train(
        save(text.encode("cp1250")), "price", encoding="cp1250"
    )
    for encoding in ("cp1250", "utf-8"):
        rows = save("area,rooms,town,sold\n1500,3,Děčín,2016-04-03\n".encode(encoding), "new.csv")
        assert runner.predict(rows) == pytest.approx(fit(rp.Ridge(), TABLE).predict(ROW))
