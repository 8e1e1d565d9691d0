"""Kernels that add values at indices, as the gradient of a look-up does."""

import functools

from rlcore.compiler.cpu.kernels import FIRST, Index, Kernel, moved


def put(kernel: Kernel) -> None:
    """Start from zeros. Vectors run only along an axis on which the index is the same."""
    node = kernel.task.node
    values, picks = node.args
    rows = kernel.block if node.varies else 1
    shape = (*values.shape, rows)
    picked = (*picks.shape, rows if picks.varies else 1)
    shared = [axis for axis, size in enumerate(shape) if size > picked[axis]]

    def clear(tile: list[Index]) -> None:
        kernel.put(kernel.constant(0), tile[0])

    def add(tile: list[Index]) -> None:
        (at,) = tile
        position = kernel.position(picks, at, node.shape[node.detail])
        _add(kernel, kernel.value(values, at), moved(at, node.detail, (position, 1, 0)))

    kernel.tiles((*node.shape, rows), len(shape) - (1 if node.varies else 2), clear)
    kernel.width, kernel.lanes = 1, None
    kernel.tiles(shape, max(shared, default=None), add)


def batch_put(kernel: Kernel) -> None:
    """totals [index [K, 1]] += values [K, N] for each row of the block."""
    values, picks = kernel.task.node.args
    count, width = values.shape

    def entry(row: str, k: str) -> None:
        kernel.width = 1
        position = kernel.position(
            picks, ((k, 1, 0), FIRST, (row, 1, 0)), kernel.task.node.shape[0]
        )

        def add(tile: list[Index]) -> None:
            ((column,),) = tile
            value = kernel.value(values, ((k, 1, 0), column, (row, 1, 0)))
            _add(kernel, value, ((position, 1, 0), column, FIRST))

        kernel.tiles((width,), 0, add)

    kernel.loop(0, "%valid", 1, lambda row: kernel.loop(0, count, 1, functools.partial(entry, row)))


def _add(kernel: Kernel, value: str, index: Index) -> None:
    total = kernel.load(*kernel.address("%out", kernel.task.place, index))
    kernel.put(kernel.binary("fadd", total, value), index)
