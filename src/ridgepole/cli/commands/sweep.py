"""`ridgepole sweep`."""

from typing import Any

import click

from ridgepole.cli import options, outputs
from ridgepole.cli.terminal import ProgressBar, check_outputs, notice, show_json
from ridgepole.errors import UsageError
from ridgepole.settings import MLP, MODELS, SWEEPS, Model, Polynomial


class _Sweep(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--values 1 2 3` means `--values 1,2,3`."""
        joined, gathering = list[str](), False
        for word in args:
            if gathering and joined[-1] != "--values" and not word.strip("0123456789.,x+e-") and word[:1] != "-":
                joined[-1] += f",{word}"
                continue
            gathering = word == "--values" or joined[-1:] == ["--values"]
            joined.append(word)
        return super().parse_args(ctx, joined)


def _values(over: str, texts: tuple[str, ...]) -> list[Any] | None:
    def parse(word: str) -> Any:
        try:
            if over == "hidden":
                return tuple(map(int, word.split("x")))
            return int(word) if over in ("degree", "rows") else float(word)
        except ValueError:
            such = {"hidden": "5,20,64x64", "degree": "1,2,3", "rows": "100,5000"}.get(over, "1e-4,0.01,1")
            raise UsageError(f'--values: "{word}" is no {over} value. Give a list such as {such}.') from None

    return [parse(word) for text in texts for word in text.replace(",", " ").split()] if texts else None


def _model(over: str, name: str | None, given: dict[str, Any]) -> Model:
    stated = options.take(given, options.MODEL_OPTIONS)
    if over.replace("-", "_") in stated:
        raise UsageError(f"--over {over} varies it, so give its values with --values and not --{over}.")
    implied = SWEEPS[over]
    if name is None and over in ("alpha", "rows") and "degree" in stated:
        name = Polynomial.name
    elif name is None and over == "rows" and stated.keys() & MLP().options().keys():
        name = MLP.name
    name = name or implied.name
    return options.make_model(
        name, (implied.options() if name == implied.name else {}) | stated | {"scale": given["scale"]}
    )


@click.command(cls=_Sweep)
@click.argument("table")
@options.target
@click.option("--over", type=click.Choice(list(SWEEPS)), required=True, help="The setting to vary.")
@click.option(
    "--values", metavar="LIST", multiple=True, help="Such as 0,1,3,8; two layers are 64x64. [default: by --over]"
)
@click.option("--model", type=click.Choice(list(MODELS)), help="[default: by --over]")
@click.option("--test", metavar="TABLE", help="Also score each value on this table, which chooses nothing.")
@click.option("--validation", metavar="TABLE", help="Choose on this table. [default: cross-validation]")
@options.plot("Draw the errors.")
@options.plot("With one feature, draw each value's fitted curve.", "--plot-fits")
@outputs.truth
@options.preparing
@options.machines
@options.model_options
@options.reading
@options.as_json
def sweep(table: str, target: str | None, over: str, model: str | None, as_json: bool, **given: Any) -> None:
    """Show training and validation error along one setting.

    A degree sweep has no penalty unless --alpha gives one, so that overfitting shows.

    \b
    Examples:
      ridgepole sweep boston --target MEDV --over hidden --plot width.png
      ridgepole sweep sine.csv --target y --over degree --values 0,1,3,8 --plot-fits degrees.pdf
    """
    chosen, values = _model(over, model, given), _values(over, given["values"])
    if given["test"] and given["test_size"]:
        raise UsageError("--test gives the test rows, so --test-size cannot also hold some out.")
    check_outputs([given["plot"], given["plot_fits"]], [table, given["test"], given["validation"]])
    from ridgepole import runner
    from ridgepole.report.text.sweep import sweep_text

    how = options.take(given, ("test", "validation", "truth", *options.SETTINGS, *options.READING))
    with ProgressBar() as progress:
        found = runner.sweep(table, target, over=over, values=values, model=chosen, progress=progress, **how)
    if as_json:
        show_json(found.to_dict())
    else:
        click.echo(sweep_text(found))
    notice(*found.notes)
    for path, kind in ((given["plot"], "sweep"), (given["plot_fits"], "fits")):
        if path is not None:
            from ridgepole import figures

            outputs.write_figure(getattr(figures, kind)(found), path)
