"""Ratio studies as text. The pages take their ratio tables from here too."""

from typing import Any, NamedTuple

from ridgepole.errors import Message, Option, Remedy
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
    "median_percent_error": (
        "Median error",
        "{:.1f}%",
        "Half of the values are closer to the price than this",
    ),
    "within_10_percent": ("Within 10%", "{:.0%}", "The share of values within 10% of the price"),
}
INTERVAL = f"{CONFIDENCE:.0%} interval"
STARRED = (
    f"* The whole {INTERVAL} is outside the accepted range. "
    f"A group of fewer than {FEWEST_SALES} rows is not judged."
)


class FigureText(NamedTuple):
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


def ratio_cells(study: RatioStudy) -> dict[str, FigureText]:
    """Each of a study's figures, as it is written in a table."""
    cells = {}
    for figure, (name, form, meaning) in RATIO_FIGURES.items():
        value = getattr(study, figure)
        accepted = study.accepted(figure) if figure in ACCEPTED else None
        cells[figure] = FigureText(
            name=name,
            value="n/a" if value is None else form.format(value),
            interval=" to ".join(map(form.format, study.intervals[figure] or ())),
            accepted=" to ".join(map(_limit, study.ranges.get(figure, ()))),
            verdict="" if accepted is None else _verdict(value, study.ranges[figure], accepted),
            failed=accepted is False,
            meaning=meaning,
        )
    return cells


def _limit(end: float) -> str:
    is_percentage = abs(end) > 2
    return f"{end:.0f}" if is_percentage else f"{end:.2f}"


def _verdict(value: float, limits: tuple[float, float], accepted: bool) -> str:
    low, high = limits
    if not accepted:
        return "too high" if value > high else "too low"
    return "met" if low <= round(value, 12) <= high else "met, within chance"


def fails(study: RatioStudy) -> bool:
    """Whether any figure is clearly outside the standard's range."""
    return any(study.accepted(figure) is False for figure in ACCEPTED)


def leading_groups(study: RatioStudy, most: int) -> dict[str, RatioStudy]:
    """At most `most` groups, in their order: those that fail, and then the largest."""
    groups = study.groups
    by_priority = sorted(groups, key=lambda name: (not fails(groups[name]), -groups[name].rows))
    kept = set(by_priority[:most])
    return {name: group for name, group in groups.items() if name in kept}


def groups_line(study: RatioStudy, shown: int) -> str:
    count = len(study.groups)
    failed = sum(map(fails, study.groups.values()))
    line = f"Groups that fail on at least one figure: {failed:,} of {count:,}."
    if shown < count:
        line += f" Here are {shown}, chosen by failure and then by size."
    return line


def ratio_text(study: RatioStudy) -> str:
    return paragraphs(_whole(study), _bands(study), _groups(study), bullets(study.notes))


def _whole(study: RatioStudy) -> list[str]:
    trimmed = f", {study.trimmed:,} trimmed" if study.trimmed else ""
    title = f"Ratio study, {study.rows:,} rows{trimmed}"
    rows = [[title, "", INTERVAL, "accepted", study.property_class]]
    for cell in ratio_cells(study).values():
        rows.append([cell.name, cell.value, cell.interval, cell.accepted, cell.verdict])
    return grid(rows)


def _bands(study: RatioStudy) -> list[str]:
    if not study.bands:
        return []
    rows: list[list[Any]] = [["Band of value", "rows", "Median ratio", INTERVAL, "COD"]]
    for name, band in study.bands.items():
        cells = ratio_cells(band)
        level = cells["median_ratio"]
        rows.append([name, band.rows, level.value, level.interval, cells["cod"].value])
    return grid(rows)


def _groups(study: RatioStudy) -> list[str]:
    groups = leading_groups(study, MOST_GROUPS)
    if not groups:
        return []
    rows: list[list[Any]] = [[study.by, "rows", *(name for name, _, _ in RATIO_FIGURES.values())]]
    for name, group in groups.items():
        figures = [cell.starred for cell in ratio_cells(group).values()]
        rows.append([short(name, 28), group.rows, *figures])
    line = groups_line(study, len(groups))
    if len(groups) < len(study.groups):
        line = Message(line, Remedy(" ", Option("json"), " gives them all."))
    return [*grid(rows), STARRED, line]
