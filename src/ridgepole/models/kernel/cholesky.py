"""LAPACK's Cholesky routines, called without the GIL so that leaves are solved on parallel threads."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from ridgepole.arrays import Array

ATTEMPTS = 30  # take any diagonal past any finite matrix


@cache
def _routine(name: str, arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _in_place(name: str, matrix: Array, *flags: bytes) -> bool:
    """Fortran's upper triangle is the lower one of a C-ordered matrix."""
    size, status = ctypes.c_int(len(matrix)), ctypes.c_int()
    arguments = [b"U", *flags, ctypes.byref(size), matrix.ctypes.data, ctypes.byref(size), ctypes.byref(status)]
    _routine(("s" if matrix.dtype == np.float32 else "d") + name, len(arguments))(*arguments)
    return status.value == 0


def inverse_root(lower: Callable[[], Array], diagonal: Array | float) -> Array:
    """L⁻¹, where LLᵀ is a new `lower` triangle plus `diagonal`, which grows if rounding has left that indefinite."""
    for attempt in range(ATTEMPTS):
        matrix = lower()
        matrix.flat[:: len(matrix) + 1] += diagonal * 4.0**attempt
        if _in_place("potrf", matrix) and _in_place("trtri", matrix, b"N"):
            return matrix
    raise FloatingPointError("the kernel matrix is not finite")


def square_root_inverse(lower: Array) -> None:
    """L⁻¹ → K⁻¹, in the lower triangle."""
    _in_place("lauum", lower)
