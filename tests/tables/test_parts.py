import csv
import errno
import gc
import gzip
import io
import pickle
import random
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from wine import starts_dask

from ridgepole.errors import RidgepoleError
from ridgepole.tables import limits, open_table, read_table
from ridgepole.workers import Workers

NUMBERS = "a,b\n" + "".join(f"{i},{i}.5\n" for i in range(200))


def whole(table):
    return pl.concat(part.frame() for part in table.partitions)


@pytest.mark.parametrize("seed", range(40))
def test_random_conventions_read_back(save, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(limits, "PARTITION_CELLS", rng.choice([50, 10**6]))
    group, decimal = rng.choice(
        [("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]
    )
    dress = rng.choice(["{}", "${}", "{} kg", " {} "])
    negative = rng.choice(["-{}", "({})"])
    day = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y%m%dT000000"])
    encoding, towns = rng.choice(
        [
            ("utf-8", "Zürich 北京"),
            ("utf-16", "Zürich 北京"),
            ("gbk", "朝阳区 海淀区"),
            ("cp1252", "Zürich Orléans"),
        ]
    )
    towns = [*towns.split(), "None", 'The "Old", Town;', "Two\nlines"]
    rows = [
        (
            rng.choice(towns),
            None if rng.random() < 0.1 else rng.randrange(-(10**8), 10**8) / 100,
            date(2020, 1, 1) + timedelta(rng.randrange(999)),
            f"{rng.randrange(2000):05}",
            rng.randrange(5000),
        )
        for _ in range(40)
    ]

    def number(value):
        if value is None:
            return rng.choice(["", "NA", "#N/A"])
        text = dress.format(f"{abs(value):,.2f}".translate({44: group, 46: decimal}))
        return negative.format(text.strip()) if value < 0 else text

    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=quoting,
    )
    edge = [""] * rng.randrange(2)
    writer.writerows([["Sales of the year"], []] * rng.randrange(2))
    writer.writerow([*edge, "town", "gain", "sold", "zip", "n"])
    for town, gain, sold, code, n in rows:
        writer.writerows(
            [[*edge, town, number(gain), sold.strftime(day), code, n]]
            + [[]] * (rng.random() < 0.03)
        )
    writer.writerows([[], ["Source: the county"]] * rng.randrange(2))
    data = text.getvalue().encode(encoding)
    assert read_table(save(rng.choice([bytes, gzip.compress])(data))).rows() == rows


def test_the_last_row_decides_for_every_part(save, small_parts):
    lines = ["1,234\t03/04/2020\t7\t\t1.5"] * 99 + ["1,5\t03/25/2020\t007\tx\t2.5"]
    table = open_table(save("a\tb\tc\td\te\n" + "\n".join(lines))).read()
    assert len(table.partitions) > 5
    assert whole(table).unique(maintain_order=True).rows() == [
        (1.234, datetime(2020, 3, 4), "7", None, 1.5),
        (1.5, datetime(2020, 3, 25), "007", "x", 2.5),
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_places_count_across_parts(save, small_parts, end):
    text = ("Title\n" + NUMBERS).replace("\n50,", "\n\n50,").replace("\n", end)
    table = open_table(save(text)).read()
    assert [table.place(row).split()[-1] for row in (0, 49, 50, 199)] == ["3", "52", "54", "203"]
    with pytest.warns(UserWarning, match='line 154, column "b": 1 cell such as "oops"'):
        read_table(save(text.replace("150.5", "oops")))


def test_parts_tile_the_table_and_files_are_removed(save, small_parts, temporary):
    stages = []
    source = open_table(save(NUMBERS))
    with source.read(
        {"b": None}, Workers(2, progress=lambda stage, *_: stages.append(stage))
    ) as table:
        assert set(stages) == {"Reading"}
        for part in pickle.loads(pickle.dumps(table.partitions)):
            rows = range(part.start, part.start + part.rows)
            assert part.frame()["b"].to_list() == [i + 0.5 for i in rows]
            assert part.original().rows() == [(str(i), f"{i}.5") for i in rows]
        assert list(temporary.iterdir())
    source.read()
    gc.collect()
    assert not list(temporary.iterdir())


def test_a_part_outlives_its_table(save, small_parts):
    part = open_table(save(NUMBERS)).read().partitions[0]
    gc.collect()
    assert part.frame().row(0) == (0, 0.5)


def test_full_disk(save, small_parts, temporary, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("ridgepole.tables.scratch.open", full, raising=False)
    with pytest.raises(RidgepoleError, match=r"No space left.*\n.*TMPDIR"):
        open_table(save(NUMBERS)).read()
    assert not list(temporary.iterdir())


def test_folder(save, small_parts):
    save("a,b\n1,x\n", "parts/p1.csv")
    save("B;A\ny;2\n", "parts/p2.csv")
    save("a,b\n", "parts/p3.csv")
    save("junk", "parts/.p1.csv.crc")
    folder = save("", "parts/_SUCCESS").parent
    pl.DataFrame({"a": range(3, 60), "b": "z"}).write_parquet(folder / "p10.parquet")
    table = open_table(folder).read()
    assert whole(table).rows() == [(1, "x"), (2, "y")] + [(i, "z") for i in range(3, 60)]
    assert table.place(58).endswith("p10.parquet, row 57")
    save("a,c\n1,2\n", "parts/p4.csv")
    with pytest.raises(RidgepoleError, match='differ in column "b"'):
        read_table(folder)


@starts_dask
def test_cluster_needs_no_temporary_files(save, small_parts, temporary):
    distributed = pytest.importorskip("distributed")
    sources = [
        save(NUMBERS),
        save(gzip.compress(NUMBERS.encode()), "t.gz"),
        read_table(save(NUMBERS)),
    ]
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(processes=False, n_workers=1, **loopback) as client:
        workers = Workers(1, client)
        for source in sources:
            table = open_table(source).read(workers=workers)
            frame = pl.concat(workers.map(lambda part: part.frame(), table.partitions))
            assert frame.rows() == [(i, i + 0.5) for i in range(200)]
            assert table.place(199).endswith(("line 201", "row 200"))
            assert not list(temporary.glob("ridgepole-*"))
