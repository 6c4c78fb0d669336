"""The second process, which answers large requests one at a time.

Unlike a thread, it can be ended in the middle of one, when the client has gone or the server stops.
It is reached through its standard input and output, which work alike on every system.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO

from ridgepole.serving.answering.messages import Reply
from ridgepole.serving.answering.questions import RawRequest
from ridgepole.serving.answering.service import Service

STOPPED = Reply.of({"error": "The server was stopped before it could answer."}, 503)
DIED = "The process for large requests ended, perhaps for lack of memory. Send fewer rows at once."


class _Child:
    """One life of the second process."""

    def __init__(self) -> None:
        self._version: str | None = None  # of the model that it holds
        # A killed process cannot remove its temporary files, so they go in a folder of ours.
        self._folder = tempfile.TemporaryDirectory(prefix="ridgepole-", ignore_cleanup_errors=True)
        search_path = os.pathsep.join(map(str, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
            env=os.environ | {"PYTHONPATH": search_path, "TMPDIR": self._folder.name},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C is the server's to handle. The first is for POSIX, and the second for Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def reply(self, service: Service, raw: RawRequest) -> Reply:
        assert self.process.stdin and self.process.stdout
        new_service = None if service.version == self._version else service
        self.process.stdin.write(pickle.dumps(new_service))
        pickle.dump(raw, self.process.stdin)
        self.process.stdin.flush()
        self._version = service.version
        return pickle.load(self.process.stdout)

    def end(self) -> None:
        with suppress(OSError), self.process:  # which closes the pipes, and waits
            self.process.kill()
        self._folder.cleanup()


@dataclass(eq=False)
class _Task:
    service: Service
    raw: RawRequest
    upload: IO[bytes] | None  # holds the whole body, if `raw` has only its start
    wanted: bool = True
    child: _Child | None = None  # while it is being answered


class SecondProcess:
    """Started by the first request that needs it, and again by the next after it has ended."""

    def __init__(self) -> None:
        self._queue = ThreadPoolExecutor(1)  # only its thread starts or ends a child
        self._child: _Child | None = None
        self._jobs: set[_Task] = set()
        self._lock = threading.Lock()  # over each job's `wanted` and `child`

    async def reply(self, service: Service, raw: RawRequest, upload: IO[bytes] | None) -> Reply:
        """Cancelling this takes the request out of the queue, or ends the work on it."""
        job = _Task(service, raw, upload)
        self._jobs.add(job)
        try:
            return await asyncio.wrap_future(self._queue.submit(self._run, job))
        finally:
            self._jobs.remove(job)
            self._give_up(job)

    def close(self) -> None:
        """Give up any request that is under way, and those that wait."""
        for job in self._jobs:
            self._give_up(job)
        self._queue.submit(self._end_child).result()

    def _give_up(self, job: _Task) -> None:
        with self._lock:
            job.wanted = False
            if job.child:
                job.child.process.kill()

    def _run(self, job: _Task) -> Reply:
        if not job.wanted:
            return STOPPED
        raw = replace(job.raw, body=job.upload.read()) if job.upload else job.raw
        try:
            return self._ask(job, raw)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._end_child()
            return Reply.of({"error": DIED}, 503) if job.wanted else STOPPED

    def _ask(self, job: _Task, raw: RawRequest) -> Reply:
        child = self._living_child()
        with self._lock:
            if not job.wanted:
                return STOPPED
            job.child = child
        try:
            return child.reply(job.service, raw)
        finally:
            with self._lock:
                job.child = None
            if not job.wanted:  # it may have been killed just after it answered
                self._end_child()

    def _living_child(self) -> _Child:
        if self._child is None or self._child.process.poll() is not None:
            self._end_child()
            self._child = _Child()
        return self._child

    def _end_child(self) -> None:
        if self._child:
            self._child.end()
            self._child = None


def main() -> None:
    """The second process's whole life: answer requests until the server closes the pipe."""
    requests = sys.stdin.buffer
    service = None
    with suppress(EOFError, OSError, pickle.UnpicklingError), open(os.dup(1), "wb") as replies:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or a stray print would spoil a reply
        while True:
            service = pickle.load(requests) or service
            assert service
            pickle.dump(service.reply(pickle.load(requests)), replies)
            replies.flush()
