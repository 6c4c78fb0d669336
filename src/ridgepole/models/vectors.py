"""A vector of float32 values for compiled code, with +, −, ×, `abs` and `min` taken lane by lane.

Numba vectorises a simple loop, but keeps its running sums in memory. A `Vector` stays in registers.
Apart from `in_blocks`, the functions here can be called only from compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ridgepole.arrays import Array
from ridgepole.models.compiled import LANES, aligned_zeros

WIDTH = 4 * LANES  # four registers, so that one addition need not wait for the last
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class Vector(types.Type):
    """The type by which Numba knows WIDTH float32 values."""

    def __init__(self) -> None:
        super().__init__(f"float32x{WIDTH}")


_VECTOR = Vector()
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def in_blocks(values: Array) -> Array:
    """Cut (…, rows, count) into vectors, as (…, blocks, rows, WIDTH), padded with zeros."""
    *outer, rows, count = values.shape
    blocks = aligned_zeros((*outer, -(-count // WIDTH), rows, WIDTH), values.dtype)
    for block, start in enumerate(range(0, count, WIDTH)):
        blocks[..., block, :, : count - start] = values[..., start : start + WIDTH]
    return blocks


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Return a vector as it is, and a number repeated in every lane."""
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _unary_type(a: Any) -> Any:
    return _VECTOR if a == _VECTOR else None


def _binary_type(a: Any, b: Any) -> Any:
    return _unary_type(a) or _unary_type(b)


def _define(function: Any, emit: Callable[..., Any], operands: int) -> None:
    """Teach Numba `function` of vectors, as the instructions that `emit` writes.

    Of two operands, either may be a number, which then stands in every lane.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        typed = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, kind) for value, kind in typed))

    if operands == 1:
        type_callable(function)(lambda context: _unary_type)
        lower_builtin(function, Vector)(lower)
    else:
        type_callable(function)(lambda context: _binary_type)
        for kinds in [(Vector, Vector), (Vector, types.Float), (types.Float, Vector)]:
            lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    """Return an emitter that calls one of LLVM's own vector functions."""

    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, values)

    return emit


def sqrt(x: Any) -> Any:
    """Take the square root of each lane."""


def floor(x: Any) -> Any:
    """Round each lane down."""


def power_of_half(n: Any) -> Any:
    """Return 2⁻ⁿ, for whole n from 0 to 126."""


def _power_of_half(builder: Any, n: Any) -> Any:
    # A float32 holds its exponent plus 127, above 23 bits of fraction.
    exponent = builder.sub(_INTEGERS([127] * WIDTH), builder.fptosi(n, _INTEGERS))
    return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * WIDTH)), _FLOATS)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


_define(operator.add, ir.IRBuilder.fadd, operands=2)
_define(operator.sub, ir.IRBuilder.fsub, operands=2)
_define(operator.mul, ir.IRBuilder.fmul, operands=2)
_define(min, _minimum, operands=2)
_define(abs, _llvm("fabs"), operands=1)
_define(sqrt, _llvm("sqrt"), operands=1)
_define(floor, _llvm("floor"), operands=1)
_define(power_of_half, _power_of_half, operands=1)


# Untyped, since an intrinsic is called without its first argument.
_intrinsic: Callable[[Any], Any] = intrinsic


@_intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a × b + c, in one step where the processor has that."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _llvm("fmuladd")(builder, *values)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Point to the row that a call's first two arguments name: a matrix, and a row number."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(builder.bitcast(matrix.data, _FLOATS.as_pointer()), [values[1]])


@_intrinsic
def zeros(typing: Any) -> Any:
    """Return a vector of zeros."""
    return _VECTOR(), lambda *_: _FLOATS(None)


@_intrinsic
def load(typing: Any, matrix: Any, row: Any) -> Any:
    """Read a row of a contiguous (rows, WIDTH) float32 matrix."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _VECTOR(matrix, types.int64), generate


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """Write a row of such a matrix."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(matrix, types.int64, vector), generate
