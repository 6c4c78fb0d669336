"""Notes on the training columns: those that are constant or dependent, or leak the target."""

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.errors import Message, Option, Remedy
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.columns.schema import Schema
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

# So much is looked at as costs well under a second.
ROWS = 4000
MOST_COLUMNS = 1000


def findings(encoder: Encoder, batch: Batch, layout: Layout) -> list[str]:
    """`batch` is the encoded training rows, or a sample of them."""
    schema = encoder.schema
    varying = np.flatnonzero(encoder.imputer.high > encoder.imputer.low)
    columns = [*schema.numbers, *schema.dates]
    names = [columns[j] for j in varying]
    rows = evenly(len(batch), ROWS)
    numbers = batch.numbers[rows][:, varying]
    y = batch.y[rows]

    notes = []
    if constant := _constant(encoder, set(names)):
        notes.append(f"Constant or empty in training, so of no effect: {listed(constant)}.")
    if len(names) >= len(batch):
        notes.append(f"There are more columns than rows, so all are dependent: {listed(names)}.")
    elif dependent := [names[j] for j in _dependent(numbers)]:
        notes.append(f"Dependent columns, which combine to give each other: {listed(dependent)}.")
    if len(schema.kinds) > 1 and len(y) >= FEWEST_ROWS and y.min() < y.max():
        leak = _leak(schema, numbers, names, batch.places[rows], layout.target.back(y))
        drop = Remedy(" If it is not known before the target is, pass it to ", Option("drop"), ".")
        if leak:
            notes.append(Message(leak, drop))
    return notes


def _constant(encoder: Encoder, varying: set[str]) -> list[str]:
    schema = encoder.schema
    numbers = [name for name in (*schema.numbers, *schema.dates) if name not in varying]
    categories = zip(schema.categories, encoder.levels, strict=False)
    return numbers + [name for name, levels in categories if len(levels.labels) == 1]


def _dependent(numbers: Array) -> list[int]:
    """The columns that take part in any exact linear relation."""
    if not 1 < numbers.shape[1] <= min(MOST_COLUMNS, len(numbers) - 1):
        return []
    unit = unit_columns(numbers)
    varying = np.flatnonzero(unit.any(axis=0))  # in these rows
    unit = unit[:, varying]
    # The correlations rule a relation out cheaply, but have too few digits to prove one.
    if not len(varying) or np.linalg.eigvalsh(unit.T @ unit)[0] > 1e-10:
        return []
    _, singular_values, directions = np.linalg.svd(np.linalg.qr(unit, mode="r"))
    null_space = directions[singular_values < 1e-11]
    return list(varying[(null_space**2).sum(axis=0) > 1e-12].tolist())


def _leak(schema: Schema, numbers: Array, names: list[str], places: Array, y: Array) -> str | None:
    """A sentence that names the likely leak, if there is one."""
    categories = leaking_categories(places[:, : len(schema.categories)], y)
    alone = [names[j] for j in leaking_numbers(numbers, y)]
    alone += [schema.categories[j] for j in categories]
    if alone:
        return f"{listed(alone)} predicts the target almost perfectly, so it is a likely leak."
    pair = leaking_pair(numbers, y) if len(schema.kinds) >= 3 else None
    if pair is None:
        return None

    def signs_of_being_derived(j: int) -> tuple[bool, bool, int]:
        """It is named after the target, or else has fractions, or else was added later."""
        return spaced(schema.target) in spaced(names[j]), bool((numbers[:, j] % 1).any()), j

    other, leak = (names[j] for j in sorted(pair, key=signs_of_being_derived))
    return f"{leak} is a likely leak: together with {other}, it gives the target almost exactly."
