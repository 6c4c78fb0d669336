"""Predictors whose first step is the same, so that a blend takes it only once."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.models.base import Predictor, in_slices

if TYPE_CHECKING:  # it loads Numba
    from ridgepole.models.inputs.transform import InputTransform


class Transforming(Predictor):
    """A predictor that starts with an InputTransform."""

    @property
    @abstractmethod
    def input_transform(self) -> "InputTransform": ...

    @abstractmethod
    def from_inputs(self, batch: Batch, shapes: Array) -> Array:
        """Its predictions, given what its transform makes of the batch."""

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(self._predict, batch, threads)

    def _predict(self, batch: Batch) -> Array:
        return self.from_inputs(batch, self.input_transform(batch))
