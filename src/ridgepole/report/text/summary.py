"""Results as text for a terminal."""

from typing import Any

from ridgepole.analysis.summary import Summary
from ridgepole.features.columns.schema import Schema
from ridgepole.features.findings import listed
from ridgepole.models.details import DeepDetails, LeastSquaresDetails, MLPDetails
from ridgepole.pipeline.records import Evaluation
from ridgepole.report.text.layout import bullets, grid, number, paragraphs, r_squared
from ridgepole.report.text.roles import roles_lines
from ridgepole.settings import MLP, Assisted
from ridgepole.tables.words import counted

MOST_TERMS = 20


def errors_grid(sides: dict[str, Evaluation]) -> list[str]:
    last = list(sides.values())[-1]
    keys = ("mse", "rmse", "mae", "r2")
    rows: list[list[Any]] = [["", "rows", "MSE", "RMSE", "MAE", "R²", *last.metrics]]
    rows += [
        [name, e.rows, *(getattr(e, key) for key in keys), *map(e.metrics.get, last.metrics)]
        for name, e in sides.items()
    ]
    rows.append(["Guessing the mean", last.rows, *map(last.baseline.get, keys), *[""] * len(last.metrics)])
    for row in rows[1:]:
        row[5] = r_squared(row[5])
    return grid(rows)


def _verdict(name: str, errors: Evaluation) -> list[str]:
    said = (
        [f"{name} {number(errors.rmse)} ± {number(errors.rmse_error, 2)} (one standard error)."]
        if errors.rmse_error
        else []
    )
    if errors.coverage is not None:
        said.append(f"The {100 * errors.level:g}% ranges held {errors.coverage:.0%} of the rows.")
    return [" ".join(said)] if said else []


def percent_line(name: str, errors: Evaluation) -> list[str]:
    if errors.median_percent_error is None or errors.within_10_percent is None or errors.median_ratio is None:
        return []
    figures = f"{errors.within_10_percent:.0%} within 10%, median ratio {errors.median_ratio:.3f}"
    return [f"{name}: median error {errors.median_percent_error:.1f}%, {figures}."]


def evaluation_text(errors: Evaluation) -> str:
    return paragraphs(percent_line("Model", errors), errors_grid({"Model": errors}) + _verdict("RMSE", errors))


def model_line(summary: Summary) -> str:
    training, said = summary.training, [summary.model]
    details, options, seen = training.details, training.model.options(), training.details.rows
    if isinstance(details, LeastSquaresDetails):
        for key in ("degree", "alpha"):
            if key in options:
                chosen = " (chosen by validation)" if options[key] is None else ""
                said.append(f"{key} {number(getattr(details, key))}{chosen}")
        if details.shrink is not None:
            said.append("with the levels of large categories shrunk by their counts")
    elif isinstance(details, MLPDetails) and isinstance(training.model, MLP):
        widths = ",".join(map(str, options["hidden"])) or "none"
        said.append(f"hidden {widths}, {training.model.optimizer}, {details.epochs:,} epochs")
        if details.validation_rows:
            said.append(f"kept epoch {details.best_epoch:,} by {details.validation_rows:,} validation rows")
        seen += details.validation_rows
    elif isinstance(details, DeepDetails):
        said.append(f"{details.networks} networks")
    if options.get("effort") == "high":
        said.append("high effort")
    if seen < training.rows:
        said.append(f"on a sample of {details.rows:,} rows")
    if training.settings.log_target:
        said.append("of the target's logarithm")
    if isinstance(training.model, Assisted):
        said.append(f"loss {training.loss} (predicts the {'mean' if training.loss == 'mse' else 'median'})")
    held = {"falls": training.settings.increasing, "rises": training.settings.decreasing}
    return "; ".join(
        [
            ", ".join(said),
            *(
                f"never {way} with {listed([part.strip() for name in names for part in name.split(',')])}"
                for way, names in held.items()
                if names
            ),
        ]
    )


def trend_line(summary: Summary) -> list[str]:
    if (trend := summary.training.trend) is None:
        return []
    clock = summary.encoder.schema.clock
    slope = f"{100 * trend.slope:+z.{1 if clock else 3}f}%" if trend.relative else f"{trend.slope:+z,.4g}"
    name, unit = (clock[0], "a year") if clock else ("time", "for each of its units")
    why = "" if summary.training.settings.trend is not None else ", by rolling validation"
    return [f"Trend after the last {name}: {slope} {unit} ({trend.forecast}{why})."]


