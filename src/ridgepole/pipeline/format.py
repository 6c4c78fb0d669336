"""Records ↔ the JSON and arrays of a model file. A field's type says what the file must hold there.

An array's type is `Annotated[Array, "dtype axis …"]`. Within one record, axes of one name have one
length.
"""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from ridgepole.arrays import Array
from ridgepole.settings import MODELS, Model, Settings

# Where a field can hold several kinds of record, the file says which, by these names. They and
# the fields' names are the format; a class can be renamed or moved freely. Its module is imported
# only if a file uses it.
KINDS = {
    "numbers": "features.encoders.numbers.Numbers",
    "dates": "features.encoders.dates.Dates",
    "gap flags": "features.encoders.gaps.GapFlags",
    "categories": "features.encoders.categories.Categories",
    "numbers in cells": "features.encoders.mixed.CellNumbers",
    "forms of cells": "features.encoders.mixed.CellForms",
    "coordinates in a cell": "features.encoders.points.Points",
    "words": "features.encoders.words.Words",
    "least squares": "models.least_squares.predictor.Equation",
    "network": "models.network.mlp.Network",
    "network ensemble": "models.network.embedded.DeepEnsemble",
    "kernel ridge": "models.kernel.predictor.KernelRidge",
    "blend": "models.blend.predictor.Blend",
    "with trend": "models.stages.trend.Trending",
    "with market": "models.stages.market.index.Indexed",
    "monotone": "models.stages.monotone.block.Monotone",
    "recentred": "models.blend.median.Recentred",
    "corrected": "models.stages.correct.Corrected",
    "extrapolating": "models.stages.extrapolate.Extrapolating",
    "least squares details": "models.details.LeastSquaresDetails",
    "network details": "models.details.MLPDetails",
    "network ensemble details": "models.details.DeepDetails",
    "kernel ridge details": "models.details.KernelDetails",
    "blend details": "models.details.BlendDetails",
} | {name: f"settings.{kind.__name__}" for name, kind in MODELS.items()}
_NAMES = {f"ridgepole.{home}": name for name, home in KINDS.items()}
_NOT_FINITE = ("nan", "inf", "-inf")


def to_json(value: Any, store: Callable[[Array], str]) -> Any:
    """`store` puts an array away, and gives its name."""
    if isinstance(value, np.ndarray):
        return store(value)
    if is_dataclass(value):
        kind = _NAMES.get(f"{type(value).__module__}.{type(value).__name__}")
        value = ({"kind": kind} if kind else {}) | {
            item.name: getattr(value, item.name) for item in fields(value)
        }
    if isinstance(value, dict):
        return {key: to_json(item, store) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item, store) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def from_json(
    wanted: Any, value: Any, fetch: Callable[[str], Array], place: str, axes: Any = None
) -> Any:
    """A value of the `wanted` type, or a ValueError that names its `place`.

    `fetch` gives an array by its name.
    """
    origin, parts = get_origin(wanted), get_args(wanted)

    def expect(sound: bool, what: str) -> None:
        if not sound:
            raise ValueError(f"{place} is not {what}")

    if origin in (Union, UnionType):  # only ever `X | None`
        return None if value is None else from_json(parts[0], value, fetch, place, axes)
    if origin is Annotated:
        array = value if isinstance(value, np.ndarray) else fetch(value)
        dtype, *names = parts[1].split()
        lengths = [
            int(n) if n.isdigit() else axes.setdefault(n, size)
            for n, size in zip(names, array.shape, strict=False)
        ]
        expect(
            array.dtype == dtype and array.ndim == len(names) and array.shape == tuple(lengths),
            "the right array",
        )
        expect(dtype != "int64" or not (array < 0).any(), "an array of counts or places")
        return array
    if origin is tuple:
        expect(
            isinstance(value, list) and (parts[-1] is ... or len(value) == len(parts)),
            "the right list",
        )
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        return tuple(
            from_json(kind, item, fetch, place) for kind, item in zip(kinds, value, strict=True)
        )
    if wanted is float:
        expect(type(value) in (int, float) or value in _NOT_FINITE, "a number")
        return float(value)
    if wanted is int:
        expect(type(value) is int and 0 <= value < 2**63, "a count")
        return value
    if wanted in (str, bool, Any):
        expect(
            value is None if wanted is Any else type(value) is wanted, f"of type {wanted.__name__}"
        )
        return value
    expect(isinstance(value, dict), "a record")
    if origin is dict:
        return {
            key: from_json(parts[1], item, fetch, f"{place}.{key}") for key, item in value.items()
        }
    value, kind = dict(value), wanted
    if "kind" in value:
        module, _, name = KINDS.get(str(value.pop("kind")), "").rpartition(".")
        kind = getattr(import_module(f"ridgepole.{module}"), name) if module else object
    expect(
        not wanted.__subclasses__() if kind is wanted else issubclass(kind, wanted),
        "of a known kind",
    )
    if issubclass(kind, Model | Settings):  # these check whatever a user gives them
        return kind(**value)
    types, axes = _field_types(kind), {}
    expect(value.keys() == types.keys(), f"a record of {', '.join(types)}")
    return kind(
        **{
            name: from_json(types[name], item, fetch, f"{place}.{name}", axes)
            for name, item in value.items()
        }
    )


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    types = get_type_hints(kind, include_extras=True)
    return {item.name: types[item.name] for item in fields(kind)} if is_dataclass(kind) else types
