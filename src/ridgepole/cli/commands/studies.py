"""`ridgepole index` and `ridgepole ratios`."""

from typing import Any

import click

from ridgepole.cli import options, outputs
from ridgepole.cli.terminal import ProgressBar, check_outputs, notice, notice_written, show_json


@click.command()
@click.argument("model")
@options.table_output
@options.plot("Draw the index.")
@options.as_json
def index(model: str, output: str | None, plot: str | None, as_json: bool) -> None:
    """Give a model's market index: date, index and forecast.

    \b
    Examples:
      ridgepole index homes.ridgepole
      ridgepole index homes.ridgepole -o index.xlsx --plot index.png
    """
    check_outputs([output, plot], [model])
    from ridgepole.runner import Runner
    from ridgepole.tables import write_table

    evidence = Runner.load(model).evidence()
    found = evidence.index
    if as_json:
        show_json(found.to_dict())
    if output is not None or not as_json:
        write_table([found.table()], output)
    notice(f"The index by {found.period}: {found.base}.")
    notice_written(output)
    if plot is not None:
        from ridgepole.report.plots.figures import model_figure

        outputs.write_figure(model_figure("index", evidence), plot)


@click.command()
@click.argument("table")
@click.option(
    "--value", metavar="COL", required=True, help="The values to study, such as assessments."
)
@click.option("--price", metavar="COL", required=True, help="The sale prices.")
@outputs.study
@click.option(
    "--categorical",
    metavar="COL",
    help="Take the numbers in the --by column as codes, and not as sizes.",
)
@click.option("--no-screen", is_flag=True, help="Count token prices, such as 1, as real ones.")
@options.where
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the figures, with a row for each group, as a table.",
)
@click.option(
    "--report", metavar="PAGE.html", help="Write a page with the study, a map and the worst rows."
)
@outputs.title
@options.reading
@options.as_json
def ratios(
    table: str,
    value: str,
    price: str,
    output: str | None,
    no_screen: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Study any values against sale prices, by the IAAO standard.

    \b
    Examples:
      ridgepole ratios roll.csv --value assessed --price price
      ridgepole ratios roll.csv --value assessed --price price --by town --trim --report roll.html
    """
    check_outputs([output, given["report"]], [table])
    from ridgepole import runner
    from ridgepole.report.text.ratios import ratio_text
    from ridgepole.tables import write_table

    how = options.take(
        given, (*outputs.STUDY, "categorical", "where", "report", "title", *options.READING)
    )
    with ProgressBar() as progress:
        study = runner.ratios(table, value, price, screen=not no_screen, progress=progress, **how)
    if as_json:
        show_json(study.to_dict())
        notice(*study.notes)
    else:
        click.echo(ratio_text(study))
    if output is not None:
        write_table([study.table()], output)
    notice_written(output, given["report"])
