"""Explanations as text."""

from collections.abc import Iterator
from typing import Any

from ridgepole.features.columns.clock import Clock
from ridgepole.report.text.grids import Amounts, adjustment_grid, reasons
from ridgepole.report.text.layout import bullets, grid, paragraphs, short
from ridgepole.valuation.explanation import Explanation

MOST_REASONS = 10
LONGEST_NAME = 36
LONGEST_VALUE = 18


def explanation_text(explanation: Explanation) -> Iterator[str]:
    """An introduction, and then a block for each row."""
    target = explanation.encoder.schema.target
    introduction = [
        f"Predictions of {target}, each built up from that of a typical row:",
        "one with every number at its training median and every category at its commonest level.",
    ]
    yield paragraphs(introduction)
    typical = explanation.typical
    clock = explanation.encoder.schema.roles.time
    for at in range(len(explanation)):
        row = explanation.row(at)
        yield "\n" + paragraphs(
            [*_heading(row, explanation.level), *_indented(_reasons(row, typical, clock))],
            _indented(_comparables(explanation, at, row)),
            _indented(_findings(row)),
        )


def _indented(blocks: list[str]) -> list[str]:
    return ["  " + line for block in blocks for line in block.split("\n")]


def _heading(row: dict[str, Any], level: float) -> list[str]:
    amount = Amounts.of(row)
    heading = f"Row {row['row']:,}: {amount(row['prediction'])}"
    if row["lower"] is not None:
        heading += f" ({100 * level:g}% range {amount(row['lower'])} to {amount(row['upper'])})"
    return [heading, f"Warning: {row['warning']}."] if row["warning"] else [heading]


def _reasons(row: dict[str, Any], typical: dict[str, Any], clock: Clock | None) -> list[str]:
    lines = [["", "this row", "typical", "adds"]]
    for name, *cells in reasons(row, typical, clock, MOST_REASONS):
        lines.append([short(name, LONGEST_NAME), *cells])
    return grid(lines)


def _comparables(explanation: Explanation, at: int, row: dict[str, Any]) -> list[str]:
    """The adjustment grid. A line's values and its adjustments take a line of text each."""
    lines = []
    for line in adjustment_grid(explanation, at, row):
        name = short(line.name, LONGEST_VALUE + 2)
        if line.values:
            values = [short(value, LONGEST_VALUE) for value in (line.subject, *line.values)]
            lines.append([name, *values])
        if line.adjustments:
            lines.append(["" if line.values else name, "", *line.adjustments])
    if not lines:
        return []
    titles = ["Comparable", "this row", *(f"row {sale['row']:,}" for sale in row["comparables"])]
    return grid([titles, *lines])


def _findings(row: dict[str, Any]) -> list[str]:
    if "verdict" not in row:
        return []
    amount = Amounts.of(row)
    said = []
    if row["indicated_value"] is not None:
        ends = row["supported_range"]
        support = f", and support {amount(ends[0])} to {amount(ends[1])}" if ends else ""
        said.append(f"The comparables indicate {amount(row['indicated_value'])}{support}.")
    notes = filter(None, [row["rules"], row["widened"], *row["cautions"]])
    return [*said, row["verdict"], *bullets(notes)]
