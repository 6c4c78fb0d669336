"""The target on the scale that it is learned on, and the way back."""

from dataclasses import dataclass, replace

import numpy as np

from ridgepole.arrays import Array, scale_of

SKEWED = 0.8  # beyond this skewness, errors usually grow with the target and a square root evens them out
GAIN_ROWS = 50_000  # whose predictions are made to add up to their targets
LARGEST_LOG = 600  # leaves room under float64's limit for a gain and a range


@dataclass(frozen=True)
class TargetTransform:
    """(y^power − center) / spread, where power 0 is the logarithm. `spread` is 0 for a constant target.

    A pipeline has one, which sets the scale that errors are measured on. A model may learn through another on top
    of it, and asks the pipeline's which ones make sense there: no power does on a
    logarithm, whose zero moves with the units.
    """

    power: float = 1.0
    center: float = 0.0
    spread: float = 1.0
    gain: float = 1.0  # makes up for the mean that undoing a power loses

    def forward(self, y: Array) -> Array:
        if self.power != 1:
            y = np.log(np.maximum(y, 1e-300)) if self.power == 0 else np.maximum(y, 0) ** self.power
        return (y - self.center) / (self.spread or 1.0) if self._shifts else y

    def back(self, learned: Array) -> Array:
        y = learned.astype(np.float64, copy=False)
        y = self.center + self.spread * y if self._shifts else y
        if self.power == 1:
            return y
        return self.gain * (
            np.exp(np.minimum(y, LARGEST_LOG)) if self.power == 0 else np.maximum(y, 0) ** (1 / self.power)
        )

    @property
    def _shifts(self) -> bool:
        return self.center != 0 or self.spread != 1

    def scaled(self, y: Array, kind: str = "standard") -> "TargetTransform":
        """This power, followed by standard, min-max or no scaling of these targets."""
        center, spread = scale_of(TargetTransform(self.power).forward(y), kind)
        return TargetTransform(self.power, float(center), float(spread))

    def unbiased(self, held_out: Array, y: Array, weight: Array | None = None) -> "TargetTransform":
        """With the gain that makes held-out predictions, which may have gaps, add up to their targets `y`."""
        known = np.isfinite(held_out)
        held_out, y, weight = held_out[known], y[known], np.ones(known.sum()) if weight is None else weight[known]
        if self.power == 1 or not len(y):
            return self
        limits = self.forward(np.array([y.min(), y.max()]))  # so that one wild prediction cannot set the gain
        predicted = weight @ replace(self, gain=1.0).back(np.clip(held_out, *limits))
        return replace(self, gain=float(weight @ y / predicted)) if predicted > 0 else self

    def unbiased_on_all(self, fitted: Array, y: Array, weight: Array, held_out: Array) -> "TargetTransform":
        """With the gain that makes new rows' predictions add up, when only some rows were held out.

        A few rows of a long tail are a poor guide to its total. So the total is that of the `fitted` values
        of all the rows. The `held_out` ones, NaN elsewhere, only say how much a fit flatters its own rows.
        """
        known = np.isfinite(held_out)
        on_all = self.unbiased(fitted, y, weight).gain
        on_some = self.unbiased(fitted[known], y[known], weight[known]).gain
        return replace(self, gain=self.unbiased(held_out, y, weight).gain * on_all / on_some)

    def typical(self, held_out: Array, y: Array, weight: Array) -> "TargetTransform":
        """With the gain that leaves as many held-out predictions above their targets `y` as below."""
        ratios = y / replace(self, gain=1.0).back(held_out)
        return replace(self, gain=float(np.quantile(ratios, 0.5, weights=weight, method="inverted_cdf")))

    def candidates(self, y: Array) -> "list[TargetTransform]":
        """What a model may learn through on top of this, given its targets `y`. The likeliest is first."""
        powers = [1.0]
        if self.power == 1 and 0 <= y.min() < y.max():
            skewed = (((y - y.mean()) / y.std()) ** 3).mean() > SKEWED
            powers = [0.5, 1.0] if skewed else [1.0, 0.5]
            if y.min() > 0:
                powers.append(0.0)
        return [TargetTransform(power).scaled(y) for power in powers]

    def additive(self, y: Array) -> "TargetTransform":
        """What makes a trend or an effect an amount to add, on top of this: a positive target moves by shares."""
        return LOGARITHM if self.power == 1 and y.min() > 0 else IDENTITY


IDENTITY, LOGARITHM = TargetTransform(), TargetTransform(0.0)
