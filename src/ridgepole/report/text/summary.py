"""A trained model's summary, and its errors on any rows, as text."""

from collections.abc import Iterator
from typing import Any

from ridgepole.analysis.summary import Summary
from ridgepole.errors import Message, Option, Remedy
from ridgepole.features.columns.schema import Schema
from ridgepole.models.details import DeepDetails, LeastSquaresDetails, MLPDetails
from ridgepole.pipeline.records import Evaluation, Training
from ridgepole.report.text.layout import bullets, grid, number, paragraphs, r_squared
from ridgepole.report.text.roles import roles_lines
from ridgepole.settings import MLP, Assisted
from ridgepole.tables.words import listed

MOST_TERMS = 20
# With this many notes, fewer terms are shown, so that the summary still fits a screen.
MANY_NOTES = 4
MOST_TERMS_BESIDE_NOTES = 14
TERM_TITLES = {
    "term": "Term",
    "std_error": "std error",
    "robust_std_error": "robust",
    "lower": "95% from",
    "upper": "to",
}


def summary_text(summary: Summary) -> str:
    """What training prints."""
    outcome = summary.training.outcome
    sides = {"Training": summary.evaluation("train"), "Test": summary.evaluation("test")}
    measured = {name: errors for name, errors in sides.items() if errors}
    lead = percent_line(*list(measured.items())[-1]) if measured else []
    notes = summary.notes
    if outcome and outcome.interrupted:
        notes.insert(0, "Training was interrupted: this is the best model so far.")
    most_terms = MOST_TERMS if len(notes) < MANY_NOTES else MOST_TERMS_BESIDE_NOTES
    return paragraphs(
        _head(summary),
        lead,
        _results(summary.training, measured),
        _members(summary),
        _coefficients(summary, most_terms),
        bullets(notes),
    )


def evaluation_text(errors: Evaluation) -> str:
    """What evaluating a model on a table prints."""
    table = errors_grid({"Model": errors}) + _uncertainty("RMSE", errors)
    return paragraphs(percent_line("Model", errors), table)


def _head(summary: Summary) -> list[str]:
    schema = summary.encoder.schema
    lines = []
    if outcome := summary.training.outcome:
        table = outcome.table
        lines.append(f"Read {table.name}: {table.rows:,} rows ({table.format}).")
    adjectives = ("numeric", "date", "category", "mixed", "text", "position")
    kinds = zip(adjectives, columns_by_kind(schema).values(), strict=True)
    counts = ", ".join(f"{len(names):,} {kind}" for kind, names in kinds if names) or "no"
    columns = "column" if len(schema.kinds) == 1 else "columns"
    lines.append(f"Predicting {schema.target} from {counts} {columns}.")
    lines += roles_lines(schema.roles, schema.target)
    return [*lines, f"Model: {model_line(summary)}.", *trend_line(summary)]


def columns_by_kind(schema: Schema) -> dict[str, tuple[str, ...]]:
    return {
        "Numbers": schema.numbers,
        "Dates": schema.dates,
        "Categories": schema.categories,
        "Numbers among words": schema.mixed,
        "Words": schema.free,
        "Coordinates in one cell": schema.points,
    }


def model_line(summary: Summary) -> str:
    """The model, the settings that it chose or was given, and its monotone constraints."""
    training = summary.training
    details = training.details
    said = [summary.model, *_choices(training)]
    if training.model.options().get("effort") == "high":
        said.append("high effort")
    rows_seen = details.rows + (details.validation_rows if isinstance(details, MLPDetails) else 0)
    if rows_seen < training.rows:
        said.append(f"on a sample of {details.rows:,} rows")
    if training.settings.log_target:
        said.append("of the target's logarithm")
    if isinstance(training.model, Assisted):
        statistic = "mean" if training.loss == "mse" else "median"
        said.append(f"loss {training.loss} (predicts the {statistic})")

    clauses = [", ".join(said)]
    constraints = {"falls": training.settings.increasing, "rises": training.settings.decreasing}
    for direction, given in constraints.items():
        names = [name.strip() for several in given for name in several.split(",")]
        if names:
            clauses.append(f"never {direction} with {listed(names)}")
    return "; ".join(clauses)


