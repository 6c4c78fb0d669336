"""`ridgepole train`."""

import time
from typing import Any

import click

from ridgepole.cli import options, outputs
from ridgepole.cli.terminal import INTERRUPTED, ProgressBar, check_outputs, notice
from ridgepole.errors import RidgepoleError, UsageError
from ridgepole.settings import LEVEL, MLP, MODELS, Auto


@click.command()
@click.argument("table")
@options.target
@click.option("-o", "--output", metavar="MODEL", help="Save the model here.")
@click.option("--model", type=click.Choice(list(MODELS)), default=Auto.name, show_default=True)
@click.option("--test", metavar="TABLE", help="Test on this table, and train on all of the first.")
@click.option("--validation", metavar="TABLE", help="Choose settings, stop early and calibrate ranges on this table.")
@click.option("--test-output", metavar="FILE", help="Write the held-out rows with their predictions.")
@outputs.asked
@options.no_refit
@options.preparing
@options.time_limit
@click.option("--checkpoint", metavar="FILE", help="Keep the best model so far here while training.")
@options.machines
@options.model_options
@options.reading
@options.as_json
def train(table: str, target: str | None, output: str | None, model: str, as_json: bool, **given: Any) -> None:
    """Split a table, fit a model, test it and save it.

    \b
    Examples:
      ridgepole train homes.csv --target price -o homes.ridgepole
      ridgepole train sales.xlsx --target price --time date --ratio-study --report sales.html
      ridgepole train boston --target MEDV --model mlp --hidden 20 --plot loss=loss.png
    """
    started, chosen = time.monotonic(), options.make_model(model, given)
    if given["test"] and given["test_size"]:
        raise UsageError("--test gives the test rows, so --test-size cannot also hold some out.")
    wanted = outputs.Wanted.of(given)
    if wanted.study and not given["test"] and given["test_size"] == 0:
        raise UsageError("A ratio study is of held-out rows, and --test-size 0 leaves none.")
    if model != MLP.name and any(kind == "loss" for kind, _ in wanted.plots):
        raise UsageError("Only --model mlp has a loss for each epoch to plot.")
    checkpoint = None if given["checkpoint"] == output else given["checkpoint"]
    check_outputs(
        [output, checkpoint, given["test_output"], *wanted.paths], [table, given["test"], given["validation"]]
    )
    from ridgepole.interrupts import Stop
    from ridgepole.runner import Runner

    if (given["time_limit"] or 0) > 0:  # loading the libraries has used some of it
        given["time_limit"] = max(given["time_limit"] - (time.monotonic() - started), 1e-3)
    runner, interrupted, failure = None, False, None
    how = options.take(given, ("test", "validation", "test_output", "by", *options.READING))
    try:
        with ProgressBar() as progress:
            runner = Runner(chosen, progress=progress, **options.take(given, options.SETTINGS))
            runner.train(table, target, **how)
    except (KeyboardInterrupt, RidgepoleError) as error:
        if runner is None or not runner.trained:
            raise
        interrupted, failure = (False, error) if isinstance(error, RidgepoleError) else (True, None)
    # The model is saved before anything else can go wrong.
    with Stop() as stop:
        stop.defer()
        if output is not None:
            runner.save(output)
    notice(runner.pipeline.shortfall(LEVEL), f"Saved the model as {output}." if output else None)
    found = runner.evidence()
    study = {name: value for name, value in wanted.study.items() if name != "by"}  # training has kept that column
    try:
        found = runner.evidence(**study) if study else found
    finally:  # a ratio study that fails does not hide the errors
        outputs.show(runner.summary.to_dict() if as_json else str(runner), found.errors and found.errors.ratio_study)
    if not stop.asked:
        wanted.write(found)
    if failure:
        raise failure
    if interrupted or stop.asked:
        raise click.exceptions.Exit(INTERRUPTED)
