"""Fitting a blend: a line first, then the kernel and the networks, then any that effort adds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ridgepole.features.batch import Rows
from ridgepole.models.base import Fit, Job
from ridgepole.models.blend.members import (
    FitOne,
    FittedMember,
    Member,
    Shared,
    candidates,
    fit_member,
    longer,
    members_of,
)
from ridgepole.models.blend.pool import ChosenBlend, Pool
from ridgepole.models.blend.side_by_side import side_by_side
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.settings import Assisted, Auto, Ridge

LEEWAY = 0.1  # of the targets' range, by which a member may pass it: a slope at the edge needs room
CANDIDATES_TIME = 0.9  # of what is left; a large blend needs the rest to predict its training rows
MOST_ROUNDS = 8  # of longer members, which may have doubled as often
FEWEST_SHARED = 0.5  # of the blend's held-out rows, which a member that was cut short must predict


def fit_blend(model: Assisted, rows: Rows, job: Job, fit_one: FitOne) -> Fit:
    """`model` is an Auto, or the ChosenBlend that one gave. `fit_one` fits a single member."""
    low, high = rows.sample(rows.count).target_range()
    leeway = LEEWAY * (high - low)
    pool = Pool((), (low - leeway, high + leeway))
    fitter = _MemberFitter(rows, fit_one)
    if isinstance(model, ChosenBlend):
        return _fit_again(model.members, pool, fitter, job)

    assert isinstance(model, Auto)
    line, *curved = members_of(model, rows.layout)
    pool = pool.plus(fitter(line, job))
    if job.keep:
        job.keep(pool.blended())
    if job.seconds_left() <= 0 or pool.members[0].fit.held_out is None or low == high:
        return pool.blended()

    fitter = fitter.with_inputs()
    pool = _grown(pool, curved, fitter, job, "Fitting members")
    if model.effort == "high" and len(pool.members) > len(curved):
        pool = _with_high_effort(pool, fitter.with_clusters_of(pool), job.share(CANDIDATES_TIME))
    return pool.blended()


@dataclass(frozen=True)
class _MemberFitter:
    """Fits members on the same rows, with what they have in common."""

    rows: Rows
    fit_one: FitOne
    shared: Shared = Shared()  # noqa: RUF009 (it is frozen)

    def __call__(self, member: Member, job: Job) -> FittedMember:
        return fit_member(member, self.rows, job, self.shared, self.fit_one)

    def with_inputs(self) -> "_MemberFitter":
        inputs = TrainingInputs.learn(self.rows.sample(self.rows.count), self.rows.layout)
        return replace(self, shared=replace(self.shared, inputs=inputs))

    def with_clusters_of(self, pool: Pool) -> "_MemberFitter":
        return replace(self, shared=replace(self.shared, clusters=pool.clusters))


def _grown(
    pool: Pool, members: Sequence[Member], fitter: _MemberFitter, job: Job, stage: str
) -> Pool:
    """The pool with these members too, in their own order whichever finishes first."""
    added: dict[Member, FittedMember] = {}
    grown = pool
    for fitted in side_by_side(members, fitter, job, stage):
        costs_rows = pool.plus(fitted).shared_rows < FEWEST_SHARED * pool.shared_rows
        if costs_rows and len(pool.members) > 1:
            continue
        added[fitted.member] = fitted
        grown = pool.plus(*(added[member] for member in members if member in added))
        if job.keep:
            job.keep(grown.blended())
    return grown


def _with_high_effort(pool: Pool, fitter: _MemberFitter, job: Job) -> Pool:
    """Adds the candidates. While a time limit lasts, the best are then fitted for longer."""
    usual = len(pool.members)
    more = list(candidates(pool.members))
    pool = _grown(pool, more, fitter, job, "Fitting more members")
    if job.deadline == math.inf:
        return pool

    seeds = count(1 + len(more))
    for number in range(1, 1 + MOST_ROUNDS):
        weights = pool.best_weights()
        heaviest_first = np.argsort(-weights, kind="stable")
        best = [pool.members[at] for at in heaviest_first if at > 0 and weights[at] > 0]
        if not any(fitted.seconds < job.seconds_left() for fitted in best):
            break
        pool = pool.only((weights > 0) | (np.arange(len(weights)) < usual))
        again = [longer(fitted, next(seeds)) for fitted in best]
        pool = _grown(pool, again, fitter, job, f"Fitting longer, round {number}")
    return pool


def _fit_again(members: tuple[Member, ...], pool: Pool, fitter: _MemberFitter, job: Job) -> Fit:
    """Every chosen member is fitted, however short time is, and keeps its weight."""
    if not all(isinstance(member.model, Ridge) for member in members):
        fitter = fitter.with_inputs()
    for done, member in enumerate(members):
        in_its_share = replace(member, time_share=1 / (len(members) - done))
        pool = pool.plus(fitter.with_clusters_of(pool)(in_its_share, job))
    return pool.blended(np.array([member.weight for member in members]))
