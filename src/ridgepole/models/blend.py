"""`auto`: several models, blended by their errors on rows that they did not train on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import Annotated, Any, ClassVar

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.matrix import Batch, InMemoryRows, Layout, Rows
from ridgepole.models.base import VALIDATION_ROWS, Fit, Job, Predictor, kernel_limit
from ridgepole.models.details import BlendDetails, MemberResult
from ridgepole.settings import Assisted, Auto, Deep, Kernel, Model, Ridge

KERNEL_ROWS = 60_000  # beyond this, more rows cost the kernel more than they add to the blend
LEAST_WEIGHT = 0.05  # a member with less is not worth its time in every prediction
FEWEST_ROWS = 3  # to compare members on
WINSORISED, FEWEST_TO_WINSORISE = 2, 30  # rows
NOISY = 0.06  # of the target's variance, left unexplained by a curved member
PULL = 0.5  # standard errors of the difference between two members; from 0.25 to 1 the error hardly changes
MOST_EXCESS = 0.3  # of a member's squared error; networks that disagree by more have not settled
# The blend replaces the line if it is better by this many standard errors and by more than a trifle, or else by far.
SIGNIFICANT, TRIFLE, BY_FAR = 2.3, 0.997, 0.4


@dataclass(frozen=True)
class Member:
    model: Model
    most_rows: int | None = None
    time_share: float = 1.0  # of what is left when its turn comes
    weight: float = 0.0  # once chosen


def members_of(model: Auto, layout: Layout) -> tuple[Member, ...]:
    """In the order of fitting. The first is the baseline: the others are used only if they clearly beat it."""
    return (
        Member(Ridge()),
        Member(Kernel(model.keep_rows), min(KERNEL_ROWS, kernel_limit(layout)), time_share=0.4),
        Member(Deep()),
    )


@dataclass(frozen=True)
class ChosenBlend(Assisted):
    name: ClassVar[str] = Auto.name
    members: tuple[Member, ...]


@dataclass(frozen=True)
class Blend(Predictor):
    members: tuple[Predictor, ...]
    weights: Annotated[Array, "float64 members"]

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        total: Any = 0.0
        for member, weight in zip(self.members, self.weights.tolist(), strict=True):
            total = total + weight * member.predict(batch, threads)
        return total

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return bool(self.members) and all(member.fits(numbers, levels) for member in self.members)


def fit_blend(model: Any, rows: Rows, job: Job, fit_model: Callable[[Model, Rows, Job], Fit]) -> Fit:
    """`model` is an Auto, or the ChosenBlend that one gave, whose members are all fitted however short time is."""
    choosing = isinstance(model, Auto)
    members = members_of(model, rows.layout) if choosing else model.members
    own_job, fits = replace(job, keep=None), list[Fit]()
    varies = choosing and np.ptp(rows.sample(VALIDATION_ROWS).y) > 0
    for member in members:
        if choosing and fits:
            if job.keep:
                job.keep(_blend(members, fits, choosing))
            if job.seconds_left() <= 0 or fits[0].held_out is None or not varies:
                break
        own_rows = rows
        if member.most_rows:
            own_rows = InMemoryRows(rows.sample(member.most_rows), rows.layout, rows.validation)
        fit = fit_model(member.model, own_rows, own_job.share(member.time_share))
        validation, held_out = fit.validated()
        if validation is not None and not isinstance(member.model, Ridge):
            own_job = replace(own_job, noisy=bool(np.mean((held_out - validation.y) ** 2) > NOISY * validation.y.var()))
        fits.append(fit)
    return _blend(members, fits, choosing)


def _blend(members: tuple[Member, ...], fits: list[Fit], choosing: bool) -> Fit:
    """Of the first members, which have been fitted."""
    members = members[: len(fits)]
    validation, held_out = _on_the_same_rows(fits)
    errors = held_out if validation is None else (held_out - validation.y) * np.sqrt(validation.relative_weight())
    weights = np.array([member.weight for member in members])
    if choosing:
        weights = choose_weights(_winsorised(errors), np.array([fit.excess for fit in fits]))
    used = np.flatnonzero(weights).tolist()
    results = tuple(
        MemberResult(member.model.name, weight, float(np.sqrt(np.mean(own**2))) if len(own) else None, fit.details.rows)
        for member, weight, own, fit in zip(members, weights.tolist(), errors, fits, strict=True)
    )
    chosen = ChosenBlend(tuple(replace(members[m], model=fits[m].chosen, weight=float(weights[m])) for m in used))
    most, fits, weights = max(result.rows for result in results), [fits[m] for m in used], weights[used]
    held, centres = max(fit.details.rows_held for fit in fits), sum(fit.details.centres for fit in fits)
    details = BlendDetails(results, rows=most, rows_held=held, centres=centres)
    validation, held_out = _on_the_same_rows(fits)  # a member that was dropped no longer limits them
    return Fit(Blend(tuple(fit.predictor for fit in fits), weights), details, chosen, validation, weights @ held_out)


def _on_the_same_rows(fits: list[Fit]) -> tuple[Batch | None, Array]:
    """The rows that every fit held out, and (fits, rows) held-out predictions."""
    known = [(batch, values) for batch, values in map(Fit.validated, fits) if batch is not None]
    shared = reduce(np.intersect1d, [batch.position for batch, _ in known]) if len(known) == len(fits) else ()
    if not len(shared):
        return None, np.zeros((len(fits), 0))
    return known[0][0].at(np.array(shared)), np.array([values[b.position.searchsorted(shared)] for b, values in known])


def _winsorised(errors: Array) -> Array:
    """The worst rows are scaled down to the next, so that no weight hangs on one."""
    if errors.shape[1] < FEWEST_TO_WINSORISE:
        return errors
    sizes = abs(errors).max(axis=0)
    most = np.partition(sizes, -1 - WINSORISED)[-1 - WINSORISED]
    return errors * np.divide(most, sizes, out=np.ones(len(sizes)), where=sizes > most) if most else errors


def choose_weights(errors: Array, excess: Array) -> Array:
    """The mix of (members, rows) errors that has the least mean square, less each member's known `excess`.

    By as much as the errors leave in doubt, the baseline is pulled toward nothing and the rest toward equal weights.
    """
    count, rows = errors.shape
    alone = np.eye(count)
    if count == 1 or rows < FEWEST_ROWS or not errors[0].any():
        return alone[0]
    products = errors @ errors.T / rows
    excess = np.minimum(excess, MOST_EXCESS * products.diagonal())
    products -= np.diag(excess)
    typical = errors[1:].mean(axis=0)
    pulls = [(2 * alone[0], 2 * (errors[0] - typical))]
    pulls += [(alone[i] - alone[j], (errors[i] - errors[j]) / (count - 2)) for i, j in combinations(range(1, count), 2)]
    for direction, apart in pulls:
        products += PULL * np.outer(direction, direction) * (apart * typical).std() / np.sqrt(rows)
    used = list(range(count))
    while True:  # drop the least wanted member until each that is left earns its place
        weights = np.linalg.pinv(products[np.ix_(used, used)]).sum(axis=1) if len(used) > 1 else np.ones(1)
        if weights.sum() > 0 and weights.min() >= LEAST_WEIGHT * weights.sum():
            break
        used.pop(int(weights.argmin()))
    weights = weights / weights.sum() @ alone[used]
    blend = weights @ errors
    blend *= np.sqrt(max(1 - weights**2 @ excess / (np.mean(blend**2) or 1), 0))
    return weights if _clearly_better(blend, errors[0]) else alone[0]  # only a line is safe beyond its range


def _clearly_better(blend: Array, line: Array) -> bool:
    """In squared errors or in absolute ones, which a few wild rows cannot swamp."""
    gains = (line**2 - blend**2, abs(line) - abs(blend))
    significant = any(gain.mean() > SIGNIFICANT * gain.std() / np.sqrt(len(gain)) for gain in gains)
    return bool(np.mean(blend**2) / np.mean(line**2) < (TRIFLE if significant else BY_FAR))
