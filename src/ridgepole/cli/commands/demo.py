"""`ridgepole demo`."""

from typing import Any

import click

from ridgepole.cli import options
from ridgepole.cli.terminal import ProgressBar, show_json
from ridgepole.settings import LEVEL, MLP, Auto, Linear, Polynomial

CREDIT = "Median house values in $1,000s, from Harrison and Rubinfeld (1978)."
NEXT_STEP = "Next: ridgepole train YOUR.csv --target COLUMN -o model.ridgepole"


@click.command()
@options.as_json
def demo(as_json: bool) -> None:
    """Compare the models on the bundled Boston table, and predict one row.

    \b
    Example:
      ridgepole demo
    """
    from ridgepole.runner import Runner

    errors = {}
    with ProgressBar() as progress:
        for model in (Linear(), Polynomial(), MLP(), Auto()):
            runner = Runner(model, refit=False, progress=progress).train("boston", "MEDV")
            errors[model.name] = runner.evaluate()
    example = _predicted_after_loading(runner)  # the last, which is the default model
    if as_json:
        models = {name: own.to_dict() for name, own in errors.items()}
        show_json(runner.summary.to_dict() | {"models": models, "example": example})
    else:
        click.echo(_text(str(runner), errors, example))


def _predicted_after_loading(runner: Any) -> dict[str, Any]:
    """One test row, with its prediction by the model after it has been saved and loaded."""
    import tempfile
    from pathlib import Path

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "boston.ridgepole")
        runner.save(path)
        predicted = runner.load(path).predict_table(runner.test_rows.head(1))
    return predicted.row(0, named=True)


def _text(summary: str, errors: dict[str, Any], example: dict[str, Any]) -> str:
    from ridgepole.report.text.layout import grid, number, paragraphs

    heading = ["On the same test rows", "RMSE", "MAE", "R²"]
    rows = [[name, own.rmse, own.mae, f"{own.r2:.3f}"] for name, own in errors.items()]
    prediction, lower, upper, true = (
        number(example[name], 3) for name in ("prediction", "lower", "upper", "MEDV")
    )
    told = (
        f"Saved and loaded again, auto gives one test row a prediction of {prediction},\n"
        f"with a {LEVEL:.0%} range of {lower} to {upper}. Its true value is {true}."
    )
    return paragraphs([CREDIT], [summary], grid([heading, *rows]), [told], [NEXT_STEP])
