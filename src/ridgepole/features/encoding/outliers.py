"""Values of a training table that are far from all the others."""

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Schema
from ridgepole.features.encoding.encoder import Encoder


def without_position(schema: Schema, frame: pl.DataFrame) -> Array:
    """Whether each row's coordinates only stand for "unknown", and so are gaps to the model."""
    coordinates = schema.roles.coordinates
    if not (
        coordinates and schema.screens_coordinates and (schema.points or schema.screened_places)
    ):
        return np.zeros(frame.height, bool)
    return coordinates.is_stand_in(*coordinates.pairs(frame).T)


def wild_values(encoder: Encoder, frame: pl.DataFrame) -> dict[str, Array]:
    """For each column that has any, which rows. Such a number is held to the others' range, and a date is a gap."""
    schema = encoder.schema
    raw, found = schema.gather(frame), dict[str, Array]()
    wild = encoder.usual.outside(encoder.measured(raw))
    wild[:, len(schema.numbers) : raw.numbers.shape[1]] = schema.stand_ins(frame, raw)
    for j in np.flatnonzero(wild.any(axis=0)).tolist():
        name = encoder.measured_columns[j]
        found[name] = wild[:, j] | found.get(name, False)
    return found
