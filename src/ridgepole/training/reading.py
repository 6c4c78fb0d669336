"""Opening a training table: its target, the roles of its columns, and its split."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from ridgepole.arrays import Array
from ridgepole.errors import Option, Remedy, RidgepoleError, UsageError, suggestion
from ridgepole.features.dataset import Dataset
from ridgepole.features.findings import listed
from ridgepole.features.labelled import Labelled, RowFilter, named_partitions, target_values
from ridgepole.features.roles.named import Named, name_columns
from ridgepole.features.roles.prices import can_be_prices, token_amount
from ridgepole.files import PathLike
from ridgepole.settings import MLP, Assisted, Model, Polynomial, Settings
from ridgepole.tables import ReadOptions, Source, open_table
from ridgepole.workers import Workers

WEIGHTS = "\0weights"  # the frames' name for weights that are given apart, which no table's column has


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
    if target is None and not source.has_header:
        return source.names[-1]
    if target is not None and (own := source.find(target)):
        return own
    try:
        with source.read(dict.fromkeys(name for name in source.names if name not in source.unreadable)) as table:
            names = [name for name, kind in table.kinds.items() if kind == "number"]
    except RidgepoleError:
        names = source.names
    choices = f"Its numeric columns are: {listed(names, 100)}." if names else "It has no numeric column."
    if target is None:
        raise UsageError(f"Say which column of {source.name} to predict, with --target. {choices}")
    raise RidgepoleError(f'{source.name} has no column "{target}".{suggestion(target, source.names)} {choices}')


@contextmanager
def open_dataset(model: Model, request: Request, settings: Settings, workers: Workers) -> Iterator[Dataset]:
    with open_datasets([model], request, settings, workers) as (data,):
        yield data


@contextmanager
def open_datasets(
    models: Sequence[Model], request: Request, settings: Settings, workers: Workers
) -> Iterator[list[Dataset]]:
    """The table is read once, and each model takes its rows and columns in its own way."""
    for model in models:
        if (settings.increasing or settings.decreasing) and isinstance(model, Polynomial | MLP):
            raise UsageError(
                f"{model.name} cannot keep to --increasing or --decreasing. Use auto, deep, kernel, linear or ridge."
            )
    by_name = request.target is None or isinstance(request.target, str)
    source = open_table(request.table, request.options, expect=[request.target] if by_name and request.target else [])
    apart = None
    if by_name:
        target = target_column(source, request.target)
    else:
        given = next(iter(getattr(request.target, "columns", [getattr(request.target, "name", None)])), None)
        target = given if isinstance(given, str) and given else "y"
        apart = target_values(request.target, target)
        while source.find(target):
            target += " (target)"
    named = name_columns(source, target, settings)
    kinds = named.kinds(source)
    if request.by is not None and (request.test is None or source.find(request.by)):
        kinds.setdefault(source.require(request.by, "--by"), None)
    weights = None
    if request.weights is not None:
        weights = pl.Series(WEIGHTS, request.weights)
        named = replace(named, weight=WEIGHTS)
    with source.read(kinds, workers, target=target if by_name else None) as table:
        partitions = named_partitions(table, {}, None if apart is None else apart.alias(target), weights)
        usable, size = RowFilter(target, named.weight, named.where), settings.test_size if request.test is None else 0
        yield [
            dataset_of(Labelled(table, partitions, usable, workers), named, settings, size, model, by_name)
            for model in models
        ]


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
                " Use ", Option("loss", "mse"), ", or leave those rows out with ", Option("where"), "."
            ),
        )
    return True
