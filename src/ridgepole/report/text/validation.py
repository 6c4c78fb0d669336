"""Cross-validation, backtests and paired comparisons as text."""

from ridgepole.analysis.accuracy.paired import CONFIDENCE, MEASURES, Comparison
from ridgepole.analysis.accuracy.validation import FoldErrors, Validation
from ridgepole.report.text.layout import bullets, grid, number, paragraphs, short

_COLUMNS = {
    "trained_on": ("trained on", "{:,}"),
    "rows": ("rows", "{:,}"),
    "median_percent_error": ("median error", "{:.1f}%"),
    "median_ratio": ("median ratio", "{:.3f}"),
    "mae": ("MAE", ""),
    "rmse": ("RMSE", ""),
    "coverage": ("ranges held", "{:.0%}"),
}


def validation_text(found: Validation) -> str:
    count = len(found.folds)
    how = f"{count}-fold cross-validation"
    if found.method == "backtest":
        how = f"a backtest of the last {'period' if count == 1 else f'{count} periods'}, each from all before it"
    blocks = [[f"Predicting {found.target}: {how}. Ranges aim to hold {100 * found.level:g}%."]]
    for name, own in found.models.items():
        blocks.append(_folds(name, [*own.folds, own.overall]) + _spread(own.folds))
    return paragraphs(*blocks, *map(comparison_lines, found.comparisons), bullets(found.notes))


def _cell(fold: FoldErrors, key: str) -> str:
    value, form = getattr(fold, key), _COLUMNS[key][1]
    return "" if value is None else form.format(value) if form else number(value)


def _folds(model: str, folds: list[FoldErrors]) -> list[str]:
    keys = [key for key in _COLUMNS if any(getattr(fold, key) is not None for fold in folds)]
    return grid(
        [[model, *(_COLUMNS[key][0] for key in keys)], *([f.name, *(_cell(f, k) for k in keys)] for f in folds)]
    )


def _spread(folds: list[FoldErrors]) -> list[str]:
    said = []
    for key, words in (("median_ratio", "the median ratio ran from"), ("coverage", "the ranges held from")):
        if len(known := sorted((f for f in folds if getattr(f, key) is not None), key=lambda f: getattr(f, key))) > 1:
            said.append(f"{words} {_cell(known[0], key)} to {_cell(known[-1], key)}")
    return [f"Over the folds, {', and '.join(said)}."] if said else []


def comparison_lines(found: Comparison) -> list[str]:
    def shown(measure: str, value: float, sign: str = "") -> str:
        text = f"{value:.2f}{'' if sign else '%'}" if measure == "percent_error" else number(value)
        return sign + text if value > 0 else text

    names = [short(name, 24) for name in (found.name, found.against)]
    rows = [[f"On the same {found.rows:,} rows", *names, "difference", f"{CONFIDENCE:.0%} interval", ""]]
    for measure, own in found.differences.items():
        interval = " to ".join(shown(measure, end, "+") for end in own.interval or ())
        figures = [shown(measure, own.own), shown(measure, own.other), shown(measure, own.difference, "+")]
        title = MEASURES[measure][0].upper() + MEASURES[measure][1:]
        rows.append([title, *figures, interval, "clear" if own.clear else "unclear"])
    return [*grid(rows), found.verdict, f"On {found.closer:.0%} of the rows, {found.name} is the closer."]
