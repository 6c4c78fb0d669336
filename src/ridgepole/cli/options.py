"""The options that several commands share.

One that the user leaves unset is not passed on, so each default is declared once, in `settings`.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from ridgepole.errors import Option, Remedy, UsageError, as_flag
from ridgepole.report.formats import figure_format
from ridgepole.settings import (
    ASSISTED_LOSSES,
    COORDINATE_UNITS,
    EFFORTS,
    LEARNING_RATES,
    LEVEL,
    LOSSES,
    MLP,
    MODELS,
    OPTIMIZERS,
    SCALES,
    Auto,
    Model,
    Settings,
)

Decorator = Callable[[Any], Any]
READING = ("encoding", "sep", "decimal", "date_format", "header", "sheet")
SETTINGS = tuple(item.name for item in fields(Settings))
MODEL_OPTIONS = tuple(dict.fromkeys(item.name for kind in MODELS.values() for item in fields(kind)))
_DEFAULT_WIDTHS = str(MLP.hidden).strip("()").replace(" ", "")
_DEFAULT_RATES = ", ".join(f"{rate} for {name}" for name, rate in LEARNING_RATES.items())


def group(*options: Decorator) -> Decorator:
    """Several options as one decorator. `--help` lists them in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def take(given: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Those of these options that the user set."""
    return {
        name: given[name] for name in names if given.get(name) is not None and given[name] != ()
    }


def _widths(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(width) for width in text.split(","))
    except ValueError:
        raise click.BadParameter(f"give widths such as 20 or 64,64, not {text!r}.") from None


def figure_path(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    if path is not None:
        figure_format(path)
    return path


def plot(text: str, flag: str = "--plot") -> Decorator:
    """An option that names a figure's file. Its ending is checked before any work is done."""
    return click.option(flag, metavar="FILE", callback=figure_path, help=f"{text} PNG, SVG or PDF.")


def _switch(name: str, value: bool, text: str) -> Decorator:
    """A flag that sets a keyword to `value`. Without the flag, the keyword is left unset."""

    def convert(context: click.Context, option: click.Parameter, given: bool) -> bool | None:
        return value if given else None

    return click.option(
        as_flag(Option(name, value)), name, is_flag=True, callback=convert, help=text
    )


def columns(flag: str, text: str) -> Decorator:
    """An option that names a column, and may be repeated."""
    return click.option(flag, metavar="COL", multiple=True, help=text)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
level = click.option(
    "--level",
    type=float,
    default=LEVEL,
    show_default=True,
    help="The share of true values that a range should hold.",
)
as_of = click.option(
    "--as-of", metavar="DATE", help="Value every row at this date, such as 2025-06-30."
)
table_output = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="CSV, xlsx or Parquet, by the ending. [default: CSV on stdout]",
)
target = click.option(
    "--target", metavar="COL", help="The column to predict. Without a header, the last."
)
where = click.option(
    "--where", metavar="EXPRESSION", help="Use only the rows that meet this SQL condition."
)

