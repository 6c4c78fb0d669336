"""Asking any model "what if this column were different?", through its predictions alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw, Schema, Text
from ridgepole.models.least_squares.predictor import Equation
from ridgepole.pipeline.fitted import Pipeline

SECONDS_A_DAY = 86_400


def is_additive(pipeline: Pipeline) -> bool:
    """Whether a prediction is known to be a sum of one term for each column."""
    model = pipeline.predictor
    return isinstance(model, Equation) and model.basis.degree <= 1 and pipeline.target.power == 1


def take_rows(raw: Raw, rows: Any) -> Raw:
    """Some rows, without the other rows' spellings, which each prediction would have to look up."""
    texts = tuple(Text(text.values, text.index[rows]).used() for text in raw.texts)
    return Raw(raw.numbers[rows], texts)


def swap_cells(base: Raw, other: Raw, swap: Array) -> Raw:
    """`base`, with `other`'s cells where `swap` (rows, columns) is true. Either may be one row."""
    number_count = base.numbers.shape[1]
    numbers = np.where(swap[:, :number_count], other.numbers, base.numbers)
    texts = []
    for own, theirs, swapped in zip(base.texts, other.texts, swap.T[number_count:], strict=True):
        index = np.where(swapped, theirs.index + len(own.values), own.index)
        texts.append(Text([*own.values, *theirs.values], index))
    return Raw(numbers, tuple(texts))


def predict_along(
    pipeline: Pipeline, rows: Raw, column: int, values: Sequence[Any] | Array, threads: int
) -> Array:
    """(values, rows): each row's prediction with one column set to each value in turn."""
    copies = rows[np.tile(np.arange(len(rows)), len(values))]
    value_of_copy = np.repeat(np.arange(len(values)), len(rows))
    number_count = rows.numbers.shape[1]
    texts = list(copies.texts)
    if column < number_count:
        copies.numbers[:, column] = np.asarray(values, float)[value_of_copy]
    else:
        texts[column - number_count] = Text(list(values), value_of_copy)
    predicted = pipeline.predict(Raw(copies.numbers, tuple(texts)), threads)
    return predicted.reshape(len(values), len(rows))


def as_dates(days: Array) -> Array:
    """Days since 1970 as NumPy's dates, to the second."""
    return np.round(days * SECONDS_A_DAY).astype("datetime64[s]")


def plain_row(schema: Schema, raw: Raw, row: int) -> dict[str, Any]:
    """One row by column name, as plain values: a date as text, and None for a gap."""
    values: list[Any] = []
    for j, value in enumerate(raw.numbers[row]):
        if np.isnan(value):
            values.append(None)
        elif j < len(schema.numbers):
            values.append(float(value))
        else:
            values.append(str(as_dates(value)).removesuffix("T00:00:00").replace("T", " "))
    values += [text.values[text.index[row]] or None for text in raw.texts]
    return dict(zip(schema.kinds, values, strict=True))
