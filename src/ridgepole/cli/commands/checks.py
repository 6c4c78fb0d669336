"""`ridgepole screen` and `ridgepole validate`."""

from typing import Any

import click

from ridgepole.cli import options
from ridgepole.cli.terminal import ProgressBar, check_outputs, notice, notice_written, show_json
from ridgepole.settings import MODELS, PERIODS, VALIDATION_FOLDS, Auto


@click.command()
@click.argument("table")
@options.target
@options.table_output
@click.option(
    "--model",
    type=click.Choice(list(MODELS)),
    help="Give this model's cross-validated predictions. [default: "
    "those of the quick fit that judges the rows]",
)
@options.preparing
@options.time_limit
@options.machines
@options.model_options
@options.reading
@options.as_json
def screen(
    table: str,
    target: str | None,
    output: str | None,
    model: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Add an out-of-fold prediction, its ratio and any reason for doubt to each row.

    \b
    Example:
      ridgepole screen sales.csv --target price -o screened.xlsx
    """
    how = options.take(given, options.SETTINGS + options.READING) | _model_or_loss(model, given)
    check_outputs([output], [table])
    from ridgepole.runner.checking import screened
    from ridgepole.tables import write_table

    with ProgressBar() as progress:
        found = screened(table, target, progress=progress, **how)
    if output is not None or not as_json:
        write_table(found.frames, output, found.source)
    _show_flags(found, as_json, stdout_is_free=output is not None)
    notice(*found.notes)
    notice_written(output)


def _model_or_loss(model: str | None, given: dict[str, Any]) -> dict[str, Any]:
    """The keywords that say what `screen` predicts with. Its own quick fit takes only a loss."""
    if model is not None:
        return {"model": options.make_model(model, given)}
    stated = options.take(given, options.MODEL_OPTIONS)
    for name, value in stated.items():
        if name != "loss":
            from ridgepole.runner.checking import needs_a_model

            raise needs_a_model(options.model_option(name, value))
    return stated


def _show_flags(found: Any, as_json: bool, stdout_is_free: bool) -> None:
    """Print how many rows were flagged, and why. JSON also has the added columns."""
    import polars as pl

    from ridgepole.report.text.layout import grid
    from ridgepole.training.screen import ADDED

    added = pl.concat(frame[list(ADDED)] for frame in found.frames)
    flagged = added["flag"].count()
    if as_json:
        summary = {
            "rows": added.height,
            "flagged": flagged,
            "reasons": found.reasons,
            "notes": found.notes,
        }
        show_json(summary | added.to_dict(as_series=False))
        return
    lines = [f"Flagged {flagged:,} of {added.height:,} rows.", *grid(found.reasons.items())]
    say = click.echo if stdout_is_free else notice
    say("\n".join(lines))


@click.command()
@click.argument("table")
@options.target
@click.option(
    "--model",
    type=click.Choice(list(MODELS)),
    multiple=True,
    help=f"Repeat it to compare the first with others. [default: {Auto.name}]",
)
@click.option(
    "--folds",
    type=int,
    default=VALIDATION_FOLDS,
    show_default=True,
    help="With --time, the last periods to test.",
)
@click.option(
    "--every",
    type=click.Choice(PERIODS),
    help="With --time, a period's length. [default: the longest that leaves enough earlier rows]",
)
@click.option(
    "-o", "--output", metavar="FILE", help="Write each tested row's number, fold and predictions."
)
@options.level
@options.preparing
@options.time_limit
@options.machines
@options.model_options
@options.reading
@options.as_json
def validate(
    table: str,
    target: str | None,
    model: tuple[str, ...],
    output: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Cross-validate models, or with --time backtest them on the last periods.

    \b
    Examples:
      ridgepole validate homes.csv --target price --model auto --model ridge
      ridgepole validate sales.csv --target price --time date --every year
    """
    models = options.make_models(model or (Auto.name,), given)
    check_outputs([output], [table])
    from ridgepole import runner
    from ridgepole.report.text.validation import validation_text
    from ridgepole.tables import write_table

    how = options.take(given, ("folds", "every", "level", *options.SETTINGS, *options.READING))
    with ProgressBar() as progress:
        found = runner.validate(table, target, model=models, progress=progress, **how)
    if as_json:
        show_json(found.to_dict())
    else:
        click.echo(validation_text(found))
    if output is not None:
        write_table([found.predictions], output)
        notice_written(output)