def _choices(training: Training) -> Iterator[str]:
    """What is particular to each kind of model."""
    details = training.details
    options = training.model.options()
    if isinstance(details, LeastSquaresDetails):
        for key in ("degree", "alpha"):
            if key in options:
                chosen = " (chosen by validation)" if options[key] is None else ""
                yield f"{key} {number(getattr(details, key))}{chosen}"
        if details.shrink is not None:
            yield "with the levels of large categories shrunk by their counts"
    elif isinstance(details, MLPDetails) and isinstance(training.model, MLP):
        widths = ",".join(map(str, options["hidden"])) or "none"
        yield f"hidden {widths}, {training.model.optimizer}, {details.epochs:,} epochs"
        if details.validation_rows:
            yield (
                f"kept epoch {details.best_epoch:,} by {details.validation_rows:,} validation rows"
            )
    elif isinstance(details, DeepDetails):
        yield f"{details.networks} networks"


def trend_line(summary: Summary) -> list[str]:
    """How predictions move beyond the last sale, if they do."""
    trend = summary.training.trend
    if trend is None:
        return []
    clock = summary.encoder.schema.clock
    time = clock[0] if clock else "time"
    unit = "a year" if clock else "for each of its units"
    decimals = 1 if clock else 3
    slope = f"{100 * trend.slope:+z.{decimals}f}%" if trend.relative else f"{trend.slope:+z,.4g}"
    why = "" if summary.training.settings.trend is not None else ", by rolling validation"
    return [f"Trend after the last {time}: {slope} {unit} ({trend.forecast}{why})."]


def percent_line(name: str, errors: Evaluation) -> list[str]:
    """For prices, the errors as a valuer gives them."""
    if None in (errors.median_percent_error, errors.within_10_percent, errors.median_ratio):
        return []
    return [
        f"{name}: median error {errors.median_percent_error:.1f}%, "
        f"{errors.within_10_percent:.0%} within 10%, median ratio {errors.median_ratio:.3f}."
    ]


def _results(training: Training, sides: dict[str, Evaluation]) -> list[str]:
    outcome = training.outcome
    if outcome is None:
        return ["A checkpoint from the middle of training: it has not been tested."]
    if outcome.test is None:
        unknown = (
            "No rows were held out, so the error on new rows is unknown, and larger than this."
        )
        return [*errors_grid(sides), unknown]
    kept = "is the tested one"
    if outcome.refitted:
        kept = f"was then refitted on all {training.rows:,} rows"
    return [
        *errors_grid(sides),
        *_uncertainty("Test RMSE", outcome.test),
        f"The model that is kept {kept}.",
    ]


def errors_grid(sides: dict[str, Evaluation]) -> list[str]:
    """A line for each named set of rows, and one for guessing the mean on the last of them."""
    last = list(sides.values())[-1]
    rows: list[list[Any]] = [["", "rows", "MSE", "RMSE", "MAE", "R²", *last.metrics]]
    for name, errors in sides.items():
        usual = [errors.mse, errors.rmse, errors.mae, r_squared(errors.r2)]
        rows.append([name, errors.rows, *usual, *map(errors.metrics.get, last.metrics)])
    guess = last.baseline
    usual = [guess["mse"], guess["rmse"], guess["mae"], r_squared(guess["r2"])]
    rows.append(["Guessing the mean", last.rows, *usual, *[""] * len(last.metrics)])
    return grid(rows)


def _uncertainty(name: str, errors: Evaluation) -> list[str]:
    """How sure the RMSE is, and how often the ranges held."""
    said = []
    if errors.rmse_error:
        margin = number(errors.rmse_error, 2)
        said.append(f"{name} {number(errors.rmse)} ± {margin} (one standard error).")
    if errors.coverage is not None:
        said.append(f"The {100 * errors.level:g}% ranges held {errors.coverage:.0%} of the rows.")
    return [" ".join(said)] if said else []


def _members(summary: Summary) -> list[str]:
    if not summary.members:
        return []
    error = "held-out RMSE (log)" if summary.training.logged else "held-out RMSE"
    rows: list[list[Any]] = [["Member", "rows seen", error, "share"]]
    for member in summary.members:
        share = f"{member.weight:.0%}" if member.weight else "dropped"
        rows.append([member.model, member.rows, member.rmse, share])
    return grid(rows)


def _coefficients(summary: Summary, most: int) -> list[str]:
    if summary.coefficients is None:
        return []
    table = summary.coefficients.table()
    titles = [TERM_TITLES.get(name, name) for name in table.columns]
    lines = grid([titles, *table.head(most).rows()])
    if table.height > most:
        remedy = Remedy(": ", Option("json"), " gives them all")
        lines.append(Message(f"… and {table.height - most:,} more terms", remedy, "."))
    return lines
