"""A kernel with its weights, and the matrices that it gives."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.kernel.cholesky import inverse_root
from ridgepole.models.kernel.similarity import PackedKernel, gram
from ridgepole.models.vectors import in_blocks

SINGLE_PRECISION = 1e-6  # noise above this share of the largest eigenvalue hides float32's rounding


def features_of(shapes: Array, codes: Array) -> Array:
    """Join what a kernel may use of each row: its bounded numbers, their ranks, and its codes."""
    bounded = shapes[0]
    ranks = shapes[1]
    return np.concatenate([bounded, 2 * ranks, codes], axis=1, dtype=np.float32, casting="unsafe")


@dataclass(frozen=True)
class KernelParameters:
    """The columns, weights, amplitudes and noise of one kernel.

    Each of its three terms has columns of its own, so one feature may be behind several.
    """

    features: Annotated[Array, "int64 columns"]  # the feature behind each column
    bounds: Annotated[Array, "int64 4"]  # each term's first column, then the number of columns
    weights: Annotated[Array, "float32 columns"]
    caps: Annotated[Array, "float32 columns"]  # before weighting: 1 for a category, else huge
    amplitudes: Annotated[Array, "float32 3"]
    noise: float  # its variance, in a row of weight 1

    @cached_property
    def packed(self) -> PackedKernel:
        # A term's categories come after its numbers, and columns are read in pairs.
        categories = np.append(np.flatnonzero(self.caps <= 1), len(self.caps))
        first_category = categories[categories.searchsorted(self.bounds[:-1])]
        uncapped = first_category // 2 * 2
        return PackedKernel(self.bounds, uncapped, self.caps * self.weights, self.amplitudes)

    def points(self, features: Array) -> Array:
        """Select and weight the features, so that plain differences give the kernel's distances."""
        return features.take(self.features, axis=1) * self.weights

    def matrix(self, points: Array, others: Array | None = None, dtype: type = np.float64) -> Array:
        """Return the kernel between two sets of points, or its lower triangle within one."""
        columns = (points if others is None else others).T
        matrix: Array = np.zeros((len(points), columns.shape[1]), dtype)
        gram(self.packed, points, in_blocks(columns), matrix, others is None)
        return matrix

    def inverse_root(self, points: Array, weight: Array) -> Array:
        """Return the lower triangular L⁻¹, where LLᵀ is the kernel matrix plus each row's noise."""
        noise = self.noise / weight
        # No eigenvalue exceeds the trace, which is the amplitudes' sum for each point.
        single = noise.min() > SINGLE_PRECISION * len(points) * self.amplitudes.sum()
        dtype = np.float32 if single else np.float64
        return inverse_root(partial(self.matrix, points, dtype=dtype), noise)

    def takes(self, features: int) -> bool:
        """Say whether its parts agree with each other, and with rows of this many features."""
        sizes = np.diff(self.bounds)
        return bool(
            self.bounds[0] == 0
            and self.bounds[-1] == len(self.features)
            and (sizes >= 0).all()
            and (sizes % 2 == 0).all()
            and (self.features < features).all()
        )
