"""`auto`: several models, blended by their errors on rows that they did not train on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import count
from typing import Annotated, Any, ClassVar

import numpy as np

from ridgepole.arrays import Array, alike
from ridgepole.features.batch import Batch, Rows
from ridgepole.models.base import Fit, Job, Predictor, Transforming, in_slices
from ridgepole.models.blend.members import Member, candidates, longer, members_of
from ridgepole.models.blend.side_by_side import FitModel, Fitted, fit_member, side_by_side
from ridgepole.models.blend.weights import weights_by_family
from ridgepole.models.details import BlendDetails, MemberResult
from ridgepole.settings import Assisted, Auto, Ridge

LEEWAY = 0.1  # of the targets' range, by which a member may pass it: a slope at the edge needs some room
NEARLY_STRAIGHT = 0.2  # of the target's variance; a line that leaves less may well be the truth
FEWEST_TO_TELL = 50  # held-out rows; with fewer, a mix beats a true line too often by luck
CANDIDATES_TIME = 0.9  # of what is left; a large blend needs the rest to predict its training rows
MOST_ROUNDS = 8  # of longer members, which may have doubled as often
FEWEST_SHARED = 0.5  # of the blend's held-out rows, which a candidate that was cut short must still predict


@dataclass(frozen=True)
class ChosenBlend(Assisted):
    name: ClassVar[str] = Auto.name
    members: tuple[Member, ...]


@dataclass(frozen=True)
class Blend(Predictor):
    members: tuple[Predictor, ...]
    weights: Annotated[Array, "float64 members"]
    limits: tuple[float, float] | None = None  # of each member's prediction, so that a wild one does little harm

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(self._predict, batch, threads)

    def _predict(self, batch: Batch) -> Array:
        total: Any = 0.0
        shapes: dict[int, Array] = {}
        for member, weight, first in zip(self.members, self.weights.tolist(), self._sharing, strict=True):
            if isinstance(member, Transforming):
                if first not in shapes:
                    shapes[first] = member.input_transform(batch)
                predicted = member.from_inputs(batch, shapes[first])
            else:
                predicted = member.predict(batch)
            total = total + weight * _within(predicted, self.limits)
        return total

    @cached_property
    def _sharing(self) -> list[int]:
        """For each member, the first whose inputs are the same. A model file holds each one's copy."""
        own = [member.input_transform if isinstance(member, Transforming) else None for member in self.members]
        return [next(at for at, other in enumerate(own) if alike(other, transform)) for transform in own]

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        return bool(self.members) and all(member.fits(numbers, levels) for member in self.members)


def _within(values: Array, limits: tuple[float, float] | None) -> Array:
    return values if limits is None else np.minimum(np.maximum(values, limits[0]), limits[1])


def fit_blend(model: Any, rows: Rows, job: Job, fit_model: FitModel) -> Fit:
    """`model` is an Auto, or the ChosenBlend that one gave, whose members are all fitted however short time is."""
    batch = rows.sample(rows.count)
    low, high = batch.target_range()
    limits = low - LEEWAY * (high - low), high + LEEWAY * (high - low)
    if isinstance(model, ChosenBlend):
        return _fit_again(model.members, rows, job, fit_model, limits)
    line, *curved = members_of(model, rows.layout)
    pool = [fit_member(line, rows, job, fit_model)]

    def add(members: Sequence[Member], job: Job, stage: str) -> None:
        """In their own order, whichever finishes first."""
        before, added = pool[:], {}
        for fitted in side_by_side(members, rows, job, fit_model, stage):
            if len(before) == 1 or _shared_rows([*before, fitted]) >= FEWEST_SHARED * _shared_rows(before):
                added[fitted.member] = fitted
                pool[:] = before + [added[member] for member in members if member in added]
                if job.keep:
                    job.keep(_chosen(pool, limits))

    if job.keep:
        job.keep(_chosen(pool, limits))
    if job.seconds_left() <= 0 or pool[0].fit.held_out is None or low == high:
        return _chosen(pool, limits)
    job = _with_inputs(job, rows)
    add(curved, job, "Fitting members")
    if model.effort == "high" and len(pool) > len(curved):
        usual, job = len(pool), _with_clusters(job.share(CANDIDATES_TIME), pool)
        more = list(candidates([(fitted.member, fitted.seconds) for fitted in pool]))
        add(more, job, "Fitting more members")
        seeds = count(1 + len(more))
        for number in range(1, 1 + MOST_ROUNDS) if job.deadline < math.inf else ():
            # Time is left, so the members that count are tried for longer, the weightiest first.
            weights = _weights(pool, limits)
            best = [pool[m] for m in np.argsort(-weights, kind="stable") if m and weights[m]]
            if not any(fitted.seconds < job.seconds_left() for fitted in best):
                break
            pool[usual:] = [fitted for fitted, weight in zip(pool[usual:], weights[usual:], strict=True) if weight]
            add([longer(own.member, own.seconds, next(seeds)) for own in best], job, f"Fitting longer, round {number}")
    return _chosen(pool, limits)


