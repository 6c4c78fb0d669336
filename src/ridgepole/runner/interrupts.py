"""Ctrl-C once there is a model to lose."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from ridgepole.models.base import Stop
from ridgepole.settings import Model


class Patient(Stop):
    """From the end of the first fit to the end of the block, a first Ctrl-C only asks to stop."""

    _deferring = False

    @contextmanager
    def listening(self, model: Model) -> Iterator[None]:
        with super().listening(model):
            yield
        self.defer()

    def defer(self) -> None:
        ours = threading.current_thread() is threading.main_thread()
        if ours and not self.asked and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._deferring = True
            signal.signal(signal.SIGINT, self._ask)

    def _ask(self, *_: object) -> None:
        self.asked = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        logging.getLogger("ridgepole").info("Finishing with the model so far. Ctrl-C again gives it up.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._deferring:
            signal.signal(signal.SIGINT, signal.default_int_handler)
