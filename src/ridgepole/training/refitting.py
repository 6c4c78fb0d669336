"""The refit: the same fit again with the test rows too, for the model that is kept."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ridgepole.models.base import Fit, Job
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.training.fitting import fit_pipeline
from ridgepole.training.tables import Tables
from ridgepole.workers import load_scipy, result_of, silent

# Shares of the time that is left.
FIRST_FIT = 0.42  # for a fit that a refit follows
LAST_FIT = 0.93  # for the last fit, which leaves some time to test in
SPARE_CORES = 8  # one fit's six networks and kernel leave some of this many idle

Refit = Callable[[], tuple[Pipeline, Fit]]


@contextmanager
def start_refit(tables: Tables, job: Job) -> Iterator[Refit | None]:
    """A function that gives the refit, or None if none is wanted.

    Where cores are spare, the work starts at once, beside the fit that is to be tested.
    """
    data = tables.data
    if not data.settings.refit or data.test is None:
        yield None
        return
    in_turn = job.deadline < math.inf or data.settings.checkpoint is not None
    if in_turn or not data.assisted or job.workers.cores < SPARE_CORES:
        yield partial(_fit_every_row, tables, job)
        return

    load_scipy()
    quiet = replace(job, workers=replace(job.workers, progress=silent))
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_fit_every_row, tables, quiet)
        try:
            yield partial(result_of, future)
        finally:
            if not future.done():  # an error or a signal: the pool would wait for the whole fit
                job.stop.asked = True


def _fit_every_row(tables: Tables, job: Job) -> tuple[Pipeline, Fit]:
    data = tables.data
    rows = tables.rows(data.every)
    return fit_pipeline(data.model, data, rows, tables.validation, job.share(LAST_FIT))
