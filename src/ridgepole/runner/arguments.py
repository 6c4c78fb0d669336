"""Checking what a caller passed, and putting it in the one form that the verbs use."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import date
from typing import Any

from ridgepole.analysis.accuracy.metrics import Metric
from ridgepole.errors import UsageError, suggestion
from ridgepole.settings import Settings, is_number, require
from ridgepole.tables import ReadOptions

Date = str | date | None
Reading = Mapping[str, Any]  # keywords that should be fields of ReadOptions


def keywords(kind: Any, given: Mapping[str, Any]) -> Any:
    """Make a dataclass from keywords. One that it does not have is an error, with a suggestion."""
    names = [item.name for item in fields(kind) if item.init]
    for name in given:
        if name not in names:
            raise UsageError(f'There is no keyword "{name}" here.{suggestion(name, names)}')
    return kind(**given)


def settings_and_reading(given: Mapping[str, Any]) -> tuple[Settings, ReadOptions]:
    """Sort a verb's keywords into a Runner's settings and the options for reading a table."""
    reading = {item.name: given[item.name] for item in fields(ReadOptions) if item.name in given}
    settings = {name: given[name] for name in given if name not in reading}
    return keywords(Settings, settings), ReadOptions(**reading)


def is_several(given: Any) -> bool:
    """Whether this is a collection of values. A text is one value."""
    return isinstance(given, Iterable) and not isinstance(given, str)


def as_list(given: Any) -> list[Any]:
    """The values of an argument that may be one value or several."""
    return list(given) if is_several(given) else [given]


def metrics_by_name(given: Any) -> dict[str, Metric]:
    """The user's own metrics, under their functions' names unless a mapping gives others."""
    metrics = dict(given) if isinstance(given, Mapping) else _by_own_names(as_list(given))
    for metric in metrics.values():
        require("each metric", metric, callable(metric), "a function of (true values, predictions)")
    return metrics


def _by_own_names(functions: list[Any]) -> dict[str, Any]:
    """Functions that share a name, as lambdas do, are told apart by their places in the list."""
    names = [getattr(function, "__name__", "metric") for function in functions]
    unique = [
        name if names.count(name) == 1 else f"{name} {place}" for place, name in enumerate(names, 1)
    ]
    return dict(zip(unique, functions, strict=True))


def quantile_shares(given: Any) -> tuple[float, ...]:
    """The quantiles that were asked for, each a share between 0 and 1."""
    shares = as_list(given)
    for share in shares:
        is_share = is_number(share) and 0 < share < 1
        require("each quantile", share, is_share, "between 0 and 1, such as 0.1")
    return tuple(map(float, shares))


def distinct_shares(given: Any) -> tuple[float, ...]:
    """`quantile_shares` without repeats, for a table in which each names a column."""
    return tuple(dict.fromkeys(quantile_shares(given)))


def paths_among(*tables: Any) -> list[str]:
    """The absolute paths of the tables that are files. They stay right after a change of folder."""
    paths = (table for table in tables if isinstance(table, str | os.PathLike))
    return [os.path.abspath(os.path.expanduser(path)) for path in paths]
