"""A sweep as text."""

from typing import Any

from ridgepole.analysis.experiments.sweeping import Sweep
from ridgepole.report.text.layout import grid, paragraphs

TITLES = {"train": "training", "truth": "true curve"}


def sweep_text(sweep: Sweep) -> str:
    rows: list[list[Any]] = [[sweep.over, *(TITLES.get(side, side) for side in sweep.sides), ""]]
    for step in sweep.steps:
        errors = ["failed" if step.failure else getattr(step, side) for side in sweep.sides]
        rows.append([step.label, *errors, "best" if step is sweep.best_step else ""])
    head = f"RMSE of {sweep.target}: {sweep.model} on {sweep.rows['train']:,} rows"
    return paragraphs(
        [f"{head}, checked by {sweep.validated}."],
        grid(rows),
        [f"Best {sweep.setting}, by validation: {sweep.best_step.label}.", sweep.verdict],
    )
