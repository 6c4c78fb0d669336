"""Trained networks of one shape, ready to predict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.matrix import Batch
from ridgepole.models.base import shaped
from ridgepole.models.network.layers import Shape, make_activations, make_shape, predict
from ridgepole.models.network.training import Examples


@dataclass(frozen=True)
class Ensemble:
    plain: int
    hidden: tuple[int, ...]
    relu: bool
    embedded: int = 0
    smooth: int = 0
    knots: int = 0
    members: Array = None  # type: ignore[assignment]  # (members, parameters) float32

    @cached_property
    def shape(self) -> Shape:
        return make_shape(self.plain, self.hidden, self.relu, self.embedded, self.smooth, self.knots)

    def outputs(self, inputs: Array) -> Array:
        """(members, rows) float32."""
        out = np.empty((len(self.members), len(inputs)), np.float32)
        predict(self.shape, self.members, make_activations(self.shape, min(len(inputs), 256)), inputs, out)
        return out

    def mean(self, inputs: Array) -> Array:
        # A running sum adds in one order whatever the number of rows, which `mean` does not.
        return self.outputs(inputs).cumsum(axis=0, dtype=np.float64)[-1] / len(self.members)

    def takes(self, columns: int) -> bool:
        return (
            self.plain + self.embedded == columns
            and min(self.plain, *self.hidden, self.smooth, self.embedded - self.smooth) >= 0
            and (2 if self.embedded else 0) <= self.knots <= 1024
            and sum(self.hidden) <= self.members.size
            and shaped(self.members, "float32", None, self.shape.starts[-1])
            and len(self.members) > 0
        )


def examples(inputs: Array, y: Array, batch: Batch) -> Examples:
    weight = batch.relative_weight()
    return Examples(inputs, y.astype(np.float32), weight.astype(np.float32))
