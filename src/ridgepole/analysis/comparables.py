"""The sales that a model finds most like a row.

Each column is laid out along a ruler in the target's units: the distance between two values is how far the
prediction travels, up or down, on the way from one to the other. So a column counts for as much as it
matters to the model, and one that the model ignores counts for nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.probing import cells, taken, varied
from ridgepole.arrays import Array, evenly
from ridgepole.features.columns import Raw
from ridgepole.features.split import ROW
from ridgepole.pipeline.applying import Matched
from ridgepole.pipeline.fitted import Pipeline

COUNT = 5
MARKS = 13  # on a number's ruler
PROBES = 12  # the sales on which each ruler is measured
LEVEL_PREDICTIONS = 2400  # a category with many levels is measured on fewer


@dataclass(frozen=True)
class Comparable:
    row: int  # in its own table, from 1
    price: float
    adjusted_price: float  # plus the model's value of the differences from the explained row
    distance: float  # in the target's units
    values: dict[str, Any]  # of the model's columns
    others: dict[str, Any]  # the table's other cells, such as an address


@dataclass(frozen=True)
class Rulers:
    pipeline: Pipeline
    numbers: list[tuple[Array, Array, float]]  # marks, their places, and how far a gap is from the median
    levels: list[Array]  # each level's place; the last is for a level that training never saw
    mismatch: Array  # for each category: how far apart two levels are even when they are worth the same
    probe: Raw  # the sale on which any other text is measured

    def place(self, raw: Raw) -> tuple[Array, Array]:
        """(rulers, rows) of places, and (categories, rows) of codes."""
        encoder, places = self.pipeline.encoder, []
        for values, fill, (marks, along, gap) in zip(raw.numbers.T, encoder.imputer.median, self.numbers, strict=True):
            missing = np.isnan(values)
            places += [np.interp(np.where(missing, fill, values), marks, along)]
            places += [gap * missing] if gap else []
        schema, codes = encoder.schema, encoder.encode(raw).places.T[: len(self.levels)]
        for at in sorted({*range(len(schema.texts))} - {*schema.category_places}):  # each cell is its own mark
            text = raw.texts[at].used()
            places.append(varied(self.pipeline, self.probe, len(self.numbers) + at, text.values, 1)[text.index, 0])
        places += [along[code] for along, code in zip(self.levels, codes, strict=True)]
        return np.array(places).reshape(len(places), len(raw)), codes


def measure(pipeline: Pipeline, sales: Raw, threads: int) -> Rulers:
    encoder, probes = pipeline.encoder, taken(sales, evenly(len(sales), PROBES))
    numbers, levels, mismatch = [], [], []
    for j, values in enumerate(sales.numbers.T):
        known = np.append(values, [encoder.imputer.low[j], encoder.imputer.high[j], encoder.imputer.median[j]])
        marks = np.unique(np.nanquantile(known, np.linspace(0, 1, MARKS), method="nearest"))
        found = varied(pipeline, probes, j, [*marks, encoder.imputer.median[j], np.nan], threads)
        steps = abs(np.diff(found, axis=0)).mean(axis=1)
        numbers.append((marks, np.append(0, steps[:-2].cumsum()), float(steps[-1])))
    for at, category in zip(encoder.schema.category_places, encoder.levels, strict=False):
        some = probes[: max(LEVEL_PREDICTIONS // len(category.labels), 1)]
        found = varied(pipeline, some, len(numbers) + at, [*category.labels, "\0 unseen"], threads)
        found -= found[0]
        shares = category.counts / category.counts.sum()
        levels.append(found.mean(axis=1))
        mismatch.append(np.sqrt((shares @ (found[:-1] - shares @ found[:-1]) ** 2).mean()))
    return Rulers(pipeline, numbers, levels, np.array(mismatch), taken(probes, [0]))


@dataclass(frozen=True)
class Sales:
    """A table of sales, read and prepared once. Nothing changes it afterwards, so threads may share it."""

    pipeline: Pipeline
    frame: pl.DataFrame
    others: pl.DataFrame
    rulers: Rulers
    places: tuple[Array, Array]

    @staticmethod
    def of(pipeline: Pipeline, table: Matched) -> "Sales":
        schema, first = pipeline.schema, table.partitions[0]
        frame = pl.concat(table.labelled(schema.target, pipeline.token).map(pl.DataFrame.clone))
        original = pl.concat([part.source.original() for part in table.partitions], how="vertical_relaxed")
        spare = [n for n in original.columns if first.renames.get(n, n) not in (*schema.kinds, schema.target)]
        rulers = measure(pipeline, schema.gather(frame), table.workers.threads)
        return Sales(pipeline, frame, original[frame[ROW]][spare], rulers, rulers.place(schema.gather(frame)))


def comparables(raw: Raw, predicted: Array, sales: Sales) -> list[list[Comparable]]:
    """For each row, the nearest of all the table's priced rows. Of equals, the earlier comes first."""
    pipeline, found = sales.pipeline, []
    (places, codes), (their_places, their_codes) = sales.rulers.place(raw), sales.places
    for row, own in enumerate(predicted.tolist()):
        squares = ((their_places - places[:, row, None]) ** 2).sum(axis=0)
        squares += ((their_codes != codes[:, row, None]) * sales.rulers.mismatch[:, None] ** 2).sum(axis=0)
        near = np.argsort(squares, kind="stable")[:COUNT]
        frame, chosen = sales.frame[near], []
        pool = pipeline.schema.gather(frame)
        for at, value in enumerate(pipeline.predict(pool).tolist()):
            price, values = frame[pipeline.schema.target][at], cells(pipeline.encoder, pool, at)
            others = {column.name: column[int(near[at])] for column in sales.others}
            distance = float(squares[near[at]] ** 0.5)
            chosen.append(Comparable(frame[ROW][at] + 1, price, own + price - value, distance, values, others))
        found.append(chosen)
    return found