def _with_inputs(job: Job, rows: Rows) -> Job:
    from ridgepole.models.inputs.transform import TrainingInputs  # which loads Numba

    return replace(job, inputs=TrainingInputs.learn(rows.sample(rows.count), rows.layout, job))


def _with_clusters(job: Job, pool: list[Fitted]) -> Job:
    return replace(job, clusters=next((own.fit.clusters for own in pool if own.fit.clusters is not None), None))


def _fit_again(
    members: tuple[Member, ...], rows: Rows, job: Job, fit_model: FitModel, limits: tuple[float, float]
) -> Fit:
    job = job if all(isinstance(member.model, Ridge) for member in members) else _with_inputs(job, rows)
    pool = list[Fitted]()
    for member in members:
        own = replace(member, time_share=1 / (len(members) - len(pool)))
        pool.append(fit_member(own, rows, _with_clusters(job, pool), fit_model))
    return _blend(pool, np.array([member.weight for member in members]), limits)


def _chosen(pool: list[Fitted], limits: tuple[float, float]) -> Fit:
    return _blend(pool, _weights(pool, limits), limits)


def _weights(pool: list[Fitted], limits: tuple[float, float]) -> Array:
    validation, errors = _errors(pool, limits)
    y = np.zeros(0) if validation is None else validation.y
    straight = len(y) < FEWEST_TO_TELL or np.mean(errors[0] ** 2) < NEARLY_STRAIGHT * y.var()
    excess, families = np.array([own.fit.excess for own in pool]), [own.member.model.name for own in pool]
    return weights_by_family(errors, excess, families, bool(straight))


def _blend(pool: list[Fitted], weights: Array, limits: tuple[float, float]) -> Fit:
    results = tuple(
        MemberResult(member.name, weight, float(np.sqrt(np.mean(own**2))) if len(own) else None, fit.details.rows)
        for (member, fit, _), weight, own in zip(pool, weights.tolist(), _errors(pool, limits)[1], strict=True)
    )
    pool, weights = [fitted for fitted, weight in zip(pool, weights, strict=True) if weight], weights[weights > 0]
    chosen = [
        replace(own.member, model=own.fit.chosen, weight=w) for own, w in zip(pool, weights.tolist(), strict=True)
    ]
    fits = [fitted.fit for fitted in pool]
    held, centres = max(fit.details.rows_held for fit in fits), max(fit.details.centres for fit in fits)
    details = BlendDetails(results, rows=max(result.rows for result in results), rows_held=held, centres=centres)
    only_line = all(isinstance(member.model, Ridge) for member in chosen)
    blend = Blend(tuple(fit.predictor for fit in fits), weights, None if only_line else limits)
    validation, held_out = _on_the_same_rows(pool)  # a member that was dropped no longer limits them
    return Fit(blend, details, ChosenBlend(tuple(chosen)), validation, weights @ _within(held_out, blend.limits))


def _errors(pool: list[Fitted], limits: tuple[float, float]) -> tuple[Batch | None, Array]:
    """The rows that every member held out, and (members, rows) weighted errors."""
    validation, held_out = _on_the_same_rows(pool)
    if validation is None:
        return None, held_out
    return validation, (_within(held_out, limits) - validation.y) * np.sqrt(validation.relative_weight())


def _shared_rows(pool: list[Fitted]) -> int:
    return _on_the_same_rows(pool)[1].shape[1]


def _on_the_same_rows(pool: list[Fitted]) -> tuple[Batch | None, Array]:
    """The rows that every member held out, and (members, rows) held-out predictions."""
    known = [(batch, values) for batch, values in (own.fit.validated() for own in pool) if batch is not None]
    shared = reduce(np.intersect1d, [batch.position for batch, _ in known]) if len(known) == len(pool) else ()
    if not len(shared):
        return None, np.zeros((len(pool), 0))
    return known[0][0].at(np.array(shared)), np.array([values[b.position.searchsorted(shared)] for b, values in known])