reading = group(
    click.option("--encoding", help="Such as utf-8, gbk or cp1252. [default: detected]"),
    click.option("--sep", help="The separator: a character, tab or space. [default: detected]"),
    click.option("--decimal", metavar=".|,", help="The decimal mark. [default: from each column]"),
    click.option(
        "--date-format", metavar="FORMAT", help="Such as %d/%m/%Y. [default: from each column]"
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether a row names the columns. [default: detected]",
    ),
    click.option("--sheet", help="A workbook's sheet."),
)
machines = group(
    click.option("--threads", type=int, help="[default: every core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
roles = group(
    columns("--drop", "Leave a column out. Repeat it, or list several with commas."),
    columns("--categorical", "Take a column as a category."),
    columns("--numeric", "Take a column as a number."),
    columns("--text", "Read a column as words."),
    click.option(
        "--id",
        metavar="COL",
        help="The column that identifies a property, such as a parcel number.",
    ),
    click.option(
        "--deed", metavar="COL", help="The column that identifies one sale over several rows."
    ),
    columns("--coordinates", "Two columns, or one that holds a pair or a WKT point."),
    click.option(
        "--coordinate-unit", type=click.Choice(COORDINATE_UNITS), help="[default: by their values]"
    ),
)
preparing = group(
    columns("--increasing", "The prediction never falls as this column rises."),
    columns("--decreasing", "The prediction never rises as this column rises."),
    click.option(
        "--test-size",
        type=float,
        help=f"The share held out; 0 trains on every row. [default: {Settings.test_size}]",
    ),
    click.option(
        "--group", metavar="COL", help="Keep rows that share a value on one side of each split."
    ),
    columns("--time", "Test on the latest rows: a date, or a year with its quarter, month or day."),
    click.option(
        "--trend",
        type=float,
        metavar="SHARE",
        help="auto, deep, kernel: the market's change a year after the last date, such as 0.03. "
        "[default: forecast]",
    ),
    click.option("--weight", metavar="COL", help="Each row's weight in the fit."),
    where,
    _switch(
        "screen", False, "Believe every row: keep token prices, wild values and far-off dates."
    ),
    roles,
    click.option("--scale", type=click.Choice(SCALES), help=f"[default: {Settings.scale}]"),
    _switch("clip_outliers", True, "Hold each feature within 1.5 IQR of its quartiles."),
    _switch("log_target", True, "Fit the target's logarithm. Predictions stay in its own units."),
    click.option("--seed", type=int, help=f"[default: {Settings.seed}]"),
)
time_limit = click.option(
    "--time-limit", type=float, metavar="SECONDS", help="Train less, to finish in about this time."
)
no_refit = _switch("refit", False, "Keep the tested model, and do not refit on every row.")
model_options = group(
    click.option(
        "--effort",
        type=click.Choice(EFFORTS),
        help="auto: high buys less error with up to 30 times the time, or --time-limit. [default: "
        f"{Auto.effort}]",
    ),
    _switch(
        "keep_rows",
        True,
        "auto, kernel: let the model hold training rows, for a little less error.",
    ),
    click.option(
        "--loss",
        type=click.Choice(list(dict.fromkeys(ASSISTED_LOSSES + LOSSES))),
        help="auto, deep, kernel: mse predicts the mean, mae the median, "
        "and relative the median with errors as ratios. "
        f"mlp: {', '.join(LOSSES)}. [default: relative for a price, except in mlp; "
        f"otherwise {MLP.loss}]",
    ),
    click.option(
        "--alpha", type=float, help="ridge, polynomial: the penalty. [default: by cross-validation]"
    ),
    click.option(
        "--degree", type=int, help="polynomial: the degree. [default: by cross-validation]"
    ),
    _switch("intercept", False, "Least squares: fit no constant."),
    click.option(
        "--hidden",
        metavar="WIDTHS",
        callback=_widths,
        help=f"mlp: layer widths. [default: {_DEFAULT_WIDTHS}]",
    ),
    click.option(
        "--optimizer", type=click.Choice(OPTIMIZERS), help=f"mlp. [default: {MLP.optimizer}]"
    ),
    click.option("--learning-rate", type=float, help=f"mlp. [default: {_DEFAULT_RATES}]"),
    click.option("--epochs", type=int, help=f"mlp: at most this many. [default: {MLP.epochs}]"),
    click.option(
        "--batch-size",
        type=int,
        help="mlp: rows in a step; 0 is all. [default: by the table's size]",
    ),
    click.option(
        "--patience",
        type=int,
        help="mlp: epochs to wait for a better validation loss; 0 never stops early. [default: "
        "by the table's size]",
    ),
)


def model_option(name: str, value: Any) -> Option:
    """A model's option as a message names it. Only a switch shows its value: `--no-intercept`."""
    return Option(name, value if isinstance(value, bool) else None)


def make_model(name: str, given: dict[str, Any]) -> Model:
    return make_models((name,), given)[0]


def make_models(names: tuple[str, ...], given: dict[str, Any]) -> list[Model]:
    """The named models. Each takes the options that it uses, and every option must be used."""
    stated = take(given, MODEL_OPTIONS)
    for option, value in stated.items():
        _check_used(option, value, names)
    if given.get("scale") and {*names} <= {"deep", "kernel"}:
        raise UsageError(
            f"The {names[0]} model scales its own inputs, so it does not use ", Option("scale"), "."
        )
    return [MODELS[name](**take(stated, _options_of(name))) for name in names]


def _options_of(model: str) -> tuple[str, ...]:
    return tuple(item.name for item in fields(MODELS[model]))


def _check_used(option: str, value: Any, names: tuple[str, ...]) -> None:
    users = [name for name in MODELS if option in _options_of(name)]
    # `--model linear --alpha 0` only says what is so.
    is_already_so = any(getattr(MODELS[name], option, None) == value for name in names)
    if is_already_so or set(names) & set(users):
        return
    models = Option("model", choices=users, shown=" or ".join(users))
    raise UsageError(
        f"The {names[0]} model does not use ",
        model_option(option, value),
        ".",
        Remedy(" It goes with ", models, "."),
    )


def check_one_test(given: dict[str, Any]) -> None:
    """The test rows come from another table or from this one, and not from both."""
    if given["test"] and given["test_size"]:
        raise UsageError(
            Option("test"),
            " gives the test rows, so ",
            Option("test_size"),
            " cannot also hold some out.",
        )
