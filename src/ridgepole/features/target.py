"""The target on the scale that it is learned on, and the way back."""

from dataclasses import dataclass, replace

import numpy as np

from ridgepole.arrays import Array, scale_of

# Beyond this skewness, errors usually grow with the target, and a square root evens them out.
ROOT_SKEWNESS = 0.8
GAIN_ROWS = 50_000  # whose predictions are made to add up to their targets
LARGEST_LOG = 600  # leaves room under float64's limit for a gain and a range


@dataclass(frozen=True)
class TargetTransform:
    """(y^power − center) / spread, where power 0 is the logarithm.

    A pipeline has one, which sets the scale that errors are measured on. A model may learn through
    another on top of it, and asks the pipeline's which ones make sense there.
    """

    power: float = 1.0
    center: float = 0.0
    spread: float = 1.0  # 0 for a constant target
    gain: float = 1.0  # a factor on the way back, which makes up for what undoing a power loses

    def forward(self, y: Array) -> Array:
        """From the target's units to the scale that is learned."""
        if self.power == 0:
            y = np.log(np.maximum(y, 1e-300))
        elif self.power != 1:
            y = np.maximum(y, 0) ** self.power
        return (y - self.center) / (self.spread or 1.0) if self._shifts else y

    def back(self, learned: Array) -> Array:
        """From the scale that is learned to the target's units."""
        y = learned.astype(np.float64, copy=False)
        if self._shifts:
            y = self.center + self.spread * y
        if self.power == 1:
            return y
        if self.power == 0:
            return self.gain * np.exp(np.minimum(y, LARGEST_LOG))
        return self.gain * np.maximum(y, 0) ** (1 / self.power)

    @property
    def _shifts(self) -> bool:
        return self.center != 0 or self.spread != 1

    def scaled(self, y: Array, kind: str = "standard") -> "TargetTransform":
        """This power, followed by standard, min-max or no scaling of these targets."""
        center, spread = scale_of(TargetTransform(self.power).forward(y), kind)
        return TargetTransform(self.power, float(center), float(spread))

    def unbiased(self, learned: Array, y: Array, weight: Array | None = None) -> "TargetTransform":
        """This transform, with the gain that makes some predictions add up to their targets `y`.

        The predictions are on the `learned` scale, and may have gaps.
        """
        known = np.isfinite(learned)
        if self.power == 1 or not known.any():
            return self
        y = y[known]
        weight = np.ones(len(y)) if weight is None else weight[known]
        limits = self.forward(np.array([y.min(), y.max()]))  # so that no outlier sets the gain
        total = weight @ replace(self, gain=1.0).back(np.clip(learned[known], *limits))
        return replace(self, gain=float(weight @ y / total)) if total > 0 else self

    def unbiased_on_all(
        self, fitted: Array, y: Array, weight: Array, held_out: Array
    ) -> "TargetTransform":
        """The same for new rows' predictions, when only some training rows were held out.

        A few rows of a long tail are a poor guide to its total. So the total is that of the
        `fitted` values of all the rows. The `held_out` predictions, NaN for the other rows, only
        say how much a fit flatters its own rows.
        """
        known = np.isfinite(held_out)
        on_all = self.unbiased(fitted, y, weight).gain
        on_some = self.unbiased(fitted[known], y[known], weight[known]).gain
        return replace(self, gain=self.unbiased(held_out, y, weight).gain * on_all / on_some)

    def typical(self, held_out: Array, y: Array, weight: Array) -> "TargetTransform":
        """This transform, with the gain that leaves as many predictions above `y` as below."""
        ratios = y / replace(self, gain=1.0).back(held_out)
        median = np.quantile(ratios, 0.5, weights=weight, method="inverted_cdf")
        return replace(self, gain=float(median))

    def candidates(self, y: Array) -> "list[TargetTransform]":
        """What a model may learn through on top of this, given its targets. The likeliest is first.

        No power makes sense on a logarithm, whose zero moves with the target's units.
        """
        powers = [1.0]
        if self.power == 1 and 0 <= y.min() < y.max():
            skewness = (((y - y.mean()) / y.std()) ** 3).mean()
            powers = [0.5, 1.0] if skewness > ROOT_SKEWNESS else [1.0, 0.5]
            if y.min() > 0:
                powers.append(0.0)
        return [TargetTransform(power).scaled(y) for power in powers]

    def additive(self, y: Array) -> "TargetTransform":
        """The further transform under which effects add: a positive target moves by shares."""
        return LOGARITHM if self.power == 1 and y.min() > 0 else IDENTITY


IDENTITY = TargetTransform()
LOGARITHM = TargetTransform(0.0)
