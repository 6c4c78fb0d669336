"""Random tables, and the ways in which people and programs save them."""

import csv
import gzip
import io
import zipfile
from dataclasses import dataclass
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import polars as pl
import pyarrow

NAMES = [
    "town",
    "area",
    "price",
    "Lot Area",
    "year built",
    "tax ($)",
    "beds",
    "style",
    "listed",
    "Total",
    "area, m2",
]
WORDS = [
    "Lynn",
    "Old Town",
    "None",
    'The "Old" Mill',
    "Salem, MA",
    "a;b",
    "x^2",
    "Two\nlines",
    "All",
    "Average",
]
LANGUAGES = {
    "utf-8": "Zürich 北京 Север",
    "utf-8-sig": "Zürich 北京 Север",
    "utf-16": "Zürich 北京 Север",
    "gbk": "朝阳区 海淀区 丰台区",
    "cp1252": "München Orléans Größe",
    "cp1251": "Заречье Восток Север",
}
DAYS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%B %d, %Y",
    "%d-%b-%y",
    "%m/%d/%y",
]
KINDS = [
    "count",
    "whole",
    "cents",
    "cents",
    "money",
    "share",
    "day",
    "moment",
    "word",
    "word",
    "code",
    "id",
]


@dataclass
class Made:
    names: list
    kinds: list
    rows: list
    encoding: str


def table(rng):
    width, height = rng.choice([1, 2, 2, 3, 3, 4, 6]), rng.choice([3, 5, 12, 30, 70])
    encoding, kinds = rng.choice(list(LANGUAGES)), rng.choices(KINDS, k=width)
    words = ["Lynn", *rng.sample(WORDS + LANGUAGES[encoding].split(), 4)]
    start = datetime(rng.choice([1955, 2019]), 1, 1)
    makers = {
        "count": lambda: rng.randrange(1, 7),
        "whole": lambda: rng.randrange(300, 10 ** rng.choice([4, 7])),
        "cents": lambda: rng.randrange(-(10**5), 10 ** rng.choice([3, 8])) / 100,
        "money": lambda: rng.randrange(500, 10**6) * 100,
        "share": lambda: rng.randrange(1000) / 1000,
        "day": lambda: start + timedelta(rng.randrange(999)),
        "moment": lambda: start + timedelta(minutes=rng.randrange(10**6)),
        "word": lambda: rng.choice(words),
        "code": lambda: f"{rng.randrange(5000):05}",
        "id": lambda: f"{rng.choice('ABH')}{rng.randrange(10**5)}",
    }
    gaps = [0, *(rng.choice([0, 0, 0.1, 0.4]) for _ in kinds[1:])]  # so that no row is blank
    rows = [
        [
            None if at > 1 and rng.random() < gap else makers[kind]()
            for kind, gap in zip(kinds, gaps, strict=True)
        ]
        for at in range(height)
    ]
    return Made(rng.sample(NAMES, width), kinds, rows, encoding)


def as_text(rng, made):
    """Each cell as one locale shows it."""
    group, decimal = rng.choice(
        [("", "."), ("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]
    )
    if group == "." and not {"cents", "share"} & set(
        made.kinds
    ):  # with no comma anywhere, 1.234 has a decimal point
        group = " "
    day, clock = rng.choice(DAYS), rng.choice([" %H:%M", " %H:%M:%S", " %I:%M %p"])
    money, gap = rng.choice(["${}", "{} €", "{}"]), rng.choice(["", "", "NA", "#N/A"])
    money = money.replace("€", "EUR" if made.encoding in ("gbk", "cp1251") else "€")

    def cell(kind, value):
        marks = {ord(","): group, ord("."): decimal}
        if value is None or kind in ("word", "code", "id"):
            return value or ("" if kind in ("word", "code", "id") else gap)
        if kind in ("day", "moment"):
            return value.strftime(day + (clock if kind == "moment" else ""))
        if kind == "share":
            return f"{100 * value:.1f}%".translate(marks)
        text = f"{value:,.{2 if kind == 'cents' else 0}f}".translate(marks)
        return money.format(text) if kind == "money" else text

    return [list(map(cell, made.kinds, row)) for row in made.rows]


def framed(rng, made, rows):
    """With a header, and perhaps a title, an empty first column and a footnote."""
    edge, wide = [""] * (rng.random() < 0.1), len(made.names) > 1
    title = (
        rng.choice([[], [], [["House sales"], []], [["Report"], ["Exported on 2024-01-05"], []]])
        if wide
        else []
    )
    notes = rng.choice([[], [], [[], ["Source: the county"]]]) if wide else []
    return [*title, *([*edge, *row] for row in [made.names, *rows]), *notes]


def to_csv(rng, made):
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(
        text,
        delimiter=rng.choice(",;\t|" if made.names[1:] else ","),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=quoting,
    )
    writer.writerows(framed(rng, made, as_text(rng, made)))
    data = text.getvalue().encode(made.encoding)
    return gzip.compress(data) if rng.random() < 0.1 else data


def to_xlsx(rng, made):
    """Some of its cells may have been pasted in as text."""
    book, stream, pasted = openpyxl.Workbook(), io.BytesIO(), rng.choice([0, 0, 0.5, 1])
    rows = [
        [
            text if kind != "share" and rng.random() < pasted else value
            for kind, value, text in zip(made.kinds, *both, strict=True)
        ]
        for both in zip(made.rows, as_text(rng, made), strict=True)
    ]
    for row in framed(rng, made, rows):
        book.active.append(row)
    book.save(stream)
    return rezipped(
        stream.getvalue(), lambda name, data: b"<a/>" if "docProps" in name else data
    )  # without the time


def rezipped(data, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), change(name, old.read(name)), zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def to_frame(rng, made):
    columns = dict(
        zip(
            made.names,
            map(list, zip(*rng.choice([made.rows, as_text(rng, made)]), strict=True)),
            strict=True,
        )
    )
    return rng.choice([dict, pl.DataFrame, pd.DataFrame, pyarrow.table])(columns)


def to_parquet(rng, made):
    return pd.DataFrame(made.rows, columns=made.names).to_parquet()
