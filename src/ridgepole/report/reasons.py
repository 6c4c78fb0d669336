"""Ratio studies, sweeps and explanations as text. The page takes its ratio tables from here too."""

import math
from collections.abc import Iterator
from typing import Any

from ridgepole.analysis.explanation import Explanation
from ridgepole.analysis.ratios import ACCEPTED, FEWEST_SALES, RatioStudy
from ridgepole.analysis.sweeping import Sweep
from ridgepole.report.text import bullets, grid, number, paragraphs, short

MOST_REASONS, MOST_GROUPS = 10, 40
RATIO_FIGURES = {  # name, format, meaning
    "median_ratio": ("Median ratio", ".3f", "Level: are values too high or too low overall?"),
    "cod": ("COD", ".1f", "Uniformity: the mean scatter around the median, in percent"),
    "prd": ("PRD", ".3f", "Above 1, dear properties are valued low relative to cheap ones"),
    "prb": ("PRB", "+.3f", "The relative change in the ratio as value doubles"),
    "median_percent_error": ("Median error", ".1f", "Half of the predictions are closer than this"),
    "within_10_percent": ("Within 10%", ".0%", "The share of predictions within 10% of the price"),
}


def ratio_cells(study: RatioStudy) -> list[tuple[str, bool | None]]:
    """Each figure as text, and whether it is accepted."""
    cells = []
    for key, (_, form, _) in RATIO_FIGURES.items():
        value = getattr(study, key)
        text = "n/a" if value is None else format(value, form) + ("%" if key == "median_percent_error" else "")
        cells.append((text, study.accepted(key) if key in ACCEPTED else None))
    return cells


def ratio_rows(study: RatioStudy) -> Iterator[tuple[str, str, str, str, str]]:
    """Name, value, accepted range, verdict and meaning."""
    for (key, (name, _, meaning)), (text, ok) in zip(RATIO_FIGURES.items(), ratio_cells(study), strict=True):
        span = " to ".join(format(end, ".0f" if key == "cod" else ".2f") for end in ACCEPTED.get(key, ()))
        verdict = "" if ok is None else "met" if ok else "too low"
        yield (
            name,
            text,
            span,
            "too high" if ok is False and getattr(study, key) > ACCEPTED[key][1] else verdict,
            meaning,
        )


def largest_groups(study: RatioStudy, most: int) -> dict[str, RatioStudy]:
    kept = set(sorted(study.groups, key=lambda name: -study.groups[name].rows)[:most])
    return {name: group for name, group in study.groups.items() if name in kept}


def ratio_text(study: RatioStudy) -> str:
    head = [f"Ratio study, {study.rows:,} rows", "", "accepted", ""]
    whole, split = grid([head, *(row[:4] for row in ratio_rows(study))]), []
    if groups := largest_groups(study, MOST_GROUPS):
        rows = [
            [short(name, 28), group.rows, *(f"{text}*" if ok is False else text for text, ok in ratio_cells(group))]
            for name, group in groups.items()
        ]
        split = grid([[study.by, "rows", *(name for name, _, _ in RATIO_FIGURES.values())], *rows])
        split.append(f"* Outside the accepted range. A group of fewer than {FEWEST_SALES} rows is not judged.")
        if rest := len(study.groups) - len(groups):
            split.append(f"… and {rest:,} smaller groups: --json gives them all.")
    return paragraphs(whole, split, bullets(study.notes))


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


def cell(value: Any) -> str:
    """A table's value as it was given; a year takes no thousands separator."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e13 else f"{value:.7g}"
    return "(missing)" if value is None else short(str(value), 28)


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
