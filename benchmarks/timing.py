"""Timing calls and whole processes, side by side."""

import compileall
import importlib.util
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

RIDGEPOLE = str(Path(sys.executable).with_name("ridgepole"))


def best_times(*tasks: Callable[[], object], repeats: int = 5) -> list[float]:
    """Each task's best time. They take turns, so that a noisy spell falls on all alike."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(repeats):
        for task, own in zip(tasks, times, strict=True):
            started = time.perf_counter()
            task()
            own.append(time.perf_counter() - started)
    return [min(own) for own in times]


@cache
def _as_installed() -> None:
    """pip compiles a package's bytecode, as it has the peers'. A checkout may have none."""
    compileall.compile_dir(Path(importlib.util.find_spec("ridgepole").origin).parent, quiet=1)


def process(*command: object) -> tuple[float, float]:
    """A command's seconds and peak megabytes.

    A small process starts it, since a child inherits its parent's peak.
    """
    _as_installed()
    found = subprocess.run(
        [sys.executable, __file__, *map(str, command)], stdout=subprocess.PIPE, check=True
    )
    seconds, megabytes = map(float, found.stdout.split())
    return seconds, megabytes


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.1 else f"{1e3 * value:.3g} ms"


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    started = time.perf_counter()
    child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(errors.decode())
    print(
        time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    )
