"""Opening a training table: its target, the roles of its columns, and its split."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Option, Remedy, RidgepoleError, UsageError, suggestion
from ridgepole.features.dataset import Dataset
from ridgepole.features.labelled import Labelled, RowFilter, named_partitions, target_values
from ridgepole.features.roles.named import Named, name_columns
from ridgepole.features.roles.prices import can_be_prices, token_amount
from ridgepole.files import PathLike
from ridgepole.settings import MLP, Assisted, Model, Polynomial, Settings
from ridgepole.tables import ReadOptions, Source, open_table
from ridgepole.tables.words import listed
from ridgepole.workers import Workers

WEIGHTS = "\0weights"  # names weights that are given apart, as no table's column is named


@dataclass(frozen=True)
class Request:
    """The arguments of one `Runner.train`."""

    table: Any
    target: Any
    options: ReadOptions = field(default_factory=ReadOptions)
    test: Any = None
    validation: Any = None
    test_output: PathLike | None = None
    by: str | None = None
    weights: Array | None = None  # one for each row, in place of a column of them


def target_column(source: Source, target: str | None) -> str:
    """The table's own name for the target. A table with no header ends in its target."""
    if target is None and not source.has_header:
        return source.names[-1]
    if target is None:
        raise UsageError(
            f"Say which column of {source.name} to predict, with ",
            Option("target"),
            f". {_possible_targets(source)}",
        )
    if own := source.find(target):
        return own
    nearest = suggestion(target, source.names)
    raise RidgepoleError(
        f'{source.name} has no column "{target}".{nearest} {_possible_targets(source)}'
    )


def _possible_targets(source: Source) -> str:
    readable = [name for name in source.names if name not in source.unreadable]
    try:
        with source.read(dict.fromkeys(readable)) as table:
            names = [name for name, kind in table.kinds.items() if kind == "number"]
    except RidgepoleError:
        names = source.names
    if not names:
        return "It has no numeric column."
    return f"Its numeric columns are: {listed(names, 100)}."


def _target_apart(values: Any, source: Source) -> pl.Series:
    """A target that is given apart from the table, under a name that no column of that has."""
    names = getattr(values, "columns", [getattr(values, "name", None)])
    given = next(iter(names), None)
    target = target_values(values, given if isinstance(given, str) and given else "y")
    while source.find(target.name):
        target = target.alias(f"{target.name} (target)")
    return target


@contextmanager
def open_dataset(
    model: Model, request: Request, settings: Settings, workers: Workers
) -> Iterator[Dataset]:
    with open_datasets([model], request, settings, workers) as (data,):
        yield data


@contextmanager
def open_datasets(
    models: Sequence[Model], request: Request, settings: Settings, workers: Workers
) -> Iterator[list[Dataset]]:
    """The table is read once, and each model takes its rows and columns in its own way."""
    _require_monotone_models(models, settings)
    by_name = request.target is None or isinstance(request.target, str)
    expected = [request.target] if by_name and request.target else []
    source = open_table(request.table, request.options, expect=expected)
    apart = None if by_name else _target_apart(request.target, source)
    target = target_column(source, request.target) if apart is None else apart.name
    named = name_columns(source, target, settings)
    kinds = named.kinds(source)
    # With a test table, the column to group its errors by need only be there.
    if request.by is not None and (request.test is None or source.find(request.by)):
        kinds.setdefault(source.require(request.by, Option("by")), None)
    weights = None
    if request.weights is not None:
        weights = pl.Series(WEIGHTS, request.weights)
        named = replace(named, weight=WEIGHTS)
    usable = RowFilter(target, named.weight, named.where)
    test_size = settings.test_size if request.test is None else 0
    with source.read(kinds, workers, target=target if by_name else None) as table:
        partitions = named_partitions(table, {}, apart, weights)
        datasets = []
        for model in models:
            rows = Labelled(table, partitions, usable, workers)
            datasets.append(dataset_of(rows, named, settings, test_size, model, by_name))
        yield datasets


def _require_monotone_models(models: Sequence[Model], settings: Settings) -> None:
    for model in models:
        if (settings.increasing or settings.decreasing) and isinstance(model, Polynomial | MLP):
            raise UsageError(
                f"{model.name} cannot keep to ",
                Option("increasing"),
                " or ",
                Option("decreasing"),
                ". Use auto, deep, kernel, linear or ridge.",
            )


def dataset_of(
    rows: Labelled, named: Named, settings: Settings, test_size: float, model: Model, by_name: bool
) -> Dataset:
    """The table as one model takes it: without token prices, if it measures its errors as ratios.

    It does that unasked only for a price that was given `by_name`, and not apart from the table.
    """
    data = Dataset(rows, named, settings, test_size, model)
    y = data.training_targets()  # which alone say what is only a token
    if not _is_relative(model, settings, by_name and data.schema.roles.price, y):
        return data
    token = token_amount(y) if settings.screen else 0.0
    rows.usable = replace(rows.usable, token=token)
    if data.census.least_target > token:
        return data
    # Without the tokens, the roles and the split may differ.
    rows = Labelled(rows.table, rows.partitions, rows.usable, rows.workers)
    return Dataset(rows, named, settings, test_size, model)


def _is_relative(model: Model, settings: Settings, price: bool, y: Array) -> bool:
    """Whether the model is to measure its errors as ratios."""
    if not isinstance(model, Assisted) or model.loss in ("mse", "mae") or len(y) < 2:
        return False
    if model.loss is None:
        return price and not settings.log_target and y.min() < y.max()
    if not can_be_prices(y):
        raise RidgepoleError(
            Option("loss", "relative"),
            f" measures errors as ratios, but {(y <= 0).sum():,} of {len(y):,} targets "
            "are not above 0.",
            Remedy(
                " Use ",
                Option("loss", "mse"),
                ", or leave those rows out with ",
                Option("where"),
                ".",
            ),
        )
    return True
