"""The commands that look at a file or make one: `inspect` and `generate`."""

from typing import Any

import click

from ridgepole.cli import options
from ridgepole.cli.outputs import write_figure
from ridgepole.cli.terminal import ProgressBar, check_outputs, show_json
from ridgepole.errors import Option, Remedy, UsageError
from ridgepole.settings import GENERATED_ROWS, Settings


@click.command()
@click.argument("file", metavar="TABLE|MODEL")
@options.plot("Draw each column's box plot before and after clipping.")
@click.option("--target", metavar="COL", help="With --plot: the column that clipping spares.")
@options.roles
@options.machines
@options.reading
@options.as_json
def inspect(file: str, plot: str | None, as_json: bool, **given: Any) -> None:
    """Show how a table is read, or what a saved model holds.

    \b
    Examples:
      ridgepole inspect homes.csv --plot boxes.pdf
      ridgepole inspect homes.ridgepole
    """
    from ridgepole import runner
    from ridgepole.analysis.summary import summary_of_file
    from ridgepole.pipeline.storage import is_model_file
    from ridgepole.report.text.contents import model_text
    from ridgepole.report.text.inspection import inspection_text

    found: Any
    check_outputs([plot], [file])
    if is_model_file(file):
        if plot is not None:
            raise UsageError(
                Option("plot"),
                f" draws a table's columns, and {file} is a model.",
                Remedy(" Try evaluate ", Option("plot"), "."),
            )
        found = summary_of_file(file)
        text = model_text(found)
    else:
        how = options.take(given, options.SETTINGS + options.READING)
        with ProgressBar() as progress:
            found = runner.inspect(file, progress=progress, **how)
        text = inspection_text(found)
    if as_json:
        show_json(found.to_dict())
    else:
        click.echo(text)
    if plot is not None:
        from ridgepole import figures

        write_figure(figures.boxes(found, given["target"]), plot)


@click.command()
@click.argument("function", type=click.Choice(["line", "sine"]))
@click.option("--rows", type=int, default=GENERATED_ROWS, show_default=True)
@click.option(
    "--noise", type=float, metavar="SD", help="Gaussian noise. [default: the function's own]"
)
@click.option(
    "--outliers",
    type=float,
    metavar="SHARE",
    default=0.0,
    help="The share of rows whose y is multiplied by 5.",
)
@click.option("--seed", type=int, default=Settings.seed, show_default=True)
@click.option("-o", "--output", metavar="FILE", help="[default: CSV on stdout]")
@options.plot("Draw the points and the true curve.")
@options.as_json
def generate(
    function: str, output: str | None, plot: str | None, as_json: bool, **given: Any
) -> None:
    """Make x,y points from a known function.

    line is y = 1.2x + 0.5 on [-10, 10] with noise 2.
    sine is y = sin(2 pi x) on [0, 1] with noise 0.5.

    \b
    Example:
      ridgepole generate sine --rows 15 -o sine.csv
    """
    from ridgepole.analysis.experiments import synthetic
    from ridgepole.tables import write_table

    check_outputs([output, plot], [])
    points = synthetic.generate(function, **given)
    if output is not None or not as_json:
        write_table([points], output)
    if as_json:
        show_json({"rows": points.height} | points.to_dict(as_series=False))
    if plot is not None:
        from ridgepole import figures

        write_figure(figures.points(points, truth=function), plot)
