"""Fitting several members at once, so that one's serial work overlaps another's parallel work."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import replace

from ridgepole.models.base import Job
from ridgepole.models.blend.members import FittedMember, Member
from ridgepole.workers import one_blas_thread

CORES_EACH = 4  # that a member keeps busy, on average over its serial and parallel work
REPORT_SECONDS = 0.2


def side_by_side(
    members: Sequence[Member], fit: Callable[[Member, Job], FittedMember], job: Job, stage: str
) -> Iterator[FittedMember]:
    """Each member as it finishes. They start in order, if they have the time they need.

    Progress is reported from the calling thread.
    """
    done = dict.fromkeys(members, 0.0)  # the share of each

    def run(member: Member) -> FittedMember | None:
        def note(stage: str, share: float, remark: str) -> None:
            done[member] = max(done[member], share)

        if job.seconds_left() < member.least_seconds:
            return None
        return fit(member, replace(job, workers=replace(job.workers, progress=note)))

    at_once = 1 if job.workers.cores == 1 else 2 + job.workers.cores // CORES_EACH
    with one_blas_thread(), ThreadPoolExecutor(at_once) as pool:
        waiting = {pool.submit(run, member): member for member in members}
        try:
            while waiting:
                for future in wait(waiting, REPORT_SECONDS, FIRST_COMPLETED).done:
                    done[waiting.pop(future)] = 1.0
                    if fitted := future.result():
                        yield fitted
                started = (future for future in waiting if future.running() or future.done())
                names = "; ".join(waiting[future].name for future in started)
                job.workers.progress(stage, sum(done.values()) / len(done), names)
        finally:
            if waiting:  # an error or a signal: the pool would otherwise wait for them all
                job.stop.asked = True
                pool.shutdown(cancel_futures=True)
