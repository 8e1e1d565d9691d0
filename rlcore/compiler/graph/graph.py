"""The few kinds of node to which every PyTorch operation is reduced.

A tensor has at most one batch axis, and its node describes one row of the batch: the shape that
the tensor would have if the batch held a single row. So a graph holds for every batch size.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rlcore.compiler.graph.bounds import Bounds, bounds_of
from rlcore.compiler.machine import LANES

Shape = tuple[int, ...]
# Along one axis of its argument, a view reads `step * index[axis] + start`, or just `start`.
Read = tuple[int | None, int, int]
IDENTITY = {"add": 0.0, "max": -math.inf, "min": math.inf}


class Unsupported(Exception):
    """Names what the compiler cannot do, in words for the log."""

    call: int | None = None  # which of a trace's calls, if it was one


@dataclass(eq=False)
class Node:
    """A float32 tensor. Booleans are 0 and 1, and integers are exact up to 2**24.

    kind           detail
    source         none; an input, a weight or a constant
    literal        its value
    iota           none; it counts along its only axis
    row_numbers    none; `torch.arange` over the batch, which only indexing may use
    map            the name of an elementwise instruction
    view           a `Read` for each axis of its argument
    reshape        none
    concat, scan   the axis
    take           the axis, along which its second argument picks from its first
    put            the axis, along which it adds its first argument to zeros where its second says
    reduce         "add", "max" or "min", the axes, and those of them that it drops
    batch_reduce   the same operation, over the rows; it leaves one result for each vector lane
    batch_product  none; the sum over the rows of an outer product, as a weight's gradient is
    batch_put      none; `put` from all the rows into one table, as an embedding's gradient is
    row_major      none; its argument, laid out as those two read it
    """

    kind: str
    args: tuple[Node, ...]
    shape: Shape
    axis: int | None = None  # the batch axis
    detail: Any = None
    varies: bool = False  # from row to row
    order: int = field(default_factory=itertools.count().__next__)
    bounds: Bounds | None = None  # known only for whole numbers

    def __post_init__(self) -> None:
        self.bounds = self.bounds or bounds_of(self)
        if not self.kind.startswith("batch"):
            self.varies = self.varies or any(arg.varies for arg in self.args)

    def __add__(self, other: Operand) -> Node:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Node:
        return apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Node:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Node:
        return self if other == 1 else apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Node:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return apply("div", other, self)

    def __neg__(self) -> Node:
        return self * -1

    def __lt__(self, other: Operand) -> Node:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Node:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Node:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Node:
        return apply("le", other, self)

    __radd__, __rmul__ = __add__, __mul__


Operand = Node | float


def node(value: Operand) -> Node:
    return value if isinstance(value, Node) else Node("literal", (), (), detail=float(value))


def apply(instruction: str, *operands: Operand) -> Node:
    """An elementwise instruction, with PyTorch's broadcasting."""
    args = broadcast(*operands)
    return Node("map", args, args[0].shape, args[0].axis, instruction)