def columns_by_kind(schema: Schema) -> dict[str, tuple[str, ...]]:
    return {
        "Numbers": schema.numbers,
        "Dates": schema.dates,
        "Categories": schema.categories,
        "Numbers among words": schema.mixed,
        "Words": schema.free,
        "Coordinates in one cell": schema.points,
    }


def _members(summary: Summary) -> list[str]:
    rows = [[m.model, m.rows, m.rmse, f"{m.weight:.0%}" if m.weight else "dropped"] for m in summary.members]
    error = "held-out RMSE (log)" if summary.training.logged else "held-out RMSE"
    return grid([["Member", "rows seen", error, "share"], *rows]) if rows else []


def _coefficients(summary: Summary, most: int) -> list[str]:
    found = summary.coefficients
    if found is None:
        return []
    table = found.table()
    titles = {
        "term": "Term",
        "std_error": "std error",
        "robust_std_error": "robust",
        "lower": "95% from",
        "upper": "to",
    }
    lines = grid([[titles.get(name, name) for name in table.columns], *table.head(most).rows()])
    if table.height > most:
        lines.append(f"… and {table.height - most:,} more terms: --json gives them all.")
    return lines


def summary_text(summary: Summary) -> str:
    outcome, schema = summary.training.outcome, summary.encoder.schema
    kinds = dict(zip(("numeric", "date", "category", "mixed", "text", "position"), columns_by_kind(schema).values(), strict=True))
    columns = ", ".join(f"{len(names):,} {kind}" for kind, names in kinds.items() if names) or "no"
    head = [f"Read {outcome.table.name}: {outcome.table.rows:,} rows ({outcome.table.format})."] if outcome else []
    head += [
        f"Predicting {schema.target} from {columns} {'column' if len(schema.kinds) == 1 else 'columns'}.",
        *roles_lines(schema.roles, schema.target),
        f"Model: {model_line(summary)}.",
        *trend_line(summary),
    ]
    sides = {
        name: errors for name, side in (("Training", "train"), ("Test", "test")) if (errors := summary.evaluation(side))
    }
    results = errors_grid(sides) if sides else ["A checkpoint from the middle of training: it has not been tested."]
    if outcome and outcome.test:
        results += _verdict("Test RMSE", outcome.test)
        kept = f"was then refitted on all {summary.training.rows:,} rows" if outcome.refitted else "is the tested one"
        results.append(f"The model that is kept {kept}.")
    elif sides:
        results.append("No rows were held out, so the error on new rows is unknown, and larger than this.")
    lead, notes = percent_line(*list(sides.items())[-1]) if sides else [], summary.notes
    if outcome and outcome.interrupted:
        notes.insert(0, "Training was interrupted: this is the best model so far.")
    return paragraphs(
        head,
        lead,
        results,
        _members(summary),
        _coefficients(summary, MOST_TERMS if len(notes) < 4 else 14),
        bullets(notes),
    )


def model_text(summary: Summary) -> str:
    """What a model file holds."""
    schema = summary.encoder.schema
    kinds = columns_by_kind(schema)
    holds = [f"{kind}: {listed(list(names), 200)}." for kind, names in kinds.items() if names]
    contents = summary.contents
    if contents.rows:
        holds.append(
            f"This file holds the features of {counted(contents.rows, 'training row')}, and weights that give back "
            "their targets. Share it as you would the table."
        )
    else:
        holds.append("This file holds no training rows.")
    if contents.centres:
        holds.append(f"Its kernel holds {counted(contents.centres, 'centre')}, each the average of three rows or more.")
    if small := [f"{name} ({count:,})" for name, count in contents.small_levels.items()]:
        what = "Levels of one or two rows have numbers of their own, which can give back those rows' targets"
        holds.append(f"{what}: {listed(small, 200)}.")
    if contents.pooled_levels:
        holds.append(
            f"For {counted(contents.pooled_levels, 'level')} of one or two rows, it holds at most whether they were "
            "above or below what the other columns predict."
        )
    if contents.words:
        holds.append(f"It holds {contents.words:,} words and phrases, each of which five rows or more share.")
    if contents.row_hashes:
        holds.append(
            f"It holds hashes of {counted(contents.row_hashes, 'training row')}, which can confirm a guess at one."
        )
    names = f"the names and counts of {counted(contents.level_names, 'level')}; " if contents.level_names else ""
    holds.append(
        f"It holds this summary; the weights; the table's column names; {names}the range and some quantiles of each "
        "number, date and the target; and the sizes of held-out errors, apart from their rows."
    )
    return paragraphs([summary_text(summary)], bullets(holds))
