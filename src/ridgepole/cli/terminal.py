"""Results go to stdout; progress, notices and errors to stderr."""

import codecs
import gc
import json
import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from ridgepole import windows
from ridgepole.errors import Message, Option, RidgepoleError, UsageError, printable

INTERRUPTED = 130
NEW_OBJECTS = 200_000  # between garbage collections; about as many as the libraries make
NO_MEMORY = Message(
    "there is not enough memory. Try fewer columns, a smaller model, or ", Option("threads", 1), "."
)
# Windows has SIGBREAK, for Ctrl-Break or a closed console, where other systems have SIGHUP.
_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
_IN_ASCII = {"²": "2", "±": "+/-", "…": "...", "−": "-", "–": "-", "×": "x", "α": "alpha"}


class Commands(click.Group):
    """Turns what a user can cause into a message and an exit code."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Run as a program, with few garbage collections.

        Searching the libraries' objects for cycles, while loading and at exit, would take 0.2 s.
        """
        gc.set_threshold(NEW_OBJECTS)
        windows.wait_when_console_closes()
        try:
            # On Windows, Click would expand the *, ? and %NAME% in any argument, even a quoted one.
            return super().__call__(*arguments, windows_expand_args=False, **keywords)
        finally:
            gc.freeze()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _unwinding(), _terminal():
                result = super().invoke(ctx)
                sys.stdout.flush()
                return result
        except RidgepoleError as error:
            notice(f"Error: {error.message}")
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        except MemoryError:
            notice(f"Error: {NO_MEMORY}")
            ctx.exit(1)
        except OSError as error:
            if windows.is_closed_pipe(error):  # the reader, such as `head`, has all that it wants
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return None
            notice(f"Error: {error.strerror or error}.")
            ctx.exit(1)
        except KeyboardInterrupt:
            notice("Interrupted.")
            ctx.exit(INTERRUPTED)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """Write what a code page lacks in ASCII.

    A sign becomes plain letters, and a name becomes escapes, so that two names still differ.
    """
    assert isinstance(error, UnicodeEncodeError)
    text = "".join(_IN_ASCII.get(c, c) for c in error.object[error.start : error.end])
    return text.encode("ascii", "backslashreplace").decode(), error.end


@contextmanager
def _terminal() -> Iterator[None]:
    """Show the library's notices, and spell out what the terminal's code page lacks."""
    codecs.register_error("ridgepole", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="ridgepole")
    logger = logging.getLogger("ridgepole")
    handler = _Notices()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def _unwinding() -> Iterator[None]:
    """Lets `kill` or a closed terminal unwind, so that temporary files are removed.

    A signal that is already ignored, as under `nohup`, or handled, is left so.
    """
    main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDINGS if main and signal.getsignal(number) == signal.SIG_DFL]

    def unwind(number: int, frame: object) -> None:
        # The shell and the system each send a hang-up.
        # The second must not cut short the tidying, even at exit.
        if number != signal.SIGTERM:
            signal.signal(number, lambda *_: None)
        sys.exit(128 + number)

    for number in taken:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in taken:
            if signal.getsignal(number) is unwind:
                signal.signal(number, signal.SIG_DFL)


def notice(*lines: str | None) -> None:
    for line in filter(None, lines):
        click.echo(printable(line), err=True)


def notice_written(*paths: str | None) -> None:
    """Say which files were written, of those that were asked for."""
    notice(*(f"Wrote {path}." for path in paths if path))


def show_json(found: Any) -> None:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    click.echo(json.dumps(plain(found), indent=2, default=str))


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any long work, an output that is unwritable, an input or another output."""
    from ridgepole.files import check_output

    inputs = list(inputs)
    seen = set()
    for path in outputs:
        if path is not None:
            check_output(path, inputs)
            if os.path.realpath(path) in seen:
                raise UsageError(
                    f"{path} is named for two different outputs. Give each its own name."
                )
            seen.add(os.path.realpath(path))


class ProgressBar:
    """A `workers.Progress` that stays hidden for quick work. Off a terminal it prints lines."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._on_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (0.3 if self._on_terminal else 5)

    def __call__(self, stage: str, done: float, remark: str) -> None:
        if time.monotonic() < self._due:
            return
        if not self._on_terminal:
            self._due = time.monotonic() + 5
            notice(f"{stage}: {done:.0%} {remark}".rstrip())
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn

            columns = (
                "{task.description}",
                BarColumn(),
                TaskProgressColumn(),
                "{task.fields[remark]}",
            )
            console = Console(stderr=True)
            self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task(stage, total=1, remark="")
            self._bar.start()
        self._bar.update(self._task, description=stage, completed=done, remark=remark)

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()
