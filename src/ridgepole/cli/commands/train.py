"""`ridgepole train`."""

import time
from typing import Any

import click

from ridgepole.cli import options, outputs
from ridgepole.cli.terminal import INTERRUPTED, ProgressBar, check_outputs, notice
from ridgepole.errors import Option, RidgepoleError, UsageError
from ridgepole.settings import LEVEL, MLP, MODELS, Auto, Model

LEAST_SECONDS = 1e-3  # a time limit must be above 0, even if it has already run out


@click.command()
@click.argument("table")
@options.target
@click.option("-o", "--output", metavar="MODEL", help="Save the model here.")
@click.option("--model", type=click.Choice(list(MODELS)), default=Auto.name, show_default=True)
@click.option("--test", metavar="TABLE", help="Test on this table, and train on all of the first.")
@click.option(
    "--validation",
    metavar="TABLE",
    help="Choose settings, stop early and calibrate ranges on this table.",
)
@click.option(
    "--test-output", metavar="FILE", help="Write the held-out rows with their predictions."
)
@outputs.asked
@options.no_refit
@options.preparing
@options.time_limit
@click.option(
    "--checkpoint", metavar="FILE", help="Keep the best model so far here while training."
)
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
      ridgepole train sales.xlsx --target price --time date --ratio-study --report sales.html
      ridgepole train boston --target MEDV --model mlp --hidden 20 --plot loss=loss.png
    """
    started = time.monotonic()
    chosen = options.make_model(model, given)
    options.check_one_test(given)
    wanted = outputs.Wanted.of(given)
    _check_wanted(wanted, model, given)
    checkpoint = None if given["checkpoint"] == output else given["checkpoint"]
    check_outputs(
        [output, checkpoint, given["test_output"], *wanted.paths],
        [table, given["test"], given["validation"]],
    )
    from ridgepole.interrupts import Stop

    runner, cut_short = _trained(chosen, table, target, given, started)
    with Stop() as stop:  # the model is saved before anything else can go wrong
        stop.defer()
        if output is not None:
            runner.save(output)
    notice(runner.pipeline.shortfall(LEVEL), f"Saved the model as {output}." if output else None)
    evidence = _show_results(runner, wanted, as_json)
    if not stop.asked:
        wanted.write(evidence)
    if isinstance(cut_short, RidgepoleError):
        raise cut_short
    if cut_short or stop.asked:
        raise click.exceptions.Exit(INTERRUPTED)


def _check_wanted(wanted: outputs.Wanted, model: str, given: dict[str, Any]) -> None:
    """Refuse, before training, an output that this training could not give."""
    if wanted.study and not given["test"] and given["test_size"] == 0:
        raise UsageError(
            "A ratio study is of held-out rows, and ", Option("test_size", 0), " leaves none."
        )
    if model != MLP.name and any(kind == "loss" for kind, _ in wanted.plots):
        raise UsageError("Only ", Option("model", MLP.name), " has a loss for each epoch to plot.")


def _trained(
    model: Model, table: str, target: str | None, given: dict[str, Any], started: float
) -> tuple[Any, BaseException | None]:
    """The trained Runner, and any interruption or error that came after it had a model."""
    from ridgepole.runner import Runner

    settings = options.take(given, options.SETTINGS)
    if settings.get("time_limit", 0) > 0:  # loading the libraries has used some of it
        used = time.monotonic() - started
        settings["time_limit"] = max(settings["time_limit"] - used, LEAST_SECONDS)
    how = options.take(given, ("test", "validation", "test_output", "by", *options.READING))
    progress = ProgressBar()
    runner = Runner(model, progress=progress, **settings)
    try:
        with progress:
            runner.train(table, target, **how)
    except (KeyboardInterrupt, RidgepoleError) as error:
        if not runner.trained:
            raise
        return runner, error
    return runner, None


def _show_results(runner: Any, wanted: outputs.Wanted, as_json: bool) -> Any:
    """Print the summary, with any ratio study, and return the evidence for pages and figures."""
    evidence = runner.evidence()
    # Training has kept the column to group by.
    study = {name: value for name, value in wanted.study.items() if name != "by"}
    try:
        if study:
            evidence = runner.evidence(**study)
    finally:  # a ratio study that fails does not hide the errors
        summary = runner.summary.to_dict() if as_json else str(runner)
        outputs.show(summary, evidence.errors and evidence.errors.ratio_study)
    return evidence
