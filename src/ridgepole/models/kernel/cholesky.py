"""LAPACK's Cholesky routines, called without the GIL so that threads can solve leaves at once."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from ridgepole.arrays import Array


@cache
def _routine(name: str, arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _in_place(name: str, matrix: Array, *flags: bytes) -> bool:
    """Run a routine on a matrix's lower triangle, and say whether it succeeded."""
    precision = "s" if matrix.dtype == np.float32 else "d"
    triangle = b"U"  # Fortran's upper triangle is the lower one of a C-ordered matrix
    size = ctypes.byref(ctypes.c_int(len(matrix)))
    status = ctypes.c_int()
    arguments = [triangle, *flags, size, matrix.ctypes.data, size, ctypes.byref(status)]
    _routine(precision + name, len(arguments))(*arguments)
    return status.value == 0


def inverse_root(
    make_lower: Callable[[], Array], diagonal: Array | float, attempts: int = 30
) -> Array:
    """Return L⁻¹, where LLᵀ is the matrix whose triangle `make_lower` builds, plus `diagonal`.

    If rounding has left that indefinite, the diagonal is made four times as large, and so on.
    """
    for attempt in range(attempts):
        matrix = make_lower()  # anew, since a failed attempt has overwritten it
        matrix.flat[:: len(matrix) + 1] += diagonal * 4.0**attempt
        if _in_place("potrf", matrix) and _in_place("trtri", matrix, b"N"):
            return matrix
    raise FloatingPointError("the kernel matrix is not finite")


def inverse_from_root(root: Array) -> Array:
    """Overwrite L⁻¹ with the lower triangle of (LLᵀ)⁻¹, and return it."""
    _in_place("lauum", root)
    return root
