"""Making a member predict the median, when errors are amounts and not ratios."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, InMemoryRows, Rows
from ridgepole.models.base import Fit, Job, Predictor
from ridgepole.models.robust import huber_weights

FITS = 3  # of a least-squares member; the first may be far off if some targets are
STRETCH_ROWS = 300  # a median of fewer rows adds more noise than it takes away
MOST_STRETCHES = 8


@dataclass(frozen=True)
class Recentred(Predictor):
    """A model whose predictions are moved by the median held-out error of others like them."""

    inner: Predictor
    knots: Annotated[Array, "float64 knots"]
    shifts: Annotated[Array, "float64 knots"]

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return self.moved(self.inner.predict(batch, threads))

    def moved(self, values: Array) -> Array:
        return values + np.interp(values, self.knots, self.shifts)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return len(self.knots) > 0 and self.inner.fits(numbers, levels)


def for_the_median(fit: Callable[[Rows, Job], Fit], rows: Rows, job: Job, squares: bool) -> Fit:
    """Fits a member, and recentres it.

    One that minimises `squares` is fitted again with Huber's weights, which damp outliers.
    """
    given = InMemoryRows.sampled(rows, rows.count)
    fits = FITS if squares else 1
    found = fit(given, job.share(1 / fits))
    for fits_left in range(fits - 1, 0, -1):
        if job.seconds_left() <= 0:
            break
        found = fit(_reweighted(given, found, job), job.share(1 / fits_left))
    return _recentred(found, given)


def _reweighted(rows: InMemoryRows, fit: Fit, job: Job) -> InMemoryRows:
    """The rows, with Huber's weights for this fit's residuals."""
    batch = rows.batch
    predicted = fit.predictor.predict(batch, job.workers.threads)
    held, held_out = fit.validated()
    if held is not None and rows.validation is None:  # a fit hides the errors of its own rows
        predicted[batch.position.searchsorted(held.position)] = held_out
    weight = batch.relative_weight() * huber_weights(batch.y - predicted)
    return replace(rows, batch=replace(batch, weight=weight))


def _recentred(fit: Fit, rows: InMemoryRows) -> Fit:
    held, held_out = fit.validated()
    if held is None:
        return fit
    given = rows.batch if rows.validation is None else rows.validation
    held = given.at(held.position)  # with their own weights, and not Huber's
    errors = held.y - held_out
    weight = held.relative_weight()

    count = int(np.clip(len(held) // STRETCH_ROWS, 1, MOST_STRETCHES))
    knots = []
    shifts = []
    for own in np.array_split(held_out.argsort(), count):
        knots.append(np.median(held_out[own]))
        shifts.append(np.quantile(errors[own], 0.5, weights=weight[own], method="inverted_cdf"))
    predictor = Recentred(fit.predictor, np.array(knots), np.array(shifts))
    return replace(fit, predictor=predictor, validation=held, held_out=predictor.moved(held_out))
