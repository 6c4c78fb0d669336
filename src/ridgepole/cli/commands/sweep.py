"""`ridgepole sweep`."""

from typing import Any

import click

from ridgepole.cli import options, outputs
from ridgepole.cli.terminal import ProgressBar, check_outputs, notice, show_json
from ridgepole.errors import Option, Remedy, UsageError
from ridgepole.settings import MLP, MODELS, SWEEPS, Model, Polynomial

EXAMPLES = {"hidden": "5,20,64x64", "degree": "1,2,3", "rows": "100,5000"}
EXAMPLE_OF_FLOATS = "1e-4,0.01,1"


class _SweepCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--values 1 2 3` means `--values 1,2,3`."""
        joined: list[str] = []
        for word in args:
            follows_a_value = joined[-2:-1] == ["--values"] and joined[-1] != "--values"
            if follows_a_value and _is_value(word):
                joined[-1] += f",{word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def _is_value(word: str) -> bool:
    """Whether a word is made of numbers, as 1e-4 and 64x64 are, and so is no option or table."""
    return not word.startswith("-") and not word.strip("0123456789.,x+e-")


def _values(over: str, texts: tuple[str, ...]) -> list[Any] | None:
    if not texts:
        return None
    return [_value(over, word) for text in texts for word in text.replace(",", " ").split()]


def _value(over: str, word: str) -> Any:
    try:
        if over == "hidden":
            return tuple(map(int, word.split("x")))
        return int(word) if over in ("degree", "rows") else float(word)
    except ValueError:
        example = EXAMPLES.get(over, EXAMPLE_OF_FLOATS)
        raise UsageError(
            Option("values"), f': "{word}" is no {over} value. Give a list such as {example}.'
        ) from None


def _model(over: str, name: str | None, given: dict[str, Any]) -> Model:
    """The model to sweep: the one that is named, or else the one that the options imply."""
    stated = options.take(given, options.MODEL_OPTIONS)
    varied = over.replace("-", "_")
    if varied in stated:
        raise UsageError(
            Option("over", over),
            " varies it",
            Remedy(", so give its values with ", Option("values")),
            " and not ",
            Option(varied),
            ".",
        )
    name = name or _implied_model(over, stated)
    usual = SWEEPS[over]
    defaults = usual.options() if name == usual.name else {}
    return options.make_model(name, defaults | stated | {"scale": given["scale"]})


def _implied_model(over: str, stated: dict[str, Any]) -> str:
    if over in ("alpha", "rows") and "degree" in stated:
        return Polynomial.name
    if over == "rows" and stated.keys() & MLP().options().keys():
        return MLP.name
    return SWEEPS[over].name


@click.command(cls=_SweepCommand)
@click.argument("table")
@options.target
@click.option("--over", type=click.Choice(list(SWEEPS)), required=True, help="The setting to vary.")
@click.option(
    "--values",
    metavar="LIST",
    multiple=True,
    help="Such as 0,1,3,8; two layers are 64x64. [default: by --over]",
)
@click.option("--model", type=click.Choice(list(MODELS)), help="[default: by --over]")
@click.option(
    "--test", metavar="TABLE", help="Also score each value on this table, which chooses nothing."
)
@click.option(
    "--validation", metavar="TABLE", help="Choose on this table. [default: cross-validation]"
)
@options.plot("Draw the errors.")
@options.plot("With one feature, draw each value's fitted curve.", "--plot-fits")
@outputs.truth
@options.preparing
@options.machines
@options.model_options
@options.reading
@options.as_json
def sweep(
    table: str, target: str | None, over: str, model: str | None, as_json: bool, **given: Any
) -> None:
    """Show training and validation error along one setting.

    A degree sweep has no penalty unless --alpha gives one, so that overfitting shows.

    \b
    Examples:
      ridgepole sweep boston --target MEDV --over hidden --plot width.png
      ridgepole sweep sine.csv --target y --over degree --values 0,1,3,8 --plot-fits fits.pdf
    """
    chosen = _model(over, model, given)
    values = _values(over, given["values"])
    options.check_one_test(given)
    check_outputs([given["plot"], given["plot_fits"]], [table, given["test"], given["validation"]])
    from ridgepole import runner
    from ridgepole.report.text.sweep import sweep_text

    how = options.take(given, ("test", "validation", "truth", *options.SETTINGS, *options.READING))
    with ProgressBar() as progress:
        found = runner.sweep(
            table, target, over=over, values=values, model=chosen, progress=progress, **how
        )
    if as_json:
        show_json(found.to_dict())
    else:
        click.echo(sweep_text(found))
    notice(*found.notes)
    for path, kind in ((given["plot"], "sweep"), (given["plot_fits"], "fits")):
        if path is not None:
            from ridgepole import figures

            outputs.write_figure(getattr(figures, kind)(found), path)
