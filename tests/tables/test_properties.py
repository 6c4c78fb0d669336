"""Any table reads back however it was saved, and any damage gives a table or our own error.

RIDGEPOLE_FUZZ=100 runs a hundred times as many of each.
"""

import io
import os
import random
import zipfile
from datetime import date, datetime

import pytest
import written
from samples import fit, sales

import ridgepole as rp

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
seeds = pytest.mark.parametrize("seed", range(4 * int(os.environ.get("RIDGEPOLE_FUZZ", "1"))))
PIECES = [
    b"",
    b'"',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b" ",
    b"\xff",
    b"\0",
    b"-",
    b".",
    b"/",
    b"e9",
    b"0",
    b"99999",
    b"<",
]


def plain(value):
    return datetime(value.year, value.month, value.day) if type(value) is date else value


def opened(saved):
    return io.BytesIO(saved) if isinstance(saved, bytes) else saved


@seeds
@pytest.mark.parametrize(
    "save", [*[written.to_csv] * 3, written.to_xlsx, written.to_frame, written.to_parquet]
)
def test_a_table_reads_back_or_names_the_option_that_settles_it(save, seed, request):
    refused = 0
    for trial in range(15):
        rng = random.Random(f"{request.node.name} {trial}")
        made = written.table(rng)
        saved = save(rng, made)
        try:
            frame = rp.read_table(opened(saved))
        except rp.RidgepoleError as error:
            assert any(
                way in error.message for way in ("--decimal", "--date-format", "--encoding")
            ), (saved, error)
            refused += 1
            continue
        assert (frame.columns, [list(map(plain, row)) for row in frame.rows()]) == (
            made.names,
            made.rows,
        ), saved
    assert refused < 8


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 9])] = rng.choice(
            [*PIECES, rng.randbytes(1), data[at // 2 : at // 2 + 20]]
        )
    return bytes(data)


def damaged_inside(rng, data):
    """One entry of a zip, whose checksum would otherwise stop any change at the door."""
    names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    chosen = rng.choice([name for name in names if "theme" not in name and "docProps" not in name])
    return written.rezipped(
        data, lambda name, entry: damaged(rng, entry) if name == chosen else entry
    )


@seeds
@pytest.mark.parametrize(
    ("save", "damage"),
    [
        (written.to_csv, damaged),
        (written.to_xlsx, damaged),
        (written.to_xlsx, damaged_inside),
        (written.to_parquet, damaged),
    ],
)
def test_a_damaged_table_gives_rows_or_our_error(save, damage, seed):
    rng = random.Random(seed)
    for _ in range(20):
        try:
            assert rp.read_table(io.BytesIO(damage(rng, save(rng, written.table(rng))))).height
        except rp.RidgepoleError as error:
            assert "The stream" in str(error)


@seeds
def test_odd_cells_give_a_column_or_our_error(seed):
    rng = random.Random(seed)
    pieces = [
        "1",
        "0",
        "13",
        "999",
        "2020",
        "99999",
        "-",
        "/",
        ".",
        ",",
        " ",
        ":",
        "T",
        "e",
        "%",
        "$",
        "万",
        "Sept",
        "PM",
        "+",
        "(",
        ")",
        "٣",
        "²",
    ]
    for _ in range(40):
        cells = written.as_text(rng, made := written.table(rng))
        odd = [
            rng.choice(
                [
                    "".join(rng.choices(pieces, k=rng.randrange(1, 8))),
                    damaged(rng, row[0].encode()).decode(errors="ignore"),
                ]
            )
            for row in cells[:2]
        ]
        column = [*(row[0] for row in cells[rng.choice([0, len(made.rows)]) :]), *odd]
        try:
            assert rp.read_table({rng.choice(["v", "date"]): column}).height == len(column)
        except rp.RidgepoleError as error:
            assert "row " in str(error)


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    fit(rp.Ridge(), sales(80)).save(path := tmp_path_factory.mktemp("model") / "m")
    return path.read_bytes()


@seeds
@pytest.mark.parametrize("damage", [damaged, damaged_inside])
def test_a_damaged_model_predicts_or_gives_our_error(model_file, tmp_path, damage, seed):
    rng = random.Random(seed)
    for _ in range(30):
        (tmp_path / "m").write_bytes(damage(rng, model_file))
        try:
            assert rp.Runner.load(tmp_path / "m").predict_table(sales(3)).height == 3
        except rp.RidgepoleError as error:
            assert str(error)
