"""Views, joins, look-ups, reductions and products of nodes. Operations are made of these."""

import math
from collections.abc import Sequence

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import (
    BETWEEN_ROWS,
    IDENTITY,
    Node,
    Read,
    Reduction,
    Shape,
    apply,
    expand,
    in_own_memory,
)
from rlcore.compiler.machine import LANES

Dims = int | Sequence[int] | None  # as PyTorch's `dim` argument, where None stands for all
MIXES_ROWS = "a reshape that mixes the rows of the batch"


def permute(x: Node, order: Sequence[int]) -> Node:
    order = [i % len(order) for i in order]
    shape = tuple(x.shape[i] for i in order)
    if x.kind == "view" and x.detail == tuple(map(Read, order)):
        original = x.args[0]
        if original.shape == shape and (original.axis is None) == (x.axis is None):
            return original  # it undoes an earlier one
    reads = tuple(Read(order.index(i)) for i in range(len(order)))
    axis = None if x.axis is None else order.index(x.axis)
    return Node("view", (x,), shape, axis, reads)


def narrow(x: Node, dim: int, start: int, length: int, step: int = 1) -> Node:
    dim %= len(x.shape)
    if (start, length) == (0, x.shape[dim]):
        return x
    shape = _resized(x, dim, length)
    if not length:
        return expand(0, shape, x.axis)
    _within_a_row(x, dim)
    if x.kind == "concat" and x.detail == dim:  # it may lie within one of the parts
        first = start
        for part in x.args:
            last = first + step * (length - 1)
            if 0 <= first <= last < part.shape[dim]:
                return expand(narrow(part, dim, first, length, step), shape, x.axis)
            first -= part.shape[dim]
    return Node("view", (x,), shape, x.axis, _reads_but_for(x, Read(dim, step, start)))


def flip(x: Node, dim: int) -> Node:
    dim %= len(x.shape)
    _within_a_row(x, dim)
    backwards = Read(dim, -1, x.shape[dim] - 1)
    return Node("view", (x,), x.shape, x.axis, _reads_but_for(x, backwards))


def reshape(x: Node, shape: Shape, axis: int | None) -> Node:
    if x.varies and (axis is None or math.prod(x.shape[: x.axis]) != math.prod(shape[:axis])):
        raise Unsupported(MIXES_ROWS)
    return reshape_each_row(x, shape, axis)


def reshape_each_row(x: Node, shape: Shape, axis: int | None) -> Node:
    """Other axes may pass the batch's on the way, which `RowOrder` must have allowed."""
    if (x.shape, x.axis) == (shape, axis):
        return x
    if _without_ones(x.shape) != _without_ones(shape):
        return Node("reshape", (in_own_memory(x),), shape, axis)  # no view can do this
    if x.kind == "view" and _only_adds_or_drops_ones(x):
        original = x.args[0]
        if original.kind == "reduce" and (original.shape, original.axis) == (shape, axis):
            return original  # so that what follows a matrix product can join its kernel
    kept = (i for i, size in enumerate(shape) if size != 1)
    reads = tuple(Read(None if size == 1 else next(kept)) for size in x.shape)
    return Node("view", (x,), shape, axis, reads)


def unsqueeze(x: Node, dim: int) -> Node:
    dim %= len(x.shape) + 1
    axis = x.axis
    if axis is not None and axis >= dim:
        axis += 1
    return reshape(x, (*x.shape[:dim], 1, *x.shape[dim:]), axis)


def squeeze(x: Node, dim: int) -> Node:
    dim %= len(x.shape)
    axis = x.axis
    if axis is not None and axis > dim:
        axis -= 1
    return reshape(x, x.shape[:dim] + x.shape[dim + 1 :], axis)


def concat(parts: Sequence[Node], dim: int) -> Node:
    parts = [part for part in parts if part.size] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    dim %= len(parts[0].shape)
    _within_a_row(parts[0], dim)
    shape = _resized(parts[0], dim, sum(part.shape[dim] for part in parts))
    return Node("concat", tuple(parts), shape, parts[0].axis, dim)


