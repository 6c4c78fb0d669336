"""The model that is being served, and its replacement when its file changes."""

import hashlib
import logging
import os
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ridgepole.errors import RidgepoleError
from ridgepole.runner import Runner
from ridgepole.serving.answering.service import Service
from ridgepole.settings import require

SECONDS = 0.25  # between looks at the file, which must be the same at two, or it is being written


class Current:
    """A request takes `service` once, and keeps that model to its end."""

    def __init__(
        self, model: Any, threads: int | None, prepare: Callable[[Runner, str], Service]
    ) -> None:
        is_model = isinstance(model, Runner | str | os.PathLike)
        require("model", model, is_model, "a Runner, or the path of a model file")
        self._threads = threads
        self._prepare = prepare
        self.stale = False  # the file holds something that could not be loaded
        if isinstance(model, Runner):
            self.service = self._warmed(model, os.urandom(6).hex())
            return
        self._path = Path(model).expanduser().absolute()  # a link is followed afresh each time
        self._tried = self._seen = self._stamp()
        self.service = self._loaded()
        threading.Thread(target=_watch, args=(weakref.ref(self),), daemon=True).start()

    def look(self) -> None:
        """Load the file if it has changed and then stayed the same since the last look."""
        before = self._seen
        self._seen = self._stamp()
        if self._seen != before or self._seen == self._tried:
            return
        self._tried = self._seen
        log = logging.getLogger("ridgepole")
        try:
            self.service = self._loaded()
            self.stale = False
            log.info(f"Now serving the new {self._path.name}.")
        except Exception as error:
            self.stale = True
            why = f"Loading failed with {type(error).__name__}."
            if isinstance(error, RidgepoleError):
                why = error.message
            log.warning(f"Still serving the earlier model. {why}")

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def _loaded(self) -> Service:
        while True:  # until the model and its version are of the same file
            stamp = self._stamp()
            runner = Runner.load(self._path, threads=self._threads)
            with open(self._path, "rb") as file:
                version = hashlib.file_digest(file, "sha256").hexdigest()[:12]
            if stamp == self._stamp():
                return self._warmed(runner, version)

    def _warmed(self, runner: Runner, version: str) -> Service:
        """The service, on a Runner of its own.

        That has none of the caller's rows, callbacks or cluster, and is safe from further training.
        """
        training = runner.pipeline.training
        threads = self._threads or runner.settings.threads
        own = Runner(training.model, **training.settings.saved(), threads=threads)
        own._pipeline = runner.pipeline
        return self._prepare(own, version)


def _watch(watched: "weakref.ref[Current]") -> None:
    """Watch until nothing else holds the model, since a mounted app is never told of its end."""
    while current := watched():
        current.look()
        del current
        time.sleep(SECONDS)
