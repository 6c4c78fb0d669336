"""The appeal sheet: one printed page for each subject."""

import math
from typing import Any, NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.coordinates import MILE
from ridgepole.report.pages.html import Report, filled
from ridgepole.report.text.grids import Amounts, adjustment_grid, identifiers, reasons
from ridgepole.valuation.explanation import Explanation

MOST_REASONS, MOST_REASONS_ALONE = (
    6,
    24,
)  # that leave room for the comparables; and that fit without them
MOST_IDENTIFIERS = 6
RING, PIN = 76, 7.5  # radii, in the map's units, of which it is 200 across
LEAST_REACH = 0.1  # km


class Pin(NamedTuple):
    """A comparable's place on the map, and that of its number, which steps aside for the others."""

    number: int
    x: float
    y: float
    label_x: float
    label_y: float


def appeal_sheets(found: Explanation, title: str | None = None) -> Report:
    typical = found.typical
    sheets = (_sheet(found, at, typical) for at in range(len(found)))
    about = {
        "target": found.encoder.schema.target,
        "level": found.level,
        "table": found.source.path,
    }
    return filled(
        "appeal.html",
        about | {"title": title, "sheets": sheets, "sales": found.sales, "ring": RING},
    )


def _sheet(found: Explanation, at: int, typical: dict[str, Any]) -> dict[str, Any]:
    row, labels = found.row(at), identifiers(found, at)
    grid, kinds = adjustment_grid(found, at, row), found.subjects.labels
    # Of the parts of an address, the longest is the street's.
    heading = max(
        (name for name in labels if kinds[name] == "address"),
        key=lambda n: len(labels[n]),
        default=None,
    )
    if heading and not labels[heading].isdigit():
        name = labels.pop(heading)
    elif heading := next((name for name in labels if kinds[name] not in ("area", "address")), None):
        name = f"{heading} {labels.pop(heading)}"
    else:
        name = f"Row {row['row']:,}"
    return {
        "row": row,
        "name": name,
        "identifiers": list(labels.items())[:MOST_IDENTIFIERS],
        "amount": Amounts.of(row),
        "reasons": reasons(row, typical, MOST_REASONS if grid else MOST_REASONS_ALONE),
        "grid": grid,
        "map": _map(found.comparisons[at].offsets) if found.comparisons else None,
    }


def _map(offsets: Array) -> dict[str, Any] | None:
    """The subject is at the centre, north is up, and a ring at a round distance takes in every comparable."""
    known = np.flatnonzero(~np.isnan(offsets).any(axis=1))
    if not len(known):
        return None
    furthest = max(np.hypot(*offsets[known].T).max(), LEAST_REACH)
    decade = 10.0 ** math.floor(math.log10(furthest))
    reach = decade * next(step for step in (1, 1.5, 2, 3, 5, 7.5, 10) if step * decade >= furthest)
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    moves = np.vstack(
        [
            [0, 0],
            *(size * PIN * np.column_stack([np.sin(turns), -np.cos(turns)]) for size in (2, 3, 5)),
        ]
    )
    taken, pins = [np.zeros(2)], []
    for at in known.tolist():
        point = offsets[at] * [1, -1] * RING / reach
        room = np.linalg.norm((point + moves)[:, None] - taken, axis=2).min(axis=1)
        taken.append(
            point
            + moves[np.argmax((room >= 2.1 * PIN) & (abs(point + moves) < RING + PIN).all(axis=1))]
        )
        pins.append(Pin(at + 1, *point.round(1).tolist(), *taken[-1].round(1).tolist()))
    return {"pins": pins, "reach": f"{reach:,g} km ({reach / MILE:,.{2 if reach < 10 else 0}f} mi)"}
