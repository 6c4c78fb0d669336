"""Ctrl-C once there is a model to lose."""

import logging
import signal
import threading
from typing import Self


class Stop:
    """From `defer` to the end of its block, a first Ctrl-C only sets `asked`.

    A second one interrupts.
    """

    asked = False
    _deferring = False

    def defer(self) -> None:
        ours = threading.current_thread() is threading.main_thread()
        if (
            ours
            and not self.asked
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        ):
            self._deferring = True
            signal.signal(signal.SIGINT, self._ask)

    def _ask(self, *_: object) -> None:
        self.asked = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        logging.getLogger("ridgepole").info(
            "Finishing with the best model so far. Ctrl-C again gives it up."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._deferring:
            signal.signal(signal.SIGINT, signal.default_int_handler)
