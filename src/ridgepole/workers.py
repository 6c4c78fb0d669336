"""Who runs a loop over partitions: this thread, a pool of threads, or a Dask cluster."""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from ridgepole.errors import Option, RidgepoleError, missing_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

# Time for a cluster to start or replace a worker, unless it has to queue for a machine.
WORKER_WAIT = "30s"
_CHECK_SECONDS = 0.5  # between counts of the workers, while a result is awaited
_SIGNAL_SECONDS = 0.1  # between chances for Ctrl-C, which on Windows cannot break into a wait

Progress = Callable[[str, float, str], None]
"""Called with a stage's name, the share of it that is done (0 to 1) and a short remark."""


def silent(stage: str, done: float, remark: str) -> None:
    """The progress callback that shows nothing."""


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def load_scipy() -> None:
    """Import the parts of SciPy that a fit may need, before it starts work on several threads.

    Two threads that enter one package by different modules can each hold a lock that the other
    needs, and Python then raises `_DeadlockError`. Numba is such a thread: it imports SciPy's
    linear algebra when it first compiles.
    """
    for part in ("linalg", "linalg.cython_lapack", "sparse", "sparse.linalg", "sparse.csgraph"):
        import_module(f"scipy.{part}")


@dataclass(frozen=True)
class Workers:
    """Maps a function over items, on `threads` threads or, given a `client`, on its cluster."""

    threads: int = field(default_factory=core_count)
    client: Any = None
    progress: Progress = silent

    @property
    def cores(self) -> int:
        """How many tasks can run at once."""
        if self.client is None:
            return self.threads
        # An empty cluster counts as 1, since it may start workers only when it has tasks.
        return max(1, sum(self.client.nthreads().values()))

    def map(
        self, task: Callable[[Item], Result], items: Iterable[Item], stage: str = ""
    ) -> Iterator[Result]:
        """Results in the items' order. Only a few wait at a time, so memory stays flat.

        On a cluster, the task and the items are pickled. A named `stage` reports its progress.
        """
        todo = list(items)
        for done, result in enumerate(self._run(task, todo), 1):
            if stage and len(todo) > 1:
                self.progress(stage, done / len(todo), "")
            yield result

    def _run(self, task: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
        if self.client is not None:
            yield from _on_cluster(self.client, task, items, lambda: 2 * self.cores)
        elif self.threads == 1 or len(items) <= 1:
            yield from map(task, items)
        else:
            # A pool per loop, not per process: a pool's threads do not survive a fork.
            with one_blas_thread(), ThreadPoolExecutor(self.threads) as pool:
                yield from _in_order(
                    lambda item: pool.submit(task, item), result_of, items, lambda: self.threads + 1
                )


def result_of(future: Future[Result]) -> Result:
    """As `future.result()`, but signals are handled while it waits, on Windows too."""
    while not future.done():
        wait([future], _SIGNAL_SECONDS)
    return future.result()


def _in_order(
    submit: Callable[[Item], Any],
    result: Callable[[Any], Any],
    items: list[Item],
    ahead: Callable[[], int],
) -> Iterator[Any]:
    todo = deque(items)
    waiting: deque[Any] = deque()
    try:
        while todo or waiting:
            for _ in range(min(len(todo), ahead() - len(waiting))):
                waiting.append(submit(todo.popleft()))
            yield result(waiting[0])
            waiting.popleft()
    finally:
        for future in waiting:
            future.cancel()


def _on_cluster(
    client: Any, task: Callable[[Item], Result], items: list[Item], ahead: Callable[[], int]
) -> Iterator[Result]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    def run(item: Item) -> Result:
        load_scipy()  # a worker's threads run unlike tasks at once
        return task(item)

    def submit(item: Item) -> Any:
        # An item travels inside its task, so the scheduler can redo a lost worker's share.
        return client.submit(lambda: run(item), pure=False)

    try:
        yield from _in_order(submit, partial(_cluster_result, client), items, ahead)
    except KilledWorker as error:
        raise RidgepoleError(f"The cluster's workers keep dying on one task: {error}") from None
    except (CancelledError, CommClosedError) as error:
        raise RidgepoleError(
            f"The Dask scheduler was lost, or cancelled the work: {error}"
        ) from None


def _cluster_result(client: Any, future: Any) -> Any:
    """A task's result, however long it takes, unless the cluster stays without workers."""
    import asyncio

    import dask

    patience = dask.utils.parse_timedelta(dask.config.get("ridgepole.worker-wait", WORKER_WAIT))
    # A timeout on `future.result` would also break off the transfer of a large result.
    gathering = client.gather(future, asynchronous=True)
    fetch = asyncio.run_coroutine_threadsafe(gathering, client.loop.asyncio_loop)
    empty_checks = 0
    try:
        while not wait([fetch], _CHECK_SECONDS).done:
            empty_checks = 0 if client.nthreads() else empty_checks + 1
            if empty_checks == 1:
                logging.getLogger("ridgepole").info(
                    f"The cluster has no workers. Waiting {patience:g} s for one."
                )
            if empty_checks * _CHECK_SECONDS > patience:
                address = client.scheduler.address
                raise RidgepoleError(
                    f"The Dask cluster at {address} has had no workers for {patience:g} s. "
                    f"Start one with: dask worker {address}\n"
                    "If yours are slow to start, wait longer by setting "
                    "DASK_RIDGEPOLE__WORKER_WAIT=10m."
                )
        return fetch.result()
    finally:
        fetch.cancel()


@contextmanager
def connect(
    threads: int | None, scheduler: Any = None, progress: Progress = silent
) -> Iterator[Workers]:
    """Workers for one job. `scheduler` is a Dask scheduler's address or a `distributed.Client`."""
    threads = threads or core_count()
    if not isinstance(scheduler, str):
        yield Workers(threads, scheduler, progress)
        return
    try:
        from distributed import Client
    except ImportError:
        raise RidgepoleError(missing_extra("dask", Option("scheduler"))) from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RidgepoleError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield Workers(threads, client, progress)


class _BlasLimit:
    """A limit on BLAS's threads, whose count belongs to the whole process.

    So overlapping users share one limit, and the last restores the count.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limits: list[Any] = []
        self.controller: Any = None
        self.has_scipy = False

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One thread's turn at setting the limit.

        threadpoolctl heeds only the first thread that sets one, so each of ours hands it on.
        """
        from threadpoolctl import OpenBLASController

        with self.lock:
            try:
                yield
            finally:
                OpenBLASController.clear_controlling_thread()

    def __enter__(self) -> None:
        import sys

        from threadpoolctl import ThreadpoolController

        with self._turn():
            # SciPy brings a second BLAS. Its package is listed before that is loaded,
            # but an extension is not.
            has_scipy = "scipy.linalg.cython_lapack" in sys.modules
            stale = self.controller is None or has_scipy != self.has_scipy
            if stale:
                self.controller = ThreadpoolController().select(user_api="blas")
                self.has_scipy = has_scipy
            if stale or not self.users:
                self.limits.append(self.controller.limit(limits=1))
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self._turn():
            self.users -= 1
            while self.limits and not self.users:
                self.limits.pop().restore_original_limits()


_BLAS = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_BLAS, "lock", threading.Lock()))


def one_blas_thread() -> _BlasLimit:
    """Hold BLAS to one thread.

    Our own threads use the cores, and results do not depend on their number.
    """
    return _BLAS
