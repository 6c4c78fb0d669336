"""How ridgepole compiles: cached on disk, without the GIL, and with notices while it has to wait."""

import hashlib
import logging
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

NOTICE_SECONDS = 2.0
YES: np.bool_ = np.bool_(True)  # given a literal True or False, Numba would compile a function once for each
NO: np.bool_ = np.bool_(False)


def _target_features() -> list[str]:
    """What the processor that Numba compiles for can do: this one, unless Numba's settings say otherwise."""
    stated = config.CPU_FEATURES  # type: ignore[attr-defined]
    return (codegen.get_host_cpu_features() if stated is None else stated).split(",")


LANES = 16 if "+avx512f" in _target_features() else 8  # float32 values in one vector register


def compiled(*fastmath: str, entry: bool = False, inline: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function. `fastmath` names the liberties that LLVM may take; none assumes finite values.

    Only an `entry` can be called from Python or allocate. Leaving that machinery out of the rest cuts the time
    to compile them. A function that returns a view must then be `inline`. So is one that only calls others,
    since each level of calls would compile all that lies under it again.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": set(fastmath) or False,
        "inline": "always" if inline else "never",
        # Two copies might order their sums differently, and a first run would call another than later runs do.
        "forceinline": "reassoc" in fastmath and not entry,
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": not entry,
        "_nrt": entry,
    }

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError, OSError):  # neither the install nor the home folder can be written to
            dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


@cache
def _source_hash() -> str:
    """Of the whole package: machine code holds the functions that it calls and the constants that it reads."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("[!.]*.py")))
    return hashlib.sha256(b"\0".join([numba.__version__.encode(), *sources])).hexdigest()[:12]


class _Cache(caching.FunctionCache):
    """Numba's cache, in Numba's choice of folder. Left alone, it would watch only the function's own file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{_source_hash()}-{LANES}-{self._impl.filename_base}"
        self._cache_file = _CheckedFiles(self.cache_path, name, self._impl.locator.get_source_stamp())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without Numba's own first step, which imports all that compiling needs, and takes longer than the rest."""
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full or read-only disk only means compiling again next time
            super().save_overload(sig, data)
        # Numba keeps a cache folder for each source folder, so no other package's files are here.
        for path in Path(self.cache_path).glob("*.nb[ic]*"):
            if not path.name.startswith(_source_hash()):
                with suppress(OSError):
                    path.unlink()


class _CheckedFiles(caching.IndexDataCacheFile):
    """One function's cache files. Whatever is not exactly as it was saved counts as absent, and is written anew."""

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps((key, data))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can fail in any way
            checksum, content = super().load(key)
            if hashlib.sha256(content).digest() == checksum:  # damaged machine code would crash, or give wrong numbers
                saved_key, data = pickle.loads(content)
                if saved_key == key:  # two processes that compile at once can give two signatures one file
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

    done: int = 0
    due: float | None = None

    def on_start(self, started: Any) -> None:
        if self.due is None and self._ours(started):
            self._say("Compiling for this machine. This happens once per install, and takes about 10 s.")

    def on_end(self, ended: Any) -> None:
        self.done += self._ours(ended)
        if self.due is not None and time.monotonic() > self.due and self._ours(ended):
            self._say(f"Compiling: {self.done} functions so far.")

    def _ours(self, happened: Any) -> bool:
        return str(happened.data["dispatcher"].py_func.__module__).startswith("ridgepole.")

    def _say(self, words: str) -> None:
        self.due = time.monotonic() + NOTICE_SECONDS
        logging.getLogger("ridgepole").info(words)


event.register("numba:compile", _Notice())
