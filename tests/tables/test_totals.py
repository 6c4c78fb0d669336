"""Totals are known by their sums, and rows that only happen to add up are data."""

import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import fit, homes

import ridgepole as rp
from ridgepole.tables import limits, open_table


def grouped(rng):
    sizes = [rng.choice([1, 2, 5, 40, 400]) for _ in range(rng.randrange(3, 8))] + [7, 9]
    rng.shuffle(sizes)
    return [
        [
            (
                f"town {at}",
                rng.randrange(600, 4000),
                rng.randrange(1, 6),
                rng.randrange(10**5, 10**6),
            )
            for _ in range(size)
        ]
        for at, size in enumerate(sizes)
    ]


def total(rows, label, summed):
    return (label, *(sum(row[j] for row in rows) if j in summed else None for j in (1, 2, 3)))


def write(save, rows):
    return save(
        "town,area,beds,price\n"
        + "".join(",".join(str(cell or "") for cell in row) + "\n" for row in rows)
    )


@pytest.mark.parametrize("seed", range(40))
def test_totals_and_subtotals_whatever_their_label_and_place(save, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(limits, "PARTITION_CELLS", rng.choice([400, 10**6]))
    groups, summed = grouped(rng), rng.choice([{3}, {1, 3}, {1, 2, 3}])
    label, above = rng.choice(["", "{} Total", "Zusammen", "{}"]), rng.random() < 0.3
    label = (
        ""
        if label in ("{}", "Zusammen") and len(summed) == 3 and min(map(len, groups)) == 1
        else label
    )
    data, rows = [row for group in groups for row in group], []
    subtotals = rng.random() < 0.7
    for group in groups:
        line = [total(group, label.format(group[0][0]), summed)] if subtotals else []
        rows += line + group if above else group + line
    grand = [total(data, rng.choice(["", "All", "Grand Total"]), summed)]
    rows = rng.choice([rows + grand, grand + rows, *([rows] if subtotals else [])])
    table = open_table(write(save, rows)).read()
    assert pl.concat(part.frame() for part in table.partitions).rows() == data
    assert f"Skipped {len(rows) - len(data)} row" in table.notes[0]
    assert table.place(len(data) - 1).endswith(f"line {len(rows) + 1 - rows[::-1].index(data[-1])}")


def test_nested_subtotals_and_sales_added_under_an_old_total(save):
    groups = [group * 2 for group in grouped(random.Random(1))[:5]]
    rows = []
    for first, second in (groups[:2], groups[2:4]):
        rows += [
            *first,
            total(first, "", {3}),
            *second,
            total(second, "", {3}),
            total(first + second, "", {3}),
        ]
    rows += [total([row for group in groups[:4] for row in group], "", {3}), *groups[4]]
    assert rp.read_table(write(save, rows)).rows() == [row for group in groups for row in group]


@pytest.mark.parametrize(
    "ending",
    [
        lambda area, price: f"All,{area.mean():.1f},,{price.sum():.2E}",
        lambda area, price: f"Total,,,{price[:-40].sum()}",
        lambda area, price: f"Average,{area.mean():.1f},,{price.mean():.2f}",
        lambda area, price: f",,,{price.sum()}\nAverage,,,{price.mean():.0f}",
        lambda area, price: f"Total,,,{price.sum()}\nMedian,,,{np.median(price)}",
    ],
)
def test_rounded_and_stale_totals_and_averages(save, ending):
    rows = [row for group in grouped(random.Random(3)) * 3 for row in group]
    path = write(save, rows)
    path.write_text(path.read_text() + ending(*np.array([row[1::2] for row in rows]).T) + "\n")
    assert rp.read_table(path).rows() == rows


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n" + "".join(f"{x},{2**x}\n" for x in range(40)),
        "id,beds,area\n1,1,80\n2,2,95\n3,3,\n4,2,70\n",
        "area,beds,town\n1800,3,C\n1800,,C\n1800,3,\n",
        "area,beds\n1000,2\n1000,2\n2000,4\n4000,8\n",
        "state,area\nGood,2\nPoor,4\nAverage,3\n",
        "buyer,area,price\nAnn,80,250000\nBob,70,300000\nTotal Homes Ltd,95,550000\n",
    ],
)
def test_rows_that_happen_to_add_up_are_data(save, text):
    assert rp.read_table(save(text)).height == text.count("\n") - 1


def test_noise_has_no_totals():
    random = np.random.default_rng(0)
    for _ in range(150):
        rows = random.choice([4, 10, 300])
        columns = [
            random.lognormal(12, 2, rows).round(-3),
            random.poisson(1, rows),
            np.arange(1, rows + 1),
        ]
        table = {
            f"c{j}": np.where(random.random(rows) < 0.1, np.nan, c) for j, c in enumerate(columns)
        }
        assert open_table(table).read(target="c0").rows == rows


def test_every_door_skips_a_total_but_a_frame_gets_a_prediction_for_each_row(tmp_path):
    clean = homes().to_pandas()
    summed = pd.concat([clean, pd.DataFrame({"price": [clean["price"].sum()]})], ignore_index=True)
    summed.to_csv(tmp_path / "t.csv", index=False)
    summed.to_excel(tmp_path / "t.xlsx", index=False)
    summed.to_parquet(tmp_path / "t.parquet")
    expected = fit(rp.Ridge(), clean).predict(clean)
    for table in (summed, *tmp_path.iterdir()):
        runner = fit(rp.Ridge(), table)
        assert "1 row of totals" in str(runner) and runner.evaluate(table).rows == 150
        assert runner.predict(table)[:150] == pytest.approx(expected)
        assert len(runner.predict(table)) == 150 + (table is summed)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_blank_row_keeps_its_place_when_predicting(tmp_path, ending):
    runner, rows, path = (
        fit(rp.Ridge(), homes()),
        homes(6).drop("price").to_pandas(),
        tmp_path / f"t.{ending}",
    )
    rows.iloc[[0, 3]] = None
    getattr(rows, f"to_{ending.replace('xlsx', 'excel')}")(path, index=False)
    if ending == "csv":
        path.write_text(path.read_text().replace("\n", "\n\n", 3))  # an empty line is no row
    found = runner.predict_table(path)
    assert found["prediction"].to_list() == pytest.approx(runner.predict(rows).tolist())
    assert found["warning"].is_not_null().arg_true().to_list() == [0, 3]
