"""A vector of float32 values for compiled code, with +, −, ×, `abs` and `min` taken lane by lane.

Numba vectorises a simple loop, but keeps its running sums in memory. A `Vector` stays in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ridgepole.arrays import Array
from ridgepole.models.compiled import LANES

WIDTH = 4 * LANES  # four registers, so that one addition need not wait for the last
_FLOATS, _WHOLES = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{WIDTH}")


_VECTOR = Vector()
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def in_blocks(values: Array) -> Array:
    """(…, rows, count) → (…, blocks, rows, WIDTH), padded with zeros. Each vector starts on a cache line."""
    *outer, rows, count = values.shape
    shape = (*outer, -(-count // WIDTH), rows, WIDTH)
    memory = np.zeros(np.prod(shape) + 16, values.dtype)
    blocks = memory[-memory.ctypes.data % 64 // memory.itemsize :][: len(memory) - 16].reshape(shape)
    for block, start in enumerate(range(0, count, WIDTH)):
        blocks[..., block, :, : count - start] = values[..., start : start + WIDTH]
    return blocks


def _lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    first = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _WHOLES(None))


def _define(function: Any, emit: Callable[..., Any], count: int) -> None:
    """`function` of vectors. Of two operands, either may be a number, which then stands in every lane."""

    def one(a: Any) -> Any:
        return _VECTOR if a == _VECTOR else None

    def two(a: Any, b: Any) -> Any:
        return one(a) or one(b)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_lanes(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    type_callable(function)(lambda context: one if count == 1 else two)
    for kinds in [(Vector,)] if count == 1 else [(Vector, Vector), (Vector, types.Float), (types.Float, Vector)]:
        lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32"), values)

    return emit


def sqrt(x: Any) -> Any: ...


def floor(x: Any) -> Any: ...


def power_of_half(whole: Any) -> Any:
    """2⁻ⁿ, for n from 0 to 126."""


def _power_of_half(builder: Any, whole: Any) -> Any:
    exponent = builder.sub(_WHOLES([127] * WIDTH), builder.fptosi(whole, _WHOLES))
    return builder.bitcast(builder.shl(exponent, _WHOLES([23] * WIDTH)), _FLOATS)


_define(operator.add, ir.IRBuilder.fadd, 2)
_define(operator.sub, ir.IRBuilder.fsub, 2)
_define(operator.mul, ir.IRBuilder.fmul, 2)
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), 2)
_define(abs, _llvm("fabs"), 1)
_define(sqrt, _llvm("sqrt"), 1)
_define(floor, _llvm("floor"), 1)
_define(power_of_half, _power_of_half, 1)


_intrinsic: Callable[[Any], Any] = intrinsic  # whose functions are called without their first argument


@_intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, in one step where the processor has that."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _llvm("fmuladd")(builder, *values)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(builder.bitcast(matrix.data, _FLOATS.as_pointer()), [values[1]])


@_intrinsic
def zeros(typing: Any) -> Any:
    return _VECTOR(), lambda *_: _FLOATS(None)


@_intrinsic
def load(typing: Any, matrix: Any, row: Any) -> Any:
    """A row of a contiguous (rows, WIDTH) float32 matrix."""
    return _VECTOR(matrix, types.int64), lambda *given: given[1].load(_address(*given), align=4)


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(matrix, types.int64, vector), generate
