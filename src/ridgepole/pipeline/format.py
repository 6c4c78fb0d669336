"""Records ↔ the JSON and arrays of a model file. A field's type says what the file must hold there.

An array's type is `Annotated[Array, "dtype axis …"]`. Within one record, axes of one name have one
length.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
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
    """A record as plain JSON values. `store` puts an array away, and gives its name."""
    if isinstance(value, np.ndarray):
        return store(value)
    if is_dataclass(value):
        kind = _NAMES.get(f"{type(value).__module__}.{type(value).__name__}")
        own = {item.name: getattr(value, item.name) for item in fields(value)}
        value = {"kind": kind, **own} if kind else own
    if isinstance(value, dict):
        return {key: to_json(item, store) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item, store) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def from_json(wanted: Any, value: Any, fetch: Callable[[str], Array], place: str) -> Any:
    """A value of the `wanted` type, or a ValueError that names its `place`.

    `fetch` gives an array by its name.
    """
    return _Field(fetch, place, {}).read(wanted, value)


@dataclass(frozen=True)
class _Field:
    """One place in the file, and how to read each type there."""

    fetch: Callable[[str], Array]
    place: str
    axes: dict[str, int]  # the lengths that the same record's arrays have shown so far

    def expect(self, sound: bool, what: str) -> None:
        if not sound:
            raise ValueError(f"{self.place} is not {what}")

    def read(self, wanted: Any, value: Any) -> Any:
        origin = get_origin(wanted)
        parts = get_args(wanted)
        if origin in (Union, UnionType):  # only ever `X | None`
            return None if value is None else self.read(parts[0], value)
        if origin is Annotated:
            return self._array(parts[1], value)
        if origin is tuple:
            return self._tuple(parts, value)
        if wanted in (float, int, str, bool, Any):
            return self._scalar(wanted, value)
        self.expect(isinstance(value, dict), "a record")
        if origin is dict:
            return {key: self._inside(key, {}).read(parts[1], item) for key, item in value.items()}
        return self._record(wanted, dict(value))

    def _inside(self, name: str, axes: dict[str, int]) -> "_Field":
        return _Field(self.fetch, f"{self.place}.{name}", axes)

    def _array(self, form: str, value: Any) -> Array:
        array = value if isinstance(value, np.ndarray) else self.fetch(value)
        dtype, *names = form.split()
        self.expect(array.dtype == dtype and array.ndim == len(names), "the right array")
        for name, length in zip(names, array.shape, strict=True):
            expected = int(name) if name.isdigit() else self.axes.setdefault(name, length)
            self.expect(length == expected, "the right array")
        self.expect(dtype != "int64" or not (array < 0).any(), "an array of counts or places")
        return array

    def _tuple(self, parts: tuple[Any, ...], value: Any) -> tuple[Any, ...]:
        self.expect(isinstance(value, list), "the right list")
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        self.expect(len(value) == len(kinds), "the right list")
        return tuple(map(self.read, kinds, value))

    def _scalar(self, wanted: Any, value: Any) -> Any:
        if wanted is float:
            self.expect(type(value) in (int, float) or value in _NOT_FINITE, "a number")
            return float(value)
        if wanted is int:
            self.expect(type(value) is int and 0 <= value < 2**63, "a count")
        else:  # a field of type Any is never stored
            sound = value is None if wanted is Any else type(value) is wanted
            self.expect(sound, f"of type {wanted.__name__}")
        return value

    def _record(self, wanted: Any, value: dict[str, Any]) -> Any:
        kind = _class_named(value.pop("kind")) if "kind" in value else wanted
        known = not wanted.__subclasses__() if kind is wanted else issubclass(kind, wanted)
        self.expect(known, "of a known kind")
        if issubclass(kind, Model | Settings):  # these check whatever a user gives them
            return kind(**value)
        types = _field_types(kind)
        self.expect(value.keys() == types.keys(), f"a record of {', '.join(types)}")
        axes: dict[str, int] = {}
        read = {name: self._inside(name, axes).read(types[name], value[name]) for name in value}
        return kind(**read)


def _class_named(name: Any) -> Any:
    """The class that a file calls by this name; `object` if there is none."""
    module, _, own_name = KINDS.get(str(name), "").rpartition(".")
    return getattr(import_module(f"ridgepole.{module}"), own_name) if module else object


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    types = get_type_hints(kind, include_extras=True)
    return {item.name: types[item.name] for item in fields(kind)} if is_dataclass(kind) else types
