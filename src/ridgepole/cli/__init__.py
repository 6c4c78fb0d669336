"""The command line: a thin face on the Runner.

Each command imports what it needs only when it runs, so that `--help` is quick.
"""

import click

from ridgepole import __version__
from ridgepole.cli.commands.checks import screen, validate
from ridgepole.cli.commands.demo import demo
from ridgepole.cli.commands.explain import explain
from ridgepole.cli.commands.serve import serve
from ridgepole.cli.commands.studies import index, ratios
from ridgepole.cli.commands.sweep import sweep
from ridgepole.cli.commands.tables import generate, inspect
from ridgepole.cli.commands.train import train
from ridgepole.cli.commands.use import evaluate, predict
from ridgepole.cli.terminal import Commands


@click.group(
    cls=Commands,
    commands=[
        demo,
        inspect,
        screen,
        train,
        validate,
        evaluate,
        predict,
        explain,
        index,
        ratios,
        serve,
        sweep,
        generate,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="ridgepole")
def main() -> None:
    """A table goes in; a tested regression model, an honest error and a range for each
    prediction come out.

    \b
    Examples:
      ridgepole demo
      ridgepole train homes.csv --target price -o homes.ridgepole
      ridgepole predict homes.ridgepole new.csv -o valued.csv
    """
