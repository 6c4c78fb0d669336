"""Asking any model "what if this column were different?", through its predictions alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.levels import BLANK
from ridgepole.features.columns.schema import Raw, Text
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.models.least_squares.predictor import Equation
from ridgepole.pipeline.fitted import Pipeline


def is_additive(pipeline: Pipeline) -> bool:
    """Whether a prediction is known to be a sum of one term for each column."""
    model = pipeline.predictor
    return isinstance(model, Equation) and model.basis.degree <= 1 and pipeline.target.power == 1


def taken(raw: Raw, rows: Any) -> Raw:
    """Some rows, without the other rows' spellings, which every prediction would have to look up."""
    return Raw(raw.numbers[rows], tuple(Text(text.values, text.index[rows]).used() for text in raw.texts))


def mixed(base: Raw, other: Raw, swap: Array) -> Raw:
    """`base` with `other`'s cells where `swap` (rows, columns) is true. Either may be a single row."""
    p = base.numbers.shape[1]
    texts = tuple(
        Text([*mine.values, *theirs.values], np.where(column, theirs.index + len(mine.values), mine.index))
        for mine, theirs, column in zip(base.texts, other.texts, swap.T[p:], strict=True)
    )
    return Raw(np.where(swap[:, :p], other.numbers, base.numbers), texts)


def varied(pipeline: Pipeline, rows: Raw, column: int, values: Sequence[Any] | Array, threads: int) -> Array:
    """(values, rows): each row's prediction with one column set to each value in turn."""
    many, p = rows[np.tile(np.arange(len(rows)), len(values))], rows.numbers.shape[1]
    which, texts = np.repeat(np.arange(len(values)), len(rows)), list(many.texts)
    if column < p:
        many.numbers[:, column] = np.asarray(values, float)[which]
    else:
        texts[column - p] = Text(list(values), which)
    return pipeline.predict(Raw(many.numbers, tuple(texts)), threads).reshape(len(values), len(rows))


def as_dates(days: Array) -> Array:
    return np.round(days * 86_400).astype("datetime64[s]")


def cells(encoder: Encoder, raw: Raw, row: int) -> dict[str, Any]:
    """One row by column name, as plain values: a date as text, and None for a gap."""
    schema, values = encoder.schema, list[Any]()
    for j, value in enumerate(raw.numbers[row]):
        if np.isnan(value) or j < len(schema.numbers):
            values.append(None if np.isnan(value) else float(value))
        else:
            values.append(str(as_dates(value)).removesuffix("T00:00:00").replace("T", " "))
    values += [text.values[text.index[row]] or None for text in raw.texts]
    return dict(zip(schema.kinds, values, strict=True))


def level_name(label: str | None) -> str:
    return label or BLANK
