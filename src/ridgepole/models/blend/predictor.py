"""A trained blend: a weighted sum of its members' predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array, alike
from ridgepole.features.batch import Batch
from ridgepole.models.base import Predictor, in_slices
from ridgepole.models.inputs.sharing import Transforming

Limits = tuple[float, float]


@dataclass(frozen=True)
class Blend(Predictor):
    members: tuple[Predictor, ...]
    weights: Annotated[Array, "float64 members"]
    # Each member's prediction is held within these, so that an outlying one does little harm.
    limits: tuple[float, float] | None = None

    @property
    def is_a_line(self) -> bool:
        """Whether ridge stands alone. Only a line is safe without limits."""
        return self.limits is None

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(self._predict, batch, threads)

    def _predict(self, batch: Batch) -> Array:
        total: Any = 0.0
        inputs: dict[int, Array] = {}
        weights = self.weights.tolist()
        for member, weight, source in zip(self.members, weights, self._sources, strict=True):
            if isinstance(member, Transforming):
                if source not in inputs:
                    inputs[source] = member.input_transform(batch)
                predicted = member.from_inputs(batch, inputs[source])
            else:
                predicted = member.predict(batch)
            total = total + weight * within(predicted, self.limits)
        return total

    @cached_property
    def _sources(self) -> list[int]:
        """For each member, the first whose inputs are equal. A model file holds a copy for each."""
        transforms = [getattr(member, "input_transform", None) for member in self.members]
        return [[alike(own, other) for other in transforms].index(True) for own in transforms]

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return bool(self.members) and all(member.fits(numbers, levels) for member in self.members)


def within(values: Array, limits: Limits | None) -> Array:
    """The values, winsorised."""
    return values if limits is None else np.minimum(np.maximum(values, limits[0]), limits[1])
