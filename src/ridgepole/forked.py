"""Working in a forked process, where Polars would hang: its threads do not survive a fork, and it cannot restart them.

So there, any call that may reach Polars runs in one fresh interpreter, which ends when this process does.
"""

import copyreg
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import polars as pl

from ridgepole.errors import RidgepoleError

Function = TypeVar("Function", bound=Callable[..., Any])


class _Fresh:
    """The fresh interpreter of one forked process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: Any = None

    def call(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        try:
            request = pickle.dumps((os.getcwd(), function, arguments, keywords))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise _unsendable(error) from None
        with self.lock:
            if self.process is None:
                command = [sys.executable, "-c", "from ridgepole.forked import serve; serve()"]
                paths = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
                self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=paths)
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            result, error_raised = pickle.load(self.process.stdout)
        if error_raised:
            raise error_raised
        return result


_fresh: _Fresh | None = None


def _unsendable(error: Exception) -> RidgepoleError:
    return RidgepoleError(
        f"In a forked process, each argument must be something that another process can import ({error}). "
        'Start processes with multiprocessing.get_context("spawn") instead.'
    )


def _after_fork() -> None:
    global _fresh
    _fresh = _Fresh()
    # Polars' own pickling needs those threads too.
    copyreg.pickle(pl.Series, lambda column: (pl.Series, (column.name, column.to_list(), column.dtype)))
    copyreg.pickle(pl.DataFrame, lambda frame: (pl.DataFrame, (frame.get_columns(),)))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def fork_safe(function: Function) -> Function:
    """For a function or method that pickle can find by name. Changes to its arguments do not come back."""

    @wraps(function)
    def safe(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords) if _fresh is None else _fresh.call(safe, arguments, keywords)

    return cast(Function, safe)


def serve() -> None:
    requests: Any = sys.stdin.buffer
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while requests.peek(1):
        try:
            try:
                folder, function, arguments, keywords = pickle.loads(pickle.load(requests))
            except (AttributeError, ImportError) as error:
                raise _unsendable(error) from None
            os.chdir(folder)
            answer = pickle.dumps((function(*arguments, **keywords), None))
        except Exception as error:
            answer = pickle.dumps((None, error))
        answers.write(answer)
        answers.flush()
