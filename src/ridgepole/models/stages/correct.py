"""A last step of boosting: what a smooth model leaves of each level, word and pair, from the latest rows most of all.

A network or a kernel sees a large category only through its encodings, which are noisy in training, so it trusts them
too little. This step comes after the held-out predictions, which therefore owe nothing to it.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Layout
from ridgepole.models.additive.backfitting import ALL, Design
from ridgepole.models.additive.terms import Terms, find_pairs, is_sparse
from ridgepole.models.base import Job, Predictor
from ridgepole.models.blend.fit import Blend
from ridgepole.models.least_squares.predictor import Equation

LIMIT = 3.0  # times the median residual, to which each is held when the median is predicted
FORGETTING = 3.0  # the earliest row counts for e⁻³ of the latest
# The model has fitted these very rows, which hides part of each effect. So less evidence will do.
RELAXED, SIGNIFICANT = 0.15, 2.0


@dataclass(frozen=True)
class Corrected(Predictor):
    inner: Predictor
    terms: Terms
    effects: Annotated[Array, "float32 terms"]

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        rows, terms = self.terms.entries(batch)
        return self.inner.predict(batch, threads) + np.bincount(rows, self.effects[terms], len(batch))

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return len(self.effects) == self.terms.starts()[-1] and self.inner.fits(numbers, levels)


def corrected(predictor: Predictor, batch: Batch, layout: Layout, years: Array | None, job: Job) -> Predictor:
    if not (is_sparse(layout) or job.pairs) or job.seconds_left() <= 0:
        return predictor
    if isinstance(predictor, Blend) and all(isinstance(member, Equation) for member in predictor.members):
        return predictor  # which has fitted every level already
    residual = batch.y - predictor.predict(batch, job.workers.threads)
    if not (size := LIMIT * np.median(abs(residual))) > 0:
        return predictor
    residual = np.clip(residual / size, -1, 1) if layout.median else residual / size
    pairs = {pair.categories: pair for pair in (*find_pairs(batch, layout, residual, 2, SIGNIFICANT), *job.pairs)}
    terms, weight = Terms.of(layout, tuple(pairs.values())), batch.relative_weight()
    if years is not None:
        weight = weight * np.exp(FORGETTING * (years / years.max() - 1))
    design = Design.of(batch.numbers[:, :0], *terms.entries(batch), terms.starts(), batch.fold)
    effects = design.fit(residual, weight / weight.mean(), relaxed=RELAXED).effects[:, ALL]
    return Corrected(predictor, terms, (size * effects).astype(np.float32))
