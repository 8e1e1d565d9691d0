"""The usual kernel: an expression, with at most one reduction in it, or a running sum."""

import functools
import math
from collections.abc import Sequence

from rlcore.compiler.cpu.kernels.assembly import Integer
from rlcore.compiler.cpu.kernels.tiling import axes_read, even_share, pieces, tiling_of
from rlcore.compiler.cpu.kernels.writer import At, Index, KernelWriter, Term, Tile, moved
from rlcore.compiler.cpu.tasks import Task
from rlcore.compiler.graph.nodes import IDENTITY, Node
from rlcore.compiler.machine import LANES

PARTIAL_TOTALS = 4  # of a reduction along the vectors, so that each need not wait for the last


def vector_axes(task: Task) -> list[int]:
    """Along which axes `compute` could run its vectors. In a block, it is always the row."""
    reduction = _reduction(task)
    shape = reduction.args[0].shape if reduction else task.node.shape
    scanned = task.node.detail if task.node.kind == "scan" else None
    axes = [axis for axis, size in enumerate(shape) if size > 1 and axis != scanned]
    return axes if axes and not task.place.row_stride else [len(shape)]


def compute(kernel: KernelWriter, vector_axis: int) -> None:
    task = kernel.task
    rows = kernel.block if task.place.row_stride else 1
    if task.node.kind == "scan" and task.node not in kernel.memory:
        _scan(kernel, rows, vector_axis)
    elif reduction := _reduction(task):
        _reduce(kernel, reduction, rows, vector_axis)
    else:
        kernel.tiles((*task.node.shape, rows), vector_axis, functools.partial(_map, kernel))


def _reduction(task: Task) -> Node | None:
    if task.node in task.reads:  # it only copies
        return None
    return task.node if task.node.kind == "reduce" else task.fused


def _map(kernel: KernelWriter, tile: Tile) -> None:
    (index,) = tile
    for node in kernel.task.earlier:
        value = kernel.instruction(node, index)
        kernel.store(value, kernel.address(*kernel.memory[node], index).pointer)
        kernel.remember(node, index, value)
    kernel.put(kernel.value(kernel.task.node, index), index)


def _reduce(kernel: KernelWriter, reduction: Node, rows: int, vector_axis: int) -> None:
    """Each total stays in a register, where the rest of the expression takes it up."""
    operation, axes, dropped = reduction.detail
    (operand,) = reduction.args
    multiplies = operand.detail in ("mul", "dot") and operand not in kernel.memory
    is_product = operation == "add" and multiplies
    factors = operand.args if is_product else (operand,)
    shape = (*(1 if axis in axes else size for axis, size in enumerate(operand.shape)), rows)
    sizes: dict[int, Integer] = {axis: operand.shape[axis] for axis in axes}

    def term(index: Index) -> list[str]:
        return [kernel.value(factor, index) for factor in factors]

    def finish(total: str, whole: Index) -> None:
        index = tuple(at for axis, at in enumerate(whole) if axis not in dropped)
        kernel.remember(reduction, index, total)
        kernel.put(kernel.value(kernel.task.node, index), index)

    def one_total(tile: Tile) -> None:
        (index,) = tile
        finish(_across_lanes(kernel, operation, term, sizes, vector_axis, index), index)

    def a_total_in_each_lane(tile: Tile) -> None:
        identities = [kernel.constant(IDENTITY[operation])] * len(tile)
        step = "dot" if is_product and operand.detail == "dot" else operation
        totals = kernel.fold(step, term, sizes, tile, identities)
        for total, index in zip(totals, tile, strict=True):
            finish(total, index)

    if vector_axis in axes:
        kernel.tiles(shape, None, one_total)
    elif is_product:
        first, second = (axes_read(factor) for factor in factors)
        tiling = tiling_of(shape, vector_axis, first, second, along_rows=rows > 1)
        kernel.tiles(shape, vector_axis, a_total_in_each_lane, tiling)
    else:
        kernel.tiles(shape, vector_axis, a_total_in_each_lane)


def _across_lanes(
    kernel: KernelWriter,
    operation: str,
    term: Term,
    sizes: dict[int, Integer],
    axis: int,
    index: Index,
) -> str:
    """A reduction in vectors along one of the reduced axes, as a vector of one lane."""
    other_sizes = {other: size for other, size in sizes.items() if other != axis}
    combine = functools.partial(kernel.combine, operation)

    def body(variable: str, *carried: str) -> Sequence[str]:
        kernel.lanes = variable
        tile = [moved(index, axis, At(variable, start=LANES * i)) for i in range(len(carried))]
        return kernel.fold(operation, term, other_sizes, tile, carried)

    size, results = int(sizes[axis]), []
    for piece in pieces(size, LANES, even_share(size // LANES, PARTIAL_TOTALS)):
        kernel.width = piece.width
        identities = [kernel.constant(IDENTITY[operation])] * piece.vectors
        step = piece.vectors * piece.width
        totals = kernel.loop(piece.start, piece.stop, step, body, identities)
        results.append(_into_one_lane(kernel, operation, functools.reduce(combine, totals)))
    return functools.reduce(combine, results)


def _into_one_lane(kernel: KernelWriter, operation: str, total: str) -> str:
    """Combine the halves of a vector, again and again."""
    while kernel.width > 1:
        half = math.ceil(kernel.width / 2)
        padding = kernel.constant(IDENTITY[operation])
        low = kernel.shuffle(total, padding, range(half))
        high = kernel.shuffle(total, padding, range(half, 2 * half))
        kernel.width = half
        total = kernel.combine(operation, low, high)
    return total


def _scan(kernel: KernelWriter, rows: int, vector_axis: int) -> None:
    node = kernel.task.node
    axis, (term,) = node.detail, node.args

    def step(first: Index, variable: str, total: str) -> list[str]:
        index = moved(first, axis, At(variable))
        total = kernel.binary("fadd", total, kernel.value(term, index))
        kernel.put(total, index)
        return [total]

    def body(tile: Tile) -> None:
        kernel.loop(0, node.shape[axis], 1, functools.partial(step, tile[0]), [kernel.constant(0)])

    kernel.tiles((*node.shape[:axis], 1, *node.shape[axis + 1 :], rows), vector_axis, body)
