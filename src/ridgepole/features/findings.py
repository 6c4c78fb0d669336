"""What a user should be told about the training rows: dependent columns, and columns that give the target away."""

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.encoder import Encoder
from ridgepole.features.matrix import Batch

ROWS, MOST_COLUMNS = 4000, 1000  # that are looked at, so that the findings cost well under a second
FEWEST_ROWS = 20  # with fewer, a column can match the target by chance
RELATED, GIVEN_AWAY = 0.7, 0.995  # correlations: enough to be worth ranking, and more than honest columns reach


def listed(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def findings(encoder: Encoder, batch: Batch) -> list[str]:
    names = np.array([*encoder.schema.numbers, *encoder.schema.dates], object)
    varies = encoder.imputer.high > encoder.imputer.low
    notes = []
    constant = [
        *names[~varies],
        *(n for n, levels in zip(encoder.schema.texts, encoder.levels, strict=True) if len(levels.labels) == 1),
    ]
    if constant:
        notes.append(f"Constant or empty in training, so of no effect: {listed(constant)}.")
    rows = evenly(len(batch), ROWS)
    numbers, y, names = batch.numbers[rows][:, np.flatnonzero(varies)], batch.y[rows], names[varies]
    unit = _unit_columns(numbers)
    if len(names) >= len(batch):
        notes.append(f"There are more columns than rows, so all are dependent: {listed(list(names))}.")
    elif 1 < len(names) <= min(MOST_COLUMNS, len(unit) - 1) and len(dependent := _dependent(unit)):
        notes.append(f"Dependent columns, which combine to give each other: {listed(list(names[dependent]))}.")
    if len(encoder.schema.kinds) > 1 and len(y) >= FEWEST_ROWS and y.min() < y.max():
        strength = abs(_unit_columns(y[:, None])[:, 0] @ unit)
        for j in np.flatnonzero(strength > RELATED):  # a curved relation, such as a logarithm, shows in the ranks
            ranks = _unit_columns(np.column_stack([np.searchsorted(np.sort(v), v) for v in (numbers[:, j], y)]))
            strength[j] = max(strength[j], abs(ranks[:, 0] @ ranks[:, 1]))
        if len(leaks := np.flatnonzero(strength > GIVEN_AWAY)):
            notes.append(
                f"{listed(list(names[leaks]))} predicts the target almost perfectly. "
                "If it is not known before the target is, pass it to --drop."
            )
    return notes


def _unit_columns(numbers: Array) -> Array:
    centred = numbers - numbers.mean(axis=0)
    centred /= np.maximum(abs(centred).max(axis=0), 1e-300)
    return centred / np.maximum(np.sqrt((centred**2).sum(axis=0)), 1e-300)


def _dependent(unit: Array) -> Array:
    present = np.flatnonzero(unit.any(axis=0))
    unit = unit[:, present]
    if not len(present) or np.linalg.eigvalsh(unit.T @ unit)[0] > 1e-10:
        return present[:0]
    _, sizes, directions = np.linalg.svd(np.linalg.qr(unit, mode="r"))
    return present[(directions[sizes < 1e-11] ** 2).sum(axis=0) > 1e-12]
