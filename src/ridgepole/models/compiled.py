"""How ridgepole compiles: cached on disk, without the GIL, and with notices while it waits."""

import hashlib
import logging
import math
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, codegen, config, event, serialize
from numba.core.runtime import rtsys

from ridgepole.arrays import Array

CACHE_LINE = 64  # bytes

# Given a literal True or False, Numba would compile a function once for each.
YES: np.bool_ = np.bool_(True)
NO: np.bool_ = np.bool_(False)


def _target_features() -> list[str]:
    """List what the target processor can do: this one, unless Numba's settings say otherwise."""
    stated = config.CPU_FEATURES  # type: ignore[attr-defined]
    return (codegen.get_host_cpu_features() if stated is None else stated).split(",")


LANES = 16 if "+avx512f" in _target_features() else 8  # float32 values in one vector register


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return zeros that start on a cache line, so that no vector has to be read from two."""
    size = math.prod(shape)
    itemsize = np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE // itemsize, dtype)
    skip = -memory.ctypes.data % CACHE_LINE // itemsize
    return memory[skip : skip + size].reshape(shape)


def compiled(
    *fastmath: str, entry: bool = False, inline: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function. This is the package's one way to call Numba.

    `fastmath` names the liberties that LLVM may take: "contract" fuses a multiplication with an
    addition, and "reassoc" with "nsz" lets it vectorise a sum. None assumes finite values.

    Only an `entry` can be called from Python, or allocate. Leaving that machinery out of the rest
    cuts the time to compile them. A function that returns a view must then be `inline`. So is one
    that only calls others, since each level of calls would compile all that lies under it again.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": set(fastmath) or False,
        "inline": "always" if inline else "never",
        # Two copies of a function might order their sums differently, and the run that compiles
        # would call another copy than later runs do.
        "forceinline": "reassoc" in fastmath and not entry,
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": not entry,
        "_nrt": entry,
    }

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        # There is no cache if neither the install nor the home folder can be written to.
        with suppress(RuntimeError, OSError):
            dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


@cache
def _source_hash() -> str:
    """Hash the whole package: machine code holds the functions and the constants that it uses."""
    package = Path(__file__).parents[1]
    sources = (path.read_bytes() for path in sorted(package.rglob("[!.]*.py")))
    return hashlib.sha256(b"\0".join([numba.__version__.encode(), *sources])).hexdigest()[:12]


class _Cache(caching.FunctionCache):
    """Numba's cache, made to watch all of the source and not only the function's own file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{_source_hash()}-{LANES}-{self._impl.filename_base}"
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, name, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load without Numba's own slow first step, which imports all that compiling needs."""
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full or read-only disk only means compiling again next time
            super().save_overload(sig, data)
        self._remove_stale_files()

    def _remove_stale_files(self) -> None:
        # Numba keeps a cache folder for each source folder, so no other package's files are here.
        for path in Path(self.cache_path).glob("*.nb[ic]*"):
            if not path.name.startswith(_source_hash()):
                with suppress(OSError):
                    path.unlink()


class _CheckedFiles(caching.IndexDataCacheFile):
    """One function's cache files. One that is not exactly as it was saved counts as absent.

    Damaged machine code would crash, or give wrong numbers.
    """

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps((key, data))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can fail in any way
            checksum, content = super().load(key)
            if hashlib.sha256(content).digest() == checksum:
                saved_key, data = pickle.loads(content)
                # Two processes that compile at once can give two signatures one file.
                if saved_key == key:
                    return data
        return None

    def _load_index(self) -> dict[Any, str]:
        try:
            index = super()._load_index()
            names = {self._data_name(number + 1) for number in range(len(index))}
            return index if set(index.values()) == names else {}
        except Exception:
            return {}


class _Notice(event.Listener):
    """Says that compiling has begun, and then every few seconds how far it has got."""

    def __init__(self, seconds_between: float) -> None:
        self.seconds_between = seconds_between
        self.done = 0  # functions
        self.due: float | None = None  # the time of the next notice, once there has been a first

    def on_start(self, started: Any) -> None:
        if self.due is None and self._ours(started):
            self._say(
                "Compiling for this machine. This happens once per install, and takes about 10 s."
            )

    def on_end(self, ended: Any) -> None:
        if not self._ours(ended):
            return
        self.done += 1
        if self.due is not None and time.monotonic() > self.due:
            self._say(f"Compiling: {self.done} functions so far.")

    def _ours(self, happened: Any) -> bool:
        return str(happened.data["dispatcher"].py_func.__module__).startswith("ridgepole.")

    def _say(self, words: str) -> None:
        self.due = time.monotonic() + self.seconds_between
        logging.getLogger("ridgepole").info(words)


event.register("numba:compile", _Notice(seconds_between=2.0))
