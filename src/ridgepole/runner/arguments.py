"""Checking what a caller passed."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from ridgepole.analysis.accuracy.metrics import Metric
from ridgepole.errors import UsageError, suggestion
from ridgepole.settings import Settings, is_number, require
from ridgepole.tables import ReadOptions


def keywords(kind: Any, given: Mapping[str, Any]) -> Any:
    """A dataclass from keywords, with a suggestion for one that it does not have."""
    names = [item.name for item in fields(kind) if item.init]
    for name in given:
        if name not in names:
            raise UsageError(f'There is no keyword "{name}" here.{suggestion(name, names)}')
    return kind(**given)


def settings_and_reading(given: Mapping[str, Any]) -> tuple[Settings, ReadOptions]:
    reading = {item.name: given[item.name] for item in fields(ReadOptions) if item.name in given}
    return keywords(Settings, {name: given[name] for name in given if name not in reading}), ReadOptions(**reading)


def metrics_by_name(metrics: Any) -> dict[str, Metric]:
    if not isinstance(metrics, Mapping):
        listed = list(metrics) if isinstance(metrics, Iterable) else [metrics]
        names = [getattr(metric, "__name__", "metric") for metric in listed]
        metrics = {name if names.count(name) == 1 else f"{name} {i + 1}": listed[i] for i, name in enumerate(names)}
    for metric in metrics.values():
        require("each metric", metric, callable(metric), "a function of (true values, predictions)")
    return dict(metrics)


def quantile_shares(given: Any) -> tuple[float, ...]:
    shares = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for share in shares:
        require("each quantile", share, is_number(share) and 0 < share < 1, "between 0 and 1, such as 0.1")
    return tuple(map(float, shares))


def distinct_shares(given: Any) -> tuple[float, ...]:
    """For quantiles that each name a column."""
    return tuple(dict.fromkeys(quantile_shares(given)))


def paths_among(*tables: Any) -> list[str]:
    """Those that are files, in a form that outlasts a change of folder."""
    return [os.path.abspath(os.path.expanduser(table)) for table in tables if isinstance(table, str | os.PathLike)]
