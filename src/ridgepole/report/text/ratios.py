"""Ratio studies as text. The pages take their ratio tables from here too."""

from typing import NamedTuple

from ridgepole.report.text.layout import bullets, grid, paragraphs, short
from ridgepole.standard import ACCEPTED, CONFIDENCE, FEWEST_SALES
from ridgepole.valuation.ratios.study import RatioStudy

MOST_GROUPS = 40
RATIO_FIGURES = {  # name, format, meaning
    "median_ratio": ("Median ratio", "{:.3f}", "Level: are values too high or too low overall?"),
    "cod": ("COD", "{:.1f}", "Uniformity: the mean scatter around the median, in percent"),
    "prd": ("PRD", "{:.3f}", "Above 1, dear properties are valued low relative to cheap ones"),
    "prb": ("PRB", "{:+z.3f}", "The relative change in the ratio as value doubles"),
    "vei": ("VEI", "{:+z.1f}", "The dearest band's ratio less the cheapest's, in percent"),
    "median_percent_error": ("Median error", "{:.1f}%", "Half of the values are closer to the price than this"),
    "within_10_percent": ("Within 10%", "{:.0%}", "The share of values within 10% of the price"),
}
INTERVAL = f"{CONFIDENCE:.0%} interval"
STARRED = (
    f"* The whole {INTERVAL} is outside the accepted range. A group of fewer than {FEWEST_SALES} rows is not judged."
)


class Cell(NamedTuple):
    """One figure of a study, as text."""

    name: str
    value: str
    interval: str
    accepted: str
    verdict: str
    failed: bool
    meaning: str

    @property
    def starred(self) -> str:
        return f"{self.value}*" if self.failed else f"{self.value} "


def ratio_cells(study: RatioStudy) -> dict[str, Cell]:
    cells = {}
    for key, (name, form, meaning) in RATIO_FIGURES.items():
        value, ok, verdict = getattr(study, key), study.accepted(key) if key in ACCEPTED else None, ""
        if ok is not None:
            low, high = study.ranges[key]
            passed = "met" if low <= round(value, 12) <= high else "met, within chance"
            verdict = passed if ok else "too high" if value > high else "too low"
        cells[key] = Cell(
            name,
            "n/a" if value is None else form.format(value),
            " to ".join(map(form.format, study.intervals[key] or ())),
            " to ".join(f"{end:.0f}" if abs(end) > 2 else f"{end:.2f}" for end in study.ranges.get(key, ())),
            verdict,
            ok is False,
            meaning,
        )
    return cells


def failures(study: RatioStudy) -> int:
    return sum(study.accepted(key) is False for key in ACCEPTED)


def leading_groups(study: RatioStudy, most: int) -> dict[str, RatioStudy]:
    """If they are too many, those that fail come first, and then the largest. They keep their order."""
    kept = set(
        sorted(study.groups, key=lambda name: (not failures(study.groups[name]), -study.groups[name].rows))[:most]
    )
    return {name: group for name, group in study.groups.items() if name in kept}


def groups_line(study: RatioStudy, shown: int) -> str:
    failed, count = sum(failures(group) > 0 for group in study.groups.values()), len(study.groups)
    line = f"Groups that fail on at least one figure: {failed:,} of {count:,}."
    return line + (f" Here are {shown}, chosen by failure and then by size." if shown < count else "")


def ratio_text(study: RatioStudy) -> str:
    trimmed = f", {study.trimmed:,} trimmed" if study.trimmed else ""
    head = [f"Ratio study, {study.rows:,} rows{trimmed}", "", INTERVAL, "accepted", study.property_class]
    whole, bands, split = grid([head, *(cell[:5] for cell in ratio_cells(study).values())]), [], []
    if study.bands:
        rows = []
        for name, band in study.bands.items():
            level, cod, *_ = ratio_cells(band).values()
            rows.append([name, band.rows, level.value, level.interval, cod.value])
        bands = grid([["Band of value", "rows", "Median ratio", INTERVAL, "COD"], *rows])
    if groups := leading_groups(study, MOST_GROUPS):
        rows = [
            [short(name, 28), group.rows, *(cell.starred for cell in ratio_cells(group).values())]
            for name, group in groups.items()
        ]
        split = grid([[study.by, "rows", *(name for name, _, _ in RATIO_FIGURES.values())], *rows])
        rest = " --json gives them all." if len(groups) < len(study.groups) else ""
        split += [STARRED, groups_line(study, len(groups)) + rest]
    return paragraphs(whole, bands, split, bullets(study.notes))
