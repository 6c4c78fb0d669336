"""The commands that use a saved model: `evaluate` and `predict`."""

from typing import Any

import click

from ridgepole.cli import options
from ridgepole.cli.terminal import ProgressBar, check_outputs, notice, show_json


def load(model: str, progress: ProgressBar, given: dict[str, Any]) -> Any:
    from ridgepole.runner import Runner

    return Runner.load(model, progress=progress, **options.take(given, options.SETTINGS))


@click.command()
@click.argument("model")
@click.argument("table")
@options.level
@options.machines
@options.reading
@options.as_json
def evaluate(model: str, table: str, level: float, as_json: bool, **given: Any) -> None:
    """Score a saved model on a table that has the target.

    \b
    Example:
      ridgepole evaluate homes.ridgepole recent.csv
    """
    from ridgepole.report.text import evaluation_text

    with ProgressBar() as progress:
        errors = load(model, progress, given).evaluate(
            table, level=level, **options.take(given, options.READING)
        )
    if as_json:
        show_json(errors.to_dict())
    else:
        click.echo(evaluation_text(errors))
    notice(*errors.notes)


@click.command()
@click.argument("model")
@click.argument("table")
@click.option(
    "-o", "--output", metavar="FILE", help="CSV, xlsx or Parquet, by the ending. [default: CSV on stdout]"
)
@options.level
@click.option("--as-of", metavar="DATE", help="Value every row at this date, such as 2025-06-30.")
@options.machines
@options.reading
@options.as_json
def predict(
    model: str, table: str, output: str | None, level: float, as_of: str | None, as_json: bool, **given: Any
) -> None:
    """Add prediction, lower, upper and warning to a table's rows.

    \b
    Examples:
      ridgepole predict homes.ridgepole new.csv -o valued.xlsx
      ridgepole predict homes.ridgepole unsold.csv --as-of 2025-06-30 --level 0.8
    """
    from ridgepole.errors import UsageError

    if as_json and output is not None:
        raise UsageError("--json prints the predictions, and -o writes them to a file. Choose one.")
    check_outputs([output], [model, table])
    reading, notes = options.take(given, options.READING), []
    with ProgressBar() as progress:
        runner = load(model, progress, given)
        if as_json:
            found = runner.predict_table(table, level, as_of=as_of, **reading)
            show_json({"rows": found.height, "level": level} | found[:, -4:].to_dict(as_series=False))
        else:
            notes = runner.write_predictions(table, output, level, as_of=as_of, **reading)
    notice(*notes, runner.why_no_range(level), f"Wrote {output}." if output else None)
