"""The two float32 matrix products that a network spends its time in.

At a network's sizes, BLAS spends about as long packing its operands as multiplying them, and its
rounding depends on the batch's size. These keep a tile of the result in vector registers, and add
in a fixed order. Numba cannot be talked into that from plain loops, so the tiles are spelled out
with its `intrinsic` builder.

Everything here but the last two functions runs while compiling, and writes LLVM instructions.
So a Python loop is unrolled, and a `cgutils` loop is a loop in the machine code. A value annotated
`int` is known while compiling, and a `Value` only when the code runs.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import product, zip_longest
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ridgepole.arrays import Array
from ridgepole.models.compiled import LANES, compiled

Index = ir.IntType(64)
Value = Any  # of LLVM
Body = Callable[[Value, int], None]  # writes the code for one tile, given its start and its size


def _floats(lanes: int) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), lanes)


class _Emitter:
    """Writes loads, stores, multiply-adds and loops over three matrices: a, b and out."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.a, self.b, self.out = (
            context.make_array(signature.args[n])(context, builder, arguments[n]) for n in range(3)
        )

    def _address(self, matrix: Any, row: Value, column: Value, kind: Any) -> Value:
        build = self.builder
        row_stride, column_stride = cgutils.unpack_tuple(build, matrix.strides)
        if matrix is not self.a:  # only `a` may be a transposed view
            column_stride = Index(4)
        offset = build.add(build.mul(row, row_stride), build.mul(column, column_stride))
        start = build.bitcast(matrix.data, ir.IntType(8).as_pointer())
        return build.bitcast(build.gep(start, [offset]), kind.as_pointer())

    def plus(self, index: Value, amount: int) -> Value:
        return self.builder.add(index, Index(amount))

    def load(self, matrix: Any, row: Value, column: Value, lanes: int) -> Value:
        """Read a vector of neighbouring values from one row."""
        return self.builder.load(self._address(matrix, row, column, _floats(lanes)), align=4)

    def store(self, vector: Value, row: Value, column: Value) -> None:
        """Write a vector into one row of `out`."""
        self.builder.store(vector, self._address(self.out, row, column, vector.type), align=4)

    def pick(self, vector: Value, lanes: list[int], second: Value = None) -> Value:
        """Gather these lanes of a vector, or of two that are laid end to end."""
        chosen = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
        return self.builder.shuffle_vector(vector, vector if second is None else second, chosen)

    def broadcast(self, vector: Value, lanes: int) -> Value:
        """Repeat a vector's first lane."""
        return self.pick(vector, [0] * lanes)

    def totals(
        self, rows: Iterable[int], columns: Iterable[int], lanes: int
    ) -> dict[tuple[int, int], Value]:
        """Start a running vector sum for each place in a tile. LLVM keeps them in registers."""
        zero = ir.Constant(_floats(lanes), None)
        places = product(rows, columns)
        return {place: cgutils.alloca_once_value(self.builder, zero) for place in places}

    def add_product(self, total: Value, left: Value, right: Value) -> None:
        """total += left × right"""
        build = self.builder
        kind = ir.FunctionType(left.type, [left.type] * 3)
        name = f"llvm.fmuladd.v{left.type.count}f32"
        multiply_add = cgutils.get_or_insert_function(build.module, kind, name)
        build.store(build.call(multiply_add, [left, right, build.load(total)]), total)

    def sum_lanes(self, vectors: list[Value]) -> list[Value]:
        """Add up each vector's lanes. Two are halved into one, so every addition uses all lanes."""
        count = len(vectors)
        lanes = vectors[0].type.count
        half = lanes // 2
        while half:
            low = [lane for lane in range(2 * lanes) if lane // half % 2 == 0]
            high = [lane + half for lane in low]
            vectors = [
                self.builder.fadd(self.pick(first, low, second), self.pick(first, high, second))
                for first, second in zip_longest(vectors[::2], vectors[1::2])
            ]
            half //= 2
        return [self.pick(vectors[n // lanes], [n % lanes]) for n in range(count)]

    def cover(self, length: Value, sizes: tuple[int, ...], body: Body) -> None:
        """Cover 0…length with tiles of the largest size that fits. The last tile overlaps."""
        build = self.builder
        size = sizes[0]
        with build.if_else(build.icmp_signed(">=", length, Index(size))) as (fits, too_short):
            with fits, cgutils.for_range_slice(build, Index(0), length, Index(size)) as (start, _):
                last = self.plus(length, -size)
                body(build.select(build.icmp_signed("<", start, last), start, last), size)
            with too_short:
                if sizes[1:]:
                    self.cover(length, sizes[1:], body)

    def cover_closely(self, length: Value, sizes: tuple[int, int, int], body: Body) -> None:
        """Cover it likewise, but end in up to two middle-sized tiles where they overlap less."""
        build = self.builder
        large, middle, small = sizes
        remainder = build.urem(length, Index(large))
        overlap = build.urem(build.sub(Index(large), remainder), Index(large))
        middle_tiles = build.udiv(overlap, Index(large - middle))
        border = build.sub(length, build.mul(middle_tiles, Index(middle)))
        border = build.select(build.icmp_signed("<", border, Index(large)), Index(0), border)

        def past_border(start: Value, size: int) -> None:
            body(build.add(border, start), size)

        self.cover(border, (large,), body)
        self.cover(build.sub(length, border), (middle, small), past_border)


def _product(write: Callable[[_Emitter, Value, Value, Value], None]) -> Any:
    """Turn a writer of code into a function of (a, b, out, height, width, depth) for Numba.

    The result has `height` rows and `width` columns, and each value is a sum of `depth` products.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noinline")  # a copy at each call would be slow to compile
        write(_Emitter(context, builder, signature, arguments), *arguments[3:])

    def typed(typing: Any, a: Any, b: Any, out: Any, height: Any, width: Any, depth: Any) -> Any:
        return types.void(a, b, out, types.int64, types.int64, types.int64), generate

    return intrinsic(typed)


def _tile(emit: _Emitter, depth: Value, column: Value, columns: int, row: Value, rows: int) -> None:
    """Write one tile of a @ b: each of its rows is a sum of b's rows, times single values of a."""
    lanes = min(columns, LANES)
    starts = range(0, columns, lanes)
    totals = emit.totals(range(rows), starts, lanes)
    with cgutils.for_range(emit.builder, depth) as loop:
        k = loop.index
        right = {j: emit.load(emit.b, k, emit.plus(column, j), lanes) for j in starts}
        for i in range(rows):
            left = emit.broadcast(emit.load(emit.a, emit.plus(row, i), k, 1), lanes)
            for j in starts:
                emit.add_product(totals[i, j], left, right[j])
    for (i, j), total in totals.items():
        emit.store(emit.builder.load(total), emit.plus(row, i), emit.plus(column, j))


@_product
def _multiply(emit: _Emitter, height: Value, width: Value, depth: Value) -> None:
    def strip(column: Value, columns: int) -> None:
        # Six rows of two vectors leave just enough of sixteen registers for the operands.
        emit.cover_closely(height, (6, 4, 1), partial(_tile, emit, depth, column, columns))

    emit.cover(width, (2 * LANES, LANES, 4, 1), strip)


def _transposed_tile(
    emit: _Emitter, depth: Value, lanes: int, row: Value, rows: int, column: Value, columns: int
) -> None:
    """Write one tile of a @ b.T: each of its values is a row of a, dotted with a row of b."""
    build = emit.builder
    totals = emit.totals(range(rows), range(columns), lanes)

    def add_products(k: Value, mask: Value = None) -> None:
        right = [emit.load(emit.b, emit.plus(column, j), k, lanes) for j in range(columns)]
        if mask is not None:
            right = [build.select(mask, vector, ir.Constant(vector.type, None)) for vector in right]
        for i in range(rows):
            left = emit.load(emit.a, emit.plus(row, i), k, lanes)
            for j in range(columns):
                emit.add_product(totals[i, j], left, right[j])

    in_whole_vectors = build.and_(depth, Index(-lanes))
    with cgutils.for_range_slice(build, Index(0), in_whole_vectors, Index(lanes)) as (k, _):
        add_products(k)

    # One last vector ends where the rows do. Its lanes that were already counted are masked.
    with build.if_then(build.icmp_signed("<", in_whole_vectors, depth)):
        to_end = ir.Constant(ir.VectorType(Index, lanes), list(range(lanes, 0, -1)))
        left_over = build.insert_element(to_end, build.sub(depth, in_whole_vectors), Index(0))
        last = emit.plus(depth, -lanes)
        add_products(last, build.icmp_signed("<=", to_end, emit.broadcast(left_over, lanes)))

    sums = emit.sum_lanes([build.load(total) for total in totals.values()])
    for (i, j), total in zip(totals, sums, strict=True):
        emit.store(total, emit.plus(row, i), emit.plus(column, j))


@_product
def _multiply_transposed(emit: _Emitter, height: Value, width: Value, depth: Value) -> None:
    def strip(lanes: int, row: Value, rows: int) -> None:
        emit.cover(width, (3, 1), partial(_transposed_tile, emit, depth, lanes, row, rows))

    fills_a_vector = emit.builder.icmp_signed(">=", depth, Index(LANES))
    with emit.builder.if_else(fills_a_vector) as (deep, shallow):
        with deep:
            emit.cover(height, (4, 1), partial(strip, LANES))
        with shallow:
            emit.cover(height, (4, 1), partial(strip, 1))


@compiled()
def multiply(a: Array, b: Array, out: Array, columns: int) -> None:
    """out = a @ b, in the first `columns` columns. `a` may be a transposed view."""
    _multiply(a, b, out, len(out), columns, a.shape[1])


@compiled()
def multiply_transposed(a: Array, b: Array, out: Array, columns: int) -> None:
    """out = a @ b.T, over the first `columns` columns of both."""
    _multiply_transposed(a, b, out, len(out), out.shape[1], columns)
