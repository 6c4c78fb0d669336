"""Trained networks of one shape, ready to predict."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.models.network.layers import BLOCK, Shape, make_activations, make_shape, predict
from ridgepole.models.network.training import Examples

MOST_KNOTS = 1024  # that a model file may ask for: their series takes the square of that in memory


@dataclass(frozen=True)
class Ensemble:
    plain: int
    hidden: tuple[int, ...]
    relu: bool
    embedded: int = 0
    smooth: int = 0
    knots: int = 0
    members: Annotated[Array, "float32 members parameters"] = field(default_factory=lambda: np.zeros((0, 0), "f"))

    @cached_property
    def shape(self) -> Shape:
        return make_shape(self.plain, self.hidden, self.relu, self.embedded, self.smooth, self.knots)

    def outputs(self, inputs: Array) -> Array:
        """(members, rows) float32."""
        out = np.empty((len(self.members), len(inputs)), np.float32)
        predict(self.shape, self.members, make_activations(self.shape, min(len(inputs), BLOCK // 2)), inputs, out)
        return out

    def mean(self, inputs: Array) -> Array:
        # A running sum adds in one order whatever the number of rows, which `mean` does not.
        return self.outputs(inputs).cumsum(axis=0, dtype=np.float64)[-1] / len(self.members)

    def takes(self, columns: int) -> bool:
        return (
            self.plain + self.embedded == columns
            and self.smooth <= self.embedded
            and (2 if self.embedded else 0) <= self.knots <= MOST_KNOTS
            and sum(self.hidden) <= self.members.size
            and self.members.shape[1] == self.shape.starts[-1]
            and len(self.members) > 0
        )


def examples(inputs: Array, y: Array, batch: Batch) -> Examples:
    weight = batch.relative_weight()
    return Examples(inputs, y.astype(np.float32), weight.astype(np.float32))
