"""A fitted kernel model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.features.target import TargetTransform
from ridgepole.models.inputs.sharing import Transforming
from ridgepole.models.inputs.transform import InputTransform
from ridgepole.models.kernel.leaves import route
from ridgepole.models.kernel.parameters import KernelParameters, features_of
from ridgepole.models.kernel.similarity import weighted_sums
from ridgepole.models.vectors import in_blocks


@dataclass(frozen=True)
class KernelRidge(Transforming):
    """Sends a row to one leaf, and adds up its similarity to each centre there, times a weight."""

    transform: InputTransform
    kernel: KernelParameters
    planes: Annotated[Array, "float64 cuts width"]  # of the tree that leads to the leaves
    columns: Annotated[Array, "float32 leaves columns points"]  # of centres, or of kept rows
    duals: Annotated[Array, "float64 leaves points"]  # the weight of each
    means: Annotated[Array, "float64 leaves"]
    target: TargetTransform

    @cached_property
    def _blocks(self) -> tuple[Array, Array]:
        """The centres and their weights, laid out for this processor's vectors."""
        return in_blocks(self.columns), in_blocks(self.duals[:, None])

    def from_inputs(self, batch: Batch, shapes: Array) -> Array:
        points = self.kernel.points(features_of(shapes, batch.codes))
        leaf = np.empty(len(batch), np.int64)
        route(points, self.planes, leaf)
        sums = np.zeros(len(batch))
        weighted_sums(self.kernel.packed, points, leaf, leaf.argsort(), *self._blocks, sums)
        return self.target.back(sums + self.means[leaf])

    @property
    def input_transform(self) -> InputTransform:
        return self.transform

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        leaves, width, _ = self.columns.shape
        return (
            self.transform.fits(numbers, levels)
            and self.kernel.takes(2 * len(self.transform.columns) + len(levels))
            and width == len(self.kernel.features)
            and self.planes.shape == (leaves - 1, width + 1)
        )
