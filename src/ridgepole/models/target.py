"""The target on the scale that a network or a kernel learns it, and back."""

from dataclasses import dataclass, replace

import numpy as np

from ridgepole.arrays import Array, exact_center

SKEWED = 0.8


@dataclass(frozen=True)
class TargetScale:
    """(y^power − center) / spread, where power 0 is the logarithm. `spread` is 0 for a constant target."""

    center: float
    spread: float
    power: float = 1.0
    gain: float = 1.0  # makes up for the mean that undoing a power loses

    def forward(self, y: Array) -> Array:
        return (warp(y, self.power) - self.center) / (self.spread or 1.0)

    def back(self, scaled: Array) -> Array:
        warped = self.center + self.spread * scaled.astype(np.float64, copy=False)
        if self.power == 1:
            return warped
        return self.gain * (
            np.exp(np.minimum(warped, 700)) if self.power == 0 else np.maximum(warped, 0) ** (1 / self.power)
        )

    def unbiased(self, held_out: Array, y: Array) -> "TargetScale":
        """With the gain that these scaled predictions of `y`, which may have gaps, call for."""
        known = np.isfinite(held_out)
        if self.power == 1 or not (predicted := self.back(held_out[known]).sum()) > 0:
            return self
        if self.power == 0:
            return replace(self, gain=float(y[known].sum() / predicted))
        errors = self.spread * (held_out[known] - self.forward(y[known]))
        return replace(self, gain=float(1 + (errors**2).sum() / predicted))  # E[(m + e)²] = m² + E[e²]


def warp(y: Array, power: float) -> Array:
    return y if power == 1 else np.log(np.maximum(y, 1e-300)) if power == 0 else np.maximum(y, 0) ** power


def scale_of(values: Array, kind: str) -> tuple[Array, Array]:
    """The center and spread, along the first axis, of standard, min-max or no scaling."""
    if kind == "standard":
        center = exact_center(values)
        reach = np.maximum(np.ptp(values, axis=0), 1e-300)  # keeps the squares finite
        return center, reach * np.sqrt((((values - center) / reach) ** 2).mean(axis=0))
    low, high = values.min(axis=0), values.max(axis=0)
    return (low, high - low) if kind == "minmax" else (np.where(high > low, 0, low), 1.0 * (high > low))


def target_scale(y: Array, kind: str = "standard", power: float = 1.0) -> TargetScale:
    center, spread = scale_of(warp(y, power), kind)
    return TargetScale(float(center), float(spread), power)


def likely_power(y: Array) -> float:
    """A square root for a target with a long upper tail, such as a price, whose errors grow with it; else 1."""
    skewed = 0 <= y.min() < y.max() and (((y - y.mean()) / y.std()) ** 3).mean() > SKEWED
    return 0.5 if skewed else 1.0
