"""Moves a block between the caller's layout, row by row, and ours, with the row innermost."""

import functools
from collections.abc import Callable

from rlcore.compiler.cpu.assembly import ELEMENTS, Writer
from rlcore.compiler.cpu.kernels import Kernel
from rlcore.compiler.machine import LANES


def gather(kernel: Kernel) -> None:
    """Copy the block's rows out of the batch at `%in0`."""
    place, block = kernel.task.place, kernel.block
    element = ELEMENTS[place.dtype]

    def source(row: str, lane: int, column: str) -> str:
        index = kernel.pure(
            f"load i64, ptr {kernel.offset(kernel.offset('%rows', row, 'i64'), lane, 'i64')}"
        )
        return kernel.offset(
            kernel.offset("%in0", index, element, place.row_stride), column, element
        )

    def target(row: str, lane: int, column: str) -> str:
        return kernel.offset(
            kernel.offset(kernel.offset("%out", row), column, scale=block), lane * block
        )

    def move(row: str, column: str, count: int) -> None:
        if count == 1:
            kernel.width = 1
            for lane in range(LANES):
                value = kernel.load(source(row, lane, column), 1, place.dtype)
                kernel.store(value, kernel.offset(target(row, 0, column), lane))
            return
        kernel.width = LANES
        rows = [kernel.load(source(row, lane, column), 1, place.dtype) for lane in range(LANES)]
        for lane, value in enumerate(_transposed(kernel, rows)):
            kernel.store(value, target(row, lane, column))

    kernel.loop(
        0,
        block,
        LANES,
        lambda row: _columns(kernel, place.row_stride, functools.partial(move, row)),
    )


def scatter(kernel: Kernel) -> None:
    """Copy the block's real rows to the result at `%out`."""
    place = kernel.task.place
    element = ELEMENTS[place.dtype]

    def move(row: str, column: str) -> None:
        value = kernel.load(kernel.offset(kernel.offset("%in0", row), column, scale=kernel.block))
        target = kernel.offset(
            kernel.offset("%out", row, element, place.row_stride), column, element
        )
        kernel.store(value, target, 1, place.dtype)

    kernel.loop(
        0,
        "%valid",
        1,
        lambda row: kernel.loop(0, place.row_stride, 1, functools.partial(move, row)),
    )


def row_major(kernel: Kernel) -> None:
    """Lay a stored [K, N] out row by row, for vectors along N."""
    (node,) = kernel.task.node.args
    depth, width = node.shape

    def move(k: str, row: str, column: str, count: int) -> None:
        kernel.width, kernel.lanes = LANES, row
        square = [((k, 1, 0), (column, 1, i), (row, 1, 0)) for i in range(count)]
        columns = [kernel.value(node, index) for index in square]
        corner = kernel.address("%out", kernel.task.place, square[0])[0]
        if count == 1:
            return kernel.store(columns[0], corner, depth * width)
        for lane, value in enumerate(_transposed(kernel, columns)):
            kernel.store(value, kernel.offset(corner, lane * depth * width))

    def rows(k: str) -> None:
        kernel.loop(
            0,
            kernel.block,
            LANES,
            lambda row: _columns(kernel, width, functools.partial(move, k, row)),
        )

    kernel.loop(0, depth, 1, rows)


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
        low = [lane + (LANES - size) * bool(lane & size) for lane in range(LANES)]
        halves = low, [lane + size for lane in low]
        rows = [
            writer.shuffle(rows[i & ~size], rows[i | size], halves[bool(i & size)])
            for i in range(LANES)
        ]
        size //= 2
    return rows
