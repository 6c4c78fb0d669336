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
STRETCH_ROWS, MOST_STRETCHES = 300, 8  # a median of fewer rows adds more noise than it takes away


@dataclass(frozen=True)
class Recentred(Predictor):
    """Moved by the median held-out error of predictions like its own."""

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
    """A member that minimises `squares` is fitted again with Huber's weights, so that far-off targets count little."""
    batch, fits = rows.sample(rows.count), FITS if squares else 1
    found = fit(rows, job.share(1 / fits))
    for left in range(fits - 1, 0, -1):
        if job.seconds_left() <= 0:
            break
        predicted, (held, held_out) = (
            found.predictor.predict(batch, job.workers.threads),
            found.validated(),
        )
        if held is not None and rows.validation is None:  # a fit hides the errors of its own rows
            predicted[batch.position.searchsorted(held.position)] = held_out
        weighted = replace(
            batch, weight=batch.relative_weight() * huber_weights(batch.y - predicted)
        )
        found = fit(
            InMemoryRows(weighted, rows.layout, rows.options, rows.validation), job.share(1 / left)
        )
    held, held_out = found.validated()
    if held is None:
        return found
    held = (batch if rows.validation is None else rows.validation).at(held.position)
    errors, weight = held.y - held_out, held.relative_weight()
    stretches = np.array_split(
        held_out.argsort(), int(np.clip(len(held) // STRETCH_ROWS, 1, MOST_STRETCHES))
    )
    shifts = [
        np.quantile(errors[own], 0.5, weights=weight[own], method="inverted_cdf")
        for own in stretches
    ]
    predictor = Recentred(
        found.predictor, np.array([np.median(held_out[own]) for own in stretches]), np.array(shifts)
    )
    return replace(found, predictor=predictor, validation=held, held_out=predictor.moved(held_out))
