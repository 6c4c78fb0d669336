"""The two float32 matrix products that a network spends its time in.

At a network's sizes, BLAS spends about as long packing its operands as multiplying them, and its rounding
depends on the batch's size. These keep a tile of the result in vector registers and add in a fixed order.
Numba cannot be talked into that from plain loops, so the tiles are spelled out with its `intrinsic` builder.
"""

from collections.abc import Callable
from itertools import product, zip_longest
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ridgepole.arrays import Array
from ridgepole.models.compiled import LANES, compiled

FLOAT, INDEX = ir.FloatType(), ir.IntType(64)


class _Tile:
    """Emits loads, stores and multiply-adds on three matrices: a, b and out."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.a, self.b, self.out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )

    def _address(self, matrix: Any, row: Any, column: Any, kind: Any) -> Any:
        build = self.builder
        down, across = cgutils.unpack_tuple(build, matrix.strides)
        step = across if matrix is self.a else INDEX(4)  # only `a` may be a transposed view
        offset = build.add(build.mul(row, down), build.mul(column, step))
        start = build.bitcast(matrix.data, ir.IntType(8).as_pointer())
        return build.bitcast(build.gep(start, [offset]), kind.as_pointer())

    def plus(self, index: Any, amount: int) -> Any:
        return self.builder.add(index, INDEX(amount))

    def load(self, matrix: Any, row: Any, column: Any, lanes: int) -> Any:
        return self.builder.load(self._address(matrix, row, column, ir.VectorType(FLOAT, lanes)), align=4)

    def store(self, value: Any, row: Any, column: Any) -> None:
        self.builder.store(value, self._address(self.out, row, column, value.type), align=4)

    def pick(self, vector: Any, lanes: Any, second: Any = None) -> Any:
        """These lanes of a vector, or of two that are laid end to end."""
        chosen = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return self.builder.shuffle_vector(vector, vector if second is None else second, chosen)

    def zero(self, lanes: int) -> Any:
        return cgutils.alloca_once_value(self.builder, ir.Constant(ir.VectorType(FLOAT, lanes), None))

    def add_product(self, total: Any, left: Any, right: Any) -> None:
        kind = ir.FunctionType(left.type, [left.type] * 3)
        fused = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.fmuladd.v{left.type.count}f32")
        self.builder.store(self.builder.call(fused, [left, right, self.builder.load(total)]), total)

    def across(self, vectors: list[Any]) -> list[Any]:
        """The sum of each vector's lanes. Two are halved into one, so that every addition uses all its lanes."""
        count, lanes = len(vectors), vectors[0].type.count
        half = lanes
        while (half := half // 2) > 0:
            low, high = ([lane for lane in range(2 * lanes) if lane // half % 2 == side] for side in (0, 1))
            pairs = zip_longest(vectors[::2], vectors[1::2])
            vectors = [self.builder.fadd(self.pick(a, low, b), self.pick(a, high, b)) for a, b in pairs]
        return [self.pick(vectors[n // lanes], [n % lanes]) for n in range(count)]

    def stack(self, length: Any, sizes: tuple[int, int, int], body: Callable[[Any, int], None]) -> None:
        """As `cover`, but ending in up to two tiles of the middle size where that wastes less."""
        build, (large, middle, small) = self.builder, sizes
        waste = build.urem(build.sub(INDEX(large), build.urem(length, INDEX(large))), INDEX(large))
        ending = build.mul(build.udiv(waste, INDEX(large - middle)), INDEX(middle))
        start = build.sub(length, ending)
        start = build.select(build.icmp_signed("<", start, INDEX(large)), INDEX(0), start)
        self.cover(start, (large,), body)
        self.cover(build.sub(length, start), (middle, small), lambda at, size: body(build.add(start, at), size))

    def cover(self, length: Any, sizes: tuple[int, ...], body: Callable[[Any, int], None]) -> None:
        """Run `body(start, size)` over 0…length with the largest size that fits. The last tile overlaps."""
        build, size = self.builder, sizes[0]
        with build.if_else(build.icmp_signed(">=", length, INDEX(size))) as (fits, smaller):
            with fits, cgutils.for_range_slice(build, INDEX(0), length, INDEX(size)) as (start, _):
                last = self.plus(length, -size)
                body(build.select(build.icmp_signed("<", start, last), start, last), size)
            with smaller:
                if sizes[1:]:
                    self.cover(length, sizes[1:], body)


def _emitter(emit: Callable[..., None]) -> Any:
    def typed(typing: Any, a: Any, b: Any, out: Any, height: Any, width: Any, depth: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            builder.function.attributes.add("noinline")  # a copy at each call would only slow compilation
            emit(_Tile(context, builder, signature, arguments), *arguments[3:])

        return types.void(a, b, out, types.int64, types.int64, types.int64), generate

    return intrinsic(typed)


@_emitter
def _multiply(tile: _Tile, height: Any, width: Any, depth: Any) -> None:
    def fill(row: Any, rows: int, column: Any, columns: int) -> None:
        lanes = min(columns, LANES)
        starts = range(0, columns, lanes)
        totals = {place: tile.zero(lanes) for place in product(range(rows), starts)}
        with cgutils.for_range(tile.builder, depth) as k:
            right = {j: tile.load(tile.b, k.index, tile.plus(column, j), lanes) for j in starts}
            for i in range(rows):
                left = tile.pick(tile.load(tile.a, tile.plus(row, i), k.index, 1), [0] * lanes)
                for j in starts:
                    tile.add_product(totals[i, j], left, right[j])
        for (i, j), total in totals.items():
            tile.store(tile.builder.load(total), tile.plus(row, i), tile.plus(column, j))

    def strip(column: Any, columns: int) -> None:
        tile.stack(height, (6, 4, 1), lambda row, rows: fill(row, rows, column, columns))

    tile.cover(width, (2 * LANES, LANES, 4, 1), strip)


@_emitter
def _multiply_transposed(tile: _Tile, height: Any, width: Any, depth: Any) -> None:
    build = tile.builder

    def fill(row: Any, rows: int, column: Any, columns: int, lanes: int) -> None:
        totals = {place: tile.zero(lanes) for place in product(range(rows), range(columns))}

        def add_up(k: Any, wanted: Any = None) -> None:
            right = [tile.load(tile.b, tile.plus(column, j), k, lanes) for j in range(columns)]
            if wanted is not None:
                right = [build.select(wanted, vector, ir.Constant(vector.type, None)) for vector in right]
            for i in range(rows):
                left = tile.load(tile.a, tile.plus(row, i), k, lanes)
                for j in range(columns):
                    tile.add_product(totals[i, j], left, right[j])

        whole = build.and_(depth, INDEX(-lanes))
        with cgutils.for_range_slice(build, INDEX(0), whole, INDEX(lanes)) as (k, _):
            add_up(k)
        with build.if_then(build.icmp_signed("<", whole, depth)):  # the last vector overlaps: mask what was counted
            to_end = ir.Constant(ir.VectorType(INDEX, lanes), list(range(lanes, 0, -1)))
            left_over = build.insert_element(to_end, build.sub(depth, whole), INDEX(0))
            add_up(tile.plus(depth, -lanes), build.icmp_signed("<=", to_end, tile.pick(left_over, [0] * lanes)))
        for (i, j), total in zip(totals, tile.across([build.load(t) for t in totals.values()]), strict=True):
            tile.store(total, tile.plus(row, i), tile.plus(column, j))

    def cover(lanes: int) -> None:
        def strip(row: Any, rows: int) -> None:
            tile.cover(width, (3, 1), lambda column, columns: fill(row, rows, column, columns, lanes))

        tile.cover(height, (4, 1), strip)

    with build.if_else(build.icmp_signed(">=", depth, INDEX(LANES))) as (deep, shallow):
        with deep:
            cover(LANES)
        with shallow:
            cover(1)


@compiled()
def multiply(a: Array, b: Array, out: Array, columns: int) -> None:
    """out = a @ b, in the first `columns` columns. `a` may be a transposed view."""
    _multiply(a, b, out, len(out), columns, a.shape[1])


@compiled()
def multiply_transposed(a: Array, b: Array, out: Array, columns: int) -> None:
    """out = a @ b.T, over the first `columns` columns of both."""
    _multiply_transposed(a, b, out, len(out), out.shape[1], columns)
