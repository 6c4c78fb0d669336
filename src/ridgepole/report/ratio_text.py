"""Ratio studies as text. The pages take their ratio tables from here too."""

from collections.abc import Iterator

from ridgepole.analysis.ratios import ACCEPTED, FEWEST_SALES, RatioStudy
from ridgepole.report.text import bullets, grid, paragraphs, short

MOST_GROUPS = 40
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
