"""A sweep as text."""

from ridgepole.analysis.experiments.sweeping import Sweep
from ridgepole.report.text.layout import grid, paragraphs


def sweep_text(sweep: Sweep) -> str:
    names = {"train": "training", "truth": "true curve"}
    rows = [
        [
            step.label,
            *("failed" if step.failure else getattr(step, side) for side in sweep.sides),
            "best" if step is sweep.best_step else "",
        ]
        for step in sweep.steps
    ]
    head = f"RMSE of {sweep.target}: {sweep.model} on {sweep.rows['train']:,} rows"
    return paragraphs(
        [f"{head}, checked by {sweep.validated}."],
        grid([[sweep.over, *(names.get(side, side) for side in sweep.sides), ""], *rows]),
        [f"Best {sweep.setting}, by validation: {sweep.best_step.label}.", sweep.verdict],
    )
