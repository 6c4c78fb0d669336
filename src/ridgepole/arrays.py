"""Small operations on arrays that every layer needs."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
HUBER = 1.345  # the robust standard deviations at which Huber's loss turns from square to linear
NORMAL_MAD = 1.4826  # normal values' standard deviation over their median absolute deviation
VECTOR = 1024  # values that one NumPy loop needs in order to run at the speed of memory
GOLDEN_RATIO = 0.6180339887498949  # its multiples fill [0, 1) more evenly than any other's


def slices(count: int, size: int) -> list[slice]:
    """`count` rows in runs of `size`. No rows give one empty run, so there is a result to join."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def take(values: Array, rows: Any) -> Array:
    """`values[rows]`, quickly, and in the same order in memory.

    A table's values lie column by column, and a user's array's lie row by row.
    """
    are_arrays = isinstance(values, np.ndarray) and isinstance(rows, np.ndarray)
    if not are_arrays or not values.flags.forc or rows.dtype == bool:
        return values[rows]
    if values.flags.c_contiguous:
        return values.take(rows, axis=0)
    return values.T.take(rows, axis=1).T


def alike(a: Any, b: Any) -> bool:
    """Whether two records, with the records, tuples and arrays inside them, hold equal values."""
    if a is b or type(a) is not type(b):
        return a is b
    if is_dataclass(a):
        return all(alike(getattr(a, item.name), getattr(b, item.name)) for item in fields(a))
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(alike, a, b))
    return np.array_equal(a, b)


def by_column(values: Array) -> bool:
    """Whether the values lie in memory column by column."""
    return values.strides[0] < values.strides[1]


def evenly(count: int, limit: int) -> Any:
    """An index of at most `limit` of `count` rows, from all over and with no period to alias."""
    if count <= limit:
        return slice(None)
    step = count / limit
    at = np.arange(limit)
    return (np.ceil(at * step) + (at * GOLDEN_RATIO % 1) * int(step)).astype(np.int64)


def extremes(values: Array) -> tuple[Array, Array]:
    """Each column's least and greatest value, as float64.

    They are NaN for a column with a gap, and infinite if there are no rows.
    """
    rows, width = values.shape
    stack = VECTOR // max(width, 1)
    # NumPy pays for each row, so rows are laid end to end.
    if width and values.flags.c_contiguous and 1 < stack <= rows // 8:
        whole = rows - rows % stack
        long = values[:whole].reshape(-1, stack * width)
        lows = long.min(axis=0).reshape(stack, -1)
        highs = long.max(axis=0).reshape(stack, -1)
        values = np.vstack([lows, highs, values[whole:]])
    least = values.min(axis=0, initial=np.inf)
    greatest = values.max(axis=0, initial=-np.inf)
    return least.astype(float), greatest.astype(float)


def exact_center(numbers: Array) -> Array:
    """Column means that return a constant column's value to the last bit."""
    return numbers[0] + (numbers - numbers[0]).mean(axis=0)


def scramble(values: Array, seed: int) -> Array:
    """Whole numbers → uniform values in [0, 1), by the SplitMix64 finaliser."""
    z = values.astype(np.uint64)
    z += np.uint64((seed * 0xD1342543DE82EF95 + 1) % 2**64)
    for factor, shift in ((0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27)):
        z *= np.uint64(factor)
        z ^= z >> np.uint64(shift)
    z *= np.uint64(0x94D049BB133111EB)
    z >>= np.uint64(11)
    return z.view(np.int64) * 2.0**-53


def scale_of(values: Array, kind: str) -> tuple[Array, Array]:
    """The center and spread, along the first axis, of standard, min-max or no scaling."""
    if kind == "standard":
        center = exact_center(values)
        reach = np.maximum(np.ptp(values, axis=0), 1e-300)  # keeps the squares finite
        return center, reach * np.sqrt((((values - center) / reach) ** 2).mean(axis=0))
    low = values.min(axis=0)
    high = values.max(axis=0)
    if kind == "minmax":
        return low, high - low
    varies = high > low
    return np.where(varies, 0, low), 1.0 * varies
