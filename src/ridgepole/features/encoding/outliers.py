"""Finding the rows of a training table whose values are outliers, or only stand for "unknown"."""

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Schema
from ridgepole.features.encoding.encoder import Encoder


def outlying_rows(encoder: Encoder, frame: pl.DataFrame) -> dict[str, Array]:
    """For each column that has values far from all its others, a mask of their rows.

    An assisted model winsorises such a number, and every model reads such a date as a gap.
    """
    schema = encoder.schema
    raw = schema.gather(frame)
    outlying = encoder.usual.outside(encoder.measured(raw))
    dates = slice(len(schema.numbers), raw.numbers.shape[1])
    outlying[:, dates] = schema.stand_ins(frame, raw)
    found: dict[str, Array] = {}
    for j in np.flatnonzero(outlying.any(axis=0)).tolist():
        name = encoder.measured_columns[j]  # one cell may hold several numbers
        found[name] = outlying[:, j] | found.get(name, False)
    return found


def without_position(schema: Schema, frame: pl.DataFrame) -> Array:
    """Whether each row's coordinates only stand for "unknown", and so are gaps to the model."""
    coordinates = schema.roles.coordinates
    are_features = schema.points or schema.screened_places
    if not (coordinates and are_features and schema.screens_coordinates):
        return np.zeros(frame.height, bool)
    return coordinates.is_stand_in(*coordinates.pairs(frame).T)
