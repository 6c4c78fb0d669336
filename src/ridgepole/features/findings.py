"""What a user should be told about the training rows: dependent columns, and columns that give the target away."""

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.leaks import (
    FEWEST_ROWS,
    leaking_categories,
    leaking_numbers,
    leaking_pair,
    unit_columns,
)
from ridgepole.features.roles.names import spaced
from ridgepole.tables.words import listed

ROWS, MOST_COLUMNS = 4000, 1000  # that are looked at, so that the findings cost well under a second


def findings(encoder: Encoder, batch: Batch, layout: Layout) -> list[str]:
    names = np.array([*encoder.schema.numbers, *encoder.schema.dates], object)
    varies = encoder.imputer.high > encoder.imputer.low
    notes = []
    constant = [
        *names[~varies],
        *(
            n
            for n, levels in zip(encoder.schema.categories, encoder.levels, strict=False)
            if len(levels.labels) == 1
        ),
    ]
    if constant:
        notes.append(f"Constant or empty in training, so of no effect: {listed(constant)}.")
    rows = evenly(len(batch), ROWS)
    numbers, y, names = batch.numbers[rows][:, np.flatnonzero(varies)], batch.y[rows], names[varies]
    unit = unit_columns(numbers)
    if len(names) >= len(batch):
        notes.append(
            f"There are more columns than rows, so all are dependent: {listed(list(names))}."
        )
    elif 1 < len(names) <= min(MOST_COLUMNS, len(unit) - 1) and len(dependent := _dependent(unit)):
        notes.append(
            f"Dependent columns, which combine to give each other: {listed(list(names[dependent]))}."
        )
    if len(encoder.schema.kinds) > 1 and len(y) >= FEWEST_ROWS and y.min() < y.max():
        notes += _leak_notes(
            encoder, numbers, list(names), batch.places[rows], layout.target.back(y)
        )
    return notes


def _leak_notes(
    encoder: Encoder, numbers: Array, names: list[str], places: Array, y: Array
) -> list[str]:
    schema, way = encoder.schema, "If it is not known before the target is, pass it to --drop."
    alone = [names[j] for j in leaking_numbers(numbers, y)]
    alone += [
        schema.categories[j] for j in leaking_categories(places[:, : len(schema.categories)], y)
    ]
    if alone:
        return [
            f"{listed(alone)} predicts the target almost perfectly, so it is a likely leak. {way}"
        ]
    if len(schema.kinds) < 3 or not (pair := leaking_pair(numbers, y)):
        return []
    # The one that was worked out from the target is named after it, or else has fractions, or else was added later.
    other, leak = sorted(
        pair,
        key=lambda j: (spaced(schema.target) in spaced(names[j]), (numbers[:, j] % 1).any(), j),
    )
    return [
        f"{names[leak]} is a likely leak: together with {names[other]}, it gives the target almost exactly. {way}"
    ]


def _dependent(unit: Array) -> Array:
    present = np.flatnonzero(unit.any(axis=0))
    unit = unit[:, present]
    if not len(present) or np.linalg.eigvalsh(unit.T @ unit)[0] > 1e-10:
        return present[:0]
    _, sizes, directions = np.linalg.svd(np.linalg.qr(unit, mode="r"))
    return present[(directions[sizes < 1e-11] ** 2).sum(axis=0) > 1e-12]
