"""Float32 matrix products, tuned for matrices that fit in a core's cache.

At these sizes a BLAS spends much of its time on calling, packing and threading. Here a tile of the
result stays in vector registers while both inputs are read where they lie. The tiles are written
in LLVM's portable vector types, so they compile for any CPU.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from rlcore.interfaces import Array
from rlcore.native.jit import jit

# These are the features by which numba keys its cache, so each kind of CPU gets its own tiles.
_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
# Six rows of sums, a row of `b` and a value of `a` fill AVX2's 16 registers, or AVX-512's 32.
LANES, WIDE_VECTORS = (16, 4) if _AVX512 else (8, 2)
_FLOAT, _INT32 = ir.FloatType(), ir.IntType(32)
_VECTOR, _MASK = ir.VectorType(_FLOAT, LANES), ir.VectorType(ir.IntType(1), LANES)


@jit
def affine(a: Array, b: Array, bias: Array, out: Array) -> None:
    """out [M, N] = a [M, K] @ b [K, N] + bias [N]"""
    _multiply(a.ctypes.data, a.shape[1], 1, b, bias.ctypes.data, 0, out)


@jit
def add_transposed_product(a: Array, b: Array, out: Array) -> None:
    """out [M, N] += a [K, M].T @ b [K, N]"""
    _multiply(a.ctypes.data, 1, a.shape[1], b, out.ctypes.data, out.shape[1], out)


class _Vectors:
    """Emits loads, stores and multiply-adds. With `width`, only that many lanes touch memory."""

    def __init__(self, builder: Any, width: Any) -> None:
        self.builder = builder
        self.mask = None
        if width is not None:
            lanes = ir.Constant(ir.VectorType(_INT32, LANES), list(range(LANES)))
            self.mask = builder.icmp_signed("<", lanes, self.splat(builder.trunc(width, _INT32)))

    def splat(self, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
        first = self.builder.insert_element(empty, scalar, _INT32(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(_INT32, LANES)(None))

    def load(self, pointer: Any) -> Any:
        pointer = self.builder.bitcast(pointer, _VECTOR.as_pointer())
        if self.mask is None:
            return self.builder.load(pointer, align=4)
        return self._call("masked.load", _VECTOR, pointer, _INT32(4), self.mask, _VECTOR(None))

    def store(self, value: Any, pointer: Any) -> None:
        pointer = self.builder.bitcast(pointer, _VECTOR.as_pointer())
        if self.mask is None:
            self.builder.store(value, pointer, align=4)
        else:
            self._call("masked.store", ir.VoidType(), value, pointer, _INT32(4), self.mask)

    def multiply_add(self, x: Any, y: Any, total: Any) -> Any:
        return self._call("fmuladd", _VECTOR, x, y, total)

    def _call(self, name: str, returns: Any, *arguments: Any) -> Any:
        name = f"llvm.{name}.v{LANES}f32" + (".p0" if name.startswith("masked") else "")
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)


def _tile(rows: int, vectors: int) -> Any:
    """Build `tile(operands, row, column)`. A tile one vector wide may overhang the last column."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        operands, row, column = arguments
        a, a_row, a_step, b, start, start_row, out, depth, width = cgutils.unpack_tuple(
            builder, operands
        )
        ops = _Vectors(builder, builder.sub(width, column) if vectors == 1 else None)

        def at(address: Any, index: Any, stride: Any, offset: Any) -> Any:
            pointer = builder.inttoptr(address, _FLOAT.as_pointer())
            return builder.gep(pointer, [builder.add(builder.mul(index, stride), offset)])

        tile_rows = [builder.add(row, row.type(index)) for index in range(rows)]
        columns = [builder.add(column, column.type(LANES * index)) for index in range(vectors)]
        totals = [
            [
                cgutils.alloca_once_value(builder, ops.load(at(start, i, start_row, j)))
                for j in columns
            ]
            for i in tile_rows
        ]
        with cgutils.for_range(builder, depth) as loop:
            b_values = [ops.load(at(b, loop.index, width, j)) for j in columns]
            for i, row_totals in zip(tile_rows, totals, strict=True):
                a_value = ops.splat(builder.load(at(a, i, a_row, builder.mul(loop.index, a_step))))
                for b_value, total in zip(b_values, row_totals, strict=True):
                    builder.store(ops.multiply_add(a_value, b_value, builder.load(total)), total)
        for i, row_totals in zip(tile_rows, totals, strict=True):
            for j, total in zip(columns, row_totals, strict=True):
                ops.store(builder.load(total), at(out, i, width, j))

    @intrinsic
    def tile(typing_context: Any, operands: Any, row: Any, column: Any) -> Any:
        return types.void(types.UniTuple(types.int64, 9), types.int64, types.int64), generate

    return tile


_wide_6, _wide_4, _wide_1 = (_tile(rows, WIDE_VECTORS) for rows in (6, 4, 1))
_narrow_8, _narrow_1 = _tile(8, 1), _tile(1, 1)


@jit
def _multiply(
    a: int, a_row: int, a_step: int, b: Array, start: int, start_row: int, out: Array
) -> None:
    """out[i, j] = start[i * start_row + j] + sum over k of a[i * a_row + k * a_step] * b[k, j]"""
    rows, width = out.shape
    operands = (a, a_row, a_step, b.ctypes.data, start, start_row, out.ctypes.data, len(b), width)
    wide = width - width % (WIDE_VECTORS * LANES)
    for column in range(0, wide, WIDE_VECTORS * LANES):
        row = 0
        while rows - row >= 6 and rows - row != 8:
            _wide_6(operands, row, column)
            row += 6
        while rows - row >= 4:
            _wide_4(operands, row, column)
            row += 4
        for last in range(row, rows):
            _wide_1(operands, last, column)
    for column in range(wide, width, LANES):
        for row in range(0, rows - 7, 8):
            _narrow_8(operands, row, column)
        for last in range(rows - rows % 8, rows):
            _narrow_1(operands, last, column)