def overwrite(x: Node, part: Node, dim: int, start: int) -> Node:
    """`x`, with `part` in place of its entries from `start` on."""
    stop = start + part.shape[dim]
    before = narrow(x, dim, 0, start)
    after = narrow(x, dim, stop, x.shape[dim] - stop)
    return concat([before, part, after], dim)


def positions(x: Node, dim: int) -> Node:
    """0, 1, 2 and so on along `dim`, in a shape that broadcasts with `x`."""
    dim %= len(x.shape)
    _within_a_row(x, dim)
    ones = (1,) * (len(x.shape) - dim - 1)
    return reshape(Node("iota", (), (x.shape[dim],)), (x.shape[dim], *ones), None)


def take(x: Node, dim: int, index: Node) -> Node:
    """The entries along `dim` at `index`, which broadcasts with `x` along the other axes."""
    _within_a_row(x, dim)
    if None not in (x.axis, index.axis) and x.axis != index.axis:
        raise Unsupported(BETWEEN_ROWS)
    shape = tuple(map(max, _resized(x, dim, 1), index.shape))
    axis = x.axis if index.axis is None else index.axis
    base = x
    while base.kind == "view":
        base = base.args[0]
    stored = apply("copy", x) if base.kind in ("iota", "literal") else x
    return Node("take", (stored, index), shape, axis, dim)


def put(values: Node, dim: int, index: Node, size: int) -> Node:
    """The reverse of `take`: `size` zeros along `dim`, with each value added at its index."""
    _within_a_row(values, dim)
    return Node("put", (values, index), _resized(values, dim, size), values.axis, dim)


def cumulative_sum(x: Node, dim: int) -> Node:
    dim %= len(x.shape)
    _within_a_row(x, dim)
    return Node("scan", (x,), x.shape, x.axis, dim)


def dimensions(x: Node, dims: Dims) -> Shape:
    """PyTorch's `dim` argument as a sorted tuple of axes."""
    if not x.shape:
        return ()
    if isinstance(dims, int):
        dims = [dims]
    return tuple(sorted(dim % len(x.shape) for dim in dims or range(len(x.shape))))


def reduce(operation: str, x: Node, dims: Dims) -> Node:
    """Keeps the reduced axes, with a size of 1."""
    axes = dimensions(x, dims)
    shape = tuple(1 if i in axes else size for i, size in enumerate(x.shape))
    if not x.size:
        return expand(IDENTITY[operation], shape, None if x.axis in axes else x.axis)
    if shape != x.shape:
        x = _reduce_within_a_row(operation, x, axes, shape)
    if x.axis not in axes:
        return x
    lanes = Node("batch_reduce", (x,), (*shape, LANES), None, operation)
    return squeeze(reduce(operation, lanes, -1), -1)


def _reduce_within_a_row(operation: str, x: Node, axes: Shape, shape: Shape) -> Node:
    summed = tuple(i for i in axes if i != x.axis or x.shape[i] > 1)
    dropped = tuple(i for i in summed if i != x.axis)
    remaining = [i for i in range(len(shape)) if i not in dropped]
    smaller = tuple(shape[i] for i in remaining)
    axis = None if x.axis is None else remaining.index(x.axis)
    result = Node("reduce", (x,), smaller, axis, Reduction(operation, summed, dropped))
    return reshape(result, shape, x.axis)


def _only_adds_or_drops_ones(view: Node) -> bool:
    axes = [read.axis for read in view.detail if read.axis is not None]
    is_whole = all((read.step, read.start) == (1, 0) for read in view.detail)
    return is_whole and axes == sorted(axes) and view.size == view.args[0].size


def _reads_but_for(x: Node, read: Read) -> tuple[Read, ...]:
    """Each axis of `x` as it is, but for that of `read`."""
    return tuple(read if axis == read.axis else Read(axis) for axis in range(len(x.shape)))


def _without_ones(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def _resized(x: Node, dim: int, size: int) -> Shape:
    return (*x.shape[:dim], size, *x.shape[dim + 1 :])


def _within_a_row(x: Node, dim: int) -> None:
    if dim == x.axis:
        raise Unsupported(BETWEEN_ROWS)
