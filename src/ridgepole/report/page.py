"""The report on a model."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import count
from typing import Any

from ridgepole.analysis.effects import Effect
from ridgepole.analysis.evidence import Evidence
from ridgepole.analysis.ratios import FEWEST_SALES
from ridgepole.report import ratio_text, text
from ridgepole.report.html import Report, filled

MOST_BARS, MOST_EFFECTS, MOST_BOXES, MOST_TERMS, MOST_GROUPS, MOST_WORST, MOST_NOTES = (15, 9, 6, 40, 60, 10, 40)
CAPTIONS = {
    "fit": "The model's prediction along the one column, over the rows themselves.",
    "predicted": "Each dot is a row. The closer to the line, the better the prediction.",
    "residuals": "A curve means bias; a fan, misses that grow with the prediction.",
    "loss": "Validation loss that rises while training loss falls is overfitting.",
    "ratios": "A level line means that cheap and dear are valued alike.",
}


def render(evidence: Evidence) -> Report:
    with ThreadPoolExecutor(1) as aside:  # the model predicts in compiled code while Matplotlib loads
        loading = aside.submit(import_module, "ridgepole.report.figures")
        found = _facts(evidence)
        effects = [] if evidence.scored is None else evidence.effects(MOST_EFFECTS)
        loading.result()
    return filled("page.html", found | _pictures(evidence, effects))


def _facts(evidence: Evidence) -> dict[str, Any]:
    summary, errors, has_rows = evidence.summary, evidence.errors, evidence.scored is not None
    study = errors and errors.ratio_study
    moves = evidence.importances if has_rows else {}
    coefficients = None if summary.coefficients is None else summary.coefficients.table()
    return {
        "evidence": evidence,
        "errors": errors,
        "summary": summary,
        "settings": summary.training.settings,
        "outcome": summary.training.outcome,
        "schema": summary.encoder.schema,
        "model_line": text.model_line(summary),
        "trend": text.trend_line(summary),
        "kinds": text.columns_by_kind(summary.encoder.schema),
        "training": summary.evaluation("train"),
        "tested": summary.evaluation("test"),
        "cautions": list(errors.notes if errors else ()),
        "notes": [note for note in summary.notes if not note.startswith("Left out: ")][:MOST_NOTES],
        "study": study,
        "ratio_rows": list(ratio_text.ratio_rows(study)) if study else [],
        "ratio_groups": ratio_text.largest_groups(study, MOST_GROUPS) if study else {},
        "ratio_cells": ratio_text.ratio_cells,
        "fewest_sales": FEWEST_SALES,
        "moves": [item for item in moves.items() if item[1] > 0][:MOST_BARS],
        "terms": None if coefficients is None else _leading_terms(coefficients, list(moves)),
        "term_count": 0 if coefficients is None else coefficients.height,
        "worst": evidence.worst_rows(MOST_WORST) if has_rows else [],
        "worst_columns": list(moves)[:4],
    }


def _leading_terms(table: Any, columns: list[str]) -> list[dict[str, Any]]:
    """All of a short table. Of a long one, a few terms a column, so that no category crowds out the rest."""
    if table.height <= MOST_TERMS:
        return list(table.to_dicts())
    ranks, seen, order = {name: at for at, name in enumerate(columns)}, dict[str, int](), []
    for term in table["term"]:
        column = term if term in ranks else term.partition("=")[0]
        seen[column] = seen.get(column, 0) + 1
        order.append((term != "intercept", (seen[column] - 1) // 4, ranks.get(column, len(ranks))))
    return list(table[sorted(sorted(range(len(order)), key=order.__getitem__)[:MOST_TERMS])].to_dicts())


def _pictures(evidence: Evidence, effects: list[Effect]) -> dict[str, Any]:
    from markupsafe import Markup

    from ridgepole.report import drawing, figures
    from ridgepole.report.canvas import inline_svg, styled, tile

    numbers = count()

    def picture(size: tuple[float, ...], draw: Any, *arguments: Any) -> Markup:
        axes = tile(*size)
        draw(axes, *arguments)
        return Markup(inline_svg(axes.figure, f"f{next(numbers)}"))

    def chart(kind: str) -> tuple[str, str, Markup]:
        return (figures.TITLES[kind], CAPTIONS[kind], picture((4.5, 3.4, 0.75, 0.5), figures.draw, kind, evidence))

    has_rows = evidence.scored is not None
    with styled():
        return {
            "charts": [chart(kind) for kind in figures.kinds_for(evidence)],
            "ratio_chart": chart("ratios") if evidence.errors and evidence.errors.ratio_study else None,
            "effects": [
                (
                    e,
                    picture(
                        (3.1, 1.9, 1.0 if e.kind == "text" else 0.55, 0.25),
                        drawing.effect,
                        e,
                        drawing.effect_limits(effects),
                    ),
                )
                for e in effects
            ],
            "boxes": [
                (found, picture((3.1, 1.0, 0.55, 0.25), drawing.boxes, found))
                for found in (evidence.clippings(MOST_BOXES) if has_rows else [])
            ],
        }
