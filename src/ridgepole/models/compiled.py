"""How ridgepole compiles: cached on disk, without the GIL, and with one notice when it has to wait."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

YES: np.bool_ = np.bool_(True)  # given a literal True or False, Numba would compile a function once for each
NO: np.bool_ = np.bool_(False)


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
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the home folder can be written to
            return numba.njit(**options)(function)

    return decorate


class _Notice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("ridgepole."):
            self.said = True
            logging.getLogger("ridgepole").info("Compiling for this machine. This happens once per install.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
