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
from ridgepole.models.kernel.similarity import weighted_sums
from ridgepole.models.kernel.weights import KernelParameters
from ridgepole.models.vectors import in_blocks


@dataclass(frozen=True)
class KernelRidge(Transforming):
    transform: InputTransform
    kernel: KernelParameters
    planes: Annotated[Array, "float64 cuts width"]
    columns: Annotated[Array, "float32 leaves columns points"]  # the weighted features of centres, or of rows
    duals: Annotated[Array, "float64 leaves points"]
    means: Annotated[Array, "float64 leaves"]
    target: TargetTransform

    @cached_property
    def _blocks(self) -> tuple[Array, Array]:
        return in_blocks(self.columns), in_blocks(self.duals[:, None])

    def from_inputs(self, batch: Batch, shapes: Array) -> Array:
        points = self.kernel.points(features_of(shapes, batch.codes))
        leaf, out = np.empty(len(batch), np.int64), np.zeros(len(batch))
        route(points, self.planes, leaf)
        weighted_sums(self.kernel.terms, points, leaf, leaf.argsort(), *self._blocks, out)
        return self.target.back(out + self.means[leaf])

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


def features_of(shapes: Array, codes: Array) -> Array:
    return np.concatenate([shapes[0], 2 * shapes[1], codes], axis=1, dtype=np.float32, casting="unsafe")
