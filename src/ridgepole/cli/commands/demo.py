"""`ridgepole demo`."""

import click

from ridgepole.cli import options
from ridgepole.cli.terminal import ProgressBar, show_json
from ridgepole.settings import LEVEL, MLP, Auto, Linear, Polynomial


@click.command()
@options.as_json
def demo(as_json: bool) -> None:
    """Compare the models on the bundled Boston table, and predict one row.

    \b
    Example:
      ridgepole demo
    """
    import tempfile
    from pathlib import Path

    from ridgepole.report.text.layout import grid, number, paragraphs
    from ridgepole.runner import Runner

    with ProgressBar() as progress:
        runners = [Runner(model, refit=False, progress=progress) for model in (Linear(), Polynomial(), MLP(), Auto())]
        errors = {runner.model.name: runner.train("boston", "MEDV").evaluate() for runner in runners}
    best = runners[-1]
    row = best.test_rows.head(1)
    with tempfile.TemporaryDirectory() as folder:
        best.save(Path(folder, "boston.ridgepole"))
        found = Runner.load(Path(folder, "boston.ridgepole")).predict_table(row).row(0, named=True)
    if as_json:
        show_json(
            best.summary.to_dict() | {"models": {name: e.to_dict() for name, e in errors.items()}, "example": found}
        )
        return
    compared = grid(
        [
            ["On the same test rows", "RMSE", "MAE", "R²"],
            *([name, e.rmse, e.mae, f"{e.r2:.3f}"] for name, e in errors.items()),
        ]
    )
    example = (
        f"Saved and loaded again, auto gives one test row a prediction of {number(found['prediction'], 3)},\n"
        f"with a {LEVEL:.0%} range of {number(found['lower'], 3)} to {number(found['upper'], 3)}. "
        f"Its true value is {number(found['MEDV'], 3)}."
    )
    credit = "Median house values in $1,000s, from Harrison and Rubinfeld (1978)."
    click.echo(
        paragraphs(
            [credit],
            [str(best)],
            compared,
            [example],
            ["Next: ridgepole train YOUR.csv --target COLUMN -o model.ridgepole"],
        )
    )
