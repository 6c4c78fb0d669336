"""The appeal sheet: one printed page for each subject."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.coordinates import MILE
from ridgepole.features.columns.roles import Roles
from ridgepole.report.pages.html import Report, filled
from ridgepole.report.text.grids import Amounts, adjustment_grid, label_text, reasons
from ridgepole.valuation.explanation import Explanation

MOST_REASONS = 6  # that leave room for the comparables
MOST_REASONS_ALONE = 24  # and that fit without them
MOST_LABELS = 6
# Radii in the map's own units, of which it is 200 across.
RING = 76
PIN = 7.5
SMALLEST_RING = 0.1  # km


class Pin(NamedTuple):
    """A comparable's place on the map, and that of its number, which steps aside for the others."""

    number: int
    x: float
    y: float
    label_x: float
    label_y: float


def appeal_sheets(explanation: Explanation, title: str | None = None) -> Report:
    typical = explanation.typical
    facts = {
        "target": explanation.encoder.schema.target,
        "level": explanation.level,
        "table": explanation.source.path,
        "title": title,
        "sheets": (_sheet(explanation, at, typical) for at in range(len(explanation))),
        "sales": explanation.sales,
        "ring": RING,
    }
    return filled("appeal.html", facts)


def _sheet(explanation: Explanation, at: int, typical: dict[str, Any]) -> dict[str, Any]:
    row = explanation.row(at)
    grid = adjustment_grid(explanation, at, row)
    clock = explanation.encoder.schema.roles.time
    roles = explanation.subjects.roles
    cells = explanation.subjects.cells
    names = (*roles.address, *roles.identifiers, *roles.areas)
    texts = {name: label_text(cells[name][at]) for name in names}
    labels = {name: text for name, text in texts.items() if text}
    column, heading = _heading(labels, roles)
    return {
        "row": row,
        "name": heading or f"Row {row['row']:,}",
        "identifiers": [label for label in labels.items() if label[0] != column][:MOST_LABELS],
        "amount": Amounts.of(row),
        "reasons": reasons(row, typical, clock, MOST_REASONS if grid else MOST_REASONS_ALONE),
        "grid": grid,
        "map": _map(explanation.comparisons[at].offsets) if explanation.comparisons else None,
    }


def _heading(labels: dict[str, str], roles: Roles) -> tuple[str | None, str | None]:
    """The column that names a subject best, and that name: its street, or else its identifier."""
    address = [name for name in roles.address if name in labels]
    street = max(address, key=lambda name: len(labels[name]), default=None)
    if street and re.search(r"[^\W\d]{2}", labels[street]):  # a word, which 1849-A is not
        return street, labels[street]
    for name in roles.identifiers:
        if name in labels:
            return name, f"{name} {labels[name]}"
    return None, None


def _map(offsets: Array) -> dict[str, Any] | None:
    """The subject is at the centre, north is up, and a ring takes in every comparable."""
    known = np.flatnonzero(~np.isnan(offsets).any(axis=1))
    if not len(known):
        return None
    radius = _rounded_up(max(np.hypot(*offsets[known].T).max(), SMALLEST_RING))
    occupied = [np.zeros(2)]
    pins = []
    for at in known.tolist():
        point = offsets[at] * [1, -1] * RING / radius  # on a page, y runs down
        label = _free_spot(point, occupied)
        occupied.append(label)
        pins.append(Pin(at + 1, *point.round(1).tolist(), *label.round(1).tolist()))
    decimals = 2 if radius < 10 else 0
    return {"pins": pins, "reach": f"{radius:,g} km ({radius / MILE:,.{decimals}f} mi)"}


def _rounded_up(km: float) -> float:
    decade = 10.0 ** math.floor(math.log10(km))
    return decade * next(step for step in (1, 1.5, 2, 3, 5, 7.5, 10) if step * decade >= km)


def _free_spot(point: Array, occupied: list[Array]) -> Array:
    """The point itself if a label fits there, or else the first spot on rings around it."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    circle = np.column_stack([np.sin(angles), -np.cos(angles)])
    spots = point + np.vstack([[0, 0], *(size * PIN * circle for size in (2, 3, 5))])
    room = np.linalg.norm(spots[:, None] - occupied, axis=2).min(axis=1)
    on_map = (abs(spots) < RING + PIN).all(axis=1)
    return spots[np.argmax((room >= 2.1 * PIN) & on_map)]
