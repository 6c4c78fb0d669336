"""`ridgepole explain`."""

from contextlib import suppress
from typing import Any

import click

from ridgepole.cli import options
from ridgepole.cli.commands.use import load
from ridgepole.cli.terminal import ProgressBar, check_outputs, notice, notice_written, show_json

LONGEST_SPAN = 1_000_000  # rows; a longer one is a slip, and would fill the memory


def _row_numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[int]:
    """The rows of "1,4-6" as [1, 4, 5, 6]."""
    if text is None:
        return []
    with suppress(ValueError):
        spans = [_span(part) for part in text.split(",")]
        if all(0 < span.stop - span.start <= LONGEST_SPAN for span in spans):
            return [row for span in spans for row in span]
    raise click.BadParameter(f"give rows such as 7 or 1,4-6, not {text!r}.")


def _span(text: str) -> range:
    ends = [int(end) for end in text.split("-", 1)]
    return range(ends[0], ends[-1] + 1)


@click.command()
@click.argument("model")
@click.argument("table")
@click.option(
    "--comparables",
    metavar="TABLE",
    help="Check each prediction against five similar sales of this table.",
)
@click.option(
    "--within",
    metavar="DISTANCE",
    help="No comparable beyond this, such as 0.5mi, 1.5km or 800m. [default: "
    "1mi, widened if there are too few]",
)
@click.option(
    "--rows",
    metavar="1,4-6",
    callback=_row_numbers,
    help="Only these rows, counting from 1. [default: all]",
)
@click.option(
    "-o", "--output", metavar="FILE", help="Write a table: CSV, xlsx or Parquet, by the ending."
)
@click.option(
    "--report", metavar="PAGE.html", help="Write an appeal sheet: one printed page for each row."
)
@click.option("--title", help="The appeal sheet's heading, such as the office's name.")
@options.level
@options.as_of
@options.machines
@options.reading
@options.as_json
def explain(
    model: str, table: str, comparables: str | None, output: str | None, as_json: bool, **given: Any
) -> None:
    """Show what each column adds to each row's prediction.

    \b
    Examples:
      ridgepole explain homes.ridgepole new.csv --rows 3 --comparables sales.csv
      ridgepole explain homes.ridgepole new.csv -o reasons.xlsx
      ridgepole explain homes.ridgepole new.csv --rows 3 --comparables sales.csv --report sheet.html
    """
    check_outputs([output, given["report"]], [model, table, comparables])
    with ProgressBar() as progress:
        how = options.take(given, ("level", "as_of", "within", "report", "title", *options.READING))
        runner = load(model, progress, given)
        found = runner.explain(table, comparables, only=given["rows"], **how)
    from ridgepole.report.text.explanation import explanation_text
    from ridgepole.tables import write_table

    if output is not None:
        write_table([found.table()], output, found.source)
    if as_json:
        show_json(found.to_dict())
    elif output is None:
        for block in explanation_text(found):
            click.echo(block)
    notice(*found.notes)
    notice_written(output, given["report"])
