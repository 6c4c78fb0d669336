"""Fitting several members at once, so that one's serial work overlaps with another's parallel work."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ridgepole.features.batch import InMemoryRows, Rows
from ridgepole.models.base import Fit, Job
from ridgepole.models.blend.members import Member
from ridgepole.settings import Kernel, Model
from ridgepole.workers import Workers, one_blas_thread

FitModel = Callable[[Model, Rows, Job], Fit]
CORES_EACH = 4  # that a member keeps busy, on average over its serial and parallel work
REPORT_SECONDS = 0.2


class Fitted(NamedTuple):
    member: Member
    fit: Fit
    seconds: float


def fit_member(member: Member, rows: Rows, job: Job, fit_model: FitModel) -> Fitted:
    started, job = time.perf_counter(), replace(job.share(member.time_share), seed=job.seed + member.seed, keep=None)
    if member.most_rows and member.most_rows < rows.count:
        rows, job = InMemoryRows(rows.sample(member.most_rows), rows.layout, rows.validation), replace(job, inputs=None)
    if job.workers.client is not None and isinstance(member.model, Kernel):  # whole, or its search would stay here
        [fit] = job.workers.map(partial(fit_model, member.model, rows), [replace(job, workers=Workers(1))])
    else:
        fit = fit_model(member.model, rows, job)
    return Fitted(member, fit, time.perf_counter() - started)


def side_by_side(members: Sequence[Member], rows: Rows, job: Job, fit_model: FitModel, stage: str) -> Iterator[Fitted]:
    """Each member as it finishes. They start in order, if they have the time they need.

    Progress is reported from the calling thread.
    """
    done = dict.fromkeys(members, 0.0)

    def run(member: Member) -> Fitted | None:
        def note(stage: str, share: float, remark: str) -> None:
            done[member] = max(done[member], share)

        if job.seconds_left() < member.least_seconds:
            return None
        return fit_member(member, rows, replace(job, workers=replace(job.workers, progress=note)), fit_model)

    at_once = 1 if job.workers.cores == 1 else 2 + job.workers.cores // CORES_EACH
    with one_blas_thread(), ThreadPoolExecutor(at_once) as pool:
        waiting = {pool.submit(run, member): member for member in members}
        try:
            while waiting:
                for future in wait(waiting, REPORT_SECONDS, FIRST_COMPLETED).done:
                    done[waiting.pop(future)] = 1.0
                    if found := future.result():
                        yield found
                running = "; ".join(own.name for future, own in waiting.items() if future.running() or future.done())
                job.workers.progress(stage, sum(done.values()) / len(done), running)
        finally:
            if waiting:  # an error or a signal: the pool would otherwise wait for them all
                job.stop.asked = True
                pool.shutdown(cancel_futures=True)
