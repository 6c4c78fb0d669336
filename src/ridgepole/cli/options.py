"""Options that several commands share. Unset ones are not passed on, so defaults stay in `settings`."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from ridgepole.errors import UsageError
from ridgepole.report.formats import figure_format
from ridgepole.settings import (
    ASSISTED_LOSSES,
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


def group(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def take(given: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Those of these options that the user set."""
    return {name: given[name] for name in names if given.get(name) is not None and given[name] != ()}


def _widths(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(width) for width in text.split(","))
    except ValueError:
        raise click.BadParameter(f"give widths such as 20 or 64,64, not {text!r}.") from None


def figure_path(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    if path is not None:
        figure_format(path)
    return path


def plot(text: str, flag: str = "--plot") -> Decorator:
    return click.option(flag, metavar="FILE", callback=figure_path, help=f"{text} PNG, SVG or PDF.")


def _switch(flag: str, name: str, value: bool, text: str) -> Decorator:
    return click.option(flag, name, is_flag=True, callback=lambda _, __, on: value if on else None, help=text)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
level = click.option(
    "--level", type=float, default=LEVEL, show_default=True, help="The share of true values that a range should hold."
)
as_of = click.option("--as-of", metavar="DATE", help="Value every row at this date, such as 2025-06-30.")
target = click.option("--target", metavar="COL", help="The column to predict. Without a header, the last.")
where = click.option("--where", metavar="EXPRESSION", help="Use only the rows that meet this SQL condition.")

reading = group(
    click.option("--encoding", help="Such as utf-8, gbk or cp1252. [default: detected]"),
    click.option("--sep", help="The separator: a character, tab or space. [default: detected]"),
    click.option("--decimal", metavar=".|,", help="The decimal mark. [default: from each column]"),
    click.option("--date-format", metavar="FORMAT", help="Such as %d/%m/%Y. [default: from each column]"),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns. [default: detected]"),
    click.option("--sheet", help="A workbook's sheet."),
)
machines = group(
    click.option("--threads", type=int, help="[default: every core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
roles = group(
    click.option(
        "--drop", metavar="COL", multiple=True, help="Leave a column out. Repeat it, or list several with commas."
    ),
    click.option("--categorical", metavar="COL", multiple=True, help="Take a column as a category."),
    click.option("--numeric", metavar="COL", multiple=True, help="Take a column as a number."),
    click.option("--text", metavar="COL", multiple=True, help="Read a column as words."),
)
preparing = group(
    click.option("--increasing", metavar="COL", multiple=True, help="The prediction never falls as this column rises."),
    click.option("--decreasing", metavar="COL", multiple=True, help="The prediction never rises as this column rises."),
    click.option(
        "--test-size", type=float, help=f"The share held out; 0 trains on every row. [default: {Settings.test_size}]"
    ),
    click.option("--group", metavar="COL", help="Keep rows that share a value on one side of each split."),
    click.option(
        "--time",
        metavar="COL",
        multiple=True,
        help="Test on the latest rows: a date, or a year and then a month column.",
    ),
    click.option(
        "--trend",
        type=float,
        metavar="SHARE",
        help="auto, deep, kernel: the market's change a year after the last date, such as 0.03. [default: forecast]",
    ),
    click.option("--weight", metavar="COL", help="Each row's weight in the fit."),
    where,
    _switch("--no-screen", "screen", False, "Believe every row: keep token prices, wild values and far-off dates."),
    roles,
    click.option("--scale", type=click.Choice(SCALES), help=f"[default: {Settings.scale}]"),
    _switch("--clip-outliers", "clip_outliers", True, "Hold each feature within 1.5 IQR of its quartiles."),
    _switch("--log-target", "log_target", True, "Fit the target's logarithm. Predictions stay in its own units."),
    click.option("--seed", type=int, help=f"[default: {Settings.seed}]"),
)
time_limit = click.option(
    "--time-limit", type=float, metavar="SECONDS", help="Train less, to finish in about this time."
)
no_refit = _switch("--no-refit", "refit", False, "Keep the tested model, and do not refit on every row.")
model_options = group(
    click.option(
        "--effort",
        type=click.Choice(EFFORTS),
        help=f"auto: high buys less error with up to 30 times the time, or --time-limit. [default: {Auto.effort}]",
    ),
    _switch(
        "--keep-rows", "keep_rows", True, "auto, kernel: let the model hold training rows, for a little less error."
    ),
    click.option(
        "--loss",
        type=click.Choice(list(dict.fromkeys(ASSISTED_LOSSES + LOSSES))),
        help="auto, deep, kernel: mse predicts the mean, mae the median, and relative the median with errors as "
        "ratios. "
        f"mlp: {', '.join(LOSSES)}. [default: relative for a price, except in mlp; otherwise {MLP.loss}]",
    ),
    click.option("--alpha", type=float, help="ridge, polynomial: the penalty. [default: by cross-validation]"),
    click.option("--degree", type=int, help="polynomial: the degree. [default: by cross-validation]"),
    _switch("--no-intercept", "intercept", False, "Least squares: fit no constant."),
    click.option(
        "--hidden",
        metavar="WIDTHS",
        callback=_widths,
        help=f"mlp: layer widths. [default: {str(MLP.hidden).strip('()').replace(' ', '')}]",
    ),
    click.option("--optimizer", type=click.Choice(OPTIMIZERS), help=f"mlp. [default: {MLP.optimizer}]"),
    click.option(
        "--learning-rate",
        type=float,
        help=f"mlp. [default: {', '.join(f'{rate} for {name}' for name, rate in LEARNING_RATES.items())}]",
    ),
    click.option("--epochs", type=int, help=f"mlp: at most this many. [default: {MLP.epochs}]"),
    click.option("--batch-size", type=int, help="mlp: rows in a step; 0 is all. [default: by the table's size]"),
    click.option(
        "--patience",
        type=int,
        help="mlp: epochs to wait for a better validation loss; 0 never stops early. [default: by the table's size]",
    ),
)


def flag_of(option: str) -> str:
    return "--no-intercept" if option == "intercept" else f"--{option.replace('_', '-')}"


def make_model(name: str, given: dict[str, Any]) -> Model:
    return make_models((name,), given)[0]


def make_models(names: tuple[str, ...], given: dict[str, Any]) -> list[Model]:
    """Each takes those of the options that it has a use for, and every option must have one."""
    options, own = take(given, MODEL_OPTIONS), {name: [item.name for item in fields(MODELS[name])] for name in MODELS}
    for option, value in options.items():
        # `--model linear --alpha 0` only says what is so.
        if not any(option in own[name] or getattr(MODELS[name], option, None) == value for name in names):
            users = " or ".join(other for other in MODELS if option in own[other])
            raise UsageError(f"The {names[0]} model does not use {flag_of(option)}. It goes with --model {users}.")
    if given.get("scale") and {*names} <= {"deep", "kernel"}:
        raise UsageError(f"The {names[0]} model scales its own inputs, so it does not use --scale.")
    return [MODELS[name](**{key: value for key, value in options.items() if key in own[name]}) for name in names]