def where(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    return apply("where", condition, chosen, otherwise)


def reachable(roots: list[Node], since: int = -1) -> list[Node]:
    """The nodes that `roots` depend on, each after its arguments, from the order `since` on."""
    found, pending = set(), list(roots)
    while pending:
        if (x := pending.pop()) not in found and x.order > since:
            found.add(x)
            pending += x.args
    return sorted(found, key=lambda x: x.order)


def broadcast(*operands: Operand) -> tuple[Node, ...]:
    nodes = [node(operand) for operand in operands]
    columns = itertools.zip_longest(*(x.shape[::-1] for x in nodes), fillvalue=1)
    shape = tuple(min(sizes) and max(sizes) for sizes in columns)[::-1]
    axes = {x.axis + len(shape) - len(x.shape) for x in nodes if x.axis is not None}
    if len(axes) > 1:
        raise Unsupported("an operation between different rows of the batch")
    return tuple(expand(x, shape, min(axes, default=None)) for x in nodes)


def expand(value: Operand, shape: Shape, axis: int | None) -> Node:
    x = node(value)
    if (x.shape, x.axis) == (shape, axis):
        return x
    new = len(shape) - len(x.shape)
    reads = tuple((new + i if size > 1 else None, 1, 0) for i, size in enumerate(x.shape))
    return Node("view", (x,), shape, axis, reads)


def permute(x: Node, order: Sequence[int]) -> Node:
    order = [i % len(order) for i in order]
    if x.kind == "view" and x.detail == tuple((i, 1, 0) for i in order):
        original = x.args[0]
        if original.shape == tuple(x.shape[i] for i in order) and (original.axis is None) == (
            x.axis is None
        ):
            return original
    reads = tuple((order.index(i), 1, 0) for i in range(len(order)))
    axis = None if x.axis is None else order.index(x.axis)
    return Node("view", (x,), tuple(x.shape[i] for i in order), axis, reads)


def narrow(x: Node, dim: int, start: int, length: int, step: int = 1) -> Node:
    dim %= len(x.shape)
    if (start, length) == (0, x.shape[dim]):
        return x
    if not length:
        return expand(0, _with(x, dim, 0), x.axis)
    _within_a_row(x, dim)
    if x.kind == "concat" and x.detail == dim:
        offset = start
        for part in x.args:
            if 0 <= offset <= offset + step * (length - 1) < part.shape[dim]:
                return expand(
                    narrow(part, dim, offset, length, step), _with(x, dim, length), x.axis
                )
            offset -= part.shape[dim]
    reads = tuple((i, step, start) if i == dim else (i, 1, 0) for i in range(len(x.shape)))
    return Node("view", (x,), _with(x, dim, length), x.axis, reads)


def flip(x: Node, dim: int) -> Node:
    dim %= len(x.shape)
    _within_a_row(x, dim)
    reads = tuple((i, -1, size - 1) if i == dim else (i, 1, 0) for i, size in enumerate(x.shape))
    return Node("view", (x,), x.shape, x.axis, reads)


def reshape(x: Node, shape: Shape, axis: int | None) -> Node:
    if (x.shape, x.axis) == (shape, axis):
        return x
    if x.varies and (axis is None or math.prod(x.shape[: x.axis]) != math.prod(shape[:axis])):
        raise Unsupported("a reshape that mixes the rows of the batch")
    if [size for size in x.shape if size != 1] != [size for size in shape if size != 1]:
        return Node(
            "reshape",
            (x if x.kind in ("map", "reduce", "batch_product") else apply("copy", x),),
            shape,
            axis,
        )
    if (
        x.kind == "view"
        and x.args[0].kind == "reduce"
        and (x.args[0].shape, x.args[0].axis) == (shape, axis)
        and _is_reshape(x)
    ):
        return x.args[0]  # so that what follows a matrix product can join its kernel
    kept = (i for i, size in enumerate(shape) if size != 1)
    reads = tuple((None if size == 1 else next(kept), 1, 0) for size in x.shape)
    return Node("view", (x,), shape, axis, reads)


def unsqueeze(x: Node, dim: int) -> Node:
    dim %= len(x.shape) + 1
    axis = None if x.axis is None else x.axis + (x.axis >= dim)
    return reshape(x, (*x.shape[:dim], 1, *x.shape[dim:]), axis)


def squeeze(x: Node, dim: int) -> Node:
    dim %= len(x.shape)
    axis = None if x.axis is None else x.axis - (x.axis > dim)
    return reshape(x, x.shape[:dim] + x.shape[dim + 1 :], axis)


def concat(parts: Sequence[Node], dim: int) -> Node:
    parts = [part for part in parts if math.prod(part.shape)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    dim %= len(parts[0].shape)
    _within_a_row(parts[0], dim)
    shape = _with(parts[0], dim, sum(part.shape[dim] for part in parts))
    return Node("concat", tuple(parts), shape, parts[0].axis, dim)


def overwrite(x: Node, part: Node, dim: int, start: int) -> Node:
    """`x`, with `part` in place of its entries from `start` on."""
    stop = start + part.shape[dim]
    return concat([narrow(x, dim, 0, start), part, narrow(x, dim, stop, x.shape[dim] - stop)], dim)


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
        raise Unsupported("an operation between different rows of the batch")
    shape = tuple(map(max, _with(x, dim, 1), index.shape))
    axis = x.axis if index.axis is None else index.axis
    base = x
    while base.kind == "view":
        base = base.args[0]
    stored = apply("copy", x) if base.kind in ("iota", "literal") else x
    return Node("take", (stored, index), shape, axis, dim)


def put(values: Node, dim: int, index: Node, size: int) -> Node:
    """The reverse of `take`: `size` zeros along `dim`, with each value added at its index."""
    _within_a_row(values, dim)
    return Node("put", (values, index), _with(values, dim, size), values.axis, dim)


def put_rows(values: Node, index: Node, size: int) -> Node:
    """A table [size, N] of the sums of values [K, N] at index [K, 1], over the whole batch."""
    rows = Node("row_major", (values,), values.shape, 0, varies=True)
    return Node("batch_put", (rows, index), (size, values.shape[1]))


def cumulative_sum(x: Node, dim: int) -> Node:
    _within_a_row(x, dim % len(x.shape))
    return Node("scan", (x,), x.shape, x.axis, dim % len(x.shape))


def dimensions(x: Node, dims: int | Sequence[int] | None) -> Shape:
    """PyTorch's `dim` argument as a sorted tuple of axes."""
    chosen = [dims] if isinstance(dims, int) else dims or range(len(x.shape))
    return tuple(sorted(dim % len(x.shape) for dim in chosen)) if x.shape else ()


def reduce(operation: str, x: Node, dims: int | Sequence[int] | None) -> Node:
    """Keeps the reduced axes, with a size of 1."""
    axes = dimensions(x, dims)
    shape = tuple(1 if i in axes else size for i, size in enumerate(x.shape))
    if not math.prod(x.shape):
        return expand(IDENTITY[operation], shape, None if x.axis in axes else x.axis)
    if shape != x.shape:
        summed = tuple(i for i in axes if i != x.axis or x.shape[i] > 1)
        dropped = [i for i in summed if i != x.axis]
        smaller = tuple(size for i, size in enumerate(shape) if i not in dropped)
        axis = x.axis and x.axis - sum(i < x.axis for i in dropped)
        x = reshape(
            Node("reduce", (x,), smaller, axis, (operation, summed, dropped)), shape, x.axis
        )
    if x.axis not in axes:
        return x
    lanes = Node("batch_reduce", (x,), (*shape, LANES), None, operation)
    return squeeze(reduce(operation, lanes, -1), -1)


def matmul(a: Node, b: Node) -> Node:
    """[..., M, K] by [..., K, N]."""
    if (a.axis, b.axis, len(a.shape)) != (1, 0, 2):
        return squeeze(reduce("add", unsqueeze(a, -1) * unsqueeze(b, -3), -2), -2)
    rows, columns = a.shape[0], b.shape[1]
    if min(rows, columns) == 1:  # cheaper than laying an operand out anew
        return squeeze(reduce("add", unsqueeze(a, -1) * unsqueeze(b, 0), 1), 1)
    if math.ceil(rows / LANES) * columns < math.ceil(columns / LANES) * rows:
        return permute(matmul(permute(b, (1, 0)), permute(a, (1, 0))), (1, 0))
    operands = a, Node("row_major", (b,), b.shape, 0, varies=True)
    return Node("batch_product", operands, (rows, columns))


def _is_reshape(view: Node) -> bool:
    reads = [read for read in view.detail if read[0] is not None]
    in_order = reads == sorted(reads) and all(read[1:] == (1, 0) for read in view.detail)
    return in_order and math.prod(view.shape) == math.prod(view.args[0].shape)


def _with(x: Node, dim: int, size: int) -> Shape:
    return (*x.shape[:dim], size, *x.shape[dim + 1 :])


def _within_a_row(x: Node, dim: int) -> None:
    if dim == x.axis:
        raise Unsupported("an operation between different rows of the batch")
