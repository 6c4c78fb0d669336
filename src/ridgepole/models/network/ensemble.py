"""Trained networks of one shape, ready to predict."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.network.layers import predict
from ridgepole.models.network.shape import BLOCK, Shape, make_activations, make_shape

MOST_KNOTS = 1024  # that a model file may ask for: their series takes the square of that in memory


def _no_members() -> Array:
    return np.zeros((0, 0), np.float32)


@dataclass(frozen=True)
class Ensemble:
    """An architecture, as `make_shape` takes it, and the parameters of each network that has it."""

    plain: int
    hidden: tuple[int, ...]
    relu: bool
    embedded: int = 0
    smooth: int = 0
    knots: int = 0
    members: Annotated[Array, "float32 members parameters"] = field(default_factory=_no_members)

    @cached_property
    def shape(self) -> Shape:
        return make_shape(
            self.plain, self.hidden, self.relu, self.embedded, self.smooth, self.knots
        )

    def with_members(self, members: list[Array]) -> "Ensemble":
        """Return networks of this architecture with a copy of these parameters."""
        return replace(self, members=np.array(members))

    def outputs(self, inputs: Array) -> Array:
        """Return each network's output for each row, as (members, rows) float32."""
        out = np.empty((len(self.members), len(inputs)), np.float32)
        activations = make_activations(self.shape, min(len(inputs), BLOCK // 2))
        predict(self.shape, self.members, activations, inputs, out)
        return out

    def mean(self, inputs: Array) -> Array:
        """Return the networks' mean output for each row."""
        # A running sum adds in one order whatever the number of rows, which NumPy's mean does not.
        return self.outputs(inputs).cumsum(axis=0, dtype=np.float64)[-1] / len(self.members)

    def takes(self, columns: int) -> bool:
        """Say whether its parts agree with each other, and with inputs of this many columns."""
        fewest_knots = 2 if self.embedded else 0
        return (
            self.plain + self.embedded == columns
            and self.smooth <= self.embedded
            and fewest_knots <= self.knots <= MOST_KNOTS
            and sum(self.hidden) <= self.members.size  # before a shape of that size is built
            and self.members.shape[1] == self.shape.starts[-1]
            and len(self.members) > 0
        )
