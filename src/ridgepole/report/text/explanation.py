"""Explanations as text."""

from collections.abc import Iterator
from typing import Any

from ridgepole.report.text.grids import Amounts, adjustment_grid, reasons
from ridgepole.report.text.layout import bullets, grid, paragraphs, short
from ridgepole.valuation.explanation import Explanation

MOST_REASONS = 10
LONGEST_NAME, LONGEST_VALUE = 36, 18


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
        row = found.row(at)
        amount = Amounts.of(row)
        head = f"Row {row['row']:,}: {amount(row['prediction'])}"
        if row["lower"] is not None:
            head += f" ({100 * found.level:g}% range {amount(row['lower'])} to {amount(row['upper'])})"
        lines = [[short(name, LONGEST_NAME), *rest] for name, *rest in reasons(row, typical, MOST_REASONS)]
        warning = [f"Warning: {row['warning']}."] if row["warning"] else []
        why = [head, *warning, *_indented(grid([["", "this row", "typical", "adds"], *lines]))]
        yield "\n" + paragraphs(why, _indented(_comparables(found, at, row)), _indented(_findings(row)))


def _indented(lines: list[str]) -> list[str]:
    return ["  " + line for block in lines for line in block.split("\n")]


def _comparables(found: Explanation, at: int, row: dict[str, Any]) -> list[str]:
    lines = [["Comparable", "this row", *(f"row {sale['row']:,}" for sale in row.get("comparables", ()))]]
    for line in adjustment_grid(found, at, row):
        name = short(line.name, LONGEST_VALUE + 2)
        if line.values:
            lines.append([name, *(short(value, LONGEST_VALUE) for value in (line.subject, *line.values))])
        if line.adjustments:
            lines.append(["" if line.values else name, "", *line.adjustments])
    return grid(lines) if lines[1:] else []


def _findings(row: dict[str, Any]) -> list[str]:
    if "verdict" not in row:
        return []
    amount, said = Amounts.of(row), []
    if row["indicated_value"] is not None:
        ends = row["supported_range"]
        supports = f", and support {amount(ends[0])} to {amount(ends[1])}" if ends else ""
        said.append(f"The comparables indicate {amount(row['indicated_value'])}{supports}.")
    return [*said, row["verdict"], *bullets(filter(None, [row["rules"], row["widened"], *row["cautions"]]))]
