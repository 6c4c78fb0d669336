"""The commands that use a saved model: `evaluate` and `predict`."""

from typing import Any

import click

from ridgepole.cli import options, outputs
from ridgepole.cli.terminal import ProgressBar, check_outputs, notice, notice_written, show_json
from ridgepole.errors import Option, UsageError


def load(model: str, progress: ProgressBar, given: dict[str, Any]) -> Any:
    """The Runner of a saved model, on the threads or the cluster that the options give."""
    from ridgepole.runner import Runner

    return Runner.load(model, progress=progress, **options.take(given, ("threads", "scheduler")))


@click.command()
@click.argument("model")
@click.argument("table")
@click.option(
    "--against",
    metavar="MODEL|COL",
    help="Pair the errors with another model's, or with existing values'.",
)
@outputs.asked
@options.where
@options.level
@options.machines
@options.reading
@options.as_json
def evaluate(model: str, table: str, level: float, as_json: bool, **given: Any) -> None:
    """Score a saved model on a table that has the target.

    \b
    Examples:
      ridgepole evaluate homes.ridgepole recent.csv --against assessed
      ridgepole evaluate homes.ridgepole recent.csv --ratio-study --by district --report recent.html
    """
    wanted = outputs.Wanted.of(given)
    check_outputs(wanted.paths, [model, table, given["against"]])
    from ridgepole.report.text.layout import paragraphs
    from ridgepole.report.text.summary import evaluation_text
    from ridgepole.report.text.validation import comparison_lines

    with ProgressBar() as progress:
        how = options.take(given, ("where", "against", *options.READING))
        runner = load(model, progress, given)
        found = runner.evidence(table, level=level, **wanted.study, **how)
    errors = found.errors
    comparison = comparison_lines(errors.comparison) if errors.comparison else []
    text = paragraphs([evaluation_text(errors)], comparison)
    outputs.show(errors.to_dict() if as_json else text, errors.ratio_study)
    notice(*errors.notes)
    wanted.write(found)


def _shares(context: click.Context, option: click.Parameter, text: str | None) -> list[float]:
    try:
        return [] if text is None else list(dict.fromkeys(map(float, text.split(","))))
    except ValueError:
        raise click.BadParameter(f"give shares such as 0.1,0.5,0.9, not {text!r}.") from None


@click.command()
@click.argument("model")
@click.argument("table")
@options.table_output
@options.level
@click.option(
    "--quantiles",
    metavar="0.1,0.5,0.9",
    callback=_shares,
    help="Add a column for each: q0.1 and so on.",
)
@options.as_of
@options.machines
@options.reading
@options.as_json
def predict(
    model: str,
    table: str,
    output: str | None,
    level: float,
    as_of: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Add prediction, lower, upper and warning to a table's rows.

    \b
    Examples:
      ridgepole predict homes.ridgepole new.csv -o valued.xlsx
      ridgepole predict homes.ridgepole unsold.csv --as-of 2025-06-30 --level 0.8
      ridgepole predict homes.ridgepole new.csv --quantiles 0.1,0.5,0.9
    """
    if as_json and output is not None:
        raise UsageError(
            Option("json"), " prints the predictions, and -o writes them to a file. Choose one."
        )
    check_outputs([output], [model, table])
    from ridgepole.runner.predicting import outputs_and_notes

    reading = options.take(given, options.READING)
    quantiles = given["quantiles"]
    with ProgressBar() as progress:
        runner = load(model, progress, given)
        if as_json:
            found, notes = outputs_and_notes(
                runner._context, table, level, quantiles, as_of, reading
            )
            show_json({"rows": found.height, "level": level} | found.to_dict(as_series=False))
        else:
            notes = runner.write_predictions(
                table, output, level, quantiles=quantiles, as_of=as_of, **reading
            )
    notice(*notes, runner.pipeline.shortfall(level))
    notice_written(output)
