"""The report on a model: the values that `templates/page.html` shows."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import polars as pl

from ridgepole.analysis.accuracy.measures import percent_errors
from ridgepole.analysis.interpretation.effects import Effect
from ridgepole.report.pages.html import Report, filled
from ridgepole.report.pages.sections import (
    CHART,
    Pictures,
    Size,
    map_facts,
    sale_period,
    span_text,
    study_facts,
    worst_facts,
)
from ridgepole.report.text.summary import columns_by_kind, model_line, trend_line
from ridgepole.valuation.evidence.evidence import Evidence
from ridgepole.valuation.market.index import training_span, why_no_index
from ridgepole.valuation.market.periods import period_name

MOST_BARS = 15
MOST_EFFECTS = 9
MOST_BOXES = 6
MOST_TERMS = 40
TERMS_A_TURN = 4  # of one column, before each other column has had as many
MOST_NOTES = 40
WORST_COLUMNS = 3  # the most important, which the list of the worst rows shows

INDEX = Size(4.5, 3.1, left=0.65, bottom=0.55)
EFFECT = Size(3.1, 1.9, left=0.55, bottom=0.25)
EFFECT_OF_LEVELS = EFFECT._replace(left=1.0)
BOX = EFFECT._replace(height=1.0)
CAPTIONS = {
    "fit": "The model's prediction along the one column, over the rows themselves.",
    "predicted": "Each dot is a row. The closer to the line, the better the prediction.",
    "residuals": "A curve means bias; a fan, misses that grow with the prediction.",
    "loss": "Validation loss that rises while training loss falls is overfitting.",
}


def render(evidence: Evidence, title: str | None = None) -> Report:
    with ThreadPoolExecutor(1) as aside:  # Matplotlib loads while the model predicts
        loading = aside.submit(import_module, "ridgepole.report.plots.figures")
        facts = {
            "title": title,
            **_model_facts(evidence),
            **_column_facts(evidence),
            **_market_facts(evidence),
            **study_facts(evidence.study),
        }
        effects = [] if evidence.scored is None else evidence.effects(MOST_EFFECTS)
        loading.result()
    has_index = facts["index"] is not None
    return filled("page.html", facts | _pictures(evidence, effects, has_index))


def _model_facts(evidence: Evidence) -> dict[str, Any]:
    summary = evidence.summary
    notes = [note for note in summary.notes if not note.startswith("Left out: ")]
    return {
        "evidence": evidence,
        "errors": evidence.errors,
        "summary": summary,
        "settings": summary.training.settings,
        "outcome": summary.training.outcome,
        "schema": summary.encoder.schema,
        "model_line": model_line(summary),
        "trend": trend_line(summary),
        "kinds": columns_by_kind(summary.encoder.schema),
        "training": summary.evaluation("train"),
        "tested": summary.evaluation("test"),
        "cautions": list(evidence.errors.notes if evidence.errors else ()),
        "notes": notes[:MOST_NOTES],
        "relative": evidence.relative,
        "percents": _percents(evidence),
    }


def _percents(evidence: Evidence) -> tuple[float | None, ...] | None:
    """The percentage errors of every real sale, whatever the study trims."""
    if evidence.relative and evidence.scored is not None:
        return percent_errors(evidence.shown.predicted, evidence.shown.y)
    errors = evidence.errors
    if errors is None or errors.median_percent_error is None:
        return None
    return errors.median_percent_error, errors.within_10_percent, errors.median_ratio


def _column_facts(evidence: Evidence) -> dict[str, Any]:
    """Whatever is ordered by the columns' importance."""
    rows = None if evidence.scored is None else evidence.shown
    importances = {} if rows is None else evidence.importances
    coefficients = evidence.summary.coefficients
    terms = None if coefficients is None else coefficients.table()
    return {
        "moves": [(name, move) for name, move in importances.items() if move > 0][:MOST_BARS],
        "terms": None if terms is None else _leading_terms(terms, list(importances)).to_dicts(),
        "term_count": 0 if terms is None else terms.height,
        **worst_facts(rows, evidence.relative, list(importances)[:WORST_COLUMNS]),
    }


def _leading_terms(terms: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """At most MOST_TERMS, in their order. Columns take turns, so that no category crowds others."""
    ranks = {name: rank for rank, name in enumerate(columns)}
    seen: Counter[str] = Counter()
    priorities = []
    for term in terms["term"]:
        column = term if term in ranks else term.partition("=")[0]
        turn = seen[column] // TERMS_A_TURN
        priorities.append((term != "intercept", turn, ranks.get(column, len(ranks))))
        seen[column] += 1
    leading = sorted(range(terms.height), key=priorities.__getitem__)[:MOST_TERMS]
    return terms[sorted(leading)]


def _market_facts(evidence: Evidence) -> dict[str, Any]:
    pipeline = evidence.kept or evidence.pipeline
    facts = {
        "period": sale_period(evidence.scored),
        "trained_period": span_text(training_span(pipeline), pipeline.schema.roles.time),
    }
    if why_no_index(pipeline):
        return facts | {"index": None}
    index = evidence.index
    return facts | {
        "index": index,
        "index_names": [period_name(moment, index.period) for moment in index.dates],
        "yearly_change": index.yearly_change,
    }


def _pictures(evidence: Evidence, effects: list[Effect], has_index: bool) -> dict[str, Any]:
    from ridgepole.report.plots import charts, figures
    from ridgepole.report.plots.canvas import styled

    picture = Pictures()
    rows = None if evidence.scored is None else evidence.shown
    clippings = [] if rows is None else evidence.clippings(MOST_BOXES)

    def chart(kind: str) -> tuple[str, str, Any]:
        return figures.TITLES[kind], CAPTIONS[kind], picture(CHART, figures.draw, kind, evidence)

    def effect_picture(effect: Effect) -> Any:
        size = EFFECT_OF_LEVELS if effect.kind == "text" else EFFECT
        return picture(size, charts.effect, effect, charts.effect_limits(effects))

    with styled():
        return {
            **map_facts(rows, evidence.relative, picture),
            "ratio_picture": evidence.study and picture(CHART, charts.ratios, evidence.points),
            "index_picture": has_index and picture(INDEX, charts.index, evidence.index),
            "charts": [chart(kind) for kind in figures.kinds_for(evidence)],
            "effects": [(effect, effect_picture(effect)) for effect in effects],
            "boxes": [(clipping, picture(BOX, charts.boxes, clipping)) for clipping in clippings],
        }
