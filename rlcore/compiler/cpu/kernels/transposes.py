"""Moves a block between the caller's layout, row by row, and ours, with the row innermost."""

import functools
from collections.abc import Callable

from rlcore.compiler.cpu.kernels.assembly import ELEMENTS, Writer
from rlcore.compiler.cpu.kernels.writer import At, Index, KernelWriter, Tile
from rlcore.compiler.cpu.layout import rows_held
from rlcore.compiler.machine import LANES


def gather(kernel: KernelWriter) -> None:
    """Copy the block's rows out of the batch at `%in0`."""
    place, block = kernel.task.place, kernel.block
    element = ELEMENTS[place.dtype]

    def load(row: str, lane: int, column: str) -> str:
        """From that column on, of the row that comes `lane` after `row` in the block."""
        entry = kernel.offset(kernel.offset("%rows", row, "i64"), lane, "i64")
        row_in_the_batch = kernel.pure(f"load i64, ptr {entry}")
        start = kernel.offset("%in0", row_in_the_batch, element, place.row_stride)
        return kernel.load(kernel.offset(start, column, element), 1, place.dtype)

    def target(row: str, column: str) -> str:
        return kernel.offset(kernel.offset("%out", row), column, scale=block)

    def move(row: str, column: str, count: int) -> None:
        kernel.width = count
        if count == 1:
            for lane in range(LANES):
                value = load(row, lane, column)
                kernel.store(value, kernel.offset(target(row, column), lane))
            return
        rows = [load(row, lane, column) for lane in range(LANES)]
        for lane, value in enumerate(_transposed(kernel, rows)):
            kernel.store(value, kernel.offset(target(row, column), lane * block))

    def some_rows(row: str) -> None:
        _columns(kernel, place.row_stride, functools.partial(move, row))

    kernel.loop(0, block, LANES, some_rows)


def scatter(kernel: KernelWriter) -> None:
    """Copy the block's real rows to the result at `%out`."""
    place = kernel.task.place
    element = ELEMENTS[place.dtype]

    def move(row: str, column: str) -> None:
        value = kernel.load(kernel.offset(kernel.offset("%in0", row), column, scale=kernel.block))
        start = kernel.offset("%out", row, element, place.row_stride)
        kernel.store(value, kernel.offset(start, column, element), 1, place.dtype)

    def each_row(row: str) -> None:
        kernel.loop(0, place.row_stride, 1, functools.partial(move, row))

    kernel.loop(0, "%valid", 1, each_row)


def row_major(kernel: KernelWriter) -> None:
    """Lay a stored [*K, N] out row by row, for vectors along N."""
    (node,) = kernel.task.node.args
    *depths, width = node.shape
    row_stride = kernel.task.place.row_stride

    def move(k: Index, row: str, column: str, count: int) -> None:
        kernel.width, kernel.lanes = LANES, row
        square = [(*k, At(column, start=i), At(row)) for i in range(count)]
        columns = [kernel.value(node, index) for index in square]
        corner = kernel.out(square[0]).pointer
        if count == 1:
            kernel.store(columns[0], corner, row_stride)
            return
        for lane, value in enumerate(_transposed(kernel, columns)):
            kernel.store(value, kernel.offset(corner, lane * row_stride))

    def some_rows(k: Index, row: str) -> None:
        _columns(kernel, width, functools.partial(move, k, row))

    def all_rows(tile: Tile) -> None:
        rows = rows_held(kernel.task.node, kernel.block)
        kernel.loop(0, rows, LANES, functools.partial(some_rows, tile[0]))

    kernel.tiles(tuple(depths), None, all_rows)


def _columns(writer: Writer, width: int, move: Callable[[str, int], None]) -> None:
    """Call `move(column, count)` for squares of columns, or for each one if there are few."""
    if width < LANES:
        writer.loop(0, width, 1, lambda column: move(column, 1))
        return

    def square(column: str) -> None:  # the last may overlap the one before
        late = writer.let(f"icmp sgt i64 {column}, {width - LANES}")
        move(writer.let(f"select i1 {late}, i64 {width - LANES}, i64 {column}"), LANES)

    writer.loop(0, width, LANES, square)


def _transposed(writer: Writer, rows: list[str]) -> list[str]:
    """Swap ever smaller off-diagonal squares of a square of vectors."""
    size = LANES // 2
    while size:
        # Rows pair up `size` apart. A shuffle numbers the lanes of the second on from `LANES`.
        upper = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
        lower = [lane + size for lane in upper]
        rows = [
            writer.shuffle(rows[i & ~size], rows[i | size], lower if i & size else upper)
            for i in range(LANES)
        ]
        size //= 2
    return rows
