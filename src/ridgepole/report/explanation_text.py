"""Explanations as text."""

import math
from collections.abc import Iterator
from typing import Any

from ridgepole.analysis.explanation import Explanation
from ridgepole.report.text import cell, grid, number, paragraphs, short

MOST_REASONS = 10


def explanation_text(found: Explanation) -> Iterator[str]:
    """A block for each row."""
    yield paragraphs(
        [
            f"Predictions of {found.encoder.schema.target}, each built up from that of a typical row:",
            "one with every number at its training median and every category at its commonest level.",
        ]
    )
    typical = found.typical
    for at in range(len(found)):
        yield "\n" + _explained(found.row(at), typical, found.level)


def _explained(row: dict[str, Any], typical: dict[str, Any], level: float) -> str:
    size = max(abs(row["baseline"]), abs(row["prediction"]))
    places = max(3 - math.floor(math.log10(size)), 0) if size else 0  # the same in every line, so that they add up
    form = f",.{places}f" if places < 10 and size < 1e13 else ".4g"
    head = f"Row {row['row']:,}: {row['prediction']:{form}}"
    if row["lower"] is not None:
        head += f" ({100 * level:g}% range {row['lower']:{form}} to {row['upper']:{form}})"
    shares = [(name, share) for name, share in row["contributions"].items() if share]
    shown = shares[: MOST_REASONS + (len(shares) == MOST_REASONS + 1)]
    lines = [["", "this row", "typical", "adds"], ["A typical row", "", "", format(row["baseline"], form)]]
    lines += [[short(n, 36), cell(row["values"][n]), cell(typical[n]), format(v, "+" + form)] for n, v in shown]
    if rest := shares[len(shown) :]:
        lines.append([f"{len(rest)} other columns", "", "", format(sum(v for _, v in rest), "+" + form)])
    lines.append(["Prediction", "", "", format(row["prediction"], form)])
    warning = [f"Warning: {row['warning']}."] if row["warning"] else []
    return paragraphs([head, *warning, *("  " + line for line in grid(lines))], _sales(row, form))


def _sales(row: dict[str, Any], form: str) -> list[str]:
    if not (sales := row.get("comparables")):
        return []
    others, names = list(sales[0]["others"])[:2], list(row["contributions"])[:3]
    lines = [["Comparable", "price", "adjusted", "distance", *(short(name, 16) for name in others + names)]]
    for sale in sales:
        figures = [format(sale[key], form) for key in ("price", "adjusted_price", "distance")]
        shown = [sale["others"][name] for name in others] + [sale["values"][name] for name in names]
        lines.append([f"row {number(sale['row'])}", *figures, *map(cell, shown)])
    return ["  " + line for line in grid(lines)]
