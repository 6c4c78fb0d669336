"""`ridgepole train`."""

from typing import Any

import click

from ridgepole.cli import options
from ridgepole.cli.terminal import INTERRUPTED, ProgressBar, check_outputs, notice, show_json
from ridgepole.errors import UsageError
from ridgepole.settings import MODELS, Auto


@click.command()
@click.argument("table")
@options.target
@click.option("-o", "--output", metavar="MODEL", help="Save the model here.")
@click.option("--model", type=click.Choice(list(MODELS)), default=Auto.name, show_default=True)
@click.option("--test", metavar="TABLE", help="Test on this table, and train on all of the first.")
@click.option(
    "--validation", metavar="TABLE", help="Choose settings, stop early and calibrate ranges on this table."
)
@click.option("--test-output", metavar="FILE", help="Write the held-out rows with their predictions.")
@options.no_refit
@options.preparing
@click.option("--time-limit", type=float, metavar="SECONDS", help="Train less, to finish in about this time.")
@click.option("--checkpoint", metavar="FILE", help="Keep the best model so far here while training.")
@options.machines
@options.model_options
@options.reading
@options.as_json
def train(
    table: str, target: str | None, output: str | None, model: str, as_json: bool, **given: Any
) -> None:
    """Split a table, fit a model, test it and save it.

    \b
    Examples:
      ridgepole train homes.csv --target price -o homes.ridgepole
      ridgepole train sales.xlsx --target price --time date
      ridgepole train boston --target MEDV --model mlp --hidden 20
    """
    chosen = options.make_model(model, given)
    if given["test"] and given["test_size"]:
        raise UsageError("--test gives the test rows, so --test-size cannot also hold some out.")
    checkpoint = None if given["checkpoint"] == output else given["checkpoint"]
    check_outputs([output, checkpoint, given["test_output"]], [table, given["test"], given["validation"]])
    from ridgepole.runner import Runner

    with ProgressBar() as progress:
        runner = Runner(chosen, progress=progress, **options.take(given, options.SETTINGS))
        try:
            runner.train(
                table, target, **options.take(given, ("test", "validation", "test_output", *options.READING))
            )
        except KeyboardInterrupt:
            if not runner.trained:
                raise
    if output is not None:
        runner.save(output)
    if as_json:
        show_json(runner.summary.to_dict())
    else:
        click.echo(str(runner))
    notice(runner.why_no_range(), f"Saved the model as {output}." if output else None)
    if runner.summary.about["interrupted"]:
        raise click.exceptions.Exit(INTERRUPTED)
