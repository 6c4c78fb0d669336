"""Working in a forked process, where Polars would hang: its threads do not survive a fork.

So there, any call that may reach Polars runs in a fresh interpreter, which lives only as long as
its connection. An executor, loky's or Python's, will not do: it cannot start in a
`multiprocessing.Pool`'s daemonic worker, and its process outlives a worker that is terminated.

`import ridgepole` loads this file to watch for forks, so whatever is slow to import waits until it
is needed.
"""

import atexit
import copyreg
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar, cast

from ridgepole.errors import RidgepoleError

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to remove temporary files. Compiled code may not return to Python for much longer.
_SECONDS_TO_UNWIND = 5
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC, among a process's flags


class Interpreter:
    """The fresh interpreter of one forked process, started when a call needs it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.connection: Any = None
        self.process: Any = None

    def call(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        import pickle

        try:
            request = pickle.dumps((os.getcwd(), function, arguments, keywords))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise _unsendable(error) from None
        with self.lock:
            result, failure, warned = pickle.loads(self._exchange(request))
        for warning in warned:
            warnings.warn(warning, stacklevel=3)
        if failure is not None:
            raise failure
        return result

    def _exchange(self, request: bytes) -> bytes:
        if self.process is None or self.process.poll() is not None:
            self._start()
        try:
            self.connection.send_bytes(request)
            return self.connection.recv_bytes()
        except BaseException as error:
            self.stop()  # or the next call would receive this one's answer
            is_half_an_answer = type(error) is OSError
            if isinstance(error, EOFError | ConnectionError) or is_half_an_answer:
                raise RidgepoleError(
                    "The process that runs Polars for this forked one ended without an answer. "
                    "It may have run out of memory. The next call starts another."
                ) from None
            raise

    def _start(self) -> None:
        import subprocess
        from multiprocessing.connection import Pipe

        self.stop()
        self.connection, theirs = Pipe()
        with theirs:
            program = f"from ridgepole.forked import serve; serve({theirs.fileno()})"
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the caller's to handle
            )

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            self.connection.close()
            process.wait()  # at once after a further fork, as it is not that process's child


_interpreter: Interpreter | None = None


def fork_safe(function: Function) -> Function:
    """Make a function run in the fresh interpreter whenever this is a forked process.

    Pickle must be able to find it by name. Changes to its arguments do not come back.
    """

    @wraps(function)
    def safe(*arguments: Any, **keywords: Any) -> Any:
        if _interpreter is None:
            return function(*arguments, **keywords)
        return _interpreter.call(safe, arguments, keywords)

    return cast(Function, safe)


def serve(descriptor: int) -> None:
    """The fresh interpreter's whole life: answer requests until the connection closes.

    It ends then even if it is in the middle of one.
    """
    import queue
    import signal
    from multiprocessing.connection import Connection

    connection = Connection(descriptor)
    requests = queue.SimpleQueue[bytes]()

    def listen() -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    requests.put(connection.recv_bytes())
        finally:
            signal.alarm(_SECONDS_TO_UNWIND)
            # Python misses a signal that comes just before a blocking call, so it is repeated.
            while not unwinding.is_set():
                signal.pthread_kill(main, signal.SIGTERM)
                time.sleep(0.05)

    def unwind(number: int, frame: object) -> None:
        if not unwinding.is_set():
            unwinding.set()
            sys.exit(128 + number)

    main = threading.get_ident()
    unwinding = threading.Event()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, unwind)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        answer = _answer(requests.get())
        with suppress(ConnectionError):  # `listen` hears of it too
            connection.send_bytes(answer)


def _answer(request: bytes) -> bytes:
    """A call's result, its error and its warnings."""
    import pickle

    with warnings.catch_warnings(record=True) as caught:
        try:
            try:
                folder, function, arguments, keywords = pickle.loads(request)
            except (AttributeError, ImportError) as error:
                raise _unsendable(error) from None
            os.chdir(folder)
            result = function(*arguments, **keywords)
            return pickle.dumps((result, None, [item.message for item in caught]))
        except Exception as error:
            return pickle.dumps((None, error, [item.message for item in caught]))


def _unsendable(error: Exception) -> RidgepoleError:
    return RidgepoleError(
        f"In a forked process, each argument must be something that "
        f"another process can import ({error}). "
        'Start processes with multiprocessing.get_context("spawn") instead.'
    )


def _after_fork() -> None:
    global _interpreter
    pl = sys.modules.get("polars")
    if pl is None:  # then this process can start threads of its own
        return
    if _interpreter is not None:
        # This closes only our copy of the connection, which would keep the parent's one alive.
        _interpreter.stop()
    _interpreter = Interpreter()
    atexit.register(_interpreter.stop)
    # Polars' own pickling needs those threads too.
    copyreg.pickle(
        pl.Series, lambda column: (pl.Series, (column.name, column.to_list(), column.dtype))
    )
    copyreg.pickle(pl.DataFrame, lambda frame: (pl.DataFrame, (frame.get_columns(),)))


def _missed_a_fork() -> bool:
    """Whether this is a forked process with none of the threads that importing Polars starts.

    Only Linux can tell.
    """
    from pathlib import Path

    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        names = (path.read_bytes() for path in Path("/proc/self/task").glob("*/comm"))
        is_forked = bool(flags & _FORKED_WITHOUT_EXEC)
        return is_forked and not any(name.startswith(b"polars") for name in names)
    except OSError:
        return False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
    if "polars" in sys.modules and _missed_a_fork():
        _after_fork()
