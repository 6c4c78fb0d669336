"""A few plain rows skip the reader, and get just what it would have given them."""

import random
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import fit, sales

import ridgepole as rp
from ridgepole.features.columns.plain_rows import quick_rows

SAVED = Path(__file__).parents[1] / "pipeline" / "saved"
NUMBERS = [
    None,
    float("nan"),
    0,
    3,
    -7,
    120.5,
    1e9,
    1e300,
    2**60,
    "80",
    "-3.25",
    "0.125",
    "1200.500",
    np.float64(2.5),
]
DATES = [
    *(
        None,
        "2016-02-29",
        "2031-01-01",
        "2016-05-06T07:08",
        "2016-05-06 07:08:09",
        "20160506T070809",
    ),
    *("2016-05-06T07:08:09.123Z", "2016-05-06T23:08:09.123456-05:30", "2016-05-06T00:00:00+00:00"),
    *(date(2017, 1, 2), datetime(2017, 1, 2, 3, 4), datetime(2017, 1, 2, 3, tzinfo=UTC)),
]
TEXTS = [
    None,
    "",
    " ",
    "Ash",
    " ash\t",
    "Elm",
    "#REF!",
    "NA",
    "street 17",
    "2 rooms, 17 m",
    "海淀",
    17,
    1e15,
    True,
]


def read(runner, rows, **how):
    return runner.predict_table(rows, **how, header=True)  # any reading option calls the reader


@pytest.mark.parametrize("path", ["version-2/ridge", "version-2/auto", "version-1/linear"])
def test_random_plain_rows_get_what_the_reader_gives(path):
    runner, choose = rp.Runner.load(SAVED / f"{path}.ridgepole"), random.Random(0)
    schema, pools = runner.pipeline.schema, {"number": NUMBERS, "date": DATES, "text": TEXTS}
    for _ in range(40):
        count = choose.choice([1, 1, 2, 5])
        rows = [
            {"id": at} | {name: choose.choice(pools[kind]) for name, kind in schema.kinds.items()}
            for at in range(count)
        ]
        assert quick_rows(schema, rows) is not None
        how = {
            "level": choose.choice([0.5, 0.9, 0.9999]),
            "quantiles": choose.choice([[], [0.1, 0.5, 0.1]]),
        }
        assert_frame_equal(
            runner.predict_table(rows, **how), read(runner, rows, **how), check_exact=True
        )


def test_every_form_of_a_few_rows_skips_the_reader(runner, house, monkeypatch):
    rows = [house, house | {"area": 9000, "town": "Elm", "rooms": None}]
    columns = {name: [row[name] for row in rows] for name in house}
    forms = [house, rows, columns, pl.DataFrame(columns), pd.DataFrame(columns)]
    cases = [(form, as_of) for form in forms for as_of in (None, "2019-06-30", date(2019, 6, 30))]
    cases.append(({name: house[name] for name in ("area", "rooms", "town")}, "2019-06-30"))
    expected = [read(runner, form, as_of=as_of) for form, as_of in cases]
    assert expected[3]["warning"][1].count(";") == 2
    monkeypatch.setattr("ridgepole.runner.context.Context.matched", None)
    for (form, as_of), table in zip(cases, expected, strict=True):
        assert_frame_equal(runner.predict_table(form, as_of=as_of), table, check_exact=True)
        assert runner.predict(form, as_of=as_of).tolist() == table["prediction"].to_list()


@pytest.mark.parametrize(
    "change",
    [
        {"area": cell}
        for cell in (
            "1.200",
            "1,200",
            "007",
            "80\n",
            "８０",
            "1e3",
            "",
            True,
            float("inf"),
            10**400,
            [1],
        )
    ]
    + [
        {"sold": cell}
        for cell in ("03/04/2018", "2018-02-30", "2018-W09-7", "20180304", 43000, "1066-10-14")
    ]
    + [{"town": 2.5}],
    ids=lambda change: str(change)[:30],
)
def test_whatever_is_in_doubt_is_left_to_the_reader(runner, house, change):
    assert quick_rows(runner.pipeline.schema, [house | change]) is None


def test_an_input_with_an_outputs_name_still_steps_aside(runner, house):
    assert runner.predict_table(house | {"prediction": 1})["prediction (input)"].to_list() == [1]


def test_as_of_still_spares_a_date_that_may_not_be_the_sales(house):
    built = fit(rp.Ridge(), sales().rename({"sold": "built"}))
    with pytest.raises(rp.RidgepoleError, match="may not be the date of sale"):
        built.predict_table(house | {"built": "2016-01-01"}, as_of="2018-01-01")
