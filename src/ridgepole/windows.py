"""Where Windows differs: open files, closed pipes and the console.

Each function may be called on any system.
"""

import errno
import os
import signal
import stat
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

OPEN_FILES_ARE_LOCKED = sys.platform == "win32"
"""Whether a file that is open or mapped can be neither removed nor replaced."""

RETRY_SECONDS = (0.01, 0.04, 0.15, 0.3, 0.5)
_SHARING_VIOLATION = 32  # Windows' ERROR_SHARING_VIOLATION
_CONSOLE_CLOSED = 2  # Windows' CTRL_CLOSE_EVENT
_SECONDS_TO_UNWIND = 5  # Windows ends the process then, whatever it is doing


def with_retries(move: Callable[[Path, Path], None], source: Path, target: Path) -> None:
    """Move a file, and wait out a virus scanner or a server that has it open for a moment."""
    for seconds in RETRY_SECONDS if OPEN_FILES_ARE_LOCKED else ():
        try:
            return move(source, target)
        except PermissionError:
            time.sleep(seconds)
    return move(source, target)


def is_locked(file: Path) -> bool:
    """Whether a program has the file open, so that it cannot be replaced."""
    if not OPEN_FILES_ARE_LOCKED:
        return False
    try:
        # This needs the right that replacing does, and changes nothing.
        with_retries(os.rename, file, file)
    except PermissionError as error:
        if getattr(error, "winerror", None) != _SHARING_VIOLATION:
            raise
        return True
    return False


def is_closed_pipe(error: OSError) -> bool:
    """Whether the reader of standard output has gone. Windows calls that an invalid argument."""
    if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
        return stat.S_ISFIFO(os.fstat(1).st_mode)
    return isinstance(error, BrokenPipeError)


@cache  # Windows calls the result for as long as the process lives, so it must not be collected
def wait_when_console_closes() -> Any:
    """Give the main thread time to act on SIGBREAK when the console's window is closed.

    Windows calls a handler on a new thread, and ends the process as soon as that returns. Python's
    own handler only notes the signal and returns, so no `finally` block would run.
    """
    if sys.platform != "win32":
        return None
    import _thread
    import ctypes
    from ctypes import wintypes

    @ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.DWORD)
    def handler(event: int) -> bool:
        if event != _CONSOLE_CLOSED:
            return False  # Ctrl-C and Ctrl-Break go on to Python's handler
        _thread.interrupt_main(signal.SIGBREAK)
        time.sleep(_SECONDS_TO_UNWIND)
        return True

    ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    return handler
