"""Kernels that add values at indices, as the gradient of a look-up does."""

import functools

from rlcore.compiler.cpu.kernels.writer import FIRST, At, Index, KernelWriter, Tile, moved


def put(kernel: KernelWriter) -> None:
    """Start from zeros. Vectors run only along an axis on which the index is the same."""
    node = kernel.task.node
    values, picks = node.args
    rows = kernel.block if node.varies else 1
    shape = (*values.shape, rows)
    shape_of_picks = (*picks.shape, rows if picks.varies else 1)
    shared = [axis for axis, size in enumerate(shape) if size > shape_of_picks[axis]]
    row_axis = len(node.shape)

    def clear(tile: Tile) -> None:
        kernel.put(kernel.constant(0), tile[0])

    def add(tile: Tile) -> None:
        (index,) = tile
        position = kernel.position(picks, index, node.shape[node.detail])
        _add(kernel, kernel.value(values, index), moved(index, node.detail, At(position)))

    kernel.tiles((*node.shape, rows), row_axis if node.varies else row_axis - 1, clear)
    kernel.width, kernel.lanes = 1, None
    kernel.tiles(shape, max(shared, default=None), add)


def batch_put(kernel: KernelWriter) -> None:
    """totals [index [K, 1]] += values [K, N] for each row of the block."""
    node = kernel.task.node
    values, picks = node.args
    count, width = values.shape

    def each_entry(row: str, k: str) -> None:
        kernel.width = 1
        position = kernel.position(picks, (At(k), FIRST, At(row)), node.shape[0])

        def add(tile: Tile) -> None:
            ((column,),) = tile
            value = kernel.value(values, (At(k), column, At(row)))
            _add(kernel, value, (At(position), column, FIRST))

        kernel.tiles((width,), 0, add)

    def each_row(row: str) -> None:
        kernel.loop(0, count, 1, functools.partial(each_entry, row))

    kernel.loop(0, "%valid", 1, each_row)


def _add(kernel: KernelWriter, value: str, index: Index) -> None:
    total = kernel.load(*kernel.out(index))
    kernel.put(kernel.binary("fadd", total, value), index)
