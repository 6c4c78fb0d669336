"""The report on a model."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from ridgepole.analysis.accuracy.measures import percent_errors
from ridgepole.analysis.interpretation.effects import Effect
from ridgepole.report.pages.html import Report, filled
from ridgepole.report.pages.sections import (
    CHART,
    Pictures,
    map_facts,
    period_text,
    study_facts,
    worst_facts,
)
from ridgepole.report.text.summary import columns_by_kind, model_line, trend_line
from ridgepole.valuation.evidence.evidence import Evidence
from ridgepole.valuation.market.index import (
    finest_period,
    period_name,
    training_period,
    why_no_index,
)

MOST_BARS, MOST_EFFECTS, MOST_BOXES, MOST_TERMS, MOST_NOTES, WORST_COLUMNS = (15, 9, 6, 40, 40, 3)
CAPTIONS = {
    "fit": "The model's prediction along the one column, over the rows themselves.",
    "predicted": "Each dot is a row. The closer to the line, the better the prediction.",
    "residuals": "A curve means bias; a fan, misses that grow with the prediction.",
    "loss": "Validation loss that rises while training loss falls is overfitting.",
}


def render(evidence: Evidence, title: str | None = None) -> Report:
    with ThreadPoolExecutor(
        1
    ) as aside:  # the model predicts in compiled code while Matplotlib loads
        loading = aside.submit(import_module, "ridgepole.report.plots.figures")
        found = (
            {"title": title} | _facts(evidence) | _market(evidence) | study_facts(evidence.study)
        )
        effects = [] if evidence.scored is None else evidence.effects(MOST_EFFECTS)
        loading.result()
    return filled("page.html", found | _pictures(evidence, effects, found["index"] is not None))


def _market(evidence: Evidence) -> dict[str, Any]:
    pipeline = evidence.kept or evidence.pipeline
    unit = finest_period(pipeline.encoder) if pipeline.schema.clock else "day"
    found = {
        "period": period_text(evidence.period, unit),
        "trained_period": period_text(training_period(pipeline), unit),
    }
    if why_no_index(pipeline):
        return found | {"index": None}
    index = evidence.index
    names = [period_name(moment, index.period) for moment in index.dates]
    # The same month a year before is free of the season.
    yearly = index.change(index.last - 12) if index.period == "month" and index.last > 12 else None
    return found | {"index": index, "index_names": names, "yearly_change": yearly}


def _percents(evidence: Evidence) -> tuple[float, float, float] | None:
    """Of every real sale, whatever the study trims."""
    errors = evidence.errors
    if evidence.relative and evidence.scored is not None:
        return percent_errors(evidence.shown.predicted, evidence.shown.y)
    found: Any = errors and (
        errors.median_percent_error,
        errors.within_10_percent,
        errors.median_ratio,
    )
    return found if found and None not in found else None


def _facts(evidence: Evidence) -> dict[str, Any]:
    summary, errors, has_rows = evidence.summary, evidence.errors, evidence.scored is not None
    moves = evidence.importances if has_rows else {}
    columns = list(dict.fromkeys([*summary.encoder.schema.clock, *list(moves)[:WORST_COLUMNS]]))
    coefficients = None if summary.coefficients is None else summary.coefficients.table()
    return {
        "evidence": evidence,
        "errors": errors,
        "summary": summary,
        "settings": summary.training.settings,
        "outcome": summary.training.outcome,
        "schema": summary.encoder.schema,
        "model_line": model_line(summary),
        "trend": trend_line(summary),
        "kinds": columns_by_kind(summary.encoder.schema),
        "training": summary.evaluation("train"),
        "tested": summary.evaluation("test"),
        "cautions": list(errors.notes if errors else ()),
        "notes": [note for note in summary.notes if not note.startswith("Left out: ")][:MOST_NOTES],
        "relative": evidence.relative,
        "percents": _percents(evidence),
        "moves": [item for item in moves.items() if item[1] > 0][:MOST_BARS],
        "terms": None if coefficients is None else _leading_terms(coefficients, list(moves)),
        "term_count": 0 if coefficients is None else coefficients.height,
    } | worst_facts(evidence.shown if has_rows else None, evidence.relative, columns)


def _leading_terms(table: Any, columns: list[str]) -> list[dict[str, Any]]:
    """All of a short table. Of a long one, a few terms a column, so that no category crowds out the rest."""
    if table.height <= MOST_TERMS:
        return list(table.to_dicts())
    ranks, seen, order = {name: at for at, name in enumerate(columns)}, dict[str, int](), []
    for term in table["term"]:
        column = term if term in ranks else term.partition("=")[0]
        seen[column] = seen.get(column, 0) + 1
        order.append((term != "intercept", (seen[column] - 1) // 4, ranks.get(column, len(ranks))))
    return list(
        table[sorted(sorted(range(len(order)), key=order.__getitem__)[:MOST_TERMS])].to_dicts()
    )


def _pictures(evidence: Evidence, effects: list[Effect], indexed: bool) -> dict[str, Any]:
    from ridgepole.report.plots import charts, figures
    from ridgepole.report.plots.canvas import styled

    picture, has_rows = Pictures(), evidence.scored is not None
    with styled():
        return {
            **map_facts(evidence.shown if has_rows else None, evidence.relative, picture),
            "ratio_picture": evidence.study and picture(CHART, charts.ratios, evidence.points),
            "index_picture": indexed
            and picture((4.5, 3.1, 0.65, 0.55), charts.index, evidence.index),
            "charts": [
                (figures.TITLES[kind], CAPTIONS[kind], picture(CHART, figures.draw, kind, evidence))
                for kind in figures.kinds_for(evidence)
            ],
            "effects": [
                (
                    e,
                    picture(
                        (3.1, 1.9, 1.0 if e.kind == "text" else 0.55, 0.25),
                        charts.effect,
                        e,
                        charts.effect_limits(effects),
                    ),
                )
                for e in effects
            ],
            "boxes": [
                (found, picture((3.1, 1.0, 0.55, 0.25), charts.boxes, found))
                for found in (evidence.clippings(MOST_BOXES) if has_rows else [])
            ],
        }
