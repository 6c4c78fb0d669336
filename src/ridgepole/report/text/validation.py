"""Cross-validation, backtests and paired comparisons as text."""

from collections.abc import Callable
from typing import Any

from ridgepole.analysis.accuracy.paired import CONFIDENCE, MEASURES, Comparison
from ridgepole.analysis.accuracy.validation import FoldErrors, Validation
from ridgepole.report.text.layout import bullets, grid, number, paragraphs, short

# For each field of FoldErrors, its title and how it is written.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "trained_on": ("trained on", "{:,}".format),
    "rows": ("rows", "{:,}".format),
    "median_percent_error": ("median error", "{:.1f}%".format),
    "median_ratio": ("median ratio", "{:.3f}".format),
    "mae": ("MAE", number),
    "rmse": ("RMSE", number),
    "coverage": ("ranges held", "{:.0%}".format),
}
_SPREADS = {"median_ratio": "the median ratio ran from", "coverage": "the ranges held from"}


def validation_text(validation: Validation) -> str:
    head = (
        f"Predicting {validation.target}: {_method(validation)}. "
        f"Ranges aim to hold {100 * validation.level:g}%."
    )
    models = [
        _folds(name, [*errors.folds, errors.overall]) + _spread(errors.folds)
        for name, errors in validation.models.items()
    ]
    comparisons = map(comparison_lines, validation.comparisons)
    return paragraphs([head], *models, *comparisons, bullets(validation.notes))


def _method(validation: Validation) -> str:
    count = len(validation.folds)
    if validation.method != "backtest":
        return f"{count}-fold cross-validation"
    periods = "period" if count == 1 else f"{count} periods"
    return f"a backtest of the last {periods}, each from all before it"


def _written(field: str, value: Any) -> str:
    _, write = _COLUMNS[field]
    return "" if value is None else write(value)


def _known(folds: list[FoldErrors], field: str) -> list[Any]:
    return [getattr(fold, field) for fold in folds if getattr(fold, field) is not None]


def _folds(model: str, folds: list[FoldErrors]) -> list[str]:
    fields = [field for field in _COLUMNS if _known(folds, field)]
    rows = [[model, *(_COLUMNS[field][0] for field in fields)]]
    for fold in folds:
        rows.append([fold.name, *(_written(field, getattr(fold, field)) for field in fields)])
    return grid(rows)


def _spread(folds: list[FoldErrors]) -> list[str]:
    """A sentence on how much the folds differ."""
    said = []
    for field, words in _SPREADS.items():
        values = _known(folds, field)
        if len(values) > 1:
            said.append(f"{words} {_written(field, min(values))} to {_written(field, max(values))}")
    return [f"Over the folds, {', and '.join(said)}."] if said else []


def comparison_lines(comparison: Comparison) -> list[str]:
    names = [short(name, 24) for name in (comparison.name, comparison.against)]
    scope = f"On the same {comparison.rows:,} rows"
    rows = [[scope, *names, "difference", f"{CONFIDENCE:.0%} interval", ""]]
    for measure, errors in comparison.differences.items():
        title = MEASURES[measure]
        rows.append(
            [
                title[0].upper() + title[1:],
                _error(measure, errors.own),
                _error(measure, errors.other),
                _difference(measure, errors.difference),
                " to ".join(_difference(measure, end) for end in errors.interval or ()),
                "clear" if errors.clear else "unclear",
            ]
        )
    closer = f"On {comparison.closer:.0%} of the rows, {comparison.name} is the closer."
    return [*grid(rows), comparison.verdict, closer]


def _error(measure: str, value: float) -> str:
    return f"{value:.2f}%" if measure == "percent_error" else number(value)


def _difference(measure: str, value: float) -> str:
    """With its sign. A difference of percentages is in points, so it has no percent sign."""
    sign = "+" if value > 0 else ""
    return sign + _error(measure, value).removesuffix("%")
