"""The last correction: one step of boosting on what the model leaves of each level and word.

A network or a kernel sees a large category only through its encodings, which are noisy in training,
so it trusts them too little. An additive model of its residuals makes up for that, and weighs the
latest rows most. It comes after the held-out predictions, which therefore owe nothing to it.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, InMemoryRows
from ridgepole.models.additive.backfitting import ALL, Design
from ridgepole.models.additive.terms import Terms, is_sparse
from ridgepole.models.base import Fit, Job, Predictor
from ridgepole.models.blend.predictor import Blend
from ridgepole.models.stages.driver import Stage
from ridgepole.models.stages.time_axis import TimeAxis

LIMIT = 3.0  # times the median residual, to which each is held when the median is predicted
FORGETTING = 3.0  # the earliest row counts for e⁻³ of the latest
# The model has fitted these very rows, which hides part of each effect. So penalties are relaxed.
RELAXED = 0.15


@dataclass(frozen=True)
class Corrected(Predictor):
    inner: Predictor
    terms: Terms
    effects: Annotated[Array, "float32 terms"]

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        rows, terms = self.terms.entries(batch)
        correction = np.bincount(rows, self.effects[terms], len(batch))
        return self.inner.predict(batch, threads) + correction

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return len(self.effects) == self.terms.starts()[-1] and self.inner.fits(numbers, levels)


@dataclass(frozen=True)
class CorrectStage(Stage[InMemoryRows]):
    """It changes nothing before the fit, and does its learning after it."""

    rows: InMemoryRows

    @classmethod
    def learn(cls, rows: InMemoryRows, job: Job) -> Self | None:
        return cls(rows) if is_sparse(rows.layout) else None

    def finish(self, fit: Fit, job: Job) -> Fit:
        model = fit.predictor
        if job.seconds_left() <= 0:
            return fit
        if isinstance(model, Blend) and model.is_a_line:  # which has fitted every level already
            return fit
        batch = self.rows.batch
        residuals = batch.y - model.predict(batch, job.workers.threads)
        scale = LIMIT * np.median(abs(residuals))
        if not scale > 0:
            return fit
        residuals = residuals / scale
        if self.rows.options.median:
            residuals = np.clip(residuals, -1, 1)

        terms = Terms.of(batch, self.rows.layout)
        no_numbers = batch.numbers[:, :0]
        design = Design.of(no_numbers, *terms.entries(batch), terms.starts(), batch.fold)
        effects = design.fit(residuals, self._weight(), relaxed=RELAXED).effects[:, ALL]
        return replace(fit, predictor=Corrected(model, terms, (scale * effects).astype(np.float32)))

    def _weight(self) -> Array:
        batch = self.rows.batch
        weight = batch.relative_weight()
        axis = TimeAxis.of(batch, self.rows.layout)
        if axis is not None:
            years = axis(batch)
            weight = weight * np.exp(FORGETTING * (years / years.max() - 1))
        return weight / weight.mean()
